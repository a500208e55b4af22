"""A write commits once: under the table's lock, in one transaction with its hooks and its receipt."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, date, datetime, timedelta

from ursid.errors import ProjectError, UrsidError
from ursid.names import TableName
from ursid.project.asset import Strategy
from ursid.runs import RECEIPT_DAYS
from ursid.statements import Effect, Statement
from ursid_worker.context import StepContext
from ursid_worker.datatypes import INSTANT, TEXT, DataType, Family
from ursid_worker.warehouses.access import Fence
from ursid_worker.warehouses.errors import QueryError
from ursid_worker.warehouses.warehouse import Warehouse
from ursid_worker.writing.ahead import drop_abandoned
from ursid_worker.writing.user_sql import UserSql

RECEIPTS = "_ursid_commits"
_RECEIPT_COLUMNS = {
    "run_id": TEXT,
    "asset": TEXT,
    "run_window": TEXT,
    "row_count": DataType(Family.INTEGER, 64),
    "committed_at": INSTANT,
}
_pruned_on: dict[tuple[str, str, TableName], date] = {}


def commit_once(context: StepContext, sql: UserSql, write: Callable[[TableName], int | None]) -> int | None:
    """Calls `write` unless an earlier attempt has committed. Returns the number of rows that either wrote."""
    db = sql.db
    pre = sql.asset_run.hooks("pre")
    first = next((at + 1 for at in reversed(range(len(pre))) if db.needs_autocommit(pre[at])), 0)
    _run_hooks(sql, "pre", pre[:first])
    table, dialect = sql.target, db.dialect
    # A name that the warehouse cannot hold is refused before anything is created for it.
    dialect.table(table)
    receipts = _receipts_beside(table, db)
    key = {"run_id": context.attempt.run, "asset": context.asset.name, "run_window": str(context.attempt.step.window)}
    with db.transaction(table, Fence(context.attempt.fence, context.attempt.earlier_fences)):
        same = " AND ".join(f"{column} = {dialect.text(value)}" for column, value in key.items())
        if found := db.rows(f"SELECT row_count FROM {receipts} WHERE {same}"):
            context.output.say("An earlier attempt has committed this already.")
            return None if found[0][0] is None else int(found[0][0])
        with sql.guarded(table):
            _run_hooks(sql, "pre", pre[first:])
            rows = write(table)
            post = sql.asset_run.hooks("post")
            last = next((at for at, statement in enumerate(post) if db.needs_autocommit(statement)), len(post))
            _run_hooks(sql, "post", post[:last])
        values = [*map(dialect.text, key.values()), "NULL" if rows is None else str(rows), "CURRENT_TIMESTAMP"]
        db.execute(f"INSERT INTO {receipts} ({', '.join(_RECEIPT_COLUMNS)}) VALUES ({', '.join(values)})")
        context.lease.confirm()
    _run_hooks(sql, "post", post[last:])
    _prune_now_and_then(context, db, replace(table, name=RECEIPTS))
    how = context.asset.materialization
    has_rows = context.asset.is_staged or (how.type == "table" and how.strategy is not Strategy.DDL)
    return db.size_of(table) if rows is None and has_rows else rows


def run_statements(sql: UserSql, statements: Iterable[Statement]) -> None:
    """Runs the user's statements inside the commit, less any BEGIN or COMMIT, which would break it in two."""
    for statement in statements:
        if statement.effect is not Effect.TRANSACTION:
            sql.execute(statement)


def _run_hooks(sql: UserSql, moment: str, statements: list[Statement]) -> None:
    try:
        run_statements(sql, statements)
    except QueryError as error:
        raise ProjectError(
            [sql.asset_run.asset.problem(("hooks", moment), f"A {moment} hook failed: {error}")]
        ) from None


def _prune_now_and_then(context: StepContext, db: Warehouse, receipts: TableName) -> None:
    place, now = (context.environment.name, context.asset_run.connection, receipts), datetime.now(UTC)
    if _pruned_on.get(place) != now.date():
        _pruned_on[place] = now.date()
        # A day's grace covers clocks that disagree. The write has committed, whatever becomes of this.
        limit = db.dialect.moment(now - timedelta(days=RECEIPT_DAYS + 1), INSTANT)
        old = f"FROM {db.dialect.table(receipts)} WHERE committed_at < {limit}"
        with suppress(UrsidError):
            if db.rows(f"SELECT 1 {old} LIMIT 1"):
                db.execute(f"DELETE {old}")
            if context.asset.platform and context.asset.platform.selects_ahead:
                drop_abandoned(db, receipts)


def _receipts_beside(table: TableName, db: Warehouse) -> str:
    receipts = replace(table, name=RECEIPTS)
    name = db.dialect.table(receipts)
    if not db.has(receipts):
        db.ensure_schema(receipts)
        columns = ", ".join(f"{column} {db.dialect.spell(kind)}" for column, kind in _RECEIPT_COLUMNS.items())
        with db.transaction(receipts):
            key = f"PRIMARY KEY (run_id, asset, run_window){db.dialect.key_options}"
            db.execute(f"CREATE TABLE IF NOT EXISTS {name} ({columns}, {key})")
    return name
