"""What Ursid aims for, and whether the medians get there."""

from collections.abc import Mapping
from dataclasses import dataclass

from comparison.bench import WHOLE

TIMES = "\N{MULTIPLICATION SIGN}"


@dataclass(frozen=True)
class Figure:
    contender: str
    measure: str = WHOLE

    def __str__(self) -> str:
        return self.contender if self.measure == WHOLE else f"{self.contender} ({self.measure})"


@dataclass(frozen=True)
class Verdict:
    subject: str
    measured: str
    aim: str
    is_reached: bool | None


@dataclass(frozen=True)
class Faster:
    """Than the fastest of the rivals. Without `times`, the ratio is only shown."""

    ours: Figure
    rivals: list[Figure]
    times: float | None = None

    def judge(self, medians: Mapping[Figure, float], _unit: str) -> Verdict | None:
        if not {self.ours, *self.rivals} <= medians.keys():
            return None
        rival = min(self.rivals, key=medians.__getitem__)
        ratio = medians[rival] / medians[self.ours]
        aim, is_reached = (f"at least {self.times:g}{TIMES}", ratio >= self.times) if self.times else ("", None)
        return Verdict(f"{self.ours} against {rival}", f"{ratio:.2f}{TIMES} as fast", aim, is_reached)


@dataclass(frozen=True)
class Within:
    ours: Figure
    floor: Figure
    times: float

    def judge(self, medians: Mapping[Figure, float], _unit: str) -> Verdict | None:
        if not {self.ours, self.floor} <= medians.keys():
            return None
        ratio = medians[self.ours] / medians[self.floor]
        subject, aim = f"{self.ours} against {self.floor}", f"at most {self.times:g}{TIMES}"
        return Verdict(subject, f"{ratio:.2f}{TIMES} as long", aim, ratio <= self.times)


@dataclass(frozen=True)
class Under:
    ours: Figure
    limit: float

    def judge(self, medians: Mapping[Figure, float], unit: str) -> Verdict | None:
        if (value := medians.get(self.ours)) is None:
            return None
        return Verdict(str(self.ours), quantity(value, unit), f"under {self.limit:g} {unit}", value < self.limit)


Target = Faster | Within | Under


def quantity(value: float, unit: str) -> str:
    decimals = 0 if unit != "s" else 1 if value >= 10 else 2 if value >= 0.2 else 3
    return f"{value:.{decimals}f} {unit}"
