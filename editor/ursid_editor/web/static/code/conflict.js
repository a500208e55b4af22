// A text that has changed both here and elsewhere.

import { Callout } from "/shared/parts/feedback.js";
import { html } from "/shared/preact.js";
import { putBack, resolve, save } from "../buffers.js";
import { complain, notify, open } from "../store.js";
import { diff3Merge } from "../vendor/codemirror.js";

const MINE = "<<<<<<< mine";

function merge({ file, text, base }, theirs) {
  const [a, o, b] = [text, base ?? "", theirs].map((each) => each.split("\n"));
  const marked = ({ a, b }) => [MINE, ...a, "=======", ...b, ">>>>>>> theirs"];
  const lines = diff3Merge(a, o, b).flatMap(({ ok, conflict }) => ok ?? marked(conflict));
  resolve(file, lines.join("\n"));
  if (!lines.includes(MINE)) return notify("The two are merged. Look it over, and save.");
  notify("Where both changed the same lines, both are there, between marks. Edit those, and save.");
  open(file, { line: lines.indexOf(MINE) + 1 });
}

export function Conflict({ buffer, conflict: { where, theirs } }) {
  const { file, text } = buffer;
  const take = () => {
    resolve(file, theirs ?? "");
    notify(theirs === null ? "Your text is gone too." : "You have their text now.", {
      label: "Undo",
      run: () => putBack(buffer),
    });
  };
  if (theirs === null) {
    const restore = () => (resolve(file, text), save(file).catch(complain));
    return html`
      <div class="strip" role="alert"><${Callout} state="warning"><div class="with-action">
        <p><b>This file was deleted or moved on disk,</b> while it had unsaved changes here.</p>
        <button onClick=${restore}>Save it again</button><button onClick=${take}>Let it go</button>
      </div><//></div>
    `;
  }
  return html`
    <div class="strip" role="alert"><${Callout} state="warning"><div class="with-action">
      <p>
        <b>This file has changed ${where === "disk" ? "on disk" : "in another tab"} too.</b> Below are${" "}
        <span class="theirs">their lines</span> and <span class="mine">yours</span>.
      </p>
      <button onClick=${() => resolve(file, text)}>Keep mine</button>
      <button onClick=${take}>Take theirs</button>
      <button class="primary" onClick=${() => merge(buffer, theirs)}>Merge</button>
    </div><//></div>
  `;
}
