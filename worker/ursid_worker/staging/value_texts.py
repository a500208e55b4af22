"""How values are spelled, a column at a time, whichever warehouse they come from. NULL stays NULL."""

import json
from collections.abc import Callable
from decimal import Decimal
from typing import Any
from uuid import UUID

import pyarrow as pa
import pyarrow.compute as pc

from ursid_worker.datatypes import DataType, Family
from ursid_worker.staging.arrow_types import from_arrow

_DIGITS = "0123456789"
_JSON_ESCAPES = {char: json.dumps(char)[1:-1] for char in ("\\", '"', *map(chr, range(32)))}
_BARE_IN_JSON = (Family.INTEGER, Family.BOOLEAN, Family.JSON)


def as_text(array: Any, kind: DataType) -> Any:
    if array.null_count == len(array):
        return pa.nulls(len(array), pa.string())
    if pa.types.is_union(array.type):
        return _chosen(array, kind, as_text)
    if pa.types.is_nested(array.type):
        return _nested(array, kind)
    texts = array if array.type == pa.string() else _first_text(array, kind)
    match kind.family:
        case Family.BOOLEAN:
            return pc.if_else(pc.starts_with(texts, "t"), "true", "false")
        case Family.FLOAT:
            return _floats(texts)
        case Family.TIMESTAMP | Family.TIME:
            return _moments(texts, kind)
    return texts


def as_json(array: Any, kind: DataType) -> Any:
    """A decimal keeps its digits as text, and so does what JSON has no number for."""
    if pa.types.is_union(array.type):
        return _chosen(array, kind, as_json)
    texts = as_text(array, kind)
    if kind.family is Family.FLOAT and not pa.types.is_nested(array.type):
        texts = pc.if_else(pc.match_substring(texts, "n"), _quoted(texts), texts) if holds(texts, "n") else texts
    elif not (pa.types.is_nested(array.type) or kind.family in _BARE_IN_JSON):
        texts = _quoted(texts)
    return texts.fill_null("null")


def holds(texts: Any, characters: str) -> str:
    """Those of the ASCII characters that some value may hold. It takes far less time than a look at each value."""
    data = bytes(texts.buffers()[2] or b"")
    return "".join(char for char in characters if ord(char) in data)


def joined(*parts: Any, between: str = "") -> Any:
    return pc.binary_join_element_wise(*parts, between)


def _quoted(texts: Any) -> Any:
    for char in holds(texts, "".join(_JSON_ESCAPES)):
        texts = pc.replace_substring(texts, char, _JSON_ESCAPES[char])
    return joined('"', texts, '"')


def _nested(array: Any, kind: DataType) -> Any:
    if pa.types.is_struct(array.type) and not kind.members:
        # A range on BigQuery.
        kind = from_arrow(array.type)
    members = [member for _, member in kind.members]
    if pa.types.is_struct(array.type):
        names = [name for name, _ in kind.members]
        labels = [f"{json.dumps(name, ensure_ascii=False)}: " if name else "" for name in names]
        # `flatten` crashes on a union.
        fields = [joined(label, as_json(array.field(at), members[at])) for at, label in enumerate(labels)]
        opening, closing = "{}" if any(names) else "[]"
        return pc.if_else(array.is_valid(), joined(opening, joined(*fields, between=", "), closing), None)
    first, last = array.offsets[0].as_py(), array.offsets[-1].as_py()
    items = array.values[first:last]
    if pa.types.is_map(array.type):
        keys, values = items.field(0), items.field(1)
        items, marks = joined(_quoted(as_text(keys, members[0])), ": ", as_json(values, members[1])), "{}"
    else:
        items, marks = as_json(items, members[0] if kind.family is Family.LIST else kind), "[]"
    offsets = pc.subtract(array.offsets, array.offsets[0])
    lists = pa.ListArray.from_arrays(offsets, items, mask=array.is_null())
    return joined(marks[0], pc.binary_join(lists, ", "), marks[1])


def _chosen(union: Any, kind: DataType, spell: Callable[[Any, DataType], Any]) -> Any:
    count = union.type.num_fields
    kinds = [member for _, member in kind.members] if kind.family is Family.OTHER else [kind] * count
    # `type_codes` takes no notice of a slice.
    codes = pa.Array.from_buffers(pa.int8(), len(union), [None, union.buffers()[1]], offset=union.offset)
    return pc.choose(codes, *(spell(union.field(at), each) for at, each in enumerate(kinds)))


