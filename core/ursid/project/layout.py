"""Where things lie: the project's root, its pipelines and their files."""

import os
from collections.abc import Callable, Iterator
from pathlib import Path

from ursid.errors import UsageError, listing
from ursid.project.unsaved import is_file

CONFIG_NAME = ".bruin.yml"
_PIPELINE_NAMES = ("pipeline.yaml", "pipeline.yml")
_NEVER_SOURCE = {"__pycache__", "node_modules"}


def find_root(start: Path) -> Path:
    folder = start if start.is_dir() else start.parent
    for marker in (".git", CONFIG_NAME):
        for candidate in (folder, *folder.parents):
            if (candidate / marker).exists():
                return candidate
    pipeline = enclosing_pipeline(start)
    return pipeline.parent if pipeline else folder


def find_config(start: Path) -> Path | None:
    """The project root's config file. Failing that, one that a project inside a larger repository keeps to itself."""
    root = find_root(start)
    folders = [root, *(folder for folder in (start, *start.parents) if folder.is_relative_to(root))]
    return next((file for folder in folders if (file := folder / CONFIG_NAME).is_file()), None)


def yaml_file(folder: Path, stem: str) -> Path | None:
    return next((file for suffix in ("yml", "yaml") if is_file(file := folder / f"{stem}.{suffix}")), None)


def enclosing_pipeline(path: Path) -> Path | None:
    return next((file for folder in (path, *path.parents) if (file := yaml_file(folder, "pipeline"))), None)


def pipelines_below(path: Path) -> list[Path]:
    named = (Path(folder, name) for folder, names in _walk(path) for name in _PIPELINE_NAMES if name in names)
    # A file of that name among another pipeline's assets is an asset.
    return [file for file in named if not _is_among_assets(file)]


def find_pipelines(path: Path) -> list[Path]:
    """The pipeline.yml of each pipeline below a path, or else of the one around it."""
    if not path.exists():
        raise UsageError(f"{path} does not exist.", "Give the path of a pipeline's folder or of an asset.")
    if found := pipelines_below(path) or list(filter(None, [enclosing_pipeline(path)])):
        return found
    raise UsageError(f"There is no pipeline.yml in or above {path}.", "Give a pipeline's path, or run `ursid init`.")


def find_pipeline(path: Path) -> Path:
    if path.exists() and (around := enclosing_pipeline(path)):
        return around
    first, *others = find_pipelines(path)
    if others:
        folders = listing(os.path.relpath(file.parent) for file in (first, *others))
        raise UsageError(f"There are several pipelines in {path}.", f"Give one of them: {folders}.")
    return first


def pipelines_meant(path: Path) -> list[Path]:
    """The pipelines that a command runs when it is given the path. A pipeline's own folder means that one alone."""
    own = yaml_file(path, "pipeline") if path.is_dir() else None
    around = enclosing_pipeline(path) if path.exists() else None
    if around and (own or path.is_relative_to(around.parent / "assets")):
        return [around]
    return find_pipelines(path)


def _is_among_assets(file: Path) -> bool:
    return any(folder.name == "assets" and yaml_file(folder.parent, "pipeline") for folder in file.parents)


def source_files(folder: Path, on_error: Callable[[OSError], object] | None = None) -> Iterator[Path]:
    """The files below a folder, in order, less hidden ones and Python environments."""
    for parent, names in _walk(folder, on_error):
        yield from map(Path(parent).joinpath, sorted(name for name in names if not name.startswith(".")))


def is_source(file: str) -> bool:
    """Whether a walk would come to a file of that relative name, unless it lies in a Python environment."""
    return not any(part.startswith(".") or part in _NEVER_SOURCE for part in file.split("/"))


def _walk(folder: Path, on_error: Callable[[OSError], object] | None = None) -> Iterator[tuple[str, list[str]]]:
    for parent, folders, files in os.walk(folder, onerror=on_error):
        if "pyvenv.cfg" in files:
            folders.clear()
            continue
        folders[:] = sorted(name for name in folders if not name.startswith(".") and name not in _NEVER_SOURCE)
        yield parent, files


def is_within(file: str, path: str) -> bool:
    """Both are relative to the project root."""
    return path == "." or f"{file}/".startswith(f"{path.rstrip('/')}/")


def relative(path: Path, root: Path) -> str:
    below = str(path).removeprefix(f"{root}/")
    # `relpath` is slow, and needed only for a path that is not plainly below the root.
    return below if below != str(path) and ".." not in below else Path(os.path.relpath(path, root)).as_posix()
