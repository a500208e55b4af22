"""Arrow batches in COPY's binary format, which Postgres reads in under half the time of CSV.

A row is its number of fields, then each field's length (-1 for NULL) and bytes. Numbers are big-endian.
"""

import array
import struct
from collections.abc import Iterator
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from ursid.errors import UrsidError
from ursid_worker.datatypes import DataType, Family
from ursid_worker.staging.arrow_file import ArrowFile
from ursid_worker.staging.arrow_types import from_arrow
from ursid_worker.staging.json_texts import json_texts
from ursid_worker.warehouses.postgres.dialect import DIALECT, TYPE_IDS

_HEADER, _TRAILER = b"PGCOPY\n\xff\r\n\0" + bytes(8), b"\xff\xff"
# About what a socket holds, so that the next chunk is encoded while Postgres reads this one.
_CHUNK_BYTES = 1 << 19
# Less than this of a column is not worth a round of calls to Arrow.
_COLUMN_BYTES = 1 << 15
_DAYS_TO_2000, _DAY = 10_957, 86_400_000_000
_BYTES = pa.large_binary()


def column_types(schema: Any) -> dict[str, DataType]:
    types = {field.name: from_arrow(field.type) for field in schema}
    for name, kind in types.items():
        if (kind.element if kind.family is Family.LIST else kind).has_nanoseconds:
            cause = f"The column `{name}` has nanoseconds, and Postgres keeps only microseconds."
            raise UrsidError(cause, "Round it in the asset, or return it as text.")
    return types


class CopyStream:
    """The file-like object that psycopg2 pulls from."""

    def __init__(self, file: ArrowFile) -> None:
        self._chunks = _chunks(file)
        # psycopg2 hides what `read` raises behind an error of its own.
        self.error: Exception | None = None

    def read(self, _size: int = -1) -> bytes:
        try:
            return next(self._chunks, b"")
        except Exception as error:
            self.error = error
            raise

    readline = read


def refuse_nul(file: ArrowFile) -> None:
    for batch in file.batches():
        for name, column in zip(batch.schema.names, batch.columns, strict=True):
            if pa.types.is_string(column.type) and pc.any(pc.match_substring(column, "\0")).as_py():
                cause = f"The column `{name}` holds a NUL character, which Postgres cannot keep in text."
                raise UrsidError(cause, "Remove it in the asset, or return the column as bytes.")


