"""psycopg2's errors, as ours."""

import psycopg2
from psycopg2 import errorcodes

from ursid.errors import TransientError, UrsidError
from ursid_worker.warehouses.errors import QueryError

# The classes of error after which the same transaction may succeed: connection, deadlock, shutdown.
_PASSING = ("08", "40", "57P", errorcodes.IDLE_IN_TRANSACTION_SESSION_TIMEOUT)
_OBSTACLES = (
    errorcodes.CLASS_INSUFFICIENT_RESOURCES,
    errorcodes.CLASS_SYSTEM_ERROR,
    errorcodes.INSUFFICIENT_PRIVILEGE,
    errorcodes.READ_ONLY_SQL_TRANSACTION,
    errorcodes.LOCK_NOT_AVAILABLE,
    errorcodes.QUERY_CANCELED,
)


class PostgresError(QueryError):
    def __init__(self, error: psycopg2.Error, sql: str) -> None:
        super().__init__(str(error), sql)
        self.code = error.pgcode or ""
        self.is_obstacle = self.code.startswith(_OBSTACLES)

    @property
    def summary(self) -> str:
        return str(self).splitlines()[0]


def translated(error: psycopg2.Error, sql: str) -> UrsidError:
    is_cut_off = isinstance(error, psycopg2.OperationalError | psycopg2.InterfaceError)
    may_pass = error.pgcode.startswith(_PASSING) if error.pgcode else is_cut_off
    return TransientError(str(error).strip()) if may_pass else PostgresError(error, sql)
