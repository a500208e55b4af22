"""What the run store knows of the runs that one command began over several pipelines."""

from collections.abc import Collection

from ursid.messages import StepKind
from ursid.project.checks import checks_of
from ursid.project.pipeline import Pipeline
from ursid.runs import Series
from ursid_coordinator.store.runs import RunStore
from ursid_coordinator.store.stored_runs import DAY, Status, StoredRun, StoredStep


def runs_of_series(store: RunStore, series: Series) -> list[StoredRun]:
    """The oldest first."""
    # The store may keep another clock than the command did.
    since = series.stages[0].request.created_at.timestamp() - DAY
    found = store.latest(scheduled=False, begun_after=since)
    own = (run for run in found if run.request.series and run.request.series.id == series.id)
    return sorted(own, key=lambda run: run.created_at)


def unfinished_assets(store: RunStore, run: StoredRun, pipeline: Pipeline) -> set[str] | None:
    """Those that a run which did not succeed has left unfit to read. None if that may be any of them."""
    if run.status is not Status.FAILED:
        return None
    # A backfill that stops early has no steps for its later windows.
    if run.request.is_backfill and not store.steps(run.id, window=run.request.windows()[-1].key, limit=1):
        return None
    return {step.asset for step in store.steps(run.id, unsucceeded=True) if _blocks(step, pipeline)}


def _blocks(step: StoredStep, pipeline: Pipeline) -> bool:
    if step.kind == StepKind.CHECK and (asset := pipeline.by_name.get(step.asset)):
        placed = checks_of(asset).get(step.check)
        return not placed or placed.check.blocking
    return step.kind != StepKind.METADATA


def unmet_run(store: RunStore, run: StoredRun, unfinished: Collection[str]) -> tuple[str, bool] | None:
    """A run that must succeed before that one starts and has not, and whether it still may."""
    after = run.request.series.after if run.request.series else []
    if going := [id for id in after if id in unfinished]:
        return going[0], True
    ended = filter(None, map(store.get, after))
    return next(((each.id, each.alive) for each in ended if each.status is not Status.SUCCEEDED), None)
