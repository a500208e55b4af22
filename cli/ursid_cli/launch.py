"""Takes a run from its request to its end, embedded or on a cluster."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Self

from ursid.config import Config
from ursid.errors import UrsidError, UsageError
from ursid.frozen import frozen
from ursid.runs import RunRequest
from ursid.settings import Settings
from ursid.workspace import Workspace
from ursid_cli.detaching import Detacher
from ursid_cli.driving import Driver
from ursid_cli.terminal.problems import show_problems
from ursid_cli.terminal.streams import go_on_if_output_fails
from ursid_cli.terminal.transcript import Display
from ursid_coordinator.deciding.situation import Occasion
from ursid_coordinator.dispatch.dispatcher import Dispatcher, Workload
from ursid_coordinator.opening import foresee, refuse_before_queueing, with_its_history
from ursid_coordinator.planning.plan import Plan
from ursid_coordinator.planning.preflight import checked_plan
from ursid_coordinator.runtime import Runtime
from ursid_coordinator.store.database import Database
from ursid_coordinator.store.pinned_resources import KnownResources
from ursid_coordinator.store.runs import RunStore
from ursid_coordinator.store.stored_runs import Status, StoredRun, Trigger
from ursid_coordinator.surveying import Surveyor

# The flags that say how a run is carried out, and so may change when it is continued.
_MANNER = (
    "workers",
    "one_worker",
    "retries",
    "max_parallel",
    "on_failure",
    "timeout",
    "validates",
    "query_annotations",
)


def threads(runtime: Runtime, work: Workload, config: Config, root: Path) -> Dispatcher:
    """A cluster's coordinator never pays for importing the worker."""
    from ursid_cli.threads import ThreadDispatcher

    return ThreadDispatcher(runtime, work, config, root)


def in_the_manner_of(asked: RunRequest, earlier: RunRequest) -> RunRequest:
    return earlier.model_copy(update={name: getattr(asked, name) for name in _MANNER if name in asked.model_fields_set})


