// The panes, and where they stand.

import { Empty, Loading, Problems } from "/shared/parts/feedback.js";
import { html, useEffect, useErrorBoundary, useLayoutEffect } from "/shared/preact.js";
import { useTitle } from "/shared/routes.js";
import { unsavedFiles } from "../buffers.js";
import { Canvas } from "../canvas/canvas.js";
import { Code, saveOpenFile } from "../code/code.js";
import { bindKeys } from "../keys.js";
import { Properties } from "../properties/properties.js";
import { Results } from "../results/results.js";
import { start } from "../results/starting.js";
import { nameOf, showDialog, update, useProjectData, useStore } from "../store.js";
import { Files, Finder } from "./files.js";
import { Splitter, useLayout } from "./layout.js";
import { Masthead, Switch, VIEWS } from "./masthead.js";
import { Help, Notice, Trouble, Welcome } from "./messages.js";

const ALONE = { files: ["Files", "file"], canvas: VIEWS.canvas, code: VIEWS.code, properties: ["Properties", "steps"] };

/** A fault in one pane leaves the others, and the text in them, in use. */
function Pane({ name, label, size, children }) {
  const [fault, tryAgain] = useErrorBoundary((error) => console.error(error));
  const { file, version } = useStore();
  useEffect(() => void (fault && tryAgain()), [file, version]);
  const problems = [{ cause: `This pane broke: ${fault}` }];
  return html`
    <section class="pane ${name}-pane" aria-label=${label} style=${{ "--size": size ? `${size}px` : "" }}>
      ${fault ? html`<div class="refused"><${Problems} problems=${problems} /></div>` : children}
    </section>
  `;
}

function Workbench({ pipeline, layout, change }) {
  const { isNarrow, alone, view, sizes = {} } = layout;
  const wide = { ...layout, canvas: view !== "code", code: view !== "canvas" };
  const shows = (name) => (isNarrow ? alone === name : wide[name]);
  const pane = (name, label, content) =>
    html`<${Pane} key=${name} name=${name} label=${label} size=${sizes[name]}>${content}<//>`;
  const edge = (name, more) =>
    !isNarrow &&
    html`<${Splitter} label=${`Size of the ${name}`} ...${more}
      onSize=${(size) => change({ sizes: { ...sizes, [name]: size } })} />`;
  const canvas = pipeline
    ? html`<${Canvas} key=${pipeline.id} />`
    : html`<${Empty} title="The pipeline cannot be read">The list of problems says why.<//>`;
  return html`
    <div class="workbench" data-results=${layout.results}>
      ${shows("files") && [pane("files", "Files", html`<${Files} />`), edge("files", { upright: true })]}
      ${
        (shows("canvas") || shows("code")) &&
        html`
        <div class="middle">
          ${shows("canvas") && pane("canvas", "Canvas", canvas)}
          ${shows("canvas") && shows("code") && edge("canvas")}
          ${shows("code") && pane("code", "Code", html`<${Code} />`)}
          ${layout.results && edge("results", { after: true })}
          ${pane("results", "Results", html`<${Results} isOpen=${layout.results} />`)}
        </div>
      `
      }
      ${shows("properties") && edge("properties", { upright: true, after: true })}
      ${shows("properties") && pane("properties", "Properties", pipeline && html`<${Properties} />`)}
    </div>
    ${isNarrow && html`<${Switch} options=${ALONE} current=${alone} onChoose=${(alone) => change({ alone })} />`}
  `;
}

export function Frame() {
  const { project, pipeline, file, notice, dialog, reveal, target, connection, failure } = useStore();
  const [layout, change] = useLayout();
  const problems = useProjectData(project && "problems").data;
  useEffect(() => problems && update({ problems }), [problems]);
  useTitle(project ? `${unsavedFiles().length ? "● " : ""}${file ? nameOf(file) : project.name}` : "Editor");

  const showCode = () => change(({ view }) => ({ view: view === "canvas" ? "split" : view, alone: "code" }));
  const showResults = () => change(({ alone }) => ({ results: true, alone: alone === "canvas" ? alone : "code" }));
  useLayoutEffect(() => target && showCode(), [target]);
  useLayoutEffect(() => reveal && (reveal.pane === "results" ? showResults() : showCode()), [reveal]);
  useLayoutEffect(() => {
    const actions = Object.fromEntries(["inspect", "materialize", "test"].map((name) => [name, () => start(name)]));
    const toggle = (pane) => () => change((old) => ({ [pane]: !old[pane] }));
    const dialogs = { find: () => showDialog(Finder), help: () => showDialog(Help) };
    return (
      project &&
      bindKeys({ ...actions, ...dialogs, save: saveOpenFile, files: toggle("files"), results: toggle("results") })
    );
  }, [Boolean(project)]);

  const trouble = html`<${Trouble} connection=${connection} failure=${failure} />`;
  if (!project) return html`${trouble}<${Loading} />`;
  const parts = { project, pipeline, layout, change };
  return html`
    <${Masthead} ...${parts} />
    ${trouble}
    <div class="tooltips" />
    <${project.is_empty ? Welcome : Workbench} ...${parts} />
    ${notice && html`<${Notice} notice=${notice} />`}
    ${dialog && html`<${dialog.Shown} ...${dialog.props} onClose=${() => update({ dialog: undefined })} />`}
  `;
}
