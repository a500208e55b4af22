"""A case: one piece of work, those who do it, and what Ursid aims for."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum

from comparison.bench import Bench, Figures
from comparison.environments import Environment
from comparison.targets import Target

# Does the work once, checks the outcome and returns what it measured. It is told the round: 0, 1, 2 and so on.
Sampler = Callable[[int], Figures]


class Role(StrEnum):
    URSID = "ursid"
    PEER = "peer"
    FLOOR = "floor"


@dataclass(frozen=True)
class Contender:
    name: str
    role: Role
    prepare: Callable[[Bench], Sampler]
    # None for those that run in Ursid's own.
    environment: Environment | None = None


@dataclass(frozen=True)
class Case:
    name: str
    title: str
    contenders: list[Contender]
    targets: list[Target]
    unit: str = "s"
    # False where a figure depends neither on caches nor on chance: one sample is taken, with no warm-up.
    is_repeated: bool = True

    @property
    def has_peers(self) -> bool:
        return any(each.role is Role.PEER for each in self.contenders)
