"""Spans of time: a run's window, and the durations and shifts that users write."""

import re
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime, time, timedelta, timezone, tzinfo
from functools import cached_property, wraps
from typing import Any, Concatenate, ParamSpec, Self, TypeVar

from dateutil.relativedelta import relativedelta

from ursid.frozen import frozen

P = ParamSpec("P")
T = TypeVar("T")
TICK = timedelta(microseconds=1)
# From the finest to the coarsest.
UNITS = {
    "minute": relativedelta(minutes=1),
    "hour": relativedelta(hours=1),
    "day": relativedelta(days=1),
    "week": relativedelta(weeks=1),
    "month": relativedelta(months=1),
    "quarter": relativedelta(months=3),
    "year": relativedelta(years=1),
}
_SECONDS = {"ns": 1e-9, "us": 1e-6, "ms": 1e-3, "s": 1, "m": 60, "h": 3600, "d": 86_400}
_AMOUNT = re.compile(r"(\d+(?:\.\d+)?)(ns|us|ms|s|m|h|d)")


@frozen
class Window:
    """Half-open: `stop` is the first instant that lies outside."""

    start: datetime
    stop: datetime

    @classmethod
    def through(cls, start: datetime, end: datetime) -> Self:
        if start > end:
            raise ValueError(f"The window starts ({start}) after it ends ({end}).")
        # No datetime follows the last one, which people use to mean "for ever".
        return cls(start, min(end, datetime.max.replace(tzinfo=end.tzinfo) - TICK) + TICK)

    @classmethod
    def day_before(cls, now: datetime, zone: tzinfo | None = None) -> "Window":
        midnight = datetime.combine(now.astimezone(zone or UTC), time(), UTC)
        return _by_the_clock(midnight - timedelta(days=1), midnight, zone)

    @property
    def end(self) -> datetime:
        """The last instant inside, which is the end that assets see."""
        return self.stop - TICK

    @cached_property
    def is_whole_days(self) -> bool:
        return self.stop == midnight_of(self.stop) and self.start == midnight_of(self.start)

    def whole_days(self, zone: tzinfo | None = None) -> "Window":
        """The days that it touches. Without a zone, its ends keep their offsets."""
        if not zone and self.is_whole_days and self.start.tzinfo is self.stop.tzinfo is UTC:
            return self
        last = midnight_of(self.end)
        with suppress(OverflowError):
            return _by_the_clock(midnight_of(self.start), last + timedelta(days=1), zone)
        return Window.through(midnight_of(self.start), datetime.max.replace(tzinfo=last.tzinfo))

    def shifted(self, early: relativedelta, late: relativedelta, zone: tzinfo | None = None) -> "Window":
        """In a zone, a shift by whole days keeps the time of day."""
        # The last day of February less a month is the last of January, so that no day falls between two windows.
        ends_a_month = self.stop == midnight_of(self.stop).replace(day=1)
        moved = Window.through(self.start + early, (self.stop + late - TICK) if ends_a_month else self.end + late)
        is_by_days = all(
            each == relativedelta(years=each.years, months=each.months, days=each.days) for each in (early, late)
        )
        return _by_the_clock(moved.start, moved.stop, zone) if is_by_days and self.is_whole_days else moved

    @cached_property
    def key(self) -> str:
        """Tells it from a run's other windows, and sorts as they do."""
        return self.start.astimezone(UTC).replace(tzinfo=None).isoformat(timespec="seconds") + "Z"

    @cached_property
    def worked_out(self) -> dict[object, Any]:
        """See `once_per_window`."""
        return {}

    def __str__(self) -> str:
        return f"{timestamp(self.start)}/{timestamp(self.end)}"


def once_per_window(function: Callable[Concatenate[Window, P], T]) -> Callable[Concatenate[Window, P], T]:
    """All of a run's assets ask the same of a window. A shared cache would mix up equal ones with other offsets."""

    @wraps(function)
    def remembered(window: Window, /, *arguments: P.args, **named: P.kwargs) -> T:
        if (key := (function, *arguments, *named.items())) not in (known := window.worked_out):
            known[key] = function(window, *arguments, **named)
        return known[key]  # type: ignore[no-any-return]

    return remembered


def midnight_of(moment: datetime) -> datetime:
    return moment.replace(hour=0, minute=0, second=0, microsecond=0)


def period_of(moment: datetime, unit: str) -> Window:
    """The hour, the day or the like that it falls in. Weeks begin on Monday."""
    length, start = UNITS[unit], midnight_of(moment)
    if months := length.years * 12 + length.months:
        start = start.replace(month=moment.month - (moment.month - 1) % months, day=1)
    elif unit == "week":
        start -= timedelta(days=moment.weekday())
    elif unit != "day":
        start = start.replace(hour=moment.hour, minute=moment.minute if unit == "minute" else 0)
    with suppress(OverflowError, ValueError):
        return Window(start, start + length)
    return Window.through(start, datetime.max.replace(tzinfo=start.tzinfo))


def _by_the_clock(start: datetime, stop: datetime, zone: tzinfo | None) -> Window:
    """The window between those times on the zone's clocks."""
    if not zone:
        return Window(start, stop)
    start, stop = (each.replace(tzinfo=zone).astimezone(UTC) for each in (start, stop))
    first, last = (timezone(each.astimezone(zone).utcoffset() or timedelta()) for each in (start, stop - TICK))
    return Window(start.astimezone(first), stop.astimezone(last))


def is_bare_date(text: str) -> bool:
    return 0 < len(text.strip()) <= len("2024-01-31")


def timestamp(moment: datetime) -> str:
    return moment.isoformat(timespec="microseconds").replace("+00:00", "Z")


def short_time(moment: datetime) -> str:
    """For people: without seconds that are zero, and without midnight."""
    return f"{moment:%F %T}".removesuffix(":00").removesuffix(" 00:00")


def parse_time(text: str, zone: tzinfo = UTC) -> datetime:
    """An ISO date or time; one without an offset is in that zone."""
    try:
        moment = datetime.fromisoformat(text.strip())
    except ValueError:
        raise ValueError(f"`{text}` is not a date like 2024-01-31 or a time like 2024-01-31T18:30:00.") from None
    return moment if moment.tzinfo else moment.replace(tzinfo=zone)


def parse_duration(value: object) -> float:
    """Seconds, from a number of them or from text like `1h30m`."""
    text = str(value).replace(" ", "")
    if re.fullmatch(r"\d+(\.\d+)?", text):
        return float(text)
    if not text or _AMOUNT.sub("", text):
        raise ValueError(f"`{value}` is not a duration like 90s, 1h30m or 2d.")
    return sum(float(amount) * _SECONDS[unit] for amount, unit in _AMOUNT.findall(text))


def parse_shift(text: str) -> relativedelta:
    """An interval modifier such as `-2h` or `1M`."""
    found = re.fullmatch(r"([+-]?)(?:(\d+)M|(\d\w*[a-z])|0?)", text.strip())
    if not found:
        raise ValueError(f"`{text}` is not an interval modifier like -2h, 1d or 1M.")
    sign = -1 if found[1] == "-" else 1
    microseconds = round(parse_duration(found[3] or 0) * 1e6)
    return relativedelta(months=sign * int(found[2] or 0), microseconds=sign * microseconds)
