"""An editor's unsaved texts, which take the place of the disk's for whoever reads the project meanwhile."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from types import MappingProxyType

_texts = ContextVar[Mapping[str, str]]("unsaved", default=MappingProxyType({}))


@contextmanager
def overlaid(texts: Mapping[str, str]) -> Iterator[None]:
    """By absolute path. Other threads still see the disk."""
    token = _texts.set(texts)
    try:
        yield
    finally:
        _texts.reset(token)


def unsaved_texts() -> Mapping[str, str]:
    return _texts.get()


def unsaved_bytes(path: Path) -> bytes | None:
    text = texts.get(os.path.normpath(path)) if (texts := _texts.get()) else None
    return None if text is None else text.encode(errors="replace")


def read_bytes(path: Path) -> bytes:
    return path.read_bytes() if (unsaved := unsaved_bytes(path)) is None else unsaved


def is_file(path: Path | str) -> bool:
    return str(path) in _texts.get() or os.path.isfile(path)  # noqa: PTH113


def is_folder(path: Path | str) -> bool:
    return os.path.isdir(path) or any(each.startswith(f"{path}/") for each in _texts.get())  # noqa: PTH112


def never_saved(folder: Path) -> list[Path]:
    """The files below it that the disk does not have."""
    return [Path(each) for each in _texts.get() if each.startswith(f"{folder}/") and not os.path.lexists(each)]
