"""The state machine of a run. Events and the time go in, commands come out; it does no I/O and reads no clock."""

import heapq
from collections import Counter, deque
from dataclasses import dataclass, field
from enum import StrEnum

from ursid.messages import AttemptId, Lost, NotReady, Outcome, Readiness, Staged, Started, Step, StepKind, Succeeded
from ursid.windows import Window
from ursid_coordinator.plan import Node, Plan

MAX_LOST_ATTEMPTS = 5
TRANSIENT_BACKOFF = (1, 2, 4, 8, 15, 30)
# How long an interrupted run waits to hear how its running steps ended.
INTERRUPT_GRACE = 4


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
_AFTER_AN_ATTEMPT = {State.SUCCEEDED, State.FAILED, State.SLEEPING, State.CANCELLED}
LEGAL_MOVES = {
    State.WAITING: {State.READY, State.SUCCEEDED, State.BLOCKED, State.CANCELLED},
    State.READY: {State.QUEUED, State.CANCELLED},
    State.QUEUED: {State.RUNNING, *_AFTER_AN_ATTEMPT},
    State.RUNNING: _AFTER_AN_ATTEMPT,
    State.SLEEPING: {State.READY, State.CANCELLED},
}


_READINESS = {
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
class Launch:
    """Record this attempt, then publish it."""

    node: Node
    step: Step
    number: int
    staged: Staged | None


@dataclass(frozen=True)
class Revoke:
    attempt: AttemptId


@dataclass(frozen=True)
class Settle:
    """This attempt is over."""

    outcome: Outcome


@dataclass(frozen=True)
class Moved:
    step: Step
    state: State
    attempt: int
    detail: str = ""
    worker: str = ""
    result: Succeeded | None = None

    @property
    def rows(self) -> int | None:
        return self.result.rows if self.result else None


Command = Launch | Revoke | Settle | Moved


@dataclass
class _Progress:
    node: Node
    unmet: int = 0
    dependents: list["_Progress"] = field(default_factory=list)
    state: State = State.WAITING
    attempt: int = 0
    failures: int = 0
    losses: int = 0
    hiccups: int = 0
    first_started: float | None = None
    staged: Staged | None = None


class Machine:
    def __init__(self, plan: Plan) -> None:
        self._limits = plan.limits
        self._nodes = {node.id: _Progress(node, len(node.needs)) for node in plan.nodes}
        for progress in self._nodes.values():
            for need in progress.node.needs:
                self._nodes[need].dependents.append(progress)
        self._open = len(self._nodes)
        self._in_pool: Counter[str] = Counter()
        # Steps that share the same pools wait in one line, so finding the next one never scans the rest.
        self._lines: dict[tuple[str, ...], deque[_Progress]] = {}
        self._alarms: list[tuple[float, str]] = []
        self._commands: list[Command] = []
        self._give_up_at: float | None = None
        self.interruption = ""
        self.failed = False

    @property
    def finished(self) -> bool:
        return not self._open

    @property
    def next_due(self) -> float | None:
        """When `handle` must be called even if no event comes."""
        return self._give_up_at if self.interruption else self._alarms[0][0] if self._alarms else None

    def start(self) -> list[Command]:
        self._release([each for each in self._nodes.values() if not each.node.needs])
        return self._flush()

    def handle(self, event: Started | Outcome | Interrupted | None, now: float) -> list[Command]:
        if isinstance(event, Interrupted):
            self._interrupt(event.reason, now)
        elif event and (progress := self._in_flight(event.attempt)):
            if progress.first_started is None:
                progress.first_started = now
            if not isinstance(event, Started):
                self._end_attempt(progress, event, now)
            elif progress.state is State.QUEUED:
                self._move(progress, State.RUNNING, worker=event.worker)
        self._wake(now)
        return self._flush()

    def readiness(self, asset: str, window: Window) -> Readiness:
        ids = (Step(kind, asset, window).id for kind in (StepKind.EXTRACT, StepKind.LOAD, StepKind.SQL))
        states = [self._nodes[each].state for each in ids if each in self._nodes]
        unfinished = next((state for state in states if state is not State.SUCCEEDED), State.SUCCEEDED)
        return _READINESS.get(unfinished, Readiness.FAILED)

    def _in_flight(self, attempt: AttemptId) -> _Progress | None:
        """None for a repeated or late event, which therefore changes nothing."""
        progress = self._nodes.get(attempt.step)
        return progress if progress and progress.attempt == attempt.number and progress.state in IN_FLIGHT else None

    def _end_attempt(self, progress: _Progress, outcome: Outcome, now: float) -> None:
        self._in_pool.subtract(progress.node.pools)
        self._commands.append(Settle(outcome))
        if isinstance(outcome, Succeeded):
            progress.staged = outcome.staged
            self._move(progress, State.SUCCEEDED, result=outcome)
            self._release(self._freed_by(progress))
        elif self.interruption:
            self._move(progress, State.CANCELLED, self.interruption)
        elif isinstance(outcome, NotReady):
            self._await(progress, outcome.awaited, now)
        elif isinstance(outcome, Lost):
            self._recover(progress, now)
        elif outcome.transient and progress.hiccups < len(TRANSIENT_BACKOFF):
            progress.hiccups += 1
            self._sleep(progress, now, TRANSIENT_BACKOFF[progress.hiccups - 1], outcome.error)
        else:
            self._retry_or_fail(progress, outcome.error, now)

    def _await(self, progress: _Progress, awaited: str, now: float) -> None:
        patience = progress.node.patience
        assert patience and progress.first_started is not None
        progress.hiccups = progress.losses = 0
        left = progress.first_started + patience.timeout - now
        if left > 0:
            self._sleep(progress, now, min(patience.interval, left), f"waiting for {awaited}")
        else:
            gave_up = f"Timed out after {patience.timeout:g} s of waiting" if patience.timeout else "Not ready: waiting"
            progress.first_started = None
            self._retry_or_fail(progress, f"{gave_up} for {awaited}.", now)

    def _recover(self, progress: _Progress, now: float) -> None:
        progress.losses += 1
        if progress.losses >= MAX_LOST_ATTEMPTS:
            self._fail(
                progress, f"Its worker was lost in {MAX_LOST_ATTEMPTS} attempts: this step may be what kills it."
            )
        elif progress.node.repeatable:
            self._sleep(progress, now, 0, "its worker was lost")
        else:
            cause = "The script's worker was lost: outcome unknown.\nSee what it did before you run it again."
            self._retry_or_fail(progress, cause, now)

    def _retry_or_fail(self, progress: _Progress, error: str, now: float) -> None:
        progress.failures += 1
        if progress.failures > progress.node.retries:
            self._fail(progress, error)
        else:
            detail = f"retry {progress.failures} of {progress.node.retries} after: {error}"
            self._sleep(progress, now, progress.node.cooldown, detail)

    def _fail(self, progress: _Progress, error: str) -> None:
        self.failed = True
        self._move(progress, State.FAILED, error)
        culprit, below = progress.node.step, list(progress.dependents)
        while below:
            if (dependent := below.pop()).state is State.WAITING:
                self._move(dependent, State.BLOCKED, f"{culprit.asset} failed" if culprit else "")
                below += dependent.dependents

    def _sleep(self, progress: _Progress, now: float, seconds: float, detail: str) -> None:
        self._move(progress, State.SLEEPING, detail)
        heapq.heappush(self._alarms, (now + seconds, progress.node.id))

    def _wake(self, now: float) -> None:
        while self._alarms and self._alarms[0][0] <= now:
            self._line_up(self._nodes[heapq.heappop(self._alarms)[1]])
        if self._give_up_at is not None and self._give_up_at <= now:
            self._give_up_at = None
            for progress in self._nodes.values():
                if progress.state in IN_FLIGHT:
                    self._end_attempt(progress, Lost(AttemptId(progress.node.id, progress.attempt)), now)

    def _interrupt(self, reason: str, now: float) -> None:
        if self.interruption or self.finished:
            return
        self.interruption, self._give_up_at = reason, now + INTERRUPT_GRACE
        self._alarms.clear()
        self._lines.clear()
        for progress in self._nodes.values():
            if progress.state in IN_FLIGHT:
                self._commands.append(Revoke(AttemptId(progress.node.id, progress.attempt)))
            elif progress.state not in ENDED:
                self._move(progress, State.CANCELLED, reason)

    def _freed_by(self, progress: _Progress) -> list[_Progress]:
        for dependent in progress.dependents:
            dependent.unmet -= 1
        return [each for each in progress.dependents if not each.unmet and each.state is State.WAITING]

    def _release(self, freed: list[_Progress]) -> None:
        pending = deque(freed)
        while pending:
            if (progress := pending.popleft()).node.step:
                self._line_up(progress)
            else:
                self._move(progress, State.SUCCEEDED)
                pending += self._freed_by(progress)

    def _line_up(self, progress: _Progress) -> None:
        self._move(progress, State.READY)
        self._lines.setdefault(progress.node.pools, deque()).append(progress)

    def _flush(self) -> list[Command]:
        for pools, line in self._lines.items():
            while line and all(self._in_pool[pool] < self._limits[pool] for pool in pools):
                self._launch(line.popleft())
        commands, self._commands = self._commands, []
        return commands

    def _launch(self, progress: _Progress) -> None:
        node = progress.node
        assert node.step
        self._in_pool.update(node.pools)
        progress.attempt += 1
        staged = self._nodes[node.loads].staged if node.loads else None
        self._commands.append(Launch(node, node.step, progress.attempt, staged))
        self._move(progress, State.QUEUED)

    def _move(
        self, progress: _Progress, state: State, detail: str = "", worker: str = "", result: Succeeded | None = None
    ) -> None:
        assert state in LEGAL_MOVES[progress.state], f"{progress.node.id}: {progress.state} → {state}"
        progress.state = state
        self._open -= state in ENDED
        if progress.node.step:
            self._commands.append(Moved(progress.node.step, state, progress.attempt, detail, worker, result))
