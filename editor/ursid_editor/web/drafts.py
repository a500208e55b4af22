"""Unsaved text, kept in the project's `.ursid/` so that it outlives the page and the server."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict
from pathlib import Path

from filelock import FileLock

from ursid.errors import UrsidError
from ursid.frozen import frozen
from ursid.links import state_place
from ursid.settings import state_folder
from ursid_editor.files.disk import Content, make_private, put
from ursid_editor.files.locking import writing_under


@frozen
class Draft:
    file: str
    text: str
    # The file's text when the draft began. None if there was no file.
    base: str | None
    # The tab that wrote it last.
    writer: str = ""


class Drafts:
    """Nothing is held in memory, so two editors of one project see each other's."""

    def __init__(self, root: Path) -> None:
        self._root, self._folder = root, state_place(root) / "drafts"
        self._lock = FileLock(self._folder / "lock")

    @contextmanager
    def changing(self) -> Iterator[None]:
        """Within it no other editor changes a draft."""
        try:
            state_folder(self._root)
            make_private(self._folder)
            with writing_under(self._lock):
                yield
        except OSError as error:
            cause = f"Unsaved text cannot be kept in {self._folder}: {error.strerror}."
            raise UrsidError(cause, "Check the disk and the folder's permissions.") from None

    def all(self) -> list[Draft]:
        return sorted(filter(None, map(_read, self._folder.glob("*.json"))), key=lambda each: each.file)

    def of(self, file: str) -> Draft | None:
        return _read(self._path(file))

    def keep(self, draft: Draft) -> None:
        with self.changing():
            put(self._path(draft.file), Content(json.dumps(asdict(draft)).encode()))

    def drop(self, draft: Draft) -> None:
        """Unless another editor has changed it since it was read."""
        with self.changing():
            if self.of(draft.file) == draft:
                self._path(draft.file).unlink()

    def _path(self, file: str) -> Path:
        return self._folder / f"{hashlib.sha256(file.encode(errors='replace')).hexdigest()[:32]}.json"


def _read(path: Path) -> Draft | None:
    with suppress(OSError, ValueError, TypeError):
        return Draft(**json.loads(path.read_bytes()))
    return None
