"""What can be asked about a place in a file. Lines and columns count from 1, in characters.

The caller holds the project's lock.
"""

from typing import Any

from ursid_editor.language.model import Completion, Hover, Location

OpenProject = Any


def completions(project: OpenProject, file: str, line: int, column: int) -> list[Completion]:
    """The best come first. The caller narrows them down to those that match what is typed."""
    return []


def hover(project: OpenProject, file: str, line: int, column: int) -> Hover | None:
    return None


def definitions(project: OpenProject, file: str, line: int, column: int) -> list[Location]:
    return []


def references(project: OpenProject, file: str, line: int, column: int) -> list[Location]:
    """The definitions are among them."""
    return []
