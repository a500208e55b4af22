"""Finding the table in a CSV file: its separator and its header.

A sniffer that looks for the most consistent reading takes a bad row for the header, or the whole file for one column,
and so drops data without a word. Here only what looks like a title is passed over, and a bad row is an error.
"""

import csv
import re
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import islice, takewhile
from typing import TextIO

from ursid.errors import UrsidError
from ursid.frozen import frozen
from ursid.names import match_column

_SEPARATORS = (",", ";", "\t", "|")
_SAMPLE_ROWS = 100
_TITLE_ROWS = 10
_SMALL_FILE = 1 << 16
_NUMBER = re.compile(r"[\d\s.,+-]*")

csv.field_size_limit(1 << 30)

Cells = list[str]


def _filled(cells: Cells) -> int:
    return len(list(filter(str.strip, cells)))


def _used_width(cells: Cells) -> int:
    return next((width for width in range(len(cells), 0, -1) if cells[width - 1].strip()), 1)


@frozen
class _Layout:
    separator: str
    # The rows above the header, blank ones included.
    above: list[Cells]
    # The header and the first rows.
    sample: list[Cells]

    @property
    def header(self) -> Cells:
        return self.sample[0]

    @property
    def merit(self) -> tuple[int, int]:
        """How many rows are as wide as the header, which counts for nothing with one column, then that width."""
        width = len(self.header)
        return sum(len(cells) == width > 1 for cells in self.sample), width


class CsvTable:
    def __init__(
        self, open_text: Callable[[], TextIO], file: str, declared: list[str], say: Callable[[str], None]
    ) -> None:
        self._open_text, self.file, self._declared = open_text, file, declared
        with open_text() as text:
            head = text.read(_SMALL_FILE)
        separators = [each for each in _SEPARATORS if each == "," or each in head or len(head) == _SMALL_FILE]
        layouts = [layout for each in separators if (layout := self._layout(each))]
        if not layouts:
            list(self._first_records(",", 1))
            raise UrsidError("The file is empty.", "A seed needs at least a header.", file)
        self._found = max(layouts, key=lambda each: each.merit)
        self.separator = self._found.separator
        if titles := [self.separator.join(filter(None, cells)) for cells in self._found.above if _filled(cells)]:
            say(f"{file}: passed over the title “{' / '.join(titles)}”.")
        header = [cell.strip() for cell in self._found.header]
        # A separator at the end of each line makes no column, but a value under it does.
        header = header[: max(map(_used_width, self._found.sample))]
        self.names = [name or f"column_{place}" for place, name in enumerate(header, 1)]
        # A header typed as `a, b, c` shows that the space belongs to the separator.
        self.is_spaced = len(header) > 1 and all(cell.startswith(" ") for cell in self._found.header[1:])
        widths = Counter(len(row) for row in self._found.sample if len(row) >= len(header))
        # The number of fields in most rows, with any empty ones at the end.
        self.usual_width = widths.most_common(1)[0][0] if widths else len(header)
        if _heads_groups(header, self._found.sample[1:]) and not any(
            match_column(name, declared) for name in self.names
        ):
            cause = "The header seems to have two rows: names of groups, and below them the columns' own."
            remedy = "Declare the asset's `columns`, or keep one row that names each column."
            raise UrsidError(cause, remedy, file, len(self._found.above) + 1)

    @property
    def first_rows(self) -> list[Cells]:
        return self._found.sample[1:]

    @property
    def is_sampled_whole(self) -> bool:
        """Whether `first_rows` are all of them."""
        return len(self._found.above) + len(self._found.sample) < _SAMPLE_ROWS

    @contextmanager
    def below_header(self) -> Iterator[tuple[TextIO, int]]:
        """The file from its first row on, and the number of that line."""
        with self._open_text() as text:
            reader = csv.reader(iter(text.readline, ""), delimiter=self.separator, skipinitialspace=self.is_spaced)
            deque(islice(reader, len(self._found.above) + 1), 0)
            yield text, reader.line_num + 1

    def records(self, lines: Iterable[str], first_line: int = 1, separator: str = "") -> Iterator[tuple[int, Cells]]:
        """Each with its line. This is slow, and is for samples and for finding the place of a fault."""
        spaced = not separator and self.is_spaced
        reader = csv.reader(lines, delimiter=separator or self.separator, skipinitialspace=spaced, strict=True)
        line = first_line
        try:
            for cells in reader:
                yield line, cells
                line = first_line + reader.line_num
        except csv.Error as error:
            remedy = 'Close each quoted field, and write a quote inside one as "".'
            raise UrsidError(f"The quotes in this row do not pair up: {error}.", remedy, self.file, line) from None

    def _first_records(self, separator: str, count: int) -> Iterator[Cells]:
        with self._open_text() as text:
            yield from (cells for _, cells in islice(self.records(text, 1, separator), count))

    def _layout(self, separator: str) -> _Layout | None:
        sample: list[Cells] = []
        with suppress(UrsidError):
            sample.extend(self._first_records(separator, _SAMPLE_ROWS))
        if (first := next((at for at, cells in enumerate(sample) if _filled(cells)), None)) is None:
            return None
        at = self._below_title(sample, first)
        return _Layout(separator, sample[:at], sample[at:])

    def _below_title(self, sample: list[Cells], first: int) -> int:
        """The index of the header: the first row with anything in it, unless that begins a title."""
        for at, cells in enumerate(sample[: first + _TITLE_ROWS]):
            named = sum(bool(match_column(cell.strip(), self._declared)) for cell in cells if cell.strip())
            if named and (at == first or named == len(self._declared)):
                return at
        below = range(first + 1, min(len(sample), first + _TITLE_ROWS))
        return next(
            (at for at in reversed(below) if self._is_title(sample[first:at], sample[at], sample[at + 1 :])), first
        )

    def _is_title(self, above: list[Cells], header: Cells, rows: list[Cells]) -> bool:
        # A title is one cell to a line, unless a blank line sets it apart. Even then, it cannot begin like a table.
        unbroken = list(takewhile(_filled, reversed(above)))
        if not (all(map(_is_one_cell, unbroken)) and (_is_one_cell(above[0]) or len(above[0]) < len(header))):
            return False
        if _filled(header) <= max(map(_filled, above)) or _NUMBER.fullmatch("".join(header)):
            return False
        rows = [row for row in rows if _filled(row)]
        if not 2 * sum(len(row) > 1 for row in rows) >= len(rows) > 0:
            return False
        # What is left could also be one column, whose values happen to hold the separator.
        has_numbers = any(map(_has_number, rows))
        is_even = all(len(row) == len(header) for row in rows)
        if len(unbroken) < len(above) or len(above[0]) > 1 or has_numbers or (is_even and len(header) > 2):
            return True
        if is_even and " " in above[0][0].strip():
            cause = f"“{above[0][0]}” could be a title, or the header of a file with one column."
            raise UrsidError(cause, "Declare the asset's `columns`, or put a blank line below a title.", self.file, 1)
        return False


def _heads_groups(header: Cells, rows: list[Cells]) -> bool:
    """Whether it has gaps, as merged cells leave, above a full row of words with numbers below them."""
    if len(rows) < 2 or header[1:].count("") < 2 or _filled(rows[0]) < len(header):
        return False
    return not _has_number(rows[0]) and all(_has_number(row) for row in rows[1:] if _filled(row))


def _has_number(row: Cells) -> bool:
    return any(cell.strip() and _NUMBER.fullmatch(cell) for cell in row)


def _is_one_cell(row: Cells) -> bool:
    return _filled(row) == 1 and bool(row[0].strip())
