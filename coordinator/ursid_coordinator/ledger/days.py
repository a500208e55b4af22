"""Where in time the dates lie that an asset is given.

To an asset that uses only dates, 2024-03-01 is the same whichever zone or hour its run began in. So each date stands
for the day that the pipeline's schedule begins on it, and runs by hand agree with ticks.
"""

from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from itertools import islice
from typing import Self
from zoneinfo import ZoneInfo

from ursid.partitions import Period, local_window
from ursid.windows import TICK, Window, midnight_of

_EDGES_COMPARED = 8


@dataclass(frozen=True, eq=False)
class Days:
    period: Period | None = None
    zone: ZoneInfo = field(default_factory=lambda: ZoneInfo("UTC"))
    # From midnight to when the schedule's days begin.
    offset: timedelta = timedelta()

    @classmethod
    @lru_cache(64)
    def of(cls, schedule: str) -> Self:
        with suppress(ValueError, OverflowError, StopIteration):
            period = Period.parse(schedule)
            edges = islice(period.edges_from(datetime.now(UTC), zone := period.zone()), _EDGES_COMPARED)
            first, *others = {(each := _on_the_clock(edge.astimezone(zone))) - midnight_of(each) for edge in edges}
            return cls(period, zone, timedelta() if others else first)
        return cls()

    def placed(self, window: Window) -> Window:
        """One that is a whole number of days long is the days from its start's date on."""
        start, stop = _on_the_clock(window.start), _on_the_clock(_to_the_minute(window).stop)
        if start.time() == stop.time():
            start, stop = midnight_of(start), midnight_of(stop)
        with suppress(OverflowError):
            return Window(*((each + self.offset).replace(tzinfo=self.zone).astimezone(UTC) for each in (start, stop)))
        return window

    def touched(self, window: Window, *, is_tiled: bool) -> Window:
        """All of each day. One of a row of windows that runs into a day leaves the rest of that to the next."""
        if window.start.time() == (window := _to_the_minute(window)).stop.time():
            return self.placed(window)
        days = window.whole_days()
        if window.start.date() < window.end.date() and (is_tiled or self.is_edge(window.stop)):
            days = Window(days.start, window.stop)
        return self.placed(days)

    def ends_of(self, span: Window, zone_name: str) -> tuple[Window, Window]:
        """The first and the last window that a backfill would cut it into."""
        with suppress(ValueError, OverflowError, StopIteration):
            period = self.period or Period("daily")
            zone = period.zone(zone_name)
            second = next(islice(period.edges_from(span.start, zone), 1, None))
            last = max(span.start, period.last_edge(span.stop - TICK, zone))
            return local_window(span.start, min(second, span.stop), zone), local_window(last, span.stop, zone)
        return span, span

    def is_edge(self, moment: datetime) -> bool:
        with suppress(ValueError, OverflowError, StopIteration):
            return bool(self.period and self.period.last_edge(moment, self.zone) == moment)
        return False


def _to_the_minute(window: Window) -> Window:
    """An end at :59 seconds means all of that minute."""
    stop = window.stop
    with suppress(OverflowError):
        return (
            Window(window.start, stop.replace(microsecond=0) + timedelta(seconds=1))
            if stop.second == 59 and stop.microsecond
            else window
        )
    return window


def _on_the_clock(moment: datetime) -> datetime:
    return moment.replace(tzinfo=None)
