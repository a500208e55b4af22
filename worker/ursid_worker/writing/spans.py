"""The span of time that a write replaces. It must be the span that the asset selected, or rows are lost or doubled."""

import re
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, time, timedelta
from functools import cached_property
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


@dataclass(frozen=True)
class Spans:
    batch: Batch
    db: Warehouse
    table: str
    use: WindowUse

    @property
    def _window(self) -> Window:
        return self.batch.asset_run.window

    @property
    def _is_date(self) -> bool:
        return self.batch.key.kind.family is Family.DATE

    @property
    def _uses_offsets(self) -> bool:
        return not self.use.names.isdisjoint({"start_timestamp", "end_timestamp"})

    def _key_in(self, alias: str) -> str:
        return self.db.dialect.spelling.key(self.batch.key, alias)

    def _within(self, span: Window) -> str:
        return self.db.dialect.spelling.within(self.batch.key, "source", span)

    def settled(self, size: int | None) -> Batch:
        """The batch with what `time_interval` deletes. Raises if it disagrees with the table outside of that."""
        batch, spans = self.batch, [_by_the_clock(self._window)]
        if not self._is_date and _in_utc(self._window) not in spans:
            spans.append(_in_utc(self._window))
        inside = [f"CASE WHEN {self._within(each)} THEN {self._key_in('source')} END" for each in spans]
        figures = ", ".join(f"count({each}), max({each})" for each in inside)
        (row,) = self.db.rows(f"SELECT {figures} FROM {batch.rows.sql} AS source")
        readings = list(map(_Reading, spans, row[::2], row[1::2]))
        reading = self._likeliest(readings[0], readings[-1])
        span = Window(reading.span.start, reading.span.stop - self._left_unselected(reading))
        outside = f"FROM {batch.rows.sql} AS source WHERE NOT coalesce({self._within(span)}, false)"
        if reading.rows == size or not self.db.rows(f"SELECT 1 {outside} LIMIT 1"):
            return replace(batch, span=span)
        self._refuse_other_rows(outside)
        return replace(batch, span=span, has_rows_outside=True)

    def _likeliest(self, local: _Reading, utc: _Reading) -> _Reading:
        """Outside UTC a key can hold local times or UTC. The rows tell which, else the SQL, else both must agree."""
        if local is utc or local.rows != utc.rows:
            return local if local.rows > utc.rows else utc
        key, sql = self.batch.key, self.batch.asset_run.sql
        is_limited = any(each.limited.name.lower() == key.text.lower() for each, _ in self._limits)
        if is_limited and not _CONVERTS_ZONES.search(sql):
            if not self._uses_offsets:
                return local
            if key.kind.zoned or _READS_OFFSETS.search(sql):
                return utc
        shared = Window(max(local.span.start, utc.span.start), min(local.span.stop, utc.span.stop))
        return _Reading(shared, 0, local.latest)

    def _left_unselected(self, reading: _Reading) -> timedelta:
        """The end of the last day that the query does not reach, as `ts <= '{{ end_date }}'` stops at its midnight."""
        window = _by_the_clock(self._window)
        midnight = midnight_of(window.end)
        # How far the rows themselves reach, by the window's clock.
        reached = _as_moment(reading.latest) + (window.stop - reading.span.stop) + TICK if reading.latest else None
        passes_midnight = reached is not None and reached > (midnight if self._is_date else midnight + TICK)
        if passes_midnight and (self._is_date or "end_datetime" not in self.use.names):
            return timedelta()
        limits = [each for _, each in self._limits if each >= midnight and not (reached and each < reached)]
        if self._is_date:
            return window.stop - midnight if midnight in limits else timedelta()
        if not limits and not passes_midnight and self.batch.asset_run.replaces_whole_days:
            limits = [midnight + TICK]
        return max(window.stop - min(limits, default=window.stop), timedelta())

    @cached_property
    def _limits(self) -> list[tuple["UpperLimit", datetime]]:
        """Each comparison with a time, and the earliest that it keeps out, by the window's clock."""
        uses_the_end = any(name.startswith("end_") for name in self.use.names)
        if not uses_the_end or not (tree := self.batch.asset_run.body.query.tree):
            return []
        from sqlglot import exp

        from ursid.time_limits import upper_limits

        found = []
        for comparison in tree.find_all(exp.Between, exp.LT, exp.LTE, exp.GT, exp.GTE):
            for limit in upper_limits(comparison) if comparison.find_ancestor(exp.Where, exp.Join) else ():
                with suppress(ValueError, OverflowError):
                    found.append((limit, limit.first_unseen(parse_time(limit.literal).replace(tzinfo=UTC))))
        return found

    def _refuse_other_rows(self, outside: str) -> None:
        """Outside the window nothing is deleted. So the table must have those very rows, or none with their key."""
        is_known = self.db.dialect.spelling.has_key_of(self.batch.key, "source", self.table)
        if (found := self._first_key_of_surplus(f"(SELECT * {outside} AND {is_known})", self.table)) is not None:
            raise self._refusal(
                f"The result has rows with `{self.batch.key.text}` = {found}, outside the window {self._window}, "
                "and the table has other rows with that value.",
                "Widen the window with `interval_modifiers`, "
                "or use `delete+insert`, which replaces the rows of each value in the result.",
            )

    def _first_key_of_surplus(self, rows: str, others: str) -> str | None:
        """The lowest key with a row that is more often among `rows` than among `others`."""
        dialect, values = self.db.dialect, [self._key_in("side")]
        for name, kind in self.batch.rows.columns.items():
            value = f"side.{dialect.name(name)}"
            values.append(dialect.cast(value, kind, TEXT) if kind.family in _WITHOUT_EQUALITY else value)
        listed = ", ".join(f"{value} AS v{place}" for place, value in enumerate(values))
        has_their_key = dialect.spelling.has_key_of(self.batch.key, "side", rows)
        both = (
            f"SELECT {listed}, 1 AS weight FROM {rows} AS side UNION ALL "
            f"SELECT {listed}, -1 FROM {others} AS side WHERE {has_their_key}"
        )
        grouping = ", ".join(f"v{place}" for place in range(len(values)))
        surplus = f"SELECT v0 FROM ({both}) AS sides GROUP BY {grouping} HAVING sum(weight) > 0 ORDER BY v0 LIMIT 1"
        return next(("NULL" if key is None else str(key) for (key,) in self.db.rows(surplus)), None)

    def refuse_parts_of_days(self) -> None:
        """By a key that is a date, whole days are deleted. Raises if the batch has just a part of one of them."""
        window, in_utc, rows, key = self._window, _in_utc(self._window), self.batch.rows.sql, self.batch.key.text
        if not self._is_date or (in_utc.is_whole_days and window.is_whole_days):
            return
        first, last = window.start.date(), window.end.date()
        part = "has only a part of {}, and writing it would replace that whole day."
        if window.start.utcoffset() and self._uses_offsets:
            for day in {in_utc.start.date(), in_utc.end.date()} - {first, last}:
                if self._count(rows, day):
                    cause = f"`{key}` counts days in UTC, so this window {part.format(day)}"
                    raise self._refusal(cause, f"Run in UTC, or make `{key}` the local date.")
        remedy = "Give the asset `time_granularity: date`, and it gets whole days as its window."
        if window.start != midnight_of(window.start) and self.use.cuts_at("start") and self._count(rows, first):
            there = f"(SELECT * FROM {self.table} AS target WHERE {self._key_in('target')} = '{first}')"
            if self._first_key_of_surplus(there, rows):
                raise self._refusal(f"This window {part.format(first)}", remedy)
        # A day's running total is right to replace the day so far. One with fewer rows than the table's is not that.
        is_cut_short = window.stop != midnight_of(window.stop) and self.use.cuts_at("end")
        if is_cut_short and 0 < self._count(rows, last) < self._count(self.table, last):
            raise self._refusal(f"This window {part.format(last)}", remedy)

    def _count(self, relation: str, day: date) -> int:
        ((count,),) = self.db.rows(f"SELECT count(*) FROM {relation} AS side WHERE {self._key_in('side')} = '{day}'")
        return int(count)

    def _refusal(self, cause: str, remedy: str) -> UrsidError:
        path = ("materialization", "incremental_key")
        return ProjectError([self.batch.asset.problem(path, cause, f"The table is unchanged. {remedy}")])


def _by_the_clock(window: Window) -> Window:
    """The window as its dates and its times without an offset have it. Sessions read those as UTC."""
    return Window(window.start.replace(tzinfo=UTC), window.stop.replace(tzinfo=UTC))


def _in_utc(window: Window) -> Window:
    return Window(window.start.astimezone(UTC), window.stop.astimezone(UTC))


def _as_moment(value: date | datetime | str) -> datetime:
    if isinstance(value, datetime):
        return value if value.tzinfo else value.replace(tzinfo=UTC)
    with suppress(ValueError):
        return parse_time(value) if isinstance(value, str) else datetime.combine(value, time(), UTC)
    return datetime.min.replace(year=2, tzinfo=UTC)
