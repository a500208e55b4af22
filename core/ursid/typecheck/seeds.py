"""The columns of a seed's file, as a load would read them."""

import re
import zlib
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from ursid.asset_in_run import AssetInRun
from ursid.errors import UrsidError
from ursid.file_stamps import Stamp, stamp_of
from ursid.project.asset import Column
from ursid.project.columns import renamings
from ursid.project.csv_layout import CsvTable
from ursid.project.data_files import decoding, is_packed
from ursid.project.json_rows import json_rows
from ursid.ranges import Range
from ursid.typecheck.inference import NUMBER, TEXT, is_just_text

# Any row of JSON can bring a new key, so such a file is read whole or not at all.
_MOST_JSON_BYTES = 1 << 20
_WHOLE_NUMBER = re.compile(r"-?(0|[1-9][0-9]{0,14})")


class FileColumn(NamedTuple):
    name: str
    type: str = ""
    range: Range | None = None


class SeedFile(NamedTuple):
    path: Path
    format: str
    encoding: str
    declared: tuple[str, ...]
    enforced: Sequence[Column] = ()

    @classmethod
    def of(cls, asset_run: AssetInRun, root: Path) -> "SeedFile | None":
        with suppress(UrsidError):
            if path := asset_run.seed_file(root):
                declared = tuple(asset_run.names_at_source)
                encoding = str(asset_run.parameters.get("encoding") or "")
                file_format = asset_run.file_format(asset_run.parameter("path", str))
                return cls(path, file_format, encoding, declared, asset_run.enforced_columns)
        return None

    def columns(self) -> tuple[FileColumn, ...]:
        """None at all if they cannot be told. It is the load that says what is wrong with a file."""
        found = _columns(self._replace(enforced=()), stamp_of(self.path))
        renamed = dict(renamings(self.enforced, [each.name for each in found]))
        return tuple(each._replace(name=renamed.get(each.name, each.name)) for each in found)


@lru_cache(maxsize=1024)
def _columns(file: SeedFile, stamp: Stamp) -> tuple[FileColumn, ...]:
    with suppress(UrsidError, OSError, EOFError, ValueError, LookupError, RecursionError, zlib.error):
        if not (stamp and file.path.is_file()):
            return ()
        if file.format == "csv":
            return _of_csv(file)
        if file.format == "parquet":
            from pyarrow.parquet import read_schema

            # pandas keeps its index under such a name.
            return tuple(FileColumn(name) for name in read_schema(file.path).names if not name.startswith("__index_"))
        if file.format in ("json", "jsonl") and stamp[1] <= _MOST_JSON_BYTES and not is_packed(file.path.name):
            with decoding(file.path, file.path.name, file.encoding, _ignore) as open_text, open_text() as text:
                keys = dict.fromkeys(key for row in json_rows(text.read(), file.path.name, 1) for key in row)
            return tuple(map(FileColumn, keys))
    return ()


def _of_csv(file: SeedFile) -> tuple[FileColumn, ...]:
    with decoding(file.path, file.path.name, file.encoding, _ignore) as open_text:
        table = CsvTable(open_text, file.path.name, list(file.declared), _ignore)
        with table.below_header() as (_, first_row), open_text() as text:
            header = [text.readline() for _ in range(first_row - 1)][-1]
    found, at, is_text = [], 0, not is_packed(file.path.name)
    for place, name in enumerate(table.names):
        start = header.find(name, at)
        at = max(at, start + len(name))
        values = [row[place] for row in table.first_rows if place < len(row) and row[place]]
        where = Range(first_row - 1, start + 1, first_row - 1, at + 1) if start >= 0 and is_text else None
        found.append(FileColumn(name, _type_of(values, are_all=table.is_sampled_whole), where))
    return tuple(found)


def _type_of(values: list[str], *, are_all: bool) -> str:
    """One word makes text of a column, wherever it stands."""
    if any(map(is_just_text, values)):
        return TEXT
    return NUMBER if are_all and values and all(map(_WHOLE_NUMBER.fullmatch, values)) else ""


def _ignore(_: str) -> None:
    pass
