"""Trino's SQL, with the types of an Iceberg table."""

import re
from dataclasses import replace
from functools import cached_property

from ursid.names import unquoted
from ursid.platforms.trino import TRINO
from ursid_worker.datatypes import MOMENTS, NESTED, NUMBERS, TEXT, DataType, Family, base_name, parse_type, unspelled
from ursid_worker.relations import Columns, Layout
from ursid_worker.warehouses.dialect import Dialect
from ursid_worker.warehouses.trino.spelling import TrinoSpelling
from ursid_worker.warehouses.trino.types import listed

_INTEGERS = {8: "tinyint", 16: "smallint", 32: "integer", 64: "bigint", 128: "decimal(38, 0)"}
_NAMED_ALIKE = (Family.BOOLEAN, Family.DATE, Family.UUID)
_NATIVE = {"boolean", "int", "integer", "bigint", "real", "double", "varchar", "varbinary", "date", "uuid"}
_NATIVE_WITH_A_SIZE = {"decimal", "time", "timestamp", "timestamp with time zone"}
# A map is kept as it is, unless Iceberg would round a time in it.
_KEPT_MAP = re.compile(r"map\s*\((?!.*time(stamp)?\(([7-9]|1\d)\))", re.IGNORECASE)
_ISO_DAY = r"^(\d{4}-\d\d-\d\d)T"
_SOME_VALUE = {Family.TEXT: "", **dict.fromkeys(NUMBERS, "0"), **dict.fromkeys(MOMENTS, "2000-01-01")}
_SOME_VALUE |= {Family.UUID: "00000000-0000-0000-0000-000000000000", Family.TIME: "00:00:00"}


