"""One client's open files, and the projects that they and its folders belong to."""

import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

from lsprotocol import types

from ursid.errors import Problem
from ursid.project.documents import MAX_BYTES
from ursid.project.layout import relative
from ursid_editor.lsp.addresses import Spellings, path_of, real, root_around, roots_at
from ursid_editor.lsp.checking import Checker
from ursid_editor.lsp.texts import ClientText
from ursid_editor.project.open_project import OpenProject


class File(NamedTuple):
    checker: Checker
    name: str
    text: ClientText


class Session:
    def __init__(
        self,
        open_project: Callable[[Path], OpenProject],
        encoding: str,
        publish: Callable[[str, ClientText, list[Problem]], None],
    ) -> None:
        self._open_project, self._encoding, self._publish = open_project, encoding, publish
        self._lock, self._spellings = threading.RLock(), Spellings()
        self._checkers: dict[Path, Checker] = {}
        # By real path: the URI that the client opened it under, and its text.
        self._open: dict[Path, tuple[str, ClientText]] = {}
        self._roots_by_folder: dict[Path, set[Path]] = {}
        self._told_at: dict[Path, str] = {}

    def add_folder(self, uri: str) -> None:
        """It searches the folder, which can take long."""
        if folder := path_of(uri):
            self._spellings.learn(folder)
            roots = roots_at(folder.resolve())
            with self._lock:
                self._roots_by_folder[folder] = roots
                for root in roots:
                    self._checker_at(root)

    def remove_folder(self, uri: str) -> None:
        with self._lock:
            for root in self._roots_by_folder.pop(path_of(uri) or Path(), ()):
                is_in_use = any(path.is_relative_to(root) for path in self._open)
                if not (is_in_use or any(root in each for each in self._roots_by_folder.values())):
                    self._checkers.pop(root).close()

    def set_text(self, uri: str, raw: str | None, version: int | None = None) -> None:
        """None when the file is closed."""
        if not (given := path_of(uri)):
            return
        path, text = real(given), None if raw is None else ClientText(raw, self._encoding, version)
        with self._lock:
            if path not in self._open:
                self._spellings.learn(given)
            checker = self._checker_of(path)
            self._open.pop(path, None)
            self._open |= {path: (uri, text)} if text else {}
            if checker:
                checker.set_text(relative(path, checker.project.root), text)

    def change_text(self, uri: str, changes: Sequence[types.TextDocumentContentChangeEvent], version: int) -> None:
        """We ask for whole texts, but take parts too."""
        if given := path_of(uri):
            text = self.text_of(real(given))
            for each in changes:
                text = text.after(each)
            self.set_text(uri, text.raw, version)

    def changed_on_disk(self, uri: str) -> None:
        if given := path_of(uri):
            path = real(given)
            with self._lock:
                for root in (each for each in path.parents if each in self._checkers):
                    self._checkers[root].changed_on_disk({relative(path, root)})

    def saved(self, uri: str) -> None:
        """It may be the pipeline.yml that makes a folder a project."""
        if file := self.file(uri):
            file.checker.saved(file.name)

    def file(self, uri: str) -> File | None:
        """None outside any project."""
        if (given := path_of(uri)) and (checker := self._checker_of(path := real(given))):
            return File(checker, relative(path, checker.project.root), self.text_of(path))
        return None

    def uri_of(self, path: Path) -> str:
        return opened[0] if (opened := self._open.get(path)) else self._spellings.uri_of(path)

    def is_open(self, path: Path) -> bool:
        return path in self._open

    def text_of(self, path: Path) -> ClientText:
        return opened[1] if (opened := self._open.get(path)) else self._saved_text_of(path)

    def _saved_text_of(self, path: Path) -> ClientText:
        """As the client would read it."""
        with suppress(OSError):
            if path.is_file():
                with path.open("rb") as file:
                    return ClientText(file.read(MAX_BYTES).decode("utf-8-sig", "replace"), self._encoding)
        return ClientText("", self._encoding)

    def _checker_of(self, path: Path) -> Checker | None:
        with self._lock:
            root = root_around(path) or next((each for each in path.parents if each in self._checkers), None)
            return self._checker_at(root) if root else None

    def _checker_at(self, root: Path) -> Checker:
        if root not in self._checkers:
            self._checkers[root] = checker = Checker(self._open_project(root), partial(self._tell, root))
            for path, (_, text) in self._open.items():
                if path.is_relative_to(root) and root_around(path) in (root, None):
                    checker.set_text(relative(path, root), text)
        return self._checkers[root]

    def _tell(self, root: Path, file: str, text: ClientText | None, problems: list[Problem]) -> None:
        """Without a text, the problems are the saved file's, even if the client has opened it since."""
        uri = self.uri_of(path := root / file)
        # The client may since have opened it by another way.
        if (before := self._told_at.pop(path, uri)) != uri and path_of(before) != path_of(uri):
            self._publish(before, self._saved_text_of(path), [])
        self._told_at |= {path: uri} if problems else {}
        self._publish(uri, text or self._saved_text_of(path), problems)
