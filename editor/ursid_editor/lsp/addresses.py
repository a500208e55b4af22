"""From a client's URIs to the files of projects, and back."""

import os
from pathlib import Path
from urllib.parse import unquote_to_bytes, urlsplit

from ursid.project.layout import CONFIG_NAME, enclosing_pipeline, find_root, pipelines_below
from ursid.workspace import absolute


def path_of(uri: str) -> Path | None:
    """None for what is no file, such as a buffer without a name or an old version from git."""
    parts = urlsplit(uri, allow_fragments=False)
    is_local = parts.scheme == "file" and parts.netloc in ("", "localhost")
    return Path(os.fsdecode(unquote_to_bytes(parts.path))) if is_local else None


def real(path: Path) -> Path:
    """Below a pipeline's folder it stays as it is, since `assets` or an asset's file may itself be a link."""
    if pipeline := enclosing_pipeline(path):
        return pipeline.parent.resolve() / path.relative_to(pipeline.parent)
    return absolute(path)


def root_around(path: Path) -> Path | None:
    """Of the project that a real path is in, as far as that can be told without a search."""
    if pipeline := enclosing_pipeline(path):
        return find_root(pipeline)
    return root if ((root := find_root(path)) / CONFIG_NAME).is_file() else None


def roots_at(folder: Path) -> set[Path]:
    """Of the projects below a real folder, and around it."""
    return {*map(find_root, pipelines_below(folder)), *filter(None, [root_around(folder)])}


class Spellings:
    """A client that came through a link must be answered by the same way, or it opens each file a second time."""

    def __init__(self) -> None:
        self._folders: dict[Path, Path] = {}

    def learn(self, path: Path) -> None:
        for folder in (path, *path.parents):
            if folder.is_dir():
                self._folders.setdefault(folder.resolve(), folder)

    def uri_of(self, path: Path) -> str:
        known = next((each for each in path.parents if each in self._folders), None)
        return (self._folders[known] / path.relative_to(known) if known else path).as_uri()
