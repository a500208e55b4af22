"""Snowflake's SQL.

A name without quotes stands for its upper case there, and for its lower case in Ursid. So the two cases trade places
on the way in and out.
"""

import re
from dataclasses import replace
from functools import cached_property

from ursid.names import match_column, unquoted
from ursid.platforms.snowflake import SNOWFLAKE
from ursid_worker.changes import Replace, SchemaChange
from ursid_worker.datatypes import DOUBLE, NESTED, TEXT, DataType, Family, base_name, in_microseconds, parse_type
from ursid_worker.relations import Columns, Layout
from ursid_worker.warehouses.dialect import Dialect
from ursid_worker.warehouses.spelling import Spelling

PLAIN_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_$]*")
_COLLATION = re.compile(r"\s+COLLATE\s+'.*'", re.IGNORECASE)
# The lengths that a column gets when it names none.
_UNBOUNDED = re.compile(r"\((8388608|16777216|67108864|134217728)\)")
_VARIANT, _WHOLE = DataType(Family.JSON), DataType(Family.INTEGER, 128)
_MOST_DIGITS, _MOST_SCALE = 38, 37
_SPELLED = {
    Family.INTEGER: "NUMBER(38,0)",
    Family.TIME: "TIME(9)",
    **dict.fromkeys((Family.NULL, Family.TEXT, Family.UUID, Family.INTERVAL), "VARCHAR"),
    **dict.fromkeys(NESTED, "VARIANT"),
}
_FOREIGN = """
    bool logical int1 int2 int4 int8 int16 int32 int64 int128 short long mediumint hugeint uhugeint utinyint usmallint
    uinteger ubigint uint8 uint16 uint32 uint64 serial smallserial bigserial bignumeric bigdecimal float32 float64 str
    bpchar blob bytea bytes time_ns timestamp_s timestamp_ms timestamp_us timestamp_ns timestamptz_ns datetime2
    datetimeoffset interval uuid guid uniqueidentifier json jsonb
"""


def cased(name: str) -> str:
    """Ursid's name for one of Snowflake's, and the other way round."""
    return name.swapcase() if PLAIN_NAME.fullmatch(name) and name in (name.lower(), name.upper()) else name


def column_type(text: str) -> DataType:
    """From what DESCRIBE TABLE calls it."""
    text = _UNBOUNDED.sub("", text)
    bare = _COLLATION.sub("", text)
    kind = {"NUMBER(38,0)": _WHOLE, "FLOAT": DOUBLE, "VARIANT": _VARIANT}.get(bare) or parse_type(bare)
    return replace(DataType(Family.OTHER) if kind.members else kind, written=text)


def only_grows(old: DataType, new: DataType) -> bool:
    """Whether ALTER COLUMN can do it."""
    is_number = {old.family, new.family} <= {Family.INTEGER, Family.DECIMAL}
    return old.family is new.family is Family.TEXT or (is_number and old.scale == new.scale)


class SnowflakeSpelling(Spelling):
    # As a rule not temporary, since a later attempt calls this one off by dropping it.
    scratch_kind = "TRANSIENT"

    def scratch_table(self, name: str, columns: str = "") -> str:
        return f"CREATE {self.scratch_kind} TABLE {name}{columns and f' ({columns})'} DATA_RETENTION_TIME_IN_DAYS = 0"

    def staging(self, name: str, query: str) -> str:
        return f"{self.scratch_table(name)} AS\n{query}"

    def view(self, name: str, query: str, *, is_secure: bool = False) -> str:
        return f"CREATE OR REPLACE {'SECURE ' if is_secure else ''}VIEW {name} COPY GRANTS AS\n{query}"

    def replace(self, table: str, change: Replace) -> list[str]:
        layout = self.dialect.layout(change.layout, self.columns_of(change) or {})
        return [self.replacement(table, layout, self.query_of(change))]

    def replacement(self, table: str, shape: str, query: str, comment: str = "", *, is_transient: bool = False) -> str:
        noted = comment and f" COMMENT = {self.dialect.text(comment)}"
        kind = "TRANSIENT TABLE" if is_transient else "TABLE"
        return f"CREATE OR REPLACE {kind} {table}{shape} COPY GRANTS{noted} AS\n{query}"

    def alterations(self, change: SchemaChange) -> list[str]:
        """For columns that only grow longer."""
        name, spell = self.dialect.name, self.dialect.type
        return super().alterations(SchemaChange(change.added)) + [
            f"ALTER COLUMN {name(column)} SET DATA TYPE {spell(new)}{_collation(old)}"
            for column, (old, new) in change.widened.items()
        ]


