// The keyboard's shortcuts. `Mod` is Command on a Mac, and Ctrl elsewhere.

import { html } from "/shared/preact.js";

const IS_MAC = /Mac/.test(navigator.platform);

export const holdsMod = (event) => (IS_MAC ? event.metaKey : event.ctrlKey);

/** By name: the keys, and what they do. The code editor binds its own. */
export const SHORTCUTS = {
  save: ["Mod S", "Save"],
  find: ["Mod P", "Find a file"],
  inspect: ["Mod Enter", "Inspect"],
  materialize: ["Mod Shift Enter", "Materialize"],
  test: ["F4", "Run the asset's unit tests"],
  files: ["Mod B", "Show or hide the files"],
  results: ["Mod J", "Show or hide the results"],
  help: ["F1", "Show these shortcuts"],
  complete: ["Ctrl Space", "Complete"],
  definition: ["F12", "Go to the definition"],
  references: ["Shift F12", "Find the references"],
  problem: ["F8", "Go to the next problem"],
  fix: ["Mod .", "Fix the problem on this line"],
  search: ["Mod F", "Search and replace"],
  comment: ["Mod /", "Comment lines out or in"],
  leave: ["Esc Tab", "Leave the code editor"],
};

const keysOf = (name) => SHORTCUTS[name][0].replace("Mod", IS_MAC ? "⌘" : "Ctrl").split(" ");

export const Keys = ({ of }) => html`<span class="keys">${keysOf(of).map((key) => html`<kbd>${key}</kbd>`)}</span>`;

export const withKeys = (title, name) => `${title} (${keysOf(name).join("+")})`;

/** Takes functions by the names of shortcuts. It hears a key before the code editor does. */
export function bindKeys(actions) {
  function press(event) {
    const held = [holdsMod(event) && "Mod", event.altKey && "Alt", event.shiftKey && "Shift"];
    const pressed = [...held, event.key].filter(Boolean).join(" ").toLowerCase();
    const name = Object.keys(actions).find((name) => SHORTCUTS[name][0].toLowerCase() === pressed);
    if (!name) return;
    event.preventDefault();
    event.stopPropagation();
    if (event.repeat || document.querySelector("dialog[open]")) return;
    // So that a field can first hand in what is typed in it.
    event.target.dispatchEvent(new Event("shortcut"));
    actions[name]();
  }
  addEventListener("keydown", press, true);
  return () => removeEventListener("keydown", press, true);
}
