"""Just enough of SQL's lexical rules to split statements and find names, in text that no parser need accept."""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import chain, pairwise
from typing import NamedTuple

# The range in a name holds the accents and vowel signs, which \w leaves out.
_STANDARD_TOKEN = r"""
      (?P<blank>  --[^\r\n]* )
    | (?P<block>  /\* )
    | (?P<string> [eE]'(?:[^'\\]++|\\.|'')*+' | '(?:[^']++|'')*+' | (?P<tag>\$(?:[^\W\d]\w*)?\$).*?(?P=tag) )
    | (?P<name>   "(?:[^"]++|"")*+" | \w[\w$\u0300-\u1dff]* )
    | (?P<symbol> . )
"""
_GOOGLE_TOKEN = r"""
      (?P<blank>  (?:--|\#)[^\r\n]* | /\*.*?\*/ )
    | (?P<string> [rRbB]{0,2} (?P<quote>'{3}|"{3}|'|") (?:\\.|[^\\])*? (?P=quote) )
    | (?P<path>   `(?:[^`\\]++|\\.)++` )
    | (?P<name>   \w++(?:-\w++)++(?=\.[\w`]++\.) | \w+ )
    | (?P<symbol> . )
"""
_CLOSERS = {"'": "'", '"': '"', "`": "`", "[": "]"}
_PATH_PART = re.compile(r"[^.]+|\.")
_COMMENT_EDGE = re.compile(r"/\*|\*/")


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
        closer = _CLOSERS.get(self.text[0])
        is_quoted = closer and len(self.text) > 1 and self.text[-1] == closer
        return self.text[1:-1].replace(closer * 2, closer) if closer and is_quoted else self.text.strip("`")


class Word(NamedTuple):
    """A token, or a name with all its dotted parts."""

    parts: tuple[Token, ...]
    # What could be a keyword, in lower case; a symbol; ' for any string; " for any other name.
    shape: str

    @property
    def is_name(self) -> bool:
        return self.parts[0].kind == "name"

    @property
    def key(self) -> tuple[str, ...]:
        return tuple(part.unquoted.lower() for part in self.parts)


def words_of(tokens: Sequence[Token]) -> list[Word]:
    words, at = [], 0
    while at < len(tokens):
        parts = [first := tokens[at]]
        while at + 2 < len(tokens) and tokens[at + 1].text == "." and tokens[at + 2].kind == first.kind == "name":
            parts.append(tokens[at := at + 2])
        at += 1
        is_plain = first.kind == "symbol" or (
            len(parts) == 1 and first.text.isascii() and first.text[0] not in _CLOSERS
        )
        words.append(Word(tuple(parts), "'" if first.kind == "string" else first.word if is_plain else '"'))
    return words


_SEMICOLON = Token("symbol", ";", 0, 0)
# What a block holds.
_STATEMENTS, _EXPRESSION = "statements", "an expression"
_STATEMENT_BLOCKS = ("if", "case", "loop", "while", "repeat", "for")
_BLOCK_WORDS = frozenset({"begin", "end", *_STATEMENT_BLOCKS})


