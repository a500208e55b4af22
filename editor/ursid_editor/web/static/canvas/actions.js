// The dialogs that add, connect, delete and restore assets.

import { Refusal } from "/shared/api.js";
import { When } from "/shared/parts/controls.js";
import { Dialog, Field } from "/shared/parts/dialog.js";
import { Callout, Loaded } from "/shared/parts/feedback.js";
import { Icon } from "/shared/parts/icons.js";
import { html, useLayoutEffect, useRef, useState } from "/shared/preact.js";
import { change, save } from "../buffers.js";
import { notify, open, store, useProjectData } from "../store.js";
import { connect, nodeTitled, possibleDownstreams, possibleUpstreams, titleOf } from "./edges.js";
import { KINDS } from "./kinds.js";
import { offerUndo } from "./undoing.js";

/** Says what was done. Undoing it opens the file that was open `before`. */
export const announce = (message, { id, notes }, before) =>
  offerUndo([message, ...notes].join(" "), () => change("assets/undo", { id }).then(() => open(before)));

/** It takes the keyboard, with the part after the schema selected. */
export function NameField({ label, value, ...more }) {
  const input = useRef();
  useLayoutEffect(() => {
    input.current.value = value;
    input.current.setSelectionRange(value.lastIndexOf(".") + 1, value.length);
  }, []);
  return html`
    <label class="field whole">
      ${label}<input ref=${input} name="name" required autofocus autocomplete="off" spellcheck=${false} ...${more} />
    </label>
  `;
}

export function AddDialog({ graph, pipeline, upstream, near, onClose }) {
  const model = (upstream ?? near ?? graph.nodes.at(-1))?.name ?? "";
  async function add({ kind, name }) {
    const before = store.file;
    const made = await change("assets/add", { pipeline: pipeline.id, kind, name, upstream: upstream?.file });
    open(made.file);
    announce(`Added \`${name.trim()}\`.`, made, before);
  }
  // Arrow keys click too, and must stay among the kinds.
  const goOnToName = ({ detail, currentTarget }) =>
    detail && setTimeout(() => currentTarget.control.form?.elements.name.focus());
  const Kind = ({ kind, icon, title, about }) => html`
    <label onClick=${goOnToName}>
      <input type="radio" name="kind" value=${kind} defaultChecked=${kind === "sql"} aria-label=${title} />
      <${Icon} name=${icon} /><b>${title}</b><small>${about}</small>
    </label>
  `;
  return html`
    <${Dialog} title=${upstream ? `Add an asset after ${upstream.name}` : "Add an asset"} action="Add" onSubmit=${add}
      onClose=${onClose}>
      <div class="kinds whole" role="radiogroup" aria-label="Kind">${KINDS.map(Kind)}</div>
      <${NameField} label="Name" value=${model.slice(0, model.lastIndexOf(".") + 1)} placeholder="shop.orders" />
      <p class="hint">As <code>schema.table</code>. The asset's file and its table are named after it.</p>
    <//>
  `;
}

export function ConnectDialog({ graph, node, onClose }) {
  const [isBelow, setBelow] = useState(true);
  const others = (isBelow ? possibleUpstreams : possibleDownstreams)(graph, node);
  function submit({ other: name }) {
    const other = nodeTitled(graph, name);
    return isBelow ? connect(other, node) : connect(node, other);
  }
  return html`
    <${Dialog} title=${`Connect ${node.name}`} action="Connect" onSubmit=${submit} onClose=${onClose}>
      <${Field} label="It runs">
        <select onChange=${({ target }) => setBelow(target.value === "after")}>
          <option value="after">after</option><option value="before">before</option>
        </select>
      <//>
      <${Field} label="Asset"><input name="other" list="connectable" required autofocus autocomplete="off" /><//>
      <datalist id="connectable">${others.map((other) => html`<option value=${titleOf(other)} />`)}</datalist>
    <//>
  `;
}

export const Unsaved = ({ files, children }) => html`
  <${Callout} state="warning">
    <p>${children}</p>
    ${files.map((file) => html`<p class="mono">${file}</p>`)}
  <//>
`;

export async function saveAll(files) {
  for (const file of files) await save(file);
}

/** Resolves to the files that have to be saved first. Without any, the asset is gone. */
export async function deleteAsset(node) {
  const done = await change("assets/delete", { file: node.file });
  if (done.id) {
    if ([node.file, node.code_file].includes(store.file)) open("");
    announce(`Deleted \`${node.name}\`.`, done, node.file);
  }
  return done.unsaved;
}

export function DeleteDialog({ node, unsaved, onClose }) {
  const [files, setFiles] = useState(unsaved);
  async function submit() {
    await saveAll(files);
    const more = await deleteAsset(node);
    if (!more.length) return;
    setFiles(more);
    throw new Refusal(409, [{ cause: "More files have unsaved text.", severity: "warning" }]);
  }
  return html`
    <${Dialog} title=${`Delete ${node.name}`} action="Save and delete" danger onSubmit=${submit} onClose=${onClose}>
      <${Unsaved} files=${files}>This unsaved text is saved first, so that Undo can bring it back.<//>
    <//>
  `;
}

export function RestoreDialog({ onClose }) {
  const deleted = useProjectData("assets/deleted");
  const restore = ({ id }) => change("assets/undo", { id }).then(() => notify("It is back."));
  const Deletion = ({ id, name, time }, index) => html`
    <label key=${id} class="check whole">
      <input type="radio" name="id" value=${id} defaultChecked=${!index} />${name}
      <small><${When} time=${time} /></small>
    </label>
  `;
  const show = (all) =>
    all.length ? all.map(Deletion) : html`<p class="muted">Nothing has been deleted here lately.</p>`;
  return html`
    <${Dialog} title="Recently deleted" action="Restore" disabled=${!deleted.data?.length} onSubmit=${restore}
      onClose=${onClose}>
      <${Loaded} from=${deleted}>${show}<//>
    <//>
  `;
}
