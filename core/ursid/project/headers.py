"""Finding the `@bruin` header of a SQL or Python file."""

import re
from typing import Any

from ursid.errors import UrsidError
from ursid.frozen import frozen
from ursid.project.documents import Document, dotted, parse_yaml

CODE_SUFFIXES = (".sql", ".py")
LIST_KEYS = {"depends", "tags", "domains", "secrets", "checks", "cluster_by"}


@frozen
class _Syntax:
    opener: re.Pattern[str]
    closer_text: str
    comment_line: re.Pattern[str]


_SQL = _Syntax(
    re.compile(r"^[ \t]*/\*+\s*@bruin(?![\w.])", re.MULTILINE),
    "@bruin */",
    re.compile(r"^[ \t]*--[ \t]*@bruin\.([^:\n]+):(.*)", re.MULTILINE),
)
_PYTHON = _Syntax(
    re.compile(r"^[rR]?(?:\"\"\"|''')\s*@bruin(?![\w.])", re.MULTILINE),
    '@bruin"""',
    re.compile(r"^[ \t]*#[ \t]*@bruin\.([^:\n]+):(.*)", re.MULTILINE),
)
# As in Bruin, either closer ends either kind of block.
CLOSER = re.compile(r"@bruin\s*(?:\*+/|\"\"\"|''')")
_LEADING_COMMENTS = re.compile(r"(?:[ \t]*(?:(?:--|#)(?![ \t]*@bruin\.).*)?\n)*+")


@frozen
class Header:
    document: Document
    body: str
    has_sql_comments: bool = False


def find_header(text: str, file: str, suffix: str) -> Header | None:
    syntax, opener = header_form(text, suffix)
    return _block_header(text, file, syntax, opener) if opener else _comment_header(text, file, syntax)


def header_form(text: str, suffix: str) -> tuple[_Syntax, re.Match[str] | None]:
    """Whose syntax the header has, and its opener. Without one, it can only be lines of comments."""
    own, other = (_SQL, _PYTHON) if suffix == ".sql" else (_PYTHON, _SQL)
    # The other language's header counts at the top only. Further down it is text, as in a script that writes assets.
    top = comments.end() if (comments := _LEADING_COMMENTS.match(text)) else 0
    if opener := other.opener.match(text, top):
        return other, opener
    if opener := own.opener.search(text):
        return own, opener
    return other if other.comment_line.match(text, top) else own, None


def _block_header(text: str, file: str, syntax: _Syntax, opener: re.Match[str]) -> Header:
    first_line = text.count("\n", 0, opener.end()) + 1
    if not (closer := CLOSER.search(text, opener.end())):
        raise UrsidError("The header is never closed.", f"End it with `{syntax.closer_text}`.", file, first_line)
    document = parse_yaml(text[opener.end() : closer.start()].rstrip(" \t").lstrip(" \t"), file, first_line)
    # The header turns into blank lines, so that the body keeps the file's line numbers.
    blank = "\n" * text.count("\n", opener.start(), closer.end())
    return Header(document, _before(text, opener.start()) + blank + text[closer.end() :], syntax is _SQL)


def _before(text: str, header_start: int) -> str:
    """The text above a header, less any of Python's comments, which SQL does not have."""
    above = text[:header_start]
    return re.sub(r"(?m)^[ \t]*#.*", "", above) if _LEADING_COMMENTS.fullmatch(above) else above


def _comment_header(text: str, file: str, syntax: _Syntax) -> Header | None:
    """A header of lines like `-- @bruin.materialization.type: table`."""
    data: dict[str, Any] = {}
    lines: dict[str, int] = {}
    for number, line in enumerate(text.split("\n"), 1):
        if not (found := syntax.comment_line.match(line)):
            continue
        name = found[1].strip()
        *outer, key = path = (name.lower() if name.startswith("materialization.") else name).split(".")
        place = data
        for part in outer:
            place = place.setdefault(part, {})
            if not isinstance(place, dict):
                raise UrsidError(f"`{part}` has both a value and keys of its own.", "Remove one.", file, number)
        value = found[2].strip()
        if key in LIST_KEYS:
            place[key] = [*place.get(key, []), *(each.strip() for each in value.split(",") if each.strip())]
        else:
            place[key] = value
        for size in range(len(path) + 1):
            lines.setdefault(dotted(path[:size]), number)
    if isinstance(columns := data.get("columns"), dict):
        data["columns"] = [{"name": name, **keys} if isinstance(keys, dict) else name for name, keys in columns.items()]
    if isinstance(secrets := data.get("secrets"), list):
        pairs = (each.partition(":") for each in secrets)
        data["secrets"] = [{"key": key.strip(), "inject_as": variable.strip()} for key, _, variable in pairs]
    if not (first := syntax.comment_line.search(text)):
        return None
    body = _before(text, first.start()) + syntax.comment_line.sub("", text[first.start() :])
    return Header(Document(file, data, lines), body, syntax is _SQL)
