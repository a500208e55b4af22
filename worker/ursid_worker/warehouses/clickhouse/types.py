"""ClickHouse's types. Whether a column can hold NULL is no part of its `DataType`: a landing sees to that."""

import re
from dataclasses import replace
from itertools import starmap

from ursid.platforms.clickhouse import CLICKHOUSE
from ursid.sqltext import between_commas
from ursid_worker.datatypes import INSTANT, NULL, TEXT, DataType, Family, in_microseconds, unspelled

_WRAPPED = re.compile(r"(?:(?:LowCardinality|Nullable)\((?!Tuple)|SimpleAggregateFunction\(\w+, )(.+)\)", re.DOTALL)
_NULLABLE = re.compile(r"(LowCardinality\(|SimpleAggregateFunction\(\w+, )?Nullable\(|Dynamic|Variant")
_SCALAR = re.compile(r"Enum|FixedString|IPv|BFloat")
_PLAIN = {
    "Bool": DataType(Family.BOOLEAN),
    "String": TEXT,
    "Date": DataType(Family.DATE),
    "Date32": DataType(Family.DATE),
    "UUID": DataType(Family.UUID),
}
_SPELLED = {Family.BOOLEAN: "Bool", Family.DATE: "Date32", Family.UUID: "UUID"}
_NATIVE = re.compile(
    r"(U?Int|B?Float|Decimal|Date(Time)?|Time|Enum|IPv)\d*\b|(Fixed)?String|Bool\b|UUID|JSON|Nullable|LowCardinality"
    r"|Array\(|Map\(|Tuple|Nested|Variant|Dynamic"
)
_AS_TEXT = (Family.JSON, Family.INTERVAL, Family.LIST, Family.STRUCT)
_MOST_DIGITS = 76


def read_type(text: str) -> DataType:
    """From the catalog's spelling."""
    while found := _WRAPPED.fullmatch(text):
        text = found[1]
    return NULL if text == "Nothing" else replace(_unwrapped(text), written=text)


def _unwrapped(text: str) -> DataType:
    if found := re.fullmatch(r"(U?)Int(\d+)", text):
        return DataType(Family.INTEGER, min(256, int(found[2]) * (2 if found[1] else 1)))
    if found := re.fullmatch(r"Float(\d+)", text):
        return DataType(Family.FLOAT, int(found[1]))
    if found := re.fullmatch(r"Decimal\((\d+), (\d+)\)", text):
        return DataType(Family.DECIMAL, int(found[1]), int(found[2]))
    if found := re.match(r"(Date)?Time(?:64\((\d))?", text):
        digits = int(found[2] or 0)
        return replace(INSTANT, size=digits) if found[1] else DataType(Family.TIME, digits)
    if text.startswith("Array("):
        return DataType(Family.LIST, members=(("", read_type(text[6:-1])),))
    return _PLAIN.get(text, DataType(Family.OTHER))


def spelled(kind: DataType) -> str:
    """Without Nullable."""
    match kind.family:
        case Family.INTEGER:
            return f"Int{kind.size or 64}"
        case Family.FLOAT:
            return f"Float{kind.size or 64}"
        case Family.DECIMAL:
            kind = stored(unspelled(kind))
            return f"Decimal({kind.size}, {kind.scale})"
        case Family.TIMESTAMP:
            return f"DateTime64({6 if kind.size is None else kind.size}, 'UTC')"
        case Family.TIME:
            return f"Time64({6 if kind.size is None else kind.size})"
        case Family.LIST:
            return f"Array({with_null(kind.element)})"
        case Family.OTHER:
            return kind.written
    return _SPELLED.get(kind.family, "String")


def can_be_null(kind: DataType) -> bool:
    return bool(_SCALAR.match(kind.written)) if kind.family is Family.OTHER else kind.family is not Family.LIST


def with_null(kind: DataType) -> str:
    text = kind.written or spelled(kind)
    return f"Nullable({text})" if can_be_null(kind) else text


def holds_null(text: str) -> bool:
    return bool(_NULLABLE.match(text))


def without_null(text: str) -> str:
    return text[9:-1] if text.startswith("Nullable(") else text


def unfilled_field(old: str, new: str) -> str | None:
    """A field that a cast between them would give its default, since `old` lacks it and it cannot be NULL."""
    had, wanted = _members(old), _members(new)
    if all(name for name, _ in (*had, *wanted)) and had:
        known = dict(had)
        if lacking := [name for name, kind in wanted if name not in known and not holds_null(kind)]:
            return lacking[0]
        pairs = [(known[name], kind) for name, kind in wanted if name in known]
    else:
        pairs = [(before, after) for (_, before), (_, after) in zip(had, wanted, strict=False)]
    return next(filter(None, starmap(unfilled_field, pairs)), None)


def _members(text: str) -> list[tuple[str, str]]:
    """The types directly inside an Array, a Map or a Tuple, each with its name if it has one."""
    if not (found := re.fullmatch(r"(?:Array|Map|Tuple)\((.+)\)", without_null(text), re.DOTALL)):
        return []
    members = []
    for own in between_commas(CLICKHOUSE.syntax.tokens(inside := found[1])):
        name = own.pop(0).unquoted if own[1:] and own[1].text != "(" else ""
        members.append((name, inside[own[0].start : own[-1].end]))
    return members


def is_native(text: str) -> bool:
    """ClickHouse knows standard names too, but takes `numeric` for whole numbers and `timestamp` for whole seconds."""
    return bool(_NATIVE.match(text))


def storable(text: str) -> str:
    """For the type of a query's column, since no table can have that of a bare NULL or of `[]`."""
    return re.sub(r"Nullable\(Nothing\)|(?<=[( ])Nothing(?=[,)])", "Nullable(String)", text)


def stored(kind: DataType) -> DataType:
    if kind.written:
        # Two types can be of one family and size, as Date and Date32 are. This is the one that holds both.
        return unspelled(kind) if re.fullmatch(r"Date|UInt(8|16|32|64)", kind.written) else kind
    # An Array or a Tuple cannot be NULL, so nested values are kept as JSON.
    if kind.family in _AS_TEXT:
        return TEXT
    if kind.family is Family.DECIMAL and not (kind.size and kind.size <= _MOST_DIGITS):
        return DataType(Family.DECIMAL, _MOST_DIGITS, min(kind.scale, 38) if kind.size else 38)
    return replace(in_microseconds(kind), zoned=True) if kind.family is Family.TIMESTAMP else in_microseconds(kind)


def for_arrow(text: str) -> list[str]:
    """The types to cast such values to, in turn, where Arrow would get bare numbers or bytes."""
    sent = re.sub(r"\bEnum\d+\((?:'(?:[^'\\]|\\.)*'|[^')])*\)", "String", text)
    for pattern, replacement in (
        (r"DateTime\(", "DateTime64(0, "),
        (r"DateTime(?=[,)]|$)", "DateTime64(0)"),
        (r"(U?Int256|IPv[46]|FixedString\(\d+\))(?=[,)]|$)", "String"),
    ):
        sent = re.sub(rf"\b{pattern}", replacement, sent)
    # Only its text can become a decimal.
    steps = (re.sub(r"\bU?Int128(?=[,)]|$)", each, sent) for each in ("String", "Decimal(39, 0)"))
    return [each for each in dict.fromkeys(steps) if each != text]
