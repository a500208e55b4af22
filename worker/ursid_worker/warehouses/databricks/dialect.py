"""Databricks SQL."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property

from ursid.errors import UrsidError
from ursid.names import TableName, match_column, unquoted
from ursid.platforms.databricks import DATABRICKS
from ursid_worker.datatypes import TEXT, DataType, Family, base_name, in_microseconds
from ursid_worker.relations import Columns, Layout
from ursid_worker.warehouses.databricks.spelling import DeltaSpelling
from ursid_worker.warehouses.dialect import Dialect

_DIGITS, _LONGEST_NAME = 38, 255
_INTEGERS = {8: "TINYINT", 16: "SMALLINT", 32: "INT", 64: "BIGINT"}
_AS_TEXT = (Family.NULL, Family.TIME, Family.INTERVAL, Family.UUID, Family.JSON)
_NATIVE = {"tinyint", "byte", "smallint", "short", "int", "integer", "bigint", "long", "float", "real", "double"}
_NATIVE |= {"string", "binary", "boolean", "date", "timestamp", "timestamp_ltz", "timestamp_ntz"}
# Without a size, the texts are refused and the numbers would be rounded to whole ones.
_NATIVE_WITH_A_SIZE = {"varchar", "char", "decimal", "dec", "numeric"}


class DatabricksDialect(Dialect):
    platform, foreign_types = DATABRICKS, frozenset()
    # The service takes 16 MiB, and a character can have four bytes.
    longest_statement = 4_000_000

    @cached_property
    def spelling(self) -> DeltaSpelling:
        return DeltaSpelling(self)

    def table(self, table: TableName) -> str:
        if any(len(part) > _LONGEST_NAME or re.search(r"[\x00- ./\x7f]", part) for part in table.parts):
            rule = f"Use at most {_LONGEST_NAME} characters in each part, and no space or slash."
            raise UrsidError(f"Databricks cannot hold the name `{table}`.", rule)
        return super().table(table)

    def stored(self, kind: DataType) -> DataType:
        return in_microseconds(kind).with_leaves(_stored)

    def spell(self, kind: DataType) -> str:
        match (kind := kind if kind.members else _stored(kind)).family:
            case Family.INTEGER:
                return _INTEGERS[kind.size or 64]
            case Family.DECIMAL:
                return f"DECIMAL({kind.size},{kind.scale})"
            case Family.FLOAT:
                return "FLOAT" if kind.size == 32 else "DOUBLE"
            case Family.TEXT:
                return "STRING"
            case Family.TIMESTAMP:
                return "TIMESTAMP" if kind.zoned else "TIMESTAMP_NTZ"
            case Family.LIST:
                return f"ARRAY<{self.type(kind.element)}>"
            case Family.STRUCT:
                return f"STRUCT<{', '.join(f'{self.name(name)}: {self.type(each)}' for name, each in kind.members)}>"
            case Family.OTHER:
                return kind.written
        return kind.family.upper()

    def is_foreign(self, text: str) -> bool:
        name = base_name(text)
        is_native = name in _NATIVE or "<" in text or (name in _NATIVE_WITH_A_SIZE and re.search(r"\(\s*\d", text))
        return text.endswith("]") or not is_native

    def cast(self, value: str, old: DataType, new: DataType, function: str = "CAST") -> str:
        def cast_leaf(leaf: str, was: DataType, kind: DataType) -> str:
            if was.family is Family.NULL:
                return self.as_type("NULL", kind)
            if kind.family in (Family.TEXT, Family.JSON) and (was.members or _is_map(was)):
                return f"to_json({leaf}, map('ignoreNullFields', 'false'))"
            return Dialect.cast(self, leaf, was, _stored(kind), function)

        return self.leaf_by_leaf(value, old, new, cast_leaf)

    def array(self, items: Sequence[str]) -> str:
        return f"array({', '.join(items)})"

    def struct_of(self, old: str, fields: Mapping[str, str], kind: DataType) -> str:
        named = ", ".join(f"{self.text(name)}, {value}" for name, value in fields.items())
        return f"if({old} IS NULL, NULL, named_struct({named}))"

    def trial_cast(self, value: str, old: DataType, new: DataType) -> str:
        """It does not depend on ANSI mode. A cast to a text of limited length checks nothing."""
        cast = self.cast(value, old, TEXT if new.family is Family.TEXT else new, "TRY_CAST")
        return f"if(length({cast}) <= {new.size}, {cast}, NULL)" if new.family is Family.TEXT and new.size else cast

    def items(self, lists: str, rows: str) -> str:
        return f"SELECT explode({lists}) AS item FROM {rows}"

    def exact(self, value: str, kind: DataType) -> str:
        return f"({value} COLLATE UTF8_BINARY)" if _is_collated(kind) else value

    def compares_exactly(self, text: DataType) -> bool:
        return super().compares_exactly(text) and not _is_collated(text)

    def differs(self, left: str, right: str, kind: DataType) -> str:
        # Maps and variants cannot be compared.
        if any(_is_map(leaf) or leaf.written == "variant" for leaf in kind.leaves):
            return f"to_json({left}) IS DISTINCT FROM to_json({right})"
        return super().differs(left, right, kind)

    def matches(self, text: str, pattern: str) -> str:
        return f"({text} RLIKE {self.text(pattern)})"

    def layout(self, layout: Layout, columns: Columns) -> str:
        if layout.partition_by and layout.cluster_by:
            raise UrsidError("A Delta table cannot have both `partition_by` and `cluster_by`.", "Keep one of them.")
        key, words = ("partition_by", "PARTITIONED BY") if layout.partition_by else ("cluster_by", "CLUSTER BY")
        given = ",".join([layout.partition_by] if layout.partition_by else layout.cluster_by)
        if "(" in re.sub(r"`[^`]*`", "", given):
            raise UrsidError(
                f"`{key}` is `{given}`, and a Delta table takes only columns there.",
                "Add that value to the result as a column, and name the column.",
            )
        names = [unquoted(name.strip()) for name in given.split(",") if name.strip()]
        listed = ", ".join(self.name(match_column(name, columns) or name) for name in names)
        return listed and f"\n{words} ({listed})"


def _stored(leaf: DataType) -> DataType:
    if leaf.family in _AS_TEXT:
        return TEXT
    if leaf.family is Family.INTEGER and leaf.size == 128:
        return DataType(Family.DECIMAL, _DIGITS)
    if leaf.family is Family.DECIMAL and not 0 < (leaf.size or 0) <= _DIGITS:
        return replace(leaf, size=_DIGITS, scale=min(leaf.scale, _DIGITS) if leaf.size else 18, written="")
    return leaf


def _is_map(kind: DataType) -> bool:
    return kind.written.startswith("map<")


def _is_collated(kind: DataType) -> bool:
    return kind.family is Family.TEXT and " collate " in kind.written


DIALECT = DatabricksDialect()
