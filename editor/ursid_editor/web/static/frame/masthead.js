// The bar at the top: the pipeline, the view, and what runs use.

import { Tool } from "/shared/parts/controls.js";
import { Icon } from "/shared/parts/icons.js";
import { html } from "/shared/preact.js";
import { withKeys } from "../keys.js";
import { openPipeline, showDialog } from "../store.js";
import { Choices } from "./choices.js";
import { Help } from "./messages.js";

/** Each has a title and an icon. */
export const VIEWS = { canvas: ["Canvas", "pipelines"], split: ["Split", "split"], code: ["Code", "api"] };

export function Switch({ options, current, onChoose }) {
  const button = ([name, [title, icon]]) => html`
    <button aria-pressed=${name === current} aria-label=${title} onClick=${() => onChoose(name)}>
      <${Icon} name=${icon} /><span>${title}</span>
    </button>
  `;
  return html`<nav class="switch" aria-label="View">${Object.entries(options).map(button)}</nav>`;
}

function Title({ project: { name, pipelines }, pipeline }) {
  if (pipelines.length < 2) return html`<h1>${pipeline?.name ?? name}</h1>`;
  return html`
    <label class="choice">
      <${Icon} name="pipelines" />
      <select aria-label="Pipeline" value=${pipeline.id} onChange=${({ target }) => openPipeline(target.value)}>
        ${pipelines.map(({ id, name }) => html`<option value=${id}>${name}</option>`)}
      </select>
    </label>
  `;
}

function Toggles({ layout, change }) {
  const toggle = (pane, icon, title) => html`
    <${Tool} icon=${icon} label=${`Show ${pane}`} title=${title} aria-pressed=${layout[pane]}
      onClick=${() => change({ [pane]: !layout[pane] })} />
  `;
  return html`
    <div class="toggles">
      ${toggle("files", "left-pane", withKeys("Files", "files"))}
      ${toggle("results", "low-pane", withKeys("Results", "results"))}
      ${toggle("properties", "right-pane", "Properties")}
      <${Tool} icon="keyboard" label="Shortcuts" title=${withKeys("Shortcuts", "help")}
        onClick=${() => showDialog(Help)} />
    </div>
  `;
}

export function Masthead({ project, pipeline, layout, change }) {
  const hasPanes = !project.is_empty && !layout.isNarrow;
  return html`
    <header class="masthead" data-production=${project.is_production}>
      <span class="brand"><img src="/shared/icon.svg" alt="" /><span>Ursid</span></span>
      <${Title} project=${project} pipeline=${pipeline} />
      ${hasPanes && html`<${Switch} options=${VIEWS} current=${layout.view} onChoose=${(view) => change({ view })} />`}
      ${!project.is_empty && html`<${Choices} project=${project} pipeline=${pipeline} />`}
      ${hasPanes && html`<${Toggles} layout=${layout} change=${change} />`}
    </header>
  `;
}
