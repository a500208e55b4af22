"""A contender's own folder, databases and services, and the stopwatch."""

import os
import signal
import threading
import time
from collections.abc import Mapping
from contextlib import ExitStack, closing
from pathlib import Path

import psycopg2
from rig import Started, servers, started, warehouses

Database = warehouses.Postgres | warehouses.DuckDB
Figures = dict[str, float]

WHOLE = "whole process"
WORK = "work alone"
# Every tool may do this many things at a time.
SLOTS = 4
PATIENCE = 900
PROGRAMS = Path(__file__).with_name("programs")


class Failure(Exception):
    """The reason goes into the results; the output, which names local paths, only to the terminal."""

    def __init__(self, reason: str, output: str = "") -> None:
        super().__init__(reason)
        self.add_note(output[-3000:])


class Bench(ExitStack):
    def __init__(self, folder: Path, server: servers.Postgres, is_smoke: bool) -> None:
        super().__init__()
        self.folder, self.is_smoke, self._server = folder, is_smoke, server
        # What the contenders of a case have in common, such as a source file.
        self.shared = folder.parent
        folder.mkdir()

    def size(self, full: int, smoke: int) -> int:
        return smoke if self.is_smoke else full

    def write(self, name: str, text: str) -> Path:
        (path := self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        return path

    def postgres(self) -> warehouses.Postgres:
        db = warehouses.Postgres(self._server)
        self.callback(self.administer, f"drop database if exists {db.connection['database']} with (force)")
        return db

    def duckdb(self) -> warehouses.DuckDB:
        return warehouses.DuckDB(self.folder)

    def redis(self) -> servers.Redis:
        return self.enter_context(servers.Redis())

    def administer(self, statement: str) -> None:
        with closing(psycopg2.connect(self._server.url("postgres"))) as connection:
            connection.autocommit = True
            connection.cursor().execute(statement)

    def service(self, *command: object, variables: Mapping[str, str]) -> Started:
        """A process that runs until the case ends."""
        return self.enter_context(started(command, self.folder, variables))

    def run(self, *command: object, variables: Mapping[str, str] | None = None) -> tuple[float, str]:
        """Runs a command to its end, and returns the seconds from launch to exit and what it printed."""
        # Otherwise one contender would pay for flushing what another wrote.
        self.administer("checkpoint")
        began = time.perf_counter()
        with started(command, self.folder, variables or {}) as running:
            # A wait with a timeout polls, which would add up to 50 ms.
            watchdog = threading.Timer(PATIENCE, os.killpg, [running.process.pid, signal.SIGKILL])
            watchdog.start()
            try:
                status = running.process.wait()
            finally:
                watchdog.cancel()
            seconds = time.perf_counter() - began
            if status:
                raise Failure(f"exit status {status}", running.output)
            return seconds, running.output

    def timed(self, *command: object, variables: Mapping[str, str] | None = None) -> Figures:
        return {WHOLE: self.run(*command, variables=variables)[0]}

    def timed_program(self, python: object, name: str, *arguments: object, **variables: str) -> Figures:
        """One of `programs/`, each of which ends by printing how long its work took."""
        seconds, output = self.run(python, PROGRAMS / f"{name}.py", *arguments, variables=variables)
        return {WHOLE: seconds, WORK: float(output.split()[-1])}
