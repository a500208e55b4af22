"""Takes a run from its request to its end, embedded or on a cluster."""

import os
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from ursid.errors import UrsidError, patiently
from ursid.runs import RECEIPT_DAYS, RunRequest, spec_key
from ursid.settings import Settings, state_folder
from ursid.storage import Storage, open_storage
from ursid_cli.cleaning import clean_if_due
from ursid_cli.preflight import checked_selection
from ursid_cli.terminal.backfill_report import BackfillReport
from ursid_cli.terminal.report import RunReport
from ursid_cli.terminal.transcript import Display
from ursid_cli.workspace import Workspace
from ursid_coordinator.coordinator import Coordinator
from ursid_coordinator.dispatch import Dispatcher
from ursid_coordinator.planning.plan import Plan
from ursid_coordinator.retention import DAY
from ursid_coordinator.store.database import Database
from ursid_coordinator.store.journal import Journal
from ursid_coordinator.store.runs import RunStore, Status, StoredRun

EMBEDDED_WORKERS = 16
_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
# The flags that say how a run is carried out, and so may change when it is continued.
_MANNER = ("workers", "one_worker", "retries", "max_parallel", "on_failure")


@dataclass(frozen=True)
class Launcher:
    workspace: Workspace
    settings: Settings
    display: Display
    validate: bool = True
    timeout: float | None = None
    new_duckdb_file: bool = False
    env_file: Path | None = None

    def plan(self, request: RunRequest, earlier: StoredRun | None = None) -> Plan:
        loaded, run = self.workspace.load(request)
        if earlier:
            run = run.model_copy(update={"id": earlier.id, "epoch": earlier.epoch + 1})
        chosen = checked_selection(loaded, run, validate=self.validate)
        connections = self.workspace.config.environment(request.environment).connections
        most_steps = request.workers or (None if self.settings.broker else EMBEDDED_WORKERS)
        return Plan(run, self.workspace.root, chosen, connections, most_steps)

    def start(self, request: RunRequest) -> int:
        """Returns the exit status."""
        plan = self.plan(request)
        with self._store() as store:
            return self._drive(plan, store)

    def resume(self, asked: RunRequest, id: str = "", *, backfill: bool = False, confirm: Callable[[str], None]) -> int:
        """Continues that run, or else the pipeline's last. Of the new flags, only those of its manner count."""
        noun = "backfill" if backfill else "run"
        with self._store() as store:
            last = self._once_idle(store, store.find(id) if id else self._last(store, asked, backfill))
            if last.pipeline not in self.workspace.pipeline_names():
                raise UrsidError(f"{last.id} is a {noun} of `{last.pipeline}`.", "Give that pipeline's path too.")
            if last.status is Status.SUCCEEDED:
                self.display.say(f"The {noun} {last.id} succeeded. There is nothing to continue.")
                return 0
            if time.time() - last.created_at > RECEIPT_DAYS * DAY:
                cause = f"{last.id} began over {RECEIPT_DAYS} days ago, and the receipts of its commits may be gone."
                raise UrsidError(cause, f"See what it left with `ursid status {last.id}`, and start a new {noun}.")
            if asked.overrides and asked.overrides != last.request.overrides:
                self.display.say(f"--var is passed over: a continued {noun} keeps the variables that it began with.")
            if last.request.environment not in (asked.environment, self.workspace.config.environment("").name):
                confirm(last.request.environment)
            manner = {name: getattr(asked, name) for name in _MANNER if name in asked.model_fields_set}
            return self._drive(self.plan(last.request.model_copy(update=manner), last), store)

    @contextmanager
    def _store(self) -> Iterator[RunStore]:
        with closing(Database(self.settings.state, self.workspace.root)) as database:
            yield RunStore(database)

    def _last(self, store: RunStore, asked: RunRequest, backfill: bool) -> StoredRun:
        if found := store.latest(1, self.workspace.pipeline_names(asked.variant), asked.environment, backfill):
            return found[0]
        noun = "backfill" if backfill else "run"
        raise UrsidError(f"There is no earlier {noun} of this pipeline to continue.", "Leave out --continue.")

    def _once_idle(self, store: RunStore, run: StoredRun) -> StoredRun:
        if run.alive:
            self.display.say(f"Waiting to see whether the coordinator of {run.id} is still there.")
        deadline = time.monotonic() + run.lease_seconds + 1
        while (run := store.find(run.id)).alive:
            if time.monotonic() > deadline:
                raise UrsidError(f"The run {run.id} is still going.", f"Wait for it, or `ursid cancel {run.id}`.")
            time.sleep(0.2)
        return run

    def _drive(self, plan: Plan, store: RunStore) -> int:
        run, root = plan.run, self.workspace.root
        storage = open_storage(self.settings, state_folder(root) / "storage")
        journal = Journal(store.database, run)
        if self.new_duckdb_file:
            journal.forget_duckdb_files()
        dispatcher = self._cluster(plan, journal, storage) if self.settings.broker else self._threads(plan, storage)
        unfinished = journal.begin(plan.written_assets, self.settings.lease_seconds)
        report = (BackfillReport if run.request.is_backfill else RunReport)(plan, self.display, root, self.settings)
        coordinator = Coordinator(plan, journal, dispatcher, storage, self.settings, report.show)
        with report, self._interruptible(coordinator) as signals:
            status = coordinator.drive(unfinished)
        report.summarize(status, coordinator.interruption)
        # What cannot be removed now is left for a later clean-up.
        with suppress(UrsidError, OSError):
            if status is Status.SUCCEEDED:
                storage.delete_folder(f"runs/{run.id}")
            else:
                storage.delete(spec_key(run.id, run.epoch))
            clean_if_due(root, storage, store, self.settings)
        return 0 if status is Status.SUCCEEDED else 130 if signals else 1

    def _threads(self, plan: Plan, storage: Storage) -> Dispatcher:
        from ursid_cli.threads import ThreadDispatcher
        from ursid_worker.execution import Executor
        from ursid_worker.job import Site

        # DuckDB looks for a relative path in the working folder first.
        os.chdir(root := self.workspace.root)
        site = Site(self.workspace.config, storage, self.settings.cache)
        executor = Executor(site, self.settings, lambda _: (plan.run, root))
        return ThreadDispatcher(executor, plan.most_steps or EMBEDDED_WORKERS)

    def _cluster(self, plan: Plan, journal: Journal, storage: Storage) -> Dispatcher:
        from ursid.snapshot import upload_snapshot
        from ursid_coordinator.dispatch.cluster import ClusterDispatcher

        dispatcher = ClusterDispatcher(plan, journal, self.settings)
        root, config, private = self.workspace.root, self.workspace.config, [self.env_file] if self.env_file else []
        patiently(lambda: upload_snapshot(plan.run, root, config, storage, private), self.settings.lease_seconds)
        return dispatcher

    @contextmanager
    def _interruptible(self, coordinator: Coordinator) -> Iterator[list[float]]:
        """Yields the times at which signals have come."""
        received: list[float] = []

        def on_signal(_number: int, _frame: object) -> None:
            received.append(time.monotonic())
            coordinator.interrupt("interrupted")
            # A wrapper may pass on the very signal that the terminal sent, which is no second request.
            if received[-1] - received[0] > 1:
                raise SystemExit(130)

        with ExitStack() as stack:
            for number in _SIGNALS:
                # Under nohup, a hang-up must stay ignored.
                if number is not signal.SIGHUP or signal.getsignal(number) is not signal.SIG_IGN:
                    stack.callback(signal.signal, number, signal.signal(number, on_signal))
            if self.timeout:
                reason = f"the run timed out after {self.timeout:g} s"
                (timer := threading.Timer(self.timeout, coordinator.interrupt, [reason])).start()
                stack.callback(timer.cancel)
            yield received
