"""What the run store says of a pipeline in one variant. It is about the saved files, since those are what runs."""

import threading
from collections.abc import Callable, Collection
from contextlib import suppress
from functools import partial
from typing import TypeVar

from ursid.errors import UrsidError
from ursid.project.asset import Kind
from ursid.project.pipeline import Pipeline
from ursid.project.unsaved import overlaid
from ursid.runs import RunSpec
from ursid.typecheck.schemas import Seen
from ursid.workspace import Workspace
from ursid_coordinator.ledger.overview import Overview
from ursid_coordinator.seen_columns import seen_columns
from ursid_editor.project.background import Background
from ursid_editor.project.states import overviews

T = TypeVar("T")
# With the pipeline whose code they are about.
_Columns = tuple[Pipeline | None, Seen]


class LedgerView:
    def __init__(self, workspace: Workspace, run: RunSpec, differs_from_the_disk: Callable[[], bool]) -> None:
        self.workspace, self.run, self._differs_from_the_disk = workspace, run, differs_from_the_disk
        self._columns, self._states = Background[_Columns]((None, {})), Background[dict[str, Overview]]({})
        self._columns_in_use = self._columns.value

    def outdate(self) -> None:
        self._columns.outdate()
        self._states.outdate()

    def states(self, lock: "threading.RLock") -> dict[str, Overview]:
        return self._states.fresh(partial(self._on_the_disk, overviews, dict[str, Overview]()), lock)

    def wait_for_columns(self, lock: "threading.RLock") -> None:
        self._columns.fresh(self._look_at_columns, lock)

    def take_new_columns(self) -> bool:
        """Whether `seen` may now give another answer."""
        before, self._columns_in_use = self._columns_in_use, self._columns.value
        return before is not self._columns_in_use and bool(before[1] or self._columns_in_use[1])

    def seen(self, now: Pipeline, edited: Collection[str]) -> Seen:
        """They are empty for the assets that unsaved text has changed."""
        self._columns.at_first(self._look_at_columns)
        then, columns = self._columns.so_far(self._look_at_columns)
        outdated: Seen = {name: {} for name in columns}
        if not (then and then.macros == now.macros and then.variables == now.variables):
            return outdated
        pairs = ((then.by_name[name], now.by_name.get(name)) for name in columns)
        same = [old for old, new in pairs if (old is new or old == new) and old.origin.code_file not in edited]
        if any(file.endswith(".py") for file in set(edited) - {each.origin.code_file for each in now.assets}):
            same = [each for each in same if each.kind is not Kind.PYTHON]
        return {**outdated, **{each.name: columns[each.name] for each in same}}

    def _look_at_columns(self) -> Callable[[], _Columns]:
        return self._on_the_disk(lambda workspace, run: (run.pipeline, seen_columns(workspace, run)), (None, {}))

    def _on_the_disk(self, look: Callable[[Workspace, RunSpec], T], otherwise: T) -> Callable[[], T]:
        workspace, run, must_load = self.workspace, self.run, self._differs_from_the_disk()

        def work() -> T:
            with overlaid({}), suppress(UrsidError, OSError):
                return look(workspace, workspace.load(run.request)[1] if must_load else run)
            return otherwise

        return work
