"""Takes a run from its request to its end, embedded or on a cluster."""

import os
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from ursid.errors import ProjectError, UrsidError, errors_in
from ursid.project.asset import Asset, Kind
from ursid.project.loading import LoadedPipeline
from ursid.project.validation import asset_problems, graph_problems, unsupported_type
from ursid.runs import RunRequest, RunSpec, spec_key, storage_folder
from ursid.scope import Scope
from ursid.settings import Settings, state_folder
from ursid.storage import Storage, open_storage
from ursid_cli.terminal.problems import show_problems
from ursid_cli.terminal.report import Display, RunReport
from ursid_cli.workspace import Workspace
from ursid_coordinator.coordinator import Coordinator
from ursid_coordinator.dispatch import Dispatcher
from ursid_coordinator.plan import Plan, plan_run
from ursid_coordinator.store.database import Database
from ursid_coordinator.store.runs import RunStore, Status, StoredRun

EMBEDDED_WORKERS = 16
_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


@dataclass(frozen=True)
class Launcher:
    workspace: Workspace
    settings: Settings
    display: Display
    validate: bool = True
    timeout: float | None = None
    new_duckdb_file: bool = False
    env_file: Path | None = None

    def start(self, request: RunRequest) -> int:
        """Returns the exit status."""
        loaded, run = self.workspace.load(request)
        chosen = self._checked_selection(loaded, run)
        with self._store() as store:
            return self._drive(run, self._plan(run, chosen), store)

    def resume(self, asked: RunRequest) -> int:
        """Continues the pipeline's last run. Of the new flags, only those that say how to run it count."""
        with self._store() as store:
            last = self._last_run(store, asked.environment, asked.variant)
            if last.status is Status.SUCCEEDED:
                self.display.say(f"The last run, {last.id}, succeeded. There is nothing to continue.")
                return 0
            if asked.overrides and asked.overrides != last.request.overrides:
                self.display.say("--var is passed over: a continued run keeps the variables that it began with.")
            how = {"workers": asked.workers, "one_worker": asked.one_worker}
            loaded, run = self.workspace.load(last.request.model_copy(update={k: v for k, v in how.items() if v}))
            run = run.model_copy(update={"id": last.id, "epoch": last.epoch + 1})
            plan = self._plan(run, self._checked_selection(loaded, run), store.succeeded_steps(last.id))
            return self._drive(run, plan, store)

    @contextmanager
    def _store(self) -> Iterator[RunStore]:
        with closing(Database(self.settings.state, self.workspace.root)) as database:
            yield RunStore(database)

    def _last_run(self, store: RunStore, environment: str, variant: str) -> StoredRun:
        names, deadline = self.workspace.pipeline_names(variant), None
        while (last := store.last_run(names, environment)) and last.alive:
            if deadline is None:
                self.display.say(f"Waiting to see whether the coordinator of {last.id} is still there.")
                deadline = time.monotonic() + last.lease_seconds + 1
            if time.monotonic() > deadline:
                raise UrsidError(f"The run {last.id} is still going.", "Wait for it to end, or interrupt it.")
            time.sleep(0.2)
        if not last:
            raise UrsidError("There is no earlier run of this pipeline to continue.", "Run it without --continue.")
        return last

    def _checked_selection(self, loaded: LoadedPipeline, run: RunSpec) -> set[str]:
        """The assets to run. Raises with all that is wrong with them."""
        pipeline, selection = run.pipeline, run.request.selection
        problems = list(loaded.problems)
        # A file that is neither asked for nor able to be part of the run does not stop it.
        if selection.paths and not (selection.downstream or selection.selector):
            asked = [*selection.paths, pipeline.file]
            problems = [each for each in problems if any(Path(each.file).is_relative_to(path) for path in asked)]
        problems += graph_problems(pipeline)
        try:
            chosen = selection.apply(pipeline)
        except UrsidError:
            if not errors_in(problems):
                raise
            chosen = set()
        if self.validate:
            problems += asset_problems(loaded, run, chosen)
        problems += [
            unsupported_type(each) for each in pipeline.assets if each.name in chosen and _cannot_run(each, run)
        ]
        if errors := errors_in(problems):
            raise ProjectError(dict.fromkeys(errors))
        show_problems(problems, stderr=True)
        return chosen

    def _plan(self, run: RunSpec, chosen: set[str], done: set[str] | None = None) -> Plan:
        connections = self.workspace.config.environment(run.request.environment).connections
        return plan_run(
            run,
            self.workspace.root,
            chosen,
            max_in_flight=run.request.workers or (None if self.settings.broker else EMBEDDED_WORKERS),
            connections=connections,
            done=done or (),
        )

    def _drive(self, run: RunSpec, plan: Plan, store: RunStore) -> int:
        storage = open_storage(self.settings, state_folder(self.workspace.root) / "storage")
        if self.new_duckdb_file:
            store.forget_duckdb_files(run)
        dispatcher = self._cluster(run, plan, store, storage) if self.settings.broker else self._threads(run, storage)
        store.begin(run, plan, self.settings.lease_seconds)
        report = RunReport(run, plan, self.display, self.workspace.root, self.settings.broker)
        coordinator = Coordinator(run, plan, store, dispatcher, self.settings, report.show)
        try:
            with report, self._interruptible(coordinator) as signals:
                status = coordinator.drive()
        finally:
            with suppress(UrsidError):
                storage.delete_folder(storage_folder(run.id, run.epoch))
        report.summarize(status)
        return 0 if status is Status.SUCCEEDED else 130 if signals else 1

    def _threads(self, run: RunSpec, storage: Storage) -> Dispatcher:
        from ursid_cli.threads import ThreadDispatcher
        from ursid_worker.execution import Executor
        from ursid_worker.job import Site

        # DuckDB looks for a relative path in the working folder first.
        os.chdir(root := self.workspace.root)
        site = Site(self.workspace.config, storage, self.settings.cache)
        return ThreadDispatcher(Executor(site, self.settings, lambda _: (run, root)))

    def _cluster(self, run: RunSpec, plan: Plan, store: RunStore, storage: Storage) -> Dispatcher:
        from ursid.snapshot import upload_snapshot
        from ursid_coordinator.dispatch.cluster import ClusterDispatcher

        dispatcher = ClusterDispatcher(run, plan, store, self.settings)
        private = [self.env_file] if self.env_file else []
        run = upload_snapshot(run, self.workspace.root, self.workspace.config, storage, private)
        with TemporaryDirectory(prefix="ursid-") as folder:
            (file := Path(folder, "spec.json")).write_text(run.model_dump_json(), encoding="utf-8")
            storage.put(spec_key(run.id, run.epoch), file)
        return dispatcher

    @contextmanager
    def _interruptible(self, coordinator: Coordinator) -> Iterator[list[int]]:
        """Yields the signals that have been received."""
        received: list[int] = []

        def on_signal(number: int, _frame: object) -> None:
            received.append(number)
            coordinator.interrupt("interrupted")

        with ExitStack() as stack:
            for number in _SIGNALS:
                # Under nohup, a hang-up must stay ignored.
                if number is not signal.SIGHUP or signal.getsignal(number) is not signal.SIG_IGN:
                    stack.callback(signal.signal, number, signal.signal(number, on_signal))
            if self.timeout:
                timer = threading.Timer(
                    self.timeout, coordinator.interrupt, [f"the run timed out after {self.timeout:g} s"]
                )
                timer.start()
                stack.callback(timer.cancel)
            yield received


def _cannot_run(asset: Asset, run: RunSpec) -> bool:
    return asset.kind is Kind.UNSUPPORTED and Scope(run, asset, run.request.window).enabled
