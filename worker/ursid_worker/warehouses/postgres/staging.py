"""Tables that hold a query's result."""

import re
from typing import TYPE_CHECKING

from ursid.names import TableName
from ursid_worker.relations import Relation
from ursid_worker.warehouses.postgres.dialect import DIALECT, MAX_NAME_BYTES, too_long

if TYPE_CHECKING:
    from ursid_worker.warehouses.postgres.warehouse import Postgres

# A transaction's locks show what it did, through functions and views too.
_USED = """
SELECT 1 FROM pg_locks JOIN pg_class ON oid = relation WHERE pid = pg_backend_pid() AND oid <> {own} AND ({how})
"""
_WRITTEN = (
    "mode NOT IN ('AccessShareLock', 'RowShareLock') AND relkind IN ('r', 'p', 'f', 'm', 'S')"
    " AND relnamespace <> 'pg_catalog'::regnamespace"
)


def create_from(db: "Postgres", name: str, query: str, kind: str = "TABLE", options: str = "") -> tuple[Relation, int]:
    db.notices.clear()
    is_staging = name.startswith("pg_temp.")
    sql = DIALECT.spelling.staging(name, query) if is_staging else f"CREATE {kind} {name}{options} AS\n{query}"
    size, created = db.count_of(sql), db.describe_sql(name)
    assert created
    # Postgres cuts a long name and only says so in passing.
    for notice in db.notices:
        for whole in re.findall(r'"([^"]{16,})"', notice):
            if whole.encode()[:MAX_NAME_BYTES].decode(errors="ignore") in created.columns.keys() - {whole}:
                raise too_long(whole)
    return created, size


def analyzed(db: "Postgres", staged: Relation) -> Relation:
    """Nothing else gathers statistics on a temporary table, and the planner needs at least its size."""
    first = next(iter(staged.columns), None)
    db.housekeep(f"ANALYZE {staged.sql}" + (f" ({DIALECT.name(first)})" if first else ""))
    return staged


def select_ahead(db: "Postgres", place: TableName, query: str, target: TableName) -> int | None:
    name = DIALECT.table(place)
    db.housekeep(f"DROP TABLE IF EXISTS {name}; SAVEPOINT ahead")
    _, size = create_from(db, name, query, "UNLOGGED TABLE")
    if db.rows(_USED.format(own=db.oid_of(name), how=f"oid = {db.oid_of(DIALECT.table(target))} OR {_WRITTEN}")):
        db.housekeep("ROLLBACK TO ahead")
        return None
    return size


def has_written_besides(db: "Postgres", name: str) -> bool:
    """Whether the transaction has changed any other table that outlasts the session."""
    return bool(
        db.rows(_USED.format(own=db.oid_of(name), how=f"{_WRITTEN} AND relpersistence <> 't' AND relkind <> 'S'"))
    )