@frozen
class Launcher:
    workspace: Workspace
    settings: Settings
    display: Display
    detach: bool = False
    new_duckdb_file: bool = False
    env_file: Path | None = None
    config_file: Path | None = None
    dry_run: bool = False
    in_series: bool = False

    def of(self, workspace: Workspace) -> Self:
        """The same, for another pipeline."""
        display = replace(self.display, path=os.path.relpath(workspace.pipeline_file.parent))
        return replace(self, workspace=workspace, display=display)

    def at(self, pipeline_file: str) -> Self:
        return self.of(Workspace.around(self.workspace.root / pipeline_file, self.config_file))

    def plan(self, request: RunRequest, earlier: StoredRun | None = None) -> Plan:
        plan, warnings = checked_plan(self.workspace, request, self.settings, earlier, in_series=self.in_series)
        show_problems(warnings, stderr=True)
        return plan

    def start(self, request: RunRequest) -> int:
        """Returns the exit status."""
        go_on_if_output_fails()
        plan = self.plan(request)
        with self.store() as store:
            if (request := with_its_history(plan, self.surveyor(plan, store))) != plan.run.request:
                plan, _ = checked_plan(self.workspace, request, self.settings, in_series=self.in_series)
            status = self._launch(plan, store)
            # Each pass takes a look back one asset further down.
            for _asset in plan.assets if request.needed and not self.dry_run else ():
                if status or not (plan.agenda and plan.agenda.needs_another_pass):
                    break
                plan, _ = checked_plan(self.workspace, request, self.settings, in_series=self.in_series)
                status = self._launch(plan, store)
            return status

    def resume(self, asked: RunRequest, id: str = "", *, backfill: bool = False, confirm: Callable[[str], None]) -> int:
        """Continues that run, or else the pipeline's last. Of the new flags, only those of its manner count."""
        go_on_if_output_fails()
        noun = "backfill" if backfill else "run"
        with self.store() as store:
            last = self._once_idle(store, store.find(id) if id else self._last(store, asked, backfill))
            if last.pipeline not in self.workspace.pipeline_names():
                raise UrsidError(f"{last.id} is a {noun} of `{last.pipeline}`.", "Give that pipeline's path too.")
            if last.status is Status.SUCCEEDED:
                self.display.say(f"The {noun} {last.id} succeeded. There is nothing to continue.")
                return 0
            last.refuse_if_too_old()
            if asked.overrides and asked.overrides != last.request.overrides:
                self.display.say(f"--var is passed over: a continued {noun} keeps the variables that it began with.")
            if last.request.environment not in (asked.environment, self.workspace.config.environment("").name):
                confirm(last.request.environment)
            return self._launch(self.plan(in_the_manner_of(asked, last.request), last), store, last)

    @contextmanager
    def store(self) -> Iterator[RunStore]:
        with closing(Database(self.settings.state, self.workspace.root)) as database:
            yield RunStore(database)

    def _last(self, store: RunStore, asked: RunRequest, backfill: bool) -> StoredRun:
        names = self.workspace.pipeline_names(asked.variant)
        if found := store.latest(1, pipelines=names, environment=asked.environment, backfills=backfill):
            return found[0]
        noun = "backfill" if backfill else "run"
        raise UrsidError(f"There is no earlier {noun} of this pipeline to continue.", "Leave out --continue.")

    def _once_idle(self, store: RunStore, run: StoredRun) -> StoredRun:
        if run.status is Status.PAUSED:
            raise UrsidError(f"The backfill {run.id} is {run.halt}".rstrip(".") + ".", f"Use `ursid resume {run.id}`.")
        if run.alive and run.status is not Status.QUEUED:
            self.display.say(f"Waiting to see whether the coordinator of {run.id} is still there.")
        deadline = time.monotonic() + run.lease_seconds + 1
        while (run := store.find(run.id)).alive:
            if time.monotonic() > deadline:
                raise UrsidError(f"The run {run.id} is still going.", f"Wait for it, or `ursid cancel {run.id}`.")
            time.sleep(0.2)
        return run

    @property
    def _runtime(self) -> Runtime:
        return Runtime(self.workspace.root, self.settings, threads, self.env_file)

    def surveyor(self, plan: Plan, store: RunStore) -> Surveyor:
        return self._runtime.surveyor(plan.catalog, self.workspace.config, store.database)

    def _explain(self, plan: Plan, store: RunStore, earlier: StoredRun | None) -> None:
        from ursid_cli.terminal.plans import show_plan

        is_tick = bool(earlier and earlier.trigger is Trigger.SCHEDULE)
        doubts = foresee(plan, self.surveyor(plan, store), Occasion(is_tick, bool(earlier), bool(earlier)))
        show_problems(doubts, stderr=True)
        show_plan(plan, self.display)

    def _launch(self, plan: Plan, store: RunStore, earlier: StoredRun | None = None) -> int:
        if self.dry_run:
            self._explain(plan, store, earlier)
            return 0
        if self.new_duckdb_file:
            KnownResources(store.database, plan.run).forget()
        runtime = self._runtime
        destination = runtime.destination(
            self.workspace.config, plan.run.request.environment, plan.run.pipeline.connections
        )
        if earlier and earlier.destination and earlier.destination.has_another_source_than(destination):
            cause = f"{earlier.id} took its connections from {earlier.destination.source}."
            raise UsageError(cause, "Continue it with the same --secrets-backend and settings, or start a new run.")
        if not self.detach:
            return Driver(self.workspace, runtime, store, self.display).drive(plan, destination)
        refuse_before_queueing(plan, self.surveyor(plan, store))
        # A new series has asked for all its runs at once.
        if not self.in_series or earlier or plan.run.request.goes_on:
            self.refuse_other_code(plan, store)
        # Whoever names a config file, a backend or variables means the warehouses that those lead to.
        if not (self.config_file or self.env_file or destination.has_backend):
            destination = (earlier and earlier.destination) or destination.source_alone
        self._detacher(plan, store).hand_over(destination)
        return 0

    def refuse_other_code(self, plan: Plan, store: RunStore) -> None:
        if self.detach and not self.dry_run:
            self._detacher(plan, store).refuse_other_code()

    def _detacher(self, plan: Plan, store: RunStore) -> Detacher:
        return Detacher(plan, self.workspace.config, self._runtime, store, self.display)
