"""Workers as Redis knows them, and their load as the run store does."""

from importlib.metadata import version
from typing import Any

from redis import RedisError

from ursid.cluster import broker
from ursid.cluster.roster import Member, Roster
from ursid.errors import UrsidError
from ursid_coordinator.dispatch.dispatcher import EMBEDDED_WORKER
from ursid_coordinator.nodes import DEFAULT_QUEUE
from ursid_coordinator.planning.plan import EMBEDDED_WORKERS
from ursid_coordinator.runtime import Runtime
from ursid_coordinator.store.activity import in_flight
from ursid_coordinator.store.database import Database
from ursid_coordinator.web.models import Cluster, Queue, Worker


class Fleet:
    def __init__(self, runtime: Runtime, database: Database, flower_url: str) -> None:
        self._url, self._database = runtime.settings.broker, database
        self._facts = {"version": version("ursid"), "project": runtime.root.name, "flower_url": flower_url}
        self._embedded = Member(name=EMBEDDED_WORKER, slots=EMBEDDED_WORKERS, joined=database.clock())
        self._client: Any = None

    def describe(self) -> Cluster:
        (members, problem), (waiting, held) = self._members(), in_flight(self._database)
        workers = [
            Worker(**each.model_dump(include={"name", "queues", "slots", "joined", "leaving"}), busy=held[each.name])
            for each in sorted(members, key=lambda member: member.name)
        ]
        names = (
            sorted({DEFAULT_QUEUE, *waiting, *(name for each in members for name in each.queues)}) if self._url else []
        )
        queues = [
            Queue(
                name=name,
                length=waiting[name],
                workers=sum(name in each.queues and not each.leaving for each in members),
            )
            for name in names
        ]
        address = self._url and broker.address(self._url)
        return Cluster(**self._facts, broker=address, workers=workers, queues=queues, problem=problem)

    def _members(self) -> tuple[list[Member], str]:
        if not self._url:
            return [self._embedded], ""
        try:
            self._client = self._client or broker.connect(self._url)
            return Roster(self._client).members(), ""
        except UrsidError as error:
            return [], error.problems[0].cause
        except RedisError as error:
            return [], f"Redis at {broker.address(self._url)} is away: {error}"
