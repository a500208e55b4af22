// An asset's windows, and where they lie on a calendar.
//
// A range is `{first, stop}`, in places among the windows. A wall time is what a clock in the calendar's zone shows,
// held as that time in UTC, so that days and months can be counted without regard to the zone.

import { moment, span } from "../format.js";
import { BUILD_STATES } from "../states.js";

const HOUR = 3600e3;
const DAY = 24 * HOUR;
const MONTHS = { month: 1, year: 12 };

/** The start of the hour, day, month or year that lies so many of them after the one with that wall time. */
export function startOf(unit, wall, later = 0) {
  const length = { hour: HOUR, day: DAY }[unit];
  if (length) return (Math.floor(wall / length) + later) * length;
  const date = new Date(wall);
  return (
    date.setUTCHours(0, 0, 0, 0),
    date.setUTCMonth((Math.floor(date.getUTCMonth() / MONTHS[unit]) + later) * MONTHS[unit], 1)
  );
}

/** The starts of all that the wall times from `first` through `last` touch. */
export function startsOf(unit, first, last) {
  const found = [];
  for (let wall = startOf(unit, first); wall <= last; wall = startOf(unit, wall, 1)) found.push(wall);
  return found;
}

export class Windows {
  constructor({ windows, spans, shift, timezone, running }) {
    this.timezone = timezone;
    this.edges = windows.flatMap(([start, seconds, many]) =>
      Array.from({ length: many }, (_, at) => (start + at * seconds) * 1000),
    );
    const [start, seconds, many] = windows.at(-1);
    this.edges.push((start + seconds * many) * 1000);
    this.all = { first: 0, stop: this.edges.length - 1 };

    const usual = windows.reduce((best, each) => (each[2] > best[2] ? each : best))[1] * 1000;
    /** What a cell of the calendar stands for. */
    this.unit = usual < 20 * HOUR ? "hour" : usual < 27 * DAY ? "day" : "month";
    this.firstWall = this.wallOf(0);
    this.lastWall = this.#wall(
      this.edges.at(-1) - Math.min(seconds * 1000, { hour: HOUR, day: DAY, month: 28 * DAY }[this.unit]),
    );
    this.lastWall = Math.max(this.lastWall, this.firstWall);

    const moved = (time) => new Date(time) - shift * 1000;
    this.spans = spans.map(({ start, end, state, reason }) => ({
      state,
      reason,
      ...this.touching(moved(start), moved(end)),
    }));
    // A window is in the worst state of any part of it.
    this.spanOf = new Array(this.all.stop).fill({ state: "missing", reason: "" });
    for (const state of BUILD_STATES.toReversed()) {
      for (const each of this.spans) if (each.state === state) this.spanOf.fill(each, each.first, each.stop);
    }
    this.running = running.map((key) => this.#place(+new Date(key) + 1) - 1);
  }

  #wall(time) {
    return this.timezone === "UTC" ? time : Date.parse(`${moment(time, this.timezone).replace(" ", "T")}Z`);
  }

  #instant(wall) {
    const guess = wall - (this.#wall(wall) - wall);
    return wall - (this.#wall(guess) - guess);
  }

  /** How many edges lie before that time. */
  #place(time) {
    let [low, high] = [0, this.edges.length];
    while (low < high) {
      const middle = (low + high) >> 1;
      if (this.edges[middle] < time) low = middle + 1;
      else high = middle;
    }
    return low;
  }

  wallOf(place) {
    return this.#wall(this.edges[place]);
  }

  /** The windows that overlap the time from one instant up to another. */
  touching(start, end) {
    return { first: Math.max(this.#place(start + 1) - 1, 0), stop: Math.min(this.#place(end), this.all.stop) };
  }

  /** The windows that begin between two wall times, or else the one that is open then. Null if there is none. */
  between(from, to) {
    const [first, stop] = [from, to].map((wall) => this.#place(this.#instant(wall)));
    if (!stop || first > this.all.stop || from > this.lastWall) return null;
    const range = { first, stop: Math.min(stop, this.all.stop) };
    return range.first < range.stop ? range : { first: first - 1, stop: first };
  }

  of(unit, wall) {
    return this.between(wall, startOf(unit, wall, 1));
  }

  /** The span in the worst state among those windows. */
  worst({ first, stop }) {
    let found = this.spanOf[first];
    for (let at = first + 1; at < stop; at++) {
      const other = this.spanOf[at];
      if (other !== found && BUILD_STATES.indexOf(other.state) < BUILD_STATES.indexOf(found.state)) found = other;
    }
    return found;
  }

  /** `[state, how many]` for each state that any of them is in, the worst first. */
  counts({ first, stop }) {
    const found = Object.fromEntries(BUILD_STATES.map((state) => [state, 0]));
    for (let at = first; at < stop; at++) found[this.spanOf[at].state]++;
    return Object.entries(found).filter(([, many]) => many);
  }

  isRunning({ first, stop }) {
    return this.running.some((place) => first <= place && place < stop);
  }

  /** The first moment of those windows, and the first that is left out. */
  ends({ first, stop }) {
    return [first, stop].map((place) => new Date(this.edges[place]).toISOString().replace(".000", ""));
  }

  name(range) {
    const [start, end] = this.ends(range);
    return span({ start, end, timezone: this.timezone });
  }

  /** From `START/END`, as the address has it. */
  parse(text = "") {
    const [start, end] = text.split("/").map(Date.parse);
    const range = start < end && this.touching(start, end);
    return range && range.first < range.stop ? range : null;
  }
}
