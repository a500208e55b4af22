"""The seam between a coordinator and whatever runs its steps."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

from ursid.messages import Attempt, AttemptId, Event
from ursid_coordinator.plan import Placement


@dataclass(frozen=True)
class Notice:
    """Something that the user should know about the run as a whole."""

    text: str


Deliver = Callable[[Event | Notice], None]


class Dispatcher(Protocol):
    def open(self, deliver: Deliver) -> None:
        """`deliver` can be called from any thread."""

    def send(self, attempt: Attempt, placement: Placement) -> None:
        """Sees to it that an outcome of the attempt is delivered, sooner or later."""

    def revoke(self, attempt: AttemptId) -> None:
        """Asks for the attempt to stop."""

    def settle(self, attempts: Sequence[AttemptId]) -> None:
        """Their outcomes are in the run store."""

    def close(self) -> None: ...
