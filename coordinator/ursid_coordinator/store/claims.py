"""A coordinator's hold on a run. Once another has taken the run over, it can write nothing."""

import json
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import count
from typing import Self, TypeVar

from ursid.errors import UrsidError, with_retries
from ursid.runs import RunRequest
from ursid.settings import Settings
from ursid_coordinator.events import Interrupted, Paused
from ursid_coordinator.store.actions import cancellation, read_actions
from ursid_coordinator.store.database import Database
from ursid_coordinator.store.queueing import QueuedRun, TakenOver
from ursid_coordinator.store.runs import IS_ALIVE, IS_UNFINISHED, request_cancellation
from ursid_coordinator.store.schema import holds, logs, runs
from ursid_coordinator.store.stored_runs import Status, StoredRun
from ursid_coordinator.store.transactions import Transaction, storable

T = TypeVar("T")
# How long a run that has been told to stop waits for a store that is away.
_LAST_TRY_SECONDS = 3
_IS_MINE = "id = :run AND epoch = :epoch"


class Claim:
    def __init__(self, database: Database, settings: Settings, run: str, epoch: int) -> None:
        self.database, self._settings, self.run, self.epoch = database, settings, run, epoch
        self.log_numbers = count(1)
        # The steps whose attempts had not reported when the last coordinator went.
        self.cut_off: set[str] = set()
        self.is_stopping: Callable[[], bool] = lambda: False
        # By the store's clock: when it was last heard, and the same before an outage, which counts for a while.
        self._heard_at = self._heard_before_outage = self._outage_counts_until = 0.0

    @classmethod
    def by_a_command(cls, queued: QueuedRun, database: Database, settings: Settings) -> Self:
        """Queues the run and takes it at once, so that no server can."""
        claim = cls(database, settings, queued.id, queued.epoch)
        with database.transaction(exclusive=True) as db:
            queued.write(db, db.now)
            claim._take(db)
        return claim

    @classmethod
    def by_a_server(cls, run: StoredRun, database: Database, settings: Settings) -> Self:
        claim = cls(database, settings, run.id, run.epoch + 1)
        with database.transaction(exclusive=True) as db:
            claim._take(db, is_served=True)
        return claim

    def _take(self, db: Transaction, **values: object) -> None:
        free = f"{_IS_MINE} AND {IS_UNFINISHED} AND NOT {IS_ALIVE}"
        held = {"epoch": self.epoch, "heartbeat_at": db.now, "lease_seconds": self._settings.lease_seconds}
        if not db.update(
            runs, held | values | {"status": Status.WAITING}, free, run=self.run, epoch=self.epoch - 1, now=db.now
        ):
            raise TakenOver(self.run)
        self._heard_at = db.now
        silent = "UPDATE ursid_attempts SET outcome = 'lost', ended_at = :now WHERE run = :run AND ended_at IS NULL"
        self.cut_off = set(db.column(f"{silent} RETURNING step", run=self.run, now=db.now))
        self.log_numbers = count(
            (db.value("SELECT max(number) FROM ursid_logs WHERE run = :run", run=self.run) or 0) + 1
        )

    def write(self, work: Callable[[Transaction], T], *, exclusive: bool = False, may_be_lost: bool = False) -> T:
        """The work must be safe to repeat, for when the store took it and the reply was lost."""

        def once() -> T:
            with self.database.transaction(exclusive=exclusive, may_be_lost=may_be_lost) as db:
                self.touch(db)
                return work(db)

        began = time.monotonic()
        return with_retries(once, is_urgent=lambda: self.is_stopping() and time.monotonic() - began > _LAST_TRY_SECONDS)

    def touch(self, db: Transaction, **values: object) -> None:
        if not db.update(runs, {"heartbeat_at": db.now, **values}, _IS_MINE, run=self.run, epoch=self.epoch):
            raise TakenOver(self.run)
        if db.now - self._heard_at > (lease := self._settings.lease_seconds) / 2:
            if self._heard_at >= self._outage_counts_until:
                self._heard_before_outage = self._heard_at
            self._outage_counts_until = db.now + lease
        self._heard_at = db.now

    def time_for_leases(self, db: Transaction) -> float:
        """The time by which to judge whether other runs are alive. While the store was away, none could be heard."""
        return self._heard_before_outage if db.now < self._outage_counts_until else db.now

    def is_paused(self) -> bool:
        return bool(self.write(lambda db: db.value("SELECT is_paused FROM ursid_runs WHERE id = :run", run=self.run)))

    def say(self, text: str) -> None:
        entry = {"run": self.run, "number": next(self.log_numbers), "asset": "", "window": "", "step": ""}
        self.write(lambda db: db.upsert(logs, entry | {"at": db.now, "text": storable(text)}))

    def keep_request(self, request: RunRequest) -> None:
        self.write(lambda db: self.touch(db, request=json.dumps(request.model_dump(mode="json"))))

    def mark_cancelled(self, by: str) -> None:
        """Should this coordinator die as it stops, no server will take the run up."""
        self.write(lambda db: request_cancellation(db, self.run, by))

    def stand_by(self) -> None:
        """For a command whose run is paused: it stays the command's, and holds no table."""

        def let_go(db: Transaction) -> None:
            self.touch(db, status=Status.WAITING)
            # Without a row, it would pass for a run that is on its way to joining, and later ones would wait for that.
            db.upsert(holds, {"run": self.run, "epoch": self.epoch, "tables": "{}"})

        self.write(let_go)

    def successor(self) -> Self:
        """The claim on the next epoch, with no moment between in which a server could take the run."""
        claim = type(self)(self.database, self._settings, self.run, self.epoch + 1)
        with self.database.transaction(exclusive=True) as db:
            self.touch(db, status=Status.QUEUED)
            claim._take(db)
        return claim

    def withdraw(self) -> None:
        """For an epoch that was refused before it began. A new run leaves no trace, so that nothing can continue it."""
        if self.epoch > 1:
            self.finish(Status.FAILED)
            return

        def remove(db: Transaction) -> None:
            for rows in ("ursid_logs WHERE run", "ursid_epochs WHERE run", "ursid_runs WHERE id"):
                db.execute(f"DELETE FROM {rows} = :run", run=self.run)

        self.write(remove)

    def finish(self, status: Status) -> None:
        """`QUEUED` leaves the run for the next server."""

        def end(db: Transaction) -> None:
            self.touch(db, status=status, ended_at=None if status is Status.QUEUED else db.now, notify_at=None)
            if status in (Status.SUCCEEDED, Status.FAILED):
                db.update(runs, {"notify_at": db.now}, "id = :run AND is_served", run=self.run)

        self.write(end)

    @contextmanager
    def kept_alive(self, tell: Callable[[Interrupted | Paused], None]) -> Iterator[None]:
        stop = threading.Event()

        def beat() -> None:
            was_paused = False
            while not stop.wait(self._settings.heartbeat_seconds):
                try:
                    with self.database.transaction() as db:
                        self.touch(db)
                        query = "SELECT cancel_requested, is_paused, actions FROM ursid_runs WHERE id = :run"
                        ((is_cancelled, is_paused, actions),) = db.rows(query, run=self.run)
                except TakenOver as error:
                    tell(Interrupted(str(error)))
                except UrsidError:
                    continue
                else:
                    if is_cancelled:
                        tell(cancellation(read_actions(actions)))
                    elif was_paused != (was_paused := bool(is_paused)):
                        tell(Paused(was_paused, str(read_actions(actions)[-1])))

        thread = threading.Thread(target=beat, name="heartbeat", daemon=True)
        thread.start()
        try:
            yield
        finally:
            stop.set()
            # A beat that the store does not answer is left to end by itself.
            thread.join(1)
