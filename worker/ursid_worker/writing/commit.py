"""A write commits once: under the table's lock, in one transaction with its hooks and its receipt."""

from collections.abc import Callable, Iterable
from dataclasses import replace

from ursid.names import TableName
from ursid.sqltext import statements, tokens
from ursid_worker.datatypes import INSTANT, TEXT, DataType, Family
from ursid_worker.job import Job
from ursid_worker.warehouses import Warehouse
from ursid_worker.writing.prefixes import with_prefix

RECEIPTS = "_ursid_commits"
_RECEIPT_COLUMNS = {
    "run_id": TEXT,
    "asset": TEXT,
    "run_window": TEXT,
    "row_count": DataType(Family.INTEGER, 64),
    "committed_at": INSTANT,
}
_TRANSACTION_WORDS = ("begin", "start", "commit", "end")


def target_of(job: Job, db: Warehouse) -> TableName:
    table = db.locate(job.scope.table)
    return table if job.scope.table.schema else db.locate(table.prefixed(job.scope.run.schema_prefix))


def commit_once(job: Job, db: Warehouse, write: Callable[[TableName], int | None]) -> int | None:
    """Calls `write` unless an earlier attempt has committed. Returns the number of rows that either wrote."""
    table, dialect = target_of(job, db), db.dialect
    # A name that the warehouse cannot hold is refused before anything is created for it.
    dialect.table(table)
    receipts = _receipts_beside(table, db)
    key = {"run_id": job.attempt.run, "asset": job.asset.name, "run_window": str(job.attempt.step.window)}
    with db.transaction(table):
        same = " AND ".join(f"{column} = {dialect.text(value)}" for column, value in key.items())
        if found := db.rows(f"SELECT row_count FROM {receipts} WHERE {same}"):
            job.output.say("An earlier attempt has committed this already.")
            return None if found[0][0] is None else int(found[0][0])
        run_statements(job, db, job.scope.hooks("pre"))
        rows = write(table)
        run_statements(job, db, job.scope.hooks("post"))
        values = [*map(dialect.text, key.values()), "NULL" if rows is None else str(rows), "CURRENT_TIMESTAMP"]
        db.execute(f"INSERT INTO {receipts} ({', '.join(_RECEIPT_COLUMNS)}) VALUES ({', '.join(values)})")
        job.lease.confirm()
    return rows


def run_statements(job: Job, db: Warehouse, texts: Iterable[str]) -> None:
    """Runs the user's statements inside the commit, which their own BEGIN or COMMIT would break in two."""
    for statement in (each for text in texts for each in statements(text)):
        if next(tokens(statement)).word not in _TRANSACTION_WORDS:
            db.execute(with_prefix(statement, db))


def _receipts_beside(table: TableName, db: Warehouse) -> str:
    receipts = replace(table, name=RECEIPTS)
    name = db.dialect.table(receipts)
    if not db.describe(receipts):
        db.ensure_schema(receipts)
        columns = ", ".join(f"{column} {db.dialect.spell(kind)}" for column, kind in _RECEIPT_COLUMNS.items())
        with db.transaction(receipts):
            db.execute(f"CREATE TABLE IF NOT EXISTS {name} ({columns}, PRIMARY KEY (run_id, asset, run_window))")
    return name
