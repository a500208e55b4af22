"""A Postgres cursor's rows as Arrow tables."""

from collections.abc import Iterator
from dataclasses import replace
from decimal import Decimal
from typing import Any

import pyarrow as pa
from psycopg2 import extensions

from ursid.errors import UrsidError
from ursid_worker.child.frames import column_of
from ursid_worker.datatypes import TEXT, DataType, Family, parse_type
from ursid_worker.lease import Lease
from ursid_worker.staging.arrow_types import to_arrow
from ursid_worker.staging.casting import REFUSALS, convert, first_misfit
from ursid_worker.warehouses.postgres.dialect import TYPE_IDS

_ROWS_PER_FETCH = 20_000
# Arrow has no type for a length of time that counts months.
_TYPES = {name: ids for name, ids in TYPE_IDS.items() if name != "interval"}
_ARRAYS = {array: parse_type(f"{name}[]") for name, (_, array) in _TYPES.items()}
_BY_ID = {plain: parse_type(name) for name, (plain, _) in _TYPES.items()} | _ARRAYS
_BYTES = _TYPES["bytea"]


def fetch_tables(session: Any, cursor_name: str, lease: Lease) -> Iterator[Any]:
    """Values are taken as text, because psycopg2 turns `infinity` into a date and a month into thirty days."""
    with session.cursor() as cursor:
        text = extensions.new_type(
            tuple({*extensions.string_types, *_BY_ID} - {*_BYTES}), "text", lambda value, _: value
        )
        extensions.register_type(text, cursor)
        extensions.register_type(extensions.new_array_type(tuple(_ARRAYS.keys() - {*_BYTES}), "texts", text), cursor)
        while True:
            lease.check()
            cursor.execute(f"FETCH {_ROWS_PER_FETCH} FROM {cursor_name}")
            rows, described = cursor.fetchall(), cursor.description
            columns = zip(described, zip(*rows, strict=True) if rows else [()] * len(described), strict=True)
            yield pa.table(
                [_array(column, list(values)) for column, values in columns], names=[each.name for each in described]
            )
            if len(rows) < _ROWS_PER_FETCH:
                return


def _array(column: Any, values: list[Any]) -> Any:
    kind = _BY_ID.get(column.type_code, TEXT)
    if kind.family is Family.DECIMAL and 0 < (column.precision or 0) <= 76 and "NaN" not in values:
        kind = replace(kind, size=column.precision, scale=column.scale)
    elif _innermost(kind).family is Family.DECIMAL:
        exact = column_of(column.name, list(map(_as_decimals, values)))
        return exact if exact.null_count < len(exact) else pa.nulls(len(exact))
    given = (
        column_of(column.name, values)
        if kind.members or kind.family is Family.BINARY
        else pa.array(values, pa.string())
    )
    try:
        return convert(given, kind) if values else pa.array([], to_arrow(kind))
    except REFUSALS:
        value = values[first_misfit(given, kind)]
        raise UrsidError(f"`{value}` in the column `{column.name}` has no form in Arrow.", "Cast it to text.") from None


def _innermost(kind: DataType) -> DataType:
    return kind.element if kind.members else kind


def _as_decimals(value: Any) -> Any:
    return list(map(_as_decimals, value)) if isinstance(value, list) else None if value is None else Decimal(value)
