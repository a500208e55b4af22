"""Errors and warnings, each with its place, cause and remedy."""

import os
import textwrap
from collections.abc import Iterable

import typer

from ursid.errors import Problem


def show_problems(problems: Iterable[Problem], *, stderr: bool = False) -> None:
    for problem in problems:
        label = typer.style(f"{problem.severity}:", fg="red" if problem.severity == "error" else "yellow", bold=True)
        place = typer.style(f"{problem.place}: ", bold=True) if problem.place else ""
        first, _, rest = f"{problem.cause}\n{problem.remedy}".strip().partition("\n")
        typer.echo(f"{label} {place}{first}\n{textwrap.indent(rest, '  ')}".rstrip(), err=stderr, color=colour())


def colour() -> bool | None:
    """None leaves it to whether the stream is a terminal."""
    return False if os.environ.get("NO_COLOR") else None
