"""A CSV file's rows as columns of text, parsed by Arrow one block at a time.

Arrow does not mind quotes that do not pair up, cannot skip the space after a separator, and takes rows of one width
only. Those are seen to here. It does not count lines either, so a fault's block is read again to find its line.
"""

import io
import re
from collections.abc import Iterator
from itertools import islice
from typing import Any, NoReturn, TextIO

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from ursid.errors import UrsidError
from ursid.project.csv_layout import Cells, CsvTable
from ursid_worker.staging.side_by_side import side_by_side

# A wide file has larger blocks, since each call to Arrow should get a good many values.
_BLOCK_CHARACTERS, _COLUMN_CHARACTERS, _MOST_BLOCK_CHARACTERS = 2 << 20, 32 << 10, 16 << 20
# What an empty row may hold. Ctrl-Z ends the files of some old programs.
_BLANK = " \t\x1a"
_OPEN_FIELD = '"(?:[^"]|"")*'


class _Fault(Exception):
    pass


class CsvBlocks:
    def __init__(self, table: CsvTable) -> None:
        self._table, self._width = table, len(table.names)
        self._size = min(max(_BLOCK_CHARACTERS, _COLUMN_CHARACTERS * self._width), _MOST_BLOCK_CHARACTERS)
        self._edge = edge = rf"{re.escape(table.separator)}\r\n"
        space, first = (" *", f'[^" {edge}]') if table.is_spaced else ("", f'[^"{edge}]')
        field = f'{space}(?:{_OPEN_FIELD}"|{first}[^{edge}]*|)'
        self._closed = f"^(?:{field}[{edge}])*{field}$"
        self._open = f"^(?:{field}[{edge}])*{space}{_OPEN_FIELD}$"

    def parsed(self) -> Iterator[list[Any]]:
        """The columns of each block. An empty field is NULL, and empty rows are left out."""
        done = 0
        try:
            with self._table.below_header() as (text, _):
                for columns in side_by_side(self._parse, self._blocks(text)):
                    yield columns
                    done += 1
        except _Fault:
            self._explain(done)

    def line_of(self, block: int, row: int) -> int:
        return next(islice(self._rows(block), row, None))[0]

    def _blocks(self, text: TextIO) -> Iterator[tuple[bytes, bool]]:
        """Whole rows, and whether their quotes pair up."""
        # The line break in front makes the first field like any other, and keeps Arrow from dropping a U+FEFF.
        while lines := text.read(self._size):
            pieces = [unchecked := f"\n{lines}{text.readline()}".encode()]
            while not (is_closed := b'"' not in unchecked or _matches(unchecked, self._closed)):
                if not (_matches(unchecked, self._open) and (rest := _through_a_quote(text))):
                    break
                pieces.append(rest)
                unchecked = b'"' + rest
            yield b"".join(pieces), is_closed

    def _parse(self, block: tuple[bytes, bool]) -> list[Any]:
        data, is_closed = block
        if not is_closed:
            raise _Fault
        if self._table.is_spaced:
            pattern = f'([{self._edge}]) *({_OPEN_FIELD}")?'
            data = pc.replace_substring_regex(_as_array(data), pattern, r"\1\2")[0].as_py()
        return [column.combine_chunks() for column in self._of_any_width(data).columns]

    def _of_any_width(self, data: bytes) -> Any:
        odd: dict[int, dict[int, str]] = {}
        usual = self._read(data, self._table.usual_width, odd)
        if not odd:
            return self._without_blanks(usual)
        # Arrow numbers the rows, so those of each other width are read apart and put back in their places.
        taken = {number for rows in odd.values() for number in rows}
        places = [number for number in range(1, len(usual) + len(taken) + 1) if number not in taken]
        groups = [(usual, places)]
        for width, rows in odd.items():
            groups.append((self._read("\n".join(["", *rows.values()]).encode(), width, {}), list(rows)))
        kept = [self._without_blanks(rows, pa.array(numbers, pa.int64())) for rows, numbers in groups]
        return pa.concat_tables(kept, promote_options="default").sort_by("place").drop_columns("place")

    def _read(self, data: bytes, width: int, odd: dict[int, dict[int, str]]) -> Any:
        """Rows of other widths go to `odd`, by their width and number."""

        def set_aside(row: Any) -> str:
            odd.setdefault(row.actual_columns, {})[row.number] = row.text
            return "skip"

        names = list(map(str, range(width)))
        return csv.read_csv(
            pa.BufferReader(data),
            csv.ReadOptions(use_threads=False, block_size=len(data) + 1, column_names=names),
            csv.ParseOptions(delimiter=self._table.separator, newlines_in_values=True, invalid_row_handler=set_aside),
            csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.string()),
                null_values=[""],
                strings_can_be_null=True,
                check_utf8=False,
            ),
        )

    def _without_blanks(self, rows: Any, places: Any = None) -> Any:
        """Less empty rows, and less the empty fields beyond the header's."""
        columns, is_filled = rows.columns, pa.repeat(False, len(rows))
        for column in columns:
            lengths = pc.binary_length(pc.ascii_ltrim(column.combine_chunks(), _BLANK))
            if not (is_filled := pc.or_kleene(is_filled, lengths.cast(pa.bool_())).fill_null(False)).false_count:
                break
        beyond = (
            pc.max(pc.binary_length(pc.utf8_trim_whitespace(each.filter(is_filled)))) for each in columns[self._width :]
        )
        if (len(columns) < self._width and is_filled.true_count) or any(longest.as_py() for longest in beyond):
            raise _Fault
        rows = rows.select(range(min(self._width, len(columns))))
        rows = rows if places is None else rows.append_column("place", places)
        return rows.filter(is_filled) if is_filled.false_count else rows

    def _rows(self, block: int) -> Iterator[tuple[int, Cells]]:
        with self._table.below_header() as (text, line):
            blocks = (data for data, _ in self._blocks(text))
            for data in islice(blocks, block):
                line += data.count(b"\n") - 1 + (b"\r" in data and data.count(b"\r") - data.count(b"\r\n"))
            records = self._table.records(io.StringIO(next(blocks)[1:].decode(), newline=""), line)
            yield from ((number, cells) for number, cells in records if "".join(cells).strip(_BLANK))

    def _explain(self, block: int) -> NoReturn:
        table = self._table
        for line, cells in self._rows(block):
            if len(cells) < self._width or "".join(cells[self._width :]).strip():
                cause = f"This row has {len(cells)} fields, and the header has {self._width}."
                remedy = (
                    f"Give each row one field for each column, with quotes around any that holds {table.separator!r}."
                )
                raise UrsidError(cause, remedy, table.file, line)
        raise UrsidError("The file changed while it was read.", "Run again once it is complete.", table.file)


def _through_a_quote(text: TextIO) -> bytes:
    """The lines up to the next one that has a quote, or nothing if none has."""
    lines = io.BytesIO()
    while line := text.readline():
        lines.write(line.encode())
        if '"' in line:
            return lines.getvalue()
    return b""


def _as_array(data: bytes) -> Any:
    return pa.array([data], pa.large_binary())


def _matches(data: bytes, pattern: str) -> bool:
    return bool(pc.match_substring_regex(_as_array(data), pattern).true_count)
