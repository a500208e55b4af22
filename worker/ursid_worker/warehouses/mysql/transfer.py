"""Rows between Arrow and MySQL."""

from collections.abc import Iterator
from tempfile import NamedTemporaryFile
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pymysql
from pymysql.constants import ER, FIELD_TYPE, FLAG

from ursid.errors import UrsidError
from ursid_worker.warehouses.mysql.dialect import DIALECT

_ESCAPES = {"\\": r"\\", "\t": r"\t", "\n": r"\n", "\0": r"\0"}
# By MySQL before version 8, by MySQL and by MariaDB.
_FILES_ARE_OFF = (ER.NOT_ALLOWED_COMMAND, 3948, 4166)
_BINARY = 63
_FIRST_ROWS, _BATCH_BYTES = 256, 8_000_000
_INTEGERS = {FIELD_TYPE.TINY: 8, FIELD_TYPE.SHORT: 16, FIELD_TYPE.YEAR: 16, FIELD_TYPE.LONGLONG: 64}
_INTEGERS |= {FIELD_TYPE.INT24: 32, FIELD_TYPE.LONG: 32}
_PLAIN = {
    FIELD_TYPE.NULL: pa.null(),
    FIELD_TYPE.FLOAT: pa.float32(),
    FIELD_TYPE.DOUBLE: pa.float64(),
    FIELD_TYPE.DATE: pa.date32(),
    FIELD_TYPE.DATETIME: pa.timestamp("us"),
    FIELD_TYPE.TIMESTAMP: pa.timestamp("us", "UTC"),
    FIELD_TYPE.TIME: pa.string(),
    FIELD_TYPE.JSON: pa.string(),
}


class Loader:
    def __init__(self, session: Any, table: str, schema: Any) -> None:
        self._session, self._table, self._takes_files = session, table, True
        self._names = [DIALECT.name(field.name) for field in schema]
        self._is_binary = [pa.types.is_binary(field.type) for field in schema]

    def load(self, batch: Any) -> None:
        with self._session.cursor() as cursor:
            try:
                if self._takes_files:
                    self._as_a_file(cursor, batch)
            except pymysql.Error as error:
                if error.args[0] not in _FILES_ARE_OFF:
                    raise
                self._takes_files = False
            if not self._takes_files:
                self._as_statements(cursor, batch)
            # Even in strict mode, LOAD DATA LOCAL only warns of a value that it has changed.
            if cursor.warning_count:
                raise UrsidError(f"MySQL would change a value: {self._session.show_warnings()[0][2]}")

    def _as_a_file(self, cursor: Any, batch: Any) -> None:
        lines = pc.binary_join_element_wise(*map(_as_field, batch.columns), _text("\t"))
        whole = pc.binary_join(pa.LargeListArray.from_arrays([0, len(lines)], lines), _text("\n"))[0]
        columns = list(enumerate(zip(self._names, self._is_binary, strict=True)))
        targets = ", ".join(f"@v{at}" if is_binary else name for at, (name, is_binary) in columns)
        decoding = ", ".join(f"{name} = UNHEX(@v{at})" for at, (name, is_binary) in columns if is_binary)
        with NamedTemporaryFile(prefix="ursid-") as file:
            file.writelines([whole.as_buffer(), b"\n"])
            file.flush()
            loading = f"LOAD DATA LOCAL INFILE {DIALECT.text(file.name)} INTO TABLE {self._table} CHARACTER SET utf8mb4"
            self._session._local_infile = True
            try:
                cursor.execute(f"{loading} ({targets}){decoding and f' SET {decoding}'}")
            finally:
                self._session._local_infile = False

    def _as_statements(self, cursor: Any, batch: Any) -> None:
        head = f"INSERT INTO {self._table} ({', '.join(self._names)})".replace("%", "%%")
        rows = list(zip(*(column.to_pylist() for column in batch.columns), strict=True))
        cursor.executemany(f"{head} VALUES ({', '.join(['%s'] * len(self._names))})", rows)


def _text(text: str) -> Any:
    return pa.scalar(text, pa.large_string())


def _as_field(column: Any) -> Any:
    if pa.types.is_binary(column.type):
        column = pa.array([None if each is None else each.hex() for each in column.to_pylist()], pa.string())
    elif pa.types.is_string(column.type) and pc.match_substring_regex(column, r"[\\\t\n\x00]").true_count:
        for character, escape in _ESCAPES.items():
            column = pc.replace_substring(column, character, escape)
    return column.cast(pa.large_string()).fill_null(r"\N")


def arrow_tables(cursor: Any) -> Iterator[Any]:
    schema, count = pa.schema([(each.name, _arrow_type(each)) for each in cursor._result.fields]), _FIRST_ROWS
    while True:
        rows = cursor.fetchmany(count)
        columns = zip(*rows, strict=True) if rows else [()] * len(schema)
        yield (table := pa.Table.from_arrays(list(map(_array, schema, columns)), schema=schema))
        if len(rows) < count:
            return
        count = min(max(count * _BATCH_BYTES // (table.nbytes + 1), 1), 50_000)


def _array(field: Any, values: tuple[Any, ...]) -> Any:
    try:
        return pa.array(values, field.type)
    except (pa.ArrowException, TypeError):
        # The driver leaves a date such as 0000-00-00 as text.
        odd = next((f" `{each}`" for each in values if isinstance(each, str)), "")
        raise UrsidError(f"`{field.name}` has a value{odd} that is no {field.type}.", "Cast it to CHAR.") from None


def _arrow_type(field: Any) -> Any:
    is_unsigned = bool(field.flags & FLAG.UNSIGNED)
    if bits := _INTEGERS.get(field.type_code):
        return pa.type_for_alias(f"uint{bits}" if is_unsigned else f"int{bits}")
    if field.type_code in (FIELD_TYPE.DECIMAL, FIELD_TYPE.NEWDECIMAL):
        # Its length counts the sign and the point.
        digits = min(max(field.length - (not is_unsigned) - bool(field.scale), field.scale, 1), 76)
        return (pa.decimal128 if digits <= 38 else pa.decimal256)(digits, field.scale)
    return _PLAIN.get(field.type_code, pa.binary() if field.charsetnr == _BINARY else pa.string())
