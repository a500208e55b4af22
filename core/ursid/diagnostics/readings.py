"""One variant of one pipeline, read again after a change with as little work as will do."""

from collections.abc import Collection

from ursid.diagnostics.connections import ConnectionCheck
from ursid.diagnostics.pipeline_check import PipelineCheck, SeenColumns
from ursid.diagnostics.studies import Study
from ursid.errors import Problem, UrsidError
from ursid.project.asset import Kind
from ursid.project.asset_files import Outcome
from ursid.project.keeping import Kept
from ursid.project.loading import load_pipeline
from ursid.runs import RunRequest, RunSpec
from ursid.workspace import Workspace


class Reading:
    def __init__(self, workspace: Workspace, request: RunRequest, seen: SeenColumns) -> None:
        self.request, self._seen, self._workspace = request, seen, workspace
        self._kept, self._studies = Kept[Outcome](), dict[str, Study]()
        # What lasts for as long as the config does. A new run would ask git for the commit.
        self._lasting: tuple[RunSpec, ConnectionCheck] | None = None
        self._result: PipelineCheck | list[Problem] | None = None

    def result(self, workspace: Workspace) -> PipelineCheck | list[Problem]:
        """The problems, if the pipeline cannot be read at all."""
        if self._result is None or workspace is not self._workspace:
            self._lasting = self._lasting if workspace.config is self._workspace.config else None
            self._workspace = workspace
            try:
                self._result = self._read(workspace)
            except UrsidError as error:
                self._result = error.problems
        return self._result

    def _read(self, workspace: Workspace) -> PipelineCheck:
        request = self.request
        loaded = load_pipeline(workspace.pipeline_file, workspace.root, request.variant, request.overrides, self._kept)
        run, connections = self._lasting = self._lasting or (
            workspace.run_of(loaded.pipeline, request),
            ConnectionCheck(workspace.config.environment(request.environment)),
        )
        run = run.model_copy(update={"pipeline": loaded.pipeline})
        return PipelineCheck(workspace, loaded, run, self._seen, self._studies, connections)

    def forget(self, paths: Collection[str], *, is_text_only: bool) -> None:
        """`is_text_only` says that the disk is as it was, and that no file has come or gone."""
        is_touched = self._kept.forget(paths) | (not is_text_only and self._kept.forget_changed())
        if is_text_only and all(path.endswith((".sql", ".py", ".yml", ".yaml")) for path in paths):
            stale = [file for file, study in self._studies.items() if not study.modules.isdisjoint(paths)]
        else:
            stale = [file for file, study in self._studies.items() if study.asset.kind in (Kind.PYTHON, Kind.SEED)]
        for file in stale:
            del self._studies[file]
        folder = f"{self._workspace.pipeline_file.parent}/"
        is_near = any(path.startswith(folder) or path.endswith(("/glossary.yml", "/glossary.yaml")) for path in paths)
        if is_touched or stale or is_near or not is_text_only:
            self._result = None

    def forget_types(self) -> None:
        self._result = None
