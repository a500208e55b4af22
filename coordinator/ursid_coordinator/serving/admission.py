"""Which of the runs that are queued, or have lost their coordinator, a server takes up now."""

import logging
import time
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import suppress

from ursid_coordinator.runtime import Runtime
from ursid_coordinator.serving.served_pipelines import ServedPipeline, is_meant_for, served_pipeline_of
from ursid_coordinator.store.claims import Claim
from ursid_coordinator.store.pauses import Pauses, pause_over
from ursid_coordinator.store.queueing import TakenOver
from ursid_coordinator.store.runs import RunStore
from ursid_coordinator.store.series import unmet_run
from ursid_coordinator.store.stored_runs import Status, StoredRun, Trigger

# Runs that were asked for may share no asset with those that are going, so a few more of them get to try.
_SPARE_PLACES = 4
_SERVER = "the server"
_TOO_OLD = "the receipts of its commits may be gone"

log = logging.getLogger("ursid.serve")


class Admission:
    def __init__(self, store: RunStore, runtime: Runtime) -> None:
        self._store, self._runtime = store, runtime
        self._passed_over: set[tuple[str, int]] = set()
        self._last_look = time.monotonic()
        self._adopts_from = self._last_look + 2 * runtime.settings.heartbeat_seconds

    def admitted(self, pipelines: list[ServedPipeline]) -> Iterator[tuple[StoredRun, ServedPipeline]]:
        """The oldest first."""
        places = Counter[tuple[str, str, bool]]()
        unfinished = {run.id: run for run in reversed(self._unfinished())}
        pauses = Pauses(self._store.database).all() if unfinished else []
        for run in unfinished.values():
            if run.status is Status.PAUSED or (run.is_unbegun_tick and pause_over(run.scope, pauses)):
                continue
            is_free, is_scheduled = run.status in (Status.QUEUED, Status.ABANDONED), run.trigger is Trigger.SCHEDULE
            served = served_pipeline_of(run, pipelines)
            if not (served and served.settings) or (is_scheduled and run.request.environment != served.environment):
                continue
            if is_free and not run.is_served and not self._may_adopt(run, served):
                continue
            if run.status is Status.QUEUED and not run.cancel_requested and self._is_held_back(run, unfinished):
                continue
            line = (served.id, run.request.environment, is_scheduled)
            places[line] += 1
            has_place = places[line] <= served.settings.concurrency + (0 if is_scheduled else _SPARE_PLACES)
            if not is_free or (run.status is Status.ABANDONED and time.monotonic() < self._adopts_from):
                continue
            if run.cancel_requested:
                self._store.cancel(run.id, _SERVER)
            elif has_place and self._may_go_on(run):
                yield run, served

    def _unfinished(self) -> list[StoredRun]:
        found = self._store.unfinished()
        now, lease = time.monotonic(), self._runtime.settings.lease_seconds
        # While the store was away, a healthy coordinator could not be heard either.
        if now - self._last_look > lease / 2:
            self._adopts_from = now + lease
        self._last_look = now
        return found

    def _is_held_back(self, run: StoredRun, unfinished: Collection[str]) -> bool:
        """Whether it was queued behind a run that has yet to succeed. If that one has ended, this one is cancelled."""
        if not (unmet := unmet_run(self._store, run, unfinished)):
            return False
        other, may_succeed = unmet
        if not may_succeed:
            self._cancel(run, f"it comes after {other}, which did not succeed")
        return True

    def _may_adopt(self, run: StoredRun, served: ServedPipeline) -> bool:
        if (run.id, run.epoch) in self._passed_over:
            return False
        if reason := self._reason_to_leave(run, served):
            self._passed_over.add((run.id, run.epoch))
            log.warning("%s %s is left for `--continue`: %s.", run.pipeline, run.id, reason)
        return not reason

    def _reason_to_leave(self, run: StoredRun, served: ServedPipeline) -> str:
        """For a run that a command was driving."""
        assert served.workspace and run.destination
        if run.is_too_old:
            return _TOO_OLD
        if not is_meant_for(run, served, self._runtime):
            return "it ran with other connections than this server has"
        if (
            run.destination.location
            != self._runtime.destination(served.workspace.config, run.request.environment).location
        ):
            return f"it ran at {run.destination.location}"
        return ""

    def _may_go_on(self, run: StoredRun) -> bool:
        """Cancels a run that nobody has just asked for, if it is too late for it."""
        if not (run.has_been_taken_up and run.is_too_old):
            return True
        self._cancel(run, _TOO_OLD)
        return False

    def _cancel(self, run: StoredRun, reason: str) -> None:
        with suppress(TakenOver):
            claim = Claim.by_a_server(run, self._store.database, self._runtime.settings)
            claim.mark_cancelled(_SERVER)
            claim.say(f"The server does not go on with it: {reason}.")
            claim.finish(Status.QUEUED)
            self._store.cancel(run.id, _SERVER)
            log.warning("%s %s is cancelled: %s.", run.pipeline, run.id, reason)
