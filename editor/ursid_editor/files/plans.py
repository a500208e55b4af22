"""Gathering a change to a pipeline's files before any of it is made."""

from dataclasses import replace

from ursid.errors import UrsidError
from ursid_editor.files.changes import Change, FileChange
from ursid_editor.files.saved import SavedPipeline


class Plan:
    def __init__(self, saved: SavedPipeline) -> None:
        self.saved, self.notes, self.passed_over = saved, list[str](), set[str]()
        self._parts: dict[str, FileChange] = {}

    def text_of(self, file: str) -> str:
        """With the plan's changes so far. Empty for a file that the editor leaves alone."""
        if file not in self._parts:
            try:
                text, version = self.saved.files.read(file)
            except UrsidError:
                self.passed_over.add(file)
                return ""
            self._parts[file] = FileChange(file, version, text, text)
        return self._parts[file].new or ""

    def write(self, file: str, text: str) -> None:
        """In place of what `text_of` gave."""
        self._parts[file] = replace(self._parts[file], new=text)

    def move(self, file: str, to: str) -> None:
        self._parts[file] = replace(self._part(file), moves_to=to)

    def delete(self, file: str) -> None:
        self._parts[file] = FileChange(file, self._part(file).version, is_deleted=True)

    def texts(self) -> dict[str, str]:
        """Of the files that it has looked at, under the names that they will have."""
        return {part.moves_to or file: part.new for file, part in self._parts.items() if part.new is not None}

    def change(self, title: str, file: str = "") -> Change:
        parts = (replace(each, old=None, new=None) if each.old == each.new else each for each in self._parts.values())
        changing = [each for each in parts if each.new is not None or each.moves_to or each.is_deleted]
        changing.sort(key=lambda each: (not (each.moves_to or each.is_deleted), each.file))
        return Change(title, tuple(changing), tuple(self.notes), file)

    def _part(self, file: str) -> FileChange:
        return self._parts.get(file) or FileChange(file, self.saved.files.version(file))