def _first_text(array: Any, kind: DataType) -> Any:
    """The text that a warehouse would give."""
    if isinstance(array, pa.ExtensionArray):
        array = array.storage
    match kind.family:
        case Family.BINARY:
            return _each(array, lambda value: f"\\x{value.hex()}")
        case Family.UUID:
            return _each(array, lambda value: str(UUID(bytes=value)))
        case Family.INTERVAL if pa.types.is_duration(array.type):
            micros = array.cast(pa.duration("us")).cast(pa.int64())
            return _each(micros, lambda count: _interval(0, 0, count * 1000))
        case Family.INTERVAL:
            return _each(array, lambda value: _interval(*value))
        case Family.FLOAT:
            return array.cast(pa.float64()).cast(pa.string())
        case Family.DECIMAL:
            texts = _mended(array.cast(pa.string()), "E", lambda text: f"{Decimal(text):f}")
            return _without_padding(texts) if array.type.scale > 0 and not kind.size else texts
        case Family.TIMESTAMP | Family.TIME:
            local = array.cast(pa.timestamp(array.type.unit)) if kind.zoned else array
            texts = local.cast(pa.string()) if array.type.unit == "s" else _without_padding(local.cast(pa.string()))
            return joined(texts, "+00") if kind.zoned else texts
    return array.cast(pa.string())


def _without_padding(fractions: Any) -> Any:
    return pc.ascii_rtrim(pc.ascii_rtrim(fractions, "0"), ".")


def _floats(texts: Any) -> Any:
    """As Python has them: `1.0`, `0.0001`, `1e-05`, `1e+16`, `nan`, `-inf`."""
    texts = pc.if_else(pc.equal(pc.ascii_ltrim(texts, f"-{_DIGITS}"), ""), joined(texts, ".0"), texts)
    for mark in (*holds(texts, "eNI"), "0.0000"):
        texts = _mended(texts, mark, lambda text: repr(float(text)))
    return texts


def _moments(texts: Any, kind: DataType) -> Any:
    """A fraction has six digits at least, and an offset its minutes. Infinite, BC and far dates stay as they come."""
    whole = len("00:00:00" if kind.family is Family.TIME else "2000-01-01 00:00:00")
    local = pc.ascii_rtrim(pc.ascii_rtrim(texts, f":{_DIGITS}"), "+-") if kind.zoned else texts
    length = pc.binary_length(local)
    full = pc.if_else(pc.greater(length, whole), pc.ascii_rpad(local, whole + 7, "0"), local)
    if kind.zoned:
        offset = pc.ascii_ltrim(_bytes_of(texts, whole, whole + 30), f".{_DIGITS}")
        full = joined(full, offset, pc.if_else(pc.equal(pc.binary_length(offset), 3), ":00", ""))
    is_usual = pc.equal(_bytes_of(texts, whole - 3, whole - 2), ":")
    return pc.if_else(pc.and_not(is_usual, pc.ends_with(texts, "BC")), full, texts)


def _bytes_of(texts: Any, start: int, stop: int) -> Any:
    return pc.binary_slice(texts.view(pa.binary()), start, stop).view(pa.string())


def _interval(months: int, days: int, nanoseconds: int) -> str:
    counts = {"year": int(months / 12), "month": months - int(months / 12) * 12, "day": days}
    words = [f"{count} {unit}{'' if abs(count) == 1 else 's'}" for unit, count in counts.items() if count]
    seconds, fraction = divmod(abs(nanoseconds), 10**9)
    clock = f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}.{fraction:09}".rstrip("0").rstrip(".")
    return " ".join([*words, f"{'-' if nanoseconds < 0 else ''}{clock}"] if nanoseconds or not words else words)


def _mended(texts: Any, mark: str, mend: Callable[[str], str]) -> Any:
    """Changes the values that hold the mark, which are usually few."""
    if not pc.any(marked := pc.match_substring(texts, mark)).as_py():
        return texts
    return pc.replace_with_mask(texts, marked, _each(texts.filter(marked), mend))


def _each(array: Any, spell: Callable[[Any], str]) -> Any:
    return pa.array([None if value is None else spell(value) for value in array.to_pylist()], pa.string())
