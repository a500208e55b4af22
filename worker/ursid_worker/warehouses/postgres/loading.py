"""A staged file into a Postgres table, by COPY."""

from typing import TYPE_CHECKING

from psycopg2 import errorcodes

from ursid.errors import UrsidError
from ursid.names import TableName
from ursid_worker.datatypes import Family
from ursid_worker.relations import Columns, Relation
from ursid_worker.staging.arrow_file import ArrowFile
from ursid_worker.warehouses.errors import QueryError
from ursid_worker.warehouses.postgres.copying import CopyStream, column_types, refuse_nul

if TYPE_CHECKING:
    from ursid_worker.warehouses.postgres.warehouse import Postgres

# Below this, deleting a table's rows takes too little time to be worth keeping its readers waiting.
_LARGE_BYTES = 50_000_000
_NOT_NOW = (errorcodes.LOCK_NOT_AVAILABLE, errorcodes.INSUFFICIENT_PRIVILEGE)


def load_new(db: "Postgres", name: str, file: ArrowFile, *, frozen: bool = False) -> Columns:
    """Creates the table, and returns its columns as the file has them."""
    types = column_types(file.schema)
    listed = ", ".join(f"{db.dialect.name(column)} {db.dialect.spell(kind)}" for column, kind in types.items())
    db.execute(db.creation(name, columns=f"({listed})"))
    _copy(db, name, file, frozen=frozen)
    return types


def load_as_it_is(db: "Postgres", table: TableName, file: ArrowFile, old: Relation | None, *, replace: bool) -> bool:
    name, types = db.dialect.table(table), column_types(file.schema)
    if any(kind.family is Family.NULL for kind in types.values()):
        return False
    if not old:
        load_new(db, name, file, frozen=True)
        return True
    # COPY passes over rules, and refuses row security and generated columns.
    plain = db.rows(
        f"SELECT pg_relation_size(oid) > {_LARGE_BYTES} AND NOT (relhastriggers OR relhassubclass)"
        " AND NOT EXISTS (SELECT FROM pg_publication WHERE NOT pubtruncate)"
        f" FROM pg_class WHERE oid = {db.dialect.text(name)}::regclass"
        " AND relkind = 'r' AND NOT (relhasrules OR relrowsecurity) AND NOT EXISTS"
        " (SELECT FROM pg_attribute WHERE attrelid = oid AND (attgenerated <> '' OR attidentity <> ''))"
    )
    wanted = [(column, db.dialect.spell(kind)) for column, kind in types.items()]
    if not plain or wanted != [(column, kind.written) for column, kind in old.columns.items()]:
        return False
    # Frozen rows show in every snapshot, so no reader finds the table empty. A table in use is not waited for.
    is_truncated = replace and plain[0][0] and db.attempt(f"LOCK {name} NOWAIT; TRUNCATE {name}", _NOT_NOW) is not None
    if replace and not is_truncated:
        db.check_emptying(table)
        db.execute(f"DELETE FROM {name}")
    _copy(db, name, file, frozen=is_truncated)
    return True


def _copy(db: "Postgres", name: str, file: ArrowFile, *, frozen: bool) -> None:
    stream = CopyStream(file)
    try:
        db.copy_in(f"COPY {name} FROM STDIN (FORMAT binary, FREEZE {frozen})", stream)
    except UrsidError as error:
        if stream.error:
            raise stream.error from None
        if isinstance(error, QueryError) and "0x00" in str(error):
            refuse_nul(file)
        raise
