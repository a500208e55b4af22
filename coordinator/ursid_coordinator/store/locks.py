"""Locks on tables, for a warehouse that has none of its own."""

from sqlalchemy import Connection, delete, select, update

from ursid.runs import RunSpec
from ursid_coordinator.store.claims import Claim
from ursid_coordinator.store.runs import is_alive
from ursid_coordinator.store.schema import runs, table_turns

_MOST_FENCES = 10


class RunLocks:
    def __init__(self, claim: Claim, run: RunSpec) -> None:
        self._claim, self._write, self._database, self._run = claim, claim.write, claim.database, run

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
