// Starts an action on the open asset, after whatever must be settled first.

import { get, post, withQuery } from "/shared/api.js";
import { count, span } from "/shared/format.js";
import { Check, Dialog } from "/shared/parts/dialog.js";
import { Callout, Prose } from "/shared/parts/feedback.js";
import { html } from "/shared/preact.js";
import { isUnsaved, save, settled, unsavedFiles } from "../buffers.js";
import { complain, notify, showDialog, store, update } from "../store.js";

export const VERBS = { inspect: "Inspect", materialize: "Materialize", test: "Test" };

export const namesOf = (names) =>
  names
    .slice(0, 4)
    .map((name) => `\`${name}\``)
    .join(", ") + (names.length > 4 ? ` and ${names.length - 4} more` : "");

function Preflight({ action, asset, others, unbuilt, asks, fullRefresh, begin, onClose }) {
  const effect = action === "materialize" ? "writes to its tables" : "runs the asset's code, side effects and all";
  return html`
    <${Dialog} title=${`${VERBS[action]} ${asset.name}${asks ? ` in ${asset.environment}?` : ""}`}
      danger=${asks || fullRefresh}
      action=${asks ? `${VERBS[action]} in ${asset.environment}` : VERBS[action]} onSubmit=${begin} onClose=${onClose}>
      ${
        asks &&
        html`<${Callout} state="failed">
        <p>By its name, this is a production environment. This ${effect}, for <b>${span(store.pipeline)}</b>.</p><//>`
      }
      ${
        fullRefresh &&
        html`<${Callout} state="warning">
        <p>A full refresh drops the rows that the table has, and builds it again.</p><//>`
      }
      ${
        unbuilt.length > 0 &&
        html`
        <div class="whole">
          <${Check} name="upstreams" checked label=${html`
            Build ${count(unbuilt.length, "missing upstream")} first<small><${Prose} text=${namesOf(unbuilt)} /></small>
          `} />
        </div>
      `
      }
      ${
        others.length > 0 &&
        html`
        <div class="whole">
          <${Check} name="save" checked label=${html`
            Save ${count(others.length, "other file")} first
            <small>Only what is saved runs. Unsaved: <${Prose} text=${namesOf(others)} /></small>
          `} />
        </div>
      `
      }
    <//>
  `;
}

async function prepare(action, { withUpstreams, fullRefresh = false }) {
  const { file } = store;
  await settled();
  const { project } = store;
  const asset = file && (await get(withQuery("runnable", { file })));
  if (!asset) return notify("Open an asset first. If this is one, mend its header.");
  update({ tab: action, reveal: { pane: "results" } });
  if ((action === "inspect" && !asset.gives_rows) || (action === "test" && !asset.has_tests)) return;
  const others = unsavedFiles().filter((each) => !asset.files.includes(each));
  const unbuilt = action === "materialize" ? asset.unbuilt : [];
  const asks = asset.asks_before.includes(action);

  async function begin(answers) {
    for (const each of [...asset.files, ...(answers.save ? others : [])].filter(isUnsaved)) await save(each);
    const flags = { with_upstreams: Boolean(answers.upstreams), full_refresh: fullRefresh };
    await post("jobs", { action, file, choices: project.choices, confirmed: asks ? asset.environment : "", ...flags });
  }

  if (!(asks || fullRefresh || others.length || (unbuilt.length && !withUpstreams)))
    return begin({ upstreams: withUpstreams });
  showDialog(Preflight, { action, asset, others, unbuilt, asks, fullRefresh, begin });
}

/** The asset's own unsaved text is saved first, as the buttons say. */
export const start = (action, options = {}) => prepare(action, options).catch(complain);
