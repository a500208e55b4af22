"""Putting a run into the store, or back into it, for some coordinator to claim."""

import json
from collections.abc import Collection
from typing import Self

from ursid.errors import UrsidError
from ursid.frozen import frozen
from ursid.runs import RunRequest
from ursid_coordinator.destinations import Destination
from ursid_coordinator.planning.plan import Plan
from ursid_coordinator.store.actions import record_action
from ursid_coordinator.store.database import Database
from ursid_coordinator.store.handovers import Handover, keep_handover
from ursid_coordinator.store.runs import IS_ALIVE
from ursid_coordinator.store.schema import runs
from ursid_coordinator.store.stored_runs import Status, Trigger
from ursid_coordinator.store.transactions import Transaction


class TakenOver(UrsidError):
    def __init__(self, run: str) -> None:
        super().__init__(f"Another coordinator has taken over the run {run}.")


@frozen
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
    # Who asks for it.
    by: str
    destination: Destination | None = None
    handover: Handover | None = None

    @classmethod
    def of(
        cls, plan: Plan, trigger: Trigger, by: str, destination: Destination | None, handover: Handover | None = None
    ) -> Self:
        run = plan.run
        names = (run.id, run.epoch, run.pipeline.name, run.pipeline.file)
        return cls(*names, run.request, run.schema_prefix, plan.written_assets, trigger, by, destination, handover)

    def enqueue(self, database: Database) -> None:
        """Leaves it for a server."""
        with database.transaction(exclusive=True) as db:
            self.write(db, db.now)

    def write(self, db: Transaction, now: float) -> None:
        keep_handover(db, self.id, self.handover)
        values = {
            "request": json.dumps(self.request.model_dump(mode="json")),
            "schema_prefix": self.schema_prefix,
            "destination": self.destination and json.dumps(self.destination.to_stored()),
            "assets": json.dumps(list(self.assets)),
            "status": Status.QUEUED,
            "asked_epoch": self.epoch,
            "is_served": self.trigger is not Trigger.COMMAND,
            **dict.fromkeys(("cancel_requested", "is_paused"), False),
            **dict.fromkeys(("begun_at", "heartbeat_at"), now),
            **dict.fromkeys(("ended_at", "notify_at"), None),
        }
        if not db.value("SELECT 1 FROM ursid_runs WHERE id = :id", id=self.id):
            names = {"id": self.id, "pipeline": self.pipeline, "pipeline_file": self.pipeline_file}
            kind = {
                "environment": self.request.environment,
                "is_backfill": self.request.is_backfill,
                "trigger": self.trigger,
            }
            db.insert(runs, {**names, **kind, **values, "epoch": 0, "lease_seconds": 0, "created_at": now})
            record_action(db, self.id, "started", self.by)
            return
        idle = f"epoch = :epoch AND NOT {IS_ALIVE} AND status NOT IN ('{Status.QUEUED}', '{Status.SUCCEEDED}')"
        if not db.update(runs, values, f"id = :id AND {idle}", id=self.id, epoch=self.epoch - 1, now=now):
            raise TakenOver(self.id)
        record_action(db, self.id, "continued", self.by)
