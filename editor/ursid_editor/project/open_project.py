"""A project as it stands in an editor: the disk's files, with the unsaved texts laid over them."""

import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from pathlib import Path

from ursid.diagnostics.pipeline_check import PipelineCheck
from ursid.diagnostics.placing import placed
from ursid.diagnostics.project_check import Flags, ProjectCheck
from ursid.errors import Problem
from ursid.file_stamps import stamp_of
from ursid.project.asset import Asset
from ursid.project.documents import text_of
from ursid.project.layout import find_root, is_within, pipelines_below, relative
from ursid.project.unsaved import is_file, overlaid
from ursid.runs import RunSpec
from ursid.typecheck.checking import TypeCheck
from ursid.typecheck.schemas import Seen
from ursid.workspace import Workspace
from ursid_coordinator.ledger.overview import Overview
from ursid_editor.project.ledger_view import LedgerView
from ursid_editor.project.watching import RUN_STORE


class OpenPipeline:
    """In the chosen variant, or else its first. While pipeline.yml is broken, it stays as it last was."""

    def __init__(self, check: PipelineCheck, ledger: LedgerView, project: "OpenProject") -> None:
        self.workspace, self.loaded, self.run = check.workspace, check.loaded, check.run
        self._check, self._ledger, self._project = check, ledger, project

    @property
    def types(self) -> TypeCheck:
        with self._project.overlaid():
            return self._check.types

    @property
    def states(self) -> dict[str, Overview]:
        """Of the saved files. After a save or a run it waits for them, and meanwhile others can take the lock."""
        return self._ledger.states(self._project.lock)


