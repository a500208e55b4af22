"""What a request has at hand."""

import json
from collections.abc import Callable, Sequence
from typing import Annotated

from fastapi import Depends, Header, Request
from pydantic import BaseModel

from ursid.errors import UrsidError, did_you_mean
from ursid.frozen import frozen
from ursid.options import asked_by_fields
from ursid.project.project_graph import AssetId
from ursid_coordinator.serving.inventory import Inventory
from ursid_coordinator.serving.served_pipelines import ServedPipeline
from ursid_coordinator.serving.server import Server
from ursid_coordinator.store.idempotency import queue_once
from ursid_coordinator.store.queueing import QueuedRun
from ursid_coordinator.store.runs import RunStore
from ursid_coordinator.store.stored_runs import StoredRun
from ursid_coordinator.web.fleet import Fleet


class NotFound(UrsidError):
    pass


class Conflict(UrsidError):
    """The run is not in a state for that."""


@frozen
class Backend:
    server: Server
    # On connections of its own, so that no crowd of requests can starve a run's heartbeat.
    store: RunStore
    fleet: Fleet

    def pipeline(self, id: str) -> ServedPipeline:
        pipelines = {each.id: each for each in self.server.pipelines.current}
        if id not in pipelines:
            raise NotFound(f"There is no pipeline `{id}`.", did_you_mean(id, pipelines))
        return pipelines[id]

    def queue(self, key: str, asked: BaseModel, prepare: Callable[[], Sequence[QueuedRun]]) -> list[StoredRun]:
        content = type(asked).__name__ + json.dumps(
            asked.model_dump(mode="json", exclude_defaults=True), sort_keys=True
        )
        ids = queue_once(self.store.database, key, content, prepare)
        self.server.wake()
        return [self.store.find(id) for id in ids]

    def require_environment(self, environment: str) -> None:
        """It may be left empty."""
        if environment and environment not in (known := self.server.inventories.environments):
            raise NotFound(f"There is no environment `{environment}`.", did_you_mean(environment, known))

    def inventory(self, environment: str) -> Inventory:
        self.require_environment(environment)
        return self.server.inventories.of(environment)

    def asset(self, inventory: Inventory, id: str) -> AssetId:
        if not (found := inventory.ids.get(id)):
            raise NotFound(f"There is no asset `{id}`.", did_you_mean(id, inventory.ids, "Write `PIPELINE:ASSET`."))
        return found


async def _backend(request: Request) -> Backend:
    # Each request has a context of its own, which its handler's thread inherits.
    asked_by_fields.set(True)
    backend: Backend = request.app.state.backend
    return backend


TheBackend = Annotated[Backend, Depends(_backend)]


def _run(id: str, backend: TheBackend) -> StoredRun:
    if not (run := backend.store.get(id)):
        raise NotFound(f"There is no run `{id}`.")
    return run


TheRun = Annotated[StoredRun, Depends(_run)]
IdempotencyKey = Annotated[
    str, Header(description="Sent again within 30 days, the request starts nothing and gets the same runs.")
]
ExpectedPlan = Annotated[
    str, Header(description="The `digest` of each plan that was shown, with commas. If it has changed, 409 is given.")
]
