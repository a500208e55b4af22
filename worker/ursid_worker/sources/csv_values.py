"""Giving a CSV file's columns their types: the declared ones, or else the narrowest that changes no value."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import datetime
from decimal import Decimal
from itertools import islice
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from dateutil import parser

from ursid.errors import UrsidError, listing
from ursid_worker.child.frames import write_parts
from ursid_worker.combining import Parts, declared_types, with_digits
from ursid_worker.context import StepContext
from ursid_worker.datatypes import DOUBLE, INSTANT, MOMENTS, NULL, NUMBERS, TEXT, DataType, Family
from ursid_worker.sources.csv_layout import CsvTable
from ursid_worker.staging.casting import REFUSALS, convert, first_misfit, fits
from ursid_worker.staging.written import written_name

_ROWS_PER_BATCH = 20_000
_LINES = "\0line"
_WHOLE = r"-?(0|[1-9]\d*)"
_ISO_DATE = r"\d{4}-\d\d-\d\d"
_ISO_TIME = rf"{_ISO_DATE}([T ]\d\d:\d\d(:\d\d(\.\d+)?)?)?"
_ISO_INSTANT = rf"{_ISO_TIME}(Z| UTC|[+-]\d\d(:?\d\d)?)?"
_PLAIN_NUMBER = r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?|(?i)[+-]?(nan|inf|infinity)"
# `01234` and `+4930…` are codes, and `12E3` may be one.
_FRACTION = rf"{_WHOLE}|({_WHOLE}|-?)\.\d+([eE][+-]?\d+)?|{_WHOLE}[eE][+-]\d+"
_GROUPED = "(\\d+|[1-9]\\d{{0,2}}([{0} '\u2019\u00a0\u202f]\\d{{3}})+)"
_POINT_STYLE, _COMMA_STYLE = (rf"[+-]?{_GROUPED.format(group)}(\{mark}\d+)?" for group, mark in (",.", ".,"))
_TOTAL = re.compile(r"((grand )?totals?|sum):?", re.IGNORECASE)
_STYLES = {".": _POINT_STYLE, ",": _COMMA_STYLE}
_AMBIGUOUS = "is ambiguous: its mark could set off decimals or thousands"
_MARK_REMEDY = 'Set `parameters.decimal_mark` to "." or ",".'
_INFERRED = [
    (_WHOLE, DataType(Family.INTEGER, 64)),
    (_WHOLE, DataType(Family.DECIMAL, 38)),
    (_FRACTION, DOUBLE),
    (_FRACTION, DataType(Family.DECIMAL)),
    ("(?i)true|false", DataType(Family.BOOLEAN)),
    (_ISO_DATE, DataType(Family.DATE)),
    (_ISO_TIME, replace(INSTANT, zoned=False)),
    (_ISO_INSTANT, INSTANT),
]


def typed_tables(context: StepContext, table: CsvTable, folder: Path) -> Iterator[Any]:
    if repeated := sorted({name for name in table.names if table.names.count(name) > 1}):
        raise UrsidError(f"The header has {listing(repeated)} more than once.", "Rename the columns.", table.file)
    write_parts(_text_tables(context, table), str(folder))
    parts, declared = Parts(folder), declared_types(context.asset_run.enforced_columns, table.names)
    columns = [_Column(name, parts, table) for name in table.names]
    _settle_decimal_marks(
        context, table, [each for each in columns if declared.get(each.name, DOUBLE).family in NUMBERS]
    )
    for column in columns:
        if column.name in declared:
            column.declare(declared[column.name])
        elif column.doubt:
            text, line = column.doubt
            context.output.warn(
                f"{table.file}:{line}: `{text}` {_AMBIGUOUS}, so `{column.name}` is text. {_MARK_REMEDY}"
            )
        elif column.infer() == TEXT and (odd := column.odd_one_among_numbers()):
            cause = f"{table.file}:{odd[1]}: `{odd[0][:80]}` makes `{column.name}` text, though most of it is numbers."
            context.output.warn(f"{cause} Correct the value, or declare the column's type.")
    yield pa.table([convert(pa.nulls(0), column.kind) for column in columns], names=table.names)
    inferred = [each.name for each in columns if each.name not in declared and each.kind not in (TEXT, NULL)]
    for batch in parts.batches():
        texts = {written_name(name): batch[name] for name in inferred}
        yield pa.table({column.name: column.typed(batch) for column in columns} | texts)


def _settle_decimal_marks(context: StepContext, table: CsvTable, columns: list["_Column"]) -> None:
    """Where commas do not separate the fields, they may be how the file writes the decimal point.

    They may also join a list like `3,70`. So only a value like `1.004,25` makes thousands of another column's `1.250`.
    """
    if given := context.asset_run.parameter("decimal_mark", _decimal_mark, "auto"):
        for column in columns:
            column.read_marks(given)
        return
    shown = [column for column in columns if column.has_decimal_commas()] if table.separator != "," else []
    if not shown:
        return
    is_proven = any(column.has(r".*\..*,.*") for column in shown)
    unclear = [column for column in columns if column not in shown and column.is_unclear()]
    with_points = [column for column in unclear if column.has(r".*\..*")]
    # A spreadsheet separates by semicolons just where the comma is taken. With any other separator, a column that has
    # three places throughout is read as it would be alone, and the commas are text.
    if table.separator != ";" and not is_proven and with_points and not any(each.has(_WHOLE) for each in with_points):
        return
    for column in shown:
        column.read_marks(",")
    for column in unclear:
        if is_proven or (table.separator == ";" and column not in with_points):
            column.read_marks(",")
        else:
            column.doubt = column.first_with_a_mark()


def _decimal_mark(given: object) -> str:
    if given not in (".", ",", "auto"):
        raise ValueError(f'`{given}` is no decimal mark. Use "." or ",".')
    return "" if given == "auto" else str(given)


def _text_tables(context: StepContext, table: CsvTable) -> Iterator[Any]:
    rows, last = table.rows(), None
    while chunk := list(islice(rows, _ROWS_PER_BATCH)):
        context.lease.check()
        last = chunk[-1]
        lines, cells = zip(*chunk, strict=True)
        columns = [pa.array([cell or None for cell in column], pa.string()) for column in zip(*cells, strict=True)]
        yield pa.table([*columns, pa.array(lines)], names=[*table.names, _LINES])
    if last and _TOTAL.fullmatch(last[1][0].strip()):
        context.output.warn(f"{table.file}:{last[0]}: this row is loaded like the others. If it sums them, remove it.")


def _matching(texts: Any, pattern: str) -> Any:
    return pc.match_substring_regex(texts, f"^(?:{pattern})$")


def _without_grouping(texts: Any, mark: str) -> Any:
    digits = pc.replace_substring_regex(texts, rf"[^\d+\{mark}-]", "")
    return pc.replace_substring(digits, ",", ".")


@dataclass(eq=False)
class _Column:
    name: str
    parts: Parts
    table: CsvTable
    kind: DataType = TEXT
    # Rewrites the column's own way of writing numbers or dates as the plain one.
    respell: Callable[[Any], Any] = field(default=lambda texts: texts)
    # Its decimal mark, where that is settled; else a value, with its line, that the rest of the file puts in doubt.
    mark: str = ""
    doubt: tuple[str, int] | None = None

    def _values(self) -> Iterator[Any]:
        """The distinct values of each batch, less blanks."""
        for texts in self.parts.column(self.name):
            unique = pc.utf8_trim_whitespace(pc.unique(texts).drop_null())
            yield unique.filter(pc.not_equal(unique, ""))

    def _all(self, pattern: str) -> bool:
        return all(pc.all(_matching(self.respell(texts), pattern), min_count=0).as_py() for texts in self._values())

    def has(self, pattern: str) -> bool:
        return any(_matching(texts, pattern).true_count for texts in self._values())

    def first_with_a_mark(self) -> tuple[str, int] | None:
        return self._first(lambda text: bool(re.search("[.,]", text)))

    def has_decimal_commas(self) -> bool:
        return self._all(_COMMA_STYLE) and not self._all(_POINT_STYLE) and self.has(".*,.*")

    def is_unclear(self) -> bool:
        """For a column that shows no decimal comma: whether its marks, as in `1.250`, would suit one all the same."""
        return self._all(_COMMA_STYLE) and self.has(".*[.,].*")

    def read_marks(self, mark: str) -> None:
        if self._all(_STYLES[mark]) and self.has(".*[.,].*"):
            self.mark, self.respell = mark, lambda texts: _without_grouping(texts, mark)

    def infer(self) -> DataType:
        self.kind = self._narrowest_type()
        if self.kind == TEXT:
            self.respell = lambda texts: texts
        return self.kind

    def _narrowest_type(self) -> DataType:
        if not any(map(len, self._values())):
            return TEXT if any(each.null_count < len(each) for each in self.parts.column(self.name)) else NULL
        for pattern, candidate in _INFERRED:
            if self._all(pattern):
                kind = with_digits(candidate, map(self.respell, self._values()))
                if all(_survives(self.respell(texts), kind) for texts in self._values()):
                    return kind
        return TEXT

    def odd_one_among_numbers(self) -> tuple[str, int] | None:
        """Such as a total's label, a unit or `n/a`. A code with a leading zero is not odd."""
        matches = [_matching(texts.drop_null(), _FRACTION) for texts in self.parts.column(self.name)]
        is_mostly_numbers = 2 * sum(each.true_count for each in matches) >= sum(map(len, matches))
        return self._first(lambda text: not re.fullmatch(r"-?[\d.]*", text.strip())) if is_mostly_numbers else None

    def declare(self, kind: DataType) -> None:
        if kind.family not in NUMBERS:
            self.respell = lambda texts: texts
        elif self.doubt and self._all(_POINT_STYLE):
            raise self._error(*self.doubt, _AMBIGUOUS, _MARK_REMEDY)
        # For a whole number, 1.000 is as doubtful as 1,000.
        elif not self.mark and (
            not self._all(_PLAIN_NUMBER) or (kind.family is Family.INTEGER and self._all(_COMMA_STYLE))
        ):
            marks = [mark for mark, style in _STYLES.items() if self._all(style)]
            if len(marks) == 2 and (unclear := self.first_with_a_mark()):
                raise self._error(*unclear, _AMBIGUOUS, _MARK_REMEDY)
            if marks and not self._all(r"[+-]?\d+"):
                self.respell = lambda texts: _without_grouping(texts, marks[0])
        if kind.family in MOMENTS and not self._all(_ISO_INSTANT):
            day_first = self._day_comes_first()
            self.respell = lambda texts: pa.array([_as_iso(each, day_first) for each in texts.to_pylist()], pa.string())
        self.kind = with_digits(kind, map(self.respell, self._values()))

    def _day_comes_first(self) -> bool:
        """Told by a value like 25/04/2024. Without one, 03/04/2024 is an error."""
        pairs = {pair for texts in self._values() for text in texts.to_pylist() if (pair := _day_and_month(text))}
        day_first, month_first = (any(pair[place] > 12 for pair in pairs) for place in (0, 1))
        if day_first == month_first and (unclear := self._first(_is_ambiguous)):
            raise self._error(
                *unclear, "is ambiguous: the day or the month could come first", "Write it like 2024-04-03."
            )
        return day_first

    def _first(self, test: Callable[[str], bool]) -> tuple[str, int] | None:
        for batch in self.parts.batches():
            for text, line in zip(batch[self.name].to_pylist(), batch[_LINES].to_pylist(), strict=True):
                if text and test(text):
                    return text, line
        return None

    def typed(self, batch: Any) -> Any:
        texts = self.respell(batch[self.name])
        try:
            return convert(texts, self.kind)
        except REFUSALS:
            index = first_misfit(texts, self.kind)
        text, line = batch[self.name][index].as_py(), batch[_LINES][index].as_py()
        raise self._error(text, line, f"does not fit the declared type {self.kind.written}", "Correct one of them.")

    def _error(self, text: str, line: int, fault: str, remedy: str) -> UrsidError:
        return UrsidError(f"`{text[:80]}` in the column `{self.name}` {fault}.", remedy, self.table.file, line)