class Syntax:
    def __init__(self, token: str, *, name_quotes: str = '""', has_backslash_escapes: bool = False) -> None:
        self._pattern, self._name_quotes, self._has_backslash_escapes = token, name_quotes, has_backslash_escapes

    @cached_property
    def _token(self) -> re.Pattern[str]:
        return re.compile(rf"\s*+(?:{self._pattern})", re.VERBOSE | re.DOTALL)

    def tokens(self, sql: str) -> Iterator[Token]:
        """Strings, names and symbols, without comments and white space."""
        at, match = 0, self._token.match
        while found := match(sql, at):
            kind = found.lastgroup or ""
            start, at = found.span(kind)
            if kind == "block":
                at = _comment_end(sql, at)
            elif kind == "path":
                # One pair of backticks can hold project.dataset.table, which is three names.
                for part in _PATH_PART.finditer(sql, start, at):
                    yield Token("symbol" if part[0] == "." else "name", part[0], *part.span())
            elif kind != "blank":
                # Token's own constructor is Python, and would take as long as the match.
                yield tuple.__new__(Token, (kind, sql[start:at], start, at))

    def statement_spans(self, sql: str) -> list[tuple[int, int]]:
        """Where each statement begins and ends, less its semicolon and the comments around it.

        A semicolon between brackets, or in a block such as BEGIN ATOMIC … END, ends nothing.
        """
        spans: list[tuple[int, int]] = []
        words: list[str] = []
        blocks: list[str] = []
        start = end = brackets = 0
        for token, following in pairwise(chain(self.tokens(sql), [_SEMICOLON, _SEMICOLON])):
            word = token.text.lower()
            if word == ";" and (token is _SEMICOLON or not (blocks or brackets > 0)):
                spans += [(start, end)] if words else []
                words, brackets = [], 0
                continue
            if word in _BLOCK_WORDS:
                previous = words[-1] if words else ""
                if word == "end" and blocks and previous not in (".", "as"):
                    blocks.pop()
                elif previous not in (".", "end") and (new := self._block_opened(word, following.word, words, blocks)):
                    blocks.append(new)
            brackets += (word == "(") - (word == ")")
            start, end = start if words else token.start, token.end
            words.append(word)
        return spans

    def _block_opened(self, word: str, following: str, before: list[str], blocks: list[str]) -> str:
        """The kind of block that the word opens, if any. Each is closed by END."""
        if word == "begin" and following == "atomic":
            return _STATEMENTS
        return _EXPRESSION if word == "case" and blocks and before[-1] != "as" else ""

    def quote_name(self, name: str) -> str:
        opener, closer = self._name_quotes[0], self._name_quotes[1]
        return opener + name.replace(closer, closer * 2) + closer

    def quote_text(self, text: str) -> str:
        if self._has_backslash_escapes:
            return "'" + text.replace("\\", "\\\\").replace("'", "\\'") + "'"
        return "'" + text.replace("'", "''") + "'"


class ScriptingSyntax(Syntax):
    """With BEGIN … END, IF and loops."""

    _BEFORE_A_STATEMENT = frozenset({";", ":", "begin", "then", "else", "do", "loop", "repeat"})

    def _block_opened(self, word: str, following: str, before: list[str], blocks: list[str]) -> str:
        begins_statement = not before or (before[-1] in self._BEFORE_A_STATEMENT and blocks[-1:] != [_EXPRESSION])
        if word == "begin" and (begins_statement or (before[-1] in (")", "as") and "procedure" in before[:5])):
            return "" if following in (";", "transaction") else _STATEMENTS
        if begins_statement and word in _STATEMENT_BLOCKS:
            return _STATEMENTS
        return _EXPRESSION if word == "case" else ""


class _GoogleSyntax(ScriptingSyntax):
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


def outside_brackets(tokens: Iterable[Token]) -> list[Token]:
    """Of what is in round brackets, only the brackets."""
    found, depth = [], 0
    for token in tokens:
        depth -= token.text == ")"
        if not depth:
            found.append(token)
        depth += token.text == "("
    return found


def between_commas(tokens: Iterable[Token], brackets: str = "()") -> list[list[Token]]:
    """The items of a list. A comma inside a pair of the `brackets` parts nothing."""
    items, depth, openers, closers = [list[Token]()], 0, set(brackets[::2]), set(brackets[1::2])
    for token in tokens:
        depth += (token.text in openers) - (token.text in closers)
        if token.text == "," and not depth:
            items.append([])
        else:
            items[-1].append(token)
    return items


def edited(sql: str, edits: dict[Token, str]) -> str:
    pieces, at = [], 0
    for token in sorted(edits, key=lambda token: token.start):
        pieces += [sql[at : token.start], edits[token]]
        at = token.end
    return "".join(pieces) + sql[at:]
