// The pane of the open file.

import { problemsOf } from "/shared/api.js";
import { Tool } from "/shared/parts/controls.js";
import { Callout, Empty, Loading, Problems, Prose } from "/shared/parts/feedback.js";
import { Icon } from "/shared/parts/icons.js";
import { html } from "/shared/preact.js";
import { bufferOf, conflictOf, isUnsaved, putBack, save, setText, settled } from "../buffers.js";
import { Keys, withKeys } from "../keys.js";
import { complain, folderOf, nameOf, notify, store, useStore } from "../store.js";
import { applyFix, labelOfFix } from "./assistance.js";
import { Conflict } from "./conflict.js";
import { Editor } from "./editor.js";

export function saveOpenFile() {
  const { file } = store;
  settled()
    .then(() => file && isUnsaved(file) && save(file))
    .catch(complain);
}

function revert({ file, text, base }) {
  setText(file, base ?? "");
  notify("Your changes are discarded.", { label: "Undo", run: () => putBack({ file, text }) });
}

const addsPackage = ({ fix }) => fix?.edits.every(({ file }) => /(requirements[^/]*\.txt|pyproject\.toml)$/.test(file));

const MissingPackage = (problem) => html`
  <div class="strip" role="status" aria-label="Missing package"><${Callout} state="warning"><div class="with-action">
    <p><${Prose} text=${problem.cause} /></p>
    <button onClick=${() => applyFix(problem)}><${Icon} name="plus" />${labelOfFix(problem)}</button>
  </div><//></div>
`;

function Content({ file, buffer }) {
  if (!buffer) return html`<${Loading} />`;
  if (buffer.error) return html`<div class="refused"><${Problems} problems=${problemsOf(buffer.error)} /></div>`;
  if (buffer.disk === null && buffer.base === null && !buffer.text) {
    return html`<${Empty} title="There is no such file">It may have been moved or deleted.<//>`;
  }
  const conflict = conflictOf(buffer);
  const packages = file.endsWith(".py") ? (store.problems[file] ?? []).filter(addsPackage) : [];
  return html`
    <div class="strips">
      ${conflict ? html`<${Conflict} buffer=${buffer} conflict=${conflict} />` : packages.map(MissingPackage)}
    </div>
    <${Editor} key=${file} file=${file} text=${buffer.text} theirs=${conflict?.theirs} />
  `;
}

export function Code() {
  const { file } = useStore();
  if (!file) {
    return html`<${Empty} title="No file is open">Pick an asset on the canvas, or press <${Keys}
      of="find" /> to find a file.<//>`;
  }
  const [buffer, unsaved] = [bufferOf(file), isUnsaved(file)];
  const status = unsaved ? "Unsaved" : buffer?.disk != null && "Saved";
  return html`
    <header class="pane-head">
      <h2 class="path" title=${file}><span>${folderOf(file)}</span>${nameOf(file)}</h2>
      <span class="saved" role="status" aria-label="Saving" data-unsaved=${unsaved}>${status}</span>
      ${
        unsaved &&
        buffer &&
        !conflictOf(buffer) &&
        html`
        <${Tool} icon="undo" label="Discard changes" onClick=${() => revert(buffer)} />
        <button title=${withKeys("Save", "save")} onClick=${saveOpenFile}>Save</button>
      `
      }
    </header>
    <${Content} file=${file} buffer=${buffer} />
  `;
}
