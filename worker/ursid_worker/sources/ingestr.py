"""An ingestr asset. Warehouses and files are read here; any other source by the `ingestr` program."""

import re
from collections.abc import Callable, Iterator
from datetime import UTC, datetime, timedelta
from functools import cache
from pathlib import Path
from typing import Any

import pyarrow.compute as pc

from ursid.analysis.window_use import WindowUse
from ursid.config import Connection
from ursid.errors import ProjectError, UrsidError
from ursid.names import TableName, match_column
from ursid.platforms import BY_CONNECTION_TYPE, MAYBE_SECRETS
from ursid.project.asset import Strategy
from ursid.project.definition import as_list
from ursid.windows import TICK, midnight_of
from ursid_worker.context import StepContext
from ursid_worker.datatypes import INSTANT, MOMENTS, DataType, Family
from ursid_worker.sources.file_stores import FileStore, GoogleFiles, LocalFiles, S3Files
from ursid_worker.sources.files import read_file
from ursid_worker.sources.ingestr_program import run_ingestr
from ursid_worker.staging.arrow_types import from_arrow
from ursid_worker.staging.casting import convert, fits
from ursid_worker.user_sql.choosing import user_sql
from ursid_worker.user_sql.plain import UserSql
from ursid_worker.warehouses.dialect import Dialect
from ursid_worker.warehouses.opening import open_warehouse

_BUCKETS = {"s3": S3Files, "aws": S3Files, "gcs": GoogleFiles}
_FOLDER = "local"


def read_source(context: StepContext, scratch: Path) -> Iterator[Any]:
    source = context.environment.connection(context.asset_run.parameter("source_connection", str))
    table = context.asset_run.parameter("source_table", str)
    is_native = source.type in (*BY_CONNECTION_TYPE, *_BUCKETS, _FOLDER) and not source.has_ingestr_uri
    for option in ("cdc", "stream", *(["mask"] if is_native else [])):
        if str(context.asset_run.parameters.get(option, "false")).lower() != "false":
            cause = f"`{option}` is not supported for a {source.type} source."
            has_a_way = option == "mask" and source.type in MAYBE_SECRETS
            remedy = "Give the connection a `uri`, for the ingestr program to read." if has_a_way else "Remove it."
            raise ProjectError([context.asset.problem(("parameters", option), cause, remedy)])
    if not is_native:
        return _from_program(context, source, table, scratch)
    is_warehouse = source.type in BY_CONNECTION_TYPE
    return _trimmed(
        context,
        _from_warehouse(context, source, table) if is_warehouse else _from_files(context, source, table, scratch),
    )


def _interval(context: StepContext) -> tuple[datetime, datetime] | None:
    """A full refresh with no start date anywhere takes all that the source has."""
    asset_run = context.asset_run
    return (
        None if asset_run.rebuilds and not asset_run.history_start else (asset_run.window.start, asset_run.window.end)
    )


def _days(context: StepContext) -> tuple[datetime, datetime]:
    """The interval for a key that is a date: whole days, and none where it ends before it starts."""
    window = context.asset_run.window
    days = window.whole_days()
    # Rows that are appended must come once, however the day is cut up. They come with the window that ends the day.
    reaches_the_end = days.stop - window.stop < timedelta(seconds=1)
    names_the_day = window.start == days.start and window.end == midnight_of(window.end)
    if _appends_whole_days(context) and not (reaches_the_end or names_the_day):
        context.output.say(f"{window.end:%F} is left for the window that ends that day.")
        return days.start, midnight_of(window.end) - TICK
    return days.start, days.end


def _appends_whole_days(context: StepContext) -> bool:
    """Not so where the source itself is chosen by the time of day, as an hour's file is."""
    is_append = context.asset.materialization.strategy is Strategy.APPEND and not context.asset_run.rebuilds
    return is_append and not WindowUse(context.asset_run, context.root).cuts_at("start")


def _key_in(context: StepContext, columns: dict[str, DataType]) -> str | None:
    """The column that the window applies to, if any."""
    how, path = context.asset.materialization, ("parameters", "incremental_key")
    if not (how.incremental_key and _interval(context)):
        return None
    if not (key := match_column(wanted := context.asset_run.name_at_source(how.incremental_key), columns)):
        raise ProjectError([context.asset.problem(path, f"The source has no column `{wanted}`.")])
    if columns[key].family in (*MOMENTS, Family.TEXT, Family.NULL):
        return key
    if how.strategy is Strategy.APPEND:
        cause = f"`{key}` is not a time, so each run would append the whole source again."
        raise ProjectError([context.asset.problem(path, cause, "Use a date or timestamp, or the strategy `merge`.")])
    return None


def _from_program(context: StepContext, source: Connection, table: str, scratch: Path) -> Iterator[Any]:
    """The program applies the interval itself, and the key's type is known only if it is declared."""
    interval, key = _interval(context), context.asset.materialization.incremental_key
    if interval and match_column(key, [each.name for each in context.asset.columns if each.type.lower() == "date"]):
        first, last = _days(context)
        yield from run_ingestr(context, source, table, (first, last), scratch) if first < last else ()
        return
    for rows in run_ingestr(context, source, table, interval, scratch):
        name = match_column(context.asset_run.name_at_source(key), rows.column_names) if interval and key else None
        starts_late = (start := context.asset_run.window.start) != midnight_of(start)
        is_date = name and from_arrow(rows.schema.field(name).type).family is Family.DATE
        # The day has come already, with the window that began it.
        has_come = starts_late and is_date and _appends_whole_days(context)
        yield rows.filter(pc.not_equal(rows[name], start.date())) if has_come else rows


