"""How Postgres spells things."""

import re
from functools import cached_property

from ursid.errors import UrsidError
from ursid.platforms import POSTGRES
from ursid_worker.datatypes import DataType, Family
from ursid_worker.warehouses.dialect import Dialect
from ursid_worker.warehouses.postgres.spelling import PostgresSpelling

MAX_NAME_BYTES = 63
_INTEGERS = {8: "smallint", 16: "smallint", 32: "integer", 64: "bigint", 128: "numeric(39,0)"}

# The ids of each type and of its array, which are the same in every Postgres.
TYPE_IDS = {
    "boolean": (16, 1000),
    "smallint": (21, 1005),
    "integer": (23, 1007),
    "bigint": (20, 1016),
    "real": (700, 1021),
    "double precision": (701, 1022),
    "numeric": (1700, 1231),
    "bytea": (17, 1001),
    "text": (25, 1009),
    "varchar": (1043, 1015),
    "char": (1042, 1014),
    "date": (1082, 1182),
    "time without time zone": (1083, 1183),
    "timestamp without time zone": (1114, 1115),
    "timestamp with time zone": (1184, 1185),
    "interval": (1186, 1187),
    "uuid": (2950, 2951),
    "json": (114, 199),
    "jsonb": (3802, 3807),
}


class PostgresDialect(Dialect):
    platform = POSTGRES
    selects_from_values = True
    foreign_types = frozenset(
        {"string", "str", "nvarchar", "varchar2", "int1", "int16", "int32", "int64", "int128", "tinyint", "byteint"}
        | {"short", "long", "mediumint", "hugeint", "utinyint", "usmallint", "uinteger", "ubigint", "uhugeint"}
        | {"double", "float32", "float64", "number", "bignumeric", "bigdecimal", "blob", "bytes", "binary"}
        | {"varbinary", "datetime", "datetime2", "datetimeoffset", "timestamp_ntz", "timestamp_tz", "timestamp_ltz"}
        | {"timestamp_s", "timestamp_ms", "timestamp_us", "guid", "uniqueidentifier", "logical"}
    )

    @cached_property
    def spelling(self) -> PostgresSpelling:
        return PostgresSpelling(self)

    def compares_exactly(self, text: DataType) -> bool:
        return super().compares_exactly(text) and text.written != "bpchar"

    def name(self, name: str) -> str:
        if len(name.encode()) > MAX_NAME_BYTES:
            raise too_long(name)
        return super().name(name)

    def fold(self, name: str) -> str:
        is_plain = re.fullmatch(r"[^\W\d][\w$]*", name)
        return re.sub("[A-Z]+", lambda found: found[0].lower(), name) if is_plain else super().fold(name)

    def is_foreign(self, text: str) -> bool:
        return super().is_foreign(text) or bool(re.match(r"\s*(struct|list|array)\s*\(", text, re.IGNORECASE))

    def spell(self, kind: DataType) -> str:
        """As the catalog does."""
        match kind.family:
            case Family.INTEGER:
                return _INTEGERS[kind.size or 64]
            case Family.FLOAT:
                return "real" if kind.size == 32 else "double precision"
            case Family.DECIMAL:
                return f"numeric({kind.size},{kind.scale})" if kind.size else "numeric"
            case Family.TIMESTAMP | Family.TIME:
                return f"{kind.family} {'with' if kind.zoned else 'without'} time zone"
            case Family.LIST if kind.element.family not in (Family.LIST, Family.STRUCT, Family.JSON):
                return f"{self.type(kind.element)}[]"
            case Family.LIST | Family.STRUCT | Family.JSON:
                return "jsonb"
            case Family.OTHER:
                return kind.written
        return {Family.NULL: "text", Family.BINARY: "bytea"}.get(kind.family, kind.family)

    def same(self, left: str, right: str) -> str:
        # Postgres can join on IS NOT DISTINCT FROM only by comparing every pair of rows.
        return f"ARRAY[{left}] = ARRAY[{right}]"

    def differs(self, left: str, right: str, kind: DataType) -> str:
        # The type `json` has no equality.
        cast = "::jsonb" if kind.family is Family.JSON else ""
        return super().differs(left + cast, right + cast, kind)

    def matches(self, text: str, pattern: str) -> str:
        return f"{text} ~ {self.text(pattern)}"


DIALECT = PostgresDialect()


def too_long(name: str) -> UrsidError:
    return UrsidError(
        f"The name `{name}` is longer than the {MAX_NAME_BYTES} bytes that Postgres keeps.", "Shorten it."
    )
