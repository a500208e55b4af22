"""A session on Redshift."""

import re
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager, nullcontext, suppress
from dataclasses import replace
from itertools import count
from typing import TYPE_CHECKING, Any

import psycopg2

from ursid.config import Connection
from ursid.errors import TransientError, UrsidError
from ursid.names import TableName
from ursid_worker.changes import Change, Merge, Replace, ReplaceView, ReplaceWhere, Scd2, SchemaChange
from ursid_worker.datatypes import DataType, Family
from ursid_worker.relations import Batch, Columns, Relation, Result, Row
from ursid_worker.warehouses.access import Access, Fence
from ursid_worker.warehouses.errors import QueryError
from ursid_worker.warehouses.postgres.direct_session import Session
from ursid_worker.warehouses.postgres.errors import translated
from ursid_worker.warehouses.postgres.options import schemas_in
from ursid_worker.warehouses.redshift import replacing
from ursid_worker.warehouses.redshift.dialect import DIALECT
from ursid_worker.warehouses.redshift.inspection import RedshiftInspector
from ursid_worker.warehouses.redshift.policies import refuse_to_miss_rows
from ursid_worker.warehouses.redshift.sessions import open_session
from ursid_worker.warehouses.sql_warehouse import SqlWarehouse

if TYPE_CHECKING:
    from ursid_worker.staging.arrow_file import ArrowFile

_SETTINGS = "SET timezone TO 'UTC'; SET datestyle TO 'ISO'; SET extra_float_digits TO 2"
# Redshift gives these the code of any internal error.
_CONFLICT = re.compile(r"Serializable isolation violation|concurrent transaction|tuple concurrently updated")
_LOCKS_PER_SCHEMA = 16
_ROLLBACK_SECONDS = 30