def _from_warehouse(context: StepContext, source: Connection, table: str) -> Iterator[Any]:
    with open_warehouse(source, context.access) as db:
        sql = user_sql(context.asset_run, db, reading=True)
        query = _source_query(context, sql, table, interval := _interval(context))
        condition = ""
        if context.asset.materialization.incremental_key and interval:
            (shape, *_) = db.read_arrow(db.dialect.select_from(query, limit=0))
            columns = {field.name: from_arrow(field.type) for field in shape.schema}
            if key := _key_in(context, columns):
                if columns[key].family is Family.DATE:
                    query = _source_query(context, sql, table, interval := _days(context))
                condition = _between(db.dialect, db.dialect.name(key), columns[key], interval)
        yield from db.read_arrow(
            db.dialect.select_where(query, condition) if condition else db.dialect.select_from(query)
        )


def _between(dialect: Dialect, value: str, kind: DataType, interval: tuple[datetime, datetime]) -> str:
    if kind.family is Family.DATE:
        start, end = (dialect.literal(str(each.date()), kind) for each in interval)
        return f"{value} BETWEEN {start} AND {end}"
    first, last = (each.astimezone(UTC) for each in interval)
    start, stop = (dialect.as_type(dialect.moment(each, INSTANT), INSTANT) for each in (first, last + TICK))
    if kind.family is not Family.TIMESTAMP:
        value = dialect.cast(value, kind, INSTANT)
        return f"{value} >= {start} AND {value} < {stop}"
    # The bare column is there for the sake of its index. A column of any precision can hold a midnight.
    dawn, dusk = (dialect.moment(midnight_of(each), kind) for each in (first, last + timedelta(days=1)))
    instant = dialect.as_type(value, INSTANT)
    return f"{instant} >= {start} AND {instant} < {stop} AND {value} >= {dawn} AND {value} < {dusk}"


def _source_query(context: StepContext, sql: UserSql, table: str, interval: tuple[datetime, datetime] | None) -> str:
    db = sql.db
    if not table.startswith("query:"):
        try:
            return f"SELECT * FROM {db.dialect.table(sql.readable(TableName.parse(table)))}"
        except ValueError as error:
            raise ProjectError([context.asset.problem(("parameters", "source_table"), str(error))]) from None
    window = context.asset_run.window
    edges = dict(zip(("start", "end"), interval or (window.start.replace(year=1, day=1), window.end), strict=True))
    query = re.sub(r":interval_(start|end)\b", lambda found: db.dialect.moment(edges[found[1]], INSTANT), table[6:])
    return sql.text(db.require_one_query(query))


def _from_files(context: StepContext, source: Connection, table: str, scratch: Path) -> Iterator[Any]:
    path, _, hint = table.partition("#")
    store, glob = _store_and_glob(source, path)
    if not (keys := list(store.matching(glob, context.lease))):
        cause = f"No file in {store.address} matches `{glob}`."
        raise UrsidError(cause, "", context.asset.origin.file, context.asset.line("parameters", "source_table"))
    days = cache(lambda: _days(context))
    for key in keys:
        name = f"{store.address}/{key}"
        file = store.fetch(key, scratch / "download", context.lease)
        for rows in read_file(context, file, name, hint):
            yield _in_window(context, rows, name, days)


def _store_and_glob(source: Connection, path: str) -> tuple[FileStore, str]:
    if source.type == _FOLDER:
        return LocalFiles(source.file_at(source.require("path"))), path
    bucket, _, rest = re.sub(r"^\w+://|^/", "", path).partition("/")
    # A path begins with its bucket, unless the connection names one and the path does not.
    if (own := source.fields.get("bucket_name")) and own != bucket and "://" not in path:
        bucket, rest = str(own), path.lstrip("/")
    return _BUCKETS[source.type](source, bucket), rest


def _in_window(context: StepContext, rows: Any, file: str, days: Callable[[], tuple[datetime, datetime]]) -> Any:
    if not context.asset.materialization.incremental_key:
        return rows
    columns = {field.name: from_arrow(field.type) for field in rows.schema}
    if not ((key := _key_in(context, columns)) and (interval := _interval(context))):
        return rows
    values = rows[key].combine_chunks()
    if columns[key].family is Family.DATE:
        start, end = (each.date() for each in days())
    elif fits(values, INSTANT):
        values, (start, end) = convert(values, INSTANT), interval
    else:
        raise UrsidError(f"`{key}` holds a value that is not an ISO date or time.", "Declare its type.", file)
    return rows.filter(pc.and_(pc.greater_equal(values, start), pc.less_equal(values, end)))


def _trimmed(context: StepContext, tables: Iterator[Any]) -> Iterator[Any]:
    listed = ",".join(map(str, as_list(context.asset_run.parameters.get("sql_exclude_columns"))))
    excluded = [name.strip() for name in listed.split(",") if name.strip()]
    left = context.asset_run.parameter("sql_limit", int, 0) or None
    for rows in tables:
        kept = rows.select([name for name in rows.column_names if not match_column(name, excluded)]).slice(0, left)
        yield kept
        if left is not None and not (left := left - len(kept)):
            return
