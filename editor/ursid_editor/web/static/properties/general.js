// What an asset is, and how its rows are written.

import { capital } from "/shared/format.js";
import { html } from "/shared/preact.js";
import { here } from "/shared/routes.js";
import { folderOf, store } from "../store.js";
import { Chips, Choice, List, Remove, Section, Text, Toggle } from "./fields.js";
import { columnNames, isTrue, listOf, useHeader } from "./header.js";

const EFFECTS = {
  "create+replace": "The table becomes the result.",
  "truncate+insert": "The rows become the result, and the table's definition stays.",
  append: "Adds the rows.",
  "delete+insert": "Replaces the rows whose incremental key occurs in the result.",
  merge: "Updates the rows that match on the primary key, and adds the rest.",
  time_interval: "Replaces the rows of the run's window.",
  ddl: "Creates an empty table from the declared columns, if it is missing.",
  scd2_by_column: "Keeps each row's history, with a new version when a column changes.",
  scd2_by_time: "Keeps each row's history, with a new version when the incremental key is later.",
};
const HINTS = {
  table: "The sensor waits until it exists",
  query: "The sensor waits until it gives a row",
  poke_interval: "Seconds between looks",
  timeout: "How long to wait in all",
};
const PLACEHOLDERS = { poke_interval: "30", timeout: "24h", file_type: "By the file's extension" };
const FILE_TYPES = ["csv", "parquet", "json", "jsonl", "avro"];

const key = (name) => ["materialization", name];
const titleOf = (name) => capital(name.replaceAll("_", " "));

function PrimaryKey() {
  const header = useHeader();
  const path = (name) => ["columns", { name }, "primary_key"];
  const items = listOf(header.values.columns)
    .filter((column) => isTrue(column.primary_key))
    .map(({ name }) => ({ name, isDefault: header.isDefault(path(name)) }));
  const mark = (isKey) => (name) => header.set(path(name), isKey, { unsaid: false });
  return html`<${Chips} label="Primary key" noun="column" items=${items} options=${columnNames(header)}
    onAdd=${mark(true)} onRemove=${mark(false)} />`;
}

/** Changing the strategy back brings its keys back, so they go only when asked. */
function Leftover({ name }) {
  const header = useHeader();
  return html`
    <p class="leftover">
      <span>This strategy does not need <code>${name}: ${header.ownValue(key(name))}</code></span>
      <${Remove} label=${`Remove ${name}`} onRemove=${() => header.remove(key(name))} />
    </p>
  `;
}

function Strategy() {
  const header = useHeader();
  const strategy = String(header.value(key("strategy")) ?? "create+replace").toLowerCase();
  const needs = header.strategies[strategy] ?? [];
  const isSet = (name) => header.ownValue(key(name)) !== undefined;
  // The strategies that match keys can order their rows by it.
  const hasKey = needs.includes("incremental_key") || (needs.includes("primary_key") && isSet("incremental_key"));
  const leftovers = Object.entries({
    incremental_key: hasKey,
    time_granularity: needs.includes("time_granularity"),
  }).filter(([name, isUsed]) => !isUsed && isSet(name));
  if (header.value(["parameters", "incremental_strategy"]) && !header.value(key("strategy")))
    return html`<p class="muted">Its strategy is set by <code>incremental_strategy</code>, among its parameters.</p>`;
  return html`
    <div class="stack">
      <${Choice} path=${key("strategy")} label="Strategy" unsaid="create+replace" hint=${EFFECTS[strategy]}
        options=${Object.fromEntries(Object.keys(header.strategies).map((name) => [name, name]))} />
      ${needs.includes("primary_key") && html`<${PrimaryKey} />`}
      ${
        hasKey &&
        html`<${Text} path=${key("incremental_key")} label="Incremental key" class="mono" placeholder="Pick a column"
        options=${columnNames(header)} />`
      }
      ${
        needs.includes("time_granularity") &&
        html`<${Choice} path=${key("time_granularity")} label="Time granularity"
        options=${{ "": "Choose", date: "date", timestamp: "timestamp" }} />`
      }
      ${leftovers.map(([name]) => html`<${Leftover} key=${name} name=${name} />`)}
    </div>
  `;
}

function Materialization() {
  const header = useHeader();
  const isAlwaysTable = ["seed", "ingestr"].includes(header.kind);
  const types = {
    table: "Table",
    ...(header.kind === "sql" && { view: "View" }),
    none: "Nothing: it runs as a script",
  };
  const withoutStrategy = (type) => (type === "table" ? [] : [{ do: "remove", path: key("strategy") }]);
  return html`
    <${Section} title="Materialization">
      ${!isAlwaysTable && html`<${Choice} path=${key("type")} label="Makes" options=${types} unsaid="none" also=${withoutStrategy} />`}
      ${(isAlwaysTable || String(header.value(key("type"))).toLowerCase() === "table") && html`<${Strategy} />`}
    <//>
  `;
}

function SeedFile() {
  const header = useHeader();
  const file = folderOf(header.file) + String(header.value(["parameters", "path"])).replace(/^\.\//, "");
  const isText = store.project.files.includes(file) && /\.([ct]sv|json\w*)$/i.test(file);
  return html`<span>A URL, or a path from this file. ${isText && html`<a href=${here({ file })}>Open it</a>`}</span>`;
}

function Parameter(name) {
  const path = ["parameters", name];
  const hint = name === "path" ? html`<${SeedFile} />` : HINTS[name];
  if (name === "enforce_schema") return html`<${EnforceSchema} key=${name} path=${path} />`;
  return html`
    <${Text} key=${name} path=${path} label=${titleOf(name)} class="mono" hint=${hint}
      placeholder=${PLACEHOLDERS[name]} lines=${name === "query" ? 3 : undefined}
      options=${name === "file_type" ? FILE_TYPES : undefined} isPlain />
  `;
}

const EnforceSchema = ({ path }) =>
  html`<${Toggle} path=${path} label="Enforce the declared types" unsaid=${useHeader().kind === "seed"} />`;

export function General() {
  const { kind, parameters, values } = useHeader();
  const names = Object.keys({ ...parameters, ...(typeof values.parameters === "object" && values.parameters) });
  return html`
    <section aria-label="About">
      <${Text} path=${["description"]} label="Description" lines="2" placeholder="What does it hold?" spellcheck />
      <${List} path=${["tags"]} label="Tags" noun="tag" />
    </section>
    ${names.length > 0 && html`<${Section} title="Parameters">${names.map(Parameter)}<//>`}
    ${["sql", "python", "seed", "ingestr"].includes(kind) && html`<${Materialization} />`}
  `;
}
