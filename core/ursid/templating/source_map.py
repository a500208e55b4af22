"""From a place in a rendered text back to its template."""

from bisect import bisect_right
from itertools import accumulate
from typing import NamedTuple, Self

from ursid.ranges import Range


class Piece(NamedTuple):
    """A part of the output, and the part of the template that wrote it: the same text, or a tag."""

    text: str
    start: int
    stop: int
    is_verbatim: bool


class SourceMap:
    def __init__(self, source: str, pieces: list[Piece]) -> None:
        self._pieces = [each for each in pieces if each.text]
        self._starts = [0, *accumulate(len(each.text) for each in self._pieces)]
        self._line_starts = [0, *accumulate(len(line) + 1 for line in source.split("\n"))]

    @classmethod
    def verbatim(cls, text: str) -> Self:
        return cls(text, [Piece(text, 0, len(text), True)])

    def range_of(self, start: int, stop: int) -> Range:
        """Of a span of the output. What a tag wrote, such as a macro's call, has the range of the whole tag."""
        (first, begins), (last, ends) = self._piece_at(start), self._piece_at(stop - 1)
        one = (first.start + begins, first.start + begins + 1) if first.is_verbatim else (first.start, first.stop)
        other = (last.start + ends, last.start + ends + 1) if last.is_verbatim else (last.start, last.stop)
        # In a loop, the end of a span can come from further up than its start.
        return Range(*self._position(min(one[0], other[0])), *self._position(max(one[1], other[1])))

    def is_verbatim(self, start: int, stop: int) -> bool:
        """Whether the template has that span just as it is, so that it can be edited there."""
        piece, at = self._piece_at(start)
        return piece.is_verbatim and at + stop - start <= len(piece.text)

    def _piece_at(self, offset: int) -> tuple[Piece, int]:
        number = min(bisect_right(self._starts, offset), len(self._pieces)) - 1
        return self._pieces[number], offset - self._starts[number]

    def _position(self, offset: int) -> tuple[int, int]:
        line = bisect_right(self._line_starts, offset)
        return line, offset - self._line_starts[line - 1] + 1
