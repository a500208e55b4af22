"""The seam between the strategies, which say what to do, and a warehouse, which knows how.

A warehouse is a module here, named for its connection type, with a `DIALECT` and a `connect(connection, access)`.
"""

import importlib
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from ursid.config import Connection
from ursid.errors import UrsidError, listing
from ursid.names import TableName
from ursid.platforms import WAREHOUSE_TYPES
from ursid.sqltext import quote_name, quote_text
from ursid_worker.datatypes import DataType, Family, base_name, parse_type
from ursid_worker.lease import Lease

if TYPE_CHECKING:
    from ursid_worker.staging.arrow_file import ArrowFile

Columns = dict[str, DataType]
Row = tuple[Any, ...]


class QueryError(UrsidError):
    """The warehouse refused a statement."""

    def __init__(self, message: str, sql: str) -> None:
        marked = re.search(r"^LINE (\d+):", message, re.MULTILINE)
        self.offending_line = "".join(sql.split("\n")[int(marked[1]) - 1 : int(marked[1])]) if marked else ""
        # That number counts lines of the generated statement, not of the user's file.
        super().__init__(
            re.sub(r"(?m)\n*^LINE \d+:", lambda found: "\n" + " " * len(found[0].strip()), message.strip())
        )


@dataclass(frozen=True)
class Access:
    """On whose behalf a session is opened."""

    # Relative paths in SQL start here.
    folder: Path
    lease: Lease = field(default_factory=Lease)
    say: Callable[[str], None] = print
    schema_prefix: str = ""
    expected_duckdb_ids: Mapping[str, str] = field(default_factory=dict)
    found_duckdb_ids: dict[str, str] = field(default_factory=dict)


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

    # Names of types that other dialects have and this one lacks.
    foreign_types: ClassVar[frozenset[str]]

    def name(self, name: str) -> str:
        return quote_name(name)

    def text(self, text: str) -> str:
        return quote_text(text)

    def table(self, table: TableName) -> str:
        return ".".join(map(self.name, table.parts))

    def fold(self, name: str) -> str:
        """The name that the warehouse sees when the user's SQL writes it without quotes."""
        return name

    @abstractmethod
    def spell(self, kind: DataType) -> str:
        """The warehouse's own name for a type."""

    def type(self, kind: DataType) -> str:
        return kind.written or self.spell(kind)

    def declared_type(self, text: str) -> str:
        """A user's type: as written if the warehouse knows it, else translated."""
        if not re.fullmatch(r"""[\w\s,.<>()\[\]]+""", text) or text.count("(") != text.count(")"):
            raise UrsidError(f"`{text}` is not a column type.")
        kind = parse_type(text)
        is_foreign = base_name(text) in self.foreign_types or "<" in text or "(max)" in text.lower()
        return self.spell(kind) if is_foreign else text

    def cast(self, value: str, old: DataType, new: DataType, function: str = "CAST") -> str:
        if new.family is Family.JSON and old.family not in (Family.JSON, Family.TEXT):
            value = f"to_json({value})"
        # Only the text of a float has the digits that a person wrote, no more and no fewer.
        if old.family is Family.FLOAT and new.family is Family.DECIMAL:
            value = f"CAST({value} AS TEXT)"
        return f"{function}({value} AS {self.type(new)})"

    def trial_cast(self, value: str, old: DataType, new: DataType) -> str:
        """A cast for use in `Warehouse.trial`."""
        return self.cast(value, old, new)

    def same(self, left: str, right: str) -> str:
        """Equality under which NULL matches NULL, in a form that the warehouse can hash."""
        return f"{left} IS NOT DISTINCT FROM {right}"

    @abstractmethod
    def matches(self, text: str, pattern: str) -> str:
        """Whether a regular expression is found in the text."""


class Warehouse(ABC):
    """One session."""

    dialect: Dialect

    def __init__(self, access: Access) -> None:
        self.access = access

    @abstractmethod
    def query(self, sql: str) -> Result:
        """Runs any number of statements and returns the result of the last."""

    def rows(self, sql: str) -> list[Row]:
        return self.query(sql).rows

    def execute(self, sql: str) -> None:
        self.query(sql)

    @abstractmethod
    def trial(self, sql: str) -> list[Row] | None:
        """The rows, or None if a cast in the query fails. Either way the transaction goes on."""

    @abstractmethod
    def in_transaction(self) -> bool: ...

    @abstractmethod
    def locate(self, table: TableName) -> TableName:
        """The table's full name, as the catalog has it."""

    @abstractmethod
    def describe(self, table: TableName) -> Relation | None: ...

    @abstractmethod
    def ensure_schema(self, table: TableName) -> None:
        """Creates the table's schema if it is missing, however many sessions try at once."""

    @abstractmethod
    def prefer_schema(self, schema: str) -> None:
        """Names without a schema are looked for, and created, there first."""

    @abstractmethod
    def transaction(self, table: TableName) -> AbstractContextManager[None]:
        """Holds the table's lock, and commits at the end of the block."""

    @abstractmethod
    def stage_query(self, query: str) -> Relation:
        """Evaluates the query once, into a relation that lasts as long as the session."""

    @abstractmethod
    def stage_arrow(self, file: "ArrowFile") -> Relation: ...

    @abstractmethod
    def replace_table(self, table: TableName, query: str, *, staged: bool = False) -> int:
        """Makes the table the query's result, and returns its size. A `staged` query reads only staged relations."""

    @abstractmethod
    def replace_view(self, table: TableName, query: str) -> None: ...

    def alter_table(self, table: TableName, changes: Sequence[str]) -> None:
        for change in changes:
            self.execute(f"ALTER TABLE {self.dialect.table(table)} {change}")


def _module(connection_type: str) -> Any:
    return importlib.import_module(f"{__name__}.{connection_type}")


def dialect_for(connection_type: str) -> Dialect:
    dialect: Dialect = _module(connection_type).DIALECT
    return dialect


@contextmanager
def open_warehouse(connection: Connection, access: Access) -> Iterator[Warehouse]:
    if connection.type not in WAREHOUSE_TYPES:
        raise connection.error(
            f"is of type `{connection.type}`", f"Tables can be in {listing(sorted(WAREHOUSE_TYPES))}."
        )
    with _module(connection.type).connect(connection, access) as warehouse:
        yield warehouse
