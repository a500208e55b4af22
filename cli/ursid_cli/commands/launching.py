"""What the commands that run things do alike with their flags."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

import typer

from ursid.errors import UrsidError, UsageError

if TYPE_CHECKING:
    from ursid.project.selection import Selection
    from ursid.workspace import Workspace


def selection_of(
    workspace: "Workspace", paths: list[Path], tags: list[str] | None, excluded: list[str] | None, **more: object
) -> "Selection":
    from ursid.project.selection import Selection

    chosen = {"paths": workspace.selected_paths(paths) if paths else [], "tags": words(tags)}
    return Selection.model_validate({**chosen, "excluded_tags": words(excluded), **more})


def words(given: list[str] | None) -> list[str]:
    return [word.strip() for each in given or [] for word in each.split(",") if word.strip()]


def parts_of(only: list[str] | None, push_metadata: bool = False) -> list[str]:
    if unknown := set(words(only)) - {"main", "checks", "push-metadata"}:
        raise UsageError(f"--only cannot be `{unknown.pop()}`.", "Use main, checks or push-metadata.")
    return [*(words(only) or ["main", "checks"]), *(["push-metadata"] * push_metadata)]


def seconds_of(flag: str, given: str) -> float | None:
    from ursid.windows import parse_duration

    try:
        return parse_duration(given) if given else None
    except ValueError as error:
        raise UsageError(f"{flag}: {error}") from None


def given(**flags: object) -> dict[str, object]:
    """Those that the user set."""
    return {name: value for name, value in flags.items() if value is not None and value is not False and value != ""}


def repeated(**flags: object) -> tuple[str, ...]:
    return tuple(word for name, value in given(**flags).items() for word in (f"--{name.replace('_', '-')}", str(value)))


def folder_of(workspace: "Workspace") -> str:
    return os.path.relpath(workspace.pipeline_file.parent)


def confirm_production(environment: str, force: bool = False) -> None:
    if "prod" in environment.lower() and not force:
        try:
            typer.confirm(f"`{environment}` looks like production. Run there?", abort=True, err=True)
        except typer.Abort:
            raise UrsidError(f"Nothing was run in `{environment}`.", "Answer y, or give --force.") from None


def log_to_terminal() -> None:
    import logging

    logging.basicConfig(format="%(asctime)s %(message)s", datefmt="%H:%M:%S", level=logging.WARNING)
    logging.getLogger("ursid").setLevel(logging.INFO)
