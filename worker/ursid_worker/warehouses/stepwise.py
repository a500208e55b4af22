"""A warehouse in which DDL commits by itself, or every statement does.

A write prepares all that it can in scratch tables, and lands by one statement. An intent, kept beforehand, tells a
later attempt how to find out whether that statement took effect.
"""

from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import replace
from datetime import UTC, datetime
from typing import NamedTuple

from ursid.errors import UrsidError
from ursid.names import TableName
from ursid.statements import Statement
from ursid_worker.changes import Change, Increment, Replace, ReplaceView, SchemaChange
from ursid_worker.relations import Layout, Relation
from ursid_worker.warehouses.access import Fence
from ursid_worker.warehouses.errors import QueryError
from ursid_worker.warehouses.intents import Intent, Witness
from ursid_worker.warehouses.scratch import INTENT, Scratch, digest, intended_table, is_view
from ursid_worker.warehouses.spelling import Spelling
from ursid_worker.warehouses.sql_warehouse import SqlWarehouse
from ursid_worker.warehouses.warehouse import CommitProtocol


class Landing(NamedTuple):
    """The one statement by which a write takes effect, ready to be sent."""

    witness: Witness
    send: Callable[[], object]


class StepwiseWarehouse(SqlWarehouse):
    has_transactional_ddl, is_stepwise = False, True
    # Whether a transaction can hold an increment's statements and its receipt.
    has_dml_transactions = False
    # These three are set for the length of a write.
    scratch: Scratch
    layout: Layout
    _spelling: Spelling | None = None

    @abstractmethod
    def prepare_landing(self, table: TableName, change: Replace | Increment, schema_change: SchemaChange) -> Landing:
        """Readers see no row change by this. What is there under that name can be a view, or nothing."""

    @abstractmethod
    def has_landed(self, table: TableName, witness: Witness) -> bool | None:
        """So far. None if the warehouse cannot tell. It only reads, and other writes may have followed."""

    @abstractmethod
    def call_off(self, table: TableName, witness: Witness) -> None:
        """Makes sure that a landing which has not taken effect never will, be it under way or not yet sent."""

    def prepare_increment(self, table: TableName, change: Increment) -> None:
        """Before an increment's checks and its transaction, while DDL can still run."""

    def hold(self, receipts: TableName) -> None:
        """Inside a transaction: waits for, and keeps out, any other that holds them. Needed if `turn` locks nothing."""

    def exclusively(self, table: TableName, fence: Fence) -> AbstractContextManager[None]:
        """The turn of a write, which may end that of its earlier attempts."""
        return self.turn(table)

    def protocol_for(
        self, table: TableName, *, rebuilt_as: Layout | None, has_later_statements: bool
    ) -> CommitProtocol:
        return CommitProtocol.STEPWISE

    def needs_autocommit(self, statement: Statement) -> bool:
        return not self.has_dml_transactions or statement.needs_autocommit

    @property
    def spelling(self) -> Spelling:
        return self._spelling or self.dialect.spelling

    def spelling_for(self, table: TableName) -> type[Spelling]:
        """As a write to it begins."""
        return type(self.dialect.spelling)

    @contextmanager
    def writing(self, table: TableName, fence: Fence, layout: Layout) -> Iterator[None]:
        with self.exclusively(table, fence):
            self.scratch, self.layout = Scratch(table, fence.own), layout
            self._spelling = self.spelling_for(table)(
                self.dialect, datetime.now(UTC), lambda: self.dialect.table(self.scratch.new())
            )
            try:
                yield
            finally:
                self._spelling = None
                with self.regardless(), suppress(UrsidError):
                    self.discard(self.scratch.made)

    def discard(self, scratch: Sequence[TableName], kind: str = "table") -> None:
        for name in scratch:
            self.housekeep(
                f"DROP {'VIEW' if is_view(name.name) else kind.upper()} IF EXISTS {self.dialect.table(name)}"
            )

    def discard_abandoned(self, table: TableName, contents: Sequence[tuple[str, str]]) -> None:
        """Only once the table's intents are settled, since a witness can rest on one of them."""
        for name, kind in contents:
            if self.scratch.is_abandoned(name, is_alone=self.dialect.platform.has_locks):
                with suppress(QueryError):
                    self.discard([replace(table, name=name)], kind)

    def stage_query(self, query: str) -> Relation:
        name = self.scratch.new()
        self.execute(self.spelling.staging(self.dialect.table(name), query))
        return self.staged(name)

    def staged(self, name: TableName) -> Relation:
        if not (found := self.describe(name)):
            raise UrsidError(f"The staged rows in {name} have gone.", "The table is unchanged. Run it again.")
        return found

    def apply(self, table: TableName, change: Change) -> int | None:
        if isinstance(change, ReplaceView) and self.inspector().kind_of(table) == "table":
            # It is tried under another name first, so that one which is wrong costs no table.
            self.execute(self.spelling.view(self.dialect.table(self.scratch.new("view")), change.query))
            self.drop(table, "table")
        return super().apply(table, change)

    def last_statement(self, table: TableName, change: Replace | Increment) -> str:
        """For a dialect in which only a change's last statement touches the table. It runs the others."""
        *preparing, last = self.spelling.statements(self.dialect.table(table), change)
        for statement in preparing:
            self.execute(statement)
        return last

    def announce(self, intent: Intent) -> None:
        query = f"SELECT {self.dialect.text(intent.to_json())} AS {INTENT}"
        self.housekeep(self.spelling.view(self.dialect.table(intent.view), query))

    def copy_in_place(self, table: TableName, copying: Landing) -> None:
        """If it is cut off, the next write calls it off, since it would undo that write by landing late."""
        self.announce(intent := Intent.of_a_copy(self.scratch.new(INTENT), table, copying.witness))
        self.access.lease.confirm()
        copying.send()
        self.discard([intent.view], "view")

    def intents(self, tables: Sequence[TableName], contents: Sequence[tuple[str, str]]) -> Iterator[Intent]:
        """Those that are open, given the `contents` of the tables' schema."""
        by_digest = {digest(each): each for each in tables}
        for name, _ in contents:
            if table := by_digest.get(intended_table(name) or ""):
                view = replace(table, name=name)
                try:
                    ((text,),) = self.rows(f"SELECT {INTENT} FROM {self.dialect.table(view)}")
                except QueryError:
                    # Its write may just have ended.
                    if self.has(view):
                        raise
                else:
                    yield Intent.from_json(view, table, text)

    def unrecorded(self, tables: Sequence[TableName]) -> list[Intent]:
        contents = self.inspector().contents(replace(tables[0], name=""))
        writes = (each for each in self.intents(tables, contents) if not each.is_of_a_copy)
        return [each for each in writes if self.has_landed(each.table, each.witness)]
