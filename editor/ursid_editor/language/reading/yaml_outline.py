"""The keys and values of a YAML text, read by their indentation, so that a mistake spoils only its own line."""

import re
from collections.abc import Generator, Iterator
from typing import Literal, NamedTuple

from ursid.editing.regions import CommentLine, Region
from ursid.project.documents import KeyPath

_QUOTED = r"""(?:"(?:[^"\\\n]|\\.)*+"|'(?:[^'\n]|'')*+')"""
_INDENT = re.compile(r"[ \t]*")
_DASH = re.compile(r"-(?:[ \t]+|(?=\n)|\Z)")
_KEY = re.compile(rf"({_QUOTED}|[^\s\[{{#'\"](?:(?! #)[^\n])*?)[ \t]*:(?:[ \t]+|(?=\n)|\Z)")
_BLOCK_SCALAR = re.compile(r"[|>][-+\d]*")
_ANCHOR = re.compile(r"&\S+[ \t]*")
_COMMENT = re.compile(r"(?<!\S)#")
_WHOLE_QUOTED = re.compile(_QUOTED)
_FLOW_TOKEN = re.compile(
    rf"""\s*+(?: \#[^\n]* | (?P<sign>[\[\]}},]|\{{(?![{{%]))
    | (?P<word>{_QUOTED} | (?:\{{\{{.*?\}}\}} | :(?![\s,\]}}]) | [ \t]+(?=[^\s\#:,\]}}]) | [^\s:,\[\]{{}}])+)
      (?P<colon>[ \t]*:)? | \S )""",
    re.VERBOSE,
)


class Scalar(NamedTuple):
    # A key's path ends with the key itself.
    path: KeyPath
    start: int
    end: int
    text: str
    # `item` follows a dash, and may turn out to be a key. `bare` stands alone where a key would.
    role: Literal["key", "value", "item", "bare"]


def scalars_in(region: Region) -> list[Scalar]:
    if region.comments:
        return [each for line in region.comments for each in _in_comment(region, line)]
    return list(_Outline(region.text[: region.stop]).block(region.start))


def _in_comment(region: Region, line: CommentLine) -> Iterator[Scalar]:
    path, is_column = region.path_of(line), line.path[0] == "columns"
    for size, key in enumerate(line.keys, 1):
        if is_column and size == 2:
            yield Scalar((*path[:2], "name"), key.start, key.stop, key.text, "value")
        else:
            yield Scalar(path[:size], key.start, key.stop, key.text, "key")
    for index, item in enumerate(line.items or [line.value]):
        yield Scalar((*path, index) if line.items else path, item.start, item.stop, item.text, "value")


class _Outline:
    def __init__(self, text: str) -> None:
        self._text = text
        # The keys and list positions around the present line, each with its column.
        self._open: list[tuple[int, str | int]] = []

    def block(self, at: int) -> Iterator[Scalar]:
        while at < len(self._text):
            at = (yield from self._line(at)) + 1

    def _line(self, line_start: int) -> Generator[Scalar, None, int]:
        """Gives where the line ends, or the last one that its value takes."""
        text, at, follows_dash = self._text, self._after_indent(line_start), False
        while dash := _DASH.match(text, at):
            self._close(at - line_start + 1)
            follows_item = self._open and self._open[-1][0] == at - line_start and isinstance(self._open[-1][1], int)
            self._open.append((at - line_start, int(self._open.pop()[1]) + 1 if follows_item else 0))
            at, follows_dash = dash.end(), True
        if key := _KEY.match(text, at):
            self._close(at - line_start)
            self._open.append((at - line_start, key[1].strip("'\"")))
            yield self._scalar(self._path, *key.span(1), "key")
            return (yield from self._value(key.end(), "value"))
        if not follows_dash and text[at : at + 1] not in "#\n":
            self._close(at - line_start)
        return (yield from self._value(at, "item" if follows_dash else "bare"))

    def _value(self, at: int, role: Literal["value", "item", "bare"]) -> Generator[Scalar, None, int]:
        text = self._text
        at = anchor.end() if (anchor := _ANCHOR.match(text, at)) else at
        end = self._line_end(at)
        if at == end or text[at] == "#":
            return end
        last = self._end_of_deeper_lines(end)
        if text[at] in "[{" and not text.startswith(("{{", "{%"), at):
            return self._line_end((yield from self._flow(at, last)))
        if _BLOCK_SCALAR.match(text, at):
            yield Scalar(self._path, min(end + 1, last), last, text[end + 1 : last], "value")
            return last
        if role == "value" and last > end:
            yield self._scalar(self._path, at, last, role)
            return last
        if quoted := _WHOLE_QUOTED.match(text, at):
            stop = quoted.end()
        else:
            stop = comment.start() if (comment := _COMMENT.search(text, at, end)) else end
        yield self._scalar(self._path, at, stop, role)
        return end

    def _flow(self, at: int, last: int) -> Generator[Scalar, None, int]:
        # For each open bracket, the position in its list or the key in its map, which is empty before the colon.
        places: list[str | int] = []
        while token := _FLOW_TOKEN.match(self._text, at, last):
            at, sign = token.end(), token["sign"]
            if sign in ("[", "{"):
                places.append(0 if sign == "[" else "")
            elif sign == ",":
                places[-1] = places[-1] + 1 if isinstance(places[-1], int) else ""
            elif sign:
                places.pop()
                if not places:
                    break
            elif token["word"]:
                is_key = bool(token["colon"]) and isinstance(places[-1], str)
                if is_key:
                    places[-1] = token["word"].strip("'\"")
                path = (*self._path, *(each for each in places if each != ""))
                yield self._scalar(
                    path, *token.span("word"), "key" if is_key else "bare" if places[-1] == "" else "value"
                )
        return at

    def _scalar(self, path: KeyPath, start: int, end: int, role: Literal["key", "value", "item", "bare"]) -> Scalar:
        text = self._text[start:end].rstrip()
        if text[:1] in ("'", '"'):
            start, text = start + 1, text[1:].removesuffix(text[0])
        return Scalar(path, start, start + len(text), text, role)

    @property
    def _path(self) -> KeyPath:
        return tuple(part for _, part in self._open)

    def _close(self, column: int) -> None:
        while self._open and self._open[-1][0] >= column:
            self._open.pop()

    def _after_indent(self, at: int) -> int:
        return found.end() if (found := _INDENT.match(self._text, at)) else at

    def _line_end(self, at: int) -> int:
        return end if (end := self._text.find("\n", at)) >= 0 else len(self._text)

    def _end_of_deeper_lines(self, last: int) -> int:
        column, at = self._open[-1][0] if self._open else -1, last + 1
        while at < len(self._text):
            first, end = self._after_indent(at), self._line_end(at)
            if first < end:
                if first - at <= column:
                    break
                last = end
            at = end + 1
        return last
