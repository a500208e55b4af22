"""An asset's first rows and their types, with nothing written to its table."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from ursid.errors import UrsidError
from ursid.project.asset import Kind
from ursid_worker.context import StepContext
from ursid_worker.datatypes import DataType, Family
from ursid_worker.staging.arrow_file import ArrowFile
from ursid_worker.staging.arrow_types import from_arrow
from ursid_worker.steps.extract import extract
from ursid_worker.steps.load import column_names
from ursid_worker.user_sql.choosing import user_sql


@dataclass(frozen=True)
class Preview:
    types: dict[str, str]
    rows: list[tuple[Any, ...]]
    has_more: bool


def preview(context: StepContext, limit: int) -> Preview:
    if context.asset.kind is Kind.SQL:
        return _first_rows(_query(context, limit + 1), limit)
    if not context.asset.is_staged:
        raise UrsidError("This asset gives no rows to preview.", "Use `ursid run`.", context.asset.origin.file)
    with TemporaryDirectory(prefix="ursid-") as scratch:
        if extract(context, path := Path(scratch, "rows.arrow")) is None:
            return Preview({}, [], has_more=False)
        file = ArrowFile(path)
        file = file.renamed(column_names(context, file.schema.names, None))
        return _first_rows(chain([file.schema.empty_table()], file.batches()), limit)


def _query(context: StepContext, limit: int) -> list[Any]:
    with context.warehouse() as db:
        setup, own = (sql := user_sql(context.asset_run, db, reading=True)).asset_run.for_reading()
        session = [sql.text(each.text) for each in setup]
        return list(db.read_arrow(f"SELECT * FROM (\n{sql.text(own.text)}\n) AS previewed LIMIT {limit}", session))


def _first_rows(batches: Iterable[Any], limit: int) -> Preview:
    rows: list[tuple[Any, ...]] = []
    types: dict[str, str] = {}
    for batch in batches:
        types |= {field.name: _type_name(from_arrow(field.type)) for field in batch.schema}
        rows += zip(*(column.to_pylist() for column in batch.slice(0, limit + 1).columns), strict=True)
        if len(rows) > limit:
            break
    return Preview(types, rows[:limit], has_more=len(rows) > limit)


def _type_name(kind: DataType) -> str:
    """In words that a header's `type` accepts."""
    if kind.family is Family.LIST:
        return f"{_type_name(kind.element)}[]"
    if kind.family is Family.DECIMAL:
        return f"decimal({kind.size},{kind.scale})"
    return kind.family + "tz" * kind.zoned
