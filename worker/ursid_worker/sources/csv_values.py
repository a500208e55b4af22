"""A CSV file's rows with their types, and what its columns show about one another."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

import pyarrow as pa

from ursid.errors import UrsidError, listing
from ursid.project.csv_layout import CsvTable
from ursid_worker.combining import declared_types
from ursid_worker.context import StepContext
from ursid_worker.datatypes import DOUBLE, NULL, NUMBERS, TEXT
from ursid_worker.sources.csv_columns import WHOLE, CsvColumn
from ursid_worker.sources.csv_texts import CsvTexts
from ursid_worker.staging.side_by_side import side_by_side
from ursid_worker.staging.written import written_name

_TOTAL = re.compile(r"((grand )?totals?|sum):?", re.IGNORECASE)


def typed_tables(context: StepContext, table: CsvTable, *, with_texts: bool) -> Iterator[Any]:
    """`with_texts` adds the columns that were given a type a second time, as they were written."""
    if repeated := sorted(name for name, count in Counter(table.names).items() if count > 1):
        raise UrsidError(f"The header has {listing(repeated)} more than once.", "Rename the columns.", table.file)
    with CsvTexts(table, context.lease) as texts:
        _point_out_a_total(context, texts)
        columns = [CsvColumn(name, place, texts) for place, name in enumerate(table.names)]
        declared = declared_types(context.asset_run.enforced_columns, table.names)
        numbers = [each for each in columns if declared.get(each.name, DOUBLE).family in NUMBERS]
        _settle_decimal_marks(context, table, numbers)
        apply = side_by_side if texts.batch_count > 1 else map
        for warning in filter(None, apply(lambda column: column.settle(declared.get(column.name)), columns)):
            context.output.warn(warning)
        twice = [each for each in columns if with_texts and each.name not in declared and each.kind not in (TEXT, NULL)]
        names = [*table.names, *(written_name(each.name) for each in twice)]

        def typed(batch: int) -> Any:
            values = [column.typed(batch) for column in columns]
            return pa.table([*values, *(texts.read(batch, each.place) for each in twice)], names=names)

        yield from side_by_side(typed, range(texts.batch_count))


def _settle_decimal_marks(context: StepContext, table: CsvTable, columns: list[CsvColumn]) -> None:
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
    if table.separator != ";" and not is_proven and with_points and not any(each.has(WHOLE) for each in with_points):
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


def _point_out_a_total(context: StepContext, texts: CsvTexts) -> None:
    labels = texts.read(last := texts.batch_count - 1, 0)
    if len(labels) and _TOTAL.fullmatch((labels[-1].as_py() or "").strip()):
        place = f"{texts.table.file}:{texts.line_of(last, len(labels) - 1)}"
        context.output.warn(f"{place}: this row is loaded like the others. If it sums them, remove it.")
