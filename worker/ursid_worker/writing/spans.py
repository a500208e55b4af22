"""The span of time that a write replaces. It must be the span that the asset selected, or rows are lost or doubled."""

import re
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, date, datetime, time, timedelta
from typing import TYPE_CHECKING, NamedTuple

from ursid.errors import ProjectError, UrsidError
from ursid.project.window_use import WindowUse
from ursid.windows import TICK, Window, midnight_of, parse_time
from ursid_worker.datatypes import TEXT, Family
from ursid_worker.warehouses.warehouse import Warehouse
from ursid_worker.writing.strategies import Batch

if TYPE_CHECKING:
    from ursid.time_limits import UpperLimit

_CONVERTS_ZONES = re.compile(r"(?i)\bat\s+time\s+zone\b|\b(convert_)?timezone\s*\(|'[a-z]+/[a-z_/]+'")
_READS_OFFSETS = re.compile(r"(?i)\btimestamptz\b|\bwith\s+time\s+zone\b")
_WITHOUT_EQUALITY = (Family.LIST, Family.STRUCT, Family.JSON, Family.OTHER)


class _Reading(NamedTuple):
    """One way to read the window in the key's terms, with the number of rows in it and their latest key."""

    span: Window
    rows: int
    latest: date | str | None


def with_span(batch: Batch, db: Warehouse, use: WindowUse, size: int) -> Batch:
    """Settles what `time_interval` deletes, and raises if the batch disagrees with the table outside of that."""
    key = batch.key_in("source")
    spans = [_by_the_clock(batch.window)]
    if batch.key_type.family is not Family.DATE and _in_utc(batch.window) not in spans:
        spans.append(_in_utc(batch.window))
    inside = [f"CASE WHEN {batch.within('source', each)} THEN {key} END" for each in spans]
    (row,) = db.rows(f"SELECT {', '.join(f'count({it}), max({it})' for it in inside)} FROM {batch.source} AS source")
    readings = list(map(_Reading, spans, row[::2], row[1::2]))
    reading = _likeliest(readings[0], readings[-1], batch, use)
    span = Window(reading.span.start, reading.span.stop - _left_unselected(batch, use, reading))
    batch = replace(batch, span=span)
    if reading.rows == size:
        return batch
    outside = f"NOT coalesce({batch.within('source', span)}, false)"
    if not db.rows(f"SELECT 1 FROM {batch.source} AS source WHERE {outside} LIMIT 1"):
        return batch
    _refuse_other_rows(batch, db, outside)
    return replace(batch, has_rows_outside=True)


def _by_the_clock(window: Window) -> Window:
    """The window as its dates and its times without an offset have it. Sessions read those as UTC."""
    return Window(window.start.replace(tzinfo=UTC), window.stop.replace(tzinfo=UTC))


def _in_utc(window: Window) -> Window:
    return Window(window.start.astimezone(UTC), window.stop.astimezone(UTC))


def _likeliest(local: _Reading, utc: _Reading, batch: Batch, use: WindowUse) -> _Reading:
    """Outside UTC a key can hold local times or UTC. The rows tell which, else the SQL, else both must agree."""
    if local is utc or local.rows != utc.rows:
        return local if local.rows > utc.rows else utc
    is_limited = any(each.limited.name.lower() == batch.key_name.lower() for each, _ in _limits(use))
    if is_limited and not _CONVERTS_ZONES.search(use.asset_run.sql):
        if use.names.isdisjoint({"start_timestamp", "end_timestamp"}):
            return local
        if batch.key_type.zoned or _READS_OFFSETS.search(use.asset_run.sql):
            return utc
    shared = Window(max(local.span.start, utc.span.start), min(local.span.stop, utc.span.stop))
    return _Reading(shared, 0, local.latest)


def _left_unselected(batch: Batch, use: WindowUse, reading: _Reading) -> timedelta:
    """The end of the last day that the query does not reach, as `ts <= '{{ end_date }}'` stops at its midnight."""
    window, is_date = _by_the_clock(batch.window), batch.key_type.family is Family.DATE
    midnight = midnight_of(window.end)
    # How far the rows themselves reach, by the window's clock.
    reached = _as_moment(reading.latest) + (window.stop - reading.span.stop) + TICK if reading.latest else None
    passes_midnight = reached is not None and reached > (midnight if is_date else midnight + TICK)
    if passes_midnight and (is_date or "end_datetime" not in use.names):
        return timedelta()
    limits = [each for _, each in _limits(use) if each >= midnight and not (reached and each < reached)]
    if is_date:
        return window.stop - midnight if midnight in limits else timedelta()
    if not limits and not passes_midnight and use.asset_run.replaces_whole_days:
        limits = [midnight + TICK]
    return max(window.stop - min(limits, default=window.stop), timedelta())


def _as_moment(value: date | datetime | str) -> datetime:
    if isinstance(value, datetime):
        return value if value.tzinfo else value.replace(tzinfo=UTC)
    with suppress(ValueError):
        return parse_time(value) if isinstance(value, str) else datetime.combine(value, time(), UTC)
    return datetime.min.replace(year=2, tzinfo=UTC)


