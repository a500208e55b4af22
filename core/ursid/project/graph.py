"""Which asset comes after which."""

from collections import deque
from collections.abc import Iterable, Mapping
from graphlib import CycleError, TopologicalSorter
from typing import TypeVar

from ursid.project.asset import Dependency
from ursid.project.pipeline import Pipeline

Edges = Mapping[str, list[str]]
Node = TypeVar("Node")


class Graph:
    def __init__(self, pipeline: Pipeline, *, symbolic: bool = False) -> None:
        """With `symbolic`, it includes the dependencies that are lineage only."""
        self._by_uri = {asset.uri: asset.name for asset in pipeline.assets if asset.uri}
        self.upstream: dict[str, list[str]] = {}
        self.downstream: dict[str, list[str]] = {name: [] for name in pipeline.by_name}
        for name, asset in pipeline.by_name.items():
            named = (self._target(each) for each in asset.depends if symbolic or each.mode == "full")
            self.upstream[name] = [other for other in dict.fromkeys(named) if other in self.downstream]
            for other in self.upstream[name]:
                self.downstream[other].append(name)

    def _target(self, dependency: Dependency) -> str:
        return dependency.asset or self._by_uri.get(dependency.uri, "")

    def order(self) -> list[str]:
        return list(TopologicalSorter(self.upstream).static_order())

    def cycles(self) -> list[list[str]]:
        """Each is a chain of names that ends where it began, every one depending on the next."""
        found, upstream = list[list[str]](), dict(self.upstream)
        while len(found) < 20:
            try:
                TopologicalSorter(upstream).prepare()
            except CycleError as error:
                found.append(cycle := error.args[1][::-1])
                upstream[cycle[0]] = [name for name in upstream[cycle[0]] if name != cycle[1]]
            else:
                break
        return found


def reach(edges: Mapping[Node, list[Node]], names: Iterable[Node], depth: int | None = None) -> set[Node]:
    """The names, and all that lie within `depth` edges of them."""
    seen = set(names)
    frontier = deque((name, 0) for name in seen)
    while frontier:
        name, distance = frontier.popleft()
        if distance != depth:
            fresh = [other for other in edges[name] if other not in seen]
            seen.update(fresh)
            frontier.extend((other, distance + 1) for other in fresh)
    return seen
