"""The warehouse's own record of a write, which commits with its rows."""

import hashlib
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, timedelta
from typing import NamedTuple, Self

from ursid.errors import UrsidError
from ursid.names import TableName
from ursid.runs import RECEIPT_DAYS
from ursid_worker.context import StepContext
from ursid_worker.datatypes import INSTANT, TEXT, DataType, Family
from ursid_worker.warehouses.warehouse import Warehouse

RECEIPTS = "_ursid_commits"
_COLUMNS = {
    "run_id": TEXT,
    "asset": TEXT,
    "run_window": TEXT,
    "row_count": DataType(Family.INTEGER, 64),
    "committed_at": INSTANT,
}
_pruned_on: dict[tuple[str, str, TableName], date] = {}


class Published(NamedTuple):
    rows: int | None
    # Whether it was an earlier attempt that did it.
    earlier: bool = False


@dataclass(frozen=True)
class Receipt:
    """A row of a table in the schema of the one that is written."""

    db: Warehouse
    table: TableName
    run: str
    asset: str
    window: str

    @classmethod
    def of(cls, context: StepContext, db: Warehouse, written: TableName) -> Self:
        attempt = context.attempt
        return cls(db, replace(written, name=RECEIPTS), attempt.run, context.asset.name, str(attempt.step.window))

    def of_hook(self, statement: str, occurrence: int) -> Self:
        digest = hashlib.sha256(f"{occurrence} {statement}".encode()).hexdigest()[:16]
        return replace(self, window=f"{self.window} hook {digest}")

    def ensure_table(self) -> None:
        db, dialect = self.db, self.db.dialect
        if not db.has(self.table):
            db.ensure_schema(self.table)
            columns = ", ".join(f"{column} {dialect.spell(kind)}" for column, kind in _COLUMNS.items())
            key = f"PRIMARY KEY (run_id, asset, run_window){dialect.key_options}"
            with db.transaction(self.table):
                db.housekeep(f"CREATE TABLE IF NOT EXISTS {dialect.table(self.table)} ({columns}, {key})")

    def find(self) -> Published | None:
        same = " AND ".join(f"{column} = {value}" for column, value in zip(_COLUMNS, self._key, strict=False))
        found = self.db.rows(f"SELECT row_count FROM {self.db.dialect.table(self.table)} WHERE {same}")
        return next((Published(None if rows is None else int(rows), earlier=True) for (rows,) in found), None)

    def write(self, rows: int | None = None) -> None:
        values = ", ".join([*self._key, "NULL" if rows is None else str(rows), "CURRENT_TIMESTAMP"])
        self.db.housekeep(f"INSERT INTO {self.db.dialect.table(self.table)} ({', '.join(_COLUMNS)}) VALUES ({values})")

    @property
    def _key(self) -> list[str]:
        return [self.db.dialect.text(each) for each in (self.run, self.asset, self.window)]

    def prune_daily(self, context: StepContext) -> bool:
        """Removes the schema's old receipts, unless this process has done so today. Says whether it did."""
        place, now = (context.environment.name, context.asset_run.connection, self.table), datetime.now(UTC)
        if _pruned_on.get(place) == now.date():
            return False
        _pruned_on[place], dialect = now.date(), self.db.dialect
        # A day's grace covers clocks that disagree. The write has committed, whatever becomes of this.
        limit = dialect.moment(now - timedelta(days=RECEIPT_DAYS + 1), INSTANT)
        old = f"FROM {dialect.table(self.table)} WHERE committed_at < {limit}"
        with suppress(UrsidError):
            if self.db.rows(f"SELECT 1 {old} LIMIT 1"):
                self.db.housekeep(f"DELETE {old}")
        return True
