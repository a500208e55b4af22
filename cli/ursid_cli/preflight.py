"""What must be right before a run starts."""

from collections.abc import Iterator
from datetime import time
from pathlib import Path

from ursid.errors import Problem, ProjectError, UrsidError, errors_in
from ursid.project.asset import Asset, Kind, Strategy
from ursid.project.loading import LoadedPipeline
from ursid.project.validation import asset_problems, graph_problems, unsupported_type
from ursid.runs import RunSpec
from ursid.scope import Scope
from ursid_cli.terminal.problems import show_problems


def checked_selection(loaded: LoadedPipeline, run: RunSpec, *, validate: bool) -> set[str]:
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
    if validate:
        problems += asset_problems(loaded, run, chosen)
    assets = [each for each in pipeline.assets if each.name in chosen and each.enabled is not False]
    problems += [unsupported_type(each) for each in assets if _cannot_run(each, run)]
    problems += _split_days(assets, run)
    if errors := errors_in(problems):
        raise ProjectError(dict.fromkeys(errors))
    show_problems(problems, stderr=True)
    return chosen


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
