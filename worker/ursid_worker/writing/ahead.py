"""The tables that hold a SELECT's result from when it ran ahead until its window's turn to commit.

They only save time: a commit that finds its table missing or short runs the SELECT itself.
"""

from dataclasses import replace
from datetime import UTC, datetime, timedelta

from ursid.messages import Staged, StagedTable
from ursid.names import TableName
from ursid_worker.context import StepContext
from ursid_worker.warehouses.warehouse import Warehouse

_PREFIX = "_ursid_ahead_"
_KEPT_FOR = timedelta(days=2)


def place_beside(table: TableName, context: StepContext) -> TableName:
    return replace(table, name=f"{_PREFIX}{datetime.now(UTC):%Y%m%d}_{context.attempt.fence}")


def intact(db: Warehouse, table: TableName, staged: Staged | None) -> str:
    """The name of the result that was staged for the table, if all of it is there."""
    if not isinstance(staged, StagedTable):
        return ""
    place = replace(table, name=staged.name)
    return db.dialect.table(place) if db.describe(place) and db.size_of(place) == staged.rows else ""


def drop(db: Warehouse, place: TableName) -> None:
    db.housekeep(f"DROP TABLE IF EXISTS {db.dialect.table(place)}")


def drop_abandoned(db: Warehouse, table: TableName) -> None:
    text, limit = db.dialect.text, f"{_PREFIX}{datetime.now(UTC) - _KEPT_FOR:%Y%m%d}"
    ours = f"table_schema = {text(table.schema)} AND starts_with(table_name, {text(_PREFIX)})"
    for (name,) in db.rows(f"SELECT table_name FROM information_schema.tables WHERE {ours}"):
        if name < limit:
            drop(db, replace(table, name=name))
