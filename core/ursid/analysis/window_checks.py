"""What is wrong with the windows that a run, or the schedule, would give its assets."""

from collections.abc import Collection, Iterator
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from ursid.analysis.window_use import WindowUse
from ursid.asset_in_run import AssetInRun, has_modifiers
from ursid.errors import Problem, UrsidError, first_few
from ursid.options import option
from ursid.project.asset import Asset
from ursid.project.documents import Document
from ursid.project.schedule import Schedule
from ursid.runs import RunSpec
from ursid.windows import Window


def window_problems(run: RunSpec, root: Path, names: Collection[str]) -> Iterator[Problem]:
    """For a run that is about to start."""
    assets = [each for each in run.pipeline.assets if each.name in names and each.enabled is not False]
    windows = _telling(run.request.windows())
    if "main" not in run.request.parts:
        return
    if not (run.request.apply_interval_modifiers or run.request.full_refresh):
        yield from _passed_over_modifiers(assets)
    for asset in assets:
        try:
            for asset_run in (AssetInRun(run, asset, window) for window in windows):
                if asset_run.enabled and (problem := _cut_history(asset_run, root)):
                    yield problem
                    break
        except UrsidError as error:
            yield from error.problems


def modifier_problems(run: RunSpec, document: Document, names: Collection[str]) -> Iterator[Problem]:
    """Modifiers that would fail each scheduled run, or where there is no schedule each daily one."""
    window = run.request.window
    with suppress(UrsidError):
        if schedule := Schedule.of(run.pipeline.settings, document):
            window = schedule.next_interval(None, datetime.now(UTC))
    for asset in run.pipeline.assets:
        try:
            if asset.name in names and has_modifiers(asset):
                AssetInRun(run, asset, window).modified_window()
        except UrsidError as error:
            yield from error.problems


def _telling(windows: list[Window]) -> list[Window]:
    """The first and the last, which may be clipped, and the shortest."""
    return list(dict.fromkeys([windows[0], min(windows, key=lambda each: each.stop - each.start), windows[-1]]))


def _passed_over_modifiers(assets: list[Asset]) -> Iterator[Problem]:
    if shifted := [each for each in assets if has_modifiers(each)]:
        names = first_few([f"`{each.name}`" for each in shifted], 5)
        cause = f"This run passes over the `interval_modifiers` of {names}."
        remedy = f"Give {option('apply_interval_modifiers')} to shift their windows, as a schedule does."
        yield shifted[0].problem(("interval_modifiers",), cause, remedy, warning=True)


def _cut_history(asset_run: AssetInRun, root: Path) -> Problem | None:
    # Reading the window raises where the modifiers turn it inside out.
    if asset_run.window and asset_run.rebuilds_in_backfill and WindowUse(asset_run, root).keeps_only_the_window:
        cause = f"`{asset_run.asset.name}` is rebuilt in every run, so a backfill would cut it down to its own dates."
        remedy = "Set `start_date` in pipeline.yml to where its history begins, or leave the asset out."
        return asset_run.asset.problem(("parameters", "full_refresh"), cause, remedy)
    return None
