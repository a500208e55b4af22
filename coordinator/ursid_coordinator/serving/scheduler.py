"""Orders a run for each interval of a schedule, when that interval has ended."""

import logging
from dataclasses import dataclass
from datetime import UTC, datetime

from sqlalchemy import ColumnElement

from ursid.project.operation import Schedule
from ursid.project.selection import Selection
from ursid.runs import RunRequest, new_run_id
from ursid.windows import Window
from ursid_coordinator.serving.catalog import Entry
from ursid_coordinator.store.orders import Order
from ursid_coordinator.store.runs import UNFINISHED, RunStore, Status, StoredRun, Trigger
from ursid_coordinator.store.schema import runs
from ursid_coordinator.store.ticks import Ticks

# So that one pipeline's long history does not hold the others up.
_MOST_TICKS_AT_ONCE = 100

log = logging.getLogger("ursid.serve")


@dataclass
class _Watch:
    since: datetime
    next_tick: datetime


class Scheduler:
    def __init__(self, store: RunStore) -> None:
        self._store = store
        self._watches: dict[tuple[str, str, Schedule], _Watch] = {}

    def next_tick(self, entry: Entry) -> datetime | None:
        watch = entry.schedule and self._watches.get((entry.id, entry.environment, entry.schedule))
        return watch.next_tick if watch else None

    def fire_due(self, entries: list[Entry]) -> None:
        now = datetime.fromtimestamp(self._store.database.clock(), UTC)
        scheduled = {(each.id, each.environment, each.schedule): each for each in entries if each.schedule}
        self._watches = {key: self._watches.get(key) or _Watch(now, now) for key in scheduled}
        for key, entry in scheduled.items():
            for _ in range(_MOST_TICKS_AT_ONCE):
                if self._watches[key].next_tick > now or not self._fire_next(entry, self._watches[key], now):
                    break

    def _fire_next(self, entry: Entry, watch: _Watch, now: datetime) -> bool:
        assert entry.schedule and entry.settings
        ticks = Ticks(self._store.database, entry.name, entry.variant, entry.environment)
        window = entry.schedule.next_interval(latest := ticks.latest(), watch.since)
        watch.next_tick = window.stop
        # With `catchup` nothing is lost by waiting, and years of intervals need not crowd the list of runs.
        if window.stop > now or (entry.schedule.catchup and self._unfinished(entry) >= entry.settings.concurrency):
            return False
        if covering := self._covering(entry, window):
            return ticks.fire(window.stop, latest, covering.id)
        notice = ""
        if latest and latest < window.start:
            dates = f"--start-date {latest:%FT%T} --end-date {window.start:%FT%T}"
            notice = f"Earlier intervals were missed, and `catchup` is off. To run them: ursid backfill {dates}"
        if (fired := ticks.fire(window.stop, latest, _order(entry, window, now), notice)) and notice:
            log.warning("%s: %s", entry.id, notice)
        return fired

    def _runs(self, entry: Entry, *conditions: ColumnElement[bool]) -> list[StoredRun]:
        found = self._store.where(runs.c.pipeline == entry.name, runs.c.environment == entry.environment, *conditions)
        return [each for each in found if each.request.variant == entry.variant]

    def _unfinished(self, entry: Entry) -> int:
        return len(self._runs(entry, runs.c.trigger == Trigger.SCHEDULE, runs.c.status.in_(UNFINISHED)))

    def _covering(self, entry: Entry, window: Window) -> StoredRun | None:
        """A run by hand of the whole pipeline over the finished interval. Running that again could double its rows."""
        by_hand = (runs.c.trigger != Trigger.SCHEDULE, runs.c.begun_at >= window.stop.timestamp())
        for run in self._runs(entry, *by_hand, runs.c.status.in_([Status.SUCCEEDED, *UNFINISHED])):
            request = run.request
            is_whole = request.selection == Selection() and "main" in request.parts and not request.overrides
            if (
                is_whole
                and request.window.start <= window.start
                and window.stop <= min(request.window.stop, request.created_at)
            ):
                return run
        return None


def _order(entry: Entry, window: Window, now: datetime) -> Order:
    assert entry.workspace
    request = RunRequest(
        created_at=now,
        window=window,
        start_was_given=True,
        environment=entry.environment,
        variant=entry.variant,
        apply_interval_modifiers=True,
    )
    prefix = entry.workspace.config.environment(entry.environment).schema_prefix
    assets = entry.pipeline.by_name if entry.pipeline else ()
    return Order(new_run_id(request), 1, entry.name, entry.file, request, prefix, assets, Trigger.SCHEDULE)
