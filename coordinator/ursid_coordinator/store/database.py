"""Opening the run store, and bringing its schema up to date."""

import importlib
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Connection, Table, create_engine, exc, inspect, text

from ursid.errors import TransientError, UrsidError, UsageError
from ursid.settings import state_folder
from ursid_coordinator.store.schema import REVISION, VERSION_TABLE, metadata

_STORE_LOCK = int.from_bytes(b"ursid")


class Database:
    def __init__(self, url: str, root: Path) -> None:
        """Without a URL, it is the SQLite file in the project's `.ursid/`."""
        self._is_sqlite = not url
        if url and not url.startswith(("postgresql://", "postgres://")):
            raise UsageError(
                "The run store is not a Postgres URL.", "Write URSID_STATE as postgresql://USER@HOST/NAME."
            )
        if url:
            from ursid_coordinator.store.postgres import engine_for

            self._engine = engine_for(url)
        else:
            from filelock import FileLock

            file = state_folder(root) / "runs.sqlite"
            self._engine = create_engine(URL.create("sqlite", database=str(file)), connect_args={"timeout": 60})
            # SQLite does not wait for other processes when it changes the journal mode.
            with FileLock(file.with_suffix(".lock")), self._errors(), self._engine.connect() as connection:
                connection.exec_driver_sql("PRAGMA journal_mode = WAL")
        with self.transaction(exclusive=True) as connection:
            _bring_up_to_date(connection)

    @contextmanager
    def transaction(self, *, exclusive: bool = False, may_be_lost: bool = False) -> Iterator[Connection]:
        """An exclusive one can read and then write with no other exclusive one in between.

        One that may be lost does not wait for SQLite's disk. Only a crash of the whole machine can lose it.
        """
        with self._errors(), self._engine.begin() as connection:
            if self._is_sqlite and connection.info.get("may_be_lost") != may_be_lost:
                connection.exec_driver_sql(f"PRAGMA synchronous = {'NORMAL' if may_be_lost else 'FULL'}")
                connection.info["may_be_lost"] = may_be_lost
            if exclusive:
                lock = "BEGIN IMMEDIATE" if self._is_sqlite else f"SELECT pg_advisory_xact_lock({_STORE_LOCK})"
                connection.exec_driver_sql(lock)
            yield connection

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except exc.TimeoutError:
            raise TransientError("Every connection to the run store is in use.", "Try again.") from None
        except exc.DBAPIError as error:
            kind = (
                TransientError
                if isinstance(error, exc.OperationalError | exc.InterfaceError) and not self._is_sqlite
                else UrsidError
            )
            remedy = (
                "Check the disk, or move the file away to start afresh." if self._is_sqlite else "Check URSID_STATE."
            )
            place = self._engine.url.database if self._is_sqlite else self._engine.url.host
            raise kind(f"The run store at {place} cannot be used: {str(error.orig).strip()}", remedy) from None

    def upsert(self, table: Table) -> Any:
        """An insert that replaces the row with the same key."""
        dialect = importlib.import_module(f"sqlalchemy.dialects.{self._engine.dialect.name}")
        new = dialect.insert(table)
        others = {column.name: new.excluded[column.name] for column in table.c if not column.primary_key}
        return new.on_conflict_do_update(index_elements=table.primary_key.columns, set_=others)

    def now(self, connection: Connection) -> float:
        """The store's clock, which coordinators on different machines share."""
        if self._is_sqlite:
            return time.time()
        return float(connection.exec_driver_sql("SELECT extract(epoch FROM clock_timestamp())").scalar_one())

    def clock(self) -> float:
        with self.transaction() as connection:
            return self.now(connection)

    def close(self) -> None:
        self._engine.dispose()


def _bring_up_to_date(connection: Connection) -> None:
    if not inspect(connection).has_table(VERSION_TABLE):
        # The same as migrating from nothing, without the wait for Alembic's import.
        metadata.create_all(connection)
        connection.exec_driver_sql(f"CREATE TABLE {VERSION_TABLE} (version_num VARCHAR(32) NOT NULL PRIMARY KEY)")
        connection.execute(text(f"INSERT INTO {VERSION_TABLE} VALUES (:revision)"), {"revision": REVISION})
    elif connection.exec_driver_sql(f"SELECT version_num FROM {VERSION_TABLE}").scalar() != REVISION:
        migrate(connection)


def migrate(connection: Connection) -> None:
    from alembic import command, config, util

    settings = config.Config(attributes={"connection": connection})
    settings.set_main_option("script_location", "ursid_coordinator.store:migrations")
    try:
        command.upgrade(settings, "head")
    except util.CommandError:
        raise UrsidError("The run store was written by a newer Ursid.", "Upgrade this one.") from None