class TrinoDialect(Dialect):
    platform, foreign_types = TRINO, frozenset()
    now = "current_timestamp(6)"
    # The default of `query.max-length`.
    longest_statement = 1_000_000

    @cached_property
    def spelling(self) -> TrinoSpelling:
        return TrinoSpelling(self)

    def fold(self, name: str) -> str:
        return unquoted(name).lower()

    def spell(self, kind: DataType) -> str:
        match kind.family:
            case Family.INTEGER:
                return _INTEGERS[kind.size or 64]
            case Family.DECIMAL:
                return f"decimal({kind.size}, {kind.scale})" if kind.size else "decimal(38, 9)"
            case Family.FLOAT:
                return "real" if kind.size == 32 else "double"
            case Family.TIME | Family.TIMESTAMP:
                zone = " with time zone" if kind.zoned else ""
                return f"{kind.family}({6 if kind.size is None else kind.size}){zone}"
            case Family.BINARY:
                return "varbinary"
            case Family.LIST:
                return f"array({self.type(kind.element)})"
            case Family.STRUCT:
                return f"row({', '.join(f'{self.name(name)} {self.type(each)}' for name, each in kind.members)})"
            case Family.OTHER:
                return kind.written
        return kind.family if kind.family in _NAMED_ALIKE else "varchar"

    def stored(self, kind: DataType) -> DataType:
        return kind.with_leaves(self.stored_leaf)

    def stored_leaf(self, leaf: DataType) -> DataType:
        size = leaf.size or 0
        match leaf.family:
            case Family.INTEGER if size not in (32, 64):
                return DataType(Family.INTEGER, 32) if size < 32 else DataType(Family.DECIMAL, 38)
            case Family.DECIMAL if not 0 < size <= 38:
                return DataType(Family.DECIMAL, 38, min(leaf.scale, 18) if size else 9)
            case Family.TIME | Family.TIMESTAMP if size > 6:
                return replace(leaf, size=6, written="")
            case Family.NULL | Family.JSON | Family.INTERVAL:
                return TEXT
            case Family.TEXT if base_name(leaf.written) == "char":
                return TEXT
            case Family.OTHER if not _KEPT_MAP.match(leaf.written):
                return TEXT
        return leaf

    def is_foreign(self, text: str) -> bool:
        name = base_name(text)
        is_native = name in _NATIVE or (name in _NATIVE_WITH_A_SIZE and "(" in text)
        return text.endswith("]") or not (is_native or re.match(r"(array|map|row)\s*\(", name))

    def declared_type(self, text: str) -> str:
        known, kind = super().declared_type(text), unspelled(parse_type(text))
        is_unknown = any(leaf.family is Family.OTHER for leaf in kind.leaves)
        return known if is_unknown or (kept := self.stored(kind)) is kind else self.spell(kept)

    def literal(self, text: str, kind: DataType) -> str:
        """Trino takes no text for another type, and no T between a date and a time."""
        if kind.family is Family.DATE:
            return f"DATE {self.text(text[:10])}"
        if kind.family is Family.TIMESTAMP:
            return self.as_type(self.text(re.sub(_ISO_DAY, r"\1 ", text)), replace(kind, size=6, written=""))
        return self.text(text) if kind.family is Family.TEXT else self.as_type(self.text(text), kind)

    def cast(self, value: str, old: DataType, new: DataType, function: str = "CAST") -> str:
        return self.leaf_by_leaf(value, old, new, self.cast_leaf)

    def item_name(self, items: str) -> str:
        return f"item{items.count('item')}_{len(items)}"

    def missing_field(self, kind: DataType) -> str:
        return "NULL"

    def cast_leaf(self, value: str, old: DataType, new: DataType) -> str:
        if old.family is Family.NULL:
            value = "NULL"
        elif new.family in (Family.TEXT, Family.JSON) or (old.family, new.family) == (Family.FLOAT, Family.DECIMAL):
            value = self._as_text(value, old)
        elif old.family is Family.TEXT and new.family is Family.TIMESTAMP:
            value = f"regexp_replace({value}, {self.text(_ISO_DAY)}, '$1 ')"
        elif old.zoned and not new.zoned:
            value = f"at_timezone({value}, 'UTC')"
        return self.as_type(value, new)

    def _as_text(self, value: str, kind: DataType) -> str:
        if kind.family is Family.FLOAT:
            # CAST writes 0.1 as 1.0E-1.
            return f"IF({value} IS NOT NULL, format('%s', {value}))"
        if kind.family is Family.BINARY:
            return f"to_base64({value})"
        if kind.members:
            in_json = (*NUMBERS, *NESTED, Family.BOOLEAN, Family.TEXT)
            value = self.cast(value, kind, kind.with_leaves(lambda leaf: leaf if leaf.family in in_json else TEXT))
        is_json = kind.members or kind.written.lower().startswith(("json", "map"))
        return f"json_format(CAST({value} AS json))" if is_json else value

    def items(self, lists: str, rows: str) -> str:
        # UNNEST makes columns of a row's fields, so each item is put into a row of its own.
        return f"SELECT item FROM {rows} CROSS JOIN UNNEST(transform({lists}, one -> ROW(one))) AS listed (item)"

    def equal(self, left: str, right: str, kind: DataType, *, with_nulls: bool = False) -> str:
        plain = super().equal(left, right, kind, with_nulls=with_nulls)
        if not with_nulls or kind.family not in _SOME_VALUE:
            return plain
        # Without an equality, a join compares each row with every other.
        some = self.literal(_SOME_VALUE[kind.family], kind)
        return f"coalesce({left}, {some}) = coalesce({right}, {some}) AND {plain}"

    def matches(self, text: str, pattern: str) -> str:
        return f"regexp_like({text}, {self.text(pattern)})"

    def layout(self, layout: Layout, columns: Columns) -> str:
        properties = self.properties(layout)
        return f"\nWITH ({', '.join(properties)})" if properties else ""

    def properties(self, layout: Layout) -> list[str]:
        given = {"partitioning": layout.partition_by, "sorted_by": ", ".join(layout.cluster_by)}
        return [
            f"{name} = ARRAY[{', '.join(self.text(each.lower()) for each in listed(fields))}]"
            for name, fields in given.items()
            if fields
        ]


DIALECT = TrinoDialect()
