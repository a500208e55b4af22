"""The DuckDB files of this process. DuckDB lets one process at a time have a file, so each is held briefly."""

import atexit
import os
import threading
import time
import uuid
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from ursid.config import Connection, expand
from ursid.errors import UrsidError
from ursid_worker.lease import Lease
from ursid_worker.warehouses.access import Access
from ursid_worker.warehouses.duckdb.census import Census

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

IDLE_SECONDS = 1
PATIENCE_SECONDS = 60
_POLL_SECONDS = 0.1
_ID_TABLE = "_ursid_file"
# The format that DuckDB 1.x itself makes, and so Bruin. A file that exists keeps its own.
_NEW_FILES = {"storage_compatibility_version": "v1.0.0"}


class DuckDBFile:
    def __init__(self, path: str) -> None:
        self.path, self._is_in_memory = path, path.startswith(":memory:")
        self.table_locks: defaultdict[str, threading.Lock] = defaultdict(threading.Lock)
        self.census = Census()
        # The name of its database, once it has been opened.
        self.catalog = ""
        self._database: DuckDBPyConnection | None = None
        self._read_only = False
        self._id = ""
        self._sessions = 0
        self._reserving = 0
        self._reservation = threading.Lock()
        self._idle_since = 0.0
        self._changed = threading.Condition()
        self._opening = threading.Lock()

    @contextmanager
    def session(self, connection: Connection, access: Access) -> Iterator["DuckDBPyConnection"]:
        read_only = bool(connection.fields.get("read_only"))
        with ExitStack() as stack:
            if access.alone:
                stack.enter_context(self._reserved(access.lease))
            yield stack.enter_context(self._cursor(connection, access, read_only))

    @contextmanager
    def _cursor(self, connection: Connection, access: Access, read_only: bool) -> Iterator["DuckDBPyConnection"]:
        def is_free() -> bool:
            return (access.alone or not self._reserving) and (not self._sessions or self._read_only == read_only)

        with self._changed:
            self._await(is_free, access.lease)
            if self._read_only != read_only:
                self._close()
            self._sessions, self._read_only = self._sessions + 1, read_only
        try:
            with holding(self._opening, access.lease):
                self._database = self._database or self._open(connection, access)
                self._check_id(self._database, connection, access)
                cursor = self._database.cursor()
            with cursor:
                yield cursor
        finally:
            with self._changed:
                self._sessions -= 1
                self._idle_since = time.monotonic()
                self._changed.notify_all()

    @contextmanager
    def lent(self, lease: Lease) -> Iterator[None]:
        """Keeps the file closed, for a child process that opens it itself."""
        with self._reserved(lease):
            self.close_if_idle()
            yield

    @contextmanager
    def _reserved(self, lease: Lease) -> Iterator[None]:
        """Waits for all sessions to end, and keeps new ones out meanwhile."""
        with self._changed:
            self._reserving += 1
        try:
            with holding(self._reservation, lease):
                with self._changed:
                    self._await(lambda: not self._sessions, lease)
                yield
        finally:
            with self._changed:
                self._reserving -= 1
                self._changed.notify_all()

    def close_if_idle(self) -> None:
        with self._changed:
            if not self._sessions:
                self._close()

    def _await(self, condition: Callable[[], bool], lease: Lease) -> None:
        while not self._changed.wait_for(condition, _POLL_SECONDS):
            lease.check()

    def _close(self) -> None:
        # An in-memory database would take its tables with it.
        if self._database and not self._is_in_memory:
            self._database.close()
            self._database, self._id, self.census = None, "", Census()

    def _open(self, connection: Connection, access: Access) -> "DuckDBPyConnection":
        import duckdb

        if connection.name in access.expected_pinned_ids and not Path(self.path).exists():
            self._refuse_another(connection, access, found="")
        if not self._read_only:
            Path(self.path).parent.mkdir(parents=True, exist_ok=True)
        deadline, told = time.monotonic() + PATIENCE_SECONDS, False
        while True:
            try:
                database = self._connect()
            except duckdb.Error as error:
                if "lock on file" not in str(error):
                    raise connection.error(f"cannot be opened: {error}".rstrip(".")) from None
                if time.monotonic() > deadline:
                    raise UrsidError(str(error), "Close the program that has the file open, and run again.") from None
                if not told:
                    access.say(f"Waiting for {self.path}, which another process has open.")
                told = True
                access.lease.sleep(_POLL_SECONDS)
            else:
                ((self.catalog,),) = database.execute("SELECT current_database()").fetchall()
                threading.Thread(target=self._close_when_idle, args=[database], name="idle", daemon=True).start()
                return database

    def _connect(self) -> "DuckDBPyConnection":
        import duckdb

        if self._is_in_memory:
            return duckdb.connect(self.path, self._read_only, dict(_NEW_FILES))
        # Left to detect the file's type, DuckDB 2.0 reads the header before it has the lock, and then goes by that one.
        # What another process had checkpointed in between would be lost. The prefix would get into the spill folder.
        settings = _NEW_FILES | {"temp_directory": f"{self.path}.tmp"}
        return duckdb.connect(f"duckdb:{self.path}", self._read_only, dict(settings))

    def _close_when_idle(self, database: "DuckDBPyConnection") -> None:
        while True:
            time.sleep(_POLL_SECONDS)
            with self._changed:
                if not self._sessions and self._database is not database:
                    return
                if not self._sessions and time.monotonic() - self._idle_since >= IDLE_SECONDS:
                    self._close()
                    return

    def _check_id(self, database: "DuckDBPyConnection", connection: Connection, access: Access) -> None:
        """On a cluster, makes sure that this is the file that the pipeline has been writing to."""
        if connection.name not in access.expected_pinned_ids or self._read_only or self._is_in_memory:
            return
        if not self._id:
            if not database.execute(f"FROM duckdb_tables() WHERE table_name = '{_ID_TABLE}'").fetchall():
                self._refuse_another(connection, access, found="")
                database.execute(f"CREATE TABLE main.{_ID_TABLE} AS SELECT '{uuid.uuid4().hex}' AS id")
            self._id = database.execute(f"SELECT id FROM main.{_ID_TABLE}").fetchall()[0][0]
        self._refuse_another(connection, access, self._id)
        access.findings.pinned_ids[connection.name] = self._id

    def _refuse_another(self, connection: Connection, access: Access, found: str) -> None:
        if access.expected_pinned_ids[connection.name] not in ("", found):
            raise connection.error(
                f"leads to {self.path} on this worker, which is not the DuckDB file that earlier runs wrote to",
                "Start the worker that has that file. To go on with this one instead, run with --new-duckdb-file.",
            )


