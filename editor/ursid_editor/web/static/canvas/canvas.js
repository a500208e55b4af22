// The pipeline's graph, with the tools that change it.

import { Graph } from "/shared/graph/graph.js";
import { Tool } from "/shared/parts/controls.js";
import { Loaded } from "/shared/parts/feedback.js";
import { Icon } from "/shared/parts/icons.js";
import { html, useMemo, useRef, useState } from "/shared/preact.js";
import { here } from "/shared/routes.js";
import { complain, store, useProjectData, useStore } from "../store.js";
import { AddDialog, ConnectDialog, deleteAsset, DeleteDialog, RestoreDialog } from "./actions.js";
import { cardOf, Legend, progressOf } from "./cards.js";
import { nodeOf } from "./edges.js";
import "./icons.js";
import { RenameDialog } from "./renaming.js";
import { undoLast } from "./undoing.js";
import { Wiring } from "./wiring.js";

// Lower than on the operations page, since the code needs room too.
const SIZE = { width: 208, height: 56 };
const LEAST_SCALE = 0.68;

const Restore = ({ onClick }) =>
  html`<div class="tools"><${Tool} icon="restore" label="Recently deleted" onClick=${onClick} /></div>`;

const Start = ({ onAdd, onRestore }) => html`
  <div class="graph start">
    <div class="empty">
      <h2>This pipeline has no assets yet</h2>
      <p>An asset is one file that makes one table. Each kind starts from a template that runs.</p>
      <button class="primary" onClick=${onAdd}><${Icon} name="plus" />Add asset</button>
    </div>
    <div class="overlay"><${Restore} onClick=${onRestore} /></div>
  </div>
`;

function Board({ graph, pipeline, file }) {
  const [dialog, setDialog] = useState();
  const [filter, setFilter] = useState();
  const board = useRef();
  const { nodes } = graph;
  const node = nodeOf(nodes, file);
  const show = (Dialog, more) => setDialog({ Dialog, openedAt: store.file, ...more });
  const add = (upstream) => show(AddDialog, { upstream, near: node });

  // The keyboard would stay with an asset that is gone, or no longer selected.
  const takeKeyboard = () => (board.current.querySelector(".frame") ?? board.current).focus();

  function close() {
    if (store.file !== dialog.openedAt || document.activeElement === document.body) takeKeyboard();
    setDialog();
  }

  function remove() {
    takeKeyboard();
    deleteAsset(node).then((unsaved) => unsaved.length && show(DeleteDialog, { node, unsaved }), complain);
  }

  const actions = [
    { key: "D", icon: "downstream", label: "Add a downstream asset", run: () => add(node) },
    { key: "C", icon: "link", label: "Connect", run: () => show(ConnectDialog, { node }) },
    { key: "F2", icon: "pencil", label: "Rename", run: () => show(RenameDialog, { node }) },
    { key: "Delete", icon: "bin", label: "Delete", run: remove },
  ];

  function pressKey(event) {
    if (event.altKey || event.repeat || event.target.closest("input, dialog")) return;
    if (event.ctrlKey || event.metaKey) return void (event.key === "z" && (event.preventDefault(), undoLast()));
    const isPressed = ({ key }) => key.toLowerCase() === event.key.toLowerCase();
    const action = [{ key: "A", run: () => add() }, ...(node ? actions : [])].find(isPressed);
    // Tab can be on another asset than the selected one.
    const focused = event.target.closest(".asset")?.dataset.name;
    if (action && (!focused || !node || focused === node.file)) (event.preventDefault(), action.run());
  }

  const cards = useMemo(() => nodes.map((each) => cardOf(each, filter)), [graph, filter]);
  const progress = useMemo(() => new Map(nodes.map((each) => [each.file, progressOf(each)])), [graph]);
  // Typing draws the page anew, and must not draw hundreds of assets with it.
  const drawing = useMemo(() => {
    if (!nodes.length) return html`<${Start} onAdd=${() => add()} onRestore=${() => show(RestoreDialog)} />`;
    const Action = ({ key, icon, label, run }) =>
      html`<${Tool} icon=${icon} label=${label} title=${`${label} (${key})`} aria-keyshortcuts=${key}
        onClick=${run} />`;
    const tools = html`
      <button title="Add asset (A)" aria-keyshortcuts="A" onClick=${() => add()}>
        <${Icon} name="plus" />Add asset
      </button>
      ${node && html`<div class="tools of-asset" role="group" aria-label=${node.name}>${actions.map(Action)}</div>`}
      <${Restore} onClick=${() => show(RestoreDialog)} />
    `;
    return html`
      <${Graph} assets=${cards} progress=${progress} selected=${node?.file} size=${SIZE} leastScale=${LEAST_SCALE}
        linkTo=${(file) => here({ file, pipeline: pipeline.id })} tools=${tools}
        layer=${(drawn) => html`<${Wiring} ...${drawn} selected=${node?.file} onAdd=${add} />`}>
        <${Legend} nodes=${nodes} filter=${filter} onFilter=${setFilter} />
      <//>
    `;
  }, [cards, node, here({ file: "" })]);

  return html`
    <div class="canvas" ref=${board} tabindex="-1" onKeyDown=${pressKey}>
      ${drawing}
      ${dialog && html`<${dialog.Dialog} ...${dialog} graph=${graph} pipeline=${pipeline} onClose=${close} />`}
    </div>
  `;
}

export function Canvas() {
  const { pipeline, file } = useStore();
  const answer = useProjectData("graph", { pipeline: pipeline.id });
  // Most changes to a file leave the graph as it was.
  const graph = useMemo(() => answer.data, [useMemo(() => JSON.stringify(answer.data), [answer.data])]);
  const show = () => html`<${Board} graph=${graph} pipeline=${pipeline} file=${file} />`;
  return html`<${Loaded} from=${answer}>${show}<//>`;
}
