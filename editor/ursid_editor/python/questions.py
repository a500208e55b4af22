"""What passes between the editor and a process that runs jedi."""

from typing import Literal

from ursid.frozen import frozen

Topic = Literal["completions", "hover", "definitions", "references"]


@frozen
class Libraries:
    """Where the installed packages are."""

    folder: str = ""
    # Given only if they may be run. A compiled module has to be imported to be looked into.
    python: str = ""


@frozen
class Question:
    """Paths are absolute."""

    topic: Topic
    root: str
    path: str
    text: str
    line: int
    column: int
    # The project's folders on `sys.path`, before the libraries and after them.
    first_folders: tuple[str, ...]
    last_folders: tuple[str, ...]
    # The texts of other modules, by path.
    unsaved: dict[str, str]


@frozen
class WarmUp:
    modules: tuple[str, ...]