class OpenProject:
    """Files are named relative to `root`. A caller on a thread holds `lock`. Nothing is worked out until asked for."""

    def __init__(
        self,
        root: Path,
        config_file: Path | None = None,
        environment: str = "",
        variant: str = "",
        overrides: Sequence[str] = (),
    ) -> None:
        self.root, self.lock = find_root(root.resolve()), threading.RLock()
        self.config_file, self.environment = config_file and config_file.absolute(), environment
        self._check = ProjectCheck(self.root, Flags(self.config_file, environment, variant, overrides), self._seen)
        self._unsaved: dict[str, str] = {}
        # What has happened since the project was last read.
        self._changed, self._is_text_only, self._config_stamp = set[str](), False, object()
        self._pipeline_files: list[Path] = []
        self._open: dict[Path, OpenPipeline] = {}
        self._ledgers: dict[tuple[Path, str], LedgerView] = {}
        self._assets, self._last_assets = dict[str, Asset](), dict[str, Asset]()
        self._problems: dict[str, list[Problem]] | None = None

    def overlaid(self) -> AbstractContextManager[None]:
        """Within it, the core's readers see the unsaved texts."""
        return overlaid(self._unsaved)

    def text(self, file: str) -> str:
        """Empty for a file that is missing or cannot be read."""
        with self.overlaid():
            return text_of(self.root, file)

    def set_text(self, file: str, text: str | None) -> None:
        """None goes back to the disk's. A file that the disk lacks is there for as long as it has a text."""
        if self._unsaved.get(path := str(self.root / file)) == text:
            return
        if file not in self._last_assets:
            # Its last readable version may be the one on the disk.
            self._refresh()
        comes_or_goes = (text is None or path not in self._unsaved) and not is_file(path)
        if text is None:
            del self._unsaved[path]
        else:
            self._unsaved[path] = text
        self._changed.add(path)
        self._is_text_only &= not comes_or_goes

    def changed_on_disk(self, files: Iterable[str]) -> None:
        """A name may be a folder's, or `RUN_STORE`."""
        for ledger in self._ledgers.values():
            ledger.outdate()
        if paths := {str(self.root / file) for file in files if file != RUN_STORE}:
            self._changed |= paths
            self._is_text_only = False

    @property
    def pipelines(self) -> list[OpenPipeline]:
        self._refresh()
        return list(self._open.values())

    def pipeline_of(self, file: str) -> OpenPipeline | None:
        self._refresh()
        around = [each for each in self._pipeline_files if is_within(file, relative(each.parent, self.root))]
        return self._open.get(max(around, key=lambda each: len(each.parts))) if around else None

    def asset_in(self, file: str) -> Asset | None:
        """While its header is half typed, the last version that could be read."""
        pipeline, last = self.pipeline_of(file), self._last_assets.get(file)
        if file in self._assets or not (pipeline and last):
            return self._assets.get(file)
        return last if any(each.file == last.origin.file for each in pipeline.loaded.problems) else None

    def problems_in(self, file: str) -> list[Problem]:
        """For after a keystroke: it looks at little else, and does not wait for the run store."""
        self._refresh()
        if self._problems is not None:
            return self._problems.get(file, [])
        with self.overlaid():
            unplaced = self._in_a_pipeline_file(self._check.failures)
            return [*self._check.problems_in(file), *(each for each in unplaced if each.file == file)]

    def problems(self) -> dict[str, list[Problem]]:
        """Of each file that has any. After a save or a run it waits for the run store, as `states` does."""
        self._refresh()
        for each in list(self._check.checks):
            self._ledger(each.workspace, each.run).wait_for_columns(self.lock)
        self._refresh()
        if self._problems is None:
            with self.overlaid():
                found = self._check.problems()
            self._problems = {}
            for problem in (*(each for each in found if each.file), *self._in_a_pipeline_file(found)):
                self._problems.setdefault(problem.file, []).append(problem)
        return dict(self._problems)

    def steps_to_problems(self) -> Iterator[None]:
        """Most of the work of `problems`, an asset at a time, for a caller who lets others in between."""
        self._refresh()
        for check, asset in [(each, asset) for each in self._check.checks for asset in each.pipeline.assets]:
            with self.overlaid():
                check.look_ahead(asset)
            yield

    def _in_a_pipeline_file(self, problems: list[Problem]) -> list[Problem]:
        """An editor can only show a problem in a file, so those without one, as of a flag, go to a pipeline.yml."""
        file = relative(self._pipeline_files[0], self.root) if self._pipeline_files else ""
        failures = dict.fromkeys(each for each in problems if not each.file)
        return [placed(replace(each, file=file), self.text(file)) for each in failures]

    def _refresh(self) -> None:
        # A config file outside the project is not watched.
        stamp, self._config_stamp = self._config_stamp, self.config_file and stamp_of(self.config_file)
        self._is_text_only &= stamp == self._config_stamp
        has_new_columns = sum(each.take_new_columns() for each in self._ledgers.values())
        if self._is_text_only and not (self._changed or has_new_columns):
            return
        if has_new_columns:
            self._check.forget_types()
        if not self._is_text_only:
            self._pipeline_files = pipelines_below(self.root)
        with self.overlaid():
            self._check.forget(self._changed, is_text_only=self._is_text_only)
            self._check.read(self._pipeline_files)
        self._changed, self._is_text_only, self._problems = set(), True, None
        self._take_pipelines()

    def _take_pipelines(self) -> None:
        # In reverse, so that a pipeline's first variant stands.
        for check in reversed(self._check.checks):
            ledger = self._ledger(check.workspace, check.run)
            ledger.workspace, ledger.run = check.workspace, check.run
            self._open[check.workspace.pipeline_file] = OpenPipeline(check, ledger, self)
        self._open = {file: self._open[file] for file in self._pipeline_files if file in self._open}
        assets = [asset for each in self._open.values() for asset in each.run.pipeline.assets]
        self._assets = {each.origin.code_file: each for each in assets} | {each.origin.file: each for each in assets}
        self._last_assets |= self._assets

    def _ledger(self, workspace: Workspace, run: RunSpec) -> LedgerView:
        if (key := (workspace.pipeline_file, run.pipeline.variant)) not in self._ledgers:
            self._ledgers[key] = LedgerView(workspace, run, self._differs_from_the_disk)
        return self._ledgers[key]

    def _seen(self, workspace: Workspace, run: RunSpec) -> Seen:
        return self._ledger(workspace, run).seen(run.pipeline, self._edited_files())

    def _differs_from_the_disk(self) -> bool:
        """Whether the pipelines, as they were last read, may."""
        return not self._is_text_only or bool(self._changed or self._edited_files())

    def _edited_files(self) -> set[str]:
        with overlaid({}):
            paths = [path for path, text in self._unsaved.items() if text != text_of(self.root, path)]
        return {relative(Path(path), self.root) for path in paths}
