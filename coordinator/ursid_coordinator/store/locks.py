"""The locks by which runs that share a run store take turns: at their assets, and at a table."""

from collections import Counter

from sqlalchemy import Connection, delete, select, update

from ursid.runs import RunSpec
from ursid_coordinator.store.claims import Claim
from ursid_coordinator.store.runs import Status, is_alive
from ursid_coordinator.store.schema import runs, table_turns

_MOST_FENCES = 10


class RunLocks:
    def __init__(self, claim: Claim, run: RunSpec) -> None:
        self._claim, self._write, self._database, self._run = claim, claim.write, claim.database, run

    def take_assets(self) -> list[str]:
        """Marks the run as running, or returns the runs that it must wait for."""
        run = self._run

        def take(db: Connection, now: float) -> list[str]:
            same = (runs.c.pipeline == run.pipeline.name, runs.c.environment == run.request.environment)
            live = db.execute(select(runs).where(*same, is_alive(now))).all()
            mine = next(row for row in live if row.id == run.id)
            earlier = (
                row for row in live if row.status == Status.RUNNING or (row.begun_at, row.id) < (mine.begun_at, mine.id)
            )
            ahead = [row for row in earlier if row is not mine and not set(row.assets).isdisjoint(mine.assets)]
            users = Counter(asset for row in ahead for asset in row.assets)
            if any(users[asset] >= run.pipeline.settings.concurrency for asset in mine.assets):
                return [row.id for row in ahead]
            self._claim.touch(db, status=Status.RUNNING)
            return []

        return self._write(take, exclusive=True)

    def take_table(self, table: str, fence: str) -> list[str] | None:
        """The fences that the commit must wait out first, or None while it is another run's turn."""

        def take(db: Connection, now: float) -> list[str] | None:
            turn = db.execute(select(table_turns).where(table_turns.c.name == table)).one_or_none()
            others = select(runs.c.id).where(runs.c.id != self._run.id, is_alive(now))
            if turn and turn.run and db.scalar(others.where(runs.c.id == turn.run)):
                return None
            earlier = [each for each in (turn.fences if turn else []) if each != fence][-_MOST_FENCES:]
            db.execute(
                self._database.upsert(table_turns), {"name": table, "run": self._run.id, "fences": [*earlier, fence]}
            )
            return earlier

        return self._write(take, exclusive=True)

    def release_table(self, table: str, *, jobs_ended: bool) -> None:
        mine = (table_turns.c.name == table, table_turns.c.run == self._run.id)
        release = delete(table_turns).where(*mine) if jobs_ended else update(table_turns).where(*mine).values(run=None)
        self._write(lambda db, _: db.execute(release))
