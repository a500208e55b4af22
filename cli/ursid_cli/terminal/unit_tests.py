"""Unit tests as they end, with the rows that differ."""

import textwrap
from collections import Counter
from collections.abc import Sequence

import typer

from ursid.errors import Problem
from ursid_cli.terminal.problems import colour
from ursid_cli.terminal.wording import counted, duration
from ursid_worker.unit_testing.outcomes import Difference, Outcome, ShownRow
from ursid_worker.unit_testing.values import number_in

_MARKS = {"passed": ("✓", "green"), "failed": ("✗", "red"), "error": ("!", "red")}
_WIDEST_CELL = 60
_INDENT = " " * 6


class UnitTestReport:
    def __init__(self) -> None:
        self.outcomes: list[Outcome] = []
        self._heading = ""

    def show(self, outcome: Outcome) -> None:
        self.outcomes.append(outcome)
        heading = outcome.asset + (f" ({outcome.pipeline}, variant {outcome.variant})" if outcome.variant else "")
        if heading != self._heading:
            _echo(typer.style(heading, bold=True))
            self._heading = heading
        mark, shade = _MARKS[outcome.status]
        place = "" if outcome.status == "passed" else typer.style(f"  {outcome.file}:{outcome.line}", dim=True)
        _echo(f"  {typer.style(mark, fg=shade, bold=True)} {_printable(outcome.name)}{place}")
        lines = [line for problem in outcome.problems for line in _problem_lines(problem)]
        lines += [line for each in outcome.differences for line in _difference_lines(each)]
        if lines:
            _echo(textwrap.indent("\n".join(lines).rstrip(), _INDENT), "")

    def sum_up(self, seconds: float) -> None:
        if not (outcomes := self.outcomes):
            _echo("There are no unit tests here. They go under `unit_tests` in a SQL asset's header.")
            return
        counts = Counter[str](each.status for each in outcomes)
        words = {"passed": "passed", "failed": "failed", "error": "could not run"}
        parts = ", ".join(f"{counts[status]:,} {word}" for status, word in words.items() if counts[status])
        assets = len({(each.pipeline, each.asset) for each in outcomes})
        gap = "" if outcomes[-1].problems or outcomes[-1].differences else "\n"
        _echo(f"{gap}{counted(len(outcomes), 'test')} of {counted(assets, 'asset')} in {duration(seconds)}: {parts}.")


def _echo(*lines: str) -> None:
    typer.echo("\n".join(lines), color=colour())


def _problem_lines(problem: Problem) -> list[str]:
    label = typer.style(f"{problem.severity}:", fg="red" if problem.severity == "error" else "yellow", bold=True)
    first, *rest = str(problem).splitlines()
    return [f"{label} {first}", *(f"  {line}" for line in rest)]


def _difference_lines(difference: Difference) -> list[str]:
    subject = f"In the CTE `{difference.cte}`: " if difference.cte else ""
    lines = [subject + " ".join(difference.causes)]
    if difference.rows:
        lines += ["", *_table(difference.columns, difference.rows)]
    if difference.more_rows:
        lines.append(f"and {counted(difference.more_rows, 'more row')}")
    return [*lines, ""]


def _table(columns: list[str], rows: list[ShownRow]) -> list[str]:
    """Under two rows that are shown together, marks point at the values that differ."""
    from rich.cells import cell_len

    labels = [f"expected (line {row.line})" if row.line else row.side for row in rows]
    grid = [["", *map(_printable, columns)]]
    grid += [[label, *(_cell(row, name) for name in columns)] for label, row in zip(labels, rows, strict=True)]
    widths = [max(map(cell_len, column)) for column in zip(*grid, strict=True)]
    to_the_right = [
        False,
        *(all(number_in(row.values.get(name) or "0") is not None for row in rows) for name in columns),
    ]

    def line(cells: list[str], marked: Sequence[str] = (), shade: str | None = None) -> str:
        shown = []
        for name, cell, width, is_right in zip(["", *columns], cells, widths, to_the_right, strict=True):
            gap, text = " " * (width - cell_len(cell)), typer.style(cell, fg=shade) if name in marked else cell
            shown.append(gap + text if is_right else text + gap)
        return "  ".join(shown).rstrip()

    lines = [typer.style(line(grid[0]), dim=True)]
    for row, cells in zip(rows, grid[1:], strict=True):
        lines.append(line(cells, ["", *row.differing], "green" if row.side == "expected" else "red"))
        if row.side == "got" and row.differing:
            marks = [
                "^" * width if name in row.differing else "" for name, width in zip(columns, widths[1:], strict=True)
            ]
            lines.append(line(["", *marks], row.differing, "red"))
    return lines


def _cell(row: ShownRow, name: str) -> str:
    """A text is in quotes where it could be taken for NULL, or where its spaces would not show."""
    if name not in row.values:
        return ""
    if (text := row.values[name]) is None:
        return "NULL"
    text = f"'{text}'" if text.lower() in ("", "null") or text != text.strip() else text
    is_cut = len(text) > _WIDEST_CELL and name not in row.differing
    return _printable(f"{text[: _WIDEST_CELL - 1]}…" if is_cut else text)


def _printable(text: str) -> str:
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)
