"""A session on DuckDB."""

import re
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from itertools import count, pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Any

import duckdb

from ursid.config import Connection
from ursid.errors import TransientError, UrsidError
from ursid.names import TableName
from ursid.sqltext import STANDARD, edited
from ursid.statements import Effect, Statement
from ursid_worker.changes import Change, Replace, ReplaceView, SchemaChange
from ursid_worker.datatypes import in_microseconds, parse_type
from ursid_worker.relations import Batch, Layout, Relation, Result, Row
from ursid_worker.warehouses.access import Access, Fence
from ursid_worker.warehouses.duckdb.attachments import Attachments
from ursid_worker.warehouses.duckdb.census import Census
from ursid_worker.warehouses.duckdb.dialect import DIALECT
from ursid_worker.warehouses.duckdb.files import DuckDBFile, file_of, holding
from ursid_worker.warehouses.duckdb.inspection import DuckDBInspector
from ursid_worker.warehouses.duckdb.widening import widen_by_copying
from ursid_worker.warehouses.errors import QueryError
from ursid_worker.warehouses.warehouse import Warehouse

if TYPE_CHECKING:
    from ursid_worker.staging.arrow_file import ArrowFile

_WRITES_A_FILE = re.compile(r"\b(copy|export|attach)\b", re.IGNORECASE)
_LACKS_CODE = re.compile(r"Catalog Error: (?!Table with)|Binder Error: Catalog|.*Autoloading Error")
_ROWS_PER_BATCH = 65_536
_creating_schema = threading.Lock()


