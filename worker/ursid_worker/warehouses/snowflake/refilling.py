"""A rebuild that keeps the table itself. One transaction replaces its rows and sets a flag in a scratch table."""

from dataclasses import replace

from ursid.errors import TransientError, listing
from ursid.names import TableName
from ursid_worker.changes import Replace, SchemaChange
from ursid_worker.datatypes import DataType, Family, base_name
from ursid_worker.warehouses.intents import Witness
from ursid_worker.warehouses.snowflake.catalog import Catalog
from ursid_worker.warehouses.snowflake.dialect import DIALECT, column_type, only_grows
from ursid_worker.warehouses.snowflake.policies import Definition
from ursid_worker.warehouses.stepwise import Landing, StepwiseWarehouse


def prepare(db: StepwiseWarehouse, table: TableName, change: Replace, definition: Definition) -> Landing:
    rows, old, name = db.stage_candidate(change), db.staged(table).columns, DIALECT.table(table)
    if gone := [each for each in old if each not in rows.columns]:
        raise definition.refusal(table, f"the rows lack {listing(gone)}")
    widened = {}
    for column, before in old.items():
        if not _holds(before, after := rows.columns[column]):
            if not only_grows(before, after):
                raise definition.refusal(table, f"`{column}` is to be {DIALECT.type(after)}")
            widened[column] = before, after
    added = {column: kind for column, kind in rows.columns.items() if column not in old}
    flag = db.scratch.new()
    # A later attempt must be able to see this one.
    db.housekeep(DIALECT.spelling.staging(DIALECT.table(flag), "SELECT FALSE AS has_landed"))
    witness = {"flag": flag.name}

    def send() -> None:
        db.alter_table(table, SchemaChange(added, widened))
        if clustering := DIALECT.layout(change.layout, rows.columns):
            db.execute(f"ALTER TABLE {name}{clustering}")
        with db.transaction(table):
            # DELETE would leave the rows that a policy hides.
            db.execute(f"INSERT OVERWRITE INTO {name} ({db.spelling.names(rows.columns)})\n{db.spelling.all(rows)}")
            db.housekeep(f"UPDATE {DIALECT.table(flag)} SET has_landed = TRUE")
            if not has_landed(db, table, witness):
                raise TransientError(f"A later attempt has called off this write to {table}.")

    return Landing(witness, send)


def has_landed(db: StepwiseWarehouse, table: TableName, witness: Witness) -> bool | None:
    if not Catalog(db).kind_of(flag := replace(table, name=witness["flag"])):
        return None
    return bool(db.rows(f"SELECT 1 FROM {DIALECT.table(flag)} WHERE has_landed"))


def call_off(db: StepwiseWarehouse, table: TableName, witness: Witness) -> None:
    """It waits for a transaction that has set the flag, and leaves any other none to set."""
    if Catalog(db).kind_of(flag := replace(table, name=witness["flag"])):
        db.housekeep(f"DELETE FROM {DIALECT.table(flag)} WHERE NOT has_landed")


def _holds(old: DataType, given: DataType) -> bool:
    """Whether the column takes such values as they are."""
    new = column_type(DIALECT.type(given))
    if old.family is new.family is Family.TEXT:
        return not old.size or bool(new.size and new.size <= old.size)
    if {old.family, new.family} <= {Family.INTEGER, Family.DECIMAL}:
        return new.scale <= old.scale and _whole_digits(new) <= _whole_digits(old)
    has_finer_times = base_name(old.written) == base_name(new.written) and old.written.endswith("(9)")
    return given.family is Family.NULL or old.written == new.written or has_finer_times


def _whole_digits(number: DataType) -> int:
    return (number.size or 0) - number.scale if number.family is Family.DECIMAL else 38
