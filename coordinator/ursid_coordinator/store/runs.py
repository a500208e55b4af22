"""Looking at runs, and at what they did, from outside their coordinators."""

import time
from collections.abc import Collection, Iterable
from dataclasses import dataclass, fields
from enum import StrEnum
from typing import Any, Literal

from sqlalchemy import ColumnElement, Table, delete, func, or_, select, update

from ursid.errors import UrsidError, did_you_mean
from ursid.messages import StepKind
from ursid.runs import RECEIPT_DAYS, RunRequest
from ursid_coordinator.destinations import Destination
from ursid_coordinator.refusals import refusing_checks
from ursid_coordinator.states import ENDED, State
from ursid_coordinator.store.database import Database
from ursid_coordinator.store.schema import attempts, logs, runs, sql_samples, steps

DAY = 86_400


class Status(StrEnum):
    # For a server to take it up.
    QUEUED = "queued"
    # For its turn.
    WAITING = "waiting"
    RUNNING = "running"
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    CANCELLED = "cancelled"
    # Never stored: it is what an unfinished run is when its coordinator has gone silent.
    ABANDONED = "abandoned"


DRIVEN = (Status.WAITING, Status.RUNNING)
UNFINISHED = (Status.QUEUED, *DRIVEN)


class Trigger(StrEnum):
    COMMAND = "command"
    DETACH = "detach"
    API = "api"
    SCHEDULE = "schedule"


@dataclass(frozen=True)
class StoredRun:
    id: str
    pipeline: str
    pipeline_file: str
    assets: list[str]
    schema_prefix: str
    trigger: Trigger
    is_served: bool
    destination: Destination | None
    definition: str | None
    cancel_requested: bool
    request: RunRequest
    status: Status
    epoch: int
    asked_epoch: int
    lease_seconds: float
    created_at: float
    begun_at: float
    # When it ended, or was last heard of.
    seen_at: float

    @property
    def alive(self) -> bool:
        return self.status in UNFINISHED

    @property
    def has_been_taken_up(self) -> bool:
        """Whether a coordinator has had it since it was last asked for, so that the next one would adopt it."""
        return self.epoch >= self.asked_epoch

    @property
    def noun(self) -> Literal["run", "backfill"]:
        return "backfill" if self.request.is_backfill else "run"

    @property
    def is_too_old(self) -> bool:
        return time.time() - self.created_at > RECEIPT_DAYS * DAY

    def refuse_if_too_old(self) -> None:
        if self.is_too_old:
            cause = f"{self.id} began over {RECEIPT_DAYS} days ago, and the receipts of its commits may be gone."
            raise UrsidError(cause, f"See what it left with `ursid status {self.id}`, and start a new {self.noun}.")


@dataclass(frozen=True)
class StoredStep:
    id: str
    window: str
    asset: str
    kind: str
    state: State
    detail: str
    rows: int | None
    attempts: int
    worker: str | None
    seconds: float | None

    @property
    def check(self) -> str:
        return self.id.removeprefix(f"{self.window}/{self.asset}/{self.kind}").removeprefix("/")

    @property
    def refused_by(self) -> str:
        """For a write that failed: the label of the check that kept it from being published, if one did."""
        is_failed_write = self.state is State.FAILED and self.kind in (StepKind.LOAD, StepKind.SQL)
        return next(iter(refusing_checks(self.detail)), "") if is_failed_write else ""


@dataclass(frozen=True)
class LogEntry:
    number: int
    at: float
    asset: str
    window: str
    step: str
    text: str


_LOG = select(*logs.c["number", "at", "asset", "window", "step", "text"])


def is_alive(now: float) -> ColumnElement[bool]:
    return runs.c.status.in_(DRIVEN) & (runs.c.heartbeat_at + runs.c.lease_seconds > now)


def _has_status(status: Status, now: float) -> ColumnElement[bool]:
    if status is Status.ABANDONED:
        return runs.c.status.in_(DRIVEN) & ~is_alive(now)
    return (runs.c.status == status) & is_alive(now) if status in DRIVEN else runs.c.status == status