def _limits(use: WindowUse) -> list[tuple["UpperLimit", datetime]]:
    """Each comparison with a time, and the earliest that it keeps out, by the window's clock."""
    if not any(name.startswith("end_") for name in use.names) or not (tree := use.asset_run.body.query.tree):
        return []
    from sqlglot import exp

    from ursid.time_limits import upper_limits

    found = []
    for comparison in tree.find_all(exp.Between, exp.LT, exp.LTE, exp.GT, exp.GTE):
        for limit in upper_limits(comparison) if comparison.find_ancestor(exp.Where, exp.Join) else ():
            with suppress(ValueError, OverflowError):
                found.append((limit, limit.first_unseen(parse_time(limit.literal).replace(tzinfo=UTC))))
    return found


def _refuse_other_rows(batch: Batch, db: Warehouse, outside: str) -> None:
    """Outside the window nothing is deleted. So the table must have those very rows, or none with their key."""
    rows = f"(SELECT * FROM {batch.source} AS source WHERE {outside} AND {batch.has_key_of('source', batch.target)})"
    if (found := _first_key_of_surplus(batch, db, rows, batch.target)) is None:
        return
    key = batch.asset.materialization.incremental_key
    cause = (
        f"The result has rows with `{key}` = {found}, outside the window {batch.window}, "
        "and the table has other rows with that value."
    )
    remedy = (
        "The table is unchanged. Widen the window with `interval_modifiers`, "
        "or use `delete+insert`, which replaces the rows of each value in the result."
    )
    raise ProjectError([batch.asset.problem(("materialization", "incremental_key"), cause, remedy)])


def _first_key_of_surplus(batch: Batch, db: Warehouse, rows: str, others: str) -> str | None:
    """The lowest key with a row that is more often among `rows` than among `others`."""
    dialect = batch.dialect

    def counted(relation: str, weight: int, condition: str) -> str:
        values = [batch.key_in("side")]
        for name, kind in batch.columns.items():
            value = f"side.{dialect.name(name)}"
            values.append(dialect.cast(value, kind, TEXT) if kind.family in _WITHOUT_EQUALITY else value)
        listed = ", ".join(f"{value} AS v{place}" for place, value in enumerate(values))
        return f"SELECT {listed}, {weight} AS weight FROM {relation} AS side WHERE {condition}"

    both = f"{counted(rows, 1, 'true')} UNION ALL {counted(others, -1, batch.has_key_of('side', rows))}"
    grouping = ", ".join(f"v{place}" for place in range(len(batch.columns) + 1))
    found = db.rows(f"SELECT v0 FROM ({both}) AS sides GROUP BY {grouping} HAVING sum(weight) > 0 ORDER BY v0 LIMIT 1")
    return None if not found else "NULL" if found[0][0] is None else str(found[0][0])


def refuse_parts_of_days(batch: Batch, db: Warehouse, use: WindowUse) -> None:
    """By a key that is a date, whole days are deleted. Raises if the batch has just a part of one of them."""
    window = batch.window
    if batch.key_type.family is not Family.DATE or (_in_utc(window).is_whole_days and window.is_whole_days):
        return
    first, last = window.start.date(), window.end.date()
    if window.start.utcoffset() and not use.names.isdisjoint({"start_timestamp", "end_timestamp"}):
        for day in {_in_utc(window).start.date(), _in_utc(window).end.date()} - {first, last}:
            if _count(batch, db, batch.source, day):
                remedy = f"Run in UTC, or make `{batch.key_name}` the local date."
                raise _part_of_a_day(batch, day, f"`{batch.key_name}` counts days in UTC, so this window", remedy)
    remedy = "Give the asset `time_granularity: date`, and it gets whole days as its window."
    if window.start != midnight_of(window.start) and use.cuts_at("start") and _count(batch, db, batch.source, first):
        kept = f"(SELECT * FROM {batch.target} AS target WHERE {batch.key_in('target')} = '{first}')"
        if _first_key_of_surplus(batch, db, kept, batch.source):
            raise _part_of_a_day(batch, first, "This window", remedy)
    # A day's running total is right to replace the day so far. One with fewer rows than the table's is not that.
    is_cut_short = window.stop != midnight_of(window.stop) and use.cuts_at("end")
    if is_cut_short and 0 < _count(batch, db, batch.source, last) < _count(batch, db, batch.target, last):
        raise _part_of_a_day(batch, last, "This window", remedy)


def _count(batch: Batch, db: Warehouse, relation: str, day: date) -> int:
    return int(db.rows(f"SELECT count(*) FROM {relation} AS side WHERE {batch.key_in('side')} = '{day}'")[0][0])


def _part_of_a_day(batch: Batch, day: date, subject: str, remedy: str) -> UrsidError:
    cause = f"{subject} has only a part of {day}, and writing it would replace that whole day."
    path = ("materialization", "incremental_key")
    return ProjectError([batch.asset.problem(path, cause, f"The table is unchanged. {remedy}")])
