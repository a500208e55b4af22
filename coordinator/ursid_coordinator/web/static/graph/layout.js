// Places a graph's assets, from left to right. It is a web worker, since a large graph takes dagre seconds.

import { Graph, layout } from "../vendor/dagre/dagre.esm.js";

/** Curves between the columns, and goes straight through the gaps that dagre has left in them. */
function route(source, bends, target, width) {
  // Dagre gives the two ends, and between them a point for each gutter and each column in turn.
  const gaps = bends.slice(1, -1).filter((_, index) => index % 2);
  let from = { x: source.x + width / 2, y: source.y };
  let path = `M${from.x} ${from.y}`;
  for (const stop of [...gaps, target]) {
    const left = stop.x - width / 2;
    const middle = (from.x + left) / 2;
    path += `C${middle} ${from.y} ${middle} ${stop.y} ${left} ${stop.y}`;
    from = { x: stop.x + width / 2, y: stop.y };
    path += stop === target ? "m-6 -4l5 4l-5 4" : `H${from.x}`;
  }
  return path;
}

onmessage = ({ data: { assets, width, height } }) => {
  const graph = new Graph().setGraph({ rankdir: "LR", nodesep: 22, edgesep: 10, ranksep: 56 });
  // Dagre keeps nodes in plain objects, where an asset named `constructor` would clash.
  const ids = new Map(assets.map(([name], index) => [name, `n${index}`]));
  for (const id of ids.values()) graph.setNode(id, { width, height });
  for (const [to, upstream] of assets) {
    for (const from of upstream)
      if (ids.has(from) && from !== to) graph.setEdge(ids.get(from), ids.get(to), { from, to });
  }
  layout(graph);

  const corner = ({ x, y }) => ({ left: x - width / 2, top: y - height / 2, width, height });
  postMessage({
    width: graph.graph().width,
    height: graph.graph().height,
    boxes: new Map([...ids].map(([name, id]) => [name, corner(graph.node(id))])),
    edges: graph.edges().map((edge) => {
      const { from, to, points } = graph.edge(edge);
      return { from, to, path: route(graph.node(edge.v), points, graph.node(edge.w), width) };
    }),
  });
};
