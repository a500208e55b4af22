"""What happens to a run, besides what its workers report."""

from dataclasses import dataclass

from ursid.messages import Step


@dataclass(frozen=True)
class Interrupted:
    reason: str


@dataclass(frozen=True)
class HandOver:
    """Another coordinator is to go on with the run. Running steps get that long to end."""

    seconds: float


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