class Redshift(SqlWarehouse):
    dialect, driver_errors = DIALECT, (psycopg2.Error,)

    def __init__(self, connection: Connection, access: Access, session: Session) -> None:
        super().__init__(connection, access)
        self._session, self._is_committing = session, False
        session.annotated = access.annotated
        self._stage_names = map(DIALECT.spelling.staging_name, count())
        current, path = self.run(f"{_SETTINGS}; SELECT current_schema(), current_setting('search_path')").rows[0]
        own = [DIALECT.fold(each) for each in schemas_in(str(connection.fields.get("schema") or ""))]
        self.default_schema = own[0] if own else current or "public"
        self._path = [*own, "public"] if own else schemas_in(path)
        if own:
            self._set_path()

    def fetch(self, statement: str) -> Result:
        self._session.execute(statement)
        columns = [column.name for column in self._session.cursor.description or ()]
        return Result(columns, self._session.cursor.fetchall() if columns else [])

    def fetch_arrow(self, statement: str) -> Iterator[Any]:
        from ursid_worker.warehouses.postgres.reading import as_table

        yield from (as_table(batch, self._session.cursor) for batch in self._texts(statement))

    def batches(self, sql: str) -> Iterator[Batch]:
        from ursid_worker.warehouses.postgres.reading import as_shown

        self.record(sql)
        *earlier, last = self._admitted(sql)
        for statement in earlier:
            self.run(statement)
        with self.calling(last):
            yield from (as_shown(batch, self._session.cursor) for batch in self._texts(last))

    def _texts(self, statement: str) -> Iterator[Batch]:
        from ursid_worker.warehouses.postgres.reading import fetched_texts
        from ursid_worker.warehouses.redshift.reading import query_texts

        if DIALECT.statements(statement)[0].is_query:
            with nullcontext() if self.in_transaction() else self._committing():
                yield from query_texts(self._session, statement)
        elif (batch := fetched_texts(self._session, statement)).names:
            yield batch

    def cancel(self) -> None:
        self._session.cancel()

    def translated(self, error: Exception, statement: str) -> UrsidError:
        assert isinstance(error, psycopg2.Error)
        if _CONFLICT.search(str(error)):
            return TransientError(str(error).strip())
        if isinstance(found := translated(error, self._session.last_sent), QueryError) and "Disk Full" in str(error):
            found.is_obstacle = True
        return found

    def execute(self, sql: str) -> None:
        if self._is_committing and (alone := next((s for s in DIALECT.statements(sql) if s.needs_autocommit), None)):
            cause = f"Redshift cannot run this inside the write's transaction: {alone.text[:200]}"
            raise UrsidError(cause, "Move it to a hook. Instead of TRUNCATE, DELETE will do.")
        super().execute(sql)

    def committed_rows(self, sql: str) -> list[Row]:
        """Under SERIALIZABLE, two transactions that each read the receipts and then add one abort each other."""
        if not self.in_transaction():
            return self.rows(sql)
        with connect(self.connection, self.access) as other:
            return other.rows(sql)

    def trial(self, sql: str) -> list[Row] | None:
        return self.rows(sql)

    def in_transaction(self) -> bool:
        return self._session.in_transaction()

    def roll_back(self) -> None:
        with suppress(psycopg2.Error), self._session.connection.within(_ROLLBACK_SECONDS):
            self._session.execute("ROLLBACK")

    @contextmanager
    def transaction(self, table: TableName, fence: Fence | None = None) -> Iterator[None]:
        if not self.has(lock := _lock_for(table)):
            self.ensure_table(lock, {"unused": DataType(Family.BOOLEAN)}, ())
        with self._committing(lock):
            yield

    @contextmanager
    def turn(self, table: TableName) -> Iterator[None]:
        """It makes no table to lock, which would keep a schema from being dropped. Without one, no write has begun."""
        with self._committing(lock if self.has(lock := _lock_for(table)) else None):
            yield

    @contextmanager
    def _committing(self, lock: TableName | None = None) -> Iterator[None]:
        try:
            self.run("BEGIN")
            self._is_committing = True
            if lock:
                # First of all: the snapshot is taken at the first query, and must show the last holder's commit.
                self.housekeep(f"LOCK {DIALECT.table(lock)}")
            yield
            self.run("COMMIT")
        except BaseException:
            self.roll_back()
            raise
        finally:
            self._is_committing = False

    def create_schema(self, schema: TableName) -> None:
        super().create_schema(schema)
        if schema.schema in self._path:
            self._set_path()

    def prefer_schema(self, schema: str) -> None:
        self._path = [DIALECT.fold(schema), *self._path]
        self._set_path()

    def _set_path(self) -> None:
        """Redshift refuses a path with a schema that is missing."""
        known = {"$user", *(each.schema for each in self.inspector().schemas(""))}
        if path := [DIALECT.text(each) for each in self._path if each in known]:
            self.run(f"SET search_path TO {', '.join(path)}")

    def inspector(self) -> RedshiftInspector:
        return RedshiftInspector(self)

    def locate(self, table: TableName) -> TableName:
        if table.catalog and table.catalog.lower() != (database := self._session.connection.info.dbname).lower():
            raise UrsidError(f"`{table}` is not in the connection's database, `{database}`.", "Use another connection.")
        return super().locate(replace(table, catalog=""))

    def described(self, table: TableName) -> Relation:
        """One that this transaction knows to be there."""
        found = self.describe(table)
        assert found
        return found

    def with_whole_names(self, query: str) -> str:
        """Refuses a name in it that Redshift would cut."""
        for token in DIALECT.syntax.tokens(query):
            if token.kind == "name":
                DIALECT.name(token.unquoted)
        return query

    def stage_query(self, query: str) -> Relation:
        self.execute(DIALECT.spelling.staging(name := next(self._stage_names), self.with_whole_names(query)))
        return Relation(name, self.described(TableName(name)).columns)

    def stage_arrow(self, file: "ArrowFile") -> Relation:
        from ursid_worker.warehouses.redshift.loading import stage

        return stage(self, next(self._stage_names), file)

    def columns_of(self, query: str) -> Columns:
        return super().columns_of(replacing.as_a_query(query))

    def as_relation(self, query: str) -> Relation:
        return super().as_relation(replacing.as_a_query(query))

    def apply(self, table: TableName, change: Change) -> int | None:
        if isinstance(change, Replace):
            replacing.replace_table(self, table, change)
            return self.size_of(table)
        if isinstance(change, ReplaceView):
            replacing.replace_view(self, table, change.query)
            return None
        if isinstance(change, ReplaceWhere | Merge | Scd2):
            refuse_to_miss_rows(self, table)
        return super().apply(table, change)

    def alter_table(self, table: TableName, change: SchemaChange) -> None:
        if change.widened:
            replacing.widen(self, table, change.widened)
        super().alter_table(table, replace(change, widened={}))


def _lock_for(table: TableName) -> TableName:
    """An empty table beside it. To lock the table itself would hold its readers up, and it need not exist."""
    return replace(table, name=f"_ursid_lock_{zlib.crc32(table.name.encode()) % _LOCKS_PER_SCHEMA}")


@contextmanager
def connect(connection: Connection, access: Access) -> Iterator[Redshift]:
    with access.lease.time_limit(access.timeout):
        session = open_session(connection, access.lease)
    with closing(session):
        yield Redshift(connection, access, session)
