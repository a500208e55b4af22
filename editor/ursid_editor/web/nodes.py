"""A project's assets as the canvas draws them. Each is known by its file, since names can clash or be half typed."""

import re
from datetime import datetime
from pathlib import PurePosixPath

from ursid.errors import Problem, errors_in
from ursid.frozen import frozen
from ursid.ledger.spans import moment_of
from ursid.project.asset import Asset
from ursid.project.layout import is_within
from ursid_coordinator.ledger.overview import Overview
from ursid_coordinator.ledger.states import BuildState
from ursid_editor.project.open_project import OpenPipeline, OpenProject

_MOST_SPANS = 3


@frozen
class Node:
    file: str
    name: str
    pipeline: str
    type: str = ""
    strategy: str = ""
    uri: str = ""
    code_file: str = ""
    # Files. The undeclared ones are read, and missing from `depends`.
    upstream: tuple[str, ...] = ()
    undeclared: tuple[str, ...] = ()
    state: BuildState | None = None
    reason: str = ""
    notes: tuple[str, ...] = ()
    last_build: datetime | None = None
    errors: int = 0
    warnings: int = 0
    is_enabled: bool = True
    is_broken: bool = False
    # Of another pipeline than the one that was asked for.
    is_outside: bool = False


class Assets:
    """A pipeline's assets, those whose files cannot be read included. The caller holds the project's lock."""

    def __init__(self, project: OpenProject, pipeline: OpenPipeline) -> None:
        self._project, self._pipeline = project, pipeline
        self.by_file = {asset.origin.file: asset for asset in pipeline.run.pipeline.assets}
        self.names = {file: asset.name for file, asset in self.by_file.items()}
        folder = PurePosixPath(pipeline.run.pipeline.file).with_name("assets")
        unread = (each.file for each in errors_in(pipeline.loaded.problems) if is_within(each.file, str(folder)))
        self._broken = set(unread) - self.by_file.keys()
        for file in self._broken:
            if asset := project.asset_in(file):
                self.by_file[file] = asset
            self.names[file] = asset.name if asset else self._likely_name(file, folder)
        self._files = {name: file for file, name in reversed(self.names.items())}
        self._by_uri = {
            asset.uri: asset.origin.file
            for each in (*project.pipelines, pipeline)
            for asset in each.run.pipeline.assets
            if asset.uri
        }

    def nodes(self, problems: dict[str, list[Problem]]) -> list[Node]:
        states = self._pipeline.states
        return [self._node(file, problems, states.get(name)) for file, name in sorted(self.names.items())]

    def _node(self, file: str, problems: dict[str, list[Problem]], overview: Overview | None) -> Node:
        name, asset, pipeline = self.names[file], self.by_file.get(file), self._pipeline.run.pipeline.name
        found = [
            each for place in {file, asset.origin.code_file if asset else file} for each in problems.get(place, [])
        ]
        errors = len(errors_in(found))
        if not asset:
            return Node(file, name, pipeline, errors=errors, warnings=len(found) - errors, is_broken=True)
        reads = (each.undeclared for each in found if each.undeclared)
        return Node(
            file,
            name,
            pipeline,
            asset.type,
            _strategy(asset),
            asset.uri,
            asset.origin.code_file,
            upstream=self._upstream(asset),
            undeclared=tuple(dict.fromkeys(filter(None, map(self._files.get, reads)))),
            state=overview.state if overview else None,
            reason=overview.reason if overview else "",
            notes=tuple(overview.notes(_MOST_SPANS)) if overview else (),
            last_build=moment_of(overview.latest.written) if overview and overview.latest else None,
            errors=errors,
            warnings=len(found) - errors,
            is_enabled=asset.enabled is not False,
            is_broken=file in self._broken,
        )

    def _upstream(self, asset: Asset) -> tuple[str, ...]:
        found = (self._files.get(each.asset) if each.asset else self._by_uri.get(each.uri) for each in asset.depends)
        return tuple(other for other in dict.fromkeys(found) if other and other != asset.origin.file)

    def _likely_name(self, file: str, folder: PurePosixPath) -> str:
        written = set(re.findall(r"""name:[ \t]*["']?([^\s"',]+)""", self._project.text(file))[:1])
        from_path = ".".join(PurePosixPath(file).relative_to(folder).with_suffix("").parts).removesuffix(".asset")
        return min(written & self._pipeline.loaded.broken_names, default=from_path)


def _strategy(asset: Asset) -> str:
    how = asset.materialization
    if not asset.is_materialized:
        return ""
    return "view" if how.type == "view" else how.strategy if "strategy" in how.model_fields_set else "table"
