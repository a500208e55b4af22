"""What was made of each file, for an editor, which loads a pipeline again after every keystroke."""

from collections.abc import Callable, Collection, Iterable
from pathlib import Path
from typing import Generic, TypeVar

from ursid.errors import Problem
from ursid.file_stamps import Stamp, stamp_of

T = TypeVar("T")


class Kept(Generic[T]):
    def __init__(self) -> None:
        self._entries: dict[str, tuple[T, dict[str, Stamp]]] = {}
        self._basis: object = None
        # The folder's files and what kept any from being listed, until the disk changes.
        self.listing: tuple[list[Path], list[Problem]] | None = None

    def rest_on(self, basis: object) -> None:
        """All is forgotten when that differs from the last time."""
        if basis != self._basis:
            self._entries, self._basis = {}, basis

    def get(self, path: Path, make: Callable[[Path], T], also_read: Callable[[T], Iterable[Path]]) -> T:
        if not (entry := self._entries.get(key := str(path))):
            stamps = {key: stamp_of(path)}
            made = make(path)
            stamps |= {str(each): stamp_of(each) for each in also_read(made)}
            entry = self._entries[key] = made, stamps
        return entry[0]

    def forget(self, paths: Collection[str]) -> bool:
        """Whether anything was made of those files."""
        return self._drop([key for key, (_, read) in self._entries.items() if not read.keys().isdisjoint(paths)])

    def forget_changed(self) -> bool:
        """A watcher may name only the folder that was moved, or the file behind a link."""
        entries, self.listing = self._entries.items(), None
        return self._drop(
            [key for key, (_, read) in entries if any(stamp_of(Path(each)) != read[each] for each in read)]
        )

    def _drop(self, keys: list[str]) -> bool:
        for key in keys:
            del self._entries[key]
        return bool(keys)
