"""Why an asset is late, as far as the run store can tell."""

from collections.abc import Iterable
from functools import cached_property

from ursid.errors import Problem, errors_in
from ursid.ledger.spans import Span, overlap
from ursid.project.graph import Graph, reach
from ursid_coordinator.ledger.lateness import Lateness
from ursid_coordinator.ledger.states import Ledger
from ursid_coordinator.ledger.traits import Shape
from ursid_coordinator.states import State
from ursid_coordinator.store.activity import notice_of
from ursid_coordinator.store.alerts import Why
from ursid_coordinator.store.pauses import Pauses, Scope
from ursid_coordinator.store.runs import RunStore
from ursid_coordinator.store.stored_runs import Status, StoredRun, StoredStep

_RUNS_TO_SEARCH = 200
_MOST_STEPS = 500
_LONGEST_DETAIL = 500


def first_error(problems: Iterable[Problem]) -> str:
    """What breaks a pipeline, without its remedy. Empty if nothing does."""
    return next((str(each).splitlines()[0] for each in errors_in(problems)), "")


class Causes:
    """Of one pipeline at one moment. It asks the store once for each run, however many assets are late."""

    def __init__(self, store: RunStore, ledger: Ledger, error: str) -> None:
        self._store, self._ledger, self._error, run = store, ledger, error, ledger.catalog.run
        self._scope = Scope(run.pipeline.name, run.request.variant, run.request.environment)
        self._failures: dict[tuple[str, str], list[StoredStep]] = {}
        self._notices: dict[str, str] = {}

    @cached_property
    def _runs(self) -> list[tuple[StoredRun, set[str]]]:
        found = self._store.latest(
            _RUNS_TO_SEARCH, pipelines=[self._scope.pipeline], environment=self._scope.environment
        )
        return [(each, set(each.assets)) for each in found if each.scope == self._scope]

    @cached_property
    def _standing(self) -> list[str]:
        """What holds for all of its assets."""
        pause = Pauses(self._store.database).over(self._scope)
        return [
            *([f"The pipeline is {pause}".rstrip(".") + "."] if pause else []),
            *([f"The pipeline is broken: {self._error}"] if self._error else []),
        ]

    @cached_property
    def _graph(self) -> Graph:
        return Graph(self._ledger.catalog.run.pipeline)

    def of(self, name: str, late: Lateness) -> Why:
        # A tick that found the pipeline broken does not list the assets that could not be read.
        its = (run for run, assets in self._runs if name in assets or (self._error and not run.definition))
        meant = [run for run in its if self._is_meant_to_build(run, name, late)]
        run = next((each for each in meant if each.alive), next(iter(meant), None))
        why = self._of_run(run, name, late) if run else Why(text="No run has started for it.")
        said = [] if self._error and self._error in why.text else [why.text]
        return why.model_copy(update={"text": " ".join([*self._standing, *said])})

    def _is_meant_to_build(self, run: StoredRun, name: str, late: Lateness) -> bool:
        if not late.window:
            return run.alive or run.begun_at > (late.due or 0) - late.allowance
        is_windowed = self._ledger.catalog.tables[name].shape is not Shape.WHOLE
        is_over_it = overlap(Span.of(run.request.window), late.window)
        return (run.alive or run.seen_at >= late.window.stop) and (is_over_it or not is_windowed)

    def _of_run(self, run: StoredRun, name: str, late: Lateness) -> Why:
        if step := self._failed_step(run, name, late):
            what = f"The check `{step.check}` of {step.asset}" if step.check else step.asset
            text = f"{what} failed in {run.noun} {run.id}: {step.detail[:_LONGEST_DETAIL]}"
            return Why(text=text, run=run.id, step=step.id, asset=step.asset, window=step.window)
        if run.id not in self._notices:
            self._notices[run.id] = notice_of(self._store, run, self._store.step_counts(run.id))[:_LONGEST_DETAIL]
        if run.halt:
            state = f"was {run.halt}".rstrip(".")
        elif run.status is Status.ABANDONED:
            state = "has lost its coordinator"
        elif run.status is Status.SUCCEEDED:
            state = "succeeded, but the ledger does not have this from it"
        else:
            state = f"is still {run.status}" if run.alive else f"ended as {run.status}"
        return Why(text=f"The {run.noun} {run.id} {state}. {self._notices[run.id]}".strip(), run=run.id)

    def _failed_step(self, run: StoredRun, name: str, late: Lateness) -> StoredStep | None:
        """Its own, or else that of an asset upstream of it."""
        window = late.window.window.key if late.window and run.request.is_backfill else ""
        if (run.id, window) not in self._failures:
            found = self._store.steps(run.id, state=State.FAILED, window=window, limit=_MOST_STEPS)
            self._failures[run.id, window] = found or self._store.steps(run.id, state=State.FAILED, limit=_MOST_STEPS)
        if not (failures := self._failures[run.id, window]):
            return None
        above, tables = reach(self._graph.upstream, [name]), self._ledger.catalog.tables
        blocking = (
            each
            for each in failures
            if each.asset in above and (not each.check or each.check in tables[each.asset].blocking_checks)
        )
        return min(blocking, key=lambda each: each.asset != name, default=None)
