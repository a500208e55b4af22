"""Starts or continues what a command's paths mean: one pipeline's run, or a series of runs."""

from collections.abc import Callable, Sequence

from ursid.errors import UrsidError, UsageError
from ursid.frozen import frozen
from ursid.project.layout import relative
from ursid.project.project_graph import AssetId
from ursid.runs import RunRequest, Series, new_run_id
from ursid.workspace import Workspace
from ursid_cli.choosing import RequestFor, choose_among
from ursid_cli.launch import Launcher, in_the_manner_of
from ursid_cli.series import SeriesLauncher
from ursid_cli.series_preflight import SeriesPreflight
from ursid_cli.terminal.series_report import SeriesReport
from ursid_cli.terminal.streams import go_on_if_output_fails
from ursid_coordinator.store.runs import RunStore
from ursid_coordinator.store.series import runs_of_series
from ursid_coordinator.store.stored_runs import Status, StoredRun

_MOST_RUNS_SEARCHED = 200


@frozen
class ProjectLauncher:
    # For the first of the workspaces.
    launcher: Launcher
    workspaces: Sequence[Workspace]
    # As they were typed.
    paths: Sequence[str]
    variant: str
    overrides: list[str]

    def start(self, request_for: RequestFor) -> int:
        """Returns the exit status."""
        first = self.workspaces[0]
        choice = choose_among(self.workspaces, self.variant, self.overrides, request_for, self.launcher.config_file)
        requests = list(choice.requests.values()) if choice else [(first, request_for(first, self.variant))]
        if not choice or (len(self.workspaces) == 1 and [workspace for workspace, _ in requests] == [first]):
            return self.launcher.start(requests[0][1])
        go_on_if_output_fails()
        with self.launcher.store() as store:
            if not (stages := SeriesPreflight(self.launcher, store).stages(choice)):
                remedy = "An asset lies under assets/ and has a @bruin header."
                raise UrsidError("These pipelines have no assets.", remedy)
            series = Series(id=new_run_id(stages[0].request), pipeline_files=self._files, stages=stages)
            report = SeriesReport(self.launcher.display, self.paths, series)
            several = SeriesLauncher(self.launcher, series, choice.graph, report)
            return several.explain() if self.launcher.dry_run else several.run(store)

    def resume(self, asked: RunRequest, id: str = "", *, backfill: bool = False, confirm: Callable[[str], None]) -> int:
        """Continues all that the same paths began together."""
        with self.launcher.store() as store:
            last = store.find(id) if id else self._last_together(store, asked, backfill)
            if last and self._is_of_these_paths(last):
                return self._resume_series(last, store, asked, confirm)
        if not last and len(self.workspaces) > 1:
            cause = f"There is no earlier {'backfill' if backfill else 'run'} of these pipelines together."
            raise UrsidError(cause, "Give the paths that it began with, or one pipeline's, or leave out --continue.")
        own = (each for each in self.workspaces if last and last.pipeline_file == each.document.file)
        launcher = self.launcher.of(next(own, self.workspaces[0]))
        return launcher.resume(asked, id, backfill=backfill, confirm=confirm)

    @property
    def _files(self) -> list[str]:
        return sorted(relative(each.pipeline_file, each.root) for each in self.workspaces)

    def _is_of_these_paths(self, run: StoredRun) -> bool:
        if not (run.request.series and run.request.series.pipeline_files == self._files):
            return False
        # Projects that share a run store may have folders of the same names.
        file = self.launcher.workspace.root / run.pipeline_file
        return file.is_file() and run.pipeline in Workspace.around(file, self.launcher.config_file).pipeline_names()

    def _last_together(self, store: RunStore, asked: RunRequest, backfill: bool) -> StoredRun | None:
        """For one pipeline, a later run of its own comes first."""
        alone = self.workspaces[0].pipeline_names(asked.variant) if len(self.workspaces) == 1 else []
        own = store.latest(1, pipelines=alone, environment=asked.environment, backfills=backfill)
        since = own[0].begun_at if own else None
        later = store.latest(
            _MOST_RUNS_SEARCHED, environment=asked.environment, backfills=backfill, scheduled=False, begun_after=since
        )
        found = (each for each in (*later, *own) if self._is_of_these_paths(each))
        return next((each for each in found if not asked.variant or self._has_variant(each, asked.variant)), None)

    @staticmethod
    def _has_variant(run: StoredRun, variant: str) -> bool:
        return bool(run.request.series and any(each.request.variant == variant for each in run.request.series.stages))

    def _resume_series(
        self, last: StoredRun, store: RunStore, asked: RunRequest, confirm: Callable[[str], None]
    ) -> int:
        assert last.request.series
        if self.launcher.dry_run:
            raise UsageError(
                "--dry-run explains the continuing of one run.", "Give one pipeline's path and a run's id."
            )
        go_on_if_output_fails()
        last.refuse_if_too_old()
        if last.request.environment not in (asked.environment, self.launcher.workspace.config.environment("").name):
            confirm(last.request.environment)
        if asked.overrides:
            self.launcher.display.say(f"--var is passed over: a continued {last.noun} keeps its variables.")
        stages = [
            each.model_copy(update={"request": in_the_manner_of(asked, each.request)})
            for each in last.request.series.stages
        ]
        series = last.request.series.model_copy(update={"stages": stages})
        report = SeriesReport(self.launcher.display, self.paths, series)
        preflight, earlier = SeriesPreflight(self.launcher, store), runs_of_series(store, series)
        plans, graph = preflight.plans_today(stages)
        ended = {run.id for run in earlier if run.status is Status.SUCCEEDED}
        recoded = {
            AssetId(graph.id_of(plan.run.pipeline), name) for plan in plans for name in preflight.recoded(plan, ended)
        }
        several = SeriesLauncher(self.launcher, series, graph, report)
        return several.resume(store, asked.model_copy(update={"overrides": []}), earlier, recoded)
