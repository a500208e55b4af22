"""What a staged file's key columns show at little cost, so that the warehouse need not scan its rows to find out."""

from collections.abc import Sequence
from functools import reduce

import pyarrow as pa
import pyarrow.compute as pc

from ursid_worker.staging.arrow_file import ArrowFile

_MOST_BYTES_IN_MEMORY = 24_000_000


def has_nulls(file: ArrowFile, names: Sequence[str]) -> bool:
    return bool(names) and any(column.null_count for batch in file.batches(names) for column in batch.columns)


def is_surely_unique(file: ArrowFile, names: Sequence[str]) -> bool:
    """For columns without NULLs. False too where finding out would take much memory."""
    if len(names) == 1 and _rises(file, names[0]):
        return True
    batches, size = [], 0
    for batch in file.batches(names):
        batches.append(batch)
        if (size := size + batch.nbytes) > _MOST_BYTES_IN_MEMORY:
            return False
    if not size:
        return True
    keys = pa.Table.from_batches(batches)
    keys = keys.sort_by([(name, "ascending") for name in keys.column_names])
    differences = [pc.not_equal(column[1:], column[:-1]) for column in keys.columns]
    return pc.all(reduce(pc.or_, differences)).as_py() is not False


def _rises(file: ArrowFile, name: str) -> bool:
    last = None
    for column in (batch[0] for batch in file.batches([name]) if len(batch)):
        if pc.all(pc.less(column[:-1], column[1:])).as_py() is False or (
            last is not None and pc.less(last, column[0]).as_py() is False
        ):
            return False
        last = column[-1]
    return True
