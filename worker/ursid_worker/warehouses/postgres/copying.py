"""Arrow batches as the CSV that COPY reads."""

import io
from collections.abc import Iterator
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from ursid.errors import UrsidError
from ursid_worker.child.frames import json_text
from ursid_worker.datatypes import DataType, Family
from ursid_worker.staging.arrow_file import ArrowFile
from ursid_worker.staging.arrow_types import from_arrow

_CSV = pyarrow.csv.WriteOptions(include_header=False)
_AS_ARROW_WRITES_THEM = {Family.BOOLEAN, Family.INTEGER, Family.DECIMAL, Family.FLOAT, Family.TEXT, Family.NULL}
_AS_ARROW_WRITES_THEM |= {Family.DATE, Family.TIME, Family.TIMESTAMP}


def column_types(schema: Any) -> dict[str, DataType]:
    types = {field.name: from_arrow(field.type) for field in schema}
    for name, kind in types.items():
        inner = kind.element if kind.family is Family.LIST else kind
        if inner.family in (Family.TIME, Family.TIMESTAMP) and inner.size == 9:
            cause = f"The column `{name}` has nanoseconds, and Postgres keeps only microseconds."
            raise UrsidError(cause, "Round it in the asset, or return it as text.")
    return types


class CopyStream:
    """The file-like object that psycopg2 pulls from."""

    def __init__(self, file: ArrowFile) -> None:
        self._chunks = map(_csv, file.batches())
        # psycopg2 hides what `read` raises behind an error of its own.
        self.error: Exception | None = None

    def read(self, _size: int = -1) -> bytes:
        try:
            return next(filter(None, self._chunks), b"")
        except Exception as error:
            self.error = error
            raise

    readline = read


def _csv(batch: Any) -> bytes:
    sink = io.BytesIO()
    pyarrow.csv.write_csv(pa.record_batch(list(_plain_columns(batch)), names=batch.schema.names), sink, _CSV)
    return sink.getvalue()


def _plain_columns(batch: Any) -> Iterator[Any]:
    for name, column in zip(batch.schema.names, batch.columns, strict=True):
        kind = from_arrow(column.type)
        if kind.family not in _AS_ARROW_WRITES_THEM:
            column = pa.array(
                [None if each is None else _literal(each, kind) for each in column.to_pylist()], pa.string()
            )
        if pa.types.is_string(column.type) and pc.any(pc.match_substring(column, "\0")).as_py():
            cause = f"The column `{name}` holds a NUL character, which Postgres cannot keep in text."
            raise UrsidError(cause, "Remove it in the asset, or return the column as bytes.")
        yield column


def _literal(value: Any, kind: DataType) -> str:
    match kind.family:
        case Family.BINARY:
            return f"\\x{value.hex()}"
        case Family.INTERVAL:
            return f"{value.days} days {value.seconds} seconds {value.microseconds} microseconds"
        case Family.LIST if kind.element.family not in (Family.LIST, Family.STRUCT, Family.JSON):
            items = ("NULL" if each is None else _quoted(_literal(each, kind.element)) for each in value)
            return "{" + ",".join(items) + "}"
        case Family.LIST | Family.STRUCT:
            return json_text(value)
    return str(value)


def _quoted(item: str) -> str:
    return '"' + item.replace("\\", "\\\\").replace('"', '\\"') + '"'
