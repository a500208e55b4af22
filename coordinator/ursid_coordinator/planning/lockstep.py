"""Which stages of a backfill must go through its windows together, since one must not run ahead of another's reader."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import combinations

from ursid.analysis.sql_analysis import finder_of
from ursid.project.asset import WITHOUT_ROWS, Kind
from ursid.project.graph import reach
from ursid.project.project_graph import AssetId, ProjectGraph
from ursid_coordinator.planning.facts import Facts
from ursid_coordinator.planning.plan import Plan
from ursid_coordinator.planning.roles import Role, Timing


def lockstep_groups(
    graph: ProjectGraph, plans: Mapping[str, Plan], parts: Sequence[set[AssetId]], needs: Sequence[list[int]]
) -> dict[int, int]:
    """For each part that is in a group, by position, the group's first."""
    part_of = {asset: at for at, part in enumerate(parts) for asset in part}
    pairs = [(part_of[table], part_of[reader]) for table, reader in _Reads(graph, plans).order_dependent()]
    # Only a single run can see what the assets of one pipeline read of each other.
    pipelines = [min(part).pipeline for part in parts]
    pairs += [(a, b) for a, b in combinations(range(len(parts)), 2) if pipelines[a] == pipelines[b]]
    ends = {at for pair in pairs for at in pair}
    between = {at for at in range(len(parts)) if ends.intersection(needs[at]) and any(at in needs[end] for end in ends)}
    links: dict[int, list[int]] = {at: [] for at in ends | between}
    pairs += [(other, at) for at in links for other in needs[at] if other in links]
    for a, b in pairs:
        links[a].append(b)
        links[b].append(a)
    return {at: min(reach(links, [at])) for at in links}


class _Reads:
    def __init__(self, graph: ProjectGraph, plans: Mapping[str, Plan]) -> None:
        self._graph, self._plans = graph, plans
        self._finders = {id: finder_of(plan.run.pipeline) for id, plan in plans.items()}
        self._roles: dict[AssetId, Role] = {
            AssetId(id, name): plan.roles[name] for id, plan in plans.items() for name in plan.assets
        }
        self._symbolic = ProjectGraph(list(graph.pipelines.values()), symbolic=True)
        self._idle_edges = {id: [] if id in self._roles else others for id, others in graph.upstream.items()}

    def order_dependent(self) -> Iterator[tuple[AssetId, AssetId]]:
        """Each table and reader in another pipeline, where the reader could tell that later windows are written."""
        reads = {reader: self._read_by(reader) for reader in self._roles}
        readers = {id: list(others) for id, others in self._graph.downstream.items()}
        for reader, tables in reads.items():
            for table in tables:
                readers[table].append(reader)
        in_each = [id for id, role in self._roles.items() if role.timing is Timing.EACH]
        changing = reach(readers, (id for id in in_each if self._graph.asset(id).kind not in WITHOUT_ROWS))
        # The rest only have to see the tables as the last window leaves them.
        seen_in_each = reach(
            {id: [*others, *reads.get(id, ())] for id, others in self._graph.upstream.items()}, in_each
        )
        for reader in seen_in_each.intersection(reads):
            for table in reads[reader] & changing:
                if table.pipeline != reader.pipeline and not self._stays_in_its_window(reader, table):
                    yield table, reader

    def _read_by(self, reader: AssetId) -> set[AssetId]:
        """The running assets that it depends on or names. A name that its own pipeline has means that one's asset."""
        own = self._graph.pipelines[reader.pipeline].by_name
        facts = Facts(self._plans[reader.pipeline].steps_of[reader.asset], self._finders[reader.pipeline])
        found = {*self._symbolic.upstream[reader], *(AssetId(reader.pipeline, name) for name in facts.named)}
        for id in self._plans.keys() - {reader.pipeline}:
            found |= {AssetId(id, name) for name in facts.named_among(self._finders[id]) if name not in own}
        if facts.blind_spot:
            found |= reach(self._graph.upstream, [reader])
        return {each for each in reach(self._idle_edges, found) if each in self._roles} - {reader}

    def _stays_in_its_window(self, reader: AssetId, table: AssetId) -> bool:
        """Whether the table keeps its earlier windows as they were, and the reader's SQL sees no later one."""
        written, role = self._roles[table], self._roles[reader]
        if not (
            written.window_key and role.bounds and not role.blind_spot and self._graph.asset(reader).kind is Kind.SQL
        ):
            return False
        bounds = replace(role.bounds, finder=self._finders[table.pipeline], _shapes={}, _latest={})
        windows = self._plans[reader.pipeline].windows[:-1]
        return all(bounds.hold(table.asset, written.window_key, window) for window in windows)
