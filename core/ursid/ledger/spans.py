"""Stretches of time as seconds since 1970, which sort and compare far faster than windows do."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime, timedelta, tzinfo
from operator import attrgetter
from typing import NamedTuple, Protocol
from zoneinfo import ZoneInfo

from ursid.errors import first_few
from ursid.windows import Window, midnight_of, once_per_window, short_time

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
# A few days inside what a datetime can hold, in any zone.
BEGINNING, END = datetime(1, 1, 5, tzinfo=UTC).timestamp(), datetime(9999, 12, 25, tzinfo=UTC).timestamp()
_START, _STOP = attrgetter("start"), attrgetter("stop")


class Spanning(Protocol):
    @property
    def start(self) -> float: ...

    @property
    def stop(self) -> float: ...


class Span(NamedTuple):
    """Half-open, as a window is."""

    start: float
    stop: float

    @staticmethod
    @once_per_window
    def of(window: Window) -> "Span":
        """People end a day at 23:59:59, or at the next midnight. Either meets the next day, with no gap or overlap."""
        start, stop = (min(max(BEGINNING, each.timestamp()), END) for each in (window.start, window.stop))
        minute = round(stop / 60) * 60
        return Span(start, float(minute) if abs(stop - minute) < 1 and minute > start else stop)

    @classmethod
    def of_the_first_release(cls, window: Window) -> "Span":
        """It recorded the run's window. One that ends at a midnight gave that day to the assets that use dates."""
        span = cls.of(window)
        return span._replace(stop=min(window.stop.timestamp(), END)) if window.end == midnight_of(window.end) else span

    @property
    def window(self) -> Window:
        return Window(moment_of(self.start), moment_of(self.stop))

    def in_words(self, zone: tzinfo) -> str:
        """Whole days are named by the first and the last of them. Outside UTC, a time is given with its zone."""
        start, stop = (moment_of(each).astimezone(zone) for each in self)
        first, last, clock = short_time(start), short_time(stop), "" if str(zone) == "UTC" else f" {stop:%Z}"
        if stop == midnight_of(stop) and (start == midnight_of(start) or self.start == BEGINNING):
            last, clock = f"{stop - timedelta(days=1):%F}", ""
        if self.start == BEGINNING:
            return f"up to {last}{clock}"
        return (first if first == last else f"{first} to {last}") + clock


ALL_TIME = Span(BEGINNING, END)


def moment_of(seconds: float) -> datetime:
    return _EPOCH + timedelta(seconds=seconds)


def as_json(span: Spanning) -> dict[str, str]:
    return {"start": moment_of(span.start).isoformat(), "end": moment_of(span.stop).isoformat()}


def overlap(one: Spanning, other: Spanning) -> bool:
    return one.start < other.stop and other.start < one.stop


def places_touching(ordered: Sequence[Spanning], span: Spanning) -> range:
    """Where those that overlap it stand, in a list whose starts and stops both ascend."""
    return range(bisect_right(ordered, span.start, key=_STOP), bisect_left(ordered, span.stop, key=_START))


def joined(spans: Iterable[Spanning]) -> list[Span]:
    """In order, with those that meet or overlap made one."""
    found: list[Span] = []
    for each in sorted(spans, key=_START):
        if found and each.start <= found[-1].stop:
            found[-1] = Span(found[-1].start, max(found[-1].stop, each.stop))
        else:
            found.append(Span(each.start, each.stop))
    return found


def in_words(spans: Iterable[Spanning], zone: tzinfo, most: int = 3) -> str:
    return first_few([each.in_words(zone) for each in joined(spans)], most)


def same_on_the_clock(seconds: float, old_zone: str, new_zone: str) -> float:
    """When the new zone's clock shows what the old one's did then."""
    if not BEGINNING < seconds < END:
        return seconds
    return moment_of(seconds).astimezone(ZoneInfo(old_zone)).replace(tzinfo=ZoneInfo(new_zone), fold=0).timestamp()
