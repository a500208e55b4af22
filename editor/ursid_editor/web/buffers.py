"""The text that the editor shows for a file: its draft if it has one, and else the disk's."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import replace

from ursid.errors import UrsidError
from ursid.frozen import frozen
from ursid.ranges import Edit, edited
from ursid_editor.files.project_files import Conflict, Missing, ProjectFiles
from ursid_editor.project.open_project import OpenProject
from ursid_editor.web.drafts import Draft, Drafts


class BothChanged(UrsidError):
    """Going on would lose one of two texts."""


@frozen
class Buffer:
    file: str
    text: str
    # Names the text. A tab sends it back with its changes, to show what it has seen.
    revision: str
    # What the file held when the unsaved changes began, and what it holds now. None for no file.
    base: str | None
    disk: str | None


class Buffers:
    def __init__(self, project: OpenProject, files: ProjectFiles, on_change: Callable[[], None]) -> None:
        self._project, self._files, self._on_change, self._drafts = project, files, on_change, Drafts(project.root)
        # The files whose drafts the project has been given.
        self._overlaid = set[str]()
        self.unsaved()

    def unsaved(self) -> list[str]:
        """It also brings the project up to date with what other editors have typed, saved and discarded."""
        with self._project.lock:
            for file in {each.file for each in self._drafts.all()} | self._overlaid:
                try:
                    self.read(file)
                except UrsidError:
                    self._overlay(file, None)
            return sorted(self._overlaid)

    def read(self, file: str) -> Buffer:
        with self._project.lock:
            disk = self._beneath(file, draft := self._drafts.of(file))
            if draft and draft.text == disk:
                self._drop(draft)
                draft = None
            # The draft may be from before a restart, or from another editor of this project.
            self._overlay(file, draft)
            text = draft.text if draft else disk or ""
            return Buffer(file, text, _revision(text), draft.base if draft else disk, disk)

    def keep(self, draft: Draft, revision: str) -> Buffer:
        """Refuses to write over another tab's draft that this one has not seen."""
        with self._project.lock, self._drafts.changing():
            held = self._drafts.of(draft.file)
            disk = self._beneath(draft.file, held or (None if draft.base is None else draft))
            is_anothers = held and held.writer != draft.writer and held.text != draft.text
            if held and is_anothers and _revision(held.text) != revision:
                raise BothChanged(
                    f"Another tab has changed {draft.file} too.", "Choose between the two, or merge them."
                )
            # Text that is back at its base has no changes of its own, so it follows the disk.
            if draft.text not in (disk or "", draft.base or ""):
                self._keep(draft)
            elif held:
                self._drop(held)
            return self.read(draft.file)

    def save(self, file: str) -> Buffer:
        with self._project.lock:
            if draft := self._drafts.of(file):
                disk, version = self._on_disk(file)
                cause = f"{file} has changed on disk too, so it was not saved."
                both = BothChanged(cause, "Open it, and choose between the two or merge them.")
                if disk not in (draft.base, draft.text):
                    raise both
                try:
                    self._files.save(file, draft.text, version)
                except Conflict:
                    raise both from None
                self._drop(draft)
                self.changed_on_disk([file])
            return self.read(file)

    def apply(self, edits: Iterable[Edit], made_for: Buffer | None = None) -> None:
        """A file with unsaved text stays unsaved, and any other is written. `made_for` must still be current."""
        by_file = defaultdict[str, list[Edit]](list)
        for edit in edits:
            by_file[edit.file].append(edit)
        with self._project.lock, self._drafts.changing():
            if made_for and self.read(made_for.file).revision != made_for.revision:
                raise BothChanged(f"{made_for.file} has just changed, so nothing was written.", "Try again.")
            if made_for and made_for.disk is None and made_for.file not in self._overlaid:
                raise Missing("There is no such file.", "It may have been renamed or deleted.", made_for.file)
            drafts = {file: draft for file in by_file if (draft := self._drafts.of(file))}
            if written := [file for file in by_file if file not in drafts]:
                self._files.apply([edit for file in written for edit in by_file[file]])
                self.changed_on_disk(written)
            for file, draft in drafts.items():
                self._keep(replace(draft, text=edited(draft.text, by_file[file]), writer=""))

    def changed_on_disk(self, files: Iterable[str]) -> None:
        """For whoever has written, moved or deleted them. The watcher would say so only a moment later."""
        with self._project.lock:
            self._project.changed_on_disk(files)
            self.unsaved()
        self._on_change()

    def _on_disk(self, file: str) -> tuple[str | None, str | None]:
        return self._files.read(file) if self._files.exists(file) else (None, None)

    def _beneath(self, file: str, draft: Draft | None) -> str | None:
        """The disk's text. A draft outlives its file's becoming unreadable, and then it is the save that says so."""
        try:
            return self._on_disk(file)[0]
        except UrsidError:
            if not draft:
                raise
        self._files.check_name(file)
        return draft.base

    def _overlay(self, file: str, draft: Draft | None) -> None:
        (self._overlaid.add if draft else self._overlaid.discard)(file)
        self._project.set_text(file, draft.text if draft else None)

    def _keep(self, draft: Draft) -> None:
        # A browser's text can hold half a character, which no answer could then carry.
        draft = replace(draft, text=re.sub(r"[\ud800-\udfff]", "\ufffd", draft.text))
        self._drafts.keep(draft)
        self._overlay(draft.file, draft)
        self._on_change()

    def _drop(self, draft: Draft) -> None:
        self._drafts.drop(draft)
        self._overlay(draft.file, None)
        self._on_change()


def _revision(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:16]
