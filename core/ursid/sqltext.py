"""Just enough of SQL's lexical rules to split statements and find names, in text that no parser need accept."""

import re
from collections.abc import Iterator
from typing import NamedTuple

_TOKEN = re.compile(
    r"""
      (?P<blank>  \s+ | --[^\n]* )
    | (?P<block>  /\* )
    | (?P<string> [eE]'(?:[^'\\]++|\\.|'')*+' | '(?:[^']++|'')*+' | (?P<tag>\$(?:[^\W\d]\w*)?\$).*?(?P=tag) )
    | (?P<name>   "(?:[^"]++|"")*+" | \w[\w$]* )
    | (?P<symbol> . )
    """,
    re.VERBOSE | re.DOTALL,
)
_COMMENT_EDGE = re.compile(r"/\*|\*/")
_QUERY_OPENERS = {"select", "with", "from", "values", "table", "pivot", "unpivot", "("}


class Token(NamedTuple):
    kind: str
    text: str
    start: int
    end: int

    @property
    def word(self) -> str:
        return self.text.lower()

    @property
    def unquoted(self) -> str:
        quote = self.text[0]
        return self.text[1:-1].replace(quote * 2, quote) if quote in "\"'" else self.text


def tokens(sql: str) -> Iterator[Token]:
    """Strings, names and symbols, without comments and white space."""
    at = 0
    while found := _TOKEN.match(sql, at):
        at = found.end()
        if found.lastgroup == "block":
            at = _comment_end(sql, at)
        elif found.lastgroup != "blank":
            yield Token(str(found.lastgroup), found[0], found.start(), at)


def _comment_end(sql: str, at: int) -> int:
    depth = 1
    for edge in _COMMENT_EDGE.finditer(sql, at):
        depth += 1 if edge[0] == "/*" else -1
        if not depth:
            return edge.end()
    return len(sql)


def statements(sql: str) -> list[str]:
    """Each statement, less its semicolon and the comments around it."""
    found: list[str] = []
    start, end = None, 0
    for token in tokens(sql + "\n;"):
        if token.text != ";":
            start, end = token.start if start is None else start, token.end
        elif start is not None:
            found.append(sql[start:end])
            start = None
    return found if start is None else [*found, sql[start:end]]


def is_query(statement: str) -> bool:
    return next(tokens(statement)).word in _QUERY_OPENERS


def edited(sql: str, edits: dict[Token, str]) -> str:
    pieces, at = [], 0
    for token in sorted(edits, key=lambda token: token.start):
        pieces += [sql[at : token.start], edits[token]]
        at = token.end
    return "".join(pieces) + sql[at:]


def quote_name(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def quote_text(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"
