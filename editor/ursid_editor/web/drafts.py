"""Unsaved text, kept in the project's `.ursid/` so that it outlives the page and the server."""

import hashlib
import json
import tempfile
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

from ursid.frozen import frozen
from ursid.links import state_place
from ursid.settings import state_folder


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

    def all(self) -> list[Draft]:
        return sorted(filter(None, map(_read, self._folder.glob("*.json"))), key=lambda each: each.file)

    def of(self, file: str) -> Draft | None:
        return _read(self._path(file))

    def keep(self, draft: Draft) -> None:
        state_folder(self._root)
        self._folder.mkdir(exist_ok=True)
        with tempfile.NamedTemporaryFile("w", dir=self._folder, delete=False) as written:
            json.dump(asdict(draft), written)
        Path(written.name).replace(self._path(draft.file))

    def drop(self, file: str) -> None:
        self._path(file).unlink(missing_ok=True)

    def _path(self, file: str) -> Path:
        return self._folder / f"{hashlib.sha256(file.encode(errors='replace')).hexdigest()[:32]}.json"


def _read(path: Path) -> Draft | None:
    with suppress(FileNotFoundError, ValueError, TypeError):
        return Draft(**json.loads(path.read_bytes()))
    return None
