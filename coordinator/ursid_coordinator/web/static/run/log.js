// The log of a run or of one step, followed as it grows.

import { problemsOf, runPath, stream } from "../api.js";
import { clock, number, plain, windowName } from "../format.js";
import { Empty, Loading, Problems } from "../parts/feedback.js";
import { repeat } from "../polling.js";
import { html, useEffect, useLayoutEffect, useMemo, useRef, useState } from "../preact.js";
import { here } from "../routes.js";
import { isLive, pace } from "../states.js";

const LINES_KEPT = 3000;
const BATCH_MS = 100;

function useLog(run, step) {
  const kept = useRef({ lines: [], after: 0, total: 0 }).current;
  const [log, setLog] = useState({ lines: [], total: 0 });
  useEffect(() => {
    let timer;
    const show = (more) => {
      timer = clearTimeout(timer);
      setLog({ lines: kept.lines, total: kept.total, ...more });
    };
    const add = (entries) => {
      if (!entries.length) return;
      const lines = entries.flatMap((entry) => entry.text.split("\n").map((text) => ({ entry, text })));
      kept.lines = kept.lines.concat(lines).slice(-LINES_KEPT);
      kept.total += lines.length;
      kept.after = entries.at(-1).number;
      timer ??= setTimeout(show, BATCH_MS);
    };
    const follow = async (signal) => {
      // A browser allows a server six connections, which hidden tabs must not hold.
      if (document.hidden) return 1;
      const hidden = new AbortController();
      document.addEventListener("visibilitychange", () => hidden.abort(), { once: true, signal });
      const path = runPath(run.id, "/logs/stream", { step, after: kept.after });
      try {
        await stream(path, AbortSignal.any([signal, hidden.signal]), add);
      } catch (error) {
        if (hidden.signal.aborted) return 1;
        throw error;
      }
      show({ complete: true });
      return pace(run).every;
    };
    return repeat(follow, (error) => show({ error }));
  }, [pace(run).version]);
  return log;
}

/** Marks the coordinator's own lines among those that an asset printed. */
const stateOf = (text) => (text.startsWith("failed: ") ? "failed" : /^retry \d+ of /.test(text) ? "warning" : null);

function Source({ run, entry: { asset, window, step } }) {
  const inWindow = window && run.kind === "backfill" ? `${windowName(window, run)} ` : "";
  return asset ? html`<a href=${here({ asset, window, step })} title=${asset}>${inWindow}${asset}</a>` : html`<i />`;
}

export function Log({ run, step }) {
  const { lines, total, complete, error } = useLog(run, step);
  const [box, atEnd] = [useRef(), useRef(true)];
  const first = total - lines.length;
  const rows = useMemo(
    () =>
      lines.map(
        ({ entry, text }, index) => html`
        <div key=${first + index} data-state=${stateOf(entry.text)}>
          <time>${clock(entry.at)}</time>
          ${!step && html`<${Source} run=${run} entry=${entry} />`}
          <span>${plain(text)}</span>
        </div>
      `,
      ),
    [lines],
  );
  useLayoutEffect(() => {
    if (!lines.length) return;
    // An observer is called once at the start too, which takes care of new lines.
    const observer = new ResizeObserver(([{ target }]) => atEnd.current && target.scrollTo(0, target.scrollHeight));
    observer.observe(box.current);
    return () => observer.disconnect();
  }, [lines]);

  if (!lines.length) {
    if (error?.status) return html`<div class="refused"><${Problems} problems=${problemsOf(error)} /></div>`;
    if (isLive(run)) return html`<${Empty} title="Nothing is logged yet">Lines appear here as they are printed.<//>`;
    return complete ? html`<${Empty} title="Nothing was logged" />` : html`<${Loading} />`;
  }
  const widest = Math.max(...lines.map(({ entry }) => entry.asset.length)) + (run.kind === "backfill" ? 18 : 1);
  const onScroll = ({ target }) => (atEnd.current = target.scrollHeight - target.scrollTop - target.clientHeight < 24);
  return html`
    <div class="log" role="log" tabindex="0" ref=${box} onScroll=${onScroll} style=${{ "--sources": `${widest}ch` }}>
      ${
        first > 0 &&
        html`
        <p>The first ${number(first)} lines are left out. <code>ursid logs ${run.id}</code> prints all.</p>
      `
      }
      ${rows}
    </div>
  `;
}
