"""Reading and writing a project's files, which others may be changing too.

A file is named by its path from the project root. Its version comes from its content, and a write says which
version it began from.
"""

import builtins
import os
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from filelock import FileLock

from ursid.errors import UrsidError
from ursid.project.documents import MAX_BYTES
from ursid.project.layout import relative, source_files
from ursid.ranges import Edit, edited
from ursid.settings import state_folder
from ursid_editor.files.bounds import Bounds, Forbidden, folded
from ursid_editor.files.changes import NO_FILE, Change, Conflict, FileChange
from ursid_editor.files.disk import Content, copy_of, staged, version_at, version_of
from ursid_editor.files.encoding import as_bytes, as_text
from ursid_editor.files.journal import KEPT_DAYS, Journal, Outdated, Record, Swap, check
from ursid_editor.files.locking import writing_under
from ursid_editor.files.undoing import reversal

__all__ = ["NO_FILE", "Conflict", "Forbidden", "Missing", "ProjectFiles"]


class Missing(UrsidError):
    pass


class ProjectFiles:
    def __init__(
        self, root: Path, config_file: Path | None = None, private: Callable[[], Iterable[Path]] = tuple
    ) -> None:
        """`private` gives any other files to leave alone, such as that of `--env-file`."""
        self._bounds, self._lock = Bounds(root, config_file, private), threading.Lock()
        self.root, self._journal = self._bounds.root, Journal(self._bounds)
        if self._journal.has_unfinished:
            with self._writing():
                self._journal.recover()

    def list(self) -> builtins.list[str]:
        """Less hidden files and Python environments."""
        return sorted(
            self._bounds.allowed(relative(path, self.root) for path in source_files(self.root) if path.exists())
        )

    def allows(self, file: str) -> bool:
        return any(self._bounds.allowed([file]))

    def check_name(self, file: str) -> None:
        """Raises `Forbidden` for a file that is left alone whatever it holds."""
        self._bounds.place(file)

    def exists(self, file: str) -> bool:
        return self._bounds.target(file).exists()

    def version(self, file: str) -> str:
        """Of any file, whether or not it is text."""
        return version_at(self._bounds.target(file))

    def read(self, file: str) -> tuple[str, str]:
        """Its text and its version."""
        if (content := self._content(file)) is None:
            raise Missing("There is no such file.", file=file)
        return as_text(content, file), version_of(content)

    def save(self, file: str, text: str, version: str | None) -> str:
        """Gives the new version. Without one to begin from, the file must be new. Raises `Conflict`."""
        with self._writing():
            old = self._content(file)
            if old is not None and as_text(old, file) == text:
                return version_of(old)
            (swap,) = self._swaps(FileChange(file, version or NO_FILE, new=text))
            assert swap.content
            with staged(swap.path, swap.content) as spare:
                check(swap)
                spare.replace(swap.path)
            return version_of(swap.content.data or b"")

    def apply(self, edits: Iterable[Edit]) -> Change:
        """All of them or none."""
        edits, parts = list(edits), []
        for file in dict.fromkeys(edit.file for edit in edits):
            old, version = self.read(file) if self.exists(file) else (None, NO_FILE)
            new = edited(old or "", (edit for edit in edits if edit.file == file))
            parts.append(FileChange(file, version, old, new))
        return self.commit(Change(f"Edit {', '.join(part.file for part in parts)}", tuple(parts)))

    def commit(self, change: Change) -> Change:
        """Makes all of it or none, and gives it back with the id that undoes it."""
        with self._writing():
            swaps = [swap for part in change.parts for swap in self._swaps(part)]
            swaps = list(dict.fromkeys(swaps))
            if len({swap.path for swap in swaps}) < len(swaps):
                raise UrsidError("Two of these files are one, through a link.", "Change them one at a time.")
            return replace(change, id=self._journal.commit(change.title, swaps).id) if swaps else change

    def undoable(self) -> builtins.list[Record]:
        """The changes that can be undone, the newest first. Plain saves are not among them."""
        return self._journal.records()

    def undo(self, id: str = "") -> Record:
        """That change, or else the last. A file that is newer is never written over."""
        with self._writing():
            if not (record := next((each for each in self.undoable() if id in ("", each.id)), None)):
                raise Missing("There is nothing to undo.", f"A change can be undone once, within {KEPT_DAYS} days.")
            undoing = self._journal.commit(f"Undo {record.title}", reversal(record, self._journal, self._bounds))
            self._journal.forget(undoing.id)
            self._journal.forget(record.id)
            return record

    def _content(self, file: str) -> bytes | None:
        try:
            with self._bounds.target(file).open("rb") as opened:
                return opened.read(min(os.fstat(opened.fileno()).st_size, MAX_BYTES) + 1)
        except FileNotFoundError:
            return None
        except OSError as error:
            raise UrsidError(f"The file cannot be read: {error.strerror}.", file=file) from None

    def _swaps(self, part: FileChange) -> Iterator[Swap]:
        entry, target = self._bounds.entry(part.file), self._bounds.target(part.file)
        if version_at(target) != part.version:
            raise self._conflict(part.file)
        content = None if part.new is None else self._written(part, target)
        if content and not (part.moves_to and entry == target):
            yield Swap(target, part.version, content)
        if part.moves_to:
            place = self._new_place(part.moves_to)
            link = Content(link=os.path.relpath(target, place.parent))
            yield Swap(place, NO_FILE, (content or copy_of(entry)) if entry == target else link)
        if part.moves_to or part.is_deleted:
            yield Swap(entry, part.version if entry == target else version_at(entry), None)

    def _written(self, part: FileChange, target: Path) -> Content:
        if not part.version:
            self._new_place(part.file)
            return Content(as_bytes(part.new or "", b"", part.file))
        if not (os.access(target, os.W_OK) and target.stat().st_mode & 0o222):
            raise UrsidError("The file is read-only.", "Make it writable, and try again.", part.file)
        return Content(as_bytes(part.new or "", self._content(part.file) or b"", part.file), like=target)

    def _new_place(self, file: str) -> Path:
        place = self._bounds.entry(file)
        for path in (place, *place.parents):
            if path.exists() and path != place:
                break
            for other in path.parent.glob("*"):
                if folded(other.name) == folded(path.name) and (other != path or place.exists()):
                    cause = f"{relative(other, self.root)} is there already."
                    raise UrsidError(cause, "Choose a name that differs by more than letter case.", file)
        return place

    def _conflict(self, file: str) -> Conflict:
        with suppress(UrsidError):
            return Conflict(file, *self.read(file))
        return Conflict(file, None, self.version(file))

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            with self._lock, writing_under(FileLock(state_folder(self.root) / "files.lock")):
                yield
        except Outdated as outdated:
            raise self._conflict(relative(outdated.path, self.root)) from None
        except OSError as error:
            raise UrsidError(
                f"Nothing was written: {error.strerror}.", "Check the disk and the folder's permissions."
            ) from None