class DuckDB(Warehouse):
    dialect, default_schema = DIALECT, "main"

    def __init__(self, cursor: duckdb.DuckDBPyConnection, catalog: str, census: Census, access: Access) -> None:
        super().__init__(access)
        self._cursor, self._catalog, self._census = cursor, catalog, census
        self._stage_names = map(DIALECT.spelling.staging_name, count())
        settings = f"SET TimeZone = 'UTC'; SET file_search_path = {DIALECT.text(str(access.folder))}"
        self.housekeep(f"{settings}; SET enable_progress_bar = false")

    def send(self, sql: str) -> Result:
        with self._sending(sql) as sql:
            self._cursor.execute(sql)
            columns = [column[0] for column in self._cursor.description or ()]
            return Result(columns, self._cursor.fetchall() if columns else [])

    @contextmanager
    def _sending(self, sql: str) -> Iterator[str]:
        self.access.lease.check()
        self._census.notice(sql)
        try:
            yield (sql := self.access.annotated(_with_absolute_targets(sql, self.access.folder)))
        # An error among the later rows comes through Arrow, as an OSError.
        except (duckdb.Error, OSError) as error:
            raise self.translated(error, sql) from None

    def batches(self, sql: str, limit: int | None = None) -> Iterator[Batch]:
        from ursid_worker.warehouses.duckdb.reading import batches_of

        self.record(sql)
        with self._sending(sql) as sql:
            if (relation := self._cursor.sql(sql)) is not None:
                yield from batches_of(relation, limit)

    def _limited_batches(self, earlier: str, query: str, limit: int) -> Iterator[Batch]:
        # A subquery would rename columns whose names repeat.
        return self.batches(earlier + query, limit)

    def read_arrow(self, query: str, session: Sequence[str] = ()) -> Iterator[Any]:
        import pyarrow as pa

        with self.reading(query, session) as query, self._sending(query) as sent:
            self.record(query)
            reader: Any = self._cursor.sql(sent).to_arrow_reader(_ROWS_PER_BATCH)
            yield reader.schema.empty_table()
            yield from (pa.Table.from_batches([batch]) for batch in reader)

    def is_refused_write(self, error: QueryError) -> bool:
        return "read-only mode" in str(error)

    def roll_back(self) -> None:
        with suppress(duckdb.Error):
            self._cursor.execute("ROLLBACK")

    def trial(self, sql: str) -> list[Row] | None:
        return self.rows(sql)

    def in_transaction(self) -> bool:
        return len({self.rows("SELECT current_transaction_id()")[0] for _ in range(2)}) == 1

    def needs_autocommit(self, statement: Statement) -> bool:
        if statement.needs_autocommit:
            return True
        # One transaction can write to only one database.
        others = "SELECT lower(database_name) FROM duckdb_databases() WHERE NOT internal AND NOT readonly"
        attached = {name for (name,) in self.rows(others)} - {self._catalog.lower()}
        qualifiers = {name.unquoted.lower() for name, dot in pairwise(statement.tokens) if dot.text == "."}
        return bool(attached & qualifiers) and statement.effect is not Effect.SESSION

    def locate(self, table: TableName) -> TableName:
        # In full, since in `raw.duckdb` a bare `raw` could be the database or a schema.
        return TableName(table.name, table.schema or self.default_schema, table.catalog or self._catalog)

    def describe(self, table: TableName) -> Relation | None:
        return self._describe(self.dialect.table(table))

    def _describe(self, name: str) -> Relation | None:
        # A failed look-up through this call, unlike a failed query, leaves the transaction alive.
        try:
            found = self._cursor.table(name)
        except (duckdb.CatalogException, duckdb.BinderException):
            return None
        except duckdb.Error as error:
            raise self.translated(error, name) from None
        columns = {column: parse_type(str(kind)) for column, kind in zip(found.columns, found.types, strict=True)}
        return Relation(name, columns, is_view=found.type != "TABLE_RELATION")

    def ensure_schema(self, table: TableName) -> None:
        with _creating_schema:
            self.housekeep(f"CREATE SCHEMA IF NOT EXISTS {self.dialect.table(replace(table, name=''))}")

    def inspector(self) -> DuckDBInspector:
        return DuckDBInspector(self)

    def prefer_schema(self, schema: str) -> None:
        path = ",".join(self.dialect.table(TableName(each, self._catalog)) for each in (schema, "main"))
        self.housekeep(f"SET search_path = {DIALECT.text(path)}")

    def stage_query(self, query: str) -> Relation:
        self.execute(DIALECT.spelling.staging(name := next(self._stage_names), query))
        return self._staged(name)

    def stage_arrow(self, file: "ArrowFile") -> Relation:
        try:
            self._cursor.register(name := next(self._stage_names), file)
        except duckdb.Error as error:
            wide = [field.name for field in file.schema if "decimal256" in str(field.type)]
            cause = f"The column `{wide[0]}` needs more than the 38 digits that DuckDB has." if wide else str(error)
            raise UrsidError(cause, "Return it as text, or round it.") from None
        return self._staged(name)

    def _staged(self, name: str) -> Relation:
        return Relation(name, {row[0]: parse_type(row[1]) for row in self.rows(f"DESCRIBE {name}")})

    def apply(self, table: TableName, change: Change) -> int | None:
        if not isinstance(change, Replace | ReplaceView):
            return super().apply(table, change)
        is_view, name, old = isinstance(change, ReplaceView), self.dialect.table(table), self.describe(table)
        # A view that no longer binds cannot be described, and may have comments all the same.
        may_have_any = (is_view or old) and self._census.may_have_any(table.name, self.rows)
        attachments = Attachments.of(self, table) if may_have_any else Attachments(self, table, [])
        # A view that no longer binds cannot be described, but is still in the way.
        if not old or old.is_view:
            self.execute(f"DROP VIEW IF EXISTS {name}")
        elif is_view:
            self.execute(f"DROP TABLE {name}")
        (making,) = self.dialect.spelling.statements(name, change)
        self.record(making)
        made = self.rows(making)
        self._keep_readable(table, change.query if isinstance(change, ReplaceView) else None)
        attachments.restore(change.layout if isinstance(change, Replace) else Layout())
        return None if is_view else int(made[0][0])

    def alter_table(self, table: TableName, change: SchemaChange) -> None:
        super().alter_table(table, replace(change, widened={}))
        if change.widened and not widen_by_copying(self, table, change.widened):
            super().alter_table(table, replace(change, added={}))

    def binds(self, query: str) -> bool:
        """Whether all that it names is there. Unlike a query that fails, this leaves the transaction alive."""
        try:
            self._cursor.sql(query)
        except (duckdb.CatalogException, duckdb.BinderException):
            return False
        except duckdb.Error as error:
            raise self.translated(error, query) from None
        return True

    def _keep_readable(self, table: TableName, view_query: str | None) -> None:
        """Makes it a second time if it got a type that DuckDB 1.x cannot read, as `read_parquet` can give."""
        name, kind = self.dialect.table(table), "VIEW" if view_query else "TABLE"
        made, casts = self.describe(table), []
        for column, own in made.columns.items() if made else ():
            if (stored := DIALECT.stored(own)) is not own:
                value, coarse = DIALECT.name(column), in_microseconds(own)
                is_cut = DIALECT.differs(DIALECT.cast(DIALECT.cast(value, own, coarse), coarse, own), value, own)
                # A view's later rows may have nanoseconds.
                is_fine = kind == "VIEW" or self.rows(f"SELECT 1 FROM {name} WHERE {is_cut} LIMIT 1")
                casts.append(f"{DIALECT.cast(value, own, stored if is_fine else coarse)} AS {value}")
        if casts:
            rows = f"(\n{view_query}\n)" if view_query else name
            self.execute(f"CREATE OR REPLACE {kind} {name} AS SELECT * REPLACE ({', '.join(casts)}) FROM {rows}")

    def translated(self, error: Exception, sql: str) -> UrsidError:
        is_conflict = isinstance(error, duckdb.TransactionException) and "conflict" in str(error).lower()
        if is_conflict:
            return TransientError(str(error))
        refusal = QueryError(str(error), sql)
        refusal.is_obstacle = isinstance(
            error, duckdb.IOException | duckdb.OutOfMemoryException | duckdb.PermissionException
        )
        return refusal


