"""A staged file into a temporary table, by INSERTs of many rows. COPY reads only from S3 and other services."""

import math
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

import pyarrow as pa
import pyarrow.compute as pc

from ursid.errors import UrsidError
from ursid.names import TableName
from ursid_worker.datatypes import NULL, DataType, Family
from ursid_worker.relations import Relation
from ursid_worker.staging.arrow_file import ArrowFile
from ursid_worker.warehouses.carrying import Carried, joined_within
from ursid_worker.warehouses.redshift.dialect import DIALECT, MAX_BINARY_BYTES, MAX_TEXT_BYTES

if TYPE_CHECKING:
    from ursid_worker.warehouses.redshift.warehouse import Redshift

_ROWS_AT_ONCE = 2048
_MOST_BYTES = {Family.TEXT: MAX_TEXT_BYTES, Family.BINARY: MAX_BINARY_BYTES}


def stage(db: "Redshift", name: str, file: ArrowFile) -> Relation:
    carried = Carried(file, DIALECT)
    listed = ", ".join(f"{DIALECT.name(column)} {DIALECT.spell(kind)}" for column, kind in carried.columns.items())
    db.execute(f"CREATE TEMP TABLE {name} ({listed})")
    for rows in joined_within(DIALECT.longest_statement, _rows(carried)):
        db.run(f"INSERT INTO {name} VALUES {rows}")
    # The catalog has the names as Redshift has folded them.
    pairs = zip(db.described(TableName(name)).columns.items(), carried.given.values(), strict=True)
    return Relation(name, {column: NULL if given.family is Family.NULL else kind for (column, kind), given in pairs})


def _rows(carried: Carried) -> Iterator[str]:
    for batch in carried.batches():
        for first in range(0, len(batch), _ROWS_AT_ONCE):
            part = batch.slice(first, _ROWS_AT_ONCE)
            columns = [_literals(name, kind, part[name]) for name, kind in carried.columns.items()]
            yield from (f"({','.join(row)})" for row in zip(*columns, strict=True))


def _literals(name: str, kind: DataType, array: Any) -> list[str]:
    _refuse_misfits(name, kind, array)
    if kind.family is Family.TIMESTAMP:
        array = array.cast(pa.timestamp("us"))
    if kind.family in (Family.TIMESTAMP, Family.DATE, Family.TIME):
        array = array.cast(pa.string())
    spell = _speller(kind)
    return ["NULL" if value is None else spell(value) for value in array.to_pylist()]


def _speller(kind: DataType) -> Callable[[Any], str]:
    match kind.family:
        case Family.TEXT:
            return DIALECT.text
        case Family.BINARY:
            return lambda value: f"FROM_HEX('{value.hex()}')"
        case Family.DECIMAL:
            return "{:f}".format
        case Family.FLOAT:
            # Without quotes it would be read as a decimal first.
            return lambda value: f"'{repr(value) if math.isfinite(value) else _not_finite(value)}'::float8"
        case Family.TIMESTAMP if kind.zoned:
            return "'{}+00'::timestamptz".format
        case Family.TIMESTAMP | Family.DATE | Family.TIME:
            return f"'{{}}'::{kind.family}".format
    return str


def _not_finite(value: float) -> str:
    return "NaN" if math.isnan(value) else "Infinity" if value > 0 else "-Infinity"


def _refuse_misfits(name: str, kind: DataType, array: Any) -> None:
    """Redshift itself would cut text whose excess is blanks."""
    if (most := _MOST_BYTES.get(kind.family)) and (size := pc.max(pc.binary_length(array)).as_py() or 0) > most:
        cause = f"The column `{name}` has a value of {size:,} bytes, and Redshift holds at most {most:,}."
        raise UrsidError(cause, "Shorten it, or split it over several columns or rows.")
    if kind.family is Family.TEXT and pc.any(pc.match_substring(array, "\0")).as_py():
        cause = f"The column `{name}` has a NUL character, which Redshift's text cannot hold."
        raise UrsidError(cause, "Remove it, or return the column as bytes.")
