"""Which queue a step goes to. Most go to a shared one; some must go to one particular worker."""

import zlib
from dataclasses import dataclass, field

from ursid.cluster.broker import own_queue
from ursid.cluster.roster import Member
from ursid.errors import listing
from ursid_coordinator.nodes import DEFAULT_QUEUE, Placement
from ursid_coordinator.planning.plan import Plan
from ursid_coordinator.store.duckdb_files import KnownFile


@dataclass(frozen=True)
class Route:
    queue: str
    # The location of each DuckDB file that the step uses.
    files: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class NoRoute:
    reason: str


class Router:
    def __init__(self, plan: Plan, known_files: dict[str, KnownFile]) -> None:
        self._run, self.known_files = plan.run, known_files
        self._placements = plan.placements
        self._chosen: dict[str, str] = {}

    def route(self, placement: Placement, members: list[Member]) -> Route | NoRoute:
        together = self._run.request.one_worker
        sharing = self._placements if together else {placement}
        files = sorted({name for each in sharing for name in self._files(each, members)})
        queues = sorted({each.queue for each in sharing})
        # Without workers there is no telling which connections are DuckDB files.
        serving = [each for each in members if set(queues) <= set(each.queues) and not each.leaving]
        if files:
            worker = self._owner(files[0], members)
            if not worker:
                return NoRoute(f"No worker has the DuckDB connection `{files[0]}`. Start one with `ursid worker`.")
            here = self._files_at(worker)
            return Route(own_queue(worker.name), {name: here.get(name, "") for name in self._files(placement, members)})
        if not serving:
            flag = "" if queues == [DEFAULT_QUEUE] else f" --queues {','.join(queues)}"
            return NoRoute(f"No worker takes the queue {listing(queues)}. Start one with `ursid worker{flag}`.")
        if not together:
            return Route(placement.queue)
        turn = zlib.crc32(self._run.id.encode()) % len(serving)
        return Route(own_queue(self._keep("run", serving[turn:] + serving[:turn]).name))

    def _files_at(self, member: Member) -> dict[str, str]:
        return member.duckdb_files.get(self._run.request.environment, {})

    def _files(self, placement: Placement, members: list[Member]) -> list[str]:
        offered = {name for member in members for name in self._files_at(member)}
        named = [name for name in placement.connections if name in offered or name in self.known_files]
        return named or (sorted(offered) if placement.opens_duckdb else [])

    def _owner(self, connection: str, members: list[Member]) -> Member | None:
        """The longest-serving worker that has the file, so that coordinators agree without talking."""
        known = self.known_files.get(connection)
        candidates = [each for each in members if connection in self._files_at(each) and not each.leaving]
        candidates.sort(
            key=lambda each: (
                bool(known and self._files_at(each)[connection] != known.location),
                DEFAULT_QUEUE not in each.queues,
            )
        )
        return self._keep(f"file {connection}", candidates) if candidates else None

    def _keep(self, role: str, candidates: list[Member]) -> Member:
        """A choice holds for as long as that worker is there."""
        member = next((each for each in candidates if each.name == self._chosen.get(role)), candidates[0])
        self._chosen[role] = member.name
        return member
