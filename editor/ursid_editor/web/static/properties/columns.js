// The columns that an asset declares, and those that it could.

import { count } from "/shared/format.js";
import { Icon } from "/shared/parts/icons.js";
import { html } from "/shared/preact.js";
import { Adder, Removal, Section, Text, Toggle } from "./fields.js";
import { useHeader, useItems } from "./header.js";

const TYPES = ["integer", "bigint", "double", "decimal(18,2)", "varchar", "boolean", "date", "timestamp", "json"];

function Column({ item }) {
  const header = useHeader();
  const [path, { name }] = [["columns", item], item];
  const known = header.columns.find((column) => column.name.toLowerCase() === name.toLowerCase())?.type.toLowerCase();
  const isDefault = header.isDefault(path);
  const merges =
    header.value(["materialization", "strategy"]) === "merge" || header.value([...path, "update_on_merge"]);
  return html`
    <li class="item" aria-label=${name}>
      <div class="line">
        <${Text} path=${[...path, "name"]} label=${`Name of ${name}`} class="mono item-name" bare required
          readonly=${isDefault} />
        <${Text} path=${[...path, "type"]} label=${`Type of ${name}`} class="mono type" bare
          placeholder=${known || "type"} options=${[...new Set([known, ...TYPES])].filter(Boolean)} />
        <${Removal} path=${path} label=${name} />
      </div>
      <${Text} path=${[...path, "description"]} label=${`Description of ${name}`} placeholder="Description" lines="1"
        bare spellcheck />
      <div class="toggles">
        <${Toggle} path=${[...path, "primary_key"]} label="Primary key" of=${name} />
        ${merges && html`<${Toggle} path=${[...path, "update_on_merge"]} label="Update on merge" of=${name} />`}
      </div>
    </li>
  `;
}

const declaring = ({ name, type }) => ({
  do: "add",
  path: ["columns"],
  value: { name, ...(type && { type: type.toLowerCase() }) },
});

export function Columns() {
  const header = useHeader();
  const items = useItems(header.values.columns);
  const others = header.columns.filter((column) => !column.is_declared);
  const Other = (column) => html`
    <li key=${column.name}>
      <button aria-label=${`Declare ${column.name}`} onClick=${() => header.send(declaring(column))}>
        <${Icon} name="plus" /><span class="mono">${column.name}</span>
        <small class="mono">${column.type.toLowerCase()}</small>
      </button>
    </li>
  `;
  const all = html`
    <button class="small"
      onClick=${() => header.send(...others.map(declaring))}>Declare ${count(others.length, "column")}</button>
  `;
  return html`
    <section aria-label="Declared columns">
      <ul class="cards">${items.map((item) => html`<${Column} key=${item} item=${item} />`)}</ul>
      ${
        !items.length &&
        html`<p class="muted">No column is declared. A declared one can have a description, a key and checks.</p>`
      }
      <${Adder} label="Add a column"
        onAdd=${(name) => header.send(declaring(others.find((column) => column.name === name) ?? { name }))} />
    </section>
    ${
      others.length > 0 &&
      html`<${Section} title="Not declared" aside=${all}><ul class="offers">${others.map(Other)}</ul><//>`
    }
  `;
}
