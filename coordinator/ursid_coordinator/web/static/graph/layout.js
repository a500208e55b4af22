// Places a graph's assets, from left to right. It is a web worker, since a large graph takes dagre seconds.

import { Graph, layout } from "../vendor/dagre/dagre.esm.js";

const GUTTER = 56;
const BETWEEN_ASSETS = 22;
const BETWEEN_EDGES = 10;
/** A graph up to this tall stays as dagre has it. */
const SCREENFUL = 1000;

/**
 * Dagre straightens edges at any cost in height, so a large graph comes out as a sparse, thin strip. This draws each
 * column's places together in their order, and widens the gutters for the steeper edges.
 */
function reshape(places, height) {
  const columns = [...Map.groupBy(places, ({ x }) => x)].sort(([a], [b]) => a - b).map(([, column]) => column);
  const room = (place) => (place.height ? place.height + BETWEEN_ASSETS : BETWEEN_EDGES);
  const needed = Math.max(SCREENFUL, ...columns.map((column) => column.reduce((sum, place) => sum + room(place), 0)));
  if (needed >= height) return;
  columns.forEach((column, rank) => {
    column.sort((a, b) => a.y - b.y);
    // Overlaps are pushed down in one pass and up in another. Halfway between the two there is none either.
    const push = (ordered, sign) => {
      let free = -Infinity;
      return ordered.map((place) => {
        const y = Math.max((sign * place.y * needed) / height, free + room(place) / 2);
        free = y + room(place) / 2;
        return sign * y;
      });
    };
    const [down, up] = [push(column, 1), push(column.toReversed(), -1).reverse()];
    column.forEach((place, index) => {
      place.x += rank * Math.min((needed - SCREENFUL) / 12, 260);
      place.y = (down[index] + up[index]) / 2;
    });
  });
}

/** Curves across the gutters, and goes straight through the gaps in the columns. */
function route([source, ...stops], width) {
  let from = source;
  let path = `M${source.x + width / 2} ${source.y}`;
  for (const stop of stops) {
    const middle = (from.x + stop.x) / 2;
    path += `C${middle} ${from.y} ${middle} ${stop.y} ${stop.x - width / 2} ${stop.y}`;
    path += stop === stops.at(-1) ? "m-6 -4l5 4l-5 4" : `h${width}`;
    from = stop;
  }
  return path;
}

onmessage = ({ data: { assets, width, height } }) => {
  const graph = new Graph().setGraph({
    rankdir: "LR",
    nodesep: BETWEEN_ASSETS,
    edgesep: BETWEEN_EDGES,
    ranksep: GUTTER,
  });
  // Dagre keeps nodes in plain objects, where an asset named `constructor` would clash.
  const ids = new Map(assets.map(([name], index) => [name, `n${index}`]));
  for (const id of ids.values()) graph.setNode(id, { width, height });
  for (const [to, upstream] of assets) {
    for (const from of upstream)
      if (ids.has(from) && from !== to) graph.setEdge(ids.get(from), ids.get(to), { from, to });
  }
  layout(graph);

  const edges = graph.edges().map((edge) => {
    const { from, to, points } = graph.edge(edge);
    // Between an edge's two ends, dagre gives a point for each gutter and each column in turn.
    const gaps = points.slice(1, -1).filter((_, index) => index % 2);
    return { from, to, stops: [graph.node(edge.v), ...gaps, graph.node(edge.w)] };
  });
  const places = [...new Set([...graph.nodes().map((id) => graph.node(id)), ...edges.flatMap(({ stops }) => stops)])];
  reshape(places, graph.graph().height);
  const top = Math.min(...places.map(({ y }) => y)) - height / 2;
  for (const place of places) place.y -= top;

  const box = ({ x, y }) => ({ left: x - width / 2, top: y - height / 2, width, height });
  postMessage({
    width: Math.max(...places.map(({ x }) => x)) + width / 2,
    height: Math.max(...places.map(({ y }) => y)) + height / 2,
    boxes: new Map([...ids].map(([name, id]) => [name, box(graph.node(id))])),
    edges: edges.map(({ from, to, stops }) => ({ from, to, path: route(stops, width) })),
  });
};
