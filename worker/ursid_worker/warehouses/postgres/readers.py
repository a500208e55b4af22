"""Waiting for a table's readers, without making them wait."""

import math
import time
from collections.abc import Callable
from typing import TYPE_CHECKING

from psycopg2 import errorcodes

from ursid_worker.warehouses.postgres.errors import PostgresError

if TYPE_CHECKING:
    from ursid_worker.warehouses.postgres.warehouse import Postgres

_SHORTEST_TRY_SECONDS = 0.1
_POLL_SECONDS = 0.02
# Our own commits are left out: each of their statements takes a new snapshot. So is autovacuum, which has no user.
_SNAPSHOT_HOLDERS = """
SELECT pg_stat_clear_snapshot();
SELECT virtualxid FROM pg_locks JOIN pg_stat_activity USING (pid)
WHERE virtualxid = virtualtransaction AND backend_xmin IS NOT NULL AND datname = current_database()
    AND pid <> pg_backend_pid() AND usesysid IS NOT NULL AND application_name NOT LIKE 'ursid %'
"""


class GivenUp(Exception):
    """Work is left undone, for this reason, and the transaction goes on."""


def between_readers(db: "Postgres", work: Callable[[], object], patience: float = math.inf) -> None:
    """Does work that needs exclusive locks, in short tries, since new readers queue behind a lock that is waited for.

    The tries get longer as time passes, or readers that overlap could keep it out for ever. After `patience` seconds,
    or the session's own `lock_timeout`, it raises the last try's error. Work that fails is undone.
    """
    began, setting = time.monotonic(), "current_setting('lock_timeout')"
    ((own, own_seconds),) = db.rows(f"SAVEPOINT exclusive; SELECT {setting}, extract(epoch FROM {setting}::interval)")
    while True:
        seconds = max(_SHORTEST_TRY_SECONDS, (time.monotonic() - began) / 30)
        try:
            db.housekeep(f"SET LOCAL lock_timeout = {int(seconds * 1000)}")
            work()
        except GivenUp:
            db.housekeep("ROLLBACK TO exclusive")
            raise
        except PostgresError as error:
            db.housekeep("ROLLBACK TO exclusive")
            is_late = time.monotonic() - began > min(patience, float(own_seconds) or math.inf)
            if is_late or error.code != errorcodes.LOCK_NOT_AVAILABLE:
                raise
            # The server would end a transaction that is idle for long.
            db.housekeep(f"SELECT pg_sleep({3 * seconds})")
        else:
            db.housekeep(f"RELEASE exclusive; SET LOCAL lock_timeout = {db.dialect.text(own)}")
            return


def stop_autovacuum(db: "Postgres", *tables: str) -> None:
    """It gives way only to a wait that is longer than a short try. No reader or writer queues behind this one."""
    db.housekeep(f"LOCK {', '.join(tables)} IN SHARE UPDATE EXCLUSIVE MODE")


def outwait_snapshots(db: "Postgres", patience: float) -> bool:
    """Whether all the snapshots that are open now have ended within that many seconds."""
    limit, holders = time.monotonic() + patience, set(db.rows(_SNAPSHOT_HOLDERS))
    while holders and time.monotonic() < limit:
        db.access.lease.sleep(_POLL_SECONDS)
        holders &= set(db.rows(_SNAPSHOT_HOLDERS))
    return not holders
