"""The states that a step goes through."""

from enum import StrEnum

from ursid.messages import Readiness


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
