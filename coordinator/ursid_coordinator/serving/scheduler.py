"""Queues a run for each interval of a schedule, when that interval has ended."""

import logging
import shlex
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import PurePath
from typing import Any

from ursid.errors import TransientError
from ursid.project.schedule import Schedule
from ursid.runs import RunRequest, new_run_id
from ursid.windows import Window
from ursid_coordinator.serving.clock import WatchedClock
from ursid_coordinator.serving.served_pipelines import ServedPipeline, problems_in, served_pipeline_of
from ursid_coordinator.store.pauses import Pause, Pauses, Scope, pause_over
from ursid_coordinator.store.queueing import QueuedRun
from ursid_coordinator.store.runs import RunStore
from ursid_coordinator.store.stored_runs import UNFINISHED, Status, StoredRun, Trigger
from ursid_coordinator.store.ticks import Ticks

# So that one pipeline's long history does not hold the others up.
_MOST_TICKS_AT_ONCE = 100
# The runs of a pipeline's variants lie among one another.
_RUNS_TO_SEARCH = 50

log = logging.getLogger("ursid.serve")


class Scheduler:
    def __init__(self, store: RunStore, flags: tuple[str, ...]) -> None:
        """A command needs those `flags` to use the server's connections."""
        self._store, self._flags = store, flags
        # By file, so that it outlasts a mistake in pipeline.yml and a change of schedule.
        self._watched_since: dict[str, datetime] = {}
        # When each was last seen paused. What ended before then is missed, as if no server had been up.
        self._paused_until: dict[Scope, datetime] = {}
        self._pauses, self._known_pauses = Pauses(store.database), set[Pause]()
        self._next_ticks: dict[tuple[str, str, Schedule | None], datetime] = {}
        self._said: dict[str, str] = {}
        self._clock = WatchedClock(store.database)

    def next_tick(self, served: ServedPipeline) -> datetime | None:
        return self._next_ticks.get(_key(served))

    def fire_due(self, pipelines: list[ServedPipeline]) -> None:
        now, went_back = self._clock.read()
        if went_back:
            self._next_ticks = {}
        files = {each.file for each in pipelines if not each.settings or each.settings.period}
        self._watched_since = {file: min(now, self._watched_since.get(file, now)) for file in files}
        pauses = self._look_at_pauses()
        paused = {each.scope for each in pipelines if pause_over(each.scope, pauses)}
        self._paused_until |= dict.fromkeys(paused, now)
        going = [each for each in pipelines if each.schedule and each.scope not in paused]
        self._next_ticks = {_key(each): self.next_tick(each) or now for each in going}
        for served in going:
            try:
                for _ in range(_MOST_TICKS_AT_ONCE):
                    if self._next_ticks[_key(served)] > now or not self._fire_next(served, pipelines, now):
                        break
            except TransientError:
                raise
            except Exception as error:
                self._say(served, f"its schedule cannot fire: {problems_in(error)[0]}")

    def _look_at_pauses(self) -> set[Pause]:
        before, self._known_pauses = self._known_pauses, set(self._pauses.all())
        for pause in self._known_pauses - before:
            log.info("%s is %s", pause.scope, pause)
        for pause in before - self._known_pauses:
            log.info("%s is resumed.", pause.scope)
        return self._known_pauses

    def _fire_next(self, served: ServedPipeline, pipelines: list[ServedPipeline], now: datetime) -> bool:
        assert served.schedule
        ticks, latest = self._clock.ticks_of(served, now)
        fired_to = latest or self._take_over_from_former_name(served, pipelines)
        since = self._watched_since[served.file]
        window = served.schedule.next_interval(
            fired_to, max(since, min(now, self._paused_until.get(served.scope, since)))
        )
        self._next_ticks[_key(served)] = window.stop
        if window.stop > now or (served.schedule.catchup and self._holds_backlog(served)):
            return False
        missed = self._missed(served, fired_to, window.start) if fired_to and fired_to < window.start else ""
        # What a wrong clock has entered in the ledger must not pass for this interval's rows.
        run = _run_for(served, window, now, again=ticks.has_fired_too_soon(window))
        if (fired := ticks.fire(window.stop, latest, run, missed)) and missed:
            log.warning("%s: %s", served.id, missed)
        return fired

    def _scheduled_runs(self, served: ServedPipeline, limit: int | None = None, **narrowed: Any) -> list[StoredRun]:
        found = self._store.latest(limit, scheduled=True, environment=served.environment, **narrowed)
        return [each for each in found if each.request.variant == served.variant]

    def _holds_backlog(self, served: ServedPipeline) -> bool:
        """With `catchup` nothing is lost by waiting, so years of intervals neither crowd the queue nor all fail."""
        assert served.settings
        unfinished = self._scheduled_runs(served, pipelines=[served.name], statuses=(*UNFINISHED, Status.ABANDONED))
        if len(unfinished) >= served.settings.concurrency:
            return True
        last = self._scheduled_runs(served, _RUNS_TO_SEARCH, pipelines=[served.name])[:1] if served.is_broken else []
        return any(each.status is Status.FAILED for each in last)

    def _take_over_from_former_name(self, served: ServedPipeline, pipelines: list[ServedPipeline]) -> datetime | None:
        """Returns its latest tick under that name. A pause goes with it."""
        for run in self._scheduled_runs(served, _RUNS_TO_SEARCH, pipeline_file=served.file)[:1]:
            # Another project that shares the store can have a pipeline at the same path.
            is_the_same = served.pipeline and not served.pipeline.by_name.keys().isdisjoint(run.assets)
            if is_the_same and not served_pipeline_of(run, pipelines):
                if pause := pause_over(run.scope, self._known_pauses):
                    self._pauses.pause(replace(pause.scope, pipeline=served.name), pause.by, pause.reason)
                    self._pauses.resume(pause.scope)
                return Ticks(self._store.database, run.pipeline, served.variant, served.environment).latest()
        return None

    def _missed(self, served: ServedPipeline, start: datetime, stop: datetime) -> str:
        command = ["ursid", "backfill", str(PurePath(served.file).parent), "--start-date", _as_flag(start)]
        command += ["--end-date", _as_flag(stop), "--environment", served.environment, "--needed"]
        command += [*(["--variant", served.variant] if served.variant else []), *self._flags]
        remedy = f"To run them, in the project's folder: {shlex.join(command)}"
        return f"Earlier intervals were missed, and `catchup` is off. {remedy}"

    def _say(self, served: ServedPipeline, text: str) -> None:
        if self._said.get(served.id) != text:
            self._said[served.id] = text
            log.warning("%s: %s", served.id, text)


def _as_flag(moment: datetime) -> str:
    return f"{moment.astimezone(UTC):%FT%T}Z"


def _key(served: ServedPipeline) -> tuple[str, str, Schedule | None]:
    return served.id, served.environment, served.schedule


def _run_for(served: ServedPipeline, window: Window, now: datetime, *, again: bool) -> QueuedRun:
    assert served.workspace and served.schedule
    request = RunRequest(
        created_at=now,
        window=window,
        environment=served.environment,
        variant=served.variant,
        apply_interval_modifiers=True,
        again=again,
        timezone=served.schedule.zone.key,
    )
    prefix = served.workspace.config.environment(served.environment).schema_prefix
    assets = served.pipeline.by_name if served.pipeline else ()
    return QueuedRun(
        new_run_id(request), 1, served.name, served.file, request, prefix, assets, Trigger.SCHEDULE, "the schedule"
    )
