// An asset's columns, with where each comes from and goes to, and its checks.

import { plain } from "../format.js";
import { Empty, Loaded } from "../parts/feedback.js";
import { Badge } from "../parts/icons.js";
import { usePolled } from "../polling.js";
import { html } from "../preact.js";
import { assetLink } from "./list.js";

const VERDICTS = { succeeded: "Passed", failed: "Failed" };

function Links({ title, columns }) {
  const Link = ({ asset, table, column }) =>
    html`<${asset ? "a" : "span"} class="mono" href=${asset ? assetLink(asset) : null}>${table}.<b>${column}</b><//>`;
  return columns.length > 0 && html`<div class="links"><small>${title}</small><div>${columns.map(Link)}</div></div>`;
}

const Column = ({ name, type, description, primary_key: isKey, upstream, downstream }) => html`
  <li key=${name}>
    <div>
      <h3 class="mono">${name}</h3>
      ${type && html`<span class="tag">${type}</span>`}${isKey && html`<span class="tag">primary key</span>`}
    </div>
    ${description && html`<p class="muted">${description}</p>`}
    <${Links} title="From" columns=${upstream} />
    <${Links} title="To" columns=${downstream} />
  </li>
`;

export function Columns({ id }) {
  const columns = usePolled(`assets/${encodeURIComponent(id)}/columns`, { every: 10000 });
  const show = (columns) =>
    columns.length
      ? html`<ul class="entries">${columns.map(Column)}</ul>`
      : html`<${Empty} title="No column is known">Declare them under <code>columns</code> in its header.<//>`;
  return html`<${Loaded} from=${columns}>${show}<//>`;
}

const Check = ({ name, column, blocking, state, detail }) => html`
  <li>
    <div>
      <h3 class="mono">${name}</h3>
      ${column && html`<span class="muted">on <span class="mono">${column}</span></span>`}
      ${!blocking && html`<span class="tag">not blocking</span>`}
      <span class="verdict">
        ${state ? html`<${Badge} state=${state} label=${VERDICTS[state]} />` : html`<small>No result</small>`}
      </span>
    </div>
    ${detail && html`<pre>${plain(detail)}</pre>`}
  </li>
`;

export const Checks = ({ checks }) =>
  checks.length
    ? html`<ul class="entries">${checks.map(Check)}</ul>`
    : html`<${Empty} title="It has no checks">Add <code>checks</code> to a column, or <code>custom_checks</code>.<//>`;
