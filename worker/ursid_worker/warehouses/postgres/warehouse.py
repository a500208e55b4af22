"""A session on Postgres."""

import hashlib
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from itertools import count
from typing import TYPE_CHECKING, Any

import psycopg2
from psycopg2 import errorcodes

from ursid.config import Connection
from ursid.errors import TransientError, UrsidError
from ursid.names import TableName
from ursid_worker.changes import AllRows, Change, Load, Replace, ReplaceView, ReplaceWhere, SchemaChange
from ursid_worker.datatypes import Family, parse_type
from ursid_worker.relations import Columns, Relation, Result, Row
from ursid_worker.warehouses.access import Access, Fence
from ursid_worker.warehouses.errors import NotReadOnly, QueryError
from ursid_worker.warehouses.postgres.dependents import grants_on, views_set_aside
from ursid_worker.warehouses.postgres.dialect import DIALECT, MAX_NAME_BYTES, too_long
from ursid_worker.warehouses.postgres.direct_session import Session
from ursid_worker.warehouses.postgres.inspection import PostgresInspector
from ursid_worker.warehouses.postgres.sessions import open_session
from ursid_worker.warehouses.warehouse import Warehouse

if TYPE_CHECKING:
    from ursid_worker.staging.arrow_file import ArrowFile

# The classes of error after which the same transaction may succeed: connection, deadlock, shutdown.
_PASSING = ("08", "40", "57P", errorcodes.IDLE_IN_TRANSACTION_SESSION_TIMEOUT)
# For a run without leases, whose client may still be cut off from a server that does not notice.
_LONGEST_IDLE_SECONDS = 300
_WRITING = re.compile(r"data-modifying|INTO is not allowed")
_THERE_ALREADY = (errorcodes.DUPLICATE_SCHEMA, errorcodes.UNIQUE_VIOLATION)
_VIEW_IN_THE_WAY = (
    errorcodes.DEPENDENT_OBJECTS_STILL_EXIST,
    errorcodes.FEATURE_NOT_SUPPORTED,
    errorcodes.INVALID_TABLE_DEFINITION,
)


class PostgresError(QueryError):
    def __init__(self, error: psycopg2.Error, sql: str) -> None:
        super().__init__(str(error), sql)
        self.code = error.pgcode or ""


def _translated(error: psycopg2.Error, sql: str) -> UrsidError:
    is_cut_off = isinstance(error, psycopg2.OperationalError | psycopg2.InterfaceError)
    may_pass = error.pgcode.startswith(_PASSING) if error.pgcode else is_cut_off
    return TransientError(str(error).strip()) if may_pass else PostgresError(error, sql)


