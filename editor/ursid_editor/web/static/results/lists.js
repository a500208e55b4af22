// Lists of places in the project: its problems, and the references that were asked for.

import { Empty, Prose } from "/shared/parts/feedback.js";
import { StateIcon } from "/shared/parts/icons.js";
import { html } from "/shared/preact.js";
import { applyFix, labelOfFix } from "../code/assistance.js";
import { open, store } from "../store.js";

const MOST_SHOWN = 300;

export const stateOfProblems = (problems) =>
  problems.some(({ severity }) => severity === "error") ? "failed" : "warning";

function Problem(problem) {
  const { file, line, range, cause, remedy, fix } = problem;
  return html`
    <li>
      <button class="line" disabled=${!store.project.files.includes(file)} onClick=${() => open(file, range)}>
        <${StateIcon} state=${stateOfProblems([problem])} />
        <span><${Prose} text=${cause} /> <span class="muted"><${Prose} text=${remedy} /></span></span>
        <small class="mono">${file}${line && `:${line}`}</small>
      </button>
      ${fix && html`<button class="fix" onClick=${() => applyFix(problem)}>${labelOfFix(problem)}</button>`}
    </li>
  `;
}

/** The open file's come first, and then errors. */
export function ProblemList({ problems }) {
  if (!problems.length) return html`<${Empty} title="No problems">The project is checked as you type.<//>`;
  const rank = ({ file, severity }) => 2 * (file !== store.file) + (severity !== "error");
  const sorted = problems.toSorted((a, b) => rank(a) - rank(b));
  return html`
    <div class="listing">
      <ul aria-label="Problems">${sorted.slice(0, MOST_SHOWN).map(Problem)}</ul>
      ${sorted.length > MOST_SHOWN && html`<p class="muted"><code>ursid validate</code> prints the rest.</p>`}
    </div>
  `;
}

const Place = ({ file, range, excerpt }) => html`
  <li>
    <button class="line" disabled=${excerpt === null} onClick=${() => open(file, range)}>
      <span class="mono">${excerpt ?? "The editor does not open this file."}</span><small class="mono">
        ${file}:${range.line}</small>
    </button>
  </li>
`;

export const Places = ({ places }) =>
  html`<div class="listing"><ul aria-label="Places">${places.map(Place)}</ul></div>`;
