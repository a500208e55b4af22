"""Which asset comes after which, over all the pipelines of a project."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import NamedTuple, Self

from ursid.errors import UrsidError, did_you_mean, listing
from ursid.project.asset import Asset
from ursid.project.documents import read_yaml
from ursid.project.graph import Dependencies, Graph
from ursid.project.layout import pipelines_below, relative
from ursid.project.loading import load_pipeline
from ursid.project.pipeline import Pipeline
from ursid.project.variables import variants_of


class AssetId(NamedTuple):
    # The pipeline's name, with `@VARIANT` if its variants share a name.
    pipeline: str
    asset: str

    def __str__(self) -> str:
        return f"{self.pipeline}:{self.asset}"


class ProjectGraph(Dependencies[AssetId]):
    def __init__(self, pipelines: Sequence[Pipeline], *, symbolic: bool = False) -> None:
        """With `symbolic`, it includes the dependencies that are lineage only."""
        self.pipelines = _by_id(pipelines)
        self._ids = {(pipeline.file, pipeline.variant): id for id, pipeline in self.pipelines.items()}
        # A list, since the variants of a pipeline can share a `uri`.
        self.by_uri: dict[str, list[AssetId]] = {}
        for id, pipeline in self.pipelines.items():
            for name, asset in pipeline.by_name.items():
                if asset.uri:
                    self.by_uri.setdefault(asset.uri, []).append(AssetId(id, name))
        upstream = {}
        for id, pipeline in self.pipelines.items():
            for name, inside in Graph(pipeline, symbolic=symbolic).upstream.items():
                uris = _uris_needed(pipeline.by_name[name], symbolic)
                found = [AssetId(id, other) for other in inside] + [
                    other for uri in uris for other in self.resolve(uri, id) if other.pipeline != id
                ]
                upstream[AssetId(id, name)] = list(dict.fromkeys(found))
        super().__init__(upstream)

    @classmethod
    def around(cls, pipeline: Pipeline, root: Path, *, symbolic: bool = False) -> Self:
        """That pipeline as it is given, and the project's others as they lie on disk."""
        return cls(with_the_others([pipeline], root), symbolic=symbolic)

    def id_of(self, pipeline: Pipeline) -> str:
        return self._ids[pipeline.file, pipeline.variant]

    def asset(self, id: AssetId) -> Asset:
        return self.pipelines[id.pipeline].by_name[id.asset]

    def resolve(self, uri: str, reader: str) -> list[AssetId]:
        """What a `uri` means to a pipeline: its own asset, else one in a variant of its name, else all that have it."""
        found, variant = self.by_uri.get(uri, []), self.pipelines[reader].variant
        own = [each for each in found if each.pipeline == reader]
        return own or [each for each in found if self.pipelines[each.pipeline].variant == variant] or found


class NamedGraph(Dependencies[str]):
    """A project's graph by the names that a user sees: `PIPELINE:ASSET`, and the asset's alone in the home pipeline."""

    def __init__(self, graph: ProjectGraph, home: str = "") -> None:
        self.project = graph
        self.names = {id: id.asset if id.pipeline == home else str(id) for id in graph.upstream}
        self.ids = {name: id for id, name in self.names.items()}
        super().__init__({self.names[id]: [self.names[each] for each in graph.upstream[id]] for id in self.names})

    def find(self, given: str) -> str:
        """The asset of that name, which needs its pipeline's only if several have one."""
        found = [name for id, name in self.names.items() if given in (name, str(id), id.asset)]
        if given in found or len(found) == 1:
            return given if given in found else found[0]
        if found:
            raise UrsidError(f"Several pipelines have an asset `{given}`.", f"Give one of them: {listing(found)}.")
        remedy = did_you_mean(given, (id.asset for id in self.names), "Give an asset's name or path.")
        raise UrsidError(f"`{given}` is not an asset of these pipelines.", remedy)


def has_links(pipeline: Pipeline) -> bool:
    """Whether an edge could join it to another pipeline, in either direction."""
    return any(asset.uri or _uris_needed(asset, symbolic=True) for asset in pipeline.assets)


def outside_uris(pipeline: Pipeline, *, symbolic: bool = False) -> set[str]:
    """The URIs that a pipeline depends on and does not have. Without any, its upstream needs no other pipeline read."""
    needed = {uri for asset in pipeline.assets for uri in _uris_needed(asset, symbolic)}
    return needed - {asset.uri for asset in pipeline.assets}


def with_the_others(given: Sequence[Pipeline], root: Path) -> list[Pipeline]:
    """Those pipelines, and then each variant of every other in the project that can be read."""
    known = {(pipeline.file, pipeline.variant) for pipeline in given}
    return [*given, *(pipeline for file in pipelines_below(root) for pipeline in _read(file, root, known))]


def with_the_linked(given: Sequence[Pipeline], root: Path) -> Sequence[Pipeline]:
    """The others are read only if an edge could lead to one."""
    return with_the_others(given, root) if any(map(has_links, given)) else given


def _read(file: Path, root: Path, known: set[tuple[str, str]]) -> Iterator[Pipeline]:
    name = relative(file, root)
    with suppress(UrsidError, OSError):
        for variant in variants_of(read_yaml(file, name)) or [""]:
            if (name, variant) not in known:
                with suppress(UrsidError):
                    yield load_pipeline(file, root, variant).pipeline


def _uris_needed(asset: Asset, symbolic: bool) -> list[str]:
    return [each.uri for each in asset.depends if not each.asset and (symbolic or each.mode == "full")]


def _by_id(pipelines: Sequence[Pipeline]) -> dict[str, Pipeline]:
    uses = Counter((each.file, each.name) for each in pipelines)
    ids = [f"{each.name}@{each.variant}" if uses[each.file, each.name] > 1 else each.name for each in pipelines]
    # Two folders can give their pipelines one name.
    return {
        f"{id}@{PurePosixPath(each.file).parent}" if ids.count(id) > 1 else id: each
        for id, each in zip(ids, pipelines, strict=True)
    }
