"""Column types, read from any dialect's spelling."""

import re
from collections.abc import Callable
from dataclasses import field, replace
from enum import StrEnum, auto
from functools import lru_cache

from ursid.frozen import frozen
from ursid.sqltext import STANDARD, between_commas


class Family(StrEnum):
    NULL = auto()
    BOOLEAN = auto()
    INTEGER = auto()
    DECIMAL = auto()
    FLOAT = auto()
    TEXT = auto()
    BINARY = auto()
    DATE = auto()
    TIME = auto()
    TIMESTAMP = auto()
    INTERVAL = auto()
    UUID = auto()
    JSON = auto()
    LIST = auto()
    STRUCT = auto()
    OTHER = auto()


NUMBERS = {Family.INTEGER, Family.DECIMAL, Family.FLOAT}
MOMENTS = {Family.DATE, Family.TIMESTAMP}
NESTED = {Family.LIST, Family.STRUCT, Family.JSON}


@frozen
class DataType:
    family: Family
    # Bits of an integer or a float, digits of a decimal or of a second's fraction, or the length of text.
    size: int | None = None
    scale: int = 0
    zoned: bool = False
    # A struct's fields, or a list's one element.
    members: tuple[tuple[str, "DataType"], ...] = ()
    # How the warehouse or the user wrote it; empty for a type that was worked out.
    written: str = field(default="", compare=False)

    @property
    def element(self) -> "DataType":
        return self.members[0][1]

    @property
    def has_nanoseconds(self) -> bool:
        return self.family in (Family.TIME, Family.TIMESTAMP) and self.size == 9

    @property
    def leaves(self) -> list["DataType"]:
        """The types in it that have no members."""
        return [leaf for _, member in self.members for leaf in member.leaves] if self.members else [self]

    def with_leaves(self, change: Callable[["DataType"], "DataType"]) -> "DataType":
        """Itself, spelling and all, if no leaf changes."""
        if not self.members:
            return change(self)
        return self.with_members({name: member.with_leaves(change) for name, member in self.members})

    def with_members(self, members: dict[str, "DataType"]) -> "DataType":
        own = dict(self.members)
        is_same = members.keys() == own.keys() and all(members[name] is own[name] for name in own)
        return self if is_same else DataType(self.family, members=tuple(members.items()))


NULL, TEXT, DOUBLE = DataType(Family.NULL), DataType(Family.TEXT), DataType(Family.FLOAT, 64)
INSTANT = DataType(Family.TIMESTAMP, 6, zoned=True)

_SPELLINGS = {
    "null": NULL,
    "bool|boolean|logical": DataType(Family.BOOLEAN),
    "tinyint|int1|byteint": DataType(Family.INTEGER, 8),
    "smallint|int2|int16|short|utinyint|uint8|smallserial": DataType(Family.INTEGER, 16),
    "integer|int|int4|int32|mediumint|usmallint|uint16|serial": DataType(Family.INTEGER, 32),
    "bigint|int8|int64|long|uinteger|uint32|bigserial": DataType(Family.INTEGER, 64),
    "hugeint|int128|ubigint|uint64|uhugeint": DataType(Family.INTEGER, 128),
    "decimal|dec|numeric|number|bignumeric|bigdecimal": DataType(Family.DECIMAL),
    "real|float4|float32|float": DataType(Family.FLOAT, 32),
    "double|double precision|float8|float64": DOUBLE,
    "text|string|str|varchar|nvarchar|varchar2|char|nchar|bpchar|character|character varying": TEXT,
    "blob|bytea|bytes|binary|varbinary": DataType(Family.BINARY),
    "date": DataType(Family.DATE),
    "time|time without time zone": DataType(Family.TIME, 6),
    "time_ns": DataType(Family.TIME, 9),
    "timestamp|timestamp without time zone|timestamp_ntz|timestamp_us|datetime|datetime2": DataType(
        Family.TIMESTAMP, 6
    ),
    "timestamp_s": DataType(Family.TIMESTAMP, 0),
    "timestamp_ms": DataType(Family.TIMESTAMP, 3),
    "timestamp_ns": DataType(Family.TIMESTAMP, 9),
    "timestamptz|timestamp with time zone|timestamp_tz|timestamp_ltz|datetimeoffset": INSTANT,
    "timestamptz_ns": replace(INSTANT, size=9),
    "interval": DataType(Family.INTERVAL),
    "uuid|guid|uniqueidentifier": DataType(Family.UUID),
    "json|jsonb": DataType(Family.JSON),
}
_BY_NAME = {name: kind for names, kind in _SPELLINGS.items() for name in names.split("|")}
# What these mean on staged data, so that a declaration never narrows what Python or a seed gives.
_DECLARED = {"integer": "bigint", "int": "bigint", **dict.fromkeys(("float", "real", "float4", "float32"), "double")}
_SIZED = {Family.DECIMAL, Family.TEXT, Family.TIME, Family.TIMESTAMP}
_LIST = re.compile(r"(.+)\[\d*\]|(?:array|list)\s*[<(](.+)[>)]", re.IGNORECASE | re.DOTALL)
_STRUCT = re.compile(r"(?:struct|row)\s*[<(](.+)[>)]", re.IGNORECASE | re.DOTALL)
_SIZES = re.compile(r"\s*\(\s*(\d+|max)\s*(?:,\s*(\d+)\s*)?\)")


