"""Reading JSON and JSON Lines, with every digit of each number."""

from collections.abc import Iterator
from itertools import islice
from typing import Any, TextIO

import pyarrow as pa

from ursid.errors import UrsidError
from ursid.project.json_rows import json_rows
from ursid_worker.child.frames import table_of_dicts
from ursid_worker.staging.written import written_name

_ROWS_PER_BATCH = 10_000


def json_tables(text: TextIO, name: str, *, by_line: bool) -> Iterator[Any]:
    pieces = text if by_line else [whole := text.read()]
    if not (by_line or whole.strip()):
        raise UrsidError("The file is empty.", "Check what wrote it. JSON with no rows is `[]`.", name)
    rows = (row for line, piece in enumerate(pieces, 1) for row in json_rows(piece, name, line))
    while chunk := list(islice(rows, _ROWS_PER_BATCH)):
        table = table_of_dicts(chunk)
        for field in table.schema:
            if pa.types.is_floating(field.type) or pa.types.is_decimal(field.type):
                texts = [None if (value := row.get(field.name)) is None else str(value) for row in chunk]
                table = table.append_column(written_name(field.name), pa.array(texts, pa.string()))
        yield table
