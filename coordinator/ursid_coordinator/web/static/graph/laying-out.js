// Asks the worker in layout.js where a graph's assets go.

import { useVersion } from "../polling.js";
import { useEffect, useRef, useState } from "../preact.js";

const RETRY_MS = 3000;
const MOST_KEPT = 40;
const layouts = new Map();

/** `drawn` is `{assets, layout}`. While a new shape is being laid out, it stays as it was. */
export function useLayout(assets, size) {
  const shape = JSON.stringify({ assets: assets.map(({ name, upstream }) => [name, upstream]), ...size });
  const [outcome, setOutcome] = useState();
  const [version, tryAgain] = useVersion();
  const drawn = useRef();
  useEffect(() => {
    if (layouts.has(shape)) return;
    const worker = new Worker(new URL("layout.js", import.meta.url), { type: "module" });
    worker.onmessage = ({ data }) => {
      if (layouts.size >= MOST_KEPT) layouts.delete(layouts.keys().next().value);
      layouts.set(shape, data);
      setOutcome(data);
      worker.terminate();
    };
    // Its files come from the server, which may be away.
    let retry;
    worker.onerror = () => {
      setOutcome("failed");
      retry = setTimeout(tryAgain, RETRY_MS);
    };
    worker.postMessage(JSON.parse(shape));
    return () => void (clearTimeout(retry), worker.terminate());
  }, [shape, version]);
  const failed = outcome === "failed" && !layouts.has(shape);
  if (layouts.has(shape)) drawn.current = { assets, layout: layouts.get(shape) };
  return { drawn: failed ? undefined : drawn.current, failed };
}
