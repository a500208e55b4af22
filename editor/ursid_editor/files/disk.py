"""Putting files in place so that a reader sees the old content or the new, never a part."""

import hashlib
import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import takewhile
from pathlib import Path

from ursid.frozen import frozen
from ursid_editor.files.changes import NO_FILE

_SPARE = ".ursid-{}.tmp"


@frozen
class Content:
    """Bytes, a link, or a copy of the file `like`. Bytes take that file's mode and owner."""

    data: bytes | None = None
    like: Path | None = None
    link: str = ""


def version_of(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def version_at(path: Path) -> str:
    """A link's own, not that of the file behind it."""
    if path.is_symlink():
        return version_of(b"\0" + os.fsencode(path.readlink()))
    try:
        with path.open("rb") as opened:
            return hashlib.file_digest(opened, "sha256").hexdigest()
    except FileNotFoundError:
        return NO_FILE


def copy_of(path: Path) -> Content:
    return Content(link=str(path.readlink())) if path.is_symlink() else Content(like=path)


@contextmanager
def staged(path: Path, content: Content) -> Iterator[Path]:
    """A hidden file beside that path, whole and on the disk, for `replace` to put in its place."""
    path.parent.mkdir(parents=True, exist_ok=True)
    spare = path.with_name(_SPARE.format(secrets.token_hex(8)))
    try:
        _write(spare, content)
        yield spare
    finally:
        spare.unlink(missing_ok=True)


def put(path: Path, content: Content) -> None:
    with staged(path, content) as spare:
        spare.replace(path)


def put_back(copy: Path, path: Path) -> None:
    """By moving it if possible, which works on a full disk too."""
    try:
        copy.replace(path)
    except OSError:
        put(path, copy_of(copy))


def make_private(folder: Path) -> None:
    """For copies of files that the machine's other users may not be able to read."""
    folder.mkdir(0o700, exist_ok=True)
    if folder.stat().st_mode & 0o077:
        folder.chmod(0o700)


def remove_spares(folder: Path) -> None:
    """Those of a process that died."""
    for spare in folder.glob(_SPARE.format("*")):
        spare.unlink()


def remove_empty_folders(path: Path, root: Path) -> None:
    """Around a file that is gone, as git does. A pipeline needs its assets/, though."""
    with suppress(OSError):
        for folder in takewhile(lambda each: each != root and each.name != "assets", path.parents):
            folder.rmdir()


def _write(path: Path, content: Content) -> None:
    if content.link:
        path.symlink_to(content.link)
        return
    with path.open("xb") as opened:
        if content.like:
            status = content.like.stat()
            with suppress(PermissionError):
                os.fchown(opened.fileno(), status.st_uid, status.st_gid)
            shutil.copymode(content.like, path)
        if content.like and content.data is None:
            with content.like.open("rb") as source:
                shutil.copyfileobj(source, opened)
        opened.write(content.data or b"")
        opened.flush()
        os.fsync(opened.fileno())
