"""The one source of problems, for `ursid validate`, the language server and the editor."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

from ursid.analysis.project_problems import link_problems
from ursid.config import Config
from ursid.diagnostics.pipeline_check import PipelineCheck, SeenColumns
from ursid.diagnostics.placing import placed
from ursid.diagnostics.readings import Reading
from ursid.errors import Problem, UrsidError
from ursid.frozen import frozen
from ursid.project.documents import text_of
from ursid.project.layout import CONFIG_NAME, find_config, relative
from ursid.project.variables import declared_overrides
from ursid.requesting import new_request
from ursid.workspace import Workspace, readings


@frozen
class Flags:
    config_file: Path | None = None
    environment: str = ""
    variant: str = ""
    overrides: Sequence[str] = ()


class ProjectCheck:
    """Some or all of a project's pipelines. It keeps what it has found until it is told to forget."""

    def __init__(self, root: Path, flags: Flags, seen: SeenColumns) -> None:
        self.root, self._flags, self._seen = root, flags, seen
        # One for each variant that can be read, and what keeps the others from being read.
        self.checks, self.failures = list[PipelineCheck](), list[Problem]()
        self._links: list[Problem] | None = None
        self._configs: dict[Path | None, tuple[Config, list[Problem]]] = {}
        self._earlier_configs: dict[Path | None, tuple[Config, list[Problem]]] = {}
        self._workspaces: dict[Path, Workspace] = {}
        self._readings: dict[tuple[Path, str], Reading] = {}

    def read(self, pipeline_files: Iterable[Path]) -> None:
        self.checks, self.failures, self._links = [], [], None
        workspaces = [each for each in map(self._workspace, pipeline_files) if each]
        try:
            chosen = list(readings(workspaces, self._flags.variant, self._flags.overrides)) if workspaces else []
        except UrsidError as error:
            chosen, self.failures = [], [*self.failures, *error.problems]
        for workspace, variant, overrides in chosen:
            for each in [variant] if variant else workspace.variants:
                result = self._reading(workspace, each, overrides).result(workspace)
                if isinstance(result, PipelineCheck):
                    self.checks.append(result)
                else:
                    self.failures += result

    def _workspace(self, file: Path) -> Workspace | None:
        config, problems = self._config(self._flags.config_file or find_config(file))
        self.failures += problems
        if not (workspace := self._workspaces.get(file)) or workspace.config is not config:
            workspace = self._workspaces[file] = Workspace(file, self.root, config)
        try:
            # What would otherwise fail amid the others, and keep them from being checked.
            _ = workspace.variants, declared_overrides(workspace.document, ())
        except UrsidError as error:
            self.failures += error.problems
            return None
        return workspace

    def _config(self, file: Path | None) -> tuple[Config, list[Problem]]:
        """Where it is at fault, the pipelines are checked as if there were none."""
        if file not in self._configs:
            try:
                (config := Config.read(file, self.root)).environment(self._flags.environment)
                # To ask a secrets backend anew after every save would hold up the next keystroke.
                if (earlier := self._earlier_configs.get(file)) and earlier[0].secrets is not None:
                    config = replace(config, secrets=earlier[0].secrets)
                self._configs[file] = config, []
            except UrsidError as error:
                self._configs[file] = Config(), error.problems
        return self._configs[file]

    def _reading(self, workspace: Workspace, variant: str, overrides: list[str]) -> Reading:
        reading = self._readings.get(key := (workspace.pipeline_file, variant))
        if not reading or reading.request.overrides != overrides:
            request = new_request(environment=self._flags.environment, variant=variant, overrides=overrides)
            reading = self._readings[key] = Reading(workspace, request, self._seen)
        return reading

    def forget(self, paths: Collection[str], *, is_text_only: bool) -> None:
        """By absolute path. `is_text_only` says that the disk is as it was, and that no file has come or gone."""
        if not is_text_only or any(self.is_config(path) for path in paths):
            self._earlier_configs, self._configs = self._earlier_configs | self._configs, {}
        self._workspaces = {
            file: each for file, each in self._workspaces.items() if is_text_only and str(file) not in paths
        }
        for reading in self._readings.values():
            reading.forget(paths, is_text_only=is_text_only)

    def forget_types(self) -> None:
        """For when the ledger has seen other columns."""
        for reading in self._readings.values():
            reading.forget_types()

    def link_problems(self) -> list[Problem]:
        if self._links is None:
            self._links = list(link_problems([each.pipeline for each in self.checks], self.root))
        return self._links

    def problems(self) -> list[Problem]:
        found = [problem for each in self.checks for problem in each.problems(each.pipeline.assets)]
        return self.finished([*self.failures, *found, *self.link_problems()])

    def problems_in(self, file: str) -> list[Problem]:
        name = str(self.root / file) if self.is_config(file) else file
        found = [problem for each in self.checks for problem in each.problems_in(name)]
        own = (asset for each in self.checks for asset in each.pipeline.assets if asset.origin.file == file)
        if any(asset.uri or any(each.uri for each in asset.depends) for asset in own):
            found += self.link_problems()
        return self.finished(each for each in (*self.failures, *found) if self._name(each.file) == file)

    def finished(self, problems: Iterable[Problem]) -> list[Problem]:
        """Each once, with its range and its fix, and in order: warnings first, so that errors end a listing."""
        text, is_config = cache(partial(text_of, self.root)), cache(self.is_config)
        found = []
        for each in dict.fromkeys(problems):
            # A connection's keys are known by their lines only.
            named = replace(each, file=self._name(each.file), key=None if is_config(each.file) else each.key)
            found.append(placed(named, text(named.file), may_fix=not is_config(each.file)))
        return sorted(dict.fromkeys(found), key=_order)

    def is_config(self, file: str) -> bool:
        """Such a file holds secrets, so none of its text may be shown."""
        path, given = (self.root / file).resolve(), [self._flags.config_file, *self._configs]
        return CONFIG_NAME in (path.name, Path(file).name) or any(each and each.resolve() == path for each in given)

    def _name(self, file: str) -> str:
        return relative(Path(file), self.root) if file.startswith(f"{self.root}/") else file


def _order(problem: Problem) -> tuple[bool, str, int, int, str, str]:
    column = problem.range.column if problem.range else 0
    return problem.severity == "error", problem.file, problem.line or 0, column, problem.cause, problem.remedy
