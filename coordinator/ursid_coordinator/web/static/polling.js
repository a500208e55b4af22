// Keeps what a component shows up to date.

import { get } from "./api.js";
import { useEffect, useState } from "./preact.js";

const RETRY_MS = 2000;
const LONGEST_PAUSE_MS = 5000;
const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

async function tabInView() {
  while (document.hidden) await new Promise((go) => document.addEventListener("visibilitychange", go, { once: true }));
}

/**
 * Calls `task(signal)` until the returned function stops it. The task returns the pause before its next call, or 0 if
 * it is done. One that fails is tried again, unless the server has refused it for good.
 */
export function repeat(task, onError) {
  const controller = new AbortController();
  const { signal } = controller;
  (async () => {
    while (!signal.aborted) {
      let pause;
      try {
        pause = await task(signal);
      } catch (error) {
        if (!signal.aborted) onError(error);
        pause = error.passing === false ? 0 : RETRY_MS;
      }
      if (!pause) return;
      await sleep(pause);
      await tabInView();
    }
  })();
  return () => controller.abort();
}

/**
 * `{data, error}` for a path, or for none. `every` is the pause in milliseconds, or a function of the data that gives
 * it; 0 asks once. A new `version` asks again, and the old data stays until the answer comes.
 */
export function usePolled(path, { every = 0, version, load = get } = {}) {
  const [held, hold] = useState({});
  useEffect(() => {
    if (!path) return;
    const poll = async (signal) => {
      const began = performance.now();
      const data = await load(path, signal);
      if (!signal.aborted) hold({ path, data });
      const pause = typeof every === "function" ? every(data) : every;
      // A server that is slow to answer is asked less often.
      return pause && Math.max(pause, Math.min(3 * (performance.now() - began), LONGEST_PAUSE_MS));
    };
    return repeat(poll, (error) => hold((old) => ({ path, error, data: old.path === path ? old.data : undefined })));
  }, [path, version]);
  return held.path === path ? held : {};
}
