"""Joins the parts that an asset wrote, whose schemas may differ, into one file with one schema."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property, reduce
from itertools import chain, groupby
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from ursid.errors import UrsidError, listing
from ursid.names import match_column
from ursid.project.asset import Column, Strategy
from ursid.project.columns import given_name, renamings
from ursid_worker.child.frames import BATCH_ROWS, write_parts
from ursid_worker.context import StepContext
from ursid_worker.datatypes import NULL, TEXT, DataType, Family, in_microseconds, parse_type, wider_types
from ursid_worker.staging.arrow_file import DECLARED, open_as_stream, row_count, write_file
from ursid_worker.staging.arrow_types import from_arrow, to_arrow
from ursid_worker.staging.casting import REFUSALS, convert, first_misfit, fits
from ursid_worker.staging.python_values import python_values
from ursid_worker.staging.written import as_written, value_names, written_name

# The most that BigQuery's NUMERIC has before the point.
_USUAL_WHOLE_DIGITS = 29
_READY = ".arrow"
_LEFT_AS_GIVEN = (Family.OTHER, Family.STRUCT, Family.NULL)


class Parts:
    def __init__(self, folder: Path) -> None:
        self.files = sorted(folder.iterdir())

    def _readers(self) -> Iterator[Any]:
        for file in self.files:
            with pa.OSFile(str(file)) as source:
                yield open_as_stream(source)

    @cached_property
    def schemas(self) -> list[Any]:
        return [reader.schema for reader in self._readers()]

    def batches(self) -> Iterator[Any]:
        return chain.from_iterable(self._readers())

    def column(self, name: str) -> Iterator[Any]:
        return (batch[name] for batch in self.batches() if name in batch.schema.names)


def write_source_parts(tables: Iterable[Any], folder: Path, enforced: Sequence[Column]) -> None:
    """A part whose types need no change is written as a staged file, so that it need not be copied if it is alone."""
    filled = (table for table in tables if table.num_columns)
    for count, (given, group) in enumerate(groupby(filled, lambda table: table.schema)):
        batches = (batch for table in group for batch in table.to_batches())
        if all(to_arrow(from_arrow(kind)) == kind for kind in given.types):
            declared = declared_types(enforced, given.names)
            schema = pa.schema(_field(each.name, each.type, declared.get(each.name, NULL)) for each in given)
            write_file(folder / f"{count:09}{_READY}", schema, (_under(schema, each) for each in batches))
        else:
            with pa.ipc.new_stream(str(folder / f"{count:09}"), given) as writer:
                for batch in batches:
                    writer.write_table(pa.Table.from_batches([batch]), BATCH_ROWS)
    if not any(folder.iterdir()):
        write_parts([], str(folder))


def _field(name: str, arrow_type: Any, kind: DataType) -> Any:
    return pa.field(name, arrow_type, metadata={DECLARED: kind.written})


def _under(schema: Any, batch: Any) -> Any:
    return pa.RecordBatch.from_arrays(batch.columns, schema=schema)


def declared_types(columns: Sequence[Column], names: Collection[str]) -> dict[str, DataType]:
    """The columns' types, under the names that the data has."""
    declared = {}
    for column in columns:
        kind = parse_type(column.full_type, staged=True)
        inner = kind
        while inner.family is Family.LIST:
            inner = inner.element
        if (name := given_name(column, names)) and inner.family not in _LEFT_AS_GIVEN:
            declared[name] = kind
    return declared


def combine(context: StepContext, folder: Path, target: Path, origin: str, enforced: Sequence[Column] = ()) -> int:
    """Returns the number of rows. `origin` is the file to blame for a bad value."""
    parts = Parts(folder)
    types = _column_types(context, parts, origin, enforced)
    names, with_texts = _new_names(list(types), enforced, origin), _needing_texts(context, parts, types)
    fields = [_field(names[name], to_arrow(kind), kind) for name, kind in types.items()]
    fields += (_field(written_name(names[name]), pa.string(), TEXT) for name in with_texts)
    schema, rows = pa.schema(fields), 0
    has_lengths = any(leaf.family is Family.TEXT and leaf.size for kind in types.values() for leaf in kind.leaves)
    is_ready = [file.suffix for file in parts.files] == [_READY] and not has_lengths
    if is_ready and parts.schemas[0].equals(schema, check_metadata=True):
        return row_count(parts.files[0].rename(target))

    def fitted() -> Iterator[Any]:
        nonlocal rows
        for batch in parts.batches():
            context.lease.check()
            given, columns = dict(zip(batch.schema.names, batch.columns, strict=True)), []
            for name, kind in types.items():
                values = given[name] if name in given else pa.nulls(len(batch))
                texts = given.get(written_name(name), values)
                columns.append(_converted(texts if kind.family is Family.TEXT else values, name, kind, rows, origin))
            columns += [as_written(given, name, len(batch)) for name in with_texts]
            yield pa.record_batch(columns, schema=schema)
            rows += len(batch)

    write_file(target, schema, fitted())
    return rows