def _survives(texts: Any, kind: DataType) -> bool:
    if kind != DOUBLE:
        return fits(texts, kind)
    # Up to 15 digits always fit a double, unless an exponent takes them out of its range.
    doubtful = texts.filter(pc.match_substring_regex(texts, r".{16}|[eE]")).to_pylist()
    return all(Decimal(repr(float(text))) == Decimal(text) for text in doubtful)


def _day_and_month(text: str) -> tuple[int, int] | None:
    found = re.match(r"\s*(\d\d?)[/.-](\d\d?)[/.-]\d", text)
    return (int(found[1]), int(found[2])) if found else None


def _is_ambiguous(text: str) -> bool:
    pair = _day_and_month(text)
    return pair is not None and pair[0] != pair[1] and max(pair) <= 12


def _as_iso(text: str | None, day_first: bool) -> str | None:
    """Text that is not a whole date with its century stays as it is, and is then refused."""
    if not text or re.fullmatch(_ISO_INSTANT, text.strip()) or re.search(r"\.\d{7}|\d [A-Z]{3,4}$|[A-Z]{3}[+-]", text):
        return text
    with suppress(ValueError, OverflowError):
        order = day_first and _day_and_month(text) is not None
        first, second = (parser.parse(text, default=datetime(2001 + n, 1 + n, 1 + n), dayfirst=order) for n in (0, 1))
        if first == second and str(first.year) in text:
            return first.isoformat()
    return text
