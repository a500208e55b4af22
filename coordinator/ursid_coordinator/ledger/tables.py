"""An asset as the ledger knows it: which span of its table each window builds."""

import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property

from ursid.analysis.window_use import WINDOW_NAMES
from ursid.asset_in_run import AssetInRun, has_modifiers
from ursid.errors import UrsidError
from ursid.ledger.entries import Entry, Mark
from ursid.ledger.spans import ALL_TIME, BEGINNING, Span
from ursid.project.asset import Kind, Strategy
from ursid.windows import Window, midnight_of, once_per_window
from ursid_coordinator.ledger.days import Days
from ursid_coordinator.ledger.traits import Shape, Traits

_STOPS_BEFORE_THE_END = re.compile(r"<(?!=)[\w\s(']*\{\{-?\s*end_date")


@once_per_window
def _touched(window: Window, days: Days, is_tiled: bool) -> Window:
    return days.touched(window, is_tiled=is_tiled)


@dataclass(frozen=True, eq=False)
class TrackedTable(Traits):
    @cached_property
    def uses_only_dates(self) -> bool:
        used = self._names & WINDOW_NAMES
        by_time = self._strategy is Strategy.TIME_INTERVAL or self.asset.kind is Kind.INGESTR
        return bool(used) and not by_time and all(each.endswith(("_date", "_nodash")) for each in used)

    @cached_property
    def _clock(self) -> str:
        """The pipeline's zone, if the asset's rows go by that zone's dates or times and not by instants."""
        by_time = self.uses("_datetime") and self.run.request.timezone == self.zone.key
        return self.zone.key if self.shape is Shape.WINDOWS and (self.uses_only_dates or by_time) else ""

    def uses(self, form: str) -> bool:
        return f"start{form}" in self._names or f"end{form}" in self._names

    @cached_property
    def _days(self) -> Days:
        return Days.of(self.run.pipeline.settings.default_partition)

    def _whole_days(self, window: Window) -> Window:
        stops_short = window.start.date() < window.end.date() and _STOPS_BEFORE_THE_END.search(self.asset.origin.sql)
        if stops_short and window.end == midnight_of(window.end):
            window = Window(window.start, window.end)
        return _touched(window, self._days, self.run.request.is_backfill)

    def _seen(self, window: Window) -> Window:
        # Otherwise its step fails with that error.
        with suppress(UrsidError):
            asset_run = AssetInRun(self.run, self.asset, window)
            return self._whole_days(asset_run.asked_window) if self.uses_only_dates else asset_run.window
        return window

    def as_built(self, entry: Entry) -> Entry | None:
        """A write, in the terms of today's windows."""
        return entry.on_the_clock_of(self.zone.key) if entry.writer else self._as_the_first_release_built(entry)

    def _as_the_first_release_built(self, entry: Entry) -> Entry | None:
        """That recorded the run's window, whatever the asset made of it."""
        window = Span(round(entry.start, 3), entry.stop).window
        if self._any.replaces_whole_days and not self.uses_only_dates:
            window = window.whole_days()
        elif self.uses_only_dates and not self._days.is_edge(window.stop):
            # The zone of whole days is lost, so they go to the nearest dates.
            shift = timedelta(hours=12 if window.start.time() == window.stop.time() else 0)
            window = self._days.touched(Window(window.start + shift, window.stop + shift), is_tiled=False)
        start, stop = Span.of(window)
        if entry.unended_from and self._ends_as_it_is_built:
            stop = min(stop, entry.unended_from)
        return entry._replace(start=start, stop=stop) if start < stop else None

    @property
    def _ends_as_it_is_built(self) -> bool:
        """A span of these that reached into the future would keep the schedule from building that."""
        return self.only_adds or self.shape is not Shape.WINDOWS

    @cached_property
    def _is_moved(self) -> bool:
        """Whether its modifiers leave out a part of the run's window."""
        if not (has_modifiers(self.asset) and self.run.request.apply_interval_modifiers):
            return False
        with suppress(UrsidError):
            seen = AssetInRun(self.run, self.asset, window := self.run.request.windows()[0]).window
            return window.start < seen.start or seen.stop < window.stop
        return False

    @cached_property
    def is_shifted(self) -> bool:
        """Whether its duties are other than the run's windows."""
        windows = self.run.request.windows()
        return self._is_moved or any(self.duty(each) != Span.of(each) for each in (*windows[:2], windows[-1]))

    def _moved(self, window: Window) -> Window:
        with suppress(UrsidError, OverflowError):
            return AssetInRun(self.run, self.asset, window).moved_window() if self._is_moved else window
        return window

    def duty(self, window: Window) -> Span:
        """The span that this window, and no other, is there to build. A look back or ahead is not part of it."""
        by_dates = self.uses_only_dates and self.shape is Shape.WINDOWS
        return Span.of(self._days.placed(self._moved(window)) if by_dates else self._moved(window))

    def duty_over(self, span: Span) -> Span:
        """What a backfill of that span is there to build."""
        if not (self.uses_only_dates or self._is_moved):
            return span
        first, last = self._days.ends_of(span.window, self.run.request.timezone)
        return Span(self.duty(first).start, self.duty(last).stop)

    def span(self, window: Window, now: float) -> Span:
        """What its step in that window builds."""
        span = self._full_span(window, now)
        return Span(span.start, now) if self._ends_as_it_is_built and span.start < now < span.stop else span

    def _full_span(self, window: Window, now: float) -> Span:
        if self.is_refreshed or self.grows_with_time:
            seen = Span.of(self._seen(window))
            # A template that asks whether it is a full refresh may then select everything.
            is_bounded = self._any.history_start and not (self.only_adds and "full_refresh" in self._names)
            return seen if is_bounded and self.shape is Shape.WINDOWS else Span(BEGINNING, seen.stop)
        if self.shape is Shape.WHOLE and not self.counts_each_run:
            return Span(BEGINNING, Span.of(window).stop)
        if self.shape is Shape.ONE_WINDOW:
            return Span.of(self._any.window if self._any.rebuilds and self._any.history_start else window)
        if not self.only_adds:
            return Span.of(self._seen(window))
        # Spans that reached into the next window would keep that from being appended.
        if self.uses_only_dates and (days := Span.of(self._whole_days(self._moved(window)))).stop <= now:
            return days
        return self.duty(window)

    def draft(self, window: Window, now: float) -> Entry:
        """The entry of its step in that window, as far as can be told beforehand."""
        (start, stop), run, code = self.span(window, now), self.run, self.fingerprint
        return Entry(Mark.UNCHECKED, start, stop, now, now, run.id, run.epoch, self.writer, code, clock=self._clock)

    def verdict(self, window: Window, now: float, *, passed: bool) -> Entry:
        span = self.span(window, now) if self.shape is Shape.WINDOWS else ALL_TIME
        mark = Mark.CHECKS_PASSED if passed else Mark.CHECKS_FAILED
        return Entry(mark, *span, now, now, self.run.id, self.run.epoch, self.writer, clock=self._clock)
