"""Mistakes that a user can mend. They are reported without a traceback."""

import shlex
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict, field, replace
from difflib import get_close_matches
from typing import Any, Literal, TypeVar

from ursid.frozen import frozen
from ursid.ranges import Fix, Range

T = TypeVar("T")


@frozen
class Problem:
    cause: str
    remedy: str = ""
    file: str = ""
    line: int | None = None
    severity: Literal["error", "warning"] = "error"
    range: Range | None = None
    fix: Fix | None = None
    # Its place in a header or a YAML file, from which the range is worked out for those who want one.
    key: tuple[str | int, ...] | None = field(default=None, compare=False, repr=False, metadata={"exclude": True})
    # The asset that is read and is missing from `depends`, if that is the problem.
    undeclared: str = field(default="", compare=False, repr=False, metadata={"exclude": True})

    def as_json(self, *, is_brief: bool = False) -> dict[str, Any]:
        """A brief one can be stored, and read back with `Problem(**stored)` by any release."""
        left_out = ("key", "undeclared", *(("range", "fix") if is_brief else ()))
        return {name: value for name, value in asdict(self).items() if name not in left_out}

    @property
    def place(self) -> str:
        return f"{self.file}:{self.line}" if self.file and self.line else self.file

    def __str__(self) -> str:
        headline = f"{self.place}: {self.cause}" if self.place else self.cause
        return f"{headline}\n{self.remedy}" if self.remedy else headline


class UrsidError(Exception):
    def __init__(self, cause: str, remedy: str = "", file: str = "", line: int | None = None) -> None:
        self.problems = [Problem(cause, remedy, file, line)]

    def __str__(self) -> str:
        return "\n".join(map(str, self.problems))


class ProjectError(UrsidError):
    """Everything that is wrong with a project, at once."""

    def __init__(self, problems: Iterable[Problem]) -> None:
        self.problems = list(problems)


class UsageError(UrsidError):
    """The command itself was used wrongly."""


class TransientError(UrsidError):
    """Nothing was written, and the same work may well succeed in a moment."""


def with_retries(work: Callable[[], T], seconds: float = 90, is_urgent: Callable[[], bool] = lambda: False) -> T:
    """Repeats the work, with backoff, for as long as it fails with a `TransientError` and there is time."""
    deadline, pause = time.monotonic() + seconds, 0.1
    while True:
        try:
            return work()
        except TransientError:
            if time.monotonic() > deadline or is_urgent():
                raise
        time.sleep(pause := min(2 * pause, 2))


def errors_in(problems: Iterable[Problem]) -> list[Problem]:
    return [problem for problem in problems if problem.severity == "error"]


def as_warnings(problems: Iterable[Problem]) -> list[Problem]:
    return [replace(problem, severity="warning") for problem in problems]


def did_you_mean(word: str, known: Iterable[str], otherwise: str = "") -> str:
    nearest = get_close_matches(word, list(known), n=1)
    return f"Did you mean `{nearest[0]}`?" if nearest else otherwise


def install_command(extra: str) -> str:
    return shlex.join(["uv", "pip", "install", "--python", sys.executable, f"ursid[{extra}]"])


def first_few(names: Sequence[str], most: int = 10) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")


def listing(names: Iterable[object]) -> str:
    return ", ".join(f"`{name}`" for name in names) or "none"
