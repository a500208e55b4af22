"""Orders a run for each interval of a schedule, when that interval has ended."""

import logging
import shlex
from datetime import UTC, datetime
from pathlib import PurePath

from sqlalchemy import ColumnElement

from ursid.errors import TransientError
from ursid.project.schedule import Schedule
from ursid.runs import RunRequest, new_run_id
from ursid.windows import Window
from ursid_coordinator.serving.catalog import Entry, entry_of, problems_in
from ursid_coordinator.serving.clock import WatchedClock
from ursid_coordinator.serving.coverage import covering_run
from ursid_coordinator.store.orders import Order
from ursid_coordinator.store.runs import UNFINISHED, RunStore, Status, StoredRun, Trigger
from ursid_coordinator.store.schema import runs
from ursid_coordinator.store.ticks import Ticks
from ursid_coordinator.venue import Venue

# So that one pipeline's long history does not hold the others up.
_MOST_TICKS_AT_ONCE = 100
# The runs of a pipeline's variants lie among one another.
_RUNS_TO_SEARCH = 50

log = logging.getLogger("ursid.serve")


class Scheduler:
    def __init__(self, store: RunStore, venue: Venue, flags: tuple[str, ...]) -> None:
        """A command needs those `flags` to use the server's connections."""
        self._store, self._venue, self._flags = store, venue, flags
        # By file, so that it outlasts a mistake in pipeline.yml and a change of schedule.
        self._watched_since: dict[str, datetime] = {}
        self._next_ticks: dict[tuple[str, str, Schedule | None], datetime] = {}
        self._said: dict[str, str] = {}
        self._clock = WatchedClock(store.database)

    def next_tick(self, entry: Entry) -> datetime | None:
        return self._next_ticks.get(_key(entry))

    def fire_due(self, entries: list[Entry]) -> None:
        now, went_back = self._clock.read()
        if went_back:
            self._next_ticks = {}
        files = {each.file for each in entries if not each.settings or each.settings.period}
        self._watched_since = {file: min(now, self._watched_since.get(file, now)) for file in files}
        self._next_ticks = {_key(each): self.next_tick(each) or now for each in entries if each.schedule}
        for entry in (each for each in entries if each.schedule):
            try:
                for _ in range(_MOST_TICKS_AT_ONCE):
                    if self._next_ticks[_key(entry)] > now or not self._fire_next(entry, entries, now):
                        break
            except TransientError:
                raise
            except Exception as error:
                self._say(entry, f"its schedule cannot fire: {problems_in(error)[0]}")

    def _fire_next(self, entry: Entry, entries: list[Entry], now: datetime) -> bool:
        assert entry.schedule
        ticks, latest = self._clock.ticks_of(entry, now)
        fired_to = latest or self._latest_under_former_name(entry, entries)
        window = entry.schedule.next_interval(fired_to, self._watched_since[entry.file])
        self._next_ticks[_key(entry)] = window.stop
        if window.stop > now or (entry.schedule.catchup and self._holds_backlog(entry)):
            return False
        if other := covering_run(self._store, self._venue, entry, entry.environment, window, window.stop.timestamp()):
            if other.alive:
                return False
            rest = "" if other.status is Status.SUCCEEDED else f" It is {other.status}, so continue it."
            self._say(entry, f"the intervals that {other.id} has covered are not run again.{rest}")
            return ticks.fire(window.stop, latest, other.id)
        missed = self._missed(entry, fired_to, window.start) if fired_to and fired_to < window.start else ""
        if (fired := ticks.fire(window.stop, latest, _order(entry, window, now), missed)) and missed:
            log.warning("%s: %s", entry.id, missed)
        return fired

    def _scheduled_runs(
        self, entry: Entry, *conditions: ColumnElement[bool], limit: int | None = None
    ) -> list[StoredRun]:
        found = self._store.where(
            runs.c.trigger == Trigger.SCHEDULE, runs.c.environment == entry.environment, *conditions, limit=limit
        )
        return [each for each in found if each.request.variant == entry.variant]

    def _holds_backlog(self, entry: Entry) -> bool:
        """With `catchup` nothing is lost by waiting, so years of intervals neither crowd the queue nor all fail."""
        assert entry.settings
        own = runs.c.pipeline == entry.name
        if len(self._scheduled_runs(entry, own, runs.c.status.in_(UNFINISHED))) >= entry.settings.concurrency:
            return True
        last = self._scheduled_runs(entry, own, limit=_RUNS_TO_SEARCH)[:1] if entry.is_broken else []
        return any(each.status is Status.FAILED for each in last)

    def _latest_under_former_name(self, entry: Entry, entries: list[Entry]) -> datetime | None:
        for run in self._scheduled_runs(entry, runs.c.pipeline_file == entry.file, limit=_RUNS_TO_SEARCH)[:1]:
            # Another project that shares the store can have a pipeline at the same path.
            is_the_same = entry.pipeline and not entry.pipeline.by_name.keys().isdisjoint(run.assets)
            if is_the_same and not entry_of(run, entries):
                return Ticks(self._store.database, run.pipeline, entry.variant, entry.environment).latest()
        return None

    def _missed(self, entry: Entry, start: datetime, stop: datetime) -> str:
        command = ["ursid", "backfill", str(PurePath(entry.file).parent), "--start-date", _as_flag(start)]
        command += ["--end-date", _as_flag(stop), "--environment", entry.environment, "--apply-interval-modifiers"]
        command += [*(["--variant", entry.variant] if entry.variant else []), *self._flags]
        remedy = f"To run them, in the project's folder: {shlex.join(command)}"
        return f"Earlier intervals were missed, and `catchup` is off. {remedy}"

    def _say(self, entry: Entry, text: str) -> None:
        if self._said.get(entry.id) != text:
            self._said[entry.id] = text
            log.warning("%s: %s", entry.id, text)


def _as_flag(moment: datetime) -> str:
    return f"{moment.astimezone(UTC):%FT%T}Z"


def _key(entry: Entry) -> tuple[str, str, Schedule | None]:
    return entry.id, entry.environment, entry.schedule


def _order(entry: Entry, window: Window, now: datetime) -> Order:
    assert entry.workspace and entry.schedule
    request = RunRequest(
        created_at=now,
        window=window,
        environment=entry.environment,
        variant=entry.variant,
        apply_interval_modifiers=True,
        timezone=entry.schedule.zone.key,
    )
    prefix = entry.workspace.config.environment(entry.environment).schema_prefix
    assets = entry.pipeline.by_name if entry.pipeline else ()
    return Order(new_run_id(request), 1, entry.name, entry.file, request, prefix, assets, Trigger.SCHEDULE)
