"""How DuckDB spells things."""

import re
from dataclasses import replace

from ursid.platforms import DUCKDB
from ursid_worker.datatypes import TEXT, DataType, Family
from ursid_worker.warehouses.dialect import Dialect

_INTEGERS = {8: "TINYINT", 16: "SMALLINT", 32: "INTEGER", 64: "BIGINT", 128: "HUGEINT"}


class DuckDBDialect(Dialect):
    platform = DUCKDB
    selects_from_values = True
    foreign_types = frozenset(
        {"float32", "float64", "number", "bignumeric", "bigdecimal", "bytes", "jsonb", "str", "varchar2", "byteint"}
        | {"serial", "smallserial", "bigserial", "mediumint", "uniqueidentifier", "datetime2", "datetimeoffset"}
        | {"timestamp_ntz", "timestamp_tz", "timestamp_ltz"}
    )

    def spell(self, kind: DataType) -> str:
        nanoseconds = "_NS" if kind.size == 9 else ""
        match kind.family:
            case Family.INTEGER:
                return _INTEGERS[kind.size or 64]
            case Family.FLOAT:
                return "FLOAT" if kind.size == 32 else "DOUBLE"
            case Family.DECIMAL:
                return f"DECIMAL({kind.size},{kind.scale})" if kind.size else "DECIMAL(38,9)"
            case Family.TIMESTAMP | Family.TIME:
                return kind.family.upper() + ("TZ" if kind.zoned else "") + nanoseconds
            case Family.LIST:
                return f"{self.type(kind.element)}[]"
            case Family.STRUCT:
                return f"STRUCT({', '.join(f'{self.name(name)} {self.type(each)}' for name, each in kind.members)})"
            case Family.OTHER:
                return kind.written
        return {Family.NULL: "VARCHAR", Family.TEXT: "VARCHAR", Family.BINARY: "BLOB"}.get(
            kind.family, kind.family.upper()
        )

    def stored(self, kind: DataType) -> DataType:
        """A column of TIMESTAMPTZ_NS keeps every DuckDB 1.x from opening the file, and one of TIME_NS some."""

        def readable(leaf: DataType) -> DataType:
            if leaf.has_nanoseconds and leaf.family is Family.TIME:
                return TEXT
            return replace(leaf, zoned=False, written="") if leaf.has_nanoseconds and leaf.zoned else leaf

        return kind.with_leaves(readable)

    def is_foreign(self, text: str) -> bool:
        # Here a time with a zone takes no precision.
        is_sized = re.fullmatch(r"\s*timestamp(tz\s*\([0-6]\)|\s*\([0-6]\)\s*with time zone)\s*", text, re.IGNORECASE)
        return super().is_foreign(text) or bool(is_sized)

    def trial_cast(self, value: str, old: DataType, new: DataType) -> str:
        # DuckDB has no savepoints, so a cast that raised would end the transaction.
        return self.cast(value, old, new, "TRY_CAST")

    def matches(self, text: str, pattern: str) -> str:
        return f"regexp_matches({text}, {self.text(pattern)})"


DIALECT = DuckDBDialect()
