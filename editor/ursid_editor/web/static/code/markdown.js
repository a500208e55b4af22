// Markdown as elements. Nothing in it becomes HTML, a link or an image: it is users' and libraries' text.

import { html, render } from "/shared/preact.js";
import { Lexer } from "../vendor/codemirror.js";

const TAGS = { paragraph: "p", heading: "h3", strong: "b", em: "i", blockquote: "blockquote", list_item: "li" };

const cells = (row, Cell) => html`<tr>${row.map(({ tokens }) => html`<${Cell}>${tokens.map(shown)}<//>`)}</tr>`;

function shown(token) {
  const { type, text, tokens } = token;
  if (type === "code") return html`<pre>${text}</pre>`;
  if (type === "codespan") return html`<code>${text}</code>`;
  if (type === "list") return html`<ul>${token.items.map(shown)}</ul>`;
  if (type === "hr" || type === "br") return html`<${type} />`;
  if (type === "table")
    return html`<table>${cells(token.header, "th")}${token.rows.map((row) => cells(row, "td"))}</table>`;
  const content = tokens ? tokens.map(shown) : text;
  return TAGS[type] ? html`<${TAGS[type]}>${content}<//>` : content;
}

/** For CodeMirror, which takes plain nodes. */
export function asNode(content, className) {
  const node = Object.assign(document.createElement("div"), { className });
  render(content, node);
  return node;
}

export const markdownNode = (text) => asNode(Lexer.lex(text).map(shown), "markdown");
