"""A staged file into a Postgres table, by COPY."""

from typing import TYPE_CHECKING

from ursid.errors import UrsidError
from ursid.names import TableName
from ursid_worker.changes import Load
from ursid_worker.datatypes import Family
from ursid_worker.relations import Relation
from ursid_worker.staging.arrow_file import ArrowFile
from ursid_worker.warehouses.errors import QueryError
from ursid_worker.warehouses.postgres.copying import CopyStream, column_types, refuse_nul
from ursid_worker.warehouses.postgres.replacing import empty
from ursid_worker.warehouses.postgres.staging import analyzed

if TYPE_CHECKING:
    from ursid_worker.warehouses.postgres.warehouse import Postgres


def load_new(db: "Postgres", name: str, file: ArrowFile, *, frozen: bool = False, options: str = "") -> int:
    """Creates the table, and returns the number of its rows."""
    types = column_types(file.schema)
    listed = ", ".join(f"{db.dialect.name(column)} {db.dialect.spell(kind)}" for column, kind in types.items())
    kind, options = ("TEMP TABLE", " ON COMMIT DROP") if name.startswith("pg_temp.") else ("TABLE", options)
    db.execute(f"CREATE {kind} {name} ({listed}){options}")
    return _copy(db, name, file, frozen=frozen)


def stage(db: "Postgres", file: ArrowFile) -> Relation:
    load_new(db, name := db.next_stage(), file)
    staged = db.describe_sql(name)
    assert staged
    untyped = {column: kind for column, kind in column_types(file.schema).items() if kind.family is Family.NULL}
    return analyzed(db, Relation(name, staged.columns | untyped))


def takes_as_it_is(db: "Postgres", table: TableName, file: ArrowFile, old: Relation | None) -> bool:
    types = column_types(file.schema)
    if any(kind.family is Family.NULL for kind in types.values()):
        return False
    if not old:
        return True
    wanted = [(column, db.dialect.spell(kind)) for column, kind in types.items()]
    # COPY passes over rules, and refuses row security and generated columns.
    return wanted == [(column, kind.written) for column, kind in old.columns.items()] and bool(
        db.rows(
            f"SELECT 1 FROM pg_class WHERE oid = {db.dialect.text(db.dialect.table(table))}::regclass"
            " AND relkind = 'r' AND NOT (relhasrules OR relrowsecurity) AND NOT EXISTS"
            " (SELECT FROM pg_attribute WHERE attrelid = oid AND (attgenerated <> '' OR attidentity <> ''))"
        )
    )


def load(db: "Postgres", table: TableName, change: Load) -> None:
    name = db.dialect.table(table)
    if not db.has(table):
        load_new(db, name, change.file, frozen=True)
        return
    if change.replaces:
        empty(db, table, change.layout)
    _copy(db, name, change.file, frozen=False)


def _copy(db: "Postgres", name: str, file: ArrowFile, *, frozen: bool) -> int:
    stream = CopyStream(file)
    try:
        return db.copy_in(f"COPY {name} FROM STDIN (FORMAT binary, FREEZE {frozen})", stream)
    except UrsidError as error:
        if stream.error:
            raise stream.error from None
        if isinstance(error, QueryError) and "0x00" in str(error):
            refuse_nul(file)
        raise
