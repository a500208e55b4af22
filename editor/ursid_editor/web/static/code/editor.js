// CodeMirror, kept in step with a buffer.

import { html, useEffect, useLayoutEffect, useRef } from "/shared/preact.js";
import { bufferOf, setText } from "../buffers.js";
import { useStore } from "../store.js";
import * as cm from "../vendor/codemirror.js";
import { assistance, showProblems, spanOf } from "./assistance.js";
import { languageOf } from "./highlighting.js";

const CHECK_MS = 150;
const DIFF = { scanLimit: 2000, timeout: 200 };
const fromBuffer = cm.Annotation.define();
const comparison = new cm.Compartment();
/** By file, so that each keeps its history, its cursor and its place while another is open. */
const kept = new Map();

const newState = (file, doc) =>
  cm.EditorState.create({
    doc,
    extensions: [
      cm.EditorView.cspNonce.of(document.querySelector("[nonce]").nonce),
      cm.EditorView.contentAttributes.of({ "aria-label": file }),
      cm.EditorState.allowMultipleSelections.of(true),
      cm.EditorView.clickAddsSelectionRange.of((event) => event.altKey),
      // A pane would cut them off.
      cm.tooltips({ parent: document.querySelector(".tooltips") }),
      assistance(file),
      [cm.lineNumbers(), cm.highlightActiveLine(), cm.highlightActiveLineGutter(), cm.highlightSpecialChars()],
      [cm.history(), cm.drawSelection(), cm.bracketMatching(), cm.closeBrackets()],
      [cm.search({ top: true }), cm.highlightSelectionMatches()],
      languageOf(file),
      comparison.of([]),
      cm.keymap.of([
        ...cm.closeBracketsKeymap,
        ...cm.defaultKeymap,
        ...cm.searchKeymap,
        ...cm.historyKeymap,
        cm.indentWithTab,
      ]),
      cm.EditorView.updateListener.of(({ state, transactions }) => {
        const isTyped = transactions.some((each) => each.docChanged && !each.annotation(fromBuffer));
        if (isTyped) setText(file, state.doc.toString());
      }),
    ],
  });

/** Changes only what differs, so that the cursor stays. It is a step of its own, which can be undone. */
function follow(view, file) {
  const [old, text] = [view.state.doc.toString(), bufferOf(file)?.text?.replace(/\r\n?/g, "\n")];
  if (text === undefined || text === old) return;
  const changes = cm
    .diff(old, text, DIFF)
    .map(({ fromA, toA, fromB, toB }) => ({ from: fromA, to: toA, insert: text.slice(fromB, toB) }));
  view.dispatch({ changes, annotations: [fromBuffer.of(true), cm.isolateHistory.of("full")] });
}

let reached;

/** It is made anew for each file. `theirs` is a text to show beside the buffer's. */
export function Editor({ file, text, theirs }) {
  const { version, target } = useStore();
  const [parent, view] = [useRef(), useRef()];

  useLayoutEffect(() => {
    const { state = newState(file, text), scrollTo } = kept.get(file) ?? {};
    view.current = new cm.EditorView({ state, scrollTo, parent: parent.current });
    // A banner that appears must not push the line that is being typed out of view.
    const observer = new ResizeObserver(() => {
      const { hasFocus, state } = view.current;
      if (hasFocus) view.current.dispatch({ effects: cm.EditorView.scrollIntoView(state.selection.main.head) });
    });
    observer.observe(parent.current);
    return () => {
      observer.disconnect();
      kept.set(file, { state: view.current.state, scrollTo: view.current.scrollSnapshot() });
      view.current.destroy();
    };
  }, []);

  useLayoutEffect(() => follow(view.current, file), [text]);

  useLayoutEffect(() => {
    const options = { original: theirs, mergeControls: false, gutter: false, diffConfig: DIFF };
    // Going through none makes it read the other text again.
    view.current.dispatch({ effects: comparison.reconfigure([]) });
    if (typeof theirs === "string")
      view.current.dispatch({ effects: comparison.reconfigure(cm.unifiedMergeView(options)) });
  }, [theirs]);

  useEffect(() => {
    // If the server is away, the banner says so.
    const timer = setTimeout(() => showProblems(view.current, file).catch(() => {}), CHECK_MS);
    return () => clearTimeout(timer);
  }, [text, version]);

  useEffect(() => {
    if (target?.file !== file || target === reached) return;
    reached = target;
    view.current.focus();
    if (!target.range.line) return;
    const { from, to } = spanOf(view.current.state.doc, target.range);
    const effects = cm.EditorView.scrollIntoView(from, { y: "center" });
    view.current.dispatch({ selection: { anchor: to, head: from }, effects });
  }, [target]);

  return html`<div class="editor" ref=${parent} />`;
}
