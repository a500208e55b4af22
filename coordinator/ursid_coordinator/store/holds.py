"""The tables that each run is going to write, by which the runs that share a run store take turns."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

from sqlalchemy import Connection, delete, select

from ursid_coordinator.states import ENDED
from ursid_coordinator.store.claims import Claim
from ursid_coordinator.store.runs import Status, is_alive
from ursid_coordinator.store.schema import holds, runs, steps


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

        def join(db: Connection, now: float) -> dict[str, int] | None:
            live = select(runs.c.id).where(is_alive(now), runs.c.id == holds.c.run, runs.c.epoch == holds.c.epoch)
            db.execute(delete(holds).where(~live.exists()))
            waiting = select(*runs.c["begun_at", "id", "pipeline"]).where(
                is_alive(now), runs.c.id.not_in(select(holds.c.run))
            )
            rows = db.execute(waiting).all()
            own = next((row for row in rows if row.id == self._claim.run), None)
            if own and any(row.pipeline == own.pipeline and row[:2] < own[:2] for row in rows):
                return None
            self._keep(db, mine)
            ahead = dict(db.execute(select(holds.c.run, holds.c.epoch).where(holds.c.run != self._claim.run)).all())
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

        def begin(db: Connection, _: float) -> None:
            self._keep(db, mine)
            self._claim.touch(db, status=Status.RUNNING)

        self._claim.write(begin, may_be_lost=True)

    def _keep(self, db: Connection, mine: Holds) -> None:
        claim = self._claim
        db.execute(claim.database.upsert(holds), {"run": claim.run, "epoch": claim.epoch, "tables": dict(mine)})

    def ahead(self) -> dict[str, Holds]:
        """What those runs hold that are still going."""

        def look(db: Connection, now: float) -> dict[str, Holds]:
            joined = holds.join(runs, (runs.c.id == holds.c.run) & (runs.c.epoch == holds.c.epoch))
            rows = db.execute(select(holds).select_from(joined).where(holds.c.run.in_(self._ahead), is_alive(now)))
            return {
                row.run: {key: Hold(*each) for key, each in row.tables.items()}
                for row in rows
                if row.epoch == self._ahead[row.run]
            }

        return self._claim.write(look, may_be_lost=True) if self._ahead else {}

    def finished_with(self, run: str, windows: Collection[str]) -> set[tuple[str, str]]:
        """The assets that have ended in any of those windows of that run, and in all before, each with the window."""

        def look(db: Connection, _: float) -> set[tuple[str, str]]:
            there = select(steps.c.asset, steps.c.window, steps.c.state).where(
                steps.c.run == run, steps.c.window.in_(windows)
            )
            rows = db.execute(there).all()
            ended = {(row.asset, row.window) for row in rows} - {row[:2] for row in rows if row.state not in ENDED}
            open_steps = select(steps.c.asset).where(steps.c.run == run, steps.c.state.not_in(list(ENDED))).distinct()
            busy = set(db.scalars(open_steps)) if ended else set()
            return {each for each in ended if each[0] not in busy}

        return self._claim.write(look, may_be_lost=True) if windows else set()
