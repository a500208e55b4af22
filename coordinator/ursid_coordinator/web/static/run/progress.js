// How far each asset of a run has come: from its steps, or in a backfill from the grid's cells.

import { get, runPath } from "../api.js";
import { capital, count, duration, number } from "../format.js";
import { usePolled } from "../polling.js";
import { useRef } from "../preact.js";
import { LETTERS, mostTelling, pace } from "../states.js";

/** The most that the API gives at once. */
export const MOST_STEPS = 20000;

/** The steps that pass the filters. With `false` for filters it asks for nothing. */
export const useSteps = (run, filters) => usePolled(filters ? runPath(run.id, "/steps", filters) : null, pace(run));

/** A backfill's `{windows, cells}`. Windows that have settled are not asked for again. */
export function useGrid(run) {
  const known = useRef({});
  async function load(_, signal) {
    const old = known.current.epoch === run.epoch ? known.current : { windows: [], cells: new Map(), settled: 0 };
    const { first, windows, cells, settled } = await get(runPath(run.id, "/grid", { first: old.settled }), signal);
    const before = (asset) => (old.cells.get(asset) ?? "").slice(0, first).padEnd(first, ".");
    return (known.current = {
      epoch: run.epoch,
      settled,
      windows: old.windows.slice(0, first).concat(windows),
      cells: new Map(Object.entries(cells).map(([asset, letters]) => [asset, before(asset) + letters])),
    });
  }
  return usePolled(run.kind === "backfill" ? runPath(run.id, "/grid") : null, { ...pace(run), load });
}

export const tellingLetter = (letters) => Object.keys(LETTERS).find((letter) => letters.includes(letter));

export function progressByCells({ windows, cells }, run) {
  const progress = new Map();
  const reached = Math.max(0, ...[...cells.values()].map((letters) => letters.search(/[^.]\.*$/)));
  const hasMore = run.status !== "succeeded" && reached < windows.length - 1;
  for (const [asset, letters] of cells) {
    const letter = tellingLetter(letters);
    // An asset that has kept up with the run is not done while windows are left.
    const isUnfinished = hasMore && letter === "s" && letters[reached] === "s";
    const state = (!isUnfinished && LETTERS[letter]) || "waiting";
    const window = windows[letter === "s" ? letters.lastIndexOf(letter) : Math.max(letters.indexOf(letter), 0)];
    progress.set(asset, {
      state,
      window,
      note: capital(state),
      aside: `${number(letters.split(/[sp]/).length - 1)} done`,
    });
  }
  return progress;
}

function summary(steps) {
  const { state, kind, refused_by: refusedBy } = mostTelling(steps);
  const rows = steps.findLast((step) => step.kind !== "check" && step.rows !== null)?.rows;
  if (state === "succeeded") {
    const seconds = steps.reduce((total, step) => total + step.seconds, 0);
    return {
      state,
      note: rows === undefined ? "Succeeded" : count(rows, "row"),
      aside: seconds > 0 && duration(seconds),
    };
  }
  const done = steps.filter((step) => step.state === "succeeded").length;
  const note = refusedBy || (kind === "check" && state === "failed") ? "A check failed" : capital(state);
  return { state, note, aside: steps.length > 1 && `${done} of ${steps.length}` };
}

export const progressBySteps = (steps) =>
  new Map([...Map.groupBy(steps, ({ asset }) => asset)].map(([asset, own]) => [asset, summary(own)]));
