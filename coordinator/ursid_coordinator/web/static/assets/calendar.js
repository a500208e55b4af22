// An asset's windows as a calendar: every year at a glance, and one year or month cell by cell.

import { capital, number } from "../format.js";
import { StateIcon } from "../parts/icons.js";
import { html, useEffect, useMemo, useRef, useState } from "../preact.js";
import { GLYPHS } from "../states.js";
import { Strip } from "./strip.js";
import { startOf, startsOf } from "./windows.js";

const naming = (options) => new Intl.DateTimeFormat("en", { ...options, timeZone: "UTC" }).format;
const monthName = naming({ month: "short" });
const monthInFull = naming({ month: "long", year: "numeric" });
const weekday = naming({ weekday: "short" });
const yearOf = (wall) => new Date(wall).getUTCFullYear();
const upTo = (length, label) => Array.from({ length }, (_, at) => label(at));
const MONTH_NAMES = upTo(12, (at) => monthName(Date.UTC(2000, at)));

/** For each kind of cell: what a row and a page of them are, and how many rows can do without pages. */
const LAYOUTS = {
  hour: {
    row: "day",
    page: "month",
    mostRows: 31,
    columns: upTo(24, (at) => String(at).padStart(2, "0")),
    label: (wall, isPaged) => `${(isPaged ? weekday : monthName)(wall)} ${new Date(wall).getUTCDate()}`,
    title: (wall) => `${monthName(wall)} ${yearOf(wall)}`,
  },
  day: {
    row: "month",
    page: "year",
    mostRows: 14,
    columns: upTo(31, (at) => at + 1),
    label: (wall, isPaged) => (isPaged ? monthName(wall) : `${monthName(wall)} ${yearOf(wall)}`),
    title: yearOf,
  },
  month: { row: "year", mostRows: Infinity, columns: MONTH_NAMES, label: yearOf },
};

const joined = (one, other) => ({ first: Math.min(one.first, other.first), stop: Math.max(one.stop, other.stop) });
const overlaps = (one, other) => Boolean(one && other) && one.first < other.stop && other.first < one.stop;

export const inWords = ({ state, reason }) => [capital(state), reason].filter(Boolean).join(": ");

export const Counts = ({ counts, brief }) =>
  counts.map(
    ([state, many]) => html`
    <span key=${state} class="count" title=${`${number(many)} ${state}`}>
      <span aria-hidden=${!brief}><${StateIcon} state=${state} /></span><b>${number(many)}</b>${!brief && ` ${state}`}
    </span>
  `,
  );

function yearsOf(windows) {
  const stateOf = (range) => range && windows.worst(range).state;
  return startsOf("year", windows.firstWall, windows.lastWall).map((wall) => ({
    wall,
    faults: windows.counts(windows.of("year", wall)).filter(([state]) => state !== "fresh"),
    months: upTo(12, (at) => startOf("month", wall, at)).map((wall) => ({
      wall,
      states: startsOf("day", wall, startOf("month", wall, 1) - 1).map((day) => stateOf(windows.of("day", day))),
    })),
  }));
}

/** Chooses the page of the calendar: a year, or a month of one. */
function Years({ windows, unit, page, onTurn }) {
  const years = useMemo(() => yearsOf(windows), [windows]);
  const turning = (wall) => ({ "aria-pressed": wall === page, onClick: () => onTurn(wall) });
  const Month = ({ wall, states }) =>
    unit === "month" && states.some(Boolean)
      ? html`<button aria-label=${monthInFull(wall)} title=${monthInFull(wall)} ...${turning(wall)}>
          <${Strip} states=${states} />
        </button>`
      : html`<span><${Strip} states=${states} /></span>`;
  const Year = ({ wall, months, faults }) => html`
    <${unit === "year" ? "button" : "div"} key=${wall} class="year" ...${unit === "year" && turning(wall)}>
      <span class="label">${yearOf(wall)}</span>${months.map(Month)}
      <span class="faults"><${Counts} counts=${faults} brief /></span>
    <//>
  `;
  return html`
    <div class="years" role="group" aria-label="Years">
      <div class="year scale" aria-hidden="true">
        <span />${MONTH_NAMES.map((name) => html`<span>${name[0]}</span>`)}
      </div>
      ${years.map(Year)}
    </div>
  `;
}

function Cell({ windows, wall, label, selection, isCursor }) {
  const range = windows.of(windows.unit, wall);
  if (!range) return html`<span class="cell" role="presentation" data-label=${label} />`;
  const worst = windows.worst(range);
  const state = windows.isRunning(range) ? "running" : worst.state;
  const text = `${windows.name(range)}. ${state === "running" ? "Being built" : inWords(worst)}`;
  return html`
    <span class="cell" role="gridcell" id="cell-${wall}" data-wall=${wall} data-state=${state} data-label=${label}
      data-cursor=${isCursor} aria-selected=${overlaps(range, selection)} aria-label=${text} title=${text}>
      ${state !== "fresh" && html`<svg class="icon" viewBox="2 2 12 12"><path d=${GLYPHS[state]} /></svg>`}
    </span>
  `;
}

/** It opens on the latest windows that are not fresh. */
function opening(windows) {
  const fault = windows.spans.findLast(({ state }) => state !== "fresh");
  if (!fault) return windows.lastWall;
  // A span that has only just reached a new page is better seen on the one before.
  const earlier = startOf(LAYOUTS[windows.unit].row, windows.wallOf(fault.stop - 1), -2);
  return Math.max(windows.wallOf(fault.first), earlier);
}

