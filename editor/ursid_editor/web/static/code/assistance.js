// What the server knows about the text: problems and their fixes, completions, hovers, definitions and references.

import { get, post, withQuery } from "/shared/api.js";
import { Prose } from "/shared/parts/feedback.js";
import { html } from "/shared/preact.js";
import { change, flush } from "../buffers.js";
import { holdsMod } from "../keys.js";
import { complain, notify, open, store, update } from "../store.js";
import * as cm from "../vendor/codemirror.js";
import { asNode, markdownNode } from "./markdown.js";

// The server counts characters, and JavaScript counts the halves of some.
function positionOf(doc, offset) {
  const { number, from } = doc.lineAt(offset);
  return { line: number, column: [...doc.sliceString(from, offset)].length + 1 };
}

function offsetOf(doc, line, column) {
  if (line > doc.lines) return doc.length;
  const { from, text } = doc.line(Math.max(line, 1));
  return from + [...text].slice(0, column - 1).join("").length;
}

export const spanOf = (doc, { line, column = 1, end_line = line, end_column = column }) => ({
  from: offsetOf(doc, line, column),
  to: offsetOf(doc, end_line, end_column),
});

async function ask(path, file, doc, offset) {
  await flush();
  return post(path, { file, ...positionOf(doc, offset) });
}

export const labelOfFix = ({ fix }) => fix.title.replaceAll("`", "");

export const applyFix = ({ file, line, fix: { title } }) =>
  change("fix", { file, line: line ?? 1, title }).then(() => notify(`Done: ${title}`), complain);

const diagnosticOf = (doc, problem) => ({
  ...spanOf(doc, problem.range),
  severity: problem.severity,
  message: problem.cause,
  renderMessage: () =>
    asNode(html`<p><${Prose} text=${problem.cause} /></p><p class="muted"><${Prose} text=${problem.remedy} /></p>`),
  actions: problem.fix ? [{ name: labelOfFix(problem), apply: () => applyFix(problem) }] : [],
});

export async function showProblems(view, file) {
  const { doc } = view.state;
  await flush();
  const problems = (await get(withQuery("problems", { file })))[file] ?? [];
  if (view.state.doc !== doc) return;
  view.dispatch(
    cm.setDiagnostics(
      view.state,
      problems.map((each) => diagnosticOf(doc, each)),
    ),
  );
  update({ problems: { ...store.problems, [file]: problems } });
}

function fixOnLine(file, { state }) {
  const { line } = positionOf(state.doc, state.selection.main.head);
  const problem = store.problems[file]?.find(({ fix, range }) => fix && range.line === line);
  if (problem) applyFix(problem);
  else notify("No problem on this line has a fix.");
  return true;
}

async function complete(file, context) {
  const { doc } = context.state;
  if (!context.explicit && !context.matchBefore(/[\w.]$|: $|- $|\{\{ $|\b(from|join) $/i)) return null;
  const found = await ask("completions", file, doc, context.pos).catch(() => []);
  if (!found.length) return null;
  const starts = found.map(({ range }) => spanOf(doc, range).from);
  const from = Math.min(...new Set(starts));
  const options = found.map(({ label, kind, detail, documentation, text }, index) => {
    // CodeMirror has one start for all.
    const before = doc.sliceString(from, starts[index]);
    return {
      label: before + label,
      apply: before + (text || label),
      type: kind,
      detail,
      info: documentation ? () => markdownNode(documentation) : undefined,
      sortText: String(index).padStart(6, "0"),
    };
  });
  // After a whole name, Enter is to begin a new line.
  const isWhole = !context.explicit && options.some(({ apply }) => apply === doc.sliceString(from, context.pos));
  return isWhole ? null : { from, options };
}

async function hover(file, { state: { doc } }, offset) {
  const found = await ask("hover", file, doc, offset).catch(() => null);
  if (!found) return null;
  const { from, to } = spanOf(doc, found.range);
  return { pos: from, end: to, create: () => ({ dom: markdownNode(found.markdown) }) };
}

async function findPlaces(kind, file, { state }, offset = state.selection.main.head) {
  const places = await ask(`places/${kind}`, file, state.doc, offset);
  const [{ file: first, range, excerpt } = {}] = places;
  if (!places.length)
    notify(kind === "definitions" ? "No definition is known for this." : "No references are known for this.");
  else if (kind === "references" || places.length > 1)
    update({ places: { kind, places }, tab: "places", reveal: { pane: "results" } });
  else if (excerpt === null) notify(`It is defined in \`${first}:${range.line}\`, which the editor does not open.`);
  else open(first, range);
}

export function assistance(file) {
  const find = (kind) => (view, offset) => (findPlaces(kind, file, view, offset).catch(complain), true);
  function mousedown(event, view) {
    if (event.button !== 0 || !holdsMod(event)) return false;
    return find("definitions")(view, view.posAtCoords(event, false));
  }
  return [
    cm.lintGutter(),
    cm.autocompletion({ override: [(context) => complete(file, context)] }),
    cm.hoverTooltip((view, offset) => hover(file, view, offset), { hideOnChange: true }),
    cm.EditorView.domEventHandlers({ mousedown }),
    cm.keymap.of([
      { key: "F12", run: (view) => find("definitions")(view), shift: (view) => find("references")(view) },
      { key: "F8", run: cm.nextDiagnostic },
      { key: "Mod-.", run: (view) => fixOnLine(file, view) },
      { key: "Tab", run: cm.acceptCompletion },
    ]),
  ];
}
