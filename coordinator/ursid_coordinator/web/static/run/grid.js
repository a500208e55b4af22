// A backfill as a grid of assets and windows.

import { count, matches, number, windowName } from "../format.js";
import { Search } from "../parts/controls.js";
import { Empty } from "../parts/feedback.js";
import { StateIcon } from "../parts/icons.js";
import { html, useLayoutEffect, useMemo, useRef, useState } from "../preact.js";
import { adjust } from "../routes.js";
import { LETTERS } from "../states.js";
import { HEAD, paintCells, paintOverview, ROW } from "./grid-painting.js";
import { tellingLetter } from "./progress.js";

const NAMES = 240;
const ARROWS = { ArrowLeft: [0, -1], ArrowRight: [0, 1], ArrowUp: [-1, 0], ArrowDown: [1, 0] };
const LEAPS = { Home: [0, -Infinity], End: [0, Infinity], PageUp: [0, -30], PageDown: [0, 30] };
const clamp = (value, least, most) => Math.min(Math.max(value, least), most);

/** The rectangle of cells that the box shows. It is new after a change of theme too, which needs new paint. */
function useView(box) {
  const [view, setView] = useState({ left: 0, top: 0, width: 0, height: 0 });
  useLayoutEffect(() => {
    const element = box.current;
    const measure = () => {
      const { scrollLeft: left, scrollTop: top, clientWidth, clientHeight: height } = element;
      setView({ left, top, width: Math.max(clientWidth - NAMES, 0), height });
    };
    const [observer, theme] = [new ResizeObserver(measure), matchMedia("(prefers-color-scheme: dark)")];
    observer.observe(element);
    element.onscroll = theme.onchange = measure;
    return () => {
      observer.disconnect();
      theme.onchange = null;
    };
  }, []);
  return view;
}

/** A letter for each window as a whole. */
const summarise = (rows, windows) => windows.map((_, at) => tellingLetter(rows.map((row) => row[at])) ?? ".").join("");

function Overview({ run, letters, view, cell, onJump }) {
  const canvas = useRef();
  const columns = letters.length;
  useLayoutEffect(() => paintOverview(canvas.current, letters), [letters, view]);
  const jump = (event) => event.buttons && onJump(event.offsetX / event.target.clientWidth);
  const done = letters.split(/[sp]/).length - 1;
  // Most windows of a backfill of what is needed have nothing to do.
  const tally = run.needed ? count(done, "window") : `${number(done)} of ${number(columns)} windows`;
  const share = (pixels) => `${Math.min((100 * pixels) / (columns * cell), 100)}%`;
  return html`
    <div class="overview" aria-hidden="true">
      <canvas ref=${canvas} onPointerDown=${jump} onPointerMove=${jump} />
      ${columns * cell > view.width && html`<div style=${{ left: share(view.left), width: share(view.width) }} />`}
    </div>
    <span class="muted">${tally} done</span>
  `;
}

function Cells({ run, grid: { windows, cells }, query }) {
  const [box, canvas] = [useRef(), useRef()];
  const [search, setSearch] = useState("");
  const view = useView(box);
  const assets = useMemo(() => [...cells.keys()].filter((name) => matches(name, search)), [cells, search]);
  const rows = useMemo(() => assets.map((name) => cells.get(name)), [assets]);
  const letters = useMemo(() => summarise(rows, windows), [rows]);
  const columns = windows.length;
  const cell = clamp(Math.floor((view.width - 16) / columns), 20, 56);
  const [row, column] = [assets.indexOf(query.asset), windows.indexOf(query.window)];
  const chosen = row >= 0 && column >= 0 && { row, column };

  const label = (column) => windowName(windows[column], run);
  const describe = ({ row, column }) => `${assets[row]}, ${label(column)}: ${LETTERS[rows[row][column]] ?? "no step"}`;
  const choose = ({ row, column }) => adjust({ asset: assets[row], window: windows[column], step: "" });

  useLayoutEffect(() => paintCells(canvas.current, { rows, columns, cell, view, label, chosen }));
  // A long backfill opens where its work is.
  useLayoutEffect(() => {
    if (!chosen) box.current.scrollLeft = letters.search(/[^sp.]/) * cell - view.width / 2;
  }, [view.width > 0]);
  useLayoutEffect(() => {
    if (!chosen || !view.width) return;
    const left = clamp(view.left, (column + 2) * cell - view.width, (column - 1) * cell);
    box.current.scrollTo(left, clamp(view.top, HEAD + (row + 1) * ROW - view.height, row * ROW));
  }, [row, column, view.width]);

  function under({ offsetX, offsetY }) {
    const [row, column] = [Math.floor((offsetY + view.top - HEAD) / ROW), Math.floor((offsetX + view.left) / cell)];
    return offsetY > HEAD && row < rows.length && column < columns && { row, column };
  }

  function onKeyDown(event) {
    const move = ARROWS[event.key] ?? LEAPS[event.key];
    if (!move || !rows.length || event.altKey) return;
    event.preventDefault();
    if (!chosen) return choose({ row: 0, column: 0 });
    choose({ row: clamp(row + move[0], 0, rows.length - 1), column: clamp(column + move[1], 0, columns - 1) });
  }

  const states = Object.values(LETTERS).filter((state) => state !== "partial" || rows.some((row) => row.includes("p")));
  const size = { width: NAMES + columns * cell, height: HEAD + rows.length * ROW };
  return html`
    <div class="toolbar">
      <${Search} label="Find an asset" value=${search} onSearch=${setSearch} />
      <${Overview} run=${run} letters=${letters} view=${view} cell=${cell}
        onJump=${(share) => (box.current.scrollLeft = share * columns * cell - view.width / 2)} />
    </div>
    <div class="scrolls" ref=${box} tabindex="0" role="application" onKeyDown=${onKeyDown}
      aria-label="Assets by window. Arrows, Home and End choose a cell.">
      <div class="grid" style=${size}>
        <ul style=${{ width: NAMES, "--row": `${ROW}px`, "--head": `${HEAD}px` }}>
          ${assets.map((name) => html`<li title=${name} aria-current=${name === query.asset}>${name}</li>`)}
        </ul>
        <canvas ref=${canvas} style=${{ left: NAMES, width: view.width, height: view.height }}
          onClick=${(event) => under(event) && choose(under(event))}
          onPointerMove=${(event) => (event.target.title = under(event) ? describe(under(event)) : "")} />
      </div>
    </div>
    <footer class="legend">
      ${states.map(
        (state) => html`
        <span aria-hidden="true"><${StateIcon} state=${state} />${state}</span>
      `,
      )}
      <output>${chosen && describe(chosen)}</output>
    </footer>
  `;
}

export const Grid = (props) =>
  props.grid.windows.length ? html`<${Cells} ...${props} />` : html`<${Empty} title="No window has begun" />`;
