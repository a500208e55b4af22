"""The text that the editor shows for a file: its draft if it has one, and else the disk's."""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import replace

from ursid.errors import UrsidError
from ursid.frozen import frozen
from ursid.ranges import Edit, edited
from ursid_editor.files.project_files import Conflict, ProjectFiles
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
        for file in self.unsaved():
            self.read(file)

    def unsaved(self) -> list[str]:
        return [each.file for each in self._drafts.all() if self._may_open(each.file)]

    def read(self, file: str) -> Buffer:
        with self._project.lock:
            disk, draft = self._on_disk(file)[0], self._drafts.of(file)
            if draft and draft.text == disk:
                self._drop(file)
                draft = None
            text = draft.text if draft else disk or ""
            # The draft is from before a restart, or another editor of this project has changed it.
            if self._project.text(file) != text:
                self._project.set_text(file, draft.text if draft else None)
            return Buffer(file, text, _revision(text), draft.base if draft else disk, disk)

    def keep(self, draft: Draft, revision: str) -> Buffer:
        """Refuses to write over another tab's draft that this one has not seen."""
        with self._project.lock:
            disk, held = self._on_disk(draft.file)[0], self._drafts.of(draft.file)
            is_anothers = held and held.writer != draft.writer and held.text != draft.text
            if held and is_anothers and _revision(held.text) != revision:
                raise BothChanged(
                    f"Another tab has changed {draft.file} too.", "Choose between the two, or merge them."
                )
            # Text that is back at its base has no changes of its own, so it follows the disk.
            if draft.text in (disk or "", draft.base or ""):
                self._drop(draft.file)
            else:
                self._keep(draft)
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
                self._drop(file)
                self.changed_on_disk([file])
            return self.read(file)

    def apply(self, edits: Iterable[Edit]) -> None:
        """The edits are to the current texts. A file with unsaved text stays unsaved, and any other is written."""
        by_file = defaultdict[str, list[Edit]](list)
        for edit in edits:
            by_file[edit.file].append(edit)
        with self._project.lock:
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
        self._on_change()

    def _on_disk(self, file: str) -> tuple[str | None, str | None]:
        return self._files.read(file) if self._files.exists(file) else (None, None)

    def _may_open(self, file: str) -> bool:
        try:
            self._on_disk(file)
        except UrsidError:
            return False
        return True

    def _keep(self, draft: Draft) -> None:
        self._drafts.keep(draft)
        self._project.set_text(draft.file, draft.text)
        self._on_change()

    def _drop(self, file: str) -> None:
        self._drafts.drop(file)
        self._project.set_text(file, None)
        self._on_change()


def _revision(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:16]
