"""A table is made anew by one CREATE OR REPLACE, which copies a scratch table and leaves a mark in the comment."""

import re
import secrets
import time
from dataclasses import replace
from typing import Any

from ursid.errors import TransientError, UrsidError, listing
from ursid.names import TableName
from ursid_worker.changes import Replace, SchemaChange
from ursid_worker.relations import Columns
from ursid_worker.warehouses.intents import Witness
from ursid_worker.warehouses.snowflake.catalog import Catalog, Facts
from ursid_worker.warehouses.snowflake.dialect import DIALECT, cased
from ursid_worker.warehouses.snowflake.policies import Definition
from ursid_worker.warehouses.stepwise import Landing, StepwiseWarehouse

_MARK = re.compile(r" ?\[ursid [0-9a-f]{16}\]$")
_STOPPING_SECONDS, _POLL_SECONDS = 120, 0.5


def mark_in(comment: str) -> str:
    return found[0] if (found := _MARK.search(comment)) else ""


def prepare(db: StepwiseWarehouse, table: TableName, kind: str | None, change: Replace, session: int) -> Landing:
    def scratch_in(query: str) -> TableName | None:
        return next((each for each in db.scratch.made if DIALECT.table(each) in query), None)

    query, columns = db.spelling.query_of(change), db.spelling.columns_of(change)
    if not (columns and scratch_in(query)):
        staged = db.stage_query(query)
        query, columns = db.spelling.all(staged), staged.columns
    source, catalog = scratch_in(query), Catalog(db)
    assert source
    mark = f"[ursid {secrets.token_hex(8)}]"
    old = catalog.facts(table) if kind else Facts()
    notes = {name: _comment(each) for name, each in (catalog.columns(table) if kind == "table" else {}).items()}
    statement = DIALECT.spelling.replacement(
        DIALECT.table(table),
        _column_list(columns, notes) + DIALECT.layout(change.layout, columns),
        query,
        f"{_MARK.sub('', old.comment)} {mark}".lstrip(),
        is_transient=old.is_transient,
    )

    def send() -> None:
        if kind == "view":
            db.drop(table, "view")
        db.execute(statement)

    return Landing({"mark": mark, "replaces": old.created, "source": source.name, "session": str(session)}, send)


def has_landed(db: StepwiseWarehouse, table: TableName, witness: Witness) -> bool | None:
    found = Catalog(db).facts(table)
    if witness["mark"] in found.comment:
        return True
    # A newer table without the mark is somebody else's, or has been given another comment.
    return False if found.created in ("", witness["replaces"]) else None


def call_off(db: StepwiseWarehouse, table: TableName, witness: Witness) -> None:
    """Without its source the statement cannot begin. If it has begun, it is cancelled and waited for."""
    db.discard([replace(table, name=witness["source"])])
    history = Catalog(db).view(table.catalog, f"query_history_by_session(SESSION_ID => {int(witness['session'])})")
    running = (
        f"SELECT query_id FROM TABLE({history}) WHERE query_text LIKE 'CREATE OR REPLACE %'"
        " AND lower(execution_status) <> 'success' AND lower(execution_status) NOT LIKE 'fail%'"
    )
    deadline = time.monotonic() + _STOPPING_SECONDS
    while found := db.rows(running):
        if time.monotonic() > deadline:
            raise TransientError(f"An earlier write to {table} is still running, as the query {found[0][0]}.")
        for (query,) in found:
            db.housekeep(f"SELECT SYSTEM$CANCEL_QUERY({DIALECT.text(query)})")
        time.sleep(_POLL_SECONDS)


def retype(db: StepwiseWarehouse, table: TableName, change: SchemaChange, session: int) -> None:
    """Copies the table onto itself, for a new type that ALTER COLUMN cannot give. No value changes."""
    catalog = Catalog(db)
    described, old, columns = catalog.columns(table), catalog.facts(table), db.staged(table).columns
    wanted = ", ".join(f"`{name}` as {DIALECT.type(new)}" for name, (_, new) in change.widened.items())
    if (definition := Definition.of(db, table)).guards:
        raise definition.refusal(table, f"the rows need {wanted}")
    if held := [cased(name) for name, each in described.items() if _is_more_than_a_type(each)]:
        raise UrsidError(
            f"The rows need {wanted}. That takes a copy of {table}, "
            f"which would lose the default, expression or policy of {listing(held)}.",
            "The table is unchanged. Cast the column in the asset, or change the table yourself.",
        )
    values = {name: DIALECT.name(name) for name in columns}
    for name, (before, after) in change.widened.items():
        values[name], columns[name] = f"{DIALECT.cast(values[name], before, after)} AS {values[name]}", after
    notes = {name: (" NOT NULL" if each["null?"] == "N" else "") + _comment(each) for name, each in described.items()}
    shape = _column_list(columns, notes) + (old.clustering_key and f" CLUSTER BY {old.clustering_key}")
    # It reads an empty table too, which `call_off` can drop.
    db.housekeep(db.spelling.staging(DIALECT.table(gate := db.scratch.new("gate")), "SELECT 1 AS n WHERE false"))
    target, is_open = DIALECT.table(table), f"NOT EXISTS (SELECT 1 FROM {DIALECT.table(gate)})"
    query = f"SELECT {', '.join(values.values())} FROM {target} WHERE {is_open}"
    statement = DIALECT.spelling.replacement(target, shape, query, old.comment, is_transient=old.is_transient)
    db.copy_in_place(table, Landing({"source": gate.name, "session": str(session)}, lambda: db.execute(statement)))


def _is_more_than_a_type(column: dict[str, Any]) -> bool:
    return any(column.get(key) for key in ("default", "expression", "policy name"))


def _comment(column: dict[str, Any]) -> str:
    return f" COMMENT {DIALECT.text(column['comment'])}" if column["comment"] else ""


def _column_list(columns: Columns, notes: dict[str, str]) -> str:
    lines = (f"{DIALECT.name(name)} {DIALECT.type(kind)}{notes.get(name, '')}" for name, kind in columns.items())
    return f" ({', '.join(lines)})" if any(map(notes.get, columns)) else ""