class _OnAFile(DuckDB):
    def __init__(self, cursor: duckdb.DuckDBPyConnection, file: DuckDBFile, access: Access) -> None:
        super().__init__(cursor, file.catalog, file.census, access)
        self._table_locks = file.table_locks

    @contextmanager
    def transaction(self, table: TableName, fence: Fence | None = None) -> Iterator[None]:
        with holding(self._table_locks[str(table).lower()], self.access.lease), self.atomically():
            yield


class _InPlaceOfAFile(DuckDB):
    """An empty database, which turns to the file only for a macro, a type or an extension that it lacks."""

    def __init__(self, cursor: duckdb.DuckDBPyConnection, connection: Connection, access: Access) -> None:
        super().__init__(cursor, "memory", Census(), access)
        self._connection = replace(connection, written={**connection.written, "read_only": True})
        self.housekeep("SET enable_external_access = false")

    def read(self, query: str, session: Sequence[str] = (), limit: int | None = None) -> Iterator[Batch]:
        try:
            yield from super().read(query, session, limit)
        except QueryError as error:
            if not (_LACKS_CODE.match(str(error)) and Path(file_of(self._connection).path).is_file()):
                raise
            with connect(self._connection, replace(self.access, uses_no_tables=False)) as db:
                yield from db.read(query, session, limit)


def _with_absolute_targets(sql: str, folder: Path) -> str:
    """`file_search_path` covers reading only, and the working folder belongs to the whole process."""
    if not _WRITES_A_FILE.search(sql):
        return sql
    edits, verb = {}, ""
    for before, token in pairwise(STANDARD.tokens(sql)):
        verb = "" if before.text == ";" else verb or before.word
        is_target = verb in ("copy", "export", "attach") and before.word in ("to", "database", "attach", "exists")
        if is_target and token.text[0] == "'" and token.unquoted and not re.match(r"[/~]|.*[:=]", token.unquoted):
            edits[token] = DIALECT.text(str(folder / token.unquoted))
    return edited(sql, edits)


@contextmanager
def connect(connection: Connection, access: Access) -> Iterator[DuckDB]:
    file = file_of(connection)
    if access.uses_no_tables or (access.only_looks and not Path(file.path).exists()):
        with duckdb.connect(config={"temp_directory": ""}) as empty, access.lease.stoppable(empty.interrupt):
            if access.uses_no_tables:
                yield _InPlaceOfAFile(empty, connection, access)
            else:
                yield DuckDB(empty, "memory", Census(), access)
        return
    with file.session(connection, access) as cursor, access.lease.stoppable(cursor.interrupt):
        yield _OnAFile(cursor, file, access)
