"""A run as the user thinks of it: by asset, not by step."""

import time
from collections import Counter
from dataclasses import dataclass, field

from ursid.messages import Step, StepKind
from ursid_cli.terminal.wording import counted
from ursid_coordinator.machine import ENDED, Moved, State
from ursid_coordinator.plan import Plan

# An asset is in the first of these states that any of its steps is in.
_PRECEDENCE = (
    *(State.RUNNING, State.QUEUED, State.SLEEPING, State.READY, State.FAILED),
    *(State.WAITING, State.CANCELLED, State.BLOCKED, State.SUCCEEDED),
)
_DOING = {
    StepKind.EXTRACT: "running",
    StepKind.LOAD: "loading",
    StepKind.SQL: "running",
    StepKind.CHECK: "checking",
    StepKind.POKE: "sensing",
    StepKind.METADATA: "describing",
}


@dataclass
class AssetProgress:
    name: str
    steps: Counter[State] = field(default_factory=Counter)
    doing: str = ""
    worker: str = ""
    detail: str = ""
    rows: int | None = None
    checks_passed: int = 0
    began: float | None = None
    ended: float | None = None

    @property
    def state(self) -> State:
        return next((state for state in _PRECEDENCE if self.steps[state] > 0), State.SUCCEEDED)

    @property
    def is_over(self) -> bool:
        return not any(count for state, count in self.steps.items() if state not in ENDED)

    @property
    def label(self) -> str:
        if not self.steps:
            return "skipped"
        words = {State.RUNNING: self.doing, State.READY: "queued", State.SLEEPING: "waiting", State.WAITING: "pending"}
        return words.get(self.state, self.state.value)

    @property
    def seconds(self) -> float | None:
        return None if self.began is None else (self.ended or time.monotonic()) - self.began

    @property
    def note(self) -> str:
        if self.state is State.SUCCEEDED and self.checks_passed:
            return f"{counted(self.checks_passed, 'check')} passed"
        return self.detail.partition("\n")[0]


class RunProgress:
    def __init__(self, plan: Plan) -> None:
        self.began = time.monotonic()
        self.assets = {name: AssetProgress(name, detail=plan.idle.get(name, "")) for name in plan.assets}
        self.failures: list[Moved] = []
        self.interruption, self.bytes_billed = "", 0
        self.steps_total, self.steps_ended = len(plan.steps), 0
        self._states: dict[Step, State] = {}
        for step in plan.steps:
            self.assets[step.asset].steps[State.WAITING] += 1

    def update(self, move: Moved) -> AssetProgress:
        asset, step = self.assets[move.step.asset], move.step
        asset.steps[self._states.pop(step, State.WAITING)] -= 1
        asset.steps[move.state] += 1
        if move.state in ENDED:
            self.steps_ended += 1
        else:
            self._states[step] = move.state
        if move.state is State.RUNNING:
            asset.doing, asset.began = _DOING[step.kind], asset.began or time.monotonic()
            if step.kind is not StepKind.CHECK or not asset.worker:
                asset.worker = move.worker
        elif move.state is State.FAILED:
            self.failures.append(move)
        elif move.state is State.CANCELLED:
            self.interruption = move.detail
        elif move.state is State.SUCCEEDED:
            self.bytes_billed += move.result.bytes_billed if move.result else 0
            asset.checks_passed += step.kind is StepKind.CHECK
            if move.rows is not None and step.kind is not StepKind.EXTRACT:
                asset.rows = (asset.rows or 0) + move.rows
        if move.state is State.FAILED or not asset.steps[State.FAILED]:
            asset.detail = move.detail
        if asset.is_over:
            asset.ended = time.monotonic()
        return asset

    @property
    def seconds(self) -> float:
        return time.monotonic() - self.began
