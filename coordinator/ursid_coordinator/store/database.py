"""Opening the run store, and its pool of connections."""

import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any, Protocol, Self

from ursid.errors import TransientError, UrsidError
from ursid.links import state_place
from ursid.settings import state_folder
from ursid_coordinator.store.schema import REVISION, TABLES, VERSION_TABLE
from ursid_coordinator.store.transactions import Transaction

_MOST_CONNECTIONS, _MOST_IDLE, _WAIT_SECONDS = 15, 5, 30
_FILE = "runs.sqlite"


class Engine(Protocol):
    """What SQLite and Postgres do differently."""

    # SQLAlchemy's name for it, which the migrations need.
    dialect: str
    counter: str
    blob: str
    json_text: str
    lock: str
    has_table: str

    @property
    def errors(self) -> type[Exception]: ...

    def connect(self) -> Any: ...

    def begin(self, connection: Any, /, *, exclusive: bool, may_be_lost: bool) -> Transaction: ...

    def is_lost(self, connection: Any, /) -> bool: ...

    def explained(self, error: Exception) -> UrsidError: ...


def engine_for(url: str, root: Path, *, is_a_look: bool = False) -> Engine:
    """Without a URL, it is the SQLite file in the project's `.ursid/`."""
    if url:
        from ursid_coordinator.store.postgres import Postgres

        return Postgres(url)
    from ursid_coordinator.store.sqlite import Sqlite

    return Sqlite((state_place if is_a_look else state_folder)(root) / _FILE, is_a_look=is_a_look)


class Database:
    def __init__(self, url: str, root: Path, *, is_a_look: bool = False) -> None:
        self._engine = engine_for(url, root, is_a_look=is_a_look)
        self._idle: list[Any] = []
        self._places = threading.Semaphore(_MOST_CONNECTIONS)
        if not is_a_look and self._revision() != REVISION:
            self._bring_up_to_date()

    @classmethod
    @contextmanager
    def for_a_look(cls, url: str, root: Path) -> Iterator[Self | None]:
        """None where the store is missing or of another release, since a look must neither make nor migrate one."""
        if not (url or (state_place(root) / _FILE).is_file()):
            yield None
            return
        with closing(cls(url, root, is_a_look=True)) as database:
            yield database if database._revision() == REVISION else None

    @contextmanager
    def transaction(self, *, exclusive: bool = False, may_be_lost: bool = False) -> Iterator[Transaction]:
        """An exclusive one can read and then write with no other exclusive one in between.

        One that may be lost does not wait for SQLite's disk. Only a crash of the whole machine can lose it.
        """
        if not self._places.acquire(timeout=_WAIT_SECONDS):
            raise TransientError("Every connection to the run store is in use.", "Try again.")
        try:
            connection, transaction = self._begin(exclusive, may_be_lost)
            try:
                yield transaction
                connection.commit()
            except BaseException:
                with suppress(self._engine.errors):
                    connection.rollback()
                connection.close()
                raise
            if len(self._idle) < _MOST_IDLE:
                self._idle.append(connection)
            else:
                connection.close()
        except self._engine.errors as error:
            raise self._engine.explained(error) from None
        finally:
            self._places.release()

    def _begin(self, exclusive: bool, may_be_lost: bool) -> tuple[Any, Transaction]:
        while True:
            try:
                connection, is_new = self._idle.pop(), False
            except IndexError:
                connection, is_new = self._engine.connect(), True
            try:
                return connection, self._engine.begin(connection, exclusive=exclusive, may_be_lost=may_be_lost)
            except BaseException as error:
                is_stale = not is_new and isinstance(error, self._engine.errors) and self._engine.is_lost(connection)
                connection.close()
                if not is_stale:
                    raise
                # Whatever ended one that was idle has ended the others.
                self.close()

    def json_text(self, column: str, key: str) -> str:
        """SQL for the text under a key of a JSON column."""
        return self._engine.json_text.format(column=column, key=key)

    def clock(self) -> float:
        with self.transaction() as db:
            return db.now

    def close(self) -> None:
        with suppress(IndexError):
            while True:
                self._idle.pop().close()

    def _revision(self) -> str | None:
        with self.transaction() as db:
            is_there = db.value(self._engine.has_table, name=VERSION_TABLE)
            return db.value(f"SELECT version_num FROM {VERSION_TABLE}") if is_there else None

    def _bring_up_to_date(self) -> None:
        with self.transaction(exclusive=True) as db:
            if not db.value(self._engine.has_table, name=VERSION_TABLE):
                # The same as migrating from nothing, without the wait for Alembic's import.
                for table in TABLES:
                    for statement in table.creation():
                        db.execute(statement.format(counter=self._engine.counter, blob=self._engine.blob))
                db.execute(f"CREATE TABLE {VERSION_TABLE} (version_num VARCHAR(32) NOT NULL PRIMARY KEY)")
                db.execute(f"INSERT INTO {VERSION_TABLE} VALUES (:revision)", revision=REVISION)
        if self._revision() != REVISION:
            migrate(self._engine)


def migrate(engine: Engine) -> None:
    from alembic import command, config, util
    from sqlalchemy import NullPool, create_engine, exc

    try:
        with create_engine(f"{engine.dialect}://", creator=engine.connect, poolclass=NullPool).begin() as connection:
            connection.exec_driver_sql(engine.lock)
            settings = config.Config(attributes={"connection": connection})
            settings.set_main_option("script_location", "ursid_coordinator.store:migrations")
            command.upgrade(settings, "head")
    except util.CommandError:
        raise UrsidError("The run store was written by a newer Ursid.", "Upgrade this one.") from None
    except exc.DBAPIError as error:
        raise engine.explained(error.orig if isinstance(error.orig, Exception) else error) from None
