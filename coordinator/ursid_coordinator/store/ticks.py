"""The ticks that a pipeline's schedule has fired. Each fires once, whichever server comes to it."""

from datetime import UTC, datetime

from sqlalchemy import Connection, func, insert, select

from ursid_coordinator.store.database import Database
from ursid_coordinator.store.orders import Order
from ursid_coordinator.store.schema import logs, ticks


class Ticks:
    def __init__(self, database: Database, pipeline: str, variant: str, environment: str) -> None:
        self._database, self._owner = database, {"pipeline": pipeline, "variant": variant, "environment": environment}

    def latest(self) -> datetime | None:
        with self._database.transaction() as db:
            return self._latest(db)

    def _latest(self, db: Connection) -> datetime | None:
        at = db.scalar(select(func.max(ticks.c.at)).filter_by(**self._owner))
        return None if at is None else datetime.fromtimestamp(at, UTC)

    def fire(self, at: datetime, after: datetime | None, run: Order | str, notice: str = "") -> bool:
        """Orders its run, or names one that has done its work. False if `after` is no longer the latest tick."""
        with self._database.transaction(exclusive=True) as db:
            if self._latest(db) != after:
                return False
            id, now = run.id if isinstance(run, Order) else run, self._database.now(db)
            db.execute(insert(ticks).values(**self._owner, at=at.timestamp(), run=id))
            if isinstance(run, Order):
                run.write(db, now)
                if notice:
                    db.execute(insert(logs).values(run=id, number=1, at=now, asset="", window="", step="", text=notice))
        return True