_files: dict[str, DuckDBFile] = {}


def file_of(connection: Connection) -> DuckDBFile:
    path = str(connection.require("path"))
    return _files.get(path) or _files.setdefault(path, DuckDBFile(path))


@contextmanager
def lent_to_a_child(connections: Iterable[Connection], access: Access) -> Iterator[None]:
    """Keeps their files closed, for a process that opens them itself."""
    files: list[tuple[Connection, DuckDBFile]] = []
    for connection in connections:
        # A connection that is broken matters only to those who use it.
        with suppress(UrsidError):
            files.append((connection, file_of(connection)))
    for connection, file in files:
        if connection.name in access.expected_pinned_ids:
            # Opening it checks that it is the right file.
            with file.session(connection, access):
                _link(connection, access.folder)
    with ExitStack() as stack:
        for file in sorted({file for _, file in files}, key=lambda file: file.path):
            stack.enter_context(file.lent(access.lease))
        yield


def _link(connection: Connection, root: Path) -> None:
    """Puts the file where code that knows its relative path will look for it."""
    place = Path(os.path.normpath(root / expand(connection.written["path"])))
    if place.is_relative_to(root):
        place.parent.mkdir(parents=True, exist_ok=True)
        with suppress(FileExistsError):
            place.symlink_to(connection.fields["path"])


@atexit.register
def close_idle_files() -> None:
    for file in list(_files.values()):
        file.close_if_idle()


@contextmanager
def holding(lock: threading.Lock, lease: Lease) -> Iterator[None]:
    while not lock.acquire(timeout=_POLL_SECONDS):
        lease.check()
    try:
        yield
    finally:
        lock.release()
