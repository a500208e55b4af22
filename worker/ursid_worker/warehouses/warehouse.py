"""The seam between the write path, which says what to do, and a warehouse, which knows how."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from datetime import datetime
from enum import Enum, auto
from itertools import groupby
from typing import TYPE_CHECKING, Any, NamedTuple

from ursid.errors import UrsidError
from ursid.names import TableName
from ursid.statements import Statement
from ursid_worker.changes import Change, Load, Replace, SchemaChange
from ursid_worker.datatypes import INSTANT
from ursid_worker.relations import Batch, Columns, Layout, Relation, Result, Row
from ursid_worker.warehouses.access import Access, Fence
from ursid_worker.warehouses.dialect import Dialect
from ursid_worker.warehouses.errors import NotReadOnly, QueryError
from ursid_worker.warehouses.publisher import Publisher
from ursid_worker.warehouses.spelling import Spelling

if TYPE_CHECKING:
    from ursid_worker.staging.arrow_file import ArrowFile
    from ursid_worker.warehouses.inspection import Inspector
    from ursid_worker.warehouses.intents import Intent

_TABLES_PER_QUERY = 100


class CommitProtocol(Enum):
    """How a write is made atomic."""

    TRANSACTION = auto()
    SWAP = auto()
    ONE_STATEMENT = auto()
    STEPWISE = auto()


class Candidate(NamedTuple):
    """A table that is built beside the one that it is to replace."""

    relation: Relation
    rows: int
    # It is told whether checks are still to run before the commit.
    swap_in: Callable[[bool], None]


class Warehouse(ABC):
    """One session."""

    dialect: Dialect
    # Where a name without a schema goes; empty if nowhere.
    default_schema: str
    # Whether one transaction can hold a whole write, so that a query sees it while it can still be rolled back.
    has_transactional_ddl = True
    # Whether `protocol_for` always chooses the stepwise protocol, under which a hook is not part of the commit.
    is_stepwise = False
    # Begins a transaction that cannot write. Empty where there is none.
    begin_reading = "BEGIN TRANSACTION READ ONLY"
    # Whether a small query on staged rows costs next to nothing.
    has_cheap_queries = True
    # Whether a receipt is a row. If not, it is what the warehouse keeps of a job, and the row only holds the entry.
    has_receipt_rows = True

    def __init__(self, access: Access) -> None:
        self.access = access
        # The user's own statements can change a session in ways that nothing undoes.
        self.has_run_scripts = False

    @property
    def spelling(self) -> Spelling:
        """For the statements of the write at hand."""
        return self.dialect.spelling

    @abstractmethod
    def send(self, sql: str) -> Result:
        """Runs any number of statements and returns the result of the last. Others use the four methods below."""

    def query(self, sql: str) -> Result:
        """For a query of the user's, or a check's. It is recorded."""
        self.record(sql)
        return self.send(sql)

    def execute(self, sql: str) -> None:
        """For the user's statements, and those that change the asset's table. It is recorded."""
        self.record(sql)
        self.housekeep(sql)

    def rows(self, sql: str) -> list[Row]:
        """For Ursid's own questions, such as those to the catalog. It is not recorded."""
        return self.send(sql).rows

    def committed_rows(self, sql: str) -> list[Row]:
        """The same, about what other sessions have committed. It need not be asked inside this one's transaction."""
        return self.rows(sql)

    def housekeep(self, sql: str) -> None:
        """For transactions, locks, the session's settings and receipts. It is not recorded."""
        self.send(sql)

    def housekeep_as_one(self, statements: Sequence[str]) -> None:
        """Inside `transaction`. A warehouse that keeps none open makes one of these statements, if it can."""
        for statement in statements:
            self.housekeep(statement)

    def record(self, sql: str) -> None:
        """Adds SQL that is about to be sent to what the attempt will say that it ran."""
        self.access.lease.check()
        self.access.findings.sql.note(self.access.annotated(sql))

    def checking(self, *labels: str) -> AbstractContextManager[None]:
        """What is recorded in the block is put down to those checks."""
        return self.access.findings.sql.for_checks(labels)

    def run_script(self, texts: Sequence[str]) -> None:
        """Runs the user's texts, in order, as one session."""
        for text in texts:
            self.has_run_scripts = True
            # Statements that are sent together can count as one transaction.
            for is_alone, together in groupby(self.dialect.statements(text), lambda each: each.needs_autocommit):
                found = list(together)
                spans = [(each, each) for each in found] if is_alone else [(found[0], found[-1])]
                for first, last in spans:
                    self.execute(text[first.start : last.start + len(last.text)])
        if self.in_transaction():
            raise UrsidError("The script leaves a transaction open, so its changes were rolled back.", "Add a COMMIT.")

    def in_transaction(self) -> bool:
        return False

    def require_one_query(self, sql: str) -> str:
        found = self.dialect.statements(sql)
        if len(found) != 1 or not found[0].is_query:
            raise NotReadOnly
        return found[0].text

    @abstractmethod
    def batches(self, sql: str) -> Iterator[Batch]:
        """Runs the user's statements, and gives the last one's rows as they come. Columns alone make one batch."""

    def first_batches(self, sql: str, limit: int | None) -> Iterator[Batch]:
        """The same, but a last statement that is a query stops at `limit` rows."""
        if limit is None or not (last := self.dialect.statements(sql)[-1]).is_query:
            return self.batches(sql)
        return self._limited_batches(sql[: last.start], last.text, limit)

    def _limited_batches(self, earlier: str, query: str, limit: int) -> Iterator[Batch]:
        return self.batches(earlier + self.dialect.select_from(query, limit=limit))

    def read(self, query: str, session: Sequence[str] = (), limit: int | None = None) -> Iterator[Batch]:
        """One query's rows, after statements that set up the `session`. The warehouse refuses it if it would write."""
        with self.reading(query, session) as query:
            yield from self.first_batches(query, limit)

    @abstractmethod
    def read_arrow(self, query: str, session: Sequence[str] = ()) -> Iterator[Any]:
        """The same as Arrow tables, at least one."""

    @contextmanager
    def reading(self, query: str, session: Sequence[str]) -> Iterator[str]:
        """Yields what to send for that query, in a block where it cannot write."""
        query = self.require_one_query(query)
        if not self.begin_reading and self.dialect.statements(query)[0].may_write:
            raise NotReadOnly
        self.run_script(session)
        if not self.begin_reading:
            yield query
            return
        self.housekeep(self.begin_reading)
        try:
            yield query
        except QueryError as error:
            raise (NotReadOnly() if self.is_refused_write(error) else error) from None
        finally:
            self.roll_back()

    def is_refused_write(self, error: QueryError) -> bool:
        return False

    @contextmanager
    def atomically(self, begin: str = "BEGIN") -> Iterator[None]:
        """A plain transaction, which keeps no other session out."""
        try:
            self.housekeep(begin)
            yield
            self.housekeep("COMMIT")
        except BaseException:
            # A statement that fails can leave the transaction open.
            self.roll_back()
            raise

    def roll_back(self) -> None:
        """Also when the lease is cancelled. Needed where there are transactions."""
        raise NotImplementedError

    @abstractmethod
    def trial(self, sql: str) -> list[Row] | None:
        """The rows, or None if a cast in the query fails. Either way the transaction goes on."""

    @abstractmethod
    def locate(self, table: TableName) -> TableName:
        """The table's full name, as the catalog has it."""

    @abstractmethod
    def describe(self, table: TableName) -> Relation | None: ...

    def has(self, table: TableName) -> bool:
        return self.describe(table) is not None

    def present_among(self, tables: Sequence[TableName]) -> list[TableName]:
        """They are in one schema."""
        return list(filter(self.has, tables))

    def ensure_table(self, table: TableName, columns: Columns, key: Sequence[str]) -> None:
        """Makes a table of Ursid's own, or adds the columns that it lacks, however many sessions try at once."""
        found, name = self.describe(table), self.dialect.table(table)
        lacking = [
            f"{column} {self.dialect.spell(kind)}"
            for column, kind in columns.items()
            if not (found and column in found.columns)
        ]
        if not lacking:
            return
        self.ensure_schema(table)
        with self.turn(table):
            if not found:
                self.housekeep(self.spelling.own_table(name, columns, key))
            for column in lacking if found else ():
                try:
                    self.housekeep(adding := f"ALTER TABLE {name} ADD COLUMN IF NOT EXISTS {column}")
                except QueryError as error:
                    if not error.is_obstacle:
                        raise
                    cause = f"{table} is from an earlier release of Ursid, and needs another column: {error}"
                    raise UrsidError(cause, f"Have its owner run this once: {adding}") from None

    @abstractmethod
    def ensure_schema(self, table: TableName) -> None:
        """Creates the table's schema if it is missing, however many sessions try at once."""

    def drop(self, name: TableName, kind: str) -> None:
        """A `table`, a `view` or an empty `schema`. Nothing that depends on it goes with it."""
        self.execute(f"DROP {kind.upper()} IF EXISTS {self.dialect.table(name)}")

    @abstractmethod
    def inspector(self) -> "Inspector":
        """For a run under a `schema_prefix`."""

    def prefer_schema(self, schema: str) -> None:
        """Names without a schema are looked for, and created, there first. Needed where there is a `default_schema`."""
        raise NotImplementedError

    def transaction(self, table: TableName, fence: Fence | None = None) -> AbstractContextManager[None]:
        """Keeps other commits to the table out, and commits at the end of the block.

        Needed where `protocol_for` can choose the transaction or the swap.
        """
        return nullcontext()

    def turn(self, table: TableName) -> AbstractContextManager[None]:
        """The same for a block that holds DDL, which then commits by itself where it must."""
        return self.transaction(table) if self.has_transactional_ddl else nullcontext()

    def publisher(self, table: TableName, fence: Fence, layout: Layout) -> AbstractContextManager[Publisher]:
        """Needed where `protocol_for` can choose one statement. It makes the table's schema if that is missing."""
        raise NotImplementedError

    def assume_empty(self, queries: Sequence[str]) -> bool:
        """For queries on staged rows that seldom find any. If it says so, it asks them only as it publishes."""
        return False

    @abstractmethod
    def stage_query(self, query: str) -> Relation:
        """Evaluates the query once, into a relation that lasts at least as long as the transaction."""

    def select_ahead(self, place: TableName, query: str, target: TableName) -> int | None:
        """Keeps the query's result for another session, and returns its size. Needed where `selects_ahead` is set.

        None, with nothing kept, if the query turns out to read the target or to change anything.
        """
        raise NotImplementedError

    @abstractmethod
    def stage_arrow(self, file: "ArrowFile") -> Relation: ...

    def columns_of(self, query: str) -> Columns:
        return self.stage_query(self.dialect.select_from(query, limit=0)).columns

    def as_relation(self, query: str) -> Relation:
        """The user's query, to be selected from."""
        return Relation(f"(\n{query}\n)", self.columns_of(query))

    def stage_candidate(self, change: Replace) -> Relation:
        """The rows that are to be the whole table, so that it is those very rows that are checked."""
        return change.rows if isinstance(change.rows, Relation) else self.stage_query(self.spelling.query_of(change))

    def takes_as_it_is(self, table: TableName, file: "ArrowFile", old: Relation | None) -> bool:
        """Whether it can `Load` that file, past staging and fitting."""
        return False

    def protocol_for(
        self, table: TableName, *, rebuilt_as: Layout | None, has_later_statements: bool
    ) -> CommitProtocol:
        """`rebuilt_as` is given for a write that makes the table anew."""
        return CommitProtocol.TRANSACTION

    def apply(self, table: TableName, change: Change) -> int | None:
        """Makes the change, as a part of the commit. Returns the size of a table that it has replaced, if known."""
        for statement in self.spelling.statements(self.dialect.table(table), change):
            self.execute(statement)
        return None

    def build_candidate(self, table: TableName, change: Replace | Load, *, stands_alone: bool) -> Candidate:
        """Needed where `protocol_for` can choose the swap.

        It `stands_alone` if nothing that the write has done so far has to commit together with the swap.
        """
        raise NotImplementedError

    def needs_autocommit(self, statement: Statement) -> bool:
        """Whether a hook's statement cannot be part of a commit's transaction."""
        return statement.needs_autocommit

    def unrecorded(self, tables: Sequence[TableName]) -> "list[Intent]":
        """The writes to these tables of one schema that have landed, and whose receipts may not have followed."""
        return []

    def size_of(self, table: TableName) -> int:
        return int(self.rows(f"SELECT count(*) FROM {self.dialect.table(table)}")[0][0])

    def empty_among(self, tables: Sequence[TableName]) -> list[TableName]:
        """They are in one schema. One of which it cannot be sure is left out."""
        tests = [
            f"SELECT {at} WHERE NOT EXISTS (SELECT 1 FROM {self.dialect.table(each)})" for at, each in enumerate(tables)
        ]
        found = []
        for first in range(0, len(tests), _TABLES_PER_QUERY):
            try:
                found += self.rows(" UNION ALL ".join(some := tests[first : first + _TABLES_PER_QUERY]))
            except QueryError:
                # A role may write to a table that it may not read.
                found += [row for test in some for row in self._rows_if_allowed(test)]
        return [tables[at] for (at,) in found]

    def _rows_if_allowed(self, sql: str) -> list[Row]:
        with suppress(QueryError):
            return self.rows(sql)
        return []

    def has_row_before(self, table: TableName, column: str, moment: datetime) -> bool:
        older = f"{column} < {self.dialect.moment(moment, INSTANT)}"
        return self.has_any(f"{self.dialect.table(table)} WHERE {older}")

    def has_any(self, rows: str) -> bool:
        """Given what follows FROM."""
        return bool(self.rows(self.dialect.first(1, f"SELECT 1 FROM {rows}")))

    def has_never_had_rows(self, table: TableName) -> bool:
        """Whether it was made from no rows, and has got none since. Needed where receipts are not rows."""
        return False

    def alter_table(self, table: TableName, change: SchemaChange) -> None:
        for clause in self.dialect.spelling.alterations(change):
            self.execute(f"ALTER TABLE {self.dialect.table(table)} {clause}")

    def comment(self, relation: Relation, description: str, columns: Mapping[str, str]) -> None:
        comments = {f"COLUMN {relation.sql}.{self.dialect.name(name)}": text for name, text in columns.items()}
        comments[f"{'VIEW' if relation.is_view else 'TABLE'} {relation.sql}"] = description
        for subject, text in comments.items():
            if text:
                self.execute(f"COMMENT ON {subject} IS {self.dialect.text(text)}")
