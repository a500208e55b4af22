"""The transaction of a write, which keeps other writes to its table out."""

import hashlib
from typing import TYPE_CHECKING

from psycopg2 import errorcodes

from ursid.names import TableName
from ursid_worker.warehouses.access import Fence

if TYPE_CHECKING:
    from ursid_worker.warehouses.postgres.warehouse import Postgres

# For a run without leases, whose client may still be cut off from a server that does not notice.
_LONGEST_IDLE_SECONDS = 300


class Transaction:
    def __init__(self, db: "Postgres", table: TableName, fence: Fence | None) -> None:
        self._db, self._fence = db, fence
        self._key = int.from_bytes(hashlib.sha256(f"ursid {table}".encode()).digest()[:8], signed=True)
        # The statements that undo all of it.
        self.undoing = ["ROLLBACK"]

    def begin(self) -> None:
        if not self._db.rows(f"{self._opening}; SELECT pg_try_advisory_xact_lock({self._key})")[0][0]:
            self._end_earlier_attempts()
            self._db.housekeep(f"SELECT pg_advisory_xact_lock({self._key})")

    def commit_so_far(self, undo: str) -> None:
        """Goes on in a new transaction, without letting go of the lock."""
        self.undoing.append(undo)
        self._db.housekeep(
            f"SELECT pg_advisory_lock({self._key}); COMMIT; {self._opening};"
            f" SELECT pg_advisory_xact_lock({self._key}); SELECT pg_advisory_unlock({self._key})"
        )

    @property
    def _opening(self) -> str:
        lease = self._db.access.lease
        seconds = 4 * lease.seconds if lease.seconds else _LONGEST_IDLE_SECONDS
        statements = [
            # Under any stricter level, what the lock's last holder wrote would not be seen.
            "BEGIN ISOLATION LEVEL READ COMMITTED",
            # A worker that freezes inside this transaction must not keep the lock for ever.
            f"SET LOCAL idle_in_transaction_session_timeout = {int(seconds * 1000)}",
            *([f"SET LOCAL application_name = 'ursid {self._fence.own}'"] if self._fence else []),
        ]
        return "; ".join(statements)

    def _end_earlier_attempts(self) -> None:
        if self._fence:
            # Only the attempt that holds the lease may do this to the others.
            self._db.access.lease.confirm()
            others = f"application_name = 'ursid {self._fence.own}' AND pid <> pg_backend_pid()"
            ending = f"SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE {others}"
            self._db.attempt(ending, (errorcodes.INSUFFICIENT_PRIVILEGE,))
