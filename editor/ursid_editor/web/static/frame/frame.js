// The panes, and where they stand.

import { Loading } from "/shared/parts/feedback.js";
import { html } from "/shared/preact.js";
import { Canvas } from "../canvas/canvas.js";
import { Properties } from "../properties/properties.js";
import { useStore } from "../store.js";

export function Frame() {
  const { project, pipeline, file, notice } = useStore();
  if (!project) return html`<${Loading} />`;
  return html`
    <header class="masthead"><span class="brand"><img src="/shared/icon.svg" alt="" />Ursid</span></header>
    <div class="workbench">
      <div class="middle">
        <section class="pane canvas-pane" aria-label="Canvas">${pipeline && html`<${Canvas} key=${pipeline.id} />`}</section>
        <section class="pane code-pane" aria-label="Code">${file}</section>
      </div>
      <aside class="pane properties-pane" aria-label="Properties">${pipeline && html`<${Properties} />`}</aside>
    </div>
    ${notice && html`<div class="notice" role="status">${notice.text ?? notice.problems[0].cause}${notice.action && html`<button onClick=${notice.action.run}>${notice.action.label}</button>`}</div>`}
  `;
}
