"""The server's round: ticks, runs, deadlines, notifications. Other processes reach it only through the run store."""

import logging
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from queue import Empty, SimpleQueue

from ursid.backends.choosing import chosen_backend
from ursid.errors import Problem, UrsidError, errors_in
from ursid_coordinator.runtime import Runtime
from ursid_coordinator.serving.admission import Admission
from ursid_coordinator.serving.comparing import Comparer
from ursid_coordinator.serving.confirming import Confirmer
from ursid_coordinator.serving.inventory import Inventories
from ursid_coordinator.serving.late_news import LateNews
from ursid_coordinator.serving.messages import Links
from ursid_coordinator.serving.notifications import Notifier
from ursid_coordinator.serving.presence import Presence
from ursid_coordinator.serving.scheduler import Scheduler
from ursid_coordinator.serving.sending import Couriers
from ursid_coordinator.serving.served_pipelines import ServedPipelines
from ursid_coordinator.serving.supervisor import RunSupervisor
from ursid_coordinator.serving.watched import WatchList
from ursid_coordinator.serving.watching import Watcher
from ursid_coordinator.store.alerts import Watches
from ursid_coordinator.store.pauses import Scope
from ursid_coordinator.store.runs import RunStore
from ursid_coordinator.store.stored_runs import DAY

DRAIN_SECONDS = 20
_ROUND_SECONDS = 0.25
_STUCK_SECONDS = 120

log = logging.getLogger("ursid.serve")


class Server:
    def __init__(
        self, pipelines: ServedPipelines, store: RunStore, runtime: Runtime, url: str, *, schedules: bool
    ) -> None:
        backend = chosen_backend()
        files = {
            "--config-file": pipelines.config_file,
            "--env-file": runtime.env_file,
            "--secrets-backend": backend and backend.name,
        }
        flags = tuple(word for flag, file in files.items() if file for word in (flag, str(file)))
        self.pipelines, self.runtime, self.scheduler = pipelines, runtime, Scheduler(store, flags)
        self._admission = Admission(store, runtime)
        self._presence, self._schedules = Presence(pipelines, store.database, runtime, url), schedules
        self._alarm: SimpleQueue[None] = SimpleQueue()
        self._supervisor = RunSupervisor(pipelines, store, runtime, self.wake)
        self._comparer = Comparer(pipelines, store.database, runtime.settings)
        self.couriers, links = Couriers(), Links(url)
        self._notifier = Notifier(pipelines, store, self.couriers, links)
        self._last_round = time.monotonic()
        self._stop_by: float | None = None
        self.inventories = Inventories(pipelines)
        self.confirmer = Confirmer(self.inventories, runtime, store.database, lambda: self._stop_by is not None)
        watched = WatchList(pipelines, self.inventories, store.database)
        news = LateNews(Watches(store.database), self.couriers, links)
        self._watcher = Watcher(watched, store, self.confirmer, news, self._leads)
        # What has been said to be wrong, so that it is said once.
        self._troubles: dict[str, str] = {}
        self._errors: dict[str, list[Problem]] = {}

    @property
    def is_healthy(self) -> bool:
        """An outage of the store or of Redis does not count, since a restart would not mend it."""
        return time.monotonic() - self._last_round < _STUCK_SECONDS

    def wake(self) -> None:
        self._alarm.put(None)

    def stop(self, seconds: float = DRAIN_SECONDS) -> None:
        """Safe to call from a signal handler. Running steps get that long, and their runs go to the next server."""
        self._stop_by = min(time.monotonic() + seconds, self._stop_by or float("inf"))
        self.wake()

    def open(self) -> None:
        self._look_at_project()
        self._presence.announce()

    def serve(self, clean: Callable[[], None]) -> None:
        threading.Thread(target=self._repeat, args=[self._look_at_project, 1], name="pipelines", daemon=True).start()
        threading.Thread(target=self._repeat, args=[clean, DAY], name="clean", daemon=True).start()
        threading.Thread(target=self._repeat, args=[self.confirmer.confirm_due, 5], name="ledger", daemon=True).start()
        threading.Thread(
            target=self._repeat, args=[self._watcher.look_at_deadlines, 1], name="late", daemon=True
        ).start()
        scheduling = [self._fire_due] if self._schedules else []
        while self._stop_by is None:
            self._round(self._presence.announce, *scheduling, self._take_up, self._compare, self._notifier.send_due)
        self._supervisor.hand_over(max(0, self._stop_by - time.monotonic()))
        if self._supervisor.busy:
            log.info("Waiting up to %d s for running steps. Ask again to stop them now.", DRAIN_SECONDS)
        self._try(self._presence.sign_off)
        # The extra seconds are for telling the store.
        while (self._supervisor.busy or self.couriers.busy) and (left := self._stop_by - time.monotonic()) > -3:
            self._supervisor.hand_over(max(0, left))
            self._round(self._notifier.send_due)
        self.confirmer.await_rest()

    def _round(self, *duties: Callable[[], None]) -> None:
        was_stopping = self._stop_by is not None
        for duty in duties:
            self._try(duty)
            # With a store that does not answer, each duty takes seconds.
            if self._stop_by is not None and not was_stopping:
                break
        self._last_round = time.monotonic()
        with suppress(Empty):
            self._alarm.get(timeout=_ROUND_SECONDS)

    def _repeat(self, duty: Callable[[], None], seconds: float) -> None:
        while self._stop_by is None:
            began = time.monotonic()
            self._try(duty)
            # A large project is looked at less often.
            time.sleep(max(seconds, min(10, 10 * (time.monotonic() - began))))

    def _try(self, duty: Callable[[], None]) -> None:
        try:
            duty()
            self._troubles.pop(duty.__name__, None)
        except Exception as error:
            if str(error) not in self._troubles.values():
                log.error("%s", error, exc_info=not isinstance(error, UrsidError | OSError))
            self._troubles[duty.__name__] = str(error)

    def _leads(self, scope: Scope) -> bool:
        """A message that is begun as the server stops might be cut off."""
        return self._stop_by is None and self._presence.leads(scope)

    def _fire_due(self) -> None:
        self.scheduler.fire_due(self._presence.own_pipelines())

    def _take_up(self) -> None:
        for run, served in self._admission.admitted(self._presence.own_pipelines()):
            self._supervisor.take_up(run, served)

    def _compare(self) -> None:
        self._comparer.answer_due(self._presence.own_pipelines())

    def _look_at_project(self) -> None:
        self.pipelines.refresh()
        before, self._errors = self._errors, {each.id: errors_in(each.problems) for each in self.pipelines.current}
        for id in before.keys() - self._errors.keys():
            log.warning("%s is no longer served.", id)
        for served in self.pipelines.current:
            if (errors := self._errors[served.id]) and errors != before.get(served.id):
                log.error("%s is broken: %s", served.id, errors[0])
            elif before.get(served.id) and not errors:
                log.info("%s is mended.", served.id)
