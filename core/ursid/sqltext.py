"""Just enough of SQL's lexical rules to split statements and find names, in text that no parser need accept."""

import re
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

_STANDARD_TOKEN = r"""
      (?P<blank>  \s+ | --[^\n]* )
    | (?P<block>  /\* )
    | (?P<string> [eE]'(?:[^'\\]++|\\.|'')*+' | '(?:[^']++|'')*+' | (?P<tag>\$(?:[^\W\d]\w*)?\$).*?(?P=tag) )
    | (?P<name>   "(?:[^"]++|"")*+" | \w[\w$]* )
    | (?P<symbol> . )
"""
_GOOGLE_TOKEN = r"""
      (?P<blank>  \s+ | (?:--|\#)[^\n]* | /\*.*?\*/ )
    | (?P<string> [rRbB]{0,2} (?P<quote>'{3}|"{3}|'|") (?:\\.|[^\\])*? (?P=quote) )
    | (?P<path>   `(?:[^`\\]++|\\.)++` )
    | (?P<name>   \w++(?:-\w++)++(?=\.[\w`]++\.) | \w+ )
    | (?P<symbol> . )
"""
_PATH_PART = re.compile(r"[^.]+|\.")
_SESSION_ONLY = re.compile(r"(declare|set|use|load|install|create (or replace )?temp(orary)?)\b")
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
        return self.text[1:-1].replace(quote * 2, quote) if quote in "\"'" else self.text.strip("`")


class Syntax:
    def __init__(self, token: str) -> None:
        self._token = re.compile(token, re.VERBOSE | re.DOTALL)

    def tokens(self, sql: str) -> Iterator[Token]:
        """Strings, names and symbols, without comments and white space."""
        at = 0
        while found := self._token.match(sql, at):
            at = found.end()
            if found.lastgroup == "block":
                at = _comment_end(sql, at)
            elif found.lastgroup == "path":
                # One pair of backticks can hold project.dataset.table, which is three names.
                for part in _PATH_PART.finditer(sql, found.start(), at):
                    yield Token("symbol" if part[0] == "." else "name", part[0], *part.span())
            elif found.lastgroup != "blank":
                yield Token(str(found.lastgroup), found[0], found.start(), at)

    def statements(self, sql: str) -> list[str]:
        """Each statement, less its semicolon and the comments around it."""
        found: list[str] = []
        start, end = None, 0
        for token in self.tokens(sql):
            if token.text != ";":
                start, end = token.start if start is None else start, token.end
            elif start is not None:
                found.append(sql[start:end])
                start = None
        return found if start is None else [*found, sql[start:end]]

    def opening(self, statement: str) -> str:
        """Its first four words, in lower case."""
        return " ".join(token.word for token in islice(self.tokens(statement), 4))

    def is_query(self, statement: str) -> bool:
        return self.opening(statement).partition(" ")[0] in _QUERY_OPENERS

    def is_session_only(self, statement: str) -> bool:
        """Whether all that it does ends with the session."""
        return bool(_SESSION_ONLY.match(self.opening(statement)))

    def quote_name(self, name: str) -> str:
        return '"' + name.replace('"', '""') + '"'

    def quote_text(self, text: str) -> str:
        return "'" + text.replace("'", "''") + "'"


class _GoogleSyntax(Syntax):
    _ESCAPES = str.maketrans({"\\": r"\\", "'": r"\'", "`": r"\`", "\n": r"\n", "\r": r"\r"})

    def quote_name(self, name: str) -> str:
        return f"`{name.translate(self._ESCAPES)}`"

    def quote_text(self, text: str) -> str:
        return f"'{text.translate(self._ESCAPES)}'"


STANDARD, GOOGLE = Syntax(_STANDARD_TOKEN), _GoogleSyntax(_GOOGLE_TOKEN)


def _comment_end(sql: str, at: int) -> int:
    depth = 1
    for edge in _COMMENT_EDGE.finditer(sql, at):
        depth += 1 if edge[0] == "/*" else -1
        if not depth:
            return edge.end()
    return len(sql)


def edited(sql: str, edits: dict[Token, str]) -> str:
    pieces, at = [], 0
    for token in sorted(edits, key=lambda token: token.start):
        pieces += [sql[at : token.start], edits[token]]
        at = token.end
    return "".join(pieces) + sql[at:]
