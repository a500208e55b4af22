"""Telling that a file has changed, without reading it."""

from contextlib import suppress
from pathlib import Path

Stamp = tuple[int, int] | None


def stamp_of(file: Path) -> Stamp:
    """None for a file that is not there. It holds the size, as a file can be rewritten within a tick of the clock."""
    with suppress(OSError):
        return (status := file.stat()).st_ctime_ns, status.st_size
    return None
