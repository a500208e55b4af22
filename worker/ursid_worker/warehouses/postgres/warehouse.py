"""A session on Postgres."""

import re
from collections.abc import Generator, Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext, suppress
from itertools import count
from typing import TYPE_CHECKING, Any

import psycopg2
from psycopg2 import errorcodes

from ursid.config import Connection
from ursid.errors import UrsidError
from ursid.names import TableName
from ursid.statements import Effect
from ursid_worker.changes import AllRows, Change, Load, Replace, ReplaceView, ReplaceWhere, SchemaChange
from ursid_worker.datatypes import parse_type
from ursid_worker.relations import Batch, Layout, Relation, Result, Row
from ursid_worker.warehouses.access import Access, Fence
from ursid_worker.warehouses.errors import QueryError
from ursid_worker.warehouses.postgres import replacing, staging, swapping
from ursid_worker.warehouses.postgres.dialect import DIALECT
from ursid_worker.warehouses.postgres.direct_session import Session
from ursid_worker.warehouses.postgres.errors import PostgresError, translated
from ursid_worker.warehouses.postgres.inspection import PostgresInspector
from ursid_worker.warehouses.postgres.sessions import open_session
from ursid_worker.warehouses.postgres.swappable import is_large, is_swappable
from ursid_worker.warehouses.postgres.transactions import Transaction
from ursid_worker.warehouses.warehouse import Candidate, CommitProtocol, Warehouse

if TYPE_CHECKING:
    from ursid_worker.staging.arrow_file import ArrowFile

_WRITING = re.compile(r"data-modifying|INTO is not allowed")
_THERE_ALREADY = (errorcodes.DUPLICATE_SCHEMA, errorcodes.UNIQUE_VIOLATION)