class RunStore:
    def __init__(self, database: Database) -> None:
        self.database = database

    def _where(self, *conditions: ColumnElement[bool], limit: int | None = None, offset: int = 0) -> list[StoredRun]:
        """The newest first."""
        query = select(runs).where(*conditions).order_by(runs.c.begun_at.desc(), runs.c.id.desc())
        with self.database.transaction() as db:
            rows, now = db.execute(query.limit(limit).offset(offset)).all(), self.database.now(db)
        return [_stored(row, now) for row in rows]

    def latest(
        self,
        limit: int | None = None,
        *,
        offset: int = 0,
        pipelines: Iterable[str] | None = None,
        pipeline_file: str = "",
        environment: str = "",
        statuses: Collection[Status] = (),
        backfills: bool | None = None,
        scheduled: bool | None = None,
        begun_after: float | None = None,
    ) -> list[StoredRun]:
        """The newest first. Each argument that is given narrows them down."""
        conditions = _matching(runs, {"pipeline_file": pipeline_file, "environment": environment})
        if pipelines is not None:
            conditions.append(runs.c.pipeline.in_(list(pipelines)))
        if statuses:
            now = self.database.clock()
            conditions.append(or_(*(_has_status(each, now) for each in statuses)))
        if backfills is not None:
            conditions.append(runs.c.is_backfill == backfills)
        if scheduled is not None:
            conditions.append(runs.c.trigger == Trigger.SCHEDULE if scheduled else runs.c.trigger != Trigger.SCHEDULE)
        if begun_after is not None:
            conditions.append(runs.c.begun_at > begun_after)
        return self._where(*conditions, limit=limit, offset=offset)

    def unfinished(self) -> list[StoredRun]:
        """The newest first, with those that are abandoned."""
        return self._where(runs.c.status.in_(UNFINISHED))

    def due_for_notification(self) -> list[StoredRun]:
        return self._where(runs.c.notify_at <= self.database.clock())

    def get(self, id: str) -> StoredRun | None:
        return next(iter(self._where(runs.c.id == id)), None)

    def find(self, given: str) -> StoredRun:
        """By its id, or by a part of it that no other has."""
        found = self._where(runs.c.id == given) or self._where(runs.c.id.contains(given, autoescape=True), limit=2)
        if len(found) == 1:
            return found[0]
        if found:
            raise UrsidError(f"Several runs have `{given}` in their id.", "Give more of it.")
        remedy = did_you_mean(given, (each.id for each in self.latest(100)), "`ursid runs` lists them.")
        raise UrsidError(f"There is no run `{given}`.", remedy)

    def steps(self, run: str, *, unsucceeded: bool = False, limit: int | None = None, **equal: str) -> list[StoredStep]:
        """`equal` narrows them down by `id`, `window`, `asset` or `state`."""
        mine = (attempts.c.run == steps.c.run) & (attempts.c.step == steps.c.id)
        last = select(attempts).where(mine).order_by(attempts.c.epoch.desc(), attempts.c.number.desc()).limit(1)
        with self.database.transaction() as db:
            seconds = func.coalesce(attempts.c.ended_at, self.database.now(db)) - attempts.c.started_at
            query = select(
                *steps.c["id", "window", "asset", "kind", "state", "detail", "rows"],
                select(func.count()).where(mine).scalar_subquery(),
                last.with_only_columns(attempts.c.worker).scalar_subquery(),
                last.with_only_columns(seconds).scalar_subquery(),
            ).where(steps.c.run == run, *_matching(steps, equal))
            if unsucceeded:
                query = query.where(steps.c.state != State.SUCCEEDED)
            rows = db.execute(query.order_by(steps.c.window, steps.c.place).limit(limit))
            return [StoredStep(*row[:4], State(row.state), *row[5:]) for row in rows]  # type: ignore[call-arg]

    def step_counts(self, run: str) -> dict[State, int]:
        with self.database.transaction() as db:
            rows = db.execute(select(steps.c.state, func.count()).where(steps.c.run == run).group_by(steps.c.state))
            return {State(state): count for state, count in rows}

    def log(self, run: str, after: int = 0, limit: int = 500, **equal: str) -> list[LogEntry]:
        """`equal` narrows it down by `asset`, `window` or `step`."""
        query = _LOG.where(logs.c.run == run, logs.c.number > after, *_matching(logs, equal))
        with self.database.transaction() as db:
            return [LogEntry(*row) for row in db.execute(query.order_by(logs.c.number).limit(limit))]

    def last_notice(self, run: str) -> str:
        """The last thing that was said of the run as a whole."""
        query = select(logs.c.text).where(logs.c.run == run, logs.c.asset == "").order_by(logs.c.number.desc())
        with self.database.transaction() as db:
            return db.scalar(query.limit(1)) or ""

    def cancel(self, run: str) -> None:
        """Asks the run's coordinator to stop. A run that has none is cancelled on the spot."""
        with self.database.transaction(exclusive=True) as db:
            now, unfinished = self.database.now(db), update(runs).where(runs.c.id == run, runs.c.status.in_(UNFINISHED))
            db.execute(unfinished.values(cancel_requested=True))
            if db.execute(unfinished.where(~is_alive(now)).values(status=Status.CANCELLED, ended_at=now)).rowcount:
                unended = update(steps).where(steps.c.run == run, steps.c.state.not_in(list(ENDED)))
                db.execute(unended.values(state=State.CANCELLED, detail="cancelled"))

    def postpone_notification(self, run: StoredRun, seconds: float | None) -> bool:
        """With None, it is done with. False if another server has been quicker, or the run has been continued."""
        with self.database.transaction() as db:
            now = self.database.now(db)
            due = runs.c.notify_at.is_not(None) if seconds is None else runs.c.notify_at <= now
            change = update(runs).where(runs.c.id == run.id, runs.c.epoch == run.epoch, due)
            return bool(db.execute(change.values(notify_at=None if seconds is None else now + seconds)).rowcount)

    def delete_logs(self, before: float) -> int:
        """The SQL that the runs sent goes with them."""
        with self.database.transaction() as db:
            old = select(runs.c.id).where(runs.c.heartbeat_at < before, ~is_alive(self.database.now(db)))
            with_sql = attempts.c.run.in_(select(sql_samples.c.run).where(sql_samples.c.run.in_(old)))
            db.execute(update(attempts).where(with_sql).values(sql=None))
            db.execute(delete(sql_samples).where(sql_samples.c.run.in_(old)))
            return db.execute(delete(logs).where(logs.c.run.in_(old))).rowcount


def _matching(table: Table, equal: dict[str, str]) -> list[ColumnElement[bool]]:
    return [table.c[name] == value for name, value in equal.items() if value]


def _stored(row: Any, now: float) -> StoredRun:
    is_silent = row.status in DRIVEN and row.heartbeat_at + row.lease_seconds <= now
    read = {
        "status": Status.ABANDONED if is_silent else Status(row.status),
        "trigger": Trigger(row.trigger),
        "destination": row.destination and Destination.from_stored(row.destination),
        "request": RunRequest.model_validate(row.request),
        "seen_at": row.ended_at or row.heartbeat_at,
    }
    values = {**row._mapping, **read}
    return StoredRun(**{each.name: values[each.name] for each in fields(StoredRun)})
