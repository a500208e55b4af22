"""A pipeline as its saved files have it, whatever an editor holds unsaved."""

import posixpath
from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property
from typing import Any

from ursid.config import Connection, expand
from ursid.errors import ProjectError, UrsidError, did_you_mean, errors_in
from ursid.project.asset import Asset, Kind
from ursid.project.loading import LoadedPipeline, load_pipeline
from ursid.project.unsaved import overlaid
from ursid_editor.files.project_files import ProjectFiles
from ursid_editor.project.open_project import OpenPipeline


class SavedPipeline:
    def __init__(self, files: ProjectFiles, opened: OpenPipeline) -> None:
        self.files, self._workspace, self._request = files, opened.workspace, opened.run.request
        self.loaded = self.loaded_with({})
        self.pipeline = self.loaded.pipeline
        self.folder = posixpath.join(posixpath.dirname(self.pipeline.file), "assets")

    def loaded_with(self, texts: Mapping[str, str]) -> LoadedPipeline:
        """As it would be if those files had those texts."""
        workspace, request = self._workspace, self._request
        with overlaid({str(workspace.root / file): text for file, text in texts.items()}):
            return load_pipeline(workspace.pipeline_file, workspace.root, request.variant, request.overrides)

    def asset(self, given: str) -> Asset:
        """By its file or its name."""
        if found := self.find(given):
            return found
        if problems := errors_in(each for each in self.loaded.problems if each.file == given):
            raise ProjectError(problems)
        remedy = did_you_mean(given, self.pipeline.by_name, "If it is new or has a new name, save it first.")
        raise UrsidError(f"`{given}` is not an asset of the pipeline `{self.pipeline.name}`.", remedy)

    def find(self, given: str) -> Asset | None:
        by_file = (each for each in self.pipeline.assets if given in (each.origin.file, each.origin.code_file))
        return next(by_file, None) or self.pipeline.by_name.get(given)

    @cached_property
    def connections(self) -> Mapping[str, Connection]:
        """Those in the config file. A secrets backend is not asked."""
        config = self._workspace.config
        found = config.environments.get(self._request.environment or config.default_environment)
        return found.connections if found else {}

    def databases_of(self, connection: str) -> set[str]:
        """What SQL may call the connection's own database, in any environment, in lower case."""
        written: list[dict[str, Any]] = [
            expand(each.written) for each in self._workspace.config.connections if each.name == connection
        ]
        names = {str(each.get(key, "")) for each in written for key in ("database", "project_id", "catalog")}
        names |= {posixpath.splitext(posixpath.basename(str(each.get("path", ""))))[0] for each in written}
        return {name.lower() for name in names if name}

    def text_of(self, file: str) -> str:
        """Empty for one that the editor cannot read."""
        with suppress(UrsidError):
            return self.files.read(file)[0]
        return ""

    def own_data_file(self, seed: Asset) -> str:
        """The seed's file, if that lies in its folder or below it, and no other asset mentions it."""
        folder = posixpath.dirname(seed.origin.file)
        file = data_file_of(seed)
        if not (file.startswith(f"{folder}/") and self.files.allows(file) and self.files.exists(file)):
            return ""
        for other in (each for each in self.pipeline.assets if each is not seed):
            if file in (data_file_of(other), other.origin.file) or (
                other.kind is not Kind.SEED and posixpath.basename(file) in self.text_of(other.origin.code_file)
            ):
                return ""
        return file


def data_file_of(asset: Asset) -> str:
    """From the project root. Empty unless it is a seed whose `path` is a relative one."""
    path = str(asset.parameters.get("path", "")).replace("\\", "/") if asset.kind is Kind.SEED else ""
    if not path or path.startswith(("/", "{")) or "://" in path:
        return ""
    return posixpath.normpath(posixpath.join(posixpath.dirname(asset.origin.file), path))
