// What this tab has done on the canvas, so that it can be taken back in turn.

import { complain, notify } from "../store.js";

const done = [];

async function takeBack(undo) {
  if (!done.includes(undo)) return;
  done.splice(done.indexOf(undo), 1);
  await undo().then(() => notify("Undone."), complain);
}

export function offerUndo(message, undo) {
  done.push(undo);
  notify(message, { label: "Undo", run: () => takeBack(undo) });
}

export const undoLast = () => takeBack(done.at(-1));
