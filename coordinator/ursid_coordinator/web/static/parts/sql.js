import { html } from "../preact.js";

const KEYWORDS = `all alter and as asc begin between by case cast commit create cross delete desc distinct drop else end
  except exists false from full group having if in inner insert intersect interval into is join left like limit matched
  merge not null on or order outer over partition qualify replace right select set table temp then true truncate union
  update using values view when where with`.split(/\s+/);

const TOKEN = /(?<comment>--.*|\/\*[^]*?\*\/)|(?<string>'[^']*')|(?<number>\d+(\.\d+)?)|"[^"]*"|\w+|[^]/g;

function coloured(sql) {
  const parts = [];
  let from = 0;
  for (const { 0: text, index, groups } of sql.matchAll(TOKEN)) {
    const kind = KEYWORDS.includes(text.toLowerCase()) ? "keyword" : Object.keys(groups).find((name) => groups[name]);
    if (!kind) continue;
    parts.push(sql.slice(from, index), html`<span class=${kind}>${text}</span>`);
    from = index + text.length;
  }
  return [...parts, sql.slice(from)];
}

export const Sql = ({ sql }) => html`<pre class="sql" tabindex="0">${coloured(sql.trim())}</pre>`;
