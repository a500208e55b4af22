"""Rows, as a table for people."""

from collections.abc import Sequence
from itertools import islice, repeat
from typing import Any

Rows = Sequence[Sequence[Any]]
_CHARACTERS_AT_ONCE = 1_000_000


def print_table(names: Sequence[str], rows: Rows) -> None:
    columns = [[row[at] for row in rows] for at in range(len(names))]
    table = Table([names], [any(type(value) is int for value in column) for column in columns])
    table.print([list(map(str, column)) for column in columns])


class Table:
    """It is printed in parts. The first sets the widths, and a later one can only add to them."""

    def __init__(self, headings: Sequence[Sequence[str]], are_numbers: Sequence[bool]) -> None:
        self._headings, self._are_numbers = headings, are_numbers
        self._widths = [0] * len(are_numbers)

    def print(self, columns: Sequence[list[str]]) -> None:
        padded = []
        for at, column in enumerate(columns):
            cells, lengths = _measured([*(line[at] for line in self._headings), *column])
            self._widths[at] = width = max(self._widths[at], max(lengths or map(len, cells), default=0))
            if self._headings:
                cells.insert(len(self._headings), "─" * width)
                lengths = lengths and [*lengths[: len(self._headings)], width, *lengths[len(self._headings) :]]
            # A character can take two places on the screen, or none.
            sizes = [width + len(cells[row]) - length for row, length in enumerate(lengths)] or repeat(width)
            padded.append(map(str.rjust if self._are_numbers[at] else str.ljust, cells, sizes))
        self._headings = []
        lines = map(str.rstrip, map("  ".join, zip(*padded, strict=True)))
        while some := list(islice(lines, _CHARACTERS_AT_ONCE // (sum(self._widths) + 1) + 1)):
            print("\n".join(some))


def _measured(cells: list[str]) -> tuple[list[str], list[int]]:
    """The cells with nothing that would steer a terminal, and their widths if those are not their lengths."""
    if not (whole := "".join(cells)).isprintable():
        escapes = {ord(char): repr(char)[1:-1] for char in set(whole) if not char.isprintable()}
        cells = [cell.translate(escapes) for cell in cells]
    if whole.isascii():
        return cells, []
    from rich.cells import cell_len

    return cells, list(map(cell_len, cells))
