"""What must be right before a run starts."""

from collections.abc import Iterator
from datetime import time
from pathlib import Path

from ursid.errors import Problem, ProjectError, UrsidError, errors_in
from ursid.project.asset import Asset, Kind, Strategy
from ursid.project.loading import LoadedPipeline
from ursid.project.validation import asset_problems, graph_problems, unsupported_type
from ursid.runs import RunRequest, RunSpec
from ursid.scope import Scope
from ursid.settings import Settings
from ursid.workspace import Workspace
from ursid_coordinator.planning.plan import Plan
from ursid_coordinator.store.runs import StoredRun


def checked_plan(
    workspace: Workspace, request: RunRequest, settings: Settings, earlier: StoredRun | None = None
) -> tuple[Plan, list[Problem]]:
    """The plan for a new run, or for the next epoch of an earlier one, and any warnings. Raises with all errors."""
    loaded, run = workspace.load(request)
    if earlier:
        run = run.model_copy(update={"id": earlier.id, "epoch": earlier.epoch + 1})
    chosen, warnings = examine(loaded, run)
    if errors := errors_in(warnings):
        raise ProjectError(errors)
    connections = workspace.config.environment(request.environment).connections
    return Plan(run, workspace.root, chosen, connections, on_cluster=bool(settings.broker)), warnings


def examine(loaded: LoadedPipeline, run: RunSpec) -> tuple[set[str], list[Problem]]:
    """The assets to run, and all that is wrong with them."""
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
    if run.request.validates:
        problems += asset_problems(loaded, run, chosen)
    assets = [each for each in pipeline.assets if each.name in chosen and each.enabled is not False]
    problems += [unsupported_type(each) for each in assets if _cannot_run(each, run)]
    problems += _split_days(assets, run)
    return chosen, list(dict.fromkeys(problems))


def _cannot_run(asset: Asset, run: RunSpec) -> bool:
    return asset.kind is Kind.UNSUPPORTED and Scope(run, asset, run.request.window).enabled


def _split_days(assets: list[Asset], run: RunSpec) -> Iterator[Problem]:
    """An asset that replaces whole days would wipe, in each part of a day, what the part before had written."""
    if not run.request.is_backfill:
        return
    # Not the starts: where summer time begins at midnight, a day starts at one.
    edges = [run.request.window.start, *(window.stop for window in run.request.windows())]
    inside = next((each for each in edges if each.time() != time()), None)
    for asset in assets:
        how = asset.materialization
        if inside and how.strategy is Strategy.TIME_INTERVAL and how.time_granularity == "date":
            yield asset.problem(
                ("materialization", "time_granularity"),
                f"`{asset.name}` replaces whole days, and a window of this backfill begins or ends at {inside:%F %T}.",
                "Use whole days, as with --partition daily, or give it `time_granularity: timestamp`.",
            )
