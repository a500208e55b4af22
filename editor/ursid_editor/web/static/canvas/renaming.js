// Renames an asset, after showing every line that changes with it.

import { post, problemsOf, Refusal } from "/shared/api.js";
import { Dialog } from "/shared/parts/dialog.js";
import { Problems, Prose } from "/shared/parts/feedback.js";
import { html, useEffect, useState } from "/shared/preact.js";
import { change, flush } from "../buffers.js";
import { complain, open, useStore } from "../store.js";
import { announce, NameField, saveAll, Unsaved } from "./actions.js";

const CALM_MS = 200;

/** `{preview}` or `{problems}` for that very name, or nothing yet. */
function usePreview(file, name, isWanted) {
  const [held, hold] = useState({});
  useEffect(() => {
    if (!isWanted) return;
    let isCurrent = true;
    async function ask() {
      const answer = await flush()
        .then(async () => ({ preview: await post("assets/rename", { file, name }) }))
        .catch((error) => ({ problems: problemsOf(error) }));
      if (isCurrent) hold({ ...answer, name });
    }
    const timer = setTimeout(ask, CALM_MS);
    return () => ((isCurrent = false), clearTimeout(timer));
  }, [name, isWanted, useStore().version]);
  return { ...held, isCurrent: held.name === name };
}

const Lines = ({ old, new: changed }) => html`
  ${old && html`<del class="mono" data-state="failed">${old}</del>`}
  ${changed && html`<ins class="mono" data-state="succeeded">${changed}</ins>`}
`;

const ChangedFile = ({ file, moves_to: to, lines }) =>
  html`<section><h3>${file}${to && html` → <b>${to}</b>`}</h3>${lines.map(Lines)}</section>`;

function Consequences({ preview, problems }) {
  if (problems) return html`<${Problems} problems=${problems} />`;
  if (preview.unsaved.length)
    return html`
      <${Unsaved} files=${preview.unsaved}>A rename changes the saved files, so save these first.<//>
      <button type="button" onClick=${() => saveAll(preview.unsaved).catch(complain)}>Save them</button>
    `;
  return html`
    <div class="consequences" role="group" aria-label="What changes" tabindex="0">
      ${preview.files.map(ChangedFile)}
    </div>
    ${preview.notes.map((note) => html`<p class="muted"><${Prose} text=${note} /></p>`)}
  `;
}

export function RenameDialog({ node, onClose }) {
  const [name, setName] = useState(node.name);
  const [isRenaming, setRenaming] = useState(false);
  const isNew = name !== node.name && name !== "";
  const { preview, problems, isCurrent } = usePreview(node.file, name, isNew && !isRenaming);

  async function rename() {
    setRenaming(true);
    const made = await change("assets/rename", { file: node.file, name, seen: preview.digest }).finally(() =>
      setRenaming(false),
    );
    if (!made.id) throw new Refusal(409, [{ cause: "There is unsaved text now.", remedy: "Save it first." }]);
    open(made.file);
    announce(`Renamed \`${node.name}\` to \`${name}\`.`, { ...made, notes: [] }, node.file);
  }

  const outlook =
    isNew && (preview || problems)
      ? html`<${Consequences} preview=${preview} problems=${problems} />`
      : html`<p class="muted">You will see each line that changes before anything is written.</p>`;
  return html`
    <${Dialog} title=${`Rename ${node.name}`} action="Rename" disabled=${!(isNew && isCurrent && preview?.digest)}
      outlook=${outlook} onSubmit=${rename} onClose=${onClose}>
      <${NameField} label="New name" value=${node.name} onInput=${({ target }) => setName(target.value.trim())} />
    <//>
  `;
}
