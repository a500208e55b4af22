"""A warehouse whose driver takes one statement at a time, and that is asked everything in SQL."""

from abc import abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from dataclasses import replace
from typing import Any

from ursid.config import Connection
from ursid.errors import UrsidError
from ursid.names import TableName
from ursid.statements import Statement
from ursid_worker.relations import Batch, Columns, Relation, Result, Row
from ursid_worker.warehouses.access import Access, Fence
from ursid_worker.warehouses.errors import QueryError
from ursid_worker.warehouses.information_schema import InformationSchema
from ursid_worker.warehouses.warehouse import Warehouse

_RIVAL_SECONDS = 0.5


class SqlWarehouse(Warehouse):
    # The connection's own. None where a name has two parts at most.
    default_catalog: str | None = None
    begin_reading = ""
    # Begins a transaction that can write. Empty where each statement commits by itself.
    begin_writing = ""
    # What `translated` takes.
    driver_errors: tuple[type[Exception], ...]

    def __init__(self, connection: Connection, access: Access) -> None:
        super().__init__(access)
        self.connection, self._ignores_the_lease = connection, False

    @abstractmethod
    def fetch(self, statement: str) -> Result:
        """Sends one statement. Others use `run`."""

    @abstractmethod
    def fetch_arrow(self, statement: str) -> Iterator[Any]:
        """The same as Arrow tables, as they come: at least one, unless the statement gives no columns."""

    @abstractmethod
    def cancel(self) -> None:
        """Stops the statement that is running. It is called from another thread, until that has ended."""

    @abstractmethod
    def translated(self, error: Exception, statement: str) -> UrsidError:
        """A `TransientError` if the same statement may succeed later, and else a `QueryError`."""

    @contextmanager
    def calling(self, statement: str) -> Iterator[None]:
        """For each use of the driver."""
        try:
            with nullcontext() if self._ignores_the_lease else self.access.lease.stoppable(self.cancel):
                yield
        except self.driver_errors as error:
            if not self._ignores_the_lease:
                self.access.lease.check()
            # The error's line numbers count the annotation too.
            raise self.translated(error, self.access.annotated(statement)) from None

    @contextmanager
    def regardless(self) -> Iterator[None]:
        """For the few quick statements that are to run even after a cancel."""
        before, self._ignores_the_lease = self._ignores_the_lease, True
        try:
            yield
        finally:
            self._ignores_the_lease = before

    def run(self, statement: str) -> Result:
        with self.calling(statement):
            return self.fetch(statement)

    def send(self, sql: str) -> Result:
        results = [self.run(each) for each in self._admitted(sql)]
        return results[-1] if results else Result([], [])

    def _admitted(self, sql: str) -> list[str]:
        self._refuse_if_read_only(found := self.dialect.statements(sql))
        # A comment before the first word can be a hint or a tag.
        return [sql[: each.span.end] if not at else each.text for at, each in enumerate(found)]

    def _refuse_if_read_only(self, statements: Iterable[Statement]) -> None:
        if self.connection.fields.get("read_only") and (writing := next(filter(self.writes, statements), None)):
            error = QueryError(f"The connection `{self.connection.name}` is `read_only`.", writing.text)
            error.is_obstacle = True
            raise error

    def writes(self, statement: Statement) -> bool:
        """Whether a `read_only` connection must refuse it."""
        return statement.may_write and not statement.opening.startswith(("show ", "describe ", "desc ", "rollback"))

    def transaction(self, table: TableName, fence: Fence | None = None) -> AbstractContextManager[None]:
        return self.atomically(self.begin_writing) if self.begin_writing else nullcontext()

    def roll_back(self) -> None:
        try:
            with self.regardless():
                self.housekeep("ROLLBACK")
        except UrsidError:
            # The next DDL, such as the drop of a scratch table, would commit half a write.
            self.abandon()

    def abandon(self) -> None:
        """Makes sure that the session sends nothing more. Needed where `roll_back` is this one."""
        raise NotImplementedError

    def _arrow_tables(self, sql: str) -> Iterator[Any]:
        self.record(sql)
        *earlier, last = self._admitted(sql)
        for statement in earlier:
            self.run(statement)
        with self.calling(last):
            yield from self.fetch_arrow(last)

    def batches(self, sql: str) -> Iterator[Batch]:
        from ursid_worker.staging.arrow_types import from_arrow
        from ursid_worker.staging.casting import convert

        for table in self._arrow_tables(sql):
            kinds = [from_arrow(field.type) for field in table.schema]
            columns = (column.combine_chunks() for column in table.columns)
            yield Batch(table.schema.names, kinds, list(map(convert, columns, kinds)))

    def read_arrow(self, query: str, session: Sequence[str] = ()) -> Iterator[Any]:
        with self.reading(query, session) as text:
            yield from self._arrow_tables(text)

    def trial(self, sql: str) -> list[Row] | None:
        with suppress(QueryError):
            return self.rows(sql)
        return None

    def inspector(self) -> InformationSchema:
        return InformationSchema(self)

    def locate(self, table: TableName) -> TableName:
        if table.catalog and self.default_catalog is None:
            raise UrsidError(f"`{table}` has three parts.", "Here a name is table or database.table.")
        located = TableName(
            table.name, table.schema or self.default_schema, table.catalog or self.default_catalog or ""
        )
        if not located.schema:
            raise UrsidError(f"`{table}` names no schema, and the connection has none.", "Write schema.table.")
        return TableName(*map(self.dialect.fold, (located.name, located.schema, located.catalog)))

    def describe(self, table: TableName) -> Relation | None:
        return self.inspector().describe(table)

    def has(self, table: TableName) -> bool:
        return bool(self.inspector().kind_of(table))

    def present_among(self, tables: Sequence[TableName]) -> list[TableName]:
        names = {name for name, _ in self.inspector().contents(replace(tables[0], name=""))} if tables else set()
        return [each for each in tables if each.name in names]

    def ensure_table(self, table: TableName, columns: Columns, key: Sequence[str]) -> None:
        try:
            super().ensure_table(table, columns, key)
        except QueryError as error:
            if error.is_obstacle:
                raise
            # Of two sessions that make it at once, one can fail in spite of IF NOT EXISTS.
            self.access.lease.sleep(_RIVAL_SECONDS)
            super().ensure_table(table, columns, key)

    def ensure_schema(self, table: TableName) -> None:
        # To ask first spares a role the right to create schemas.
        if not self.inspector().has_schema(schema := replace(table, name="")):
            try:
                self.create_schema(schema)
            except QueryError:
                if not self.inspector().has_schema(schema):
                    raise

    def create_schema(self, schema: TableName) -> None:
        self.housekeep(f"CREATE SCHEMA IF NOT EXISTS {self.dialect.table(schema)}")
