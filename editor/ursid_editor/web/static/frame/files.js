// The project's files: as a tree, and found by name.

import { Tool } from "/shared/parts/controls.js";
import { Dialog } from "/shared/parts/dialog.js";
import { Icon } from "/shared/parts/icons.js";
import { html, useLayoutEffect, useRef, useState } from "/shared/preact.js";
import { applyEdits, unsavedFiles } from "../buffers.js";
import { withKeys } from "../keys.js";
import { stateOfProblems } from "../results/lists.js";
import { folderOf, nameOf, open, showDialog, store, update, useStore } from "../store.js";

const MOST_UNFOLDED = 60;
const MOST_FOUND = 12;

/** With those that are gone from the disk, but have unsaved text. */
const allFiles = () => [...new Set([...store.project.files, ...unsavedFiles()])].sort();

function File({ file, unsaved }) {
  const problems = store.problems[file] ?? [];
  return html`
    <li>
      <button class="line" title=${file} aria-current=${file === store.file}
        onClick=${() => (open(file), update({ reveal: { pane: "file" } }))}>
        <${Icon} name="file" /><span>${nameOf(file)}</span>
        ${
          problems.length > 0 &&
          html`<span class="amount" data-state=${stateOfProblems(problems)}>${problems.length}</span>`
        }
        ${unsaved.includes(file) && html`<i class="dot" role="img" aria-label="unsaved" />`}
      </button>
    </li>
  `;
}

function Folder({ path, files, ...shared }) {
  const [chosen, choose] = useState();
  const isOpen = chosen ?? (shared.isSmall || store.file.startsWith(path));
  return html`
    <li>
      <button class="line" aria-expanded=${isOpen} onClick=${() => choose(!isOpen)}>
        <${Icon} name="chevron" /><span>${nameOf(path.slice(0, -1))}</span>
        ${
          !isOpen &&
          shared.unsaved.some((file) => file.startsWith(path)) &&
          html`<i class="dot" role="img" aria-label="unsaved" />`
        }
      </button>
      ${isOpen && html`<${Entries} path=${path} files=${files} ...${shared} />`}
    </li>
  `;
}

function Entries({ path, files, ...shared }) {
  const { "": own = [], ...folders } = Object.groupBy(files, (file) =>
    file.slice(0, file.indexOf("/", path.length) + 1),
  );
  return html`
    <ul>
      ${Object.entries(folders).map(
        ([path, files]) => html`<${Folder} key=${path} path=${path} files=${files}
        ...${shared} />`,
      )}
      ${own.map((file) => html`<${File} key=${file} file=${file} unsaved=${shared.unsaved} />`)}
    </ul>
  `;
}

function NewFile({ onClose }) {
  async function create({ path }) {
    const [file, range] = [path.trim(), { line: 1, column: 1, end_line: 1, end_column: 1 }];
    await applyEdits([{ file, range, text: "" }]);
    open(file, {});
  }
  const example = `${folderOf(store.pipeline?.id ?? "")}macros/dates.sql`;
  return html`
    <${Dialog} title="New file" action="Create" onSubmit=${create} onClose=${onClose}>
      <label class="field whole">Path<input name="path" required placeholder=${example} autocomplete="off" /></label>
      <p class="hint">For macros, requirements or data, from the project's root. Assets are added on the canvas.</p>
    <//>
  `;
}

export function Files() {
  const [{ project }, files] = [useStore(), allFiles()];
  return html`
    <header class="pane-head">
      <h2 title=${project.name}>Files</h2>
      <${Tool} icon="search" label="Find a file" title=${withKeys("Find a file", "find")}
        onClick=${() => showDialog(Finder)} />
      <${Tool} icon="plus" label="New file" onClick=${() => showDialog(NewFile)} />
    </header>
    <div class="tree"><${Entries} path="" files=${files} unsaved=${unsavedFiles()}
      isSmall=${files.length <= MOST_UNFOLDED} /></div>
  `;
}

/** Dots count as slashes, so that an asset's name finds its file. */
function found(search) {
  const folded = (text) => text.toLowerCase().replaceAll(".", "/");
  const words = folded(search).split(/\s+/);
  const isInName = (file) => folded(nameOf(file)).includes(words.at(-1));
  const matching = allFiles().filter((file) => words.every((word) => folded(file).includes(word)));
  return matching.sort((a, b) => isInName(b) - isInName(a)).slice(0, MOST_FOUND);
}

export function Finder({ onClose }) {
  const dialog = useRef();
  const [{ search, at }, hold] = useState({ search: "", at: 0 });
  useLayoutEffect(() => dialog.current.showModal(), []);
  const files = found(search);
  const take = (file) => (dialog.current.close(), open(file, {}));
  function press(event) {
    const step = { ArrowDown: 1, ArrowUp: -1, Enter: 0 }[event.key];
    if (step === undefined || !files.length) return;
    event.preventDefault();
    if (step) hold({ search, at: (at + step + files.length) % files.length });
    else take(files[at]);
  }
  return html`
    <dialog class="finder" ref=${dialog} aria-label="Find a file" closedby="any" onclose=${onClose}>
      <input placeholder="Find a file" aria-label="Find a file" onKeyDown=${press}
        onInput=${({ target }) => hold({ search: target.value, at: 0 })} />
      <ul>
        ${files.map(
          (file, index) => html`
          <li><button class="line" tabindex="-1" aria-current=${index === at} onClick=${() => take(file)}>
            <${Icon} name="file" /><span>${nameOf(file)}</span><small>${folderOf(file)}</small>
          </button></li>
        `,
        )}
      </ul>
      ${!files.length && html`<p class="muted">No file has that in its path.</p>`}
    </dialog>
  `;
}
