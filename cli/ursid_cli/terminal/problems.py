"""Errors and warnings, each with its place, cause and remedy."""

import os
import textwrap
import unicodedata
from collections.abc import Iterable, Mapping

import typer

from ursid.errors import Problem
from ursid.ranges import Range

# How much of a long line is shown before the range, and in all.
_LEAD, _WIDTH = 60, 100


def show_problems(
    problems: Iterable[Problem], *, stderr: bool = False, source_lines: Mapping[Problem, str] | None = None
) -> None:
    for problem in problems:
        hue = "red" if problem.severity == "error" else "yellow"
        label = typer.style(f"{problem.severity}:", fg=hue, bold=True)
        place = typer.style(f"{problem.place}: ", bold=True) if problem.place else ""
        first, _, rest = f"{problem.cause}\n{problem.remedy}".strip().partition("\n")
        line = source_lines.get(problem, "") if source_lines else ""
        if problem.range and line.strip():
            rest = f"{_underlined(line, problem.range, hue)}\n{rest}"
        typer.echo(f"{label} {place}{first}\n{textwrap.indent(rest, '  ')}".rstrip(), err=stderr, color=colour())


def _underlined(line: str, where: Range, hue: str) -> str:
    start, stop = where.column - 1, where.end_column - 1 if where.end_line == where.line else len(line)
    first = start - _LEAD if start > _LEAD and len(line) > _WIDTH else 0
    last = first + _WIDTH
    before = _printable(("…" if first else "") + line[first:start])
    marked = _printable(line[start : min(stop, last)])
    after = _printable(line[min(stop, last) : last] + ("…" if line[last:] else ""))
    marks = typer.style("^" * max(1, _width(marked)), fg=hue, bold=True)
    return f"{where.line} | {before}{marked}{after}\n{' ' * len(str(where.line))} | {' ' * _width(before)}{marks}"


def _printable(text: str) -> str:
    """A file's control characters must not reach the terminal."""
    return "".join(each if each.isprintable() else " " for each in text.replace("\t", "    "))


def _width(text: str) -> int:
    spacing = (each for each in text if unicodedata.category(each) not in ("Mn", "Me"))
    return sum(1 + (unicodedata.east_asian_width(each) in "WF") for each in spacing)


def colour() -> bool | None:
    """None leaves it to whether the stream is a terminal."""
    return False if os.environ.get("NO_COLOR") else None
