// What the graph says of each asset, and the legend to it.

import { capital, count, number, relative, sentence } from "/shared/format.js";
import { Icon, StateIcon } from "/shared/parts/icons.js";
import { html } from "/shared/preact.js";
import { BUILD_STATES } from "/shared/states.js";
import { KINDS } from "./kinds.js";

const MEANINGS = {
  failed: "Its last build or its checks failed",
  missing: "It is not built yet, or lacks some windows",
  stale: "Its code or its upstream has changed since it was built",
  fresh: "It is built from the present code and upstream",
};

const problemsIn = ({ errors, warnings }) =>
  [errors && count(errors, "error"), warnings && count(warnings, "warning")].filter(Boolean).join(", ");

const Count = ({ state, value }) => html`<b class="count" data-state=${state}>${number(value)}</b>`;

const Counts = ({ node }) => html`
  <div class="marks" role="img" aria-label=${problemsIn(node)}>
    ${node.errors > 0 && html`<${Count} state="failed" value=${node.errors} />`}
    ${node.warnings > 0 && html`<${Count} state="warning" value=${node.warnings} />`}
  </div>
`;

const iconOf = (node) =>
  node.is_outside ? "outside" : (KINDS.find(({ kind }) => node.type.split(".").includes(kind))?.icon ?? "file");

export const cardOf = (node, filter) => ({
  node,
  name: node.file,
  label: node.name,
  // In one order, so that declaring a read moves nothing.
  upstream: [...new Set([...node.upstream, ...node.undeclared])].sort(),
  dashed: node.undeclared,
  chosen: !filter || FILTERS[filter](node),
  look: node.is_outside ? "outside" : node.errors ? "errors" : undefined,
  marks: html`<${Icon} name=${iconOf(node)} />${problemsIn(node) && html`<${Counts} node=${node} />`}`,
});

export function progressOf(node) {
  const { state, reason, notes, last_build: built } = node;
  const facts = [[node.type, node.strategy].filter(Boolean).join(" · "), built && `Built ${relative(built)}`];
  const detail = [...facts, sentence(notes), problemsIn(node)].filter(Boolean).join("\n");
  const why = reason || (state === "missing" && !built && "not built");
  const aside = node.is_outside ? `in ${node.pipeline}` : !why && node.strategy;
  if (node.is_broken) return { state: "failed", note: "Its header cannot be read", detail };
  if (!state) return { note: node.is_enabled ? node.type : "Disabled", detail, aside };
  return { state, note: why ? `${capital(state)}: ${why}` : capital(state), detail, aside };
}

/** Pressing an entry of the legend dims the assets that it does not count. */
const FILTERS = {
  ...Object.fromEntries(BUILD_STATES.map((state) => [state, (node) => node.state === state && !node.is_broken])),
  errors: (node) => node.errors > 0,
  warnings: (node) => node.warnings > 0,
};

export function Legend({ nodes, filter, onFilter }) {
  const own = nodes.filter((node) => !node.is_outside);
  function Entry(name) {
    const many = own.filter(FILTERS[name]).length;
    const isState = name in MEANINGS;
    if (!many && !isState && name !== filter) return null;
    const sign = isState
      ? html`<span aria-hidden="true"><${StateIcon} state=${name} /></span><b>${number(many)}</b> ${name}`
      : html`<${Count} state=${name === "errors" ? "failed" : "warning"} value=${many} /> with ${name}`;
    return html`
      <button key=${name} title=${MEANINGS[name]} aria-pressed=${name === filter} disabled=${!many && name !== filter}
        onClick=${() => onFilter(name === filter ? undefined : name)}>${sign}</button>
    `;
  }
  const undeclared = html`
    <span class="undeclared"><svg viewBox="0 0 22 4" aria-hidden="true"><path d="M1 2h20" /></svg>read, not declared</span>
  `;
  return html`
    <div class="key" role="group" aria-label="Legend">
      ${Object.keys(FILTERS).map(Entry)}${own.some((node) => node.undeclared.length) && undeclared}
    </div>
  `;
}
