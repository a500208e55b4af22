"""Runs, their steps and their logs, as the run store gives them."""

import time
from enum import StrEnum
from typing import Literal

from ursid.errors import UrsidError
from ursid.frozen import frozen
from ursid.messages import StepKind
from ursid.runs import RECEIPT_DAYS, RunRequest
from ursid_coordinator.destinations import Destination
from ursid_coordinator.refusals import refusing_checks
from ursid_coordinator.states import State
from ursid_coordinator.store.actions import RunAction
from ursid_coordinator.store.pauses import Scope

DAY = 86_400


class Status(StrEnum):
    # For a server to take it up.
    QUEUED = "queued"
    # For its turn.
    WAITING = "waiting"
    RUNNING = "running"
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    CANCELLED = "cancelled"
    # Never stored: it is what an unfinished run is when its coordinator has gone silent.
    ABANDONED = "abandoned"
    # Nor is this: it hides whichever status an unfinished run has until it is resumed.
    PAUSED = "paused"


DRIVEN = (Status.WAITING, Status.RUNNING)
UNFINISHED = (Status.QUEUED, *DRIVEN, Status.PAUSED)


class Trigger(StrEnum):
    COMMAND = "command"
    DETACH = "detach"
    API = "api"
    SCHEDULE = "schedule"


@frozen
class StoredRun:
    id: str
    pipeline: str
    pipeline_file: str
    assets: list[str]
    schema_prefix: str
    trigger: Trigger
    is_served: bool
    destination: Destination | None
    definition: str | None
    cancel_requested: bool
    request: RunRequest
    status: Status
    # Whether a coordinator has it, which a pause hides.
    is_driven: bool
    epoch: int
    asked_epoch: int
    lease_seconds: float
    created_at: float
    begun_at: float
    # When it ended, or was last heard of.
    seen_at: float
    # Release 0.1.0 recorded none.
    actions: list[RunAction]

    @property
    def seconds(self) -> float:
        return self.seen_at - self.begun_at

    @property
    def scope(self) -> Scope:
        return Scope(self.pipeline, self.request.variant, self.request.environment)

    @property
    def started_by(self) -> str:
        return next((each.by for each in self.actions if each.action == "started"), "")

    @property
    def halt(self) -> RunAction | None:
        """What has left it paused or cancelled, if somebody's action has."""
        return next((each for each in self.actions[-1:] if each.action == self.status), None)

    @property
    def alive(self) -> bool:
        return self.status in UNFINISHED

    @property
    def has_been_taken_up(self) -> bool:
        """Whether a coordinator has had it since it was last asked for, so that the next one would adopt it."""
        return self.epoch >= self.asked_epoch

    @property
    def is_unbegun_tick(self) -> bool:
        return self.trigger is Trigger.SCHEDULE and not self.epoch

    @property
    def noun(self) -> Literal["run", "backfill"]:
        return "backfill" if self.request.is_backfill else "run"

    @property
    def is_too_old(self) -> bool:
        return time.time() - self.created_at > RECEIPT_DAYS * DAY

    def refuse_if_too_old(self) -> None:
        if self.is_too_old:
            cause = f"{self.id} began over {RECEIPT_DAYS} days ago, and the receipts of its commits may be gone."
            raise UrsidError(cause, f"See what it left with `ursid status {self.id}`, and start a new {self.noun}.")


@frozen
class StoredStep:
    id: str
    window: str
    asset: str
    kind: str
    state: State
    detail: str
    rows: int | None
    attempts: int
    worker: str | None
    seconds: float | None

    @property
    def check(self) -> str:
        return self.id.removeprefix(f"{self.window}/{self.asset}/{self.kind}").removeprefix("/")

    @property
    def refused_by(self) -> str:
        """For a write that failed: the label of the check that kept it from being published, if one did."""
        is_failed_write = self.state is State.FAILED and self.kind in (StepKind.LOAD, StepKind.SQL)
        return next(iter(refusing_checks(self.detail)), "") if is_failed_write else ""


@frozen
class LogEntry:
    number: int
    at: float
    asset: str
    window: str
    step: str
    text: str
