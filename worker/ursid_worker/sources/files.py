"""Reading a data file, in any of its formats, as a stream."""

import codecs
import gzip
import json
import shutil
from collections.abc import Callable, Iterator
from decimal import Decimal
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TextIO

from ursid.errors import UrsidError
from ursid_worker.child.frames import BATCH_ROWS, Unloadable, tables_of
from ursid_worker.job import Job
from ursid_worker.sources.csv_layout import CsvTable
from ursid_worker.sources.csv_values import typed_tables
from ursid_worker.staging.casting import REFUSALS

_TELLING_BYTES = 4_000_000
_ENCODING_REMEDY = "Save it as UTF-8, or set `parameters.encoding`."


def read_file(job: Job, file: Path, name: str, form: str = "") -> Iterator[Any]:
    """`name` is what the user knows the file by, and tells its format unless that is given."""
    form = job.scope.file_format(f".{form}" if form else name)
    try:
        with TemporaryDirectory(prefix="ursid-") as scratch:
            if name.lower().endswith(".gz"):
                with gzip.open(file) as packed, (file := Path(scratch, "unpacked")).open("wb") as plain:
                    shutil.copyfileobj(packed, plain)
            (spool := Path(scratch, "spool")).mkdir()
            yield from tables_of(_rows(job, file, form, name, spool))
    except UnicodeDecodeError as error:
        raise UrsidError(f"Part of this file is not {error.encoding}.", _ENCODING_REMEDY, name) from None
    except (Unloadable, EOFError, gzip.BadGzipFile, *REFUSALS) as error:
        raise UrsidError(
            f"This cannot be read as {form}: {error}", "Check the file, or set `file_type`.", name
        ) from None


def _rows(job: Job, file: Path, form: str, name: str, spool: Path) -> Iterator[Any]:
    if form == "parquet":
        import pyarrow.parquet

        with pyarrow.parquet.ParquetFile(file) as source:
            yield source.schema_arrow.empty_table()
            yield from source.iter_batches(BATCH_ROWS)
    elif form == "avro":
        import fastavro

        with file.open("rb") as opened:
            yield from fastavro.reader(opened)
    elif form == "csv":
        declared = [column.name for column in job.asset.columns]
        yield from typed_tables(job, CsvTable(_text_opener(job, file, name), name, declared, job.output.say), spool)
    else:
        with _text_opener(job, file, name)() as text:
            for line, piece in enumerate(text if form == "jsonl" else [text.read()], 1):
                yield from _json_rows(piece, name, line)


def _text_opener(job: Job, file: Path, name: str) -> Callable[[], TextIO]:
    from bs4.dammit import UnicodeDammit

    with file.open("rb") as opened:
        head = opened.read(_TELLING_BYTES)
    if not head:
        raise UrsidError("The file is empty.", "Check what wrote it.", name)
    given = str(job.scope.parameters.get("encoding") or "")
    whole_lines = head if len(head) < _TELLING_BYTES else head.rpartition(b"\n")[0] or head
    decoded = UnicodeDammit(whole_lines, [given] if given else [], user_encodings=["utf-8", "windows-1252"])
    if "\0" in (decoded.unicode_markup or "") or decoded.contains_replacement_characters:
        raise UrsidError("This is not text in a known encoding.", _ENCODING_REMEDY, name)
    encoding = codecs.lookup(decoded.original_encoding or "utf-8").name
    if not given and not encoding.startswith("utf"):
        job.output.say(f"{name} is not UTF-8, and was read as {encoding}. `parameters.encoding` sets another.")
    # These names make Python drop a byte order mark.
    encoding = {"utf-8": "utf-8-sig", "utf-16-le": "utf-16", "utf-16-be": "utf-16"}.get(encoding, encoding)
    return lambda: file.open(encoding=encoding, newline="")


def _json_rows(text: str, name: str, first_line: int) -> Iterator[dict[str, Any]]:
    """Objects one after another, or in an array."""
    at = 0
    while (at := json.decoder.WHITESPACE.match(text, at).end()) < len(text):  # type: ignore[attr-defined]
        try:
            value, end = _DECODER.raw_decode(text, at)
        except json.JSONDecodeError as error:
            line = first_line + text.rstrip().count("\n", 0, error.pos)
            raise UrsidError(f"This is not valid JSON: {error.msg}.", "Correct it.", name, line) from None
        for row in value if isinstance(value, list) else [value]:
            if not isinstance(row, dict):
                raise UrsidError(
                    "Each row must be a JSON object.", file=name, line=first_line + text.count("\n", 0, at)
                )
            yield row
        at = end


def _exact_number(text: str) -> float | Decimal:
    return number if Decimal(repr(number := float(text))) == Decimal(text) else Decimal(text)


_DECODER = json.JSONDecoder(parse_float=_exact_number)
