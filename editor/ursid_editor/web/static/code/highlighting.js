// Colours. An asset's file is up to three languages: a header in YAML, its code, and Jinja within both.

import * as cm from "../vendor/codemirror.js";

const LONGEST_PARSED = 200_000;
const HEADER = /((?:\/\*|"""|''')\s*@bruin\b)([^]*?)(@bruin\s*(?:\*\/|"""|''')|$)/;
const JINJA = /\{#[^]*?#\}|\{\{[^]*?\}\}|\{%[^]*?%\}/g;
const JINJA_WORDS = "(?:end)?(?:if|for|set|macro|raw|call|filter)|elif|else|in|is|not|and|or";
const JINJA_PART = new RegExp(
  String.raw`(?<string>'[^']*'|"[^"]*")|(?<keyword>^\{[{%]-?|-?[%}]\}$|\b(?:${JINJA_WORDS})\b)|(?<number>\b\d+\b)`,
  "g",
);
const CSV_COLOURS = ["", "tok-keyword", "tok-string", "tok-number", "tok-typeName"];

const words = (text) => text.replace(/\s+/g, " ");

// A dialect's full list has words such as `name` and `value`, which are far more often columns.
const sql = cm.SQLDialect.define({
  keywords: words(`all alter and anti any as asc asof begin between by case cast commit create cross current delete
    desc distinct drop else end escape except exclude exists extract filter following from full group having if ilike
    in inner insert intersect interval into is join lateral left like limit matched materialized merge natural not
    nulls offset on or order outer over partition pivot preceding qualify recursive replace right rows select semi set
    table temp temporary then top truncate try_cast unbounded union unnest unpivot update using values view when where
    window with`),
  types: words(`bigint boolean date datetime decimal double float float64 int int64 integer json numeric smallint
    string text timestamp timestamptz uuid varchar`),
  doubleDollarQuotedStrings: true,
  identifierQuotes: '"`',
}).language;

const LANGUAGES = { sql, py: cm.pythonLanguage, yml: cm.yamlLanguage, yaml: cm.yamlLanguage };
const suffixOf = (file) => file.split(".").at(-1).toLowerCase();
const mark = (name, from, to) => cm.Decoration.mark({ class: name }).range(from, to);

/** `{from, to}` of the header, and where its YAML is. */
function headerOf(text) {
  const found = HEADER.exec(text);
  if (!found) return undefined;
  const start = found.index + found[1].length;
  return { from: found.index, to: found.index + found[0].length, start, stop: start + found[2].length };
}

function parsed(language, text, offset) {
  const marks = [];
  const add = (from, to, name) => marks.push(mark(name, offset + from, offset + to));
  cm.highlightTree(language.parser.parse(text), cm.classHighlighter, add);
  return marks;
}

/** To the parser each tag is a name, or else white space, of the same length. */
function templated(language, text, offset) {
  const tags = [];
  const blanked = text.replace(JINJA, (tag, at) => {
    tags.push(mark(tag[1] === "#" ? "tok-comment" : "jinja", offset + at, offset + at + tag.length));
    for (const { 0: part, index, groups } of tag[1] === "#" ? [] : tag.matchAll(JINJA_PART)) {
      const [kind, from] = [Object.keys(groups).find((name) => groups[name]), offset + at + index];
      tags.push(mark(`jinja-${kind}`, from, from + part.length));
    }
    return tag.replace(/[^\n]/g, tag[1] === "{" ? "x" : " ");
  });
  return [...parsed(language, blanked, offset), ...tags];
}

function codeMarks(language, { doc }) {
  if (doc.length > LONGEST_PARSED) return [];
  const text = doc.toString();
  const body = language === cm.pythonLanguage ? parsed : templated;
  const header = language !== cm.yamlLanguage && headerOf(text);
  if (!header) return body(language, text, 0);
  const { from, to, start, stop } = header;
  const lines = [];
  for (let number = doc.lineAt(from).number; number <= doc.lineAt(to).number; number++) {
    lines.push(cm.Decoration.line({ class: "header-line" }).range(doc.line(number).from));
  }
  return [
    ...lines,
    ...body(language, text.slice(0, from), 0),
    mark("fence", from, start),
    ...templated(cm.yamlLanguage, text.slice(start, stop), start),
    ...(stop < to ? [mark("fence", stop, to)] : []),
    ...body(language, text.slice(to), to),
  ];
}

/** Each column has a colour, so that a value can be told to its heading. */
function csvMarks({ state: { doc }, viewport }) {
  const heading = doc.line(1).text;
  const separator = [",", ";", "\t", "|"].sort((a, b) => heading.split(b).length - heading.split(a).length)[0];
  const field = new RegExp(`(?:^|[${separator}])((?:"[^"]*")+|[^${separator}]*)`, "dg");
  const marks = heading ? [mark("tok-strong", 0, heading.length)] : [];
  for (let number = doc.lineAt(viewport.from).number; number <= doc.lineAt(viewport.to).number; number++) {
    const { from, text } = doc.line(number);
    // With a separator in front, an empty first field is found too.
    [...`${separator}${text}`.matchAll(field)].forEach(({ indices: [, [start, stop]] }, column) => {
      const name = CSV_COLOURS[column % CSV_COLOURS.length];
      if (name && start < stop) marks.push(mark(name, from + start - 1, from + stop - 1));
    });
  }
  return marks;
}

function painter(marksOf, isDue) {
  const paint = (view) => cm.Decoration.set(marksOf(view), true);
  const create = (view) => ({
    decorations: paint(view),
    update(change) {
      if (isDue(change)) this.decorations = paint(change.view);
    },
  });
  return cm.ViewPlugin.define(create, { decorations: (plugin) => plugin.decorations });
}

/** A new line begins below the text of the one above, and further in after a `key:` or an open bracket. */
const followingIndent = (language) =>
  cm.indentService.of((context, at) => {
    const header = headerOf(context.state.sliceDoc(0, LONGEST_PARSED));
    const isYaml = language === cm.yamlLanguage || (header && header.start <= at && at <= header.stop);
    if (language === cm.pythonLanguage && !isYaml) return undefined;
    const { text } = context.lineAt(at, -1);
    const own = text.match(isYaml ? /^ *(- (?=\w+:))?/ : /^ */)[0].length;
    return own + (/[:(]\s*$/.test(text) ? (isYaml ? 2 : context.unit) : 0);
  });

export function languageOf(file) {
  const language = LANGUAGES[suffixOf(file)];
  if (["csv", "tsv"].includes(suffixOf(file)))
    return painter(csvMarks, (each) => each.docChanged || each.viewportChanged);
  if (!language) return [];
  return [
    language,
    cm.indentUnit.of(language === cm.yamlLanguage ? "  " : "    "),
    followingIndent(language),
    language === cm.pythonLanguage ? cm.indentOnInput() : [],
    painter(
      ({ state }) => codeMarks(language, state),
      (each) => each.docChanged,
    ),
  ];
}
