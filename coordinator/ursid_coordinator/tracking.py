"""What the state machine knows of one node."""

from dataclasses import dataclass, field

from ursid.messages import AttemptId, Staged
from ursid_coordinator.nodes import Node
from ursid_coordinator.states import State


@dataclass(slots=True, eq=False)
class Progress:
    node: Node
    window: int
    state: State = State.WAITING
    # What it still waits for, each with whether that must succeed or only end.
    unmet: dict["Progress", bool] = field(default_factory=dict)
    dependents: list["Progress"] = field(default_factory=list)
    unless_in_window: list["Progress"] = field(default_factory=list)
    attempt: int = 0
    failures: int = 0
    losses: int = 0
    transient_failures: int = 0
    first_started: float | None = None
    staged: Staged | None = None
    # Set from when a write discards its rows until its extract is started again.
    lacks_rows: bool = False
    # The asset whose failure ended it.
    culprit: str = ""
    # The attempt of another check that stood for this one.
    settled_by: AttemptId | None = None

    @property
    def check(self) -> str:
        return self.node.step.check if self.node.step else ""
