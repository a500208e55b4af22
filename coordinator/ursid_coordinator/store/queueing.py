"""Putting a run into the store, or back into it, for some coordinator to claim."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Self

from sqlalchemy import Connection, insert, select, update

from ursid.errors import UrsidError
from ursid.runs import RunRequest
from ursid_coordinator.destinations import Destination
from ursid_coordinator.planning.plan import Plan
from ursid_coordinator.store.database import Database
from ursid_coordinator.store.runs import Status, Trigger, is_alive
from ursid_coordinator.store.schema import runs


class TakenOver(UrsidError):
    def __init__(self, run: str) -> None:
        super().__init__(f"Another coordinator has taken over the run {run}.")


@dataclass(frozen=True)
class QueuedRun:
    id: str
    # The epoch that it asks for.
    epoch: int
    pipeline: str
    pipeline_file: str
    request: RunRequest
    schema_prefix: str
    assets: Collection[str]
    trigger: Trigger
    destination: Destination | None = None

    @classmethod
    def of(cls, plan: Plan, trigger: Trigger, destination: Destination | None) -> Self:
        run = plan.run
        names = (run.id, run.epoch, run.pipeline.name, run.pipeline.file)
        return cls(*names, run.request, run.schema_prefix, plan.written_assets, trigger, destination)

    def enqueue(self, database: Database) -> None:
        """Leaves it for a server."""
        with database.transaction(exclusive=True) as db:
            self.write(db, database.now(db))

    def write(self, db: Connection, now: float) -> None:
        values = {
            "request": self.request.model_dump(mode="json"),
            "schema_prefix": self.schema_prefix,
            "destination": self.destination and self.destination.to_stored(),
            "assets": list(self.assets),
            "status": Status.QUEUED,
            "asked_epoch": self.epoch,
            "is_served": self.trigger is not Trigger.COMMAND,
            "cancel_requested": False,
            **dict.fromkeys(("begun_at", "heartbeat_at"), now),
            **dict.fromkeys(("ended_at", "notify_at"), None),
        }
        if not db.scalar(select(runs.c.id).where(runs.c.id == self.id)):
            names = {"id": self.id, "pipeline": self.pipeline, "pipeline_file": self.pipeline_file}
            kind = {
                "environment": self.request.environment,
                "is_backfill": self.request.is_backfill,
                "trigger": self.trigger,
            }
            db.execute(insert(runs).values(**names, **kind, **values, epoch=0, lease_seconds=0, created_at=now))
            return
        idle = (runs.c.epoch == self.epoch - 1, ~is_alive(now), runs.c.status.not_in([Status.QUEUED, Status.SUCCEEDED]))
        if not db.execute(update(runs).where(runs.c.id == self.id, *idle).values(values)).rowcount:
            raise TakenOver(self.id)