class Postgres(Warehouse):
    dialect = DIALECT
    current_transaction: Transaction

    def __init__(self, session: Session, default_schema: str, access: Access) -> None:
        super().__init__(access)
        self._session, self.default_schema = session, default_schema
        session.annotated = access.annotated
        self._stage_names = map(DIALECT.spelling.staging_name, count())

    def send(self, sql: str) -> Result:
        self.access.lease.check()
        try:
            self._session.execute(sql, is_users=self.has_run_scripts)
            columns = [column.name for column in self._session.cursor.description or ()]
            return Result(columns, self._session.cursor.fetchall() if columns else [])
        except psycopg2.Error as error:
            raise translated(error, self._session.last_sent) from None

    def count_of(self, sql: str) -> int:
        """Runs a statement, and returns the number of rows that it wrote."""
        self.execute(sql)
        return int(self._session.cursor.rowcount)

    @property
    def notices(self) -> list[str]:
        return self._session.connection.notices

    def oid_of(self, name: str) -> str:
        """An expression, which is NULL if there is no such relation."""
        return f"to_regclass({self.dialect.text(name)})"

    def batches(self, sql: str) -> Iterator[Batch]:
        from ursid_worker.warehouses.postgres.reading import as_shown

        with closing(self._texts(sql)) as batches:
            yield from (as_shown(batch, self._session.cursor) for batch in batches)

    def read_arrow(self, query: str, session: Sequence[str] = ()) -> Iterator[Any]:
        from ursid_worker.warehouses.postgres.reading import as_table

        with self.reading(query, session) as query, closing(self._texts(query)) as batches:
            yield from (as_table(batch, self._session.cursor) for batch in batches)

    def _texts(self, sql: str) -> Generator[Batch, None, None]:
        from ursid_worker.warehouses.postgres.reading import query_texts, script_texts

        self.record(sql)
        *earlier, last = self.dialect.statements(sql)
        if not last.is_query:
            yield from script_texts(self._session, sql)
            return
        # Statements that are sent together are one transaction, unless they say otherwise.
        says_otherwise = any(each.effect is Effect.TRANSACTION for each in earlier)
        with nullcontext() if says_otherwise else self._in_some_transaction():
            if earlier:
                self.housekeep(sql[: last.start])
            with self._in_some_transaction():
                yield from query_texts(self._session, last.text)

    def _in_some_transaction(self) -> AbstractContextManager[None]:
        return nullcontext() if self.in_transaction() else self.atomically()

    def is_refused_write(self, error: QueryError) -> bool:
        is_refused = isinstance(error, PostgresError) and error.code == errorcodes.READ_ONLY_SQL_TRANSACTION
        return is_refused or bool(_WRITING.search(str(error)))

    def roll_back(self) -> None:
        with suppress(psycopg2.Error):
            self._session.execute("ROLLBACK")

    def attempt(self, sql: str, tolerated: tuple[str, ...]) -> list[Row] | None:
        """The rows, or None after an error whose code begins with one of those."""
        try:
            return self.rows(f"SAVEPOINT attempt;\n{sql}")
        except PostgresError as error:
            if not error.code.startswith(tolerated):
                raise
            self.housekeep("ROLLBACK TO attempt")
            return None

    def attempt_change(self, sql: str, tolerated: tuple[str, ...]) -> bool:
        """An `attempt` that is recorded. Says whether it worked."""
        self.record(sql)
        return self.attempt(sql, tolerated) is not None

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
        return self.describe_sql(self.dialect.table(table))

    def has(self, table: TableName) -> bool:
        return self.rows(f"SELECT {self.oid_of(self.dialect.table(table))}") != [(None,)]

    def describe_sql(self, name: str) -> Relation | None:
        rows = self.rows(
            "SELECT relkind, attname, format_type(atttypid, atttypmod) FROM pg_class"
            " LEFT JOIN pg_attribute ON attrelid = oid AND attnum > 0 AND NOT attisdropped"
            f" WHERE oid = {self.oid_of(name)} ORDER BY attnum"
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
            raise translated(error, self._session.last_sent) from None

    @contextmanager
    def transaction(self, table: TableName, fence: Fence | None = None) -> Iterator[None]:
        self.current_transaction = transaction = Transaction(self, table, fence)
        try:
            transaction.begin()
            yield
            self.housekeep("COMMIT")
        except BaseException:
            with suppress(psycopg2.Error):
                for statement in transaction.undoing:
                    self._session.execute(statement)
            raise

    def next_stage(self) -> str:
        return next(self._stage_names)

    def stage_query(self, query: str) -> Relation:
        return staging.analyzed(self, staging.create_from(self, self.next_stage(), query)[0])

    def select_ahead(self, place: TableName, query: str, target: TableName) -> int | None:
        return staging.select_ahead(self, place, query, target)

    def stage_arrow(self, file: "ArrowFile") -> Relation:
        from ursid_worker.warehouses.postgres.loading import stage

        return stage(self, file)

    def takes_as_it_is(self, table: TableName, file: "ArrowFile", old: Relation | None) -> bool:
        from ursid_worker.warehouses.postgres.loading import takes_as_it_is

        return takes_as_it_is(self, table, file, old)

    def protocol_for(
        self, table: TableName, *, rebuilt_as: Layout | None, has_later_statements: bool
    ) -> CommitProtocol:
        # After a swap, readers would wait for those statements. Where keys or indexes are dropped, they wait anyhow.
        may_swap = rebuilt_as and (rebuilt_as.expects_less or not has_later_statements)
        is_swapped = may_swap and is_large(self, table) and is_swappable(self, table)
        return CommitProtocol.SWAP if is_swapped else CommitProtocol.TRANSACTION

    def build_candidate(self, table: TableName, change: Replace | Load, *, stands_alone: bool) -> Candidate:
        return swapping.build_candidate(self, table, change, stands_alone)

    def apply(self, table: TableName, change: Change) -> int | None:
        match change:
            case Replace():
                return replacing.replace_table(self, table, change)
            case ReplaceView():
                replacing.replace_view(self, table, change.query)
                return None
            case Load():
                from ursid_worker.warehouses.postgres.loading import load

                load(self, table, change)
                return None
            case ReplaceWhere(where=AllRows()):
                replacing.make_deletable(self, table)
        return super().apply(table, change)

    def alter_table(self, table: TableName, change: SchemaChange) -> None:
        replacing.alter_table(self, table, change)

    def copy_in(self, sql: str, stream: Any) -> int:
        self.record(sql)
        try:
            self._session.cursor.copy_expert(sql := self.access.annotated(sql), stream)
        except psycopg2.Error as error:
            raise translated(error, sql) from None
        return int(self._session.cursor.rowcount)

    def run_script(self, texts: Sequence[str]) -> None:
        # Two scripts that create one schema at the same moment would fail, IF NOT EXISTS or not.
        for statement in (each for text in texts for each in self.dialect.statements(text)):
            if statement.opening.startswith("create schema if not exists ") and len(statement.tokens) == 6:
                name = statement.tokens[-1]
                self.ensure_schema(
                    TableName("", name.unquoted if name.text[0] == '"' else self.dialect.fold(name.text))
                )
        super().run_script(texts)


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
