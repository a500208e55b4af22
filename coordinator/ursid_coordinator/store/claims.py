"""A coordinator's hold on a run. Once another has taken the run over, it can write nothing."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import count
from typing import Self, TypeVar

from sqlalchemy import Connection, bindparam, case, delete, func, select, update

from ursid.errors import UrsidError, with_retries
from ursid.settings import Settings
from ursid_coordinator.store.database import Database
from ursid_coordinator.store.queueing import QueuedRun, TakenOver
from ursid_coordinator.store.runs import UNFINISHED, Status, StoredRun, is_alive
from ursid_coordinator.store.schema import attempts, epochs, logs, runs

T = TypeVar("T")
# How long a run that has been told to stop waits for a store that is away.
_LAST_TRY_SECONDS = 3
_TOUCH_RUN = update(runs).where(runs.c.id == bindparam("the_run"), runs.c.epoch == bindparam("the_epoch"))


class Claim:
    def __init__(self, database: Database, settings: Settings, run: str, epoch: int) -> None:
        self.database, self._settings, self.run, self.epoch = database, settings, run, epoch
        self.log_numbers = count(1)
        # The steps whose attempts had not reported when the last coordinator went.
        self.cut_off: set[str] = set()
        self.is_stopping: Callable[[], bool] = lambda: False

    @classmethod
    def by_a_command(cls, queued: QueuedRun, database: Database, settings: Settings) -> Self:
        """Queues the run and takes it at once, so that no server can."""
        claim = cls(database, settings, queued.id, queued.epoch)
        with database.transaction(exclusive=True) as db:
            queued.write(db, now := database.now(db))
            claim._take(db, now)
        return claim

    @classmethod
    def by_a_server(cls, run: StoredRun, database: Database, settings: Settings) -> Self:
        claim = cls(database, settings, run.id, run.epoch + 1)
        with database.transaction(exclusive=True) as db:
            claim._take(db, database.now(db), is_served=True)
        return claim

    def _take(self, db: Connection, now: float, **values: object) -> None:
        free = (runs.c.id == self.run, runs.c.epoch == self.epoch - 1, runs.c.status.in_(UNFINISHED), ~is_alive(now))
        held = {"epoch": self.epoch, "heartbeat_at": now, "lease_seconds": self._settings.lease_seconds}
        if not db.execute(update(runs).where(*free).values(**held, **values, status=Status.WAITING)).rowcount:
            raise TakenOver(self.run)
        silent = update(attempts).where(attempts.c.run == self.run, attempts.c.ended_at.is_(None))
        self.cut_off = set(db.scalars(silent.values(outcome="lost", ended_at=now).returning(attempts.c.step)))
        self.log_numbers = count((db.scalar(select(func.max(logs.c.number)).where(logs.c.run == self.run)) or 0) + 1)

    def write(self, work: Callable[[Connection, float], T], *, exclusive: bool = False, may_be_lost: bool = False) -> T:
        """The work must be safe to repeat, for when the store took it and the reply was lost."""

        def once() -> T:
            with self.database.transaction(exclusive=exclusive, may_be_lost=may_be_lost) as db:
                return work(db, self.touch(db))

        began = time.monotonic()
        return with_retries(once, is_urgent=lambda: self.is_stopping() and time.monotonic() - began > _LAST_TRY_SECONDS)

    def touch(self, db: Connection, **values: object) -> float:
        now = self.database.now(db)
        given = {"the_run": self.run, "the_epoch": self.epoch, "heartbeat_at": now, **values}
        if not db.execute(_TOUCH_RUN, given).rowcount:
            raise TakenOver(self.run)
        return now

    def say(self, text: str) -> None:
        entry = {"run": self.run, "number": next(self.log_numbers), "asset": "", "window": "", "step": "", "text": text}
        self.write(lambda db, now: db.execute(self.database.upsert(logs), entry | {"at": now}))

    def mark_cancelled(self) -> None:
        """Should this coordinator die as it stops, no server will take the run up."""
        self.write(lambda db, _: self.touch(db, cancel_requested=True))

    def withdraw(self) -> None:
        """For an epoch that was refused before it began. A new run leaves no trace, so that nothing can continue it."""
        if self.epoch > 1:
            self.finish(Status.FAILED)
            return

        def remove(db: Connection, _: float) -> None:
            for column in (logs.c.run, epochs.c.run, runs.c.id):
                db.execute(delete(column.table).where(column == self.run))

        self.write(remove)

    def finish(self, status: Status) -> None:
        """`QUEUED` leaves the run for the next server."""

        def end(db: Connection, now: float) -> None:
            is_news = status in (Status.SUCCEEDED, Status.FAILED)
            times = {
                "ended_at": None if status is Status.QUEUED else now,
                "notify_at": case((runs.c.is_served, now)) if is_news else None,
            }
            db.execute(update(runs).where(runs.c.id == self.run).values(status=status, **times))

        self.write(end)

    @contextmanager
    def kept_alive(self, interrupt: Callable[[str], None]) -> Iterator[None]:
        stop = threading.Event()

        def beat() -> None:
            while not stop.wait(self._settings.heartbeat_seconds):
                try:
                    with self.database.transaction() as db:
                        self.touch(db)
                        if db.scalar(select(runs.c.cancel_requested).where(runs.c.id == self.run)):
                            interrupt("on request")
                except TakenOver as error:
                    interrupt(str(error))
                except UrsidError:
                    continue

        thread = threading.Thread(target=beat, name="heartbeat", daemon=True)
        thread.start()
        try:
            yield
        finally:
            stop.set()
            # A beat that the store does not answer is left to end by itself.
            thread.join(1)
