// The results panel: Inspect, Materialize, unit tests and problems.

import { get, withQuery } from "/shared/api.js";
import { Callout, Empty, Prose } from "/shared/parts/feedback.js";
import { Icon, StateIcon } from "/shared/parts/icons.js";
import { repeat } from "/shared/polling.js";
import { html, useEffect, useState } from "/shared/preact.js";
import { isUnsaved } from "../buffers.js";
import { Keys, withKeys } from "../keys.js";
import { open, update, useProjectData, useStore } from "../store.js";
import { Places, ProblemList, stateOfProblems } from "./lists.js";
import { Cancel, isLive, Outcome } from "./outcome.js";
import { namesOf, start, VERBS } from "./starting.js";

const CALM_MS = 100;
const TITLES = { inspect: "Rows", materialize: "Log", test: "Tests", problems: "Problems" };
const ICONS = { inspect: "eye", materialize: "play", test: "flask" };
const SIDE_EFFECTS =
  "Inspect writes no table, but it runs this code. Its side effects do happen, such as calls to services.";

const runsCode = (asset) => asset?.kind === "python" && asset.gives_rows;

/** The file's last result of each action, and whatever else is under way. */
function useResults(file) {
  const [results, hold] = useState([]);
  useEffect(() => {
    let after = -1;
    async function follow(signal) {
      const answer = await get(withQuery("jobs", { file, after: String(after) }), signal);
      after = answer.count;
      hold(answer.results);
      return CALM_MS;
    }
    return repeat(follow, () => (after = -1));
  }, [file]);
  return results;
}

function Invitation({ action, asset }) {
  if (!asset) return html`<${Empty} title="No asset is open">Open one to inspect, materialize or test it.<//>`;
  const keys = html`<${Keys} of=${action} />`;
  if (action === "materialize")
    return html`<${Empty} title="Materialize runs the asset">It writes the table and runs its checks. ${keys}<//>`;
  if (action === "test") {
    const title = asset.has_tests ? "Unit tests run on their own rows" : "This asset has no unit tests";
    const how = asset.has_tests
      ? html`They read and write no table. ${keys}`
      : html`They go under <code>unit_tests</code> in a SQL asset's header.`;
    return html`<${Empty} title=${title}>${how}<//>`;
  }
  if (!asset.gives_rows) return html`<${Empty} title="This asset gives no rows">Materialize runs it.<//>`;
  return html`<${Empty} title="Inspect shows rows and their types">It writes no table. ${keys}<//>`;
}

function Notes({ action, asset, result, elsewhere }) {
  const lacksUpstreams = asset?.unbuilt.length > 0 && action !== "test" && (!result || result.state === "failed");
  const strip = (state, content) =>
    html`<div class="strip"><${Callout} state=${state}><div class="with-action">${content}</div><//></div>`;
  return html`
    <div class="strips">
      ${
        elsewhere &&
        strip(
          "running",
          html`
        <p>${VERBS[elsewhere.action]} of <b>${elsewhere.asset}</b> is under way.</p>
        <button onClick=${() => (open(elsewhere.file), update({ tab: elsewhere.action }))}>Show</button><${Cancel}
          result=${elsewhere} />
      `,
        )
      }
      ${
        // Once there are rows, they need the room.
        action === "inspect" && runsCode(asset) && !result?.data && strip("warning", html`<p>${SIDE_EFFECTS}</p>`)
      }
      ${
        lacksUpstreams &&
        strip(
          "missing",
          html`
        <p><${Prose} text=${`Upstream, and never built: ${namesOf(asset.unbuilt)}.`} /></p>
        <button onClick=${() => start("materialize", { withUpstreams: true })}>Materialize with upstreams</button>
      `,
        )
      }
    </div>
  `;
}

function Buttons({ asset }) {
  const unsaved = asset?.files.some(isUnsaved);
  const able = { test: asset?.has_tests, inspect: asset?.gives_rows, materialize: asset };
  const button = (action) => {
    const label = unsaved ? `Save and ${action}` : VERBS[action];
    return html`
      <button class=${action === "materialize" && "primary"} disabled=${!able[action]} title=${withKeys(label, action)}
        aria-label=${label} onClick=${() => start(action)}><${Icon} name=${ICONS[action]} /><span>
          ${label}</span></button>
    `;
  };
  return html`<div class="actions">${Object.keys(able)
    .filter((action) => action !== "test" || able.test)
    .map(button)}</div>`;
}

export function Results({ isOpen }) {
  const { file, tab, places, problems: byFile } = useStore();
  const asset = useProjectData(file && "runnable", { file }).data;
  const [results, problems] = [useResults(file), Object.values(byFile).flat()];
  const resultOf = (action) => results.find((each) => each.file === file && each.action === action);
  const titles = { ...TITLES, ...(places && { places: places.kind === "references" ? "References" : "Definitions" }) };

  function content() {
    if (tab === "problems") return html`<${ProblemList} problems=${problems} />`;
    if (tab === "places") return html`<${Places} ...${places} />`;
    const [result, elsewhere] = [resultOf(tab), results.find((each) => each.file !== file && each.state === "running")];
    const refresh =
      tab === "materialize" && html`<button onClick=${() => start(tab, { fullRefresh: true })}>Full refresh…</button>`;
    return html`
      <${Notes} action=${tab} asset=${asset} result=${result} elsewhere=${elsewhere} />
      ${
        result
          ? html`<${Outcome} result=${result} ranCode=${runsCode(asset)}>${refresh}<//>`
          : html`<${Invitation} action=${tab}
        asset=${asset} />`
      }
    `;
  }

  const tabButton = ([name, title]) => html`
    <button role="tab" aria-selected=${isOpen && name === tab}
      onClick=${() => update({ tab: name, reveal: { pane: "results" } })}>
      ${title}
      ${resultOf(name) && isLive(resultOf(name)) && html`<${StateIcon} state="running" />`}
      ${
        name === "problems" &&
        problems.length > 0 &&
        html`<span class="amount" data-state=${stateOfProblems(problems)}>${problems.length}</span>`
      }
    </button>
  `;
  return html`
    <header class="pane-head">
      <div class="result-tabs" role="tablist" aria-label="Results">${Object.entries(titles).map(tabButton)}</div>
      <${Buttons} asset=${asset} />
    </header>
    ${isOpen && content()}
  `;
}