def _chunks(file: ArrowFile) -> Iterator[bytes]:
    yield _HEADER
    kinds = [from_arrow(field.type) for field in file.schema]
    for batch in file.batches():
        step = max(1, len(batch) * max(_CHUNK_BYTES, _COLUMN_BYTES * len(kinds)) // max(1, batch.nbytes))
        for start in range(0, len(batch), step):
            columns = zip(batch.slice(start, step).columns, kinds, strict=True)
            yield _data(_joined(struct.pack("!h", len(kinds)), *(part for each in columns for part in _field(*each))))
    yield _TRAILER


def _field(column: Any, kind: DataType) -> tuple[Any, Any]:
    """Its lengths and its values."""
    values = _values(column, kind)
    if values.null_count < column.null_count:
        values = pc.if_else(column.is_valid(), values, None)
    if pa.types.is_fixed_size_binary(values.type) and not values.null_count:
        return struct.pack("!i", values.type.byte_width), values
    return _big_endian(pc.binary_length(values).cast(pa.int32()).fill_null(-1)), values


def _values(column: Any, kind: DataType) -> Any:
    """The values under NULLs are arbitrary."""
    match kind.family:
        case Family.BOOLEAN:
            return column.cast(pa.int8()).view(pa.binary(1))
        case Family.INTEGER | Family.FLOAT | Family.TIME:
            return _big_endian(column.cast(pa.int16()) if kind.size == 8 else column)
        case Family.DATE:
            return _since_2000(column.view(pa.int32()), _DAYS_TO_2000)
        case Family.TIMESTAMP:
            return _since_2000(column.view(pa.int64()), _DAYS_TO_2000 * _DAY)
        case Family.INTERVAL:
            days = pc.divide(microseconds := column.view(pa.int64()), _DAY)
            rest = pc.subtract(microseconds, pc.multiply(days, _DAY))
            return _joined(_big_endian(rest), _big_endian(days.cast(pa.int32())), bytes(4))
        case Family.DECIMAL:
            return _numerics(column)
        case Family.UUID:
            return column.storage
        case Family.LIST if (spelled := DIALECT.spell(kind)).endswith("[]"):
            return _arrays(column, kind.element, TYPE_IDS[spelled.removesuffix("[]").partition("(")[0]][0])
        case Family.JSON:
            return _joined(b"\1", column.storage)
        case Family.LIST | Family.STRUCT:
            return _joined(b"\1", json_texts(column))
    return column.cast(_BYTES)


def _since_2000(since_1970: Any, shift: int) -> Any:
    """DuckDB gives infinity as the largest number, and Postgres takes it so."""
    kind, extremes = since_1970.type, pc.min_max(since_1970).as_py()
    largest = 2 ** (kind.bit_width - 1) - 1
    shifts = pa.scalar(shift, kind)
    if max(extremes["max"] or 0, -(extremes["min"] or 0)) == largest:
        cases = pc.make_struct(pc.equal(since_1970, largest), pc.equal(since_1970, -largest), field_names=["+", "-"])
        shifts = pc.case_when(cases, pa.scalar(0, kind), pa.scalar(1, kind), shifts)
    return _big_endian(pc.subtract_checked(since_1970, shifts))


def _numerics(column: Any) -> Any:
    """Groups of four digits, with the point between two of them. Postgres drops the zeros that pad them."""
    kind, scale = column.type, column.type.scale
    whole = (pa.decimal128 if kind.bit_width == 128 else pa.decimal256)(kind.precision, 0)
    signed = column.view(whole).cast(pa.string()).fill_null("0")
    digits = pc.binary_join_element_wise(pc.ascii_ltrim(signed, "-"), "0" * (-scale % 4), "")
    count = -(-(pc.max(pc.binary_length(digits)).as_py() or 1) // 4)
    fours = _fixed(_data(pc.ascii_lpad(digits, 4 * count, "0").cast(_BYTES)), 4)
    groups = _fixed(_big_endian(fours.cast(pa.string()).cast(pa.int16())).buffers()[1], 2 * count)
    weight = count - 1 - -(-scale // 4)
    negative, positive = (struct.pack("!hhHh", count, weight, sign, scale) for sign in (0x4000, 0))
    return _joined(pc.if_else(pc.starts_with(signed, "-"), negative, positive), groups)


def _arrays(column: Any, element: DataType, type_id: int) -> Any:
    """One dimension, which is counted from 1."""
    sizes = pc.list_value_length(column).fill_null(0)
    offsets = pa.concat_arrays([pa.array([0], pa.int32()), pc.cumulative_sum(sizes)])
    items = pa.ListArray.from_arrays(offsets, _joined(*_field(column.flatten(), element)))
    head = struct.pack("!iii", 1, 1, type_id)
    return _joined(head, _big_endian(sizes), struct.pack("!i", 1), pc.binary_join(items, pa.scalar(b"", _BYTES)))


def _big_endian(numbers: Any) -> Any:
    width = numbers.type.byte_width
    swapped = array.array({2: "h", 4: "i", 8: "q"}[width])
    swapped.frombytes(numbers.buffers()[1][numbers.offset * width : (numbers.offset + len(numbers)) * width])
    swapped.byteswap()
    return _fixed(swapped, width)


def _fixed(data: Any, width: int) -> Any:
    buffer = pa.py_buffer(data)
    return pa.Array.from_buffers(pa.binary(width), buffer.size // width, [None, buffer])


def _joined(*parts: Any) -> Any:
    """Row by row. A NULL adds nothing."""
    pieces = (pa.scalar(each, _BYTES) if isinstance(each, bytes) else each.cast(_BYTES) for each in parts)
    return pc.binary_join_element_wise(*pieces, pa.scalar(b"", _BYTES), null_handling="skip")


def _data(values: Any) -> bytes:
    """All the values of a fresh array, end to end."""
    _, offsets, data = values.buffers()
    (size,) = struct.unpack_from("q", offsets, 8 * len(values))
    return bytes(data[:size].to_pybytes()) if size else b""
