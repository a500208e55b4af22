"""Other runs that are adding the same rows as one that is about to be queued."""

import json
from collections.abc import Collection

from ursid.ledger.spans import Span, overlap
from ursid.runs import RunRequest
from ursid_coordinator.store.queueing import QueuedRun
from ursid_coordinator.store.runs import IS_ALIVE
from ursid_coordinator.store.stored_runs import Status
from ursid_coordinator.store.transactions import Transaction


def rival_of(db: Transaction, run: QueuedRun, assets: Collection[str], since: float) -> tuple[str, str] | None:
    """A run that is going, or has ended since then, and which of the assets it has in a window of this run's."""
    query = f"""
        SELECT id, request, assets FROM ursid_runs WHERE pipeline = :pipeline AND environment = :environment
        AND (((status = '{Status.QUEUED}' OR {IS_ALIVE}) AND NOT is_paused) OR ended_at > :since)"""
    own, shared = run.request, set(assets) & set(run.assets)
    values = {"pipeline": run.pipeline, "environment": own.environment, "since": since, "now": db.now}
    for row in db.rows(query, **values) if shared else ():
        other, both = RunRequest.model_validate_json(row.request), shared & set(json.loads(row.assets))
        if both and other.variant == own.variant and overlap(Span.of(other.window), Span.of(own.window)):
            return row.id, min(both)
    return None
