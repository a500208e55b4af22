import { html } from "/shared/preact.js";

const isNumber = (type) => /^((tiny|small|big|huge)?int(eger)?|float|double|real|decimal|numeric)\b[^[]*$/.test(type);

export const Value = ({ value }) =>
  value === null ? html`<i class="null">NULL</i>` : value === "" ? html`<i class="null">empty</i>` : value;

export function Rows({ columns, rows }) {
  const sides = columns.map(({ type }) => isNumber(type) && "number");
  return html`
    <div class="rows" tabindex="0">
      <table aria-label="Rows">
        <thead><tr>
          <th />
          ${columns.map(
            ({ name, type }, at) => html`<th scope="col" class=${sides[at]}>${name}<small>
            ${type}</small></th>`,
          )}
          <th />
        </tr></thead>
        <tbody>
          ${rows.map(
            (row, index) => html`
            <tr>
              <td class="ordinal">${index + 1}</td>
              ${row.map(
                (value, at) => html`<td class=${sides[at]} title=${value?.length > 40 ? value : undefined}>
                <${Value} value=${value} /></td>`,
              )}
              <td />
            </tr>
          `,
          )}
        </tbody>
      </table>
    </div>
  `;
}
