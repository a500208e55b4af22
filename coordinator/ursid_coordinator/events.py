"""What happens to a run, besides what its workers report."""

from dataclasses import dataclass

from ursid.ledger.entries import Entry
from ursid.messages import Step


@dataclass(frozen=True)
class Interrupted:
    reason: str


@dataclass(frozen=True)
class HandOver:
    """Another coordinator is to go on with the run. Running steps get that long to end."""

    seconds: float


@dataclass(frozen=True)
class Held:
    """No step of the asset is to begin, for a reason outside the run. Without a reason, they may, or else fail."""

    asset: str
    reason: str = ""
    failure: str = ""


@dataclass(frozen=True)
class Entered:
    """For the ledger."""

    table: str
    entry: Entry


@dataclass(frozen=True)
class Planned:
    """The plan is final."""


@dataclass(frozen=True)
class Notice:
    """Something that the user should know about the run as a whole."""

    text: str


@dataclass(frozen=True)
class Capacity:
    """How many steps the workers can run at once."""

    slots: int


@dataclass(frozen=True)
class Output:
    """What a step has printed."""

    step: Step
    lines: list[str]