/** `selection` is a range of windows, or null. Enter asks for it to be built. */
export function Calendar({ windows, selection, onSelect, onEnter }) {
  const { unit, firstWall, lastWall } = windows;
  const layout = LAYOUTS[unit];
  const within = (wall) => startOf(unit, Math.min(Math.max(wall, firstWall), lastWall));
  const [place, setPlace] = useState(() => (selection ? windows.wallOf(selection.first) : opening(windows)));
  const cursor = within(place);
  const [dragged, setDragged] = useState();
  // Where the selection began, and whether a finger has yet to choose its other end.
  const gesture = useRef({}).current;
  const cellAt = (wall) => windows.of(unit, wall);

  useEffect(() => {
    if (selection && !overlaps(cellAt(cursor), selection)) setPlace(windows.wallOf(selection.first));
    if (!overlaps(gesture.anchor, selection)) Object.assign(gesture, { anchor: selection, isOpen: false });
  }, [selection?.first, selection?.stop]);

  function reach(wall, range, isExtending) {
    if (!(isExtending && gesture.anchor)) gesture.anchor = range;
    setPlace(wall);
    return joined(gesture.anchor, range);
  }

  const wallUnder = (event) => Number(event.target.closest("[data-wall]")?.dataset.wall);

  function press(event) {
    const wall = wallUnder(event);
    gesture.isTouch = event.pointerType === "touch";
    if (Number.isNaN(wall) || event.button !== 0 || gesture.isTouch) return;
    setDragged((gesture.dragged = reach(wall, cellAt(wall), event.shiftKey)));
    const release = () => {
      onSelect(gesture.dragged);
      setDragged((gesture.dragged = null));
    };
    addEventListener("pointerup", release, { once: true });
  }

  function drag(event) {
    const wall = wallUnder(event);
    if (gesture.dragged && !Number.isNaN(wall)) setDragged((gesture.dragged = reach(wall, cellAt(wall), true)));
  }

  // A finger that drags scrolls the page, so it taps one end and then the other.
  function tap(event) {
    const wall = wallUnder(event);
    if (!gesture.isTouch || Number.isNaN(wall)) return;
    onSelect(reach(wall, cellAt(wall), gesture.isOpen));
    gesture.isOpen = !gesture.isOpen;
  }

  function type(event) {
    const inAnother = (larger, later) => {
      const start = startOf(larger, cursor, later);
      const same =
        larger === "year" ? new Date(cursor).setUTCFullYear(yearOf(start)) : start + cursor - startOf(larger, cursor);
      return Math.min(same, startOf(larger, start, 1) - 1);
    };
    const wall = {
      " ": cursor,
      ArrowLeft: startOf(unit, cursor, -1),
      ArrowRight: startOf(unit, cursor, 1),
      ArrowUp: inAnother(layout.row, -1),
      ArrowDown: inAnother(layout.row, 1),
      PageUp: inAnother(layout.page ?? layout.row, -1),
      PageDown: inAnother(layout.page ?? layout.row, 1),
      Home: firstWall,
      End: lastWall,
    }[event.key];
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    if (event.key === "Enter" && selection) onEnter();
    else if (wall === undefined) return;
    else {
      gesture.anchor ??= cellAt(cursor);
      onSelect(reach(within(wall), cellAt(within(wall)), event.shiftKey));
      document.getElementById(`cell-${within(wall)}`)?.scrollIntoView({ block: "nearest" });
    }
    event.preventDefault();
  }

  const isPaged = startOf(layout.row, firstWall, Math.min(layout.mostRows, 9999)) <= lastWall;
  const page = isPaged && startOf(layout.page, cursor);
  const [first, last] = isPaged ? [page, startOf(layout.page, page, 1) - 1] : [firstWall, lastWall];
  const shown = dragged ?? selection;
  const Row = (wall) => html`
    <div key=${wall} role="row">
      <span role="rowheader" title="Select all of it"
        onClick=${(event) => onSelect(reach(within(wall), windows.of(layout.row, wall), event.shiftKey))}>
        ${layout.label(wall, isPaged)}
      </span>
      <div role="presentation">
        ${startsOf(unit, wall, startOf(layout.row, wall, 1) - 1).map((wall, at) =>
          Cell({ windows, wall, label: layout.columns[at], selection: shown, isCursor: wall === cursor }),
        )}
      </div>
    </div>
  `;
  return html`
    ${isPaged && html`<${Years} windows=${windows} unit=${layout.page} page=${page} onTurn=${setPlace} />`}
    <div class="calendar" role="grid" tabindex="0" aria-multiselectable="true" aria-activedescendant="cell-${cursor}"
      aria-label="Windows. Arrows select, with Shift a span, and Enter shows the plan to build it."
      data-unit=${unit} data-paged=${isPaged} data-selecting=${Boolean(shown)}
      style=${{ "--columns": layout.columns.length }}
      onPointerDown=${press} onPointerOver=${drag} onClick=${tap} onKeyDown=${type}>
      <div class="scale" aria-hidden="true">
        <b>${isPaged && layout.title(page)}</b>
        <div>${layout.columns.map((label) => html`<span>${label}</span>`)}</div>
      </div>
      ${startsOf(layout.row, Math.max(first, firstWall), Math.min(last, lastWall)).map(Row)}
    </div>
  `;
}
