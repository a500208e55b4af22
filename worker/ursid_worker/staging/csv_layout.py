"""Finding the table in a CSV file: its separator, its header, and its rows.

A sniffer that looks for the most consistent reading takes a bad row for the header, or the whole file for one column,
and so drops data without a word. Here only what looks like a title is passed over, and a bad row is an error.
"""

import csv
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice, takewhile

from ursid.errors import UrsidError
from ursid.names import match_column

_SEPARATORS = (",", ";", "\t", "|")
_SAMPLE_ROWS = 100
_TITLE_ROWS = 10
_LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")
_NUMBER = re.compile(r"[\d\s.,+-]*")

csv.field_size_limit(1 << 30)

Cells = list[str]


def _filled(cells: Cells) -> int:
    return sum(1 for cell in cells if cell.strip())


@dataclass(frozen=True)
class _Layout:
    separator: str
    # The rows above the header, blank ones included.
    above: list[Cells]
    header: Cells
    # How many of the first rows are as wide as the header.
    agreeing: int


class CsvTable:
    def __init__(self, text: str, file: str, declared: list[str], say: Callable[[str], None]) -> None:
        self._text, self.file, self._declared = text.rstrip("\x1a"), file, declared
        layouts = [layout for each in _SEPARATORS if (layout := self._layout(each))]
        if not layouts:
            next(self._records(","), None)
            raise UrsidError("The file is empty.", "A seed needs at least a header.", file)
        self._found = max(layouts, key=lambda each: (each.agreeing if len(each.header) > 1 else 0, len(each.header)))
        self.separator = self._found.separator
        if titles := [self.separator.join(filter(None, cells)) for cells in self._found.above if _filled(cells)]:
            say(f"{file}: passed over the title “{' / '.join(titles)}”.")
        header = [cell.strip() for cell in self._found.header]
        while not header[-1]:
            header.pop()
        self.names = [name or f"column_{place}" for place, name in enumerate(header, 1)]

    def rows(self) -> Iterator[tuple[int, Cells]]:
        """Each row with its line number."""
        width = len(self.names)
        # A header typed as `a, b, c` shows that the space belongs to the separator.
        spaced = all(cell.startswith(" ") for cell in self._found.header[1:]) and width > 1
        for line, cells in islice(self._records(self.separator, spaced), len(self._found.above) + 1, None):
            if not "".join(cells).strip():
                continue
            if len(cells) != width and (len(cells) < width or _filled(cells[width:])):
                cause = f"This row has {len(cells)} fields, and the header has {width}."
                remedy = (
                    f"Give each row one field for each column, with quotes around any that holds {self.separator!r}."
                )
                raise UrsidError(cause, remedy, self.file, line)
            yield line, cells[:width]

    def _records(self, separator: str, spaced: bool = False) -> Iterator[tuple[int, Cells]]:
        lines = (found[0] for found in _LINE.finditer(self._text))
        reader, line = csv.reader(lines, delimiter=separator, skipinitialspace=spaced, strict=True), 1
        try:
            for cells in reader:
                yield line, cells
                line = reader.line_num + 1
        except csv.Error as error:
            remedy = 'Close each quoted field, and write a quote inside one as "".'
            raise UrsidError(f"The quotes in this row do not pair up: {error}.", remedy, self.file, line) from None

    def _layout(self, separator: str) -> _Layout | None:
        sample: list[Cells] = []
        with suppress(UrsidError):
            sample.extend(cells for _, cells in islice(self._records(separator), _SAMPLE_ROWS))
        if (first := next((at for at, cells in enumerate(sample) if _filled(cells)), None)) is None:
            return None
        at = self._below_title(sample, first)
        header = sample[at]
        return _Layout(separator, sample[:at], header, sum(len(cells) == len(header) for cells in sample[at:]))

    def _below_title(self, sample: list[Cells], first: int) -> int:
        """The index of the header: the first row with anything in it, unless that begins a title."""
        for at, cells in enumerate(sample[: first + _TITLE_ROWS]):
            named = sum(bool(match_column(cell.strip(), self._declared)) for cell in cells if cell.strip())
            if named and (at == first or named == len(self._declared)):
                return at
        for at in reversed(range(first + 1, min(len(sample), first + _TITLE_ROWS))):
            cells, above = sample[at], sample[first:at]
            is_header = _filled(cells) > max(map(_filled, above)) and not _NUMBER.fullmatch("".join(cells))
            # A title is one cell to a line, unless a blank line sets it apart.
            joined = takewhile(_filled, reversed(above))
            if is_header and all(_filled(row) == 1 and row[0].strip() for row in joined):
                following = [row for row in sample[at + 1 :] if _filled(row)]
                if 2 * sum(len(row) > 1 for row in following) >= len(following) > 0:
                    return at
        return first
