"""Changes to several files that are made whole or not at all, with what it takes to undo them.

Each has a folder in `.ursid/undo/`, with copies of its files from `before` and `after`.
"""

import re
import secrets
import shutil
import time
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

from pydantic import BaseModel, ValidationError

from ursid.frozen import frozen
from ursid.links import state_place
from ursid.project.layout import relative
from ursid_editor.files.bounds import Bounds
from ursid_editor.files.disk import (
    Content,
    copy_of,
    make_private,
    put,
    put_back,
    remove_empty_folders,
    remove_spares,
    staged,
    version_at,
)

KEPT_DAYS = 30
_UNFINISHED, _DONE = "unfinished.json", "done.json"


class Outdated(Exception):
    def __init__(self, path: Path) -> None:
        self.path = path


@frozen
class Swap:
    path: Path
    # What must be there, and what takes its place, if anything.
    version: str
    content: Content | None


class Versions(BaseModel, frozen=True):
    before: str
    after: str


class Record(BaseModel, frozen=True):
    id: str
    title: str
    time: float
    files: dict[str, Versions]


class Journal:
    """The caller holds the lock on the project's files."""

    def __init__(self, bounds: Bounds) -> None:
        self._bounds, self._folder = bounds, state_place(bounds.root) / "undo"

    def records(self) -> list[Record]:
        """The newest first."""
        return self._records(_DONE)

    def copy(self, record: Record, side: str, file: str) -> Path:
        return self._folder / record.id / side / file

    def forget(self, id: str) -> None:
        shutil.rmtree(self._folder / id, ignore_errors=True)

    def commit(self, title: str, swaps: Sequence[Swap]) -> Record:
        """Raises `Outdated` or `OSError` with every file as it was."""
        self.recover()
        make_private(self._folder)
        self._forget_old_ones()
        folder, files = self._folder / f"{time.time_ns()}-{secrets.token_hex(4)}", {}
        with ExitStack() as stack:
            stack.callback(self._tidy, folder, [swap.path for swap in swaps])
            spares = [stack.enter_context(staged(each.path, each.content)) if each.content else None for each in swaps]
            for swap, spare in zip(swaps, spares, strict=True):
                file = relative(swap.path, self._bounds.root)
                check(swap)
                files[file] = Versions(before=swap.version, after=version_at(spare) if spare else "")
                if swap.version:
                    put(folder / "before" / file, copy_of(swap.path))
                if swap.version and spare:
                    put(folder / "after" / file, copy_of(spare))
            record = Record(id=folder.name, title=title, time=time.time(), files=files)
            put(folder / _UNFINISHED, Content(record.model_dump_json().encode()))
            for swap, spare in zip(swaps, spares, strict=True):
                check(swap)
                if spare:
                    spare.replace(swap.path)
                else:
                    swap.path.unlink()
            (folder / _UNFINISHED).rename(folder / _DONE)
        return record

    def _tidy(self, folder: Path, paths: list[Path]) -> None:
        self.recover()
        if not (folder / _DONE).exists():
            self.forget(folder.name)
        for path in paths:
            remove_empty_folders(path, self._bounds.root)

    @property
    def has_unfinished(self) -> bool:
        return any(self._folder.glob(f"*/{_UNFINISHED}"))

    def recover(self) -> None:
        """Takes back what a change had done when it failed, or when its process died."""
        for record in self._records(_UNFINISHED):
            for file in self._bounds.allowed(record.files):
                path, versions = self._bounds.entry(file), record.files[file]
                remove_spares(path.parent)
                if version_at(path) == versions.after and versions.before:
                    put_back(self.copy(record, "before", file), path)
                elif version_at(path) == versions.after:
                    path.unlink()
            self.forget(record.id)

    def _records(self, name: str) -> list[Record]:
        found = []
        for file in sorted(self._folder.glob(f"*/{name}"), reverse=True):
            with suppress(OSError, ValidationError):
                found.append(Record.model_validate_json(file.read_bytes()).model_copy(update={"id": file.parent.name}))
        return found

    def _forget_old_ones(self) -> None:
        oldest = time.time_ns() - KEPT_DAYS * 86_400 * 10**9
        for folder in self._folder.glob("*"):
            if (made := re.match(r"\d+", folder.name)) and int(made[0]) < oldest:
                self.forget(folder.name)


def check(swap: Swap) -> None:
    if version_at(swap.path) != swap.version:
        raise Outdated(swap.path)
