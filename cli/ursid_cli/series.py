"""Takes the runs of a series one after another, and holds back what depends on an asset that is not done."""

from collections import defaultdict
from dataclasses import replace
from typing import NoReturn

from ursid.errors import UrsidError
from ursid.project.graph import reach
from ursid.project.project_graph import AssetId, ProjectGraph
from ursid.runs import RunRequest, Series
from ursid_cli.launch import Launcher
from ursid_cli.signals import stop_requests
from ursid_cli.terminal.problems import show_problems
from ursid_cli.terminal.series_report import SeriesReport
from ursid_coordinator.planning.stages import Leg, LegOrder, legs_of, narrowed
from ursid_coordinator.store.runs import RunStore
from ursid_coordinator.store.series import unfinished_assets
from ursid_coordinator.store.stored_runs import Status, StoredRun


class SeriesLauncher:
    def __init__(self, launcher: Launcher, series: Series, graph: ProjectGraph, report: SeriesReport) -> None:
        self._series, self._graph, self._report = series, graph, report
        self._legs = legs_of(series.stages)
        launcher = replace(launcher, display=report.display_of_runs)
        self._launchers = [replace(launcher, in_series=True).at(each.pipeline_file) for each in series.stages]
        ids = {(pipeline.file, pipeline.variant): id for id, pipeline in graph.pipelines.items()}
        self._ids = [ids[each.pipeline_file, each.request.variant] for each in series.stages]
        self._assets = [
            {AssetId(id, name) for name in stage.request.selection.apply(graph.pipelines[id])}
            for id, stage in zip(self._ids, series.stages, strict=True)
        ]
        self._runs: dict[int, list[StoredRun]] = defaultdict(list)
        # The assets that are not done, and all that depends on them.
        self._behind: set[AssetId] = set()
        # For --continue: its flags, and what new code has outdated since it was built.
        self._resumed: RunRequest | None = None
        self._outdated: set[AssetId] = set()
        self._order = LegOrder(series.stages)

    def explain(self) -> int:
        self._report.begin(self._ids, self._legs)
        for launcher, stage in zip(self._launchers, self._series.stages, strict=True):
            self._report.make_room()
            launcher.start(stage.request)
        self._report.end_explaining()
        return 0

    def resume(self, store: RunStore, asked: RunRequest, earlier: list[StoredRun], recoded: set[AssetId]) -> int:
        """The fix for a failure may lie upstream, in a run that has succeeded. `recoded` has such assets."""
        self._resumed = asked
        for run in earlier:
            assert run.request.series
            self._runs[run.request.series.leg].append(run)
        if any(map(self._has_work, range(len(self._legs)))):
            self._outdated = reach(self._graph.downstream, recoded)
        return self.run(store)

    def run(self, store: RunStore) -> int:
        """Returns the exit status."""
        left = [number for number in range(len(self._legs)) if self._has_work(number)]
        if left:
            self._report.begin(self._ids, self._legs)
        try:
            with stop_requests(_abandon, _abandon) as signals:
                while left and not (signals or self._report.is_cancelled):
                    self._run_leg(left[0], store)
                    del left[0]
        except KeyboardInterrupt:
            pass
        self._report.not_started([self._ids[self._legs[number].stage] for number in left])
        return self._report.end(is_interrupted=bool(signals), is_detached=self._launchers[0].detach)

    def _has_work(self, number: int) -> bool:
        return bool(self._unclaimed(number)) or any(run.status is not Status.SUCCEEDED for run in self._runs[number])

    def _assets_of(self, run: StoredRun, stage: int) -> set[AssetId]:
        names = run.request.selection.assets
        return {each for each in self._assets[stage] if names is None or each.asset in names}

    def _unclaimed(self, number: int) -> set[AssetId]:
        """The leg's assets that need a new run: none has been started for them, or it succeeded on older code."""
        at, unclaimed = self._legs[number].stage, set(self._assets[self._legs[number].stage])
        stage = self._series.stages[at]
        outdated = self._outdated if stage.lockstep is None and not stage.request.full_refresh else set()
        for run in self._runs[number]:
            unclaimed -= self._assets_of(run, at) - (outdated if run.status is Status.SUCCEEDED else set())
        return unclaimed

    def _run_leg(self, number: int, store: RunStore) -> None:
        at = self._legs[number].stage
        self._halt_groups()
        for run in [each for each in self._runs[number] if each.status is not Status.SUCCEEDED]:
            assets = self._assets_of(run, at)
            if assets & self._behind or self._report.is_cancelled:
                self._hold_back(assets)
            else:
                assert self._resumed
                self._attend(number, assets, store, run, self._resumed)
        unclaimed = self._unclaimed(number)
        self._hold_back(unclaimed & self._behind)
        if (free := unclaimed - self._behind) and not self._report.is_cancelled:
            self._attend(number, free, store, None, self._request(number, free))
        self._order.note(self._legs[number], [run.id for run in self._runs[number]])

    def _halt_groups(self) -> None:
        """A table that went on to the next window would be of no use to the reader that has yet to see this one."""
        members = [(stage.lockstep, assets) for stage, assets in zip(self._series.stages, self._assets, strict=True)]
        halted = {group for group, assets in members if group is not None and assets & self._behind}
        self._fall_behind({each for group, assets in members if group in halted for each in assets})

    def _hold_back(self, assets: set[AssetId]) -> None:
        self._report.held_back(assets)
        self._fall_behind(assets)

    def _fall_behind(self, assets: set[AssetId]) -> None:
        self._behind |= reach(self._graph.downstream, assets - self._behind)

    def _request(self, number: int, assets: set[AssetId]) -> RunRequest:
        leg: Leg = self._legs[number]
        stage = self._series.stages[leg.stage]
        after = [*self._order.runs_before(leg), *(run.id for run in self._runs[number])]
        series = leg.place_in(self._series, number, after, is_resumed=bool(self._resumed))
        selection = stage.request.selection
        if assets != self._assets[leg.stage]:
            selection = narrowed(selection, [each.asset for each in assets])
        return stage.request.model_copy(update={"window": leg.span, "selection": selection, "series": series})

    def _attend(
        self, number: int, assets: set[AssetId], store: RunStore, earlier: StoredRun | None, request: RunRequest
    ) -> None:
        """Starts or continues one run, and notes what it has left undone."""
        at = self._legs[number].stage
        launcher, pipeline = self._launchers[at], self._graph.pipelines[self._ids[at]]
        # The file's new owner is settled by the first run.
        self._launchers[at] = replace(launcher, new_duckdb_file=False)
        self._report.make_room()
        try:
            if earlier:
                status = launcher.resume(
                    request, earlier.id, backfill=earlier.request.is_backfill, confirm=lambda _: None
                )
            else:
                status = launcher.start(request)
        except UrsidError as error:
            show_problems(error.problems, stderr=True)
            self._report.could_not_run(self._ids[at], error)
            self._fall_behind(assets)
            return
        run = store.get(earlier.id) if earlier else self._new_run(number, pipeline.name, store)
        self._report.ran(self._ids[at], status, is_cancelled=bool(run and run.status is Status.CANCELLED))
        if status:
            names = unfinished_assets(store, run, pipeline) if run else None
            self._fall_behind({each for each in assets if names is None or each.asset in names})

    def _new_run(self, number: int, pipeline: str, store: RunStore) -> StoredRun | None:
        known = {run.id for run in self._runs[number]}
        for run in store.latest(20, pipelines=[pipeline], scheduled=False):
            own = run.request.series
            if own and (own.id, own.leg) == (self._series.id, number) and run.id not in known:
                self._runs[number].append(run)
                return run
        return None


def _abandon() -> NoReturn:
    """Between runs. While one is going, its own handler stops it."""
    raise KeyboardInterrupt
