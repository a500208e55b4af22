"""A CSV file's fields, parsed once and kept on disk, where each column can be read without the others."""

import os
from collections.abc import Iterator
from contextlib import ExitStack
from functools import cached_property
from tempfile import TemporaryFile
from typing import IO, Any, Self

import pyarrow as pa

from ursid.project.csv_layout import CsvTable
from ursid_worker.lease import Lease
from ursid_worker.sources.csv_blocks import CsvBlocks

_SCHEMA = pa.schema([("text", pa.string())])
_PIECE_BYTES = 1 << 20


class CsvTexts(ExitStack):
    """There is always a batch, and only a file without rows has an empty one."""

    def __init__(self, table: CsvTable, lease: Lease) -> None:
        super().__init__()
        self.table, self._lease, self._blocks = table, lease, CsvBlocks(table)
        # For each column, how many of its fields are not NULL.
        self.filled = [0] * len(table.names)
        # For each batch, the number of its block.
        self._origins: list[int] = []
        # Where each column of each batch begins and ends on disk. The last batch stays in memory.
        self._bounds: list[list[int]] = []
        self._last = [pa.nulls(0, pa.string())] * len(table.names)

    def __enter__(self) -> Self:
        with ExitStack() as on_failure:
            on_failure.push(self)
            for block, columns in enumerate(self._blocks.parsed()):
                self._lease.check()
                if len(columns[0]):
                    self._add(block, columns)
            on_failure.pop_all()
        return self

    @cached_property
    def _file(self) -> IO[bytes]:
        return self.enter_context(TemporaryFile(prefix="ursid-"))

    def _add(self, block: int, columns: list[Any]) -> None:
        if self._origins:
            bounds = [self._file.tell()]
            for column in self._last:
                bounds.append(bounds[-1] + self._file.write(pa.record_batch([column], schema=_SCHEMA).serialize()))
            self._file.flush()
            self._bounds.append(bounds)
        self._last = columns
        self._origins.append(block)
        self.filled = [count + len(each) - each.null_count for count, each in zip(self.filled, columns, strict=True)]

    @property
    def batch_count(self) -> int:
        return len(self._bounds) + 1

    def read(self, batch: int, place: int) -> Any:
        if batch == len(self._bounds):
            return self._last[place]
        self._lease.check()
        start, end = self._bounds[batch][place : place + 2]
        return pa.ipc.read_record_batch(pa.py_buffer(os.pread(self._file.fileno(), end - start, start)), _SCHEMA)[0]

    def column(self, place: int, first_batch: int = 0) -> Iterator[Any]:
        """In pieces that are worth a call to Arrow, however short the batches are."""
        pieces, size = [], 0
        for batch in range(first_batch, self.batch_count):
            pieces.append(piece := self.read(batch, place))
            if (size := size + piece.get_total_buffer_size()) > _PIECE_BYTES or batch == self.batch_count - 1:
                yield pa.concat_arrays(pieces) if len(pieces) > 1 else piece
                pieces, size = [], 0

    def line_of(self, batch: int, row: int) -> int:
        return self._blocks.line_of(self._origins[batch], row)