def _new_names(given: list[str], enforced: Sequence[Column], origin: str) -> dict[str, str]:
    renamed = dict(pairs := renamings(enforced, given))
    kept = [name for name in given if name not in renamed]
    for old, new in pairs:
        if renamed[old] != new:
            cause = f"`{old}` is the `source_column` of both `{new}` and `{renamed[old]}`."
            raise UrsidError(cause, "Load it once, and copy it in a SQL asset.", origin)
        if match_column(new, kept):
            cause = f"`{old}` is to be called `{new}`, but the rows have such a column already."
            raise UrsidError(cause, "Give one of them another name.", origin)
    return {name: renamed.get(name, name) for name in given}


def _needing_texts(context: StepContext, parts: Parts, types: dict[str, DataType]) -> list[str]:
    """The columns that are not text here, and may be in the table. A table that is replaced takes the file's types."""
    if context.asset.materialization.strategy is Strategy.CREATE_REPLACE:
        return []
    names = {name for schema in parts.schemas for name in schema.names}
    return [name for name, kind in types.items() if written_name(name) in names and kind.family is not Family.TEXT]


def _converted(array: Any, name: str, kind: DataType, rows_before: int, origin: str) -> Any:
    try:
        return convert(array, kind)
    except REFUSALS:
        index = first_misfit(array, kind)
        value = f"`{str(python_values(array.slice(index, 1))[0])[:80]}` in row {rows_before + index + 1:,}"
    if kind.written:
        cause = f"The column `{name}` is declared as {kind.written}, and {value} does not fit that."
        raise UrsidError(cause, "Correct the value, or declare a wider type.", origin)
    cause = f"The column `{name}` needs to be {kind.family} for its other values, and {value} does not fit that."
    raise UrsidError(cause, "Give all of the column's values one type.", origin)


def _column_types(context: StepContext, parts: Parts, origin: str, enforced: Sequence[Column]) -> dict[str, DataType]:
    seen: dict[str, dict[DataType, None]] = {}
    for schema in parts.schemas:
        if repeated := [name for name, count in Counter(schema.names).items() if count > 1]:
            raise UrsidError(f"There are several columns called {listing(repeated)}.", "Rename them.", origin)
        for name in value_names(schema):
            seen.setdefault(name, {})[from_arrow(schema.field(name).type)] = None
    declared, types = declared_types(enforced, seen), {}
    for name, kinds in seen.items():
        if name in declared:
            types[name] = with_digits(declared[name], parts.column(name))
            continue
        types[name] = kind = _settled(reduce(_common, kinds), parts, name)
        if kind.family is Family.TEXT and len(families := {each.family for each in kinds} - {Family.NULL}) > 1:
            context.output.warn(f"`{name}` mixes {' and '.join(sorted(families))}, so it is loaded as text.")
    if seen and (absent := [each.source_column or each.name for each in enforced if not given_name(each, seen)]):
        context.output.warn(f"The header declares {listing(absent)}, but {origin} gives only {listing(seen)}.")
    return types


def _common(old: DataType, new: DataType) -> DataType:
    if old.family is new.family and old.members:
        mine, theirs = dict(old.members), dict(new.members)
        members = {name: _common(mine.get(name, NULL), theirs.get(name, NULL)) for name in mine | theirs}
        # A struct's fields cannot differ only in their case.
        if len(set(map(str.lower, members))) == len(members):
            return old.with_members(members)
    return next(iter(wider_types(old, new)), TEXT)


def _settled(kind: DataType, parts: Parts, name: str) -> DataType:
    """Not every warehouse keeps nanoseconds, so they stay only where a value has any."""
    finest = kind.with_leaves(lambda leaf: TEXT if leaf == NULL else leaf) if kind.members else kind
    coarse = in_microseconds(finest)
    return coarse if coarse == finest or all(fits(array, coarse) for array in parts.column(name)) else finest


def with_digits(kind: DataType, arrays: Iterator[Any]) -> DataType:
    """A decimal that does not say its digits gets as many places as its values have."""
    if kind.family is not Family.DECIMAL or kind.size:
        return kind
    tails = (pc.unique(pc.ascii_ltrim(convert(array, TEXT).drop_null(), "+-0123456789")) for array in arrays)
    pattern = r"\.?(?P<fraction>\d*?)(?:[eE]-(?P<exponent>\d{1,2}))?\s*$"
    found = (
        each
        for unique in tails
        for each in (pc.extract_regex(pc.replace_substring_regex(unique, r"^[^.eE]*", ""), pattern)).to_pylist()
    )
    places = max((len(each["fraction"]) + int(each["exponent"] or 0) for each in found if each), default=0)
    return replace(kind, size=min(38, _USUAL_WHOLE_DIGITS + places), scale=min(places, 37))
