// The checks on an asset's columns, and its custom checks.

import { Icon } from "/shared/parts/icons.js";
import { html, useState } from "/shared/preact.js";
import { Adder, List, Removal, Section, Text, Toggle } from "./fields.js";
import { columnNames, listOf, useHeader, useItems } from "./header.js";

function ColumnCheck({ column, item }) {
  const header = useHeader();
  const [path, label] = [["columns", column, "checks", item], `${item.name} on ${column.name}`];
  const value = { path: [...path, "value"], label: `Value of ${label}`, bare: true };
  const reference = (part) => html`
    <${Text} path=${["columns", column, "foreign_key", part]} label=${`Referenced ${part} of ${column.name}`}
      class="mono" placeholder=${part} bare />
  `;
  return html`
    <li class="rule">
      <div class="line">
        <span class="mono">${item.name}</span>
        <${Toggle} path=${[...path, "blocking"]} label="Blocking" of=${label} unsaid=${true} />
        <${Removal} path=${path} label=${label} />
      </div>
      ${
        item.name === "accepted_values"
          ? html`<${List} ...${value} noun="value" isPlain />`
          : header.checks[item.name] &&
            html`<${Text} ...${value} class="mono" placeholder="Value" isPlain=${item.name !== "pattern"} />`
      }
      ${item.name === "relationships" && html`<div class="line">${reference("table")}${reference("column")}</div>`}
    </li>
  `;
}

function OfColumn({ column }) {
  const items = useItems(useHeader().value(["columns", column, "checks"]));
  if (!items.length) return null;
  return html`
    <li class="item" aria-label=${column.name}>
      <h4 class="mono">${column.name}</h4>
      <ul>${items.map((item) => html`<${ColumnCheck} key=${item} column=${column} item=${item} />`)}</ul>
    </li>
  `;
}

/** A check is added whole, so that the header is never wrong in between. */
function NewCheck() {
  const header = useHeader();
  const [name, setName] = useState("not_null");
  const columns = columnNames(header);
  const asked =
    name === "relationships" ? "table.column" : name === "accepted_values" ? "Values, with commas between" : "Value";

  async function add(event) {
    event.preventDefault();
    const { column: picked, value: field } = event.target.elements;
    const [column, text] = [["columns", { name: picked.value.trim() }], field?.value.trim()];
    const values = text
      ?.split(",")
      .map((each) => each.trim())
      .filter(Boolean);
    const value = header.checks[name] ? { value: name === "accepted_values" ? values : text } : {};
    const changes = [
      { do: "add", path: [...column, "checks"], value: { name, ...value }, is_plain: name !== "pattern" },
    ];
    if (name === "relationships") {
      const [, table, other] = text.match(/(.*)\.(.*)/);
      changes.push({ do: "set", path: [...column, "foreign_key"], value: { table, column: other } });
    }
    if ((await header.send(...changes)) && field?.value.trim() === text && field) field.value = "";
  }

  const Option = (each) => html`<option key=${each} value=${each}>${each}</option>`;
  return html`
    <form class="new-check" aria-label="New check" onSubmit=${add}>
      ${
        columns.length
          ? html`<select name="column" aria-label="Column">${columns.map(Option)}</select>`
          : html`<input name="column" aria-label="Column" placeholder="Column" autocomplete="off" required />`
      }
      <select aria-label="Check" value=${name} onChange=${({ target }) => setName(target.value)}>
        ${Object.keys(header.checks).map(Option)}
      </select>
      ${
        (header.checks[name] || name === "relationships") &&
        html`<input key=${name} name="value" class="mono" aria-label="Value" placeholder=${asked} autocomplete="off"
          required pattern=${name === "relationships" ? ".+[.].+" : ".*"} />`
      }
      <button><${Icon} name="plus" />Add check</button>
    </form>
  `;
}

function CustomCheck({ item }) {
  const header = useHeader();
  const [path, { name }] = [["custom_checks", item], item];
  const counts = header.value([...path, "count"]) !== undefined;
  return html`
    <li class="item" aria-label=${name}>
      <div class="line">
        <${Text} path=${[...path, "name"]} label=${`Name of ${name}`} class="item-name" bare required
          readonly=${header.isDefault(path)} />
        <${Removal} path=${path} label=${name} />
      </div>
      <${Text} path=${[...path, "query"]} label=${`Query of ${name}`} class="mono boxed" lines="2" bare required />
      <div class="line expects">
        <span class="muted">${counts ? "Rows expected" : "Must give"}</span>
        <${Text} path=${[...path, counts ? "count" : "value"]} label=${`Expected result of ${name}`} class="mono boxed"
          placeholder="0" bare isPlain />
        <${Toggle} path=${[...path, "blocking"]} label="Blocking" of=${name} unsaid=${true} />
      </div>
    </li>
  `;
}

export function Checks() {
  const header = useHeader();
  const [columns, custom] = [useItems(header.values.columns), useItems(header.values.custom_checks)];
  const hasAny = listOf(header.values.columns).some((column) => column.checks?.length);
  const addCustom = (name) =>
    header.add(["custom_checks"], { name, query: `select count(*) from ${header.name} where 1 = 0`, value: 0 });
  return html`
    <${Section} title="Column checks">
      ${
        hasAny
          ? html`<ul class="cards">${columns.map((item) => html`<${OfColumn} key=${item} column=${item} />`)}</ul>`
          : html`<p class="muted">A blocking check keeps the rows that fail it out of the table.</p>`
      }
      <${NewCheck} />
    <//>
    <${Section} title="Custom checks">
      <ul class="cards">${custom.map((item) => html`<${CustomCheck} key=${item} item=${item} />`)}</ul>
      <${Adder} label="Name a new custom check" onAdd=${addCustom} />
    <//>
  `;
}
