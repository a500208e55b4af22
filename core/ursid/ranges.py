"""Places in a user's file, and edits to it."""

from collections.abc import Iterable
from typing import Self

from ursid.frozen import frozen

# Two offsets in a text.
Span = tuple[int, int]


@frozen
class Range:
    """Lines and columns count from 1, in characters. The end is just after the last one."""

    line: int
    column: int
    end_line: int
    end_column: int

    @classmethod
    def between(cls, text: str, start: int, stop: int) -> Self:
        return cls(*_position(text, start), *_position(text, stop))

    def offsets(self, text: str) -> Span:
        return offset_of(text, self.line, self.column), offset_of(text, self.end_line, self.end_column)


@frozen
class Edit:
    """The file is relative to the project root, and is made if it is not there. Line breaks are `\\n`."""

    file: str
    range: Range
    text: str


@frozen
class Fix:
    title: str
    edits: tuple[Edit, ...]


def _position(text: str, offset: int) -> tuple[int, int]:
    return text.count("\n", 0, offset) + 1, offset - text.rfind("\n", 0, offset)


def offset_of(text: str, line: int, column: int) -> int:
    lines = text.split("\n", line)
    return min(sum(len(each) + 1 for each in lines[: line - 1]) + column - 1, len(text))


def edited(text: str, edits: Iterable[Edit]) -> str:
    """Every range refers to the text as it is given."""
    placed = [(*each.range.offsets(text), number, each.text) for number, each in enumerate(edits)]
    for start, stop, _, new in sorted(placed, reverse=True):
        text = text[:start] + new + text[stop:]
    return text
