"""Reading a seed's file, in any of its formats, into parts."""

import json
import shutil
import urllib.request
from collections.abc import Iterator
from decimal import Decimal
from pathlib import Path
from typing import Any

from ursid.errors import TransientError, UrsidError
from ursid.project.validation import seed_format
from ursid_worker.child.frames import BATCH_ROWS, Unloadable, write_parts
from ursid_worker.job import Job
from ursid_worker.staging.casting import REFUSALS
from ursid_worker.staging.csv_layout import CsvTable
from ursid_worker.staging.csv_values import typed_tables

_DOWNLOAD_TIMEOUT = 60


def read_seed(job: Job, scratch: Path, parts: Path) -> str:
    """Returns the name that the user knows the file by."""
    name = job.scope.parameter("path", str)
    file, form = job.scope.seed_file(job.root) or _download(name, scratch / "download"), seed_format(job.scope)
    name = name.partition("?")[0]
    if not file.is_file():
        origin, line = job.asset.origin.file, job.asset.line("parameters", "path")
        raise UrsidError(f"There is no file {name}.", "The path is relative to the asset's file.", origin, line)
    try:
        write_parts(_rows(job, file, form, name, scratch), str(parts))
    except (Unloadable, EOFError, *REFUSALS) as error:
        raise UrsidError(
            f"This cannot be read as {form}: {error}", "Check the file, or set `file_type`.", name
        ) from None
    return name


def _rows(job: Job, file: Path, form: str, name: str, scratch: Path) -> Iterator[Any]:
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
        yield from typed_tables(job, CsvTable(_decoded(job, file, name), name, declared, job.output.say), scratch)
    else:
        yield from _json_rows(_decoded(job, file, name), name)


def _download(url: str, target: Path) -> Path:
    try:
        with urllib.request.urlopen(url, timeout=_DOWNLOAD_TIMEOUT) as reply, target.open("wb") as file:
            shutil.copyfileobj(reply, file)
            missing = reply.length
    except OSError as error:
        raise UrsidError(f"{url.partition('?')[0]} cannot be fetched: {error}") from None
    if missing:
        raise TransientError(f"The download of {url.partition('?')[0]} broke off.")
    return target


def _decoded(job: Job, file: Path, name: str) -> str:
    from bs4.dammit import UnicodeDammit

    if not file.stat().st_size:
        raise UrsidError("The file is empty.", "Check what wrote it.", name)
    given = job.scope.parameters.get("encoding")
    decoded = UnicodeDammit(file.read_bytes(), [str(given)] if given else [], user_encodings=["utf-8", "windows-1252"])
    text = decoded.unicode_markup or ""
    if "\0" in text or decoded.contains_replacement_characters:
        raise UrsidError(
            "This is not text in a known encoding.", "Save it as UTF-8, or set `parameters.encoding`.", name
        )
    if decoded.original_encoding not in (given, "utf-8", "utf-16le", "utf-16be"):
        job.output.say(
            f"{name} is not UTF-8, and was read as {decoded.original_encoding}. `parameters.encoding` sets another."
        )
    return text


def _json_rows(text: str, name: str) -> Iterator[dict[str, Any]]:
    """Objects one after another, or in an array."""
    decoder, at = json.JSONDecoder(parse_float=_exact_number), 0
    while (at := json.decoder.WHITESPACE.match(text, at).end()) < len(text):  # type: ignore[attr-defined]
        try:
            value, end = decoder.raw_decode(text, at)
        except json.JSONDecodeError as error:
            raise UrsidError(f"This is not valid JSON: {error.msg}.", "Correct it.", name, error.lineno) from None
        for row in value if isinstance(value, list) else [value]:
            if not isinstance(row, dict):
                raise UrsidError("Each row must be a JSON object.", file=name, line=text.count("\n", 0, at) + 1)
            yield row
        at = end


def _exact_number(text: str) -> float | Decimal:
    return number if Decimal(repr(number := float(text))) == Decimal(text) else Decimal(text)
