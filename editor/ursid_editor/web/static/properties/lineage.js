// An asset's upstream and downstream, and where each of its columns comes from.

import { Loaded } from "/shared/parts/feedback.js";
import { StateIcon } from "/shared/parts/icons.js";
import { html } from "/shared/preact.js";
import { here } from "/shared/routes.js";
import { connect, disconnect, nodeOf, nodeTitled, possibleUpstreams, titleOf } from "../canvas/edges.js";
import { complain, useProjectData, useStore } from "../store.js";
import { Adder, DefaultTag, Remove, Section } from "./fields.js";
import { listOf, useHeader } from "./header.js";

const Neighbour = ({ node, children }) => html`
  <li>
    ${node.state ? html`<${StateIcon} state=${node.state} />` : html`<span class="icon" />`}
    ${node.file ? html`<a href=${here({ file: node.file })}>${titleOf(node)}</a>` : html`<span>${node.name}</span>`}
    ${children}
  </li>
`;

function Upstream({ graph, node }) {
  const header = useHeader();
  const byFile = (file) => nodeOf(graph.nodes, file);
  const declared = node.upstream.map(byFile).filter(Boolean);
  const nameIn = ({ asset, uri }) => String(asset ?? uri ?? "");
  const depends = listOf(header.values.depends).filter(nameIn);
  const own = listOf(header.own.depends).map(nameIn);
  const names = (other, name) => other.uri === name || (!other.is_outside && other.name === name);
  // A name with a template in it is among the declared ones, filled in.
  const unknown = depends
    .map(nameIn)
    .filter((name) => !name.includes("{{") && !declared.some((other) => names(other, name)));
  const possible = possibleUpstreams(graph, node);

  function Declared(other) {
    const entry = depends.find((each) => names(other, nameIn(each)));
    return html`
      <${Neighbour} key=${other.file ?? other.name} node=${other}>
        ${!other.file && html`<span class="badge" data-state="warning">No such asset</span>`}
        ${entry?.mode === "symbolic" && html`<span class="tag" title="It is not waited for">lineage only</span>`}
        ${
          entry && !own.includes(nameIn(entry))
            ? html`<${DefaultTag} />`
            : html`<${Remove} label=${`Remove ${other.name}`}
              onRemove=${() => disconnect(other, node).catch(complain)} />`
        }
      <//>
    `;
  }

  const Undeclared = (other) => html`
    <${Neighbour} key=${other.file} node=${other}>
      <span class="badge" data-state="warning">Read, not declared</span>
      <button class="small" aria-label=${`Declare ${other.name}`}
        onClick=${() => connect(other, node).catch(complain)}>Declare</button>
    <//>
  `;

  async function add(name) {
    try {
      await connect(nodeTitled(graph, name), node);
    } catch (error) {
      complain(error);
      return false;
    }
  }

  return html`
    <${Section} title="Upstream">
      <ul class="neighbourhood">
        ${[...declared, ...unknown.map((name) => ({ name }))].map(Declared)}
        ${node.undeclared.map(byFile).filter(Boolean).map(Undeclared)}
      </ul>
      <${Adder} label="Add an upstream" options=${possible.map(titleOf)} onAdd=${add} />
      ${
        header.kind === "python" &&
        html`<small>Declare each asset that the code reads, so that it is built first.</small>`
      }
    <//>
  `;
}

function Downstream({ graph, node }) {
  const all = [...graph.nodes, ...graph.further_down].filter(({ upstream }) => upstream.includes(node.file));
  return html`
    <${Section} title="Downstream">
      <ul class="neighbourhood">${all.map((other) => html`<${Neighbour} key=${other.file} node=${other} />`)}</ul>
      ${!all.length && html`<p class="muted">Nothing depends on it.</p>`}
    <//>
  `;
}

function Sources() {
  const { file, kind } = useHeader();
  const columns = useProjectData("properties/sources", { file }).data ?? [];
  if (kind !== "sql" && !columns.some(({ sources }) => sources.length)) return null;
  const Source = ({ table, column, file }) =>
    html`<${file ? "a" : "span"} href=${file ? here({ file }) : null}>${table}.<b>${column}</b><//>`;
  const Column = ({ name, sources }) => html`
    <div key=${name}>
      <dt>${name}</dt>
      <dd>${sources.length ? sources.map(Source) : html`<span class="muted">no column</span>`}</dd>
    </div>
  `;
  return (
    columns.length > 0 &&
    html`<${Section} title="Where its columns come from"><dl class="sources mono">${columns.map(Column)}</dl><//>`
  );
}

export function Lineage() {
  const { file } = useHeader();
  const answer = useProjectData("graph", { pipeline: useStore().pipeline.id });
  function show(graph) {
    const node = nodeOf(graph.nodes, file);
    return (
      node &&
      html`<div><${Upstream} graph=${graph} node=${node} /><${Downstream} graph=${graph} node=${node} />
        <${Sources} /></div>`
    );
  }
  return html`<${Loaded} from=${answer}>${show}<//>`;
}