class PrivateSpelling(SnowflakeSpelling):
    """Its scratch tables are the session's own, so that no future grant shows others what a policy is to hide."""

    scratch_kind = "TEMPORARY"


class SnowflakeDialect(Dialect):
    platform, foreign_types = SNOWFLAKE, frozenset(_FOREIGN.split())
    now = "CAST(CURRENT_TIMESTAMP AS TIMESTAMP_TZ)"
    longest_statement = 1_000_000

    @cached_property
    def spelling(self) -> SnowflakeSpelling:
        return SnowflakeSpelling(self)

    def name(self, name: str) -> str:
        return super().name(cased(name))

    def fold(self, name: str) -> str:
        return name.lower() if PLAIN_NAME.fullmatch(name) else cased(unquoted(name))

    def spell(self, kind: DataType) -> str:
        match kind.family:
            case Family.DECIMAL:
                return f"NUMBER({(held := self.stored(replace(kind, written=''))).size},{held.scale})"
            case Family.TEXT if kind.size:
                return f"VARCHAR({kind.size})"
            case Family.TIMESTAMP:
                return f"TIMESTAMP_{'TZ' if kind.zoned else 'NTZ'}(9)"
            case Family.OTHER:
                return kind.written
        return _SPELLED.get(kind.family, kind.family.upper())

    def stored(self, kind: DataType) -> DataType:
        if kind.written:
            return kind
        match kind.family:
            case Family.DECIMAL if not kind.size:
                return DataType(Family.DECIMAL, _MOST_DIGITS, 18)
            case Family.DECIMAL if (kind.size or 0) > _MOST_DIGITS or kind.scale > _MOST_SCALE:
                return DataType(Family.DECIMAL, _MOST_DIGITS, min(kind.scale, _MOST_SCALE))
            case Family.FLOAT:
                return DOUBLE
            case Family.NULL | Family.UUID | Family.INTERVAL:
                return TEXT
            case Family.LIST | Family.STRUCT:
                return _VARIANT
        return in_microseconds(kind)

    def is_foreign(self, text: str) -> bool:
        return text.endswith("]") or base_name(text).startswith(("struct", "list")) or super().is_foreign(text)

    def as_type(self, value: str, kind: DataType, function: str = "CAST") -> str:
        return f"{function}({value} AS {_COLLATION.sub('', self.type(kind))})"

    def cast(self, value: str, old: DataType, new: DataType, function: str = "CAST") -> str:
        if old.family is Family.TEXT and new.family is Family.JSON:
            return f"PARSE_JSON({value})"
        if old.family is not Family.NULL and new.family is Family.JSON:
            return value if old.family is Family.JSON else f"TO_VARIANT({value})"
        is_json_text = old.family is Family.JSON and new.family is Family.TEXT
        return super().cast(f"TO_JSON({value})" if is_json_text else value, old, new, function)

    def trial_cast(self, value: str, old: DataType, new: DataType) -> str:
        if new.family is not Family.TEXT:
            return self.cast(value, old, new)
        text = self.cast(value, old, TEXT)
        # The text of a float or a time lacks its last digits.
        if old.family in (Family.FLOAT, Family.TIME, Family.TIMESTAMP):
            text = f"CASE WHEN {self.as_type(text, old)} = {value} THEN {text} END"
        return f"CASE WHEN length({text}) <= {new.size} THEN {text} END" if new.size else text

    def exact(self, value: str, kind: DataType) -> str:
        return f"COLLATE({value}, '')" if _collation(kind) else value

    def compares_exactly(self, text: DataType) -> bool:
        return not _collation(text)

    def matches(self, text: str, pattern: str) -> str:
        # A pattern has to match all of the text, which may have no collation.
        anything = "(.|\n)*"
        return f"REGEXP_LIKE(COLLATE({text}, ''), {self.text(f'{anything}({pattern}){anything}')})"

    def layout(self, layout: Layout, columns: Columns) -> str:
        """A key is a column, or the user's own expression."""
        found = ((key, None if "(" in key else match_column(key, columns)) for key in layout.cluster_by)
        keys = ", ".join(self.name(column) if column else key for key, column in found)
        return keys and f" CLUSTER BY ({keys})"


def _collation(kind: DataType) -> str:
    return found[0] if (found := _COLLATION.search(kind.written)) else ""


DIALECT = SnowflakeDialect()
