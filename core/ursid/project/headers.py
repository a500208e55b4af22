"""Finding the `@bruin` header of a SQL or Python file."""

import re
from dataclasses import dataclass
from typing import Any

from ursid.errors import UrsidError
from ursid.project.documents import Document, dotted, parse_yaml

_LIST_KEYS = {"depends", "tags", "domains", "secrets", "checks", "cluster_by"}


@dataclass(frozen=True)
class _Syntax:
    opener: re.Pattern[str]
    closer: re.Pattern[str]
    closer_text: str
    comment_line: re.Pattern[str]


_SYNTAX = {
    ".sql": _Syntax(
        re.compile(r"^[ \t]*/\*+\s*@bruin(?![\w.])", re.MULTILINE),
        re.compile(r"@bruin\s*\*+/"),
        "@bruin */",
        re.compile(r"[ \t]*--[ \t]*@bruin\.([^:\n]+):(.*)"),
    ),
    ".py": _Syntax(
        re.compile(r"^[rR]?(?:\"\"\"|''')\s*@bruin(?![\w.])", re.MULTILINE),
        re.compile(r"@bruin\s*(?:\"\"\"|''')"),
        '@bruin"""',
        re.compile(r"[ \t]*#[ \t]*@bruin\.([^:\n]+):(.*)"),
    ),
}


@dataclass(frozen=True)
class Header:
    document: Document
    body: str


def find_header(text: str, file: str, suffix: str) -> Header | None:
    syntax = _SYNTAX[suffix]
    if not (opener := syntax.opener.search(text)):
        return _comment_header(text, file, syntax)
    first_line = text.count("\n", 0, opener.end()) + 1
    if not (closer := syntax.closer.search(text, opener.end())):
        raise UrsidError("The header is never closed.", f"End it with `{syntax.closer_text}`.", file, first_line)
    document = parse_yaml(text[opener.end() : closer.start()].rstrip(" \t").lstrip(" \t"), file, first_line)
    # The header turns into blank lines, so that the body keeps the file's line numbers.
    blank = "\n" * text.count("\n", opener.start(), closer.end())
    return Header(document, text[: opener.start()] + blank + text[closer.end() :])


def _comment_header(text: str, file: str, syntax: _Syntax) -> Header | None:
    """A header of lines like `-- @bruin.materialization.type: table`."""
    data: dict[str, Any] = {}
    lines: dict[str, int] = {}
    for number, line in enumerate(text.split("\n"), 1):
        if not (found := syntax.comment_line.match(line)):
            continue
        *outer, key = path = found[1].strip().split(".")
        place = data
        for part in outer:
            place = place.setdefault(part, {})
            if not isinstance(place, dict):
                raise UrsidError(f"`{part}` has both a value and keys of its own.", "Remove one.", file, number)
        value = found[2].strip()
        if key in _LIST_KEYS:
            place[key] = [*place.get(key, []), *(each.strip() for each in value.split(",") if each.strip())]
        else:
            place[key] = value
        for size in range(len(path) + 1):
            lines.setdefault(dotted(path[:size]), number)
    if isinstance(columns := data.get("columns"), dict):
        data["columns"] = [{"name": name, **keys} if isinstance(keys, dict) else name for name, keys in columns.items()]
    return Header(Document(file, data, lines), text) if data else None
