// The outcomes of an asset's unit tests, with the rows that differ.

import { count, duration } from "/shared/format.js";
import { Problems, Prose } from "/shared/parts/feedback.js";
import { StateIcon } from "/shared/parts/icons.js";
import { html } from "/shared/preact.js";
import { open } from "../store.js";
import { Value } from "./rows.js";

const Row = ({ side, values, differing }, columns) => html`
  <tr data-state=${side === "expected" ? "succeeded" : "failed"}>
    <td class="ordinal">${side}</td>
    ${columns.map(
      (name) => html`
      <td class=${differing.includes(name) && "differs"}>${
        Object.hasOwn(values, name) && html`<${Value} value=${values[name]} />`
      }</td>
    `,
    )}
  </tr>
`;

const Difference = ({ cte, causes, columns, rows, more_rows }) => html`
  <p><${Prose} text=${(cte ? `In the CTE \`${cte}\`: ` : "") + causes.join(" ")} /></p>
  ${
    rows.length > 0 &&
    html`
    <div class="rows card"><table>
      <thead><tr><th />${columns.map((name) => html`<th scope="col">${name}</th>`)}</tr></thead>
      <tbody>${rows.map((row) => Row(row, columns))}</tbody>
    </table></div>
  `
  }
  ${more_rows > 0 && html`<small>and ${count(more_rows, "more row")}</small>`}
`;

const Test = ({ name, file, line, status, seconds, problems, differences }) => html`
  <li>
    <button class="line" onClick=${() => open(file, { line })}>
      <${StateIcon} state=${status === "passed" ? "succeeded" : "failed"} /><span>${name}</span><small>
        ${duration(seconds)}</small>
    </button>
    <div class="why"><${Problems} problems=${problems} />${differences.map(Difference)}</div>
  </li>
`;

export const testSummary = ({ passed, failed, errors }) =>
  Object.entries({ passed, failed, "could not run": errors })
    .filter(([, number]) => number)
    .map(([word, number]) => `${number} ${word}`)
    .join(", ");

export const Tests = ({ tests, problems }) => html`
  <div class="listing"><${Problems} problems=${problems} /><ul aria-label="Unit tests">${tests.map(Test)}</ul></div>
`;
