// Time as a thin band. Each state has a height and a pattern of its own, besides its colour.

import { html } from "../preact.js";

/** `states` has one for each equal part of the time, or nothing where there are no windows. */
export function Strip({ states }) {
  const pieces = [];
  states.forEach((state, at) => {
    if (at && state === states[at - 1]) pieces.at(-1).length++;
    else pieces.push({ state, at, length: 1 });
  });
  const share = (parts) => `${(100 * parts) / states.length}%`;
  const Piece = ({ state, at, length }) =>
    state && html`<i data-state=${state} style=${{ left: share(at), width: share(length) }} />`;
  return html`<span class="strip" aria-hidden="true">${pieces.map(Piece)}</span>`;
}
