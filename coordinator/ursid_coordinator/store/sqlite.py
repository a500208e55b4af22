"""The run store as a file."""

import json
import re
import sqlite3
import time
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

from ursid.errors import UrsidError
from ursid_coordinator.store.transactions import Transaction, Values


class Sqlite:
    dialect, errors = "sqlite", sqlite3.Error
    counter, blob = "INTEGER PRIMARY KEY AUTOINCREMENT", "BLOB"
    json_text = "json_extract({column}, '$.{key}')"
    lock = "BEGIN IMMEDIATE"
    has_table = "SELECT 1 FROM sqlite_master WHERE name = :name"

    def __init__(self, file: Path, *, is_a_look: bool = False) -> None:
        self._file, self._is_a_look = file, is_a_look

    def connect(self) -> sqlite3.Connection:
        if self._is_a_look:
            # Opened read-only, SQLite would leave its log files behind. No run's write makes a reader wait.
            return sqlite3.connect(f"{self._file.absolute().as_uri()}?mode=rw", 2, check_same_thread=False, uri=True)
        connection = sqlite3.connect(self._file, timeout=60, check_same_thread=False)
        if connection.execute("PRAGMA journal_mode").fetchall() != [("wal",)]:
            from filelock import FileLock

            # SQLite does not wait for other processes when it changes the journal mode.
            with FileLock(self._file.with_suffix(".lock")):
                connection.execute("PRAGMA journal_mode = WAL")
        return connection

    def begin(self, connection: sqlite3.Connection, *, exclusive: bool, may_be_lost: bool) -> Transaction:
        """Otherwise the driver begins it before its first write."""
        connection.execute(f"PRAGMA synchronous = {'NORMAL' if may_be_lost else 'FULL'}")
        if exclusive:
            connection.execute(self.lock)
        return _Transaction(connection)

    def is_lost(self, _connection: sqlite3.Connection) -> bool:
        return False

    def explained(self, error: Exception) -> UrsidError:
        remedy = "Check the disk, or move the file away to start afresh."
        return UrsidError(f"The run store at {self._file} cannot be used: {error}", remedy)


class _Transaction(Transaction):
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection, self.now = connection, time.time()

    def execute(self, statement: str, /, **values: Any) -> sqlite3.Cursor:
        text, collections = _translated(statement)
        return self._connection.execute(text, values | {name: json.dumps(list(values[name])) for name in collections})

    def execute_for_each(self, statement: str, rows: Sequence[Values]) -> None:
        if rows:
            self._connection.executemany(statement, rows)


@lru_cache(512)
def _translated(statement: str) -> tuple[str, list[str]]:
    collection = re.compile(r"IN :(\w+)")
    return collection.sub(r"IN (SELECT value FROM json_each(:\1))", statement), collection.findall(statement)