class Postgres(Warehouse):
    dialect = DIALECT

    def __init__(self, session: Session, default_schema: str, access: Access) -> None:
        super().__init__(access)
        self._session, self.default_schema = session, default_schema
        self._stage_names = map(DIALECT.spelling.staging_name, count())

    def query(self, sql: str) -> Result:
        self.access.lease.check()
        try:
            self._session.execute(sql, is_users=self.has_run_scripts)
            columns = [column.name for column in self._session.cursor.description or ()]
            return Result(columns, self._session.cursor.fetchall() if columns else [])
        except psycopg2.Error as error:
            raise _translated(error, self._session.last_sent) from None

    def read_arrow(self, query: str, session: Sequence[str] = ()) -> Iterator[Any]:
        from ursid_worker.warehouses.postgres.reading import fetch_tables

        query = self.require_one_query(query)
        self.run_script(session)
        try:
            self._session.execute(f"BEGIN READ ONLY; SET LOCAL DateStyle = ISO; DECLARE reading CURSOR FOR\n{query}")
            yield from fetch_tables(self._session.connection, "reading", self.access.lease)
        except psycopg2.Error as error:
            writes = error.pgcode == errorcodes.READ_ONLY_SQL_TRANSACTION or _WRITING.search(str(error))
            raise NotReadOnly() if writes else _translated(error, query) from None
        finally:
            with suppress(psycopg2.Error):
                self._session.execute("ROLLBACK")

    def attempt(self, sql: str, tolerated: tuple[str, ...]) -> list[Row] | None:
        """The rows, or None after an error whose code begins with one of those."""
        try:
            return self.rows(f"SAVEPOINT attempt;\n{sql}")
        except PostgresError as error:
            if not error.code.startswith(tolerated):
                raise
            self.execute("ROLLBACK TO attempt")
            return None

    def trial(self, sql: str) -> list[Row] | None:
        return self.attempt(sql, ("22", "23", errorcodes.CANNOT_COERCE, errorcodes.UNDEFINED_FUNCTION, "0A"))

    def in_transaction(self) -> bool:
        return self._session.in_transaction()

    def locate(self, table: TableName) -> TableName:
        if table.catalog and table.catalog.lower() != (database := self._session.connection.info.dbname).lower():
            raise UrsidError(f"`{table}` is not in the connection's database, `{database}`.", "Use another connection.")
        exact = TableName(table.name, table.schema or self.default_schema)
        folded = TableName(self.dialect.fold(exact.name), self.dialect.fold(table.schema) or self.default_schema)
        return exact if exact == folded or self.describe(exact) else folded

    def describe(self, table: TableName) -> Relation | None:
        return self._describe(self.dialect.table(table))

    def has(self, table: TableName) -> bool:
        return self.rows(f"SELECT to_regclass({self.dialect.text(self.dialect.table(table))})") != [(None,)]

    def _describe(self, name: str) -> Relation | None:
        rows = self.rows(
            "SELECT relkind, attname, format_type(atttypid, atttypmod) FROM pg_class"
            " LEFT JOIN pg_attribute ON attrelid = oid AND attnum > 0 AND NOT attisdropped"
            f" WHERE oid = to_regclass({self.dialect.text(name)}) ORDER BY attnum"
        )
        columns = {column: parse_type(kind) for _, column, kind in rows if column}
        return Relation(name, columns, is_view=rows[0][0] == "v") if rows else None

    def ensure_schema(self, table: TableName) -> None:
        # IF NOT EXISTS fails for a role that may not create schemas, even when the schema is there.
        if not self.rows(f"SELECT 1 FROM pg_namespace WHERE nspname = {self.dialect.text(table.schema)}"):
            with nullcontext() if self.in_transaction() else self.transaction(TableName("", table.schema)):
                self.attempt(f"CREATE SCHEMA {self.dialect.name(table.schema)}", _THERE_ALREADY)

    def inspector(self) -> PostgresInspector:
        return PostgresInspector(self)

    def prefer_schema(self, schema: str) -> None:
        try:
            self._session.prefer_schema(schema)
        except psycopg2.Error as error:
            raise _translated(error, self._session.last_sent) from None

    @contextmanager
    def transaction(self, table: TableName, fence: Fence | None = None) -> Iterator[None]:
        key = int.from_bytes(hashlib.sha256(f"ursid {table}".encode()).digest()[:8], signed=True)
        try:
            # Under any stricter level, what the lock's last holder wrote would not be seen.
            begin = ["BEGIN ISOLATION LEVEL READ COMMITTED", *self._against_frozen_holders(fence)]
            if not self.rows("; ".join([*begin, f"SELECT pg_try_advisory_xact_lock({key})"]))[0][0]:
                self._end_earlier_attempts(fence)
                self.execute(f"SELECT pg_advisory_xact_lock({key})")
            yield
            self.execute("COMMIT")
        except BaseException:
            with suppress(psycopg2.Error):
                self._session.execute("ROLLBACK")
            raise

    def _against_frozen_holders(self, fence: Fence | None) -> Iterator[str]:
        """A worker that freezes inside this transaction must not keep the lock for ever."""
        seconds = 4 * self.access.lease.seconds if self.access.lease.seconds else _LONGEST_IDLE_SECONDS
        yield f"SET LOCAL idle_in_transaction_session_timeout = {int(seconds * 1000)}"
        if fence:
            yield f"SET LOCAL application_name = 'ursid {fence.own}'"

    def _end_earlier_attempts(self, fence: Fence | None) -> None:
        if fence:
            # Only the attempt that holds the lease may do this to the others.
            self.access.lease.confirm()
            others = f"application_name = 'ursid {fence.own}' AND pid <> pg_backend_pid()"
            self.attempt(f"SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE {others}", ("42501",))

    def _create_from(self, name: str, query: str, kind: str = "TABLE") -> tuple[Relation, int]:
        self._session.connection.notices.clear()
        is_staging = name.startswith("pg_temp.")
        self.execute(DIALECT.spelling.staging(name, query) if is_staging else f"CREATE {kind} {name} AS\n{query}")
        size, created = self._session.cursor.rowcount, self._describe(name)
        assert created
        # Postgres cuts a long name and only says so in passing.
        for notice in self._session.connection.notices:
            for whole in re.findall(r'"([^"]{16,})"', notice):
                if whole.encode()[:MAX_NAME_BYTES].decode(errors="ignore") in created.columns.keys() - {whole}:
                    raise too_long(whole)
        return created, size

    def stage_query(self, query: str) -> Relation:
        staged, _ = self._create_from(next(self._stage_names), query)
        return self._analyzed(staged)

    def select_ahead(self, place: TableName, query: str, target: TableName) -> int | None:
        name, text = self.dialect.table(place), self.dialect.text
        self.execute(f"DROP TABLE IF EXISTS {name}; SAVEPOINT ahead")
        _, size = self._create_from(name, query, "UNLOGGED TABLE")
        # Its locks show what it did through functions and views too.
        if self.rows(
            "SELECT 1 FROM pg_locks JOIN pg_class ON oid = relation WHERE pid = pg_backend_pid()"
            f" AND (oid = to_regclass({text(self.dialect.table(target))}) OR mode = 'RowExclusiveLock'"
            " AND relkind IN ('r', 'p', 'f', 'S') AND relnamespace <> 'pg_catalog'::regnamespace"
            f" AND oid <> to_regclass({text(name)}))"
        ):
            self.execute("ROLLBACK TO ahead")
            return None
        return size

    def stage_arrow(self, file: "ArrowFile") -> Relation:
        from ursid_worker.warehouses.postgres.loading import load_new

        types = load_new(self, name := next(self._stage_names), file)
        staged = self._describe(name)
        assert staged
        untyped = {column: kind for column, kind in types.items() if kind.family is Family.NULL}
        return self._analyzed(Relation(name, staged.columns | untyped))

    def takes_as_it_is(self, table: TableName, file: "ArrowFile", old: Relation | None) -> bool:
        from ursid_worker.warehouses.postgres.loading import takes_as_it_is

        return takes_as_it_is(self, table, file, old)

    def apply(self, table: TableName, change: Change) -> int | None:
        match change:
            case Replace():
                return self._replace_table(table, change)
            case ReplaceView():
                self._replace_view(table, change.query)
                return None
            case Load():
                from ursid_worker.warehouses.postgres.loading import load

                load(self, table, change)
                return None
            case ReplaceWhere(where=AllRows()):
                self.check_emptying(table)
        return super().apply(table, change)

    def copy_in(self, sql: str, stream: Any) -> None:
        try:
            self._session.cursor.copy_expert(sql, stream)
        except psycopg2.Error as error:
            raise _translated(error, sql) from None

    def _analyzed(self, staged: Relation) -> Relation:
        """Nothing else gathers statistics on a temporary table, and the planner needs at least its size."""
        first = next(iter(staged.columns), None)
        self.execute(f"ANALYZE {staged.sql}" + (f" ({self.dialect.name(first)})" if first else ""))
        return staged

    def _replace_table(self, table: TableName, change: Replace) -> int:
        query, layout, staged = DIALECT.spelling.query_of(change), change.layout, not isinstance(change.rows, str)
        name, old = self.dialect.table(table), self.describe(table)
        if not old:
            return self._create_from(name, query)[1]
        result, _ = self._create_from(next(self._stage_names), f"{query}\nWITH NO DATA" if staged else query)
        rows = query if staged else f"TABLE {result.sql}"
        if old.is_view or layout.bare:
            with self._remaking(name):
                self.execute(f"DROP {'VIEW' if old.is_view else 'TABLE'} {name}")
                return self._create_from(name, rows)[1]
        # The rows are replaced in place, which keeps views, grants and indexes. After TRUNCATE and INSERT, a reader
        # with an older snapshot would find the table empty.
        self.check_emptying(table)
        self.execute(DIALECT.spelling.emptying(name))
        if not (changes := self._reshaping(old.columns, result.columns)):
            return self._insert(name, rows)
        grants = grants_on(self, name, columns_only=True)
        with self._altered(name, changes):
            grants.restore(result.columns)
            return self._insert(name, rows)

    def check_emptying(self, table: TableName) -> None:
        name = self.dialect.text(self.dialect.table(table))
        cascading = f"confrelid = {name}::regclass AND conrelid <> confrelid AND confdeltype IN ('c', 'n', 'd')"
        for constraint, other in self.rows(f"SELECT conname, conrelid::regclass FROM pg_constraint WHERE {cascading}"):
            cause = f"Replacing the rows of {table} would change {other}, through its foreign key {constraint}."
            raise UrsidError(cause, "Use the strategy `merge`, or take ON DELETE off that key.")

    def run_script(self, texts: Sequence[str]) -> None:
        # Two scripts that create one schema at the same moment would fail, IF NOT EXISTS or not.
        for statement in (each for text in texts for each in self.dialect.statements(text)):
            if statement.opening.startswith("create schema if not exists ") and len(statement.tokens) == 6:
                name = statement.tokens[-1]
                self.ensure_schema(
                    TableName("", name.unquoted if name.text[0] == '"' else self.dialect.fold(name.text))
                )
        super().run_script(texts)

    def _insert(self, name: str, rows: str) -> int:
        self.execute(DIALECT.spelling.filling(name, rows))
        return int(self._session.cursor.rowcount)

    def _reshaping(self, old: Columns, new: Columns) -> list[str]:
        """Changes that give an empty table exactly the new columns, in their order."""
        kept, places = {}, {name: place for place, name in enumerate(old)}
        last = -1
        for name in new:
            if places.get(name, -1) <= last:
                break
            kept[name], last = new[name], places[name]
        quote = self.dialect.name
        return [
            *(f"DROP COLUMN {quote(name)}" for name in old if name not in kept),
            *(
                f"ALTER COLUMN {quote(name)} TYPE {kind.written} USING NULL"
                for name, kind in kept.items()
                if kind.written != old[name].written
            ),
            *(f"ADD COLUMN {quote(name)} {kind.written}" for name, kind in new.items() if name not in kept),
        ]

    def alter_table(self, table: TableName, change: SchemaChange) -> None:
        with self._altered(self.dialect.table(table), DIALECT.spelling.alterations(change)):
            pass

    @contextmanager
    def _altered(self, name: str, changes: Sequence[str]) -> Iterator[None]:
        """Views that were in the way come back after the block, so a materialized one sees what the block wrote."""
        if self.attempt(sql := f"ALTER TABLE {name} {', '.join(changes)}", _VIEW_IN_THE_WAY) is not None:
            yield
            return
        with views_set_aside(self, name):
            self.execute(sql)
            yield

    def _replace_view(self, table: TableName, query: str) -> None:
        name, old = self.dialect.table(table), self.describe(table)
        create = f"CREATE OR REPLACE VIEW {name} AS\n{query}"
        if not old:
            self.execute(create)
        elif not old.is_view or self.attempt(create, _VIEW_IN_THE_WAY) is None:
            with self._remaking(name):
                self.execute(f"DROP {'VIEW' if old.is_view else 'TABLE'} {name}")
                self.execute(create)

    @contextmanager
    def _remaking(self, name: str) -> Iterator[None]:
        """For a block that drops a relation and creates it again."""
        grants = grants_on(self, name)
        with views_set_aside(self, name):
            yield
            remade = self._describe(name)
            grants.restore(remade.columns if remade else {})


@contextmanager
def connect(connection: Connection, access: Access) -> Iterator[Postgres]:
    with access.lease.time_limit(access.timeout):
        session, default_schema = open_session(connection, access.lease)
    db, is_reusable = Postgres(session, default_schema, access), False
    try:
        with access.lease.stoppable(session.cancel):
            yield db
        is_reusable = not db.has_run_scripts
    finally:
        (session.give_back if is_reusable else session.close)()
