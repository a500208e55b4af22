"""Hearing of what other programs do to a project's files, and to its run store."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import watchfiles

from ursid.links import state_place
from ursid.project.layout import CONFIG_NAME, is_source, relative
from ursid.settings import Settings

# Stands among the changed files when a run has left its mark, wherever the store is.
RUN_STORE = ".ursid/runs.sqlite"
# What runs and editors write all the time.
_NEVER_READ = (".duckdb", ".db", ".wal", ".tmp", ".log", ".swp", "~")
_LOOK_MS = 250
_STORE_SECONDS = 1
# A store in PostgreSQL gives no sign of a change.
_REMOTE_STORE_SECONDS = 10
_log = logging.getLogger(__name__)


@contextmanager
def watch(root: Path, on_change: Callable[[set[str]], object]) -> Iterator[None]:
    """Calls back on a thread of its own, with names relative to the root. One may be a folder's, or `RUN_STORE`."""
    watcher = _Watcher(root.resolve(), on_change)
    thread = threading.Thread(target=watcher.run, name="watch", daemon=True)
    thread.start()
    watcher.is_listening.wait()
    try:
        yield
    finally:
        watcher.is_over.set()
        thread.join(5)


class _Watcher:
    def __init__(self, root: Path, on_change: Callable[[set[str]], object]) -> None:
        self.is_listening, self.is_over = threading.Event(), threading.Event()
        self._root, self._on_change = root, on_change
        self._is_remote = bool(Settings.read(broker="").state)
        self._store = state_place(root) / Path(RUN_STORE).name
        self._stamp, self._stamped_at = self._store_stamp(), time.monotonic()

    def run(self) -> None:
        try:
            try:
                self._listen(polls=None)
            except (OSError, RuntimeError):
                # As when the system has no watches left to give.
                self._listen(polls=True)
        finally:
            self.is_listening.set()

    def _listen(self, polls: bool | None) -> None:
        for changes in watchfiles.watch(
            self._root,
            watch_filter=None,
            debounce=_LOOK_MS,
            step=25,
            stop_event=self.is_over,
            rust_timeout=_LOOK_MS,
            yield_on_timeout=True,
            force_polling=polls,
            ignore_permission_denied=True,
        ):
            self.is_listening.set()
            names = (relative(Path(path), self._root) for _, path in changes)
            files = {name for name in names if is_source(name.removesuffix(CONFIG_NAME))}
            files = {name for name in files if not name.endswith(_NEVER_READ)}
            if files := files | ({RUN_STORE} if self._store_has_changed() else set()):
                try:
                    self._on_change(files)
                except Exception:
                    _log.exception("A change to the project's files could not be taken in.")

    def _store_has_changed(self) -> bool:
        if time.monotonic() - self._stamped_at < (_REMOTE_STORE_SECONDS if self._is_remote else _STORE_SECONDS):
            return False
        before, self._stamp, self._stamped_at = self._stamp, self._store_stamp(), time.monotonic()
        return self._is_remote or before != self._stamp

    def _store_stamp(self) -> list[tuple[int, int]]:
        """A mere reader makes an empty log and removes it again, which must not count, or each look would cause one."""
        stamps = []
        for file in (self._store, Path(f"{self._store}-wal")):
            with suppress(OSError):
                if (status := file.stat()).st_size:
                    stamps.append((status.st_mtime_ns, status.st_size))
        return stamps
