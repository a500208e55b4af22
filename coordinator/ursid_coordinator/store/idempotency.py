"""Requests that must queue their runs once, however often they are sent."""

import hashlib
import json
from collections.abc import Callable, Sequence

from ursid.errors import UrsidError
from ursid.runs import RECEIPT_DAYS
from ursid_coordinator.store.database import Database
from ursid_coordinator.store.queueing import QueuedRun
from ursid_coordinator.store.schema import requests
from ursid_coordinator.store.stored_runs import DAY
from ursid_coordinator.store.transactions import Transaction


def queue_once(database: Database, key: str, content: str, prepare: Callable[[], Sequence[QueuedRun]]) -> list[str]:
    """Returns the ids of the runs, which are those of the first request with that key. The key may be empty."""
    own = {"key": _digest(key), "content": _digest(content)}

    def queued_earlier(db: Transaction) -> list[str] | None:
        query = "SELECT content, runs FROM ursid_requests WHERE key = :key AND at > :since"
        for row in db.rows(query, key=own["key"], since=db.now - RECEIPT_DAYS * DAY) if key else ():
            if row.content != own["content"]:
                raise UrsidError("This `Idempotency-Key` came with another request before.", "Use a new key.")
            return list(json.loads(row.runs))
        return None

    if key:
        with database.transaction() as db:
            if (ids := queued_earlier(db)) is not None:
                return ids
    try:
        runs = prepare()
    except UrsidError:
        # What refuses it may be the very rows that its twin has just written.
        with database.transaction() as db:
            if (ids := queued_earlier(db)) is None:
                raise
            return ids
    with database.transaction(exclusive=True) as db:
        if (ids := queued_earlier(db)) is not None:
            return ids
        for place, run in enumerate(runs):
            # Runs are listed by their times.
            run.write(db, db.now + place * 1e-5)
        ids = [each.id for each in runs]
        if key:
            db.execute("DELETE FROM ursid_requests WHERE at <= :since", since=db.now - RECEIPT_DAYS * DAY)
            db.insert(requests, own | {"runs": json.dumps(ids), "at": db.now})
        return ids


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()
