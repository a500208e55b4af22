"""Cutting time into windows: a backfill's span, and a schedule's intervals."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime, timedelta, timezone
from functools import lru_cache
from itertools import chain, count, islice, pairwise, takewhile
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from dateutil.relativedelta import MO, relativedelta

from ursid.windows import TICK, Window, parse_duration

MAX_WINDOWS = 200_000
# For each calendar unit: the way back from a midnight to the unit's first day, and the unit's length.
_CALENDAR = {
    "daily": (relativedelta(), relativedelta(days=1)),
    "weekly": (relativedelta(weekday=MO(-1)), relativedelta(weeks=1)),
    "monthly": (relativedelta(day=1), relativedelta(months=1)),
    "yearly": (relativedelta(month=1, day=1), relativedelta(years=1)),
}

_ALIASES = {"midnight": "daily", "annually": "yearly"}


def time_zone(name: str) -> ZoneInfo:
    try:
        return ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise ValueError(f"`{name}` is not a time zone like UTC or Europe/Berlin.") from None


@lru_cache(4)
def partition(span: Window, unit: str, zone_name: str) -> list[Window]:
    """The first and the last window are clipped to the span."""
    zone = time_zone(zone_name)
    start, stop = span.start.astimezone(UTC), span.stop.astimezone(UTC)
    edges = (each.astimezone(UTC) for each in edges_from(start.astimezone(zone), unit))
    inner = list(islice((each for each in takewhile(stop.__gt__, edges) if each > start), MAX_WINDOWS))
    if len(inner) == MAX_WINDOWS:
        raise ValueError(f"That makes more than the limit of {MAX_WINDOWS:,} windows.")

    def local(moment: datetime, as_at: datetime) -> datetime:
        # A fixed offset, since Python's arithmetic on a zone's times goes by the wall clock.
        return moment.astimezone(timezone(as_at.astimezone(zone).utcoffset() or timedelta()))

    return [Window(local(a, a), local(b, b - TICK)) for a, b in pairwise([start, *dict.fromkeys(inner), stop])]


def edges_from(start: datetime, unit: str, origin: datetime | None = None) -> Iterator[datetime]:
    """Endless, from the last edge that is not after the start. A length counts from the origin, or else the start."""
    name = unit.strip().lower().removeprefix("@")
    if (name := _ALIASES.get(name, name)) in _CALENDAR:
        back, length = _CALENDAR[name]
        first = start.replace(hour=0, minute=0, second=0, microsecond=0) + back
        return (first + length * number for number in count())
    if name == "hourly":
        return _every(start.replace(minute=0, second=0, microsecond=0), 3600)
    with suppress(ValueError):
        if name[-1:].isalpha() and (seconds := parse_duration(name)) >= 1:
            return _every(start - (start - (origin or start)) % timedelta(seconds=seconds), seconds)
    from cronsim import CronSim, CronSimError

    try:
        next_second = start.replace(microsecond=0) + timedelta(seconds=1)
        return chain(islice(CronSim(name, next_second, reverse=True), 1), CronSim(name, start))
    except CronSimError:
        raise ValueError(
            f"`{unit}` is not hourly, daily, weekly, monthly, yearly, a duration like 6h, or cron."
        ) from None


def _every(first: datetime, seconds: float) -> Iterator[datetime]:
    return (first.astimezone(UTC) + timedelta(seconds=seconds * number) for number in count())
