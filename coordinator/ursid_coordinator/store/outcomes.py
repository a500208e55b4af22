"""How a run's steps ended, and which of that is news since somebody last started or continued it."""

import json
from collections.abc import Collection, Iterator

from ursid_coordinator.states import State
from ursid_coordinator.store.database import Database
from ursid_coordinator.store.stored_runs import StoredRun, StoredStep


def outcomes(database: Database, run: StoredRun, assets: Collection[str]) -> Iterator[tuple[StoredStep, bool | None]]:
    """Every failed step, and all of those assets'. With each, whether it was tried anew; None if it never was."""
    query = f"""
        SELECT id, "window", asset, kind, state, detail, settled_by,
            (SELECT max(epoch) FROM ursid_attempts WHERE run = steps.run AND step = steps.id)
        FROM ursid_steps AS steps WHERE run = :run AND (state = '{State.FAILED}' OR asset IN :assets)
        ORDER BY "window", place"""
    with database.transaction() as db:
        for id, window, asset, kind, state, detail, settled_by, tried in db.execute(query, run=run.id, assets=assets):
            epoch = json.loads(settled_by)[1] if settled_by else tried
            step = StoredStep(id, window, asset, kind, State(state), detail, None, 0, None, None)
            yield step, None if epoch is None else epoch >= run.asked_epoch
