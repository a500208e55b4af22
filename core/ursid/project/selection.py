"""Which assets a run takes: by path, by tag, or by a selector in dbt's grammar."""

import re
from fnmatch import fnmatchcase
from pathlib import PurePosixPath

from pydantic import BaseModel

from ursid.errors import UrsidError, UsageError, did_you_mean
from ursid.project.asset import Asset
from ursid.project.graph import Graph, reach
from ursid.project.pipeline import Pipeline

_TERM = re.compile(r"(?:(?P<family>@)|(?P<up>\d*)\+)?(?:(?P<method>\w+):)?(?P<pattern>[^+@]+)(?:\+(?P<down>\d*))?")


class Selection(BaseModel, frozen=True, defer_build=True):
    # Files or folders, relative to the project root.
    paths: list[str] = []
    tags: list[str] = []
    excluded_tags: list[str] = []
    selector: str = ""
    downstream: bool = False

    def apply(self, pipeline: Pipeline) -> set[str]:
        graph = Graph(pipeline)
        chosen = set(pipeline.by_name)
        if self.paths:
            chosen = {name for path in self.paths for name in _at_path(pipeline, path)}
        if self.selector:
            chosen &= {name for union in self.selector.split() for name in _intersection(union, pipeline, graph)}
        if self.tags:
            chosen &= _tagged(pipeline, self.tags)
        if self.downstream:
            chosen = reach(graph.downstream, chosen)
        chosen -= _tagged(pipeline, self.excluded_tags)
        if pipeline.assets and not chosen:
            tags = {tag for asset in pipeline.assets for tag in asset.tags}
            hint = did_you_mean(self.tags[0], tags - set(self.tags)) if self.tags else ""
            wanted = " ".join([*self.paths, *self.tags, self.selector]).strip() or "the selection"
            raise UrsidError(f"No asset is left by `{wanted}`.", hint or "Check the path, tags and selector.")
        return chosen


def _tagged(pipeline: Pipeline, tags: list[str]) -> set[str]:
    return {asset.name for asset in pipeline.assets if not set(tags).isdisjoint(asset.tags)}


def _at_path(pipeline: Pipeline, path: str) -> list[str]:
    found = [
        asset.name
        for asset in pipeline.assets
        if path == asset.origin.code_file or PurePosixPath(asset.origin.file).is_relative_to(path)
    ]
    if not found:
        raise UrsidError("There is no asset here.", "An asset lies under assets/ and has a @bruin header.", path)
    return found


def _intersection(text: str, pipeline: Pipeline, graph: Graph) -> set[str]:
    return set.intersection(*(_term(term, pipeline, graph) for term in text.split(",")))


def _term(text: str, pipeline: Pipeline, graph: Graph) -> set[str]:
    term = _TERM.fullmatch(text)
    if not term or term["method"] not in (None, "tag", "path", "file", "fqn"):
        raise UsageError(f"`{text}` is not a selector.", "Write a name, tag:, path:, file: or fqn:, with + or @.")
    pattern = term["pattern"].removeprefix("./").rstrip("/")
    named = {
        asset.name
        for asset in pipeline.assets
        if any(fnmatchcase(label, pattern) for label in _labels(asset, term["method"], pipeline))
    }
    if not named and not term["method"] and "*" not in pattern:
        raise UrsidError(f"The selector names `{pattern}`, which is no asset.", did_you_mean(pattern, pipeline.by_name))
    if term["family"]:
        return reach(graph.upstream, reach(graph.downstream, named))
    found = set(named)
    for depth, edges in ((term["up"], graph.upstream), (term["down"], graph.downstream)):
        if depth is not None:
            found |= reach(edges, named, int(depth) if depth else None)
    return found


def _labels(asset: Asset, method: str | None, pipeline: Pipeline) -> list[str]:
    """Everything that a selector of that method can call the asset."""
    file = PurePosixPath(asset.origin.file)
    inside = file.relative_to(PurePosixPath(pipeline.file).parent)
    below_assets = inside.relative_to("assets")
    stem = file.name.partition(".")[0]
    parts = [*below_assets.parent.parts, stem]
    labels = {
        "tag": asset.tags,
        "path": [str(each) for path in (file, inside, below_assets) for each in (path, *path.parents[:-1])],
        "file": [file.name, file.stem, stem],
        "fqn": [
            lead + name
            for name in (asset.name, ".".join(parts), ".".join(["assets", *parts]))
            for lead in ("", f"{pipeline.name}.")
        ],
    }
    return labels[method] if method else labels["fqn"] + labels["path"] + labels["file"]
