"""The states that a step goes through, and the commands that the state machine gives."""

from dataclasses import dataclass
from enum import StrEnum

from ursid.messages import AttemptId, Outcome, Readiness, Staged, Step, Succeeded
from ursid_coordinator.nodes import Node


class State(StrEnum):
    WAITING = "waiting"
    READY = "ready"
    QUEUED = "queued"
    RUNNING = "running"
    SLEEPING = "sleeping"
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    BLOCKED = "blocked"
    CANCELLED = "cancelled"


ENDED = {State.SUCCEEDED, State.FAILED, State.BLOCKED, State.CANCELLED}
IN_FLIGHT = {State.QUEUED, State.RUNNING}
_AFTER_AN_ATTEMPT = {State.SUCCEEDED, State.FAILED, State.SLEEPING, State.WAITING, State.CANCELLED}
LEGAL_MOVES = {
    State.WAITING: {State.WAITING, State.READY, State.SUCCEEDED, State.FAILED, State.BLOCKED, State.CANCELLED},
    # A check needs no attempt of its own when another's pass covers it.
    State.READY: {State.QUEUED, State.SUCCEEDED, State.FAILED, State.SLEEPING, State.CANCELLED},
    State.QUEUED: {State.RUNNING, *_AFTER_AN_ATTEMPT},
    State.RUNNING: _AFTER_AN_ATTEMPT,
    # A write that has discarded its rows waits for its extract, which runs again.
    State.SLEEPING: {State.READY, State.WAITING, State.CANCELLED},
    State.SUCCEEDED: {State.READY},
}
READINESS = {
    State.WAITING: Readiness.PENDING,
    State.READY: Readiness.QUEUED,
    State.QUEUED: Readiness.QUEUED,
    State.RUNNING: Readiness.WRITING,
    State.SLEEPING: Readiness.WRITING,
    State.SUCCEEDED: Readiness.WRITTEN,
}


@dataclass(frozen=True)
class Interrupted:
    reason: str


@dataclass(frozen=True)
class HandOver:
    """Another coordinator is to go on with the run. Running steps get that long to end."""

    seconds: float


@dataclass(frozen=True)
class Launch:
    """Record this attempt, then publish it."""

    node: Node
    step: Step
    number: int
    staged: Staged | None
    must_stay_in_window: bool


@dataclass(frozen=True)
class Revoke:
    attempt: AttemptId


@dataclass(frozen=True)
class Settle:
    """This attempt is over."""

    outcome: Outcome


@dataclass(frozen=True, slots=True)
class Moved:
    step: Step
    state: State
    attempt: int
    detail: str = ""
    worker: str = ""
    result: Succeeded | None = None
    code: str = ""

    @property
    def rows(self) -> int | None:
        return self.result.rows if self.result else None


Command = Launch | Revoke | Settle | Moved


@dataclass(frozen=True)
class Output:
    step: Step
    lines: list[str]
