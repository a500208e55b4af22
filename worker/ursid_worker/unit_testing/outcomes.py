"""How a test ended. `ursid unit-test -o json` prints these as they are."""

from typing import Literal

from ursid.errors import Problem
from ursid.frozen import frozen

Status = Literal["passed", "failed", "error"]


@frozen
class ShownRow:
    side: Literal["expected", "got"]
    # Where an expected row is written.
    line: int | None
    # As text, or None for NULL. An expected row has only the columns that it asserts.
    values: dict[str, str | None]
    # The columns in which it differs from the row that it is shown with.
    differing: list[str]


@frozen
class Difference:
    """An assertion that does not hold."""

    # Empty for the query's own result.
    cte: str
    line: int
    causes: list[str]
    columns: list[str]
    rows: list[ShownRow]
    # How many more there would be to show.
    more_rows: int


@frozen
class Outcome:
    pipeline: str
    variant: str
    asset: str
    name: str
    file: str
    line: int
    status: Status
    seconds: float
    # Why it could not run, and any warnings.
    problems: list[Problem]
    differences: list[Difference]
