"""Trino takes no upload, so rows travel in statements: as one JSON text, which it reads far sooner than VALUES."""

import json
from base64 import b64encode
from collections.abc import Callable, Iterator
from typing import Any

from ursid_worker.datatypes import TEXT, DataType, Family
from ursid_worker.warehouses.carrying import Carried, joined_within
from ursid_worker.warehouses.trino.dialect import TrinoDialect

_AS_THEY_ARE = (Family.BOOLEAN, Family.INTEGER, Family.TEXT)
_SPECIAL_FLOATS = {"nan": "NaN", "inf": "Infinity", "-inf": "-Infinity"}
_WRITERS: dict[Family, Callable[[Any], str]] = {
    # A JSON number has no NaN and no -0.0.
    Family.FLOAT: lambda value: _SPECIAL_FLOATS.get(text := repr(value), text),
    Family.DECIMAL: "{:f}".format,
    Family.BINARY: lambda value: b64encode(value).decode(),
}
_ROWS_AT_ONCE = 2000
_as_json = json.JSONEncoder(separators=(",", ":"), ensure_ascii=False).encode


def loading(table: str, rows: Carried, dialect: TrinoDialect) -> Iterator[str]:
    """The statements that make the table and fill it."""
    sent = {f"c{place}": _as_sent(kind) for place, kind in enumerate(rows.columns.values())}

    def restored(value: str, old: DataType, new: DataType) -> str:
        return f"from_base64({value})" if new.family is Family.BINARY else dialect.as_type(value, new)

    values = ", ".join(
        f"{dialect.leaf_by_leaf(column, old, new, restored)} AS {dialect.name(name)}"
        for (column, old), (name, new) in zip(sent.items(), rows.columns.items(), strict=True)
    )
    row = dialect.spell(DataType(Family.STRUCT, members=tuple(sent.items())))
    head, tail = f"SELECT {values} FROM UNNEST(CAST(json_parse('[", f"]') AS array({row}))) AS sent ({', '.join(sent)})"
    room = dialect.longest_statement - _length(dialect.spelling.staging(table, head + tail))
    texts = joined_within(room, _rows(rows), _length)
    yield dialect.spelling.staging(table, head + next(texts, "") + tail)
    yield from (f"INSERT INTO {table}\n{head}{text}{tail}" for text in texts)


def _as_sent(kind: DataType) -> DataType:
    return kind.with_leaves(lambda leaf: leaf if leaf.family in _AS_THEY_ARE else TEXT)


def _rows(rows: Carried) -> Iterator[str]:
    writers = list(map(_writer, rows.columns.values()))
    for batch in rows.batches():
        for first in range(0, len(batch), _ROWS_AT_ONCE):
            arrays = batch.slice(first, _ROWS_AT_ONCE).columns
            columns = (map(write, array.to_pylist()) for write, array in zip(writers, arrays, strict=True))
            yield from (_as_json(row).replace("'", "''") for row in zip(*columns, strict=True))


def _writer(kind: DataType) -> Callable[[Any], Any]:
    if kind.family in _AS_THEY_ARE:
        return lambda value: value
    members = {name: _writer(member) for name, member in kind.members}
    if kind.family is Family.LIST:
        return lambda value: value and list(map(members[""], value))
    if kind.family is Family.STRUCT:
        return lambda value: value and [write(value[name]) for name, write in members.items()]
    write = _WRITERS.get(kind.family, str)
    return lambda value: None if value is None else write(value)


def _length(text: str) -> int:
    """As Java counts it."""
    return len(text) if text.isascii() else len(text.encode("utf-16-le")) // 2
