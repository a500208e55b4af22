"""A step's session behind a pooler such as PgBouncer, where each transaction may get another server connection.

Our own settings go with each transaction, as SET LOCAL. The user's statements can leave any state, so from the first
of them the session holds on to one server connection, by beginning a transaction whenever one ends. In the end it
hangs up inside a transaction, and the pooler drops that server connection rather than lend it to another client.
"""

import re
from collections.abc import Callable
from contextlib import suppress

import psycopg2
from psycopg2 import errorcodes, extensions

from ursid.errors import UrsidError
from ursid.postgres.connection import WatchedConnection
from ursid.statements import Statement
from ursid_worker.warehouses.postgres.dialect import DIALECT
from ursid_worker.warehouses.postgres.direct_session import Session
from ursid_worker.warehouses.postgres.idle_connections import IDLE
from ursid_worker.warehouses.postgres.session_state import SessionState, leaves_state

_BEGINS = re.compile(r"(begin|start transaction)\b")
_ENDING_VERBS = ("commit", "end", "rollback", "abort")
_ENDS = re.compile(rf"({'|'.join(_ENDING_VERBS)})( work| transaction)?( and no chain)?")
_NOT_IN_A_TRANSACTION = (errorcodes.ACTIVE_SQL_TRANSACTION, errorcodes.INVALID_TRANSACTION_TERMINATION)
# For a pooler that rolls an abandoned transaction back, and keeps the server connection.
_FORGET = "ROLLBACK; BEGIN; RESET ALL; RESET SESSION AUTHORIZATION; DISCARD TEMP; DEALLOCATE ALL; COMMIT; BEGIN"
_FORGET_SECONDS = 3


class PooledSession(Session):
    def __init__(
        self,
        connection: WatchedConnection,
        settings: dict[str, str],
        search_path: list[str],
        reconnect: Callable[[], WatchedConnection],
    ) -> None:
        super().__init__(connection)
        self._own_settings, self._search_path, self._reconnect = settings, search_path, reconnect
        self._is_read_only = "default_transaction_read_only" in settings
        self._state = SessionState()
        self._is_held = False
        # While it is held: whether a direct session would be in a transaction, and whether a rollback would undo
        # the settings.
        self._has_begun = self._settings_are_uncommitted = False

    def execute(self, sql: str, *, is_users: bool = False) -> None:
        statements = DIALECT.statements(sql)
        self._state.notice(statements)
        is_lone = len(statements) == 1 and not self.in_transaction()
        # SET LOCAL would not reach what follows a COMMIT in the same message.
        goes_on = any(each.tokens[0].word in _ENDING_VERBS for each in statements[:-1])
        needs_hold = is_users or goes_on or self._state.is_carried or any(map(leaves_state, statements))
        if is_lone and statements[0].needs_autocommit:
            self._execute_outside_transactions(statements[0])
        elif self._is_held or needs_hold:
            try:
                self._execute_held(sql, statements)
            except psycopg2.Error as error:
                # Only trying shows whether a procedure commits.
                if not (is_lone and error.pgcode in _NOT_IN_A_TRANSACTION):
                    raise
                self._execute_outside_transactions(statements[0])
        else:
            self._send(f"{self._settings('LOCAL')};\n{sql}" if self.connection.is_idle else sql)

    def in_transaction(self) -> bool:
        return self._has_begun if self._is_held else super().in_transaction()

    def prefer_schema(self, schema: str) -> None:
        self._search_path = [schema, *self._search_path]
        if self._is_held or self._state.is_carried:
            super().prefer_schema(schema)
        elif self.in_transaction():
            self._send(self._settings("LOCAL"))

    def give_back(self) -> None:
        if self._is_held or self._state.is_carried:
            self.close()
        else:
            IDLE.give_back(self.connection)

    def close(self) -> None:
        if self._is_held:
            with suppress(psycopg2.Error), self.connection.within(_FORGET_SECONDS):
                self._aside(_FORGET)
        self._is_held = False
        super().close()

    def _settings(self, scope: str) -> str:
        """Unlike a query, SET leaves a transaction free to choose its isolation level."""
        values = {name: DIALECT.text(value) for name, value in self._own_settings.items()}
        # A default counts only for later transactions.
        if scope == "LOCAL" and self._is_read_only:
            values["transaction_read_only"] = "on"
        values["search_path"] = ", ".join(map(DIALECT.text, self._search_path)) or "''"
        return "; ".join(f"SET {scope} {name} = {value}" for name, value in values.items())

    def _aside(self, sql: str) -> None:
        """Leaves the last result in place."""
        self.connection.cursor().execute(sql)

    def _hold(self) -> None:
        if not self._is_held:
            self._has_begun = self._settings_are_uncommitted = not self.connection.is_idle
            self._aside(self._session_settings() if self._has_begun else self._fresh_start())
            self._is_held = True

    def _session_settings(self) -> str:
        return "; ".join([self._settings("SESSION"), *self._state.restoration()])

    def _fresh_start(self) -> str:
        return f"BEGIN; {self._session_settings()}; COMMIT; BEGIN"

    def _execute_held(self, sql: str, statements: list[Statement]) -> None:
        self._hold()
        pieces, at, is_pending = [], 0, False
        for statement in statements:
            if is_pending := not _ENDS.fullmatch(statement.opening):
                self._has_begun |= bool(_BEGINS.match(statement.opening))
            else:
                pieces += [sql[at : statement.start], self._ending(statement.opening)]
                at = statement.start + len(statement.text)
        was_in_transaction = self._has_begun
        try:
            self._send("".join(pieces) + sql[at:])
            if is_pending and not self._has_begun:
                self._aside(self._ending("commit"))
        except psycopg2.Error:
            if not was_in_transaction:
                with suppress(psycopg2.Error):
                    self._aside(self._ending("rollback"))
            raise
        finally:
            self._is_held = not self.connection.is_idle

    def _ending(self, words: str) -> str:
        """Ends the transaction and begins the next in one message, so the pooler never sees the connection free."""
        self._has_begun = False
        has_failed = self.connection.info.transaction_status == extensions.TRANSACTION_STATUS_INERROR
        is_rollback = has_failed or words.startswith(("rollback", "abort"))
        was_uncommitted, self._settings_are_uncommitted = self._settings_are_uncommitted, False
        if is_rollback:
            return f"{words}; {self._fresh_start() if was_uncommitted else 'BEGIN'}"
        # A COMMIT that fails does set the connection free, so deferred constraints are checked before it.
        return "SET CONSTRAINTS ALL IMMEDIATE; COMMIT; BEGIN"

    def _execute_outside_transactions(self, statement: Statement) -> None:
        """VACUUM and its like must be sent alone, so they get any server connection, with none of our state."""
        if self._is_read_only:
            raise UrsidError(f"{statement.tokens[0].text.upper()} cannot be kept read-only behind a pooler.")
        self._hold()
        meaning = self._state.take_from(self.connection, statement)
        self.close()
        self.connection = self._reconnect()
        self.cursor = self.connection.cursor()
        self._state.prepare(self.connection, statement, meaning)
        self._send(statement.text)
