// What lies over the graph: the handles that connect assets, and the buttons on the edges.

import { Icon } from "/shared/parts/icons.js";
import { html, useEffect, useMemo, useState } from "/shared/preact.js";
import { complain } from "../store.js";
import { connect, disconnect } from "./edges.js";

const DRAG_PX = 5;

// The camera would take the press for the start of a pan.
const keepPress = (event) => event.stopPropagation();

function curve(from, to) {
  const bend = Math.max(40, Math.abs(to.x - from.x) / 2);
  return `M${from.x} ${from.y}C${from.x + bend} ${from.y} ${to.x - bend} ${to.y} ${to.x} ${to.y}`;
}

const outletOf = ({ left, top, width, height }) => ({ x: left + width, y: top + height / 2 });

const holds = ({ left, top, width, height }, { x, y }) =>
  x >= left && x <= left + width && y >= top && y <= top + height;

/** Dropped on an asset, it connects the two. Clicked, or dropped on the bare canvas, it adds an asset. */
function Handle({ node, assets, layout, camera, onDragging, onAdd }) {
  const [drag, setDrag] = useState();
  const from = outletOf(layout.boxes.get(node.file));
  const under = (point) => assets.get([...layout.boxes].find(([, box]) => holds(box, point))?.[0])?.node;
  const isTarget = (other) =>
    other && other.file !== node.file && !other.is_outside && !other.upstream.includes(node.file);
  const end = () => (setDrag(), onDragging());

  function press(event) {
    keepPress(event);
    if (event.button !== 0) return;
    event.currentTarget.setPointerCapture(event.pointerId);
    event.currentTarget.focus();
    setDrag({ x: event.clientX, y: event.clientY });
    onDragging(node.file);
  }

  const move = (event) =>
    setDrag((drag) => {
      const hasLeft = drag && (drag.to || Math.hypot(event.clientX - drag.x, event.clientY - drag.y) > DRAG_PX);
      return hasLeft ? { ...drag, to: camera.current.pointOf(event) } : drag;
    });

  function drop(event) {
    end();
    if (!drag || !camera.current.frame.contains(document.elementFromPoint(event.clientX, event.clientY))) return;
    const other = drag.to && under(camera.current.pointOf(event));
    if (isTarget(other)) connect(node, other).catch(complain);
    else if (!other && !node.is_outside) onAdd(node);
  }

  const target = drag?.to && under(drag.to);
  const box = isTarget(target) && layout.boxes.get(target.file);
  const to = box ? { x: box.left, y: box.top + box.height / 2 } : drag?.to;
  return html`
    ${to && html`<svg class="wire" aria-hidden="true"><path d=${curve(from, to)} /></svg>`}
    ${box && html`<div class="landing" style=${box} />`}
    <button class="handle" style=${{ left: from.x, top: from.y }} tabindex="-1"
      aria-label=${`Connect from ${node.name}`}
      title="Drag to an asset that depends on this one, or click to add one" onPointerDown=${press}
      onPointerMove=${move} onPointerUp=${drop} onPointerCancel=${end}
      onKeyDown=${({ key }) => key === "Escape" && end()}>
      <${Icon} name="plus" />
    </button>
  `;
}

/** The file of the asset under the pointer, or the key of the edge. It stays while the pointer is on its button. */
function useHovered(sheet) {
  const [hovered, setHovered] = useState();
  useEffect(() => {
    const frame = sheet.current.parentElement;
    const follow = ({ target }) => target.closest("button") || setHovered(target.closest("[data-name]")?.dataset.name);
    const leave = () => setHovered();
    frame.addEventListener("pointerover", follow);
    frame.addEventListener("pointerleave", leave);
    return () => (frame.removeEventListener("pointerover", follow), frame.removeEventListener("pointerleave", leave));
  }, []);
  return hovered;
}

const keyOf = ({ from, to }) => `${from}\n${to}`;

export function Wiring({ assets, layout, camera, sheet, selected, onAdd }) {
  const hovered = useHovered(sheet);
  const [dragged, setDragged] = useState();
  const ends = ({ from, to }) => [assets.get(from).node, assets.get(to).node];
  const isUndeclared = ({ from, to }) => assets.get(to).dashed.includes(from);
  const declare = (edge) => connect(...ends(edge)).catch(complain);

  function EdgeButton(edge) {
    const [[upstream, node], isRead] = [ends(edge), isUndeclared(edge)];
    const label = isRead
      ? `Declare that ${node.name} depends on ${upstream.name}`
      : `Remove the dependency of ${node.name} on ${upstream.name}`;
    const remove = () => (camera.current.frame.focus(), disconnect(upstream, node).catch(complain));
    return html`
      <button key=${keyOf(edge) + isRead} class=${isRead ? "on-edge declares" : "on-edge"} style=${edge.middle}
        title=${label} aria-label=${label} data-shown=${isRead || hovered === keyOf(edge)}
        tabindex=${edge.to === selected ? 0 : -1} onPointerDown=${keepPress} onClick=${isRead ? () => declare(edge) : remove}>
        <${Icon} name=${isRead ? "plus" : "close"} />
      </button>
    `;
  }

  function pressEdge({ target }) {
    const edge = layout.edges.find((each) => keyOf(each) === target.dataset.name);
    if (isUndeclared(edge)) declare(edge);
  }

  const Reach = (edge) => html`<path d=${edge.path} data-name=${keyOf(edge)} />`;
  const paths = useMemo(() => html`<g>${layout.edges.map(Reach)}</g>`, [layout]);
  const withButtons = layout.edges.filter(
    (edge) => isUndeclared(edge) || edge.to === selected || hovered === keyOf(edge),
  );
  const withHandles = [...new Set([selected, dragged ?? hovered])].filter((file) => assets.has(file));
  return html`
    <svg class="reaches" aria-hidden="true" onClick=${pressEdge}>${paths}</svg>
    <div class="wiring">
      ${withButtons.map(EdgeButton)}
      ${withHandles.map(
        (file) => html`
        <${Handle} key=${file} node=${assets.get(file).node} ...${{ assets, layout, camera, onAdd }}
          onDragging=${setDragged} />
      `,
      )}
    </div>
  `;
}
