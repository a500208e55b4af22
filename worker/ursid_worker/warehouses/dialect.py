"""How a warehouse spells names, types and values."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from datetime import datetime
from functools import cached_property, partial
from typing import ClassVar

from ursid.errors import UrsidError
from ursid.names import TableName, unquoted
from ursid.platforms import Platform
from ursid.sqltext import Syntax
from ursid.statements import Statement, statements_in
from ursid.windows import timestamp
from ursid_worker.datatypes import TEXT, DataType, Family, base_name, floats_as_text, parse_type, unspelled
from ursid_worker.relations import Columns, Layout
from ursid_worker.sql_fragments import is_self_contained
from ursid_worker.warehouses.spelling import Spelling

# Spells a value of the first type as one of the second.
Conversion = Callable[[str, DataType, DataType], str]


class Dialect(ABC):
    """How a warehouse spells things. It needs no connection."""

    platform: Platform
    # What a column gets from a bare NULL in a query.
    type_of_null = TEXT
    # The time of a statement, to the microsecond.
    now = "CURRENT_TIMESTAMP"
    # In characters, for the statements whose size is Ursid's to choose.
    longest_statement = 8_000_000
    # Whether FROM takes a list of VALUES, of any length and with any expressions.
    selects_from_values = False
    # Names of types that other dialects have and this one lacks.
    foreign_types: ClassVar[frozenset[str]]

    @cached_property
    def spelling(self) -> Spelling:
        """How it spells each change."""
        return Spelling(self)

    @property
    def syntax(self) -> Syntax:
        return self.platform.syntax

    def statements(self, sql: str) -> list[Statement]:
        return statements_in(sql, self.platform)

    def name(self, name: str) -> str:
        return self.syntax.quote_name(name)

    def text(self, text: str) -> str:
        return self.syntax.quote_text(text)

    def literal(self, text: str, kind: DataType) -> str:
        """A value that is written as text, to stand beside a column of that type."""
        return self.text(text)

    def boolean(self, value: bool) -> str:
        """As a value. It need not serve as a condition."""
        return str(value).lower()

    def is_true(self, value: str) -> str:
        """A boolean value as a condition."""
        return value

    def holds(self, condition: str, *, if_unknown: bool = False) -> str:
        """A condition that is never NULL."""
        return f"coalesce({condition}, {self.boolean(if_unknown)})"

    def nullable(self, value: str) -> str:
        """For a column that must be NULL where an outer join finds no partner."""
        return value

    def call(self, function: str, *arguments: object) -> str:
        """`length`, `substr` or `replace`, as standard SQL has them."""
        return f"{function}({', '.join(map(str, arguments))})"

    def concat(self, *texts: str) -> str:
        return " || ".join(texts)

    def first(self, count: int, query: str) -> str:
        """So many rows of one of Ursid's own queries, which begins with SELECT and is no UNION."""
        return f"{query} LIMIT {count}"

    def rows(self, names: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
        """A query for those values, in at least one row. A long UNION can take quadratic time to plan."""
        if self.selects_from_values:
            listed = ",\n".join(f"({', '.join(row)})" for row in rows)
            return f"SELECT * FROM (VALUES\n{listed}\n) AS listed ({', '.join(names)})"
        first = [f"{value} AS {name}" for value, name in zip(rows[0], names, strict=True)]
        return "\nUNION ALL ".join(f"SELECT {', '.join(row)}" for row in [first, *rows[1:]])

    def select_from(self, query: str, what: str = "*", limit: int | None = None) -> str:
        """A question about the rows of the user's query, which can begin with WITH and end in a comment."""
        asking = f"SELECT {what} FROM (\n{query}\n) AS answer"
        return asking if limit is None else self.first(limit, asking)

    def select_where(self, query: str, condition: str) -> str:
        """Those rows of the user's query that meet a condition."""
        return f"{self.select_from(query)} WHERE {condition}"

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

    def can_be_null(self, kind: DataType) -> bool:
        """Whether a column of that type has a NULL that differs from its empty value."""
        return True

    def declared_type(self, text: str) -> str:
        """A user's type: as written if the warehouse knows it, else translated."""
        if not is_self_contained(text, self.syntax):
            raise UrsidError(f"`{text}` is not a column type.")
        return self.spell(unspelled(parse_type(text))) if self.is_foreign(text) else text

    def is_foreign(self, text: str) -> bool:
        return base_name(text) in self.foreign_types or bool(re.match(r"\s*\w+\s*(<|\(max\))", text, re.IGNORECASE))

    def as_type(self, value: str, kind: DataType, function: str = "CAST") -> str:
        """The warehouse's own conversion, of a value whose type need not be known."""
        return f"{function}({value} AS {self.type(kind)})"

    def cast(self, value: str, old: DataType, new: DataType, function: str = "CAST") -> str:
        if old.family is Family.NULL:
            value = "NULL"
        elif new.family is Family.JSON and old.family not in (Family.JSON, Family.TEXT):
            value = f"to_json({value})"
        # Only the text of a float has the digits that a person wrote, no more and no fewer.
        if (between := floats_as_text(old, new)) is not new:
            value = self.as_type(value, between)
        return self.as_type(value, new, function)

    def leaf_by_leaf(self, value: str, old: DataType, new: DataType, convert: Conversion) -> str:
        """Converts each value in it that has no members, at any depth."""
        deeper = partial(self.leaf_by_leaf, convert=convert)
        return self.member_by_member(value, old, new, deeper) or convert(value, old, new)

    def member_by_member(self, value: str, old: DataType, new: DataType, convert: Conversion) -> str | None:
        """None unless both are lists, or both structs. Fields go by their names, where CAST would go by position."""
        if old.family is new.family is Family.LIST:
            item = self.item_name(value)
            return self.list_of(value, item, convert(item, old.element, new.element))
        if old.family is new.family is Family.STRUCT:
            had = {name.lower(): kind for name, kind in old.members}
            fields = {
                name: convert(f"({value}).{self.name(name)}", had[name.lower()], kind)
                if name.lower() in had
                else self.missing_field(kind)
                for name, kind in new.members
            }
            return self.struct_of(value, fields, new)
        return None

    def item_name(self, items: str) -> str:
        """What to call each item of that list."""
        return f"_ursid_item_{len(items)}"

    def list_of(self, items: str, item: str, value: str) -> str:
        """A list that has the value in place of each item."""
        return f"transform({items}, {item} -> {value})"

    def array(self, items: Sequence[str]) -> str:
        """A list of those values."""
        return f"ARRAY[{', '.join(items)}]"

    def missing_field(self, kind: DataType) -> str:
        return self.as_type("NULL", kind)

    def struct_of(self, old: str, fields: Mapping[str, str], kind: DataType) -> str:
        """A struct of those fields, or NULL where the old one is."""
        row = self.as_type(f"ROW({', '.join(fields.values())})", kind)
        return f"IF({old} IS NOT NULL, {row}, NULL)"

    def items(self, lists: str, rows: str) -> str:
        """A query for all the items of the lists in those rows, as the column `item`."""
        return f"SELECT unnest({lists}) AS item FROM {rows}"

    def trial_cast(self, value: str, old: DataType, new: DataType) -> str:
        """A cast for use in `Warehouse.trial`."""
        return self.cast(value, old, new)

    def same(self, left: str, right: str) -> str:
        """Equality under which NULL matches NULL, in a form that the warehouse can hash."""
        return f"{left} IS NOT DISTINCT FROM {right}"

    def exact(self, value: str, kind: DataType) -> str:
        """What to compare or group by instead, where the warehouse would take `a` for `A` or for `a `."""
        return value

    def equal(self, left: str, right: str, kind: DataType, *, with_nulls: bool = False) -> str:
        """Exactly. The plain comparison stays beside the exact one, for the sake of an index."""
        pairs = dict.fromkeys([(left, right), (self.exact(left, kind), self.exact(right, kind))])
        return " AND ".join(self.same(*each) if with_nulls else " = ".join(each) for each in pairs)

    def compares_exactly(self, text: DataType) -> bool:
        """Whether texts that differ stay apart once they are in a column of that type."""
        return not text.size

    def differs(self, left: str, right: str, kind: DataType) -> str:
        return f"{self.exact(left, kind)} IS DISTINCT FROM {self.exact(right, kind)}"

    def moment(self, moment: datetime, column: DataType) -> str:
        """A literal that the warehouse reads as it reads `{{ start_timestamp }}` beside that column."""
        return self.literal(timestamp(moment), column)

    def layout(self, layout: Layout, columns: Columns) -> str:
        """The clauses that partition and cluster a new table."""
        return ""

    @abstractmethod
    def matches(self, text: str, pattern: str) -> str:
        """Whether a regular expression is found in the text."""
