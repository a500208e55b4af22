"""A file's values as it wrote them. `1.10` is read as a number, but a column of text must get `1.10` and not `1.1`.

Whether the column is text may show only in a later file, or in the table. Until then the texts travel beside the
values, in a column of their own.
"""

from typing import Any

import pyarrow as pa

from ursid_worker.datatypes import TEXT
from ursid_worker.staging.casting import convert

_PREFIX = "\x01written\x01"


def written_name(name: str) -> str:
    return _PREFIX + name


def value_names(schema: Any) -> list[str]:
    """The columns that are the user's own."""
    return [name for name in schema.names if not name.startswith(_PREFIX)]


def as_written(columns: dict[str, Any], name: str, size: int) -> Any:
    """One batch of a column as text."""
    if written_name(name) in columns:
        return columns[written_name(name)]
    return convert(columns.get(name, pa.nulls(size)), TEXT)