def base_name(text: str) -> str:
    """`Numeric(9, 2)[]` is `numeric`."""
    return " ".join(re.sub(r"\[\d*\]", "", _SIZES.sub("", text.lower())).strip('" ').split())


@lru_cache(maxsize=1024)
def parse_type(text: str, *, staged: bool = False) -> DataType:
    return replace(_parse(text := text.strip(), staged), written=text)


def _parse(text: str, staged: bool) -> DataType:
    if found := _LIST.fullmatch(text):
        return DataType(Family.LIST, members=(("", parse_type(found[1] or found[2], staged=staged)),))
    if found := _STRUCT.fullmatch(text):
        members = tuple((name, parse_type(kind, staged=staged)) for name, kind in _fields(found[1]))
        return DataType(Family.STRUCT, members=members)
    name = base_name(text)
    kind = _BY_NAME.get(_DECLARED.get(name, name) if staged else name, DataType(Family.OTHER))
    if kind.family in _SIZED and (sizes := _SIZES.search(text.lower())) and sizes[1].isdigit():
        return replace(kind, size=int(sizes[1]), scale=int(sizes[2] or 0))
    return kind


def _fields(text: str) -> list[tuple[str, str]]:
    fields = filter(None, between_commas(STANDARD.tokens(text), "()<>"))
    return [(each[0].unquoted, text[each[0].end : each[-1].end].strip(" :")) for each in fields]


def unspelled(kind: DataType) -> DataType:
    """For a warehouse to spell in its own way."""
    members = tuple((name, unspelled(member)) for name, member in kind.members)
    return kind if kind.family is Family.OTHER else replace(kind, members=members, written="")


def in_microseconds(kind: DataType) -> DataType:
    return kind.with_leaves(lambda leaf: replace(leaf, size=6, written="") if leaf.has_nanoseconds else leaf)


def floats_as_text(old: DataType, new: DataType) -> DataType:
    """The new type, with text wherever it would make a decimal of a float."""
    if old.family is Family.FLOAT and new.family is Family.DECIMAL:
        return TEXT
    had = {name.lower(): member for name, member in old.members}
    return new.with_members({name: floats_as_text(had.get(name.lower(), NULL), each) for name, each in new.members})


def wider_types(old: DataType, new: DataType) -> list[DataType]:
    """Types that might hold the values of both, the best first. The caller compares the members of lists or structs."""
    families = {old.family, new.family}
    if Family.NULL in families or (old == new and old.family is not Family.OTHER):
        return [new if old.family is Family.NULL else old]
    if families == {Family.INTEGER}:
        return [
            DataType(Family.INTEGER, bits) for bits in (16, 32, 64, 128) if bits >= max(old.size or 0, new.size or 0)
        ]
    if families <= NUMBERS:
        return _wider_numbers(old, new)
    if families == {Family.TEXT}:
        return [TEXT]
    if families <= MOMENTS or families == {Family.TIME}:
        family = Family.TIME if Family.TIME in families else Family.TIMESTAMP
        return [DataType(family, max(old.size or 0, new.size or 0, 6), zoned=old.zoned or new.zoned)]
    return [DataType(Family.JSON)] if families <= NESTED else []


def _wider_numbers(*both: DataType) -> list[DataType]:
    unbounded = DataType(Family.DECIMAL)
    if any(each.family is Family.FLOAT for each in both):
        return [DOUBLE, unbounded]
    if any(each.size is None for each in both):
        return [unbounded]
    whole = max(map(_whole_digits, both))
    scale = max(each.scale for each in both)
    return [DataType(Family.DECIMAL, min(38, whole + scale), min(38, scale)), unbounded]


def _whole_digits(number: DataType) -> int:
    size = number.size or 0
    return len(str(2 ** (size - 1))) if number.family is Family.INTEGER else size - number.scale
