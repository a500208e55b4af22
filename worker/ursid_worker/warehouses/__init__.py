"""The seam between the strategies, which say what to do, and a warehouse, which knows how.

A warehouse is a module here, named for its platform, with a `DIALECT` and a `connect(connection, access)`.
"""

import importlib
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass, field
from datetime import datetime
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from ursid.config import Connection
from ursid.errors import UrsidError, listing
from ursid.names import TableName, unquoted
from ursid.platforms import BY_CONNECTION_TYPE, Platform
from ursid.sqltext import Syntax
from ursid.statements import Statement, statements_in
from ursid.windows import timestamp
from ursid_worker.datatypes import TEXT, DataType, Family, base_name, floats_as_text, parse_type, unspelled
from ursid_worker.lease import Lease
from ursid_worker.sql_fragments import is_self_contained

if TYPE_CHECKING:
    from ursid_worker.staging.arrow_file import ArrowFile
    from ursid_worker.warehouses.inspection import Inspector

Columns = dict[str, DataType]
# For each column, its type as it is and as it is to be.
Widened = dict[str, tuple[DataType, DataType]]
Row = tuple[Any, ...]


class QueryError(UrsidError):
    """The warehouse refused a statement."""

    def __init__(self, message: str, sql: str) -> None:
        marked = re.search(r"(?:^LINE | at \[)(\d+):", message, re.MULTILINE)
        self.offending_line = "".join(sql.split("\n")[int(marked[1]) - 1 : int(marked[1])]) if marked else ""
        # That number counts lines of the generated statement, not of the user's file.
        super().__init__(
            re.sub(r"(?m)\n*^LINE \d+:", lambda found: "\n" + " " * len(found[0].strip()), message.strip())
        )


class NotReadOnly(UrsidError):
    def __init__(self) -> None:
        super().__init__("Only one SELECT that writes nothing is allowed here.")


@dataclass
class Findings:
    """What sessions learn that the coordinator wants to hear."""

    duckdb_ids: dict[str, str] = field(default_factory=dict)
    bytes_billed: int = 0


@dataclass(frozen=True)
class Access:
    """On whose behalf a session is opened."""

    # Relative paths in SQL start here.
    folder: Path
    lease: Lease = field(default_factory=Lease)
    say: Callable[[str], None] = print
    schema_prefix: str = ""
    # For the user's own statements, which may clash with any other step's in a database that does not wait for locks.
    alone: bool = False
    expected_duckdb_ids: Mapping[str, str] = field(default_factory=dict)
    findings: Findings = field(default_factory=Findings)
    # The asset's own, for a warehouse that is connected to over a network.
    timeout: float | None = None


@dataclass(frozen=True)
class Fence:
    """Names a commit, for a warehouse that keeps commits apart by the ids of their jobs."""

    own: str
    earlier: Sequence[str] = ()


@dataclass(frozen=True)
class Layout:
    partition_by: str = ""
    cluster_by: Sequence[str] = ()
    # Whether the asset's own later statements add the table's keys and indexes, and so expect none.
    bare: bool = False


@dataclass(frozen=True)
class Relation:
    """Rows that can be selected from."""

    sql: str
    columns: Columns
    is_view: bool = False


@dataclass(frozen=True)
class Result:
    columns: list[str]
    rows: list[Row]


class Dialect(ABC):
    """How a warehouse spells things. It needs no connection."""

    platform: Platform
    # What a column gets from a bare NULL in a query.
    type_of_null = TEXT
    # What must follow PRIMARY KEY (…).
    key_options = ""
    # Names of types that other dialects have and this one lacks.
    foreign_types: ClassVar[frozenset[str]]

    @property
    def syntax(self) -> Syntax:
        return self.platform.syntax

    def statements(self, sql: str) -> list[Statement]:
        return statements_in(sql, self.platform)

    def name(self, name: str) -> str:
        return self.syntax.quote_name(name)

    def text(self, text: str) -> str:
        return self.syntax.quote_text(text)

    def table(self, table: TableName) -> str:
        return ".".join(map(self.name, table.parts))

    def fold(self, name: str) -> str:
        """The name that the warehouse sees when the user's SQL writes it so."""
        return unquoted(name)

    @abstractmethod
    def spell(self, kind: DataType) -> str:
        """The warehouse's own name for a type."""

    def type(self, kind: DataType) -> str:
        return kind.written or self.spell(kind)

    def stored(self, kind: DataType) -> DataType:
        """The type that a table gets for values of this one."""
        return kind

    def declared_type(self, text: str) -> str:
        """A user's type: as written if the warehouse knows it, else translated."""
        if not is_self_contained(text, self.syntax):
            raise UrsidError(f"`{text}` is not a column type.")
        return self.spell(unspelled(parse_type(text))) if self.is_foreign(text) else text

    def is_foreign(self, text: str) -> bool:
        return base_name(text) in self.foreign_types or bool(re.match(r"\s*\w+\s*(<|\(max\))", text, re.IGNORECASE))

    def cast(self, value: str, old: DataType, new: DataType, function: str = "CAST") -> str:
        if old.family is Family.NULL:
            value = "NULL"
        elif new.family is Family.JSON and old.family not in (Family.JSON, Family.TEXT):
            value = f"to_json({value})"
        # Only the text of a float has the digits that a person wrote, no more and no fewer.
        if (between := floats_as_text(old, new)) is not new:
            value = f"CAST({value} AS {self.type(between)})"
        return f"{function}({value} AS {self.type(new)})"

    def items(self, lists: str, rows: str) -> str:
        """A query for all the items of the lists in those rows, as the column `item`."""
        return f"SELECT unnest({lists}) AS item FROM {rows}"

    def trial_cast(self, value: str, old: DataType, new: DataType) -> str:
        """A cast for use in `Warehouse.trial`."""
        return self.cast(value, old, new)

    def same(self, left: str, right: str) -> str:
        """Equality under which NULL matches NULL, in a form that the warehouse can hash."""
        return f"{left} IS NOT DISTINCT FROM {right}"

    def differs(self, left: str, right: str, kind: DataType) -> str:
        return f"{left} IS DISTINCT FROM {right}"

    def moment(self, moment: datetime, column: DataType) -> str:
        """A literal that the warehouse reads as it reads `{{ start_timestamp }}` beside that column."""
        return self.text(timestamp(moment))

    def layout(self, layout: Layout, columns: Columns) -> str:
        """The clauses that partition and cluster a new table."""
        return ""

    @abstractmethod
    def matches(self, text: str, pattern: str) -> str:
        """Whether a regular expression is found in the text."""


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


def _module(platform: Platform) -> Any:
    return importlib.import_module(f"{__name__}.{platform.name}")


def dialect_for(platform: Platform) -> Dialect:
    dialect: Dialect = _module(platform).DIALECT
    return dialect


@contextmanager
def open_warehouse(connection: Connection, access: Access) -> Iterator[Warehouse]:
    if not (platform := BY_CONNECTION_TYPE.get(connection.type)):
        raise connection.error(f"is of type `{connection.type}`", f"Tables can be in {listing(BY_CONNECTION_TYPE)}.")
    with _module(platform).connect(connection, access) as warehouse:
        yield warehouse
