"""What a job has printed, as the page shows it."""

import json
import shlex
from collections.abc import Callable
from functools import cached_property
from typing import Any

from ursid.frozen import frozen
from ursid_editor.web.actions import ROWS_SHOWN, Action
from ursid_editor.web.jobs import Job, State

_LONGEST_VALUE = 2000
# A unit test's own words and places. Masking a password such as `test` there would break them.
_NOT_DATA = {"status", "side", "severity", "file"}


@frozen
class Result:
    id: int
    action: Action
    file: str
    asset: str
    environment: str
    command: str
    state: State
    is_cancelled: bool
    started_at: float
    ended_at: float
    lines: list[str]
    lines_left_out: int
    # Rows, or the outcomes of tests.
    data: Any


class Started:
    def __init__(
        self, id: int, action: Action, file: str, asset: str, environment: str, job: Job, mask: Callable[[str], str]
    ) -> None:
        self.id, self.action, self.file, self.job = id, action, file, job
        self._asset, self._environment, self._mask = asset, environment, mask

    def result(self, *, in_full: bool) -> Result:
        job, state = self.job, self.job.state
        lines = list(job.lines.copy()) if in_full else []
        return Result(
            self.id,
            self.action,
            self.file,
            self._asset,
            self._environment,
            self._mask(shlex.join(["ursid", *(each for each in job.arguments if each != "--output=json")])),
            state,
            job.is_cancelled,
            job.started_at,
            job.ended_at,
            lines,
            max(job.line_count - len(lines), 0),
            self._data if in_full and state in ("succeeded", "failed") else None,
        )

    @cached_property
    def _data(self) -> Any:
        try:
            if self.action is Action.TEST:
                return _masked(json.loads(self.job.json_text), self._mask)
            given = json.loads(self.job.json_text, parse_int=_Number, parse_float=_Number, parse_constant=_Number)
        except ValueError:
            return None
        rows = [[self._cell(value) for value in row] for row in given["rows"][:ROWS_SHOWN]]
        columns = _masked(given["columns"], self._mask)
        return {"columns": columns, "rows": rows, "has_more": len(given["rows"]) > ROWS_SHOWN}

    def _cell(self, value: Any) -> str | None:
        if value is None:
            return None
        text = self._mask(value if isinstance(value, str) else _as_json(value))
        return text if len(text) <= _LONGEST_VALUE else f"{text[:_LONGEST_VALUE]}… ({len(text):,} characters)"


class _Number(str):
    """As it was printed. JavaScript would round it."""


def _as_json(value: Any) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_as_json, value))}]"
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_as_json(key)}: {_as_json(each)}" for key, each in value.items()) + "}"
    return value if isinstance(value, _Number) else json.dumps(value, ensure_ascii=False)


def _masked(value: Any, mask: Callable[[str], str], *, is_row: bool = False) -> Any:
    if isinstance(value, list):
        return [_masked(each, mask) for each in value]
    if isinstance(value, dict):
        return {
            key: each if key in _NOT_DATA and not is_row else _masked(each, mask, is_row=key == "values")
            for key, each in value.items()
        }
    return mask(value) if isinstance(value, str) else value
