"""The ticks that a pipeline's schedule has fired. Each fires once, whichever server comes to it."""

from collections.abc import Set
from datetime import UTC, datetime
from typing import NamedTuple

from sqlalchemy import Connection, Select, delete, insert, select

from ursid.windows import Window
from ursid_coordinator.store.database import Database
from ursid_coordinator.store.queueing import QueuedRun
from ursid_coordinator.store.schema import logs, ticks


class Tick(NamedTuple):
    at: float
    run: str


class Ticks:
    def __init__(
        self, database: Database, pipeline: str, variant: str, environment: str, premature: Set[Tick] = frozenset()
    ) -> None:
        """The `premature` ticks were fired by a clock that was ahead, and count as not fired."""
        self._database, self._owner = database, {"pipeline": pipeline, "variant": variant, "environment": environment}
        self._premature = premature

    def latest(self) -> datetime | None:
        with self._database.transaction() as db:
            return self._latest(db)

    def after(self, moment: datetime) -> set[Tick]:
        with self._database.transaction() as db:
            rows = db.execute(self._own().where(ticks.c.at > moment.timestamp()))
            return {Tick(*row) for row in rows}

    def has_fired_too_soon(self, window: Window) -> bool:
        return any(each.at > window.start.timestamp() for each in self._premature)

    def _own(self) -> Select[float, str]:
        return select(ticks.c.at, ticks.c.run).filter_by(**self._owner)

    def _latest(self, db: Connection) -> datetime | None:
        rows = db.execute(self._own().order_by(ticks.c.at.desc()).limit(len(self._premature) + 1)).all()
        return next((datetime.fromtimestamp(row.at, UTC) for row in rows if Tick(*row) not in self._premature), None)

    def fire(self, at: datetime, after: datetime | None, run: QueuedRun, notice: str = "") -> bool:
        """Queues its run. False if `after` is no longer the latest tick."""
        with self._database.transaction(exclusive=True) as db:
            if self._latest(db) != after:
                return False
            id, now = run.id, self._database.now(db)
            if self._premature:
                replaced = (ticks.c.at > (after.timestamp() if after else 0), ticks.c.at <= at.timestamp())
                db.execute(delete(ticks).filter_by(**self._owner).where(*replaced))
            db.execute(insert(ticks).values(**self._owner, at=at.timestamp(), run=id))
            run.write(db, now)
            if notice:
                db.execute(insert(logs).values(run=id, number=1, at=now, asset="", window="", step="", text=notice))
        return True
