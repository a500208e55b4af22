"""A project as it stands in an editor: the disk's files, with the unsaved texts laid over them."""

import threading
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from ursid.analysis.advice import advice
from ursid.analysis.validation import asset_problems, graph_problems
from ursid.config import Config
from ursid.errors import Problem, UrsidError
from ursid.project.asset import Asset
from ursid.project.documents import read_text
from ursid.project.layout import find_config, find_root, is_within, pipelines_below, relative
from ursid.project.unsaved import overlaid
from ursid.ranges import Range
from ursid.requesting import new_request
from ursid.runs import RunRequest
from ursid.typecheck.checking import TypeCheck
from ursid.workspace import Workspace
from ursid_coordinator.ledger.overview import Overview
from ursid_editor.project.states import overviews


class OpenPipeline:
    def __init__(self, workspace: Workspace, request: RunRequest) -> None:
        self.workspace = workspace
        self.loaded, self.run = workspace.load(request)
        self.types = TypeCheck(self.run, workspace.root, {})

    @cached_property
    def states(self) -> dict[str, Overview]:
        return overviews(self.workspace, self.run)


class OpenProject:
    def __init__(
        self,
        root: Path,
        config_file: Path | None = None,
        environment: str = "",
        variant: str = "",
        overrides: Sequence[str] = (),
    ) -> None:
        self.root, self.lock = find_root(root.resolve()), threading.RLock()
        self.config_file, self.environment, self.variant, self.overrides = config_file, environment, variant, overrides
        self._unsaved: dict[str, str] = {}
        self._open: dict[Path, OpenPipeline] = {}
        self._failures: list[Problem] = []
        self._last_read: dict[str, Asset] = {}
        self._is_stale = True

    def overlaid(self) -> AbstractContextManager[None]:
        """Within it, the core's readers see the unsaved texts."""
        return overlaid(self._unsaved)

    def text(self, file: str) -> str:
        """Empty for a file that is missing or cannot be read."""
        with self.overlaid(), suppress(UrsidError):
            return read_text(self.root / file, file)
        return ""

    def set_text(self, file: str, text: str | None) -> None:
        self.asset_in(file)
        if text is None:
            self._unsaved.pop(str(self.root / file), None)
        else:
            self._unsaved[str(self.root / file)] = text
        self._is_stale = True

    def changed_on_disk(self, files: Iterable[str]) -> None:
        self._is_stale = True

    @property
    def pipelines(self) -> list[OpenPipeline]:
        if self._is_stale:
            self._open = {file: self._open[file] for file in pipelines_below(self.root) if file in self._open}
            self._failures, self._is_stale = [], False
            for file in pipelines_below(self.root):
                try:
                    with self.overlaid():
                        self._open[file] = self._read(file)
                except UrsidError as error:
                    self._failures += error.problems
        return list(self._open.values())

    def _read(self, file: Path) -> OpenPipeline:
        workspace = Workspace(file, self.root, Config.read(self.config_file or find_config(file), self.root))
        variant = self.variant or workspace.variants[0]
        return OpenPipeline(
            workspace, new_request(environment=self.environment, variant=variant, overrides=list(self.overrides))
        )

    def pipeline_of(self, file: str) -> OpenPipeline | None:
        folders = {relative(each.workspace.pipeline_file.parent, self.root): each for each in self.pipelines}
        around = [folder for folder in folders if is_within(file, folder)]
        return folders[max(around, key=len)] if around else None

    def asset_in(self, file: str) -> Asset | None:
        if not (pipeline := self.pipeline_of(file)):
            return None
        for asset in pipeline.run.pipeline.assets:
            if file in (asset.origin.file, asset.origin.code_file):
                self._last_read[file] = asset
                return asset
        return self._last_read.get(file) if any(each.file == file for each in pipeline.loaded.problems) else None

    def problems_in(self, file: str) -> list[Problem]:
        return self.problems().get(file, [])

    def problems(self) -> dict[str, list[Problem]]:
        found, by_file = list[Problem](), dict[str, list[Problem]]()
        for each in self.pipelines:
            names, environment = each.run.pipeline.by_name, each.workspace.config.environment(self.environment)
            with self.overlaid():
                found += [*each.loaded.problems, *graph_problems(each.run.pipeline)]
                found += [*asset_problems(each.loaded, each.run, names)]
                found += advice(each.loaded, each.run, names, environment)
                found += [problem for name in names for problem in each.types.problems(name)]
        for problem in dict.fromkeys([*self._failures, *found]):
            line = problem.line or 1
            by_file.setdefault(problem.file, []).append(
                replace(problem, range=problem.range or Range(line, 1, line, 2))
            )
        return by_file
