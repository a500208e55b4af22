"""One writer at a time, among all the editors that have a project open."""

from collections.abc import Iterator
from contextlib import contextmanager

from filelock import FileLock, Timeout

from ursid.errors import UrsidError

_PATIENCE_SECONDS = 30


@contextmanager
def writing_under(lock: FileLock) -> Iterator[None]:
    try:
        with lock.acquire(timeout=_PATIENCE_SECONDS):
            yield
    except Timeout:
        raise UrsidError("Another editor is still writing this project's files.", "Try again.") from None
