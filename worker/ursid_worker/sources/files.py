"""Reading a data file, in any of its formats, as a stream."""

import gzip
import shutil
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Any

from ursid.errors import UrsidError
from ursid.project.asset import Kind, Strategy
from ursid.project.csv_layout import CsvTable
from ursid.project.data_files import decoding, head_of, is_packed, open_bytes
from ursid_worker.child.frames import Unloadable, tables_of
from ursid_worker.context import StepContext
from ursid_worker.sources.csv_values import typed_tables
from ursid_worker.sources.json_files import json_tables
from ursid_worker.staging.casting import REFUSALS


def read_file(context: StepContext, file: Path, name: str, form: str = "") -> Iterator[Any]:
    """`name` is what the user knows the file by, and tells its format unless that is given."""
    form = context.asset_run.file_format(f".{form}" if form else name)
    try:
        yield from tables_of(_rows(context, file, form, name))
    except (Unloadable, EOFError, gzip.BadGzipFile, zlib.error, *REFUSALS) as error:
        raise UrsidError(
            f"This cannot be read as {form}: {error}", "Check the file, or set `file_type`.", name
        ) from None


@contextmanager
def _unpacked(file: Path, name: str) -> Iterator[Path]:
    """For a format that is not read from front to back."""
    if not is_packed(name):
        yield file
        return
    with NamedTemporaryFile(prefix="ursid-") as plain, open_bytes(file, name) as packed:
        shutil.copyfileobj(packed, plain)
        plain.flush()
        yield Path(plain.name)


def _rows(context: StepContext, file: Path, form: str, name: str) -> Iterator[Any]:
    encoding = str(context.asset_run.parameters.get("encoding") or "")
    if form == "parquet":
        from ursid_worker.sources.parquet_files import read_parquet

        with _unpacked(file, name) as plain:
            yield from read_parquet(plain)
    elif form == "avro":
        import fastavro

        with open_bytes(file, name) as opened:
            yield from fastavro.reader(opened)
    elif form == "csv":
        declared = context.asset_run.names_at_source
        # A seed has no other file, so only a table that is kept can make text of a column.
        is_final = context.asset.kind is Kind.SEED and context.asset.materialization.strategy is Strategy.CREATE_REPLACE
        with decoding(file, name, encoding, context.output.say) as open_text:
            table = CsvTable(open_text, name, declared, context.output.say)
            yield from typed_tables(context, table, with_texts=not is_final)
    # JSON Lines with no rows is a file with no bytes.
    elif form == "json" or head_of(file, name):
        with decoding(file, name, encoding, context.output.say) as open_text, open_text() as text:
            yield from json_tables(text, name, by_line=form == "jsonl")
