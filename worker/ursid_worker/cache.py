"""This machine's cache folder. An entry is a folder, or a link to one, and is never removed while it is in use."""

import fcntl
import os
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

UNUSED_SECONDS = 7 * 86_400


def _marker(entry: Path) -> Path:
    """Locked by each user of the entry, and touched at each use."""
    return entry.with_name(f"{entry.name}.used")


@contextmanager
def in_use(entry: Path) -> Iterator[None]:
    entry.parent.mkdir(parents=True, exist_ok=True)
    while True:
        with _marker(entry).open("a") as marker:
            fcntl.flock(marker, fcntl.LOCK_SH)
            # It may have been removed while this waited for the lock.
            if os.fstat(marker.fileno()).st_nlink:
                os.utime(marker.fileno())
                yield
                return


def stale_entries(cache: Path, unused_seconds: float = UNUSED_SECONDS) -> list[Path]:
    """Environments that have not been used for that long, and what killed workers left."""
    stale = []
    for marker in cache.glob("*/*.used"):
        patience = 0 if marker.parent.name == "workers" else unused_seconds
        with suppress(OSError), marker.open() as opened:
            fcntl.flock(opened, fcntl.LOCK_EX | fcntl.LOCK_NB)
            if time.time() - marker.stat().st_mtime >= patience:
                stale.append(marker.with_suffix(""))
    return stale


def remove_if_unused(entry: Path) -> None:
    with suppress(OSError), _marker(entry).open() as marker:
        fcntl.flock(marker, fcntl.LOCK_EX | fcntl.LOCK_NB)
        if entry.is_symlink():
            entry.unlink()
        builds = entry.parent.glob(f"{entry.name}-*") if entry.parent.name == "environments" else ()
        for folder in (entry, *builds):
            shutil.rmtree(folder, ignore_errors=True)
        entry.with_name(f"{entry.name}.lock").unlink(missing_ok=True)
        _marker(entry).unlink()
