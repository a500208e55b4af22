// Adds and removes dependencies, for the canvas and the Lineage tab.

import { Refusal } from "/shared/api.js";
import { change } from "../buffers.js";
import { offerUndo } from "./undoing.js";

async function changeEdge(path, node, upstream, message) {
  const earlier = await change(path, { file: node.file, upstream: upstream.file ?? upstream.name });
  offerUndo(message, () => change("graph/undo", earlier));
}

export const connect = (upstream, node) =>
  changeEdge("graph/connect", node, upstream, `\`${node.name}\` now depends on \`${upstream.name}\`.`);

/** An upstream that is no asset has only a `name`. */
export const disconnect = (upstream, node) =>
  changeEdge("graph/disconnect", node, upstream, `\`${node.name}\` no longer depends on \`${upstream.name}\`.`);

export const nodeOf = (nodes, file) =>
  nodes.find((node) => node.file === file) ?? nodes.find((node) => file && node.code_file === file);

/** With its pipeline's name, if that is another. */
export const titleOf = (node) => (node.is_outside ? `${node.pipeline}:${node.name}` : node.name);

export function nodeTitled({ nodes, within_reach: others }, title) {
  const found = [...nodes, ...others].find((node) => titleOf(node) === title.trim());
  if (!found) throw new Refusal(404, [{ cause: `There is no asset \`${title}\`.`, remedy: "Pick one from the list." }]);
  return found;
}

/** The files of a node and of all that lie on one side of it. `next` gives a file's neighbours there. */
function side(node, next) {
  const found = new Set([node.file]);
  for (const file of found) for (const other of next(file)) found.add(other);
  return found;
}

/** What the node could come to depend on without closing a circle. */
export function possibleUpstreams({ nodes, within_reach: others }, node) {
  const edges = nodes.flatMap(({ file, upstream }) => upstream.map((from) => ({ from, file })));
  const leaving = Map.groupBy(edges, ({ from }) => from);
  const below = side(node, (file) => leaving.get(file)?.map((edge) => edge.file) ?? []);
  return [...nodes, ...others].filter(({ file }) => !below.has(file) && !node.upstream.includes(file));
}

export function possibleDownstreams({ nodes }, node) {
  const byFile = new Map(nodes.map((each) => [each.file, each]));
  const above = side(node, (file) => byFile.get(file)?.upstream ?? []);
  return nodes.filter(
    ({ file, upstream, is_outside }) => !is_outside && !above.has(file) && !upstream.includes(node.file),
  );
}
