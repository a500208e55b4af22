"""A staged file's rows in the types that a warehouse has. What has no type there travels as text, or is refused."""

from collections.abc import Callable, Iterable, Iterator
from datetime import timedelta
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from ursid.errors import UrsidError
from ursid_worker.datatypes import TEXT, DataType, Family, in_microseconds
from ursid_worker.staging.arrow_file import ArrowFile
from ursid_worker.staging.arrow_types import from_arrow, to_arrow
from ursid_worker.staging.casting import REFUSALS, convert, each_value, first_misfit
from ursid_worker.warehouses.dialect import Dialect

_AS_TEXT = (Family.NULL, Family.JSON, Family.UUID)


class Carried:
    """The dialect's `stored` decides each column's type."""

    def __init__(self, file: ArrowFile, dialect: Dialect, *, has_nan: bool = True) -> None:
        self._file, self._has_nan = file, has_nan
        self.given = {field.name: from_arrow(field.type) for field in file.schema}
        self.columns = {name: dialect.stored(kind) for name, kind in self.given.items()}
        self.schema = pa.schema({name: to_arrow(_travelling(kind)) for name, kind in self.columns.items()})

    def batches(self) -> Iterator[Any]:
        """JSON and UUIDs are plain strings in them."""
        for batch in self._file.batches():
            yield pa.record_batch(list(map(self._converted, batch.schema.names, batch.columns)), schema=self.schema)

    def _converted(self, name: str, array: Any) -> Any:
        old, new = self.given[name], self.columns[name]
        if not self._has_nan and old.family is Family.FLOAT and pc.is_finite(array).false_count:
            raise _refusal(name, "NaN or an infinity", "Make those NULL, or the column text.")
        if old.family is Family.INTERVAL and new.family is Family.TEXT:
            return each_value(convert(array, old), _iso_duration, pa.string())
        try:
            return convert(array, _travelling(new))
        except REFUSALS:
            if in_microseconds(old) != old:
                raise _refusal(name, "nanoseconds", "Round them to microseconds, or make the column text.") from None
            value = array[first_misfit(array, new)].as_py()
            raise _refusal(name, f"the value `{value!s:.80}`", "Make the column text.") from None


def _travelling(kind: DataType) -> DataType:
    return kind.with_leaves(lambda leaf: TEXT if leaf.family in _AS_TEXT else leaf)


def _refusal(name: str, what: str, remedy: str) -> UrsidError:
    return UrsidError(f"The column `{name}` has {what}, which this warehouse cannot hold.", remedy)


def _iso_duration(span: timedelta) -> str:
    seconds, microseconds = divmod(abs(span) // timedelta(microseconds=1), 1_000_000)
    return f"{'-' if span < timedelta() else ''}PT{seconds}{f'.{microseconds:06}'.rstrip('0.')}S"


def joined_within(room: int, rows: Iterable[str], length: Callable[[str], int] = len) -> Iterator[str]:
    """Rows with commas between them, for one statement at a time. One that is longer than the room has its own."""
    held, size = list[str](), 0
    for row in rows:
        if held and size + length(row) > room:
            yield ",".join(held)
            held, size = [], 0
        held.append(row)
        size += length(row) + 1
    if held:
        yield ",".join(held)
