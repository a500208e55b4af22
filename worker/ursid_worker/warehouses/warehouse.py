"""The seam between the write path, which says what to do, and a warehouse, which knows how."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, suppress
from itertools import groupby
from typing import TYPE_CHECKING, Any

from ursid.errors import UrsidError
from ursid.names import TableName
from ursid.statements import Statement
from ursid_worker.relations import Columns, Layout, Relation, Result, Row, Widened
from ursid_worker.warehouses.access import Access, Fence
from ursid_worker.warehouses.dialect import Dialect
from ursid_worker.warehouses.errors import NotReadOnly

if TYPE_CHECKING:
    from ursid_worker.staging.arrow_file import ArrowFile
    from ursid_worker.warehouses.inspection import Inspector


class Warehouse(ABC):
    """One session."""

    dialect: Dialect
    # Where a name without a schema goes; empty if nowhere.
    default_schema: str

    def __init__(self, access: Access) -> None:
        self.access = access
        # The user's own statements can change a session in ways that nothing undoes.
        self.has_run_scripts = False

    @abstractmethod
    def query(self, sql: str) -> Result:
        """Runs any number of statements and returns the result of the last."""

    def rows(self, sql: str) -> list[Row]:
        return self.query(sql).rows

    def execute(self, sql: str) -> None:
        self.query(sql)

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

    def read(self, query: str, session: Sequence[str] = ()) -> Result:
        """One query's rows, after statements that set up the `session`. The warehouse refuses it if it would write."""
        self.run_script(session)
        self.execute("BEGIN TRANSACTION READ ONLY")
        try:
            return self.query(self.require_one_query(query))
        finally:
            with suppress(UrsidError):
                self.execute("ROLLBACK")

    @abstractmethod
    def read_arrow(self, query: str, session: Sequence[str] = ()) -> Iterator[Any]:
        """The same as Arrow tables, at least one."""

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

    @abstractmethod
    def ensure_schema(self, table: TableName) -> None:
        """Creates the table's schema if it is missing, however many sessions try at once."""

    @abstractmethod
    def inspector(self) -> "Inspector":
        """For a run under a `schema_prefix`."""

    def prefer_schema(self, schema: str) -> None:
        """Names without a schema are looked for, and created, there first. Needed where there is a `default_schema`."""
        raise NotImplementedError

    @abstractmethod
    def transaction(self, table: TableName, fence: Fence | None = None) -> AbstractContextManager[None]:
        """Keeps other commits to the table out, and commits at the end of the block.

        A warehouse may hold what the block `execute`s back until then.
        """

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

    def load_as_it_is(self, table: TableName, file: "ArrowFile", old: Relation | None, *, replace: bool) -> bool:
        """A short cut past staging, for rows that need no fitting. False, with nothing done, where there is none."""
        return False

    @abstractmethod
    def replace_table(self, table: TableName, query: str, layout: Layout, columns: Columns | None = None) -> int | None:
        """Makes the table the query's result, and returns its size if that is known before the commit.

        `columns` are given for a query that reads only staged relations.
        """

    def check_emptying(self, table: TableName) -> None:  # noqa: B027
        """Raises if deleting all of the table's rows would change another table."""

    def needs_autocommit(self, statement: Statement) -> bool:
        """Whether a hook's statement cannot be part of a commit's transaction."""
        return statement.needs_autocommit

    def size_of(self, table: TableName) -> int:
        return int(self.rows(f"SELECT count(*) FROM {self.dialect.table(table)}")[0][0])

    @abstractmethod
    def replace_view(self, table: TableName, query: str) -> None: ...

    def alter_table(self, table: TableName, added: Columns, widened: Widened) -> None:
        for change in self._alterations(added, widened):
            self.execute(f"ALTER TABLE {self.dialect.table(table)} {change}")

    def _alterations(self, added: Columns, widened: Widened) -> list[str]:
        name, spell, cast = self.dialect.name, self.dialect.type, self.dialect.cast
        return [f"ADD COLUMN {name(column)} {spell(kind)}" for column, kind in added.items()] + [
            f"ALTER COLUMN {name(column)} TYPE {spell(new)} USING {cast(name(column), old, new)}"
            for column, (old, new) in widened.items()
        ]

    def comment(self, relation: Relation, description: str, columns: Mapping[str, str]) -> None:
        comments = {f"COLUMN {relation.sql}.{self.dialect.name(name)}": text for name, text in columns.items()}
        comments[f"{'VIEW' if relation.is_view else 'TABLE'} {relation.sql}"] = description
        for subject, text in comments.items():
            if text:
                self.execute(f"COMMENT ON {subject} IS {self.dialect.text(text)}")
