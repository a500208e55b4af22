// Places a graph's assets, from left to right. It is a web worker, since a tangled graph takes a while.

import { Graph, layout } from "../vendor/dagre/dagre.esm.js";

const GUTTER = 56;
const BETWEEN_ASSETS = 22;
const BETWEEN_EDGES = 10;
/** A graph up to this tall stays as dagre has it. */
const SCREENFUL = 1000;
/** Beyond this many assets, dagre takes seconds. */
const LARGE = 120;
const SWEEPS = 8;

const room = (place) => (place.height ? place.height + BETWEEN_ASSETS : BETWEEN_EDGES);
const sum = (values) => values.reduce((total, value) => total + value, 0);
const heightOf = (columns) => Math.max(SCREENFUL, ...columns.map((column) => sum(column.map(room))));
const widening = (height) => Math.min((height - SCREENFUL) / 12, 260);

/** Overlaps are pushed down in one pass and up in another. Halfway between the two there is none either. */
function spread(column) {
  column.sort((a, b) => a.y - b.y);
  const push = (ordered, sign) => {
    let free = -Infinity;
    return ordered.map((place) => {
      const y = Math.max(sign * place.y, free + room(place) / 2);
      free = y + room(place) / 2;
      return sign * y;
    });
  };
  const [down, up] = [push(column, 1), push(column.toReversed(), -1).reverse()];
  column.forEach((place, index) => (place.y = (down[index] + up[index]) / 2));
}

/**
 * Dagre straightens edges at any cost in height, so a large graph comes out as a sparse, thin strip. This draws each
 * column's places together in their order, and widens the gutters for the steeper edges.
 */
function reshape(places, height) {
  const columns = [...Map.groupBy(places, ({ x }) => x)].sort(([a], [b]) => a - b).map(([, column]) => column);
  const needed = heightOf(columns);
  if (needed >= height) return;
  columns.forEach((column, rank) => {
    for (const place of column) {
      place.x += rank * widening(needed);
      place.y *= needed / height;
    }
    spread(column);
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

function lastGutter(stops) {
  const [from, to] = stops.slice(-2);
  return { left: (from.x + to.x) / 2, top: (from.y + to.y) / 2 };
}

function byDagre(assets, width, height) {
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
  const nodes = new Map([...ids].map(([name, id]) => [name, graph.node(id)]));
  reshape(placesOf({ nodes, edges }), graph.graph().height);
  return { nodes, edges };
}

/** Puts each asset a column after its upstream, and then moves it level with its neighbours a few times over. */
function bySweeps(assets, width, height) {
  const place = (more) => ({ before: [], after: [], ...more });
  const nodes = new Map(assets.map(([name, upstream], at) => [name, place({ upstream, height, y: at })]));
  const rankOf = (node) => {
    if (node.rank === undefined) {
      // Set first, so that a cycle ends.
      node.rank = 0;
      node.rank =
        Math.max(-1, ...node.upstream.filter((name) => nodes.has(name)).map((name) => rankOf(nodes.get(name)))) + 1;
    }
    return node.rank;
  };
  nodes.forEach(rankOf);
  const links = assets.flatMap(([to, upstream]) =>
    upstream.filter((from) => nodes.has(from) && from !== to).map((from) => ({ from, to })),
  );
  for (const [from, own] of Map.groupBy(links, ({ from }) => from)) {
    const node = nodes.get(from);
    if (!node.rank) node.rank = Math.max(0, Math.min(...own.map(({ to }) => nodes.get(to).rank)) - 1);
  }
  // An asset's edges share one gap in each column that they pass.
  const gaps = new Map([...nodes.keys()].map((name) => [name, []]));
  const edges = links.map(({ from, to }) => {
    const [source, target] = [nodes.get(from), nodes.get(to)];
    const gap = (_, at) => (gaps.get(from)[at] ??= place({ rank: source.rank + at + 1, y: source.y }));
    const stops = [source, ...Array.from({ length: target.rank - source.rank - 1 }, gap), target];
    stops.slice(1).forEach((stop, at) => (stop.before.push(stops[at]), stops[at].after.push(stop)));
    return { from, to, stops };
  });
  const byRank = Map.groupBy(placesOf({ nodes, edges }), ({ rank }) => rank);
  const columns = [...byRank].sort(([a], [b]) => a - b).map(([, column]) => column);
  const needed = heightOf(columns);
  columns.forEach((column, at) => {
    for (const each of column)
      Object.assign(each, {
        x: width / 2 + at * (width + GUTTER + widening(needed)),
        y: (each.y * needed) / nodes.size,
      });
  });
  for (let sweep = 0; sweep < SWEEPS; sweep++) {
    for (const column of sweep % 2 ? columns.toReversed() : columns) {
      for (const each of column) {
        const near = sweep % 2 ? each.after : each.before;
        if (near.length) each.y = sum(near.map(({ y }) => y)) / near.length;
      }
      spread(column);
    }
  }
  return { nodes, edges };
}

const placesOf = ({ nodes, edges }) => [...new Set([...nodes.values(), ...edges.flatMap(({ stops }) => stops)])];

/** Assets without an edge go in rows below the others. Between those, one would look as if it were connected. */
function laidOut(assets, width, height) {
  const names = new Set(assets.map(([name]) => name));
  const linked = new Set(assets.flatMap(([to, upstream]) => upstream.flatMap((at) => (names.has(at) ? [at, to] : []))));
  const rest = linked.size ? assets.filter(([name]) => linked.has(name)) : assets;
  const graph = (rest.length > LARGE ? bySweeps : byDagre)(rest, width, height);
  const columns = [...new Set([...graph.nodes.values()].map(({ x }) => x))].sort((a, b) => a - b);
  const bottom = Math.max(...placesOf(graph).map(({ y }) => y));
  [...names]
    .filter((name) => !graph.nodes.has(name))
    .forEach((name, at) => {
      const row = Math.floor(at / columns.length) + 1;
      graph.nodes.set(name, { x: columns[at % columns.length], y: bottom + row * (height + BETWEEN_ASSETS) });
    });
  return graph;
}

onmessage = ({ data: { assets, width, height } }) => {
  const { nodes, edges } = laidOut(assets, width, height);
  const places = placesOf({ nodes, edges });
  const top = Math.min(...places.map(({ y }) => y)) - height / 2;
  for (const place of places) place.y -= top;

  const box = ({ x, y }) => ({ left: x - width / 2, top: y - height / 2, width, height });
  postMessage({
    width: Math.max(...places.map(({ x }) => x)) + width / 2,
    height: Math.max(...places.map(({ y }) => y)) + height / 2,
    boxes: new Map([...nodes].map(([name, node]) => [name, box(node)])),
    edges: edges.map(({ from, to, stops }) => ({ from, to, path: route(stops, width), middle: lastGutter(stops) })),
  });
};
