"""The tables that each run is going to write, by which the runs that share a run store take turns."""

import json
from collections.abc import Collection, Mapping
from typing import NamedTuple

from ursid_coordinator.states import ENDED
from ursid_coordinator.store.claims import Claim
from ursid_coordinator.store.runs import HAS_ENDED, IS_ALIVE
from ursid_coordinator.store.schema import holds
from ursid_coordinator.store.stored_runs import Status
from ursid_coordinator.store.transactions import Transaction


class Hold(NamedTuple):
    asset: str
    start: float
    stop: float
    fingerprint: str
    is_refresh: bool
    # The run is done with the table when these assets have ended in these windows. With none, when it ends itself.
    last_steps: dict[str, str]


# By the tables' keys.
Holds = Mapping[str, Hold]


class RunHolds:
    """A run waits only for those that joined before it, so no two can wait for each other."""

    def __init__(self, claim: Claim) -> None:
        self._claim = claim
        self._ahead: dict[str, int] = {}

    def join(self, mine: Holds, *, may_begin: bool) -> bool:
        """If no other run was there first, and it `may_begin`, it is marked as running.

        False while a run of its pipeline that was asked for earlier is on its way to joining.
        """

        def join(db: Transaction) -> dict[str, int] | None:
            live = f"SELECT 1 FROM ursid_runs WHERE id = ursid_holds.run AND epoch = ursid_holds.epoch AND {IS_ALIVE}"
            db.execute(f"DELETE FROM ursid_holds WHERE NOT EXISTS ({live})", now=self._claim.time_for_leases(db))
            waiting = f"FROM ursid_runs WHERE {IS_ALIVE} AND id NOT IN (SELECT run FROM ursid_holds)"
            rows = db.rows(f"SELECT begun_at, id, pipeline {waiting}", now=db.now)
            own = next((row for row in rows if row.id == self._claim.run), None)
            if own and any(row.pipeline == own.pipeline and row[:2] < own[:2] for row in rows):
                return None
            self._keep(db, mine)
            ahead = dict(db.rows("SELECT run, epoch FROM ursid_holds WHERE run <> :run", run=self._claim.run))
            if may_begin and not ahead:
                self._claim.touch(db, status=Status.RUNNING)
            return ahead

        ahead = self._claim.write(join, exclusive=True, may_be_lost=True)
        self._ahead = ahead or {}
        return ahead is not None

    @property
    def has_any_ahead(self) -> bool:
        return bool(self._ahead)

    def begin(self, mine: Holds) -> None:
        """For a run that now knows what it will write."""

        def begin(db: Transaction) -> None:
            self._keep(db, mine)
            self._claim.touch(db, status=Status.RUNNING)

        self._claim.write(begin, may_be_lost=True)

    def _keep(self, db: Transaction, mine: Holds) -> None:
        claim = self._claim
        db.upsert(holds, {"run": claim.run, "epoch": claim.epoch, "tables": json.dumps(mine)})

    def ahead(self) -> dict[str, Holds]:
        """What those runs hold that are still going."""

        def look(db: Transaction) -> dict[str, Holds]:
            joined = "ursid_holds AS holds JOIN ursid_runs AS runs ON runs.id = holds.run AND runs.epoch = holds.epoch"
            query = f"SELECT holds.* FROM {joined} WHERE run IN :ahead AND {IS_ALIVE}"
            rows = db.rows(query, ahead=self._ahead, now=self._claim.time_for_leases(db))
            return {
                row.run: {key: Hold(*each) for key, each in json.loads(row.tables).items()}
                for row in rows
                if row.epoch == self._ahead[row.run]
            }

        return self._claim.write(look, may_be_lost=True) if self._ahead else {}

    def finished_with(self, run: str, windows: Collection[str]) -> set[tuple[str, str]]:
        """The assets that have ended in any of those windows of that run, and in all before, each with the window."""

        def look(db: Transaction) -> set[tuple[str, str]]:
            there = 'SELECT asset, "window", state FROM ursid_steps WHERE run = :run AND "window" IN :windows'
            rows = db.rows(there, run=run, windows=windows)
            ended = {(row.asset, row.window) for row in rows} - {row[:2] for row in rows if row.state not in ENDED}
            open_steps = f"SELECT DISTINCT asset FROM ursid_steps WHERE run = :run AND NOT {HAS_ENDED}"
            busy = set(db.column(open_steps, run=run)) if ended else set()
            return {each for each in ended if each[0] not in busy}

        return self._claim.write(look, may_be_lost=True) if windows else set()
