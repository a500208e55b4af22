// What a run chose to build and to skip, because of what was built already.

import { runPath } from "../api.js";
import { count } from "../format.js";
import { Empty, Prose } from "../parts/feedback.js";
import { usePolled } from "../polling.js";
import { html } from "../preact.js";
import { link } from "../routes.js";
import { pace } from "../states.js";

const hasSteps = (run) => Object.values(run.counts).some(Boolean);

export const hadNothingToDo = (run) => run.status === "succeeded" && !hasSteps(run);

/** A run decides before its first step. */
export const useDecisions = (run) =>
  usePolled(runPath(run.id, "/decisions"), { version: `${pace(run).version} ${hasSteps(run)}` }).data ?? [];

const List = ({ decisions }) =>
  html`<ul class="decisions">${decisions.map((text) => html`<li><${Prose} text=${text} /></li>`)}</ul>`;

export const Decisions = ({ decisions }) =>
  decisions.length > 0 &&
  html`
    <details class="decided" open=${decisions.length <= 3}>
      <summary>${count(decisions.length, "decision")} by the ledger</summary>
      <${List} decisions=${decisions} />
    </details>
  `;

export const NothingToDo = ({ run, decisions }) => html`
  <div class="idle">
    <${Empty} title="This ${run.kind} had nothing to do">
      ${decisions.length ? "It built nothing, for the reasons below." : "All that it was asked for was fresh already."}
      ${" "}<a href=${link("assets")}>See the assets</a>
    <//>
    <${List} decisions=${decisions} />
  </div>
`;
