"""Bulk copy, which opens a connection of its own and so sees only what is committed.

Its table is a global temporary one, made by a session apart from the write's. No lock of the write can hold the copy
up, and the server drops the table when that session ends, also if the worker dies.
"""

import secrets
from collections.abc import Iterator
from typing import Any

import mssql_python
import pyarrow as pa

from ursid.errors import TransientError, UrsidError
from ursid_worker.datatypes import Family
from ursid_worker.lease import Lease
from ursid_worker.staging.arrow_file import ArrowFile
from ursid_worker.warehouses.carrying import Carried
from ursid_worker.warehouses.mssql.dialect import DIALECT
from ursid_worker.warehouses.mssql.errors import translated


class BulkCopy:
    def __init__(self, file: ArrowFile, lease: Lease) -> None:
        self.table = f"##_ursid_load_{secrets.token_hex(12)}"
        self._rows, self._lease = Carried(file, DIALECT, has_nan=False), lease
        self._sent = 0
        self._refusal: UrsidError | None = None

    @property
    def creation(self) -> str:
        """Text would otherwise get the collation of tempdb, and could not be compared with the database's."""
        lines = (
            f"{DIALECT.name(name)} {DIALECT.spell(kind)}"
            f"{' COLLATE DATABASE_DEFAULT' if kind.family in (Family.TEXT, Family.NULL) else ''} NULL"
            for name, kind in self._rows.columns.items()
        )
        return f"CREATE TABLE {self.table} ({', '.join(lines)})"

    @property
    def without_values(self) -> list[str]:
        return [name for name, kind in self._rows.columns.items() if kind.family is Family.NULL]

    def run(self, session: Any) -> None:
        """The driver cannot interrupt it, so a cancel ends its rows and leaves it behind."""
        try:
            copied = self._lease.unless_cancelled(lambda: self._copy(session.cursor()))
        except (mssql_python.Error, RuntimeError, ValueError, OSError) as error:
            if self._refusal:
                raise self._refusal from None
            if isinstance(error, ValueError | mssql_python.Error) or "Sql Error" in str(error):
                raise translated(error, self.creation) from None
            raise TransientError(f"The bulk copy to SQL Server broke off: {error}") from None
        if self._refusal:
            raise self._refusal
        if copied != self._sent:
            raise UrsidError(f"SQL Server took {copied:,} of {self._sent:,} rows.", "The table is unchanged.")

    def _copy(self, cursor: Any) -> int:
        cursor.execute(self.creation)
        schema = self._rows.schema
        source = pa.RecordBatchReader.from_batches(schema, self._batches())
        options = {"timeout": 0, "column_mappings": schema.names, "keep_nulls": True, "table_lock": True}
        try:
            return int(cursor.bulkcopy_arrow(self.table, source, **options)["rows_copied"])
        except Exception:
            raise
        except BaseException as panic:
            # A panic in the driver's Rust is no Exception, so nothing above would report it.
            raise UrsidError(f"The driver's bulk copy crashed: {panic}", "The table is unchanged.") from None

    def _batches(self) -> Iterator[Any]:
        try:
            for batch in self._rows.batches():
                self._lease.check()
                self._sent += len(batch)
                yield pa.record_batch(list(map(_aligned, batch.columns)), schema=batch.schema)
        except UrsidError as error:
            # The driver would pass on only its text.
            self._refusal = error


def _aligned(array: Any) -> Any:
    """The driver crashes on decimals that do not begin at a multiple of 16 bytes, as those in a file need not."""
    return pa.concat_arrays([array]) if pa.types.is_decimal(array.type) else array
