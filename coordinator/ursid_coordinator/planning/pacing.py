"""Whether it pays to run an asset's SELECT ahead of its turn, which costs a table and a step of its own."""

import math
from collections.abc import Collection, Sequence

from ursid.messages import StepKind
from ursid_coordinator.commands import Launch, Moved
from ursid_coordinator.planning.plan import Unfolded
from ursid_coordinator.states import State

QUICK_SECONDS = 0.1
# For this long the first window has the run to itself, so that it can show which SELECTs are quick.
TRIAL_SECONDS = 0.4


class Pacing:
    def __init__(self, candidates: Collection[str]) -> None:
        self._candidates = candidates
        self._began: dict[str, float] = {}
        # The assets whose latest SELECT was quick.
        self.quick: set[str] = set()
        self.trial_ends_at = math.inf

    @property
    def is_on_trial(self) -> bool:
        return self.trial_ends_at < math.inf

    def begin_trial(self, now: float) -> None:
        if self._candidates:
            self.trial_ends_at = now + TRIAL_SECONDS

    def observe(self, decisions: Sequence[object], now: float) -> None:
        if now >= self.trial_ends_at:
            self.trial_ends_at = math.inf
        for each in decisions if self._candidates else ():
            if isinstance(each, Unfolded) and each.index:
                self.trial_ends_at = math.inf
            elif isinstance(each, Launch):
                selects = each.step.kind in (StepKind.EXTRACT, StepKind.SQL) and not each.node.loads
                if selects and each.step.asset in self._candidates:
                    self._began[each.step.id] = now
            elif isinstance(each, Moved) and each.step.id in self._began:
                if each.state is State.RUNNING:
                    self._began[each.step.id] = now
                elif each.state is not State.QUEUED:
                    is_quick = now - self._began.pop(each.step.id) < QUICK_SECONDS
                    (self.quick.add if is_quick else self.quick.discard)(each.step.asset)
