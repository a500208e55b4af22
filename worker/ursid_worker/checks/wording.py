"""How a failed check is put into words."""

from collections.abc import Mapping

from ursid.errors import ProjectError
from ursid.project.asset import Asset
from ursid.project.checks import checks_of
from ursid_worker.relations import Result

SAMPLE_ROWS, SAMPLE_COLUMNS = 3, 8
_LONGEST_VALUE = 40


class ChecksFailed(ProjectError):
    def __init__(self, asset: Asset, faults: Mapping[str, str], remedy: str = "") -> None:
        """A fault's first line says what is wrong, and any others show rows."""
        checks, problems = checks_of(asset), {}
        for label, fault in faults.items():
            cause, _, rows = fault.partition("\n")
            last_words = remedy if label == list(faults)[-1] else ""
            details = "\n".join(filter(None, (rows, last_words)))
            problems[label] = asset.problem(checks[label].path, f"The check `{label}` failed: {cause}.", details)
        super().__init__(problems.values())
        self.verdicts = {label: str(problem) for label, problem in problems.items()}


def cannot_run(error: Exception) -> str:
    cause, _, rest = str(error).partition("\n")
    return f"it could not be run: {cause.rstrip('.')}\n{rest}".rstrip()


def counted_rows(count: int) -> str:
    return f"{count:,} row{'' if count == 1 else 's'}"


def shown(value: object) -> str:
    return "NULL" if value is None else str(value).lower() if isinstance(value, bool) else str(value)


def sample_lines(sample: Result) -> str:
    def short(value: object) -> str:
        text = " ".join(shown(value).split())
        return text if len(text) <= _LONGEST_VALUE else f"{text[:_LONGEST_VALUE]}…"

    pairs = (list(zip(sample.columns, row, strict=True))[:SAMPLE_COLUMNS] for row in sample.rows[:SAMPLE_ROWS])
    return "".join("\n  " + ", ".join(f"{name} = {short(value)}" for name, value in row) for row in pairs)
