"""A query's rows, printed batch by batch. Output that breaks off cannot pass for complete."""

import json
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from ursid_cli.terminal.tables import Table
from ursid_worker.datatypes import NUMBERS, DataType, Family
from ursid_worker.relations import Batch
from ursid_worker.staging.value_texts import as_json, as_text, holds, joined

# Its quote is never closed, so a strict reader of CSV refuses the file. Ctrl-C can come in the middle of a line.
_BROKEN_OFF = '\n"ursid: the query did not finish, so these rows are incomplete\n'
# Arrow's text ends at 2 GB, and spelling can make a value six times as long.
_MOST_BYTES = 32_000_000


def print_csv(batches: Iterable[Batch]) -> None:
    """As in COPY, NULL is nothing, and empty text is a pair of quotes."""
    head, batches = _begun(batches)
    if not head.names:
        return
    print(",".join(_csv_fields(pa.array(head.names, pa.string())).to_pylist()))
    try:
        for batch in batches:
            _write(joined(joined(*_spelled(batch, _as_csv), between=","), "\n"))
    except BaseException:
        with suppress(OSError):
            sys.stdout.write(_BROKEN_OFF)
        raise


def print_json_rows(batches: Iterable[Batch], *, with_types: bool = False) -> None:
    head, batches = _begun(batches)
    columns = [
        {"name": name, "type": _type_name(kind)} if with_types else {"name": name}
        for name, kind in zip(head.names, head.kinds, strict=True)
    ]
    print(f'{{\n  "columns": {json.dumps(columns, ensure_ascii=False)},\n  "rows": [', end="")
    has_rows = False
    for batch in batches:
        _write(joined(",\n    [", joined(*_spelled(batch, as_json), between=", "), "]"), skip=0 if has_rows else 1)
        has_rows = True
    print("\n  ]\n}" if has_rows else "]\n}")


def print_plain(batches: Iterable[Batch], *, with_types: bool = False) -> int | None:
    """Returns the number of rows, or None if there are no columns."""
    head, batches = _begun(batches)
    if not head.names:
        return None
    headings = [head.names, list(map(_type_name, head.kinds))] if with_types else [head.names]
    table, count = Table(headings, [kind.family in NUMBERS for kind in head.kinds]), 0
    for batch in batches:
        table.print([texts.fill_null("NULL").to_pylist() for texts in _spelled(batch, as_text)])
        count += len(batch)
    if not count:
        table.print([[] for _ in head.names])
    return count


def _begun(batches: Iterable[Batch]) -> tuple[Batch, Iterator[Batch]]:
    """Waits for a second batch, so that a short result is printed only once its query has succeeded."""
    rest = iter(batches)
    first = list(islice(rest, 2))
    return first[0] if first else Batch([], [], []), chain.from_iterable(map(_in_parts, chain(first, rest)))


def _in_parts(batch: Batch) -> Iterator[Batch]:
    size = sum(column.get_total_buffer_size() for column in batch.columns)
    if size <= _MOST_BYTES:
        yield from [batch] if len(batch) else []
        return
    step = max(len(batch) * _MOST_BYTES // size, 1)
    for first in range(0, len(batch), step):
        part = batch.part(first, step)
        # A slice would keep the whole of its buffers.
        yield Batch(part.names, part.kinds, [pa.concat_arrays([column]) for column in part.columns])


def _spelled(batch: Batch, spell: Callable[[Any, DataType], Any]) -> Sequence[Any]:
    return list(map(spell, batch.columns, batch.kinds))


def _as_csv(array: Any, kind: DataType) -> Any:
    texts = as_text(array, kind)
    return (texts if kind.family in NUMBERS else _csv_fields(texts)).fill_null("")


def _csv_fields(texts: Any) -> Any:
    needs_quotes = pc.equal(pc.binary_length(texts), 0)
    if holds(texts, "\\"):
        # Alone on a line, this would end the data for COPY.
        needs_quotes = pc.or_(needs_quotes, pc.equal(texts, "\\."))
    for char in (found := holds(texts, ',"\n\r')):
        needs_quotes = pc.or_(needs_quotes, pc.match_substring(texts, char))
    if not pc.any(needs_quotes).as_py():
        return texts
    inner = pc.replace_substring(texts, '"', '""') if '"' in found else texts
    return pc.if_else(needs_quotes, joined('"', inner, '"'), texts)


def _write(lines: Any, skip: int = 0) -> None:
    _, offsets, data = lines.buffers()
    sys.stdout.flush()
    sys.stdout.buffer.write(data[skip : memoryview(offsets).cast("i")[len(lines)]])
    sys.stdout.flush()


def _type_name(kind: DataType) -> str:
    """In words that a header's `type` accepts."""
    if kind.family is Family.LIST:
        return f"{_type_name(kind.element)}[]"
    if kind.family is Family.DECIMAL and kind.size:
        return f"decimal({kind.size},{kind.scale})"
    if kind.family is Family.OTHER:
        return Family.JSON if kind.members else Family.TEXT
    return f"{kind.family}tz" if kind.zoned else kind.family
