import { capital } from "../format.js";
import { html } from "../preact.js";
import { GLYPHS } from "../states.js";

const STROKES = {
  pipelines: "M1.5 6h4v4h-4zM10.5 2h4v4h-4zM10.5 10h4v4h-4zM5.5 8H8m2.5-4H8v8h2.5",
  assets: "M2.5 4c0-2.7 11-2.7 11 0s-11 2.7-11 0v8c0 2.7 11 2.7 11 0V4M2.5 8c0 2.7 11 2.7 11 0",
  runs: "M8 1.8a6.2 6.2 0 1 0 .01 0zM6.7 5.7v4.6L10.4 8z",
  workers: "M2 2.5h12V7H2zM2 9h12v4.5H2zM4.5 4.75h.01M4.5 11.25h.01",
  api: "M5 4.5L1.5 8 5 11.5m6-7L14.5 8 11 11.5M9 3l-2 10",
  timeline: "M2 4h6M5 8h7M9 12h5",
  grid: "M2.5 2.5h4v4h-4zM9.5 2.5h4v4h-4zM2.5 9.5h4v4h-4zM9.5 9.5h4v4h-4z",
  steps: "M6 4h8M6 8h8M6 12h8M2.5 4h.01M2.5 8h.01M2.5 12h.01",
  log: "M2.5 4.5L6 8l-3.5 3.5M8 12h5.5",
  play: "M4.5 3v10l8.5-5z",
  pause: "M5.5 3.5v9m5-9v9",
  again: "M13.3 9A5.4 5.4 0 1 1 12 4.3L13.5 6m0-3.5V6H10",
  close: "M4 4l8 8m0-8l-8 8",
  plus: "M3.5 8h9M8 3.5v9",
  minus: "M3.5 8h9",
  fit: "M2.5 6V2.5H6m4 0h3.5V6m0 4v3.5H10m-4 0H2.5V10",
  search: "M7 2.5a4.5 4.5 0 1 0 .01 0zM10.4 10.4L13.5 13.5",
  outside: "M9.5 2.5h4v4m0-4L7.5 8.5M12 9.5v4H2.5V4h4",
};

/** For a page with icons of its own: each is a path on a canvas of 16 by 16. */
export const addIcons = (strokes) => Object.assign(STROKES, strokes);

export const Icon = ({ name }) =>
  html`<svg class="icon" viewBox="0 0 16 16" aria-hidden="true"><path d=${STROKES[name]} /></svg>`;

export const StateIcon = ({ state }) => html`
  <svg class="icon state-icon" data-state=${state} viewBox="0 0 16 16" role="img" aria-label=${state}>
    <circle cx="8" cy="8" r="7.2" /><path d=${GLYPHS[state]} />
  </svg>
`;

export const Badge = ({ state, label = capital(state) }) => html`
  <span class="badge" data-state=${state}><span aria-hidden="true"><${StateIcon} state=${state} /></span>${label}</span>
`;
