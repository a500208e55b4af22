// Which panes are shown, and how large. The browser remembers it.

import { html, useLayoutEffect, useState } from "/shared/preact.js";

const KEPT_AS = "ursid-layout";
const NARROW = matchMedia("(width < 900px)");
const USUAL = { view: "split", files: innerWidth >= 1280, properties: true, results: true, alone: "canvas" };
const SMALLEST = 120;
const KEY_STEP = 24;

/** `[layout, change]`. A narrow window shows one pane `alone`. */
export function useLayout() {
  const [layout, hold] = useState(() => ({
    ...USUAL,
    ...JSON.parse(localStorage.getItem(KEPT_AS)),
    isNarrow: NARROW.matches,
  }));
  const change = (changes) => hold((old) => ({ ...old, ...(typeof changes === "function" ? changes(old) : changes) }));
  useLayoutEffect(() => localStorage.setItem(KEPT_AS, JSON.stringify(layout)), [layout]);
  useLayoutEffect(() => NARROW.addEventListener("change", ({ matches }) => change({ isNarrow: matches })), []);
  return [layout, change];
}

/** The edge between two panes. It sizes the one before it, or the one `after`. */
export function Splitter({ label, upright, after, onSize }) {
  const [axis, extent] = upright ? ["clientX", "offsetWidth"] : ["clientY", "offsetHeight"];
  const sizeOf = (edge) => (after ? edge.nextElementSibling : edge.previousElementSibling)[extent];
  const resize = (edge, size, by) =>
    onSize(Math.min(Math.max(size + (after ? -by : by), SMALLEST), edge.parentElement[extent] - 2 * SMALLEST));
  function drag(down) {
    const [edge, size] = [down.currentTarget, sizeOf(down.currentTarget)];
    down.preventDefault();
    edge.setPointerCapture(down.pointerId);
    edge.onpointermove = (event) => resize(edge, size, event[axis] - down[axis]);
    edge.onlostpointercapture = () => (edge.onpointermove = null);
  }
  function press({ key, currentTarget: edge }) {
    const step = { ArrowLeft: -1, ArrowUp: -1, ArrowRight: 1, ArrowDown: 1 }[key];
    if (step) resize(edge, sizeOf(edge), step * KEY_STEP);
  }
  return html`
    <div class="splitter" role="separator" tabindex="0" aria-label=${label}
      aria-orientation=${upright ? "vertical" : "horizontal"}
      onPointerDown=${drag} onKeyDown=${press} onDblClick=${() => onSize(undefined)} />
  `;
}
