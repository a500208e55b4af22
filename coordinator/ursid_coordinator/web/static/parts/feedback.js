// What stands in for content that is on its way, missing or wrong.

import { problemsOf } from "../api.js";
import { plain } from "../format.js";
import { html } from "../preact.js";
import { StateIcon } from "./icons.js";

export const Loading = ({ children = "Loading" }) =>
  html`<p class="loading" role="status"><${StateIcon} state="running" />${children}</p>`;

export const Empty = ({ title, children }) => html`<div class="empty"><h2>${title}</h2><p>${children}</p></div>`;

/** A message of Ursid's, in which backticks mark code. */
export const Prose = ({ text }) =>
  plain(text)
    .split(/`([^`\n]+)`/)
    .map((part, index) => (index % 2 ? html`<code>${part}</code>` : part));

export const Callout = ({ state, children }) =>
  html`<div class="callout" data-state=${state}><${StateIcon} state=${state} /><div>${children}</div></div>`;

const Problem = ({ cause, remedy, file, line, severity }) => html`
  <${Callout} state=${severity === "warning" ? "warning" : "failed"}>
    ${file && html`<p class="place">${file}${line && `:${line}`}</p>`}
    <p><${Prose} text=${cause} /></p>
    ${remedy && html`<p class="muted"><${Prose} text=${remedy} /></p>`}
  <//>
`;

export const Problems = ({ problems }) =>
  problems.length > 0 && html`<div class="problems">${problems.map(Problem)}</div>`;

/** Shows what `usePolled` gave, through the function that is its child. */
export function Loaded({ from: { data, error }, children: show }) {
  if (data !== undefined && error?.passing !== false) return show(data);
  return error
    ? html`<div class="refused" role="alert"><${Problems} problems=${problemsOf(error)} /></div>`
    : html`<${Loading} />`;
}
