"""The run store's connections, where it is on Postgres."""

from typing import Any

from sqlalchemy import Engine, create_engine, event, make_url

from ursid.postgres.connection import WatchedConnection, WatchedCursor
from ursid.postgres.watchdog import Patience

# Eager, because a write that was cut is safely repeated.
PATIENCE = Patience(connect_seconds=5, quiet_seconds=2, strikes=1, doubt_seconds=30)
# A transaction whose client is cut off or frozen must not keep the others waiting for its locks.
_LIMITS = "SET LOCAL idle_in_transaction_session_timeout = '15s'; SET LOCAL lock_timeout = '20s'; "


class _LimitingCursor(WatchedCursor):
    """Sends the limits with each transaction's first statement. Behind a pooler, a session cannot keep them."""

    def execute(self, query: Any, vars: Any = None) -> None:
        is_first = self.connection.is_idle and not self.connection.autocommit
        super().execute(_LIMITS + query if is_first else query, vars)


def engine_for(url: str) -> Engine:
    engine = create_engine(make_url(url).set(drivername="postgresql+psycopg2"), pool_pre_ping=True)
    event.listen(engine, "do_connect", _connect)
    return engine


def _connect(_dialect: object, _record: object, _arguments: object, options: dict[str, Any]) -> WatchedConnection:
    connection = WatchedConnection(dict(options), PATIENCE)
    try:
        connection.greet()
    except BaseException:
        connection.close()
        raise
    connection.autocommit, connection.cursor_factory = False, _LimitingCursor
    return connection
