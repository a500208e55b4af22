"""A session on MotherDuck, where many workers write at once and a conflict fails rather than waits."""

import secrets
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from itertools import count

import duckdb

from ursid.config import Connection
from ursid.errors import TransientError, UrsidError
from ursid.names import TableName
from ursid.statements import Effect
from ursid_worker.datatypes import TEXT, DataType, Family
from ursid_worker.relations import Columns, Relation
from ursid_worker.warehouses.access import Access, Fence
from ursid_worker.warehouses.duckdb.census import Census
from ursid_worker.warehouses.duckdb.warehouse import DuckDB
from ursid_worker.warehouses.motherduck.dialect import DIALECT
from ursid_worker.warehouses.motherduck.sessions import OUTAGE, open_session

_LOCKS = "_ursid_locks"
_LOCK_COLUMNS = {"name": TEXT, "turns": DataType(Family.INTEGER, 64)}
_FIRST_PAUSE, _LONGEST_PAUSE = 0.05, 2.0


class Conflict(TransientError):
    """Another transaction was there first, and this one is undone."""


class MotherDuck(DuckDB):
    dialect = DIALECT

    def __init__(self, session: duckdb.DuckDBPyConnection, catalog: str, access: Access) -> None:
        super().__init__(session, catalog, Census(is_spoilt=True), access)
        # The table that is being written, and the tables that its transaction has staged rows in.
        self._written: TableName | None = None
        self._stages: list[str] = []

    def translated(self, error: Exception, sql: str) -> UrsidError:
        if OUTAGE.search(str(error)):
            return TransientError(str(error))
        found = super().translated(error, sql)
        # Two transactions that add one key meet only as the second commits.
        is_second = "Failed to commit" in str(error) and "constraint violat" in str(error).lower()
        return Conflict(str(error)) if is_second or isinstance(found, TransientError) else found

    def _with_retries(self, work: Callable[[], object]) -> None:
        """For one transaction, which is made again until no other is in its way."""
        for tries in count():
            try:
                work()
                return
            except Conflict:
                pause = min(_FIRST_PAUSE * 2 ** min(tries, 10), _LONGEST_PAUSE)
                if pause < _LONGEST_PAUSE <= 2 * pause:
                    self.access.say("Waiting for another transaction on MotherDuck to end.")
                self.access.lease.sleep(pause)

    def ensure_schema(self, table: TableName) -> None:
        self._with_retries(partial(super().ensure_schema, table))

    def ensure_table(self, table: TableName, columns: Columns, key: Sequence[str]) -> None:
        self._with_retries(partial(super().ensure_table, table, columns, key))

    def run_script(self, texts: Sequence[str]) -> None:
        statements = [each for text in texts for each in DIALECT.statements(text)]
        if any(each.effect is Effect.TRANSACTION for each in statements):
            super().run_script(texts)
            return
        for statement in statements:
            self._with_retries(partial(self.execute, statement.text))

    @contextmanager
    def transaction(self, table: TableName, fence: Fence | None = None) -> Iterator[None]:
        self.ensure_table(locks := replace(table, name=_LOCKS), _LOCK_COLUMNS, ["name"])
        self._with_retries(
            partial(self.housekeep, f"INSERT OR IGNORE INTO {DIALECT.table(locks)} VALUES ({_key(table)}, 0)")
        )
        with self._holding(table):
            self._written = table
            try:
                yield
                for name in self._stages:
                    self.housekeep(f"DROP TABLE IF EXISTS {name}")
            finally:
                self._written, self._stages = None, []

    @contextmanager
    def turn(self, table: TableName) -> Iterator[None]:
        """It makes no table of locks, which would keep a schema from being dropped."""
        is_locked = table.name != _LOCKS and self.has(replace(table, name=_LOCKS))
        with self._holding(table) if is_locked else self.atomically():
            yield

    @contextmanager
    def _holding(self, table: TableName) -> Iterator[None]:
        """Appends never conflict, so it updates the table's row. That fails until the last holder is done."""
        locks = DIALECT.table(replace(table, name=_LOCKS))

        def take() -> None:
            with ExitStack() as trying:
                trying.enter_context(self.atomically())
                self.housekeep(f"UPDATE {locks} SET turns = turns + 1 WHERE name = {_key(table)}")
                held.push(trying.pop_all())

        with ExitStack() as held:
            self._with_retries(take)
            yield

    def stage_query(self, query: str) -> Relation:
        if not self._written:
            return super().stage_query(query)
        self._stages.append(name := DIALECT.table(replace(self._written, name=f"_ursid_stage_{secrets.token_hex(8)}")))
        self.execute(DIALECT.spelling.staging(name, query))
        return self._staged(name)


def _key(table: TableName) -> str:
    return DIALECT.text(table.name.lower())


@contextmanager
def connect(connection: Connection, access: Access) -> Iterator[MotherDuck]:
    with access.lease.time_limit(access.timeout):
        session, catalog = open_session(connection, access.lease)
    with session, access.lease.stoppable(session.interrupt):
        yield MotherDuck(session, catalog, access)
