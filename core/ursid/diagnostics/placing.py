"""From a problem's key or line to the very characters that it is about, and from "Did you mean" to an edit.

A run needs neither, so those who find a problem note only its key or its line. What its cause quotes tells the rest.
"""

import re
from dataclasses import replace

import yaml

from ursid.diagnostics.words import line_span, name_in_tags, word_in
from ursid.editing.nodes import Node
from ursid.editing.places import entry_at, nearest_range
from ursid.editing.regions import region_in
from ursid.errors import Problem
from ursid.ranges import Edit, Fix, Range, Span

_QUOTED = re.compile(r"`([^`\n]+)`")
_MEANT = re.compile(r"(?:Did you mean|^Write) `([^`\s]+)`[?.]")
_ABOUT_THE_VALUE = re.compile(r"`[\w.]+`(:| must | cannot be `)|.*\bvalue of `")
_UNDEFINED = re.compile(
    r"does not render: (?:'(?P<name>\w+)' is undefined|`(?P<key>\w+)` is undefined|.* no attribute '(?P<member>\w+)'"
    r"|(?:No \w+ named|Encountered unknown tag) '(?P<other>\w+)')"
)
_TOML_LINE = re.compile(r"not valid TOML: .*\(at line (\d+)")


def placed(problem: Problem, text: str, *, may_fix: bool = True) -> Problem:
    """`text` is its file's."""
    if problem.range or not problem.file:
        return problem
    line = problem.line or (int(found[1]) if (found := _TOML_LINE.search(problem.cause)) else None)
    whole_line = line_span(text, line or 1)
    span = _at_key(problem, text) if problem.key else _in_template(problem, text, whole_line)
    span = span or _quoted_in(problem, text, whole_line) or whole_line
    where = Range.between(text, *span)
    fix = problem.fix or (_correction(problem, text, span) if may_fix else None)
    return replace(problem, line=where.line if line and text else line, range=where, fix=fix)


def _at_key(problem: Problem, text: str) -> Span | None:
    path, quoted = problem.key or (), _QUOTED.findall(problem.cause)
    try:
        root = region.root if (region := region_in(problem.file, text)) else None
    except yaml.YAMLError:
        return None
    entry, is_exact = entry_at(root, path) if root else (None, False)
    if not entry:
        return None
    is_named = is_exact and any(f".{word}".endswith(f".{path[-1]}") for word in quoted)
    if entry.key and is_named and not _ABOUT_THE_VALUE.match(problem.cause):
        return _unquoted(entry.key)
    if is_exact or isinstance(path[-1], int):
        values = {node.text.lower(): node for node in reversed(list(entry.value.walk())) if node.kind == "scalar"}
        if named := [values[word.lower()] for word in quoted if word.lower() in values]:
            return _unquoted(named[-1])
    nearest = nearest_range(problem.file, text, path)
    return nearest.offsets(text) if nearest else None


def _unquoted(node: Node) -> Span:
    quotes = node.style in ("'", '"') and bool(node.text)
    return node.start + quotes, node.stop - quotes


def _in_template(problem: Problem, text: str, line: Span) -> Span | None:
    """From its line on, since the line of a template in a header is that of the key above it."""
    if not (found := _UNDEFINED.search(problem.cause)) or not (kind := found.lastgroup):
        return None
    return name_in_tags(text, found[kind], line[0], is_member=kind in ("key", "member"))


def _quoted_in(problem: Problem, text: str, line: Span) -> Span | None:
    words = _QUOTED.findall(problem.cause) if problem.key != () else []
    return next(filter(None, (word_in(text, word, line) for word in words)), None)


def _correction(problem: Problem, text: str, span: Span) -> Fix | None:
    written, found = text[span[0] : span[1]], _MEANT.search(problem.remedy) or _MEANT.search(problem.cause)
    # Where the mistake comes from a default or a template, what is underlined is not the word to replace.
    if not found or found[1] == written or not re.search(rf"[`'.]{re.escape(written)}[`']", problem.cause, re.I):
        return None
    meant, edit = found[1], Edit(problem.file, Range.between(text, *span), found[1])
    if "`" + written + "` is undefined" in problem.cause and not re.search(r"\bvar\s*(\.|\[\s*.)$", text[: span[0]]):
        return None
    if problem.key and problem.key[-1] == written and not _can_be_renamed(problem, text, meant):
        return None
    return Fix(f"Change to `{meant}`", (edit,))


def _can_be_renamed(problem: Problem, text: str, meant: str) -> bool:
    """Not if the key belongs in another section, or is there already."""
    root = region.root if (region := region_in(problem.file, text)) else None
    return "." not in meant and bool(root and not entry_at(root, (*(problem.key or ())[:-1], meant))[1])
