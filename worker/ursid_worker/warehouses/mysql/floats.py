"""All the digits of a FLOAT. As text the server sends six, so such a query goes by its binary protocol.

PyMySQL lacks that protocol. It is the one of prepared statements: COM_STMT_PREPARE, and the binary resultset row.
"""

import struct
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from typing import Any

import pymysql
from pymysql.connections import MySQLResult
from pymysql.constants import COMMAND, ER, FIELD_TYPE, FLAG
from pymysql.protocol import FieldDescriptorPacket

from ursid.errors import UrsidError
from ursid.statements import Statement
from ursid_worker.warehouses.mysql.dialect import DIALECT

_INTEGERS = {FIELD_TYPE.TINY: "b", FIELD_TYPE.SHORT: "h", FIELD_TYPE.YEAR: "h", FIELD_TYPE.LONGLONG: "q"}
_INTEGERS |= {FIELD_TYPE.INT24: "i", FIELD_TYPE.LONG: "i"}
_FLOATS = {FIELD_TYPE.FLOAT: "f", FIELD_TYPE.DOUBLE: "d"}
# Without a cursor on the server, and once.
_PLAINLY = struct.pack("<BI", 0, 1)
# After these a query must not be sent again: it was cancelled, or its transaction may have ended.
_FINAL = (ER.QUERY_INTERRUPTED, ER.LOCK_DEADLOCK, ER.LOCK_WAIT_TIMEOUT)
_QUERIES = ("select", "with", "table", "values", "(")


class ExactCursor(pymysql.cursors.SSCursor):
    # The id of its statement on the server.
    _prepared = b""
    _result: Any

    def execute(self, query: Any, args: object = None) -> int:
        session: Any = self.connection
        # To prepare a SHOW WARNINGS would clear them.
        is_query = Statement(query, DIALECT.platform).opening.startswith(_QUERIES)
        if not (is_query and _floats_among(self._prepare(session, query))):
            self._release(session)
            count = super().execute(query)
            if self.description and (names := _floats_among(self._result.fields)):
                cause = f"`{names[0]}` is a FLOAT, of which the server sends this statement only six digits."
                raise UrsidError(cause, "Cast it to DOUBLE.")
            return count
        session._execute_command(COMMAND.COM_STMT_EXECUTE, self._prepared + _PLAINLY)
        (result := _BinaryResult(session)).init_unbuffered_query()
        session._result, self._executed = result, query
        self._do_get_result()  # type: ignore[attr-defined]
        return self.rowcount

    def _prepare(self, session: Any, query: str) -> list[Any]:
        """Its columns, or none if it cannot be prepared: as text it then runs, or fails in the usual words."""
        session._execute_command(COMMAND.COM_STMT_PREPARE, query)
        try:
            self._prepared, columns, marks = session._read_packet().read_struct("<x4sHH")
        except pymysql.Error as error:
            if not session.open or error.args[0] in _FINAL:
                raise
            return []
        _fields(session, marks)
        fields = _fields(session, columns)
        return [] if marks else fields

    def _release(self, session: Any) -> None:
        prepared, self._prepared = self._prepared, b""
        if prepared and session:
            with suppress(pymysql.Error):
                session._execute_command(COMMAND.COM_STMT_CLOSE, prepared)

    def close(self) -> None:
        session: Any = self.connection
        # The driver stops at a procedure's second result, and would miss an error that follows it.
        while session and self._result and self._result is session._result:
            self._result._finish_unbuffered_query()
            if not self.nextset():
                break
        super().close()
        self._release(session)


def _fields(session: Any, count: int) -> list[Any]:
    fields = [session._read_packet(FieldDescriptorPacket) for _ in range(count)]
    if fields:
        session._read_packet()
    return fields


def _floats_among(fields: list[Any]) -> list[str]:
    return [each.name for each in fields if each.type_code == FIELD_TYPE.FLOAT]


class _BinaryResult(MySQLResult):
    fields: Any
    converters: Any

    @cached_property
    def _readers(self) -> list[Callable[[Any], Any]]:
        return [_reader(field, *how) for field, how in zip(self.fields, self.converters, strict=True)]

    def _read_row_from_packet(self, packet: Any) -> tuple[Any, ...]:
        # A byte and two bits come before the first column's bit.
        nulls = int.from_bytes(packet.read(1 + (len(self._readers) + 9) // 8), "little") >> 10
        return tuple(None if nulls >> at & 1 else read(packet) for at, read in enumerate(self._readers))


def _reader(field: Any, encoding: str | None, converter: Callable[[Any], Any] | None) -> Callable[[Any], Any]:
    """It gives what the driver would make of the value's text."""
    if code := _INTEGERS.get(field.type_code) or _FLOATS.get(field.type_code):
        is_unsigned = field.flags & FLAG.UNSIGNED and field.type_code in _INTEGERS
        number = struct.Struct(f"<{code.upper() if is_unsigned else code}")
        return lambda packet: number.unpack(packet.read(number.size))[0]

    def read(packet: Any) -> Any:
        value = packet.read_length_coded_string()
        if field.type_code == FIELD_TYPE.TIME:
            value = _time(value, field.scale)
        elif field.type_code in (FIELD_TYPE.DATE, FIELD_TYPE.DATETIME, FIELD_TYPE.TIMESTAMP):
            moment = "{:04}-{:02}-{:02} {:02}:{:02}:{:02}.{:06}".format(*struct.unpack("<H5BI", value.ljust(11, b"\0")))
            value = moment[:10] if field.type_code == FIELD_TYPE.DATE else moment
        elif encoding:
            value = value.decode(encoding)
        return converter(value) if converter else value

    return read


def _time(data: bytes, digits: int) -> str:
    is_negative, days, hours, minutes, seconds, fraction = struct.unpack("<BI3BI", data.ljust(12, b"\0"))
    clock = f"{'-' if is_negative else ''}{24 * days + hours:02}:{minutes:02}:{seconds:02}"
    return f"{clock}.{f'{fraction:06}'[:digits]}" if digits else clock
