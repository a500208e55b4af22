"""The run store of the project that a command is typed in."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from ursid.errors import UrsidError

if TYPE_CHECKING:
    from ursid_coordinator.store.runs import RunStore


@contextmanager
def opened_store(state: str | None, *, may_be_new: bool = False) -> Iterator["RunStore"]:
    from ursid.links import state_place
    from ursid.project.layout import find_root
    from ursid.settings import Settings
    from ursid_coordinator.store.database import Database
    from ursid_coordinator.store.runs import RunStore

    url, root = Settings.read("", None, state).state, find_root(Path.cwd())
    if not (url or may_be_new or state_place(root).is_dir()):
        raise UrsidError(f"Nothing has been run in {root}.", "Go to the project's folder, or set URSID_STATE.")
    with closing(Database(url, root)) as database:
        yield RunStore(database)
