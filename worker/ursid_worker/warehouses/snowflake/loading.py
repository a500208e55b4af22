"""Staged rows go up as Parquet files, to the stage of a scratch table, and one COPY reads them all."""

import tempfile
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet

from ursid.errors import UrsidError
from ursid.names import TableName
from ursid_worker.datatypes import NULL, TEXT, Family
from ursid_worker.relations import Relation
from ursid_worker.staging.arrow_file import ArrowFile
from ursid_worker.warehouses.carrying import Carried
from ursid_worker.warehouses.snowflake.dialect import DIALECT, PLAIN_NAME, SnowflakeSpelling, column_type
from ursid_worker.warehouses.stepwise import StepwiseWarehouse

# Snowflake reads files side by side, and advises about this size.
FILE_BYTES = 100_000_000
# By default it reads a timestamp as a number, bytes as text, and the text `\N` as NULL.
_FORMAT = "TYPE = PARQUET USE_LOGICAL_TYPE = TRUE BINARY_AS_TEXT = FALSE NULL_IF = ()"


def load(db: StepwiseWarehouse, file: ArrowFile) -> Relation:
    rows, table = Carried(file, DIALECT), db.scratch.new()
    # The file and the table number their columns, so that no name can fail to match and load as NULL.
    places = {name: f"c{at}" for at, name in enumerate(rows.columns)}
    kinds = {name: TEXT if kind.family is Family.JSON else kind for name, kind in rows.columns.items()}
    lines = ", ".join(f"{places[name]} {DIALECT.spell(kind)}" for name, kind in kinds.items())
    assert isinstance(db.spelling, SnowflakeSpelling)
    db.execute(db.spelling.scratch_table(DIALECT.table(table), lines))
    _fill(db, table, rows, [each.upper() for each in places.values()])
    # A schema can give its text a collation.
    loaded, values, columns = db.staged(table), [], {}
    for given, place in places.items():
        name = DIALECT.fold(given) if given.isupper() and PLAIN_NAME.fullmatch(given) else given
        is_json = rows.columns[given].family is Family.JSON
        values.append(f"{f'PARSE_JSON({place})' if is_json else place} AS {DIALECT.name(name)}")
        kind = column_type("VARIANT") if is_json else loaded.columns[place]
        columns[name] = NULL if rows.given[given].family is Family.NULL else kind
    return Relation(f"(SELECT {', '.join(values)} FROM {loaded.sql})", columns)


def _fill(db: StepwiseWarehouse, table: TableName, rows: Carried, names: list[str]) -> None:
    stage, sent = f"@{DIALECT.table(TableName('', table.schema, table.catalog))}.%{table.name.upper()}", 0
    if not all(map(PLAIN_NAME.fullmatch, table.parts)):
        stage = DIALECT.text(stage)
    with tempfile.TemporaryDirectory(prefix="ursid-snowflake-") as folder:
        for path, count in _files(rows, names, Path(folder)):
            db.housekeep(f"PUT {DIALECT.text(f'file://{path}')} {stage} AUTO_COMPRESS = FALSE OVERWRITE = TRUE")
            path.unlink()
            sent += count
    if not sent:
        return
    result = db.query(
        f"COPY INTO {DIALECT.table(table)} FROM {stage} FILE_FORMAT = ({_FORMAT})\n"
        "MATCH_BY_COLUMN_NAME = CASE_SENSITIVE ON_ERROR = ABORT_STATEMENT PURGE = TRUE"
    )
    loaded = sum(int(dict(zip(result.columns, row, strict=True)).get("rows_loaded", 0)) for row in result.rows)
    if loaded != sent:
        raise UrsidError(f"Snowflake has loaded {loaded:,} of {sent:,} rows.", "The table is unchanged. Run it again.")


def _files(rows: Carried, names: list[str], folder: Path) -> Iterator[tuple[Path, int]]:
    """Each with its number of rows. The next is not written until it is asked for."""
    batches = (batch.rename_columns(names) for batch in rows.batches())
    for number, first in enumerate(batches):
        path, count = folder / f"{number}.parquet", 0
        with pa.OSFile(str(path), "wb") as sink, pyarrow.parquet.ParquetWriter(sink, first.schema) as writer:
            for batch in chain([first], batches):
                writer.write_batch(batch)
                count += len(batch)
                if sink.tell() >= FILE_BYTES:
                    break
        yield path, count
