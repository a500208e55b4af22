"""Looking at runs, and at what they did, from outside their coordinators."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from sqlalchemy import ColumnElement, Select, delete, func, select, update

from ursid.errors import UrsidError, did_you_mean
from ursid.runs import RunRequest
from ursid_coordinator.moves import ENDED, State
from ursid_coordinator.store.database import Database
from ursid_coordinator.store.schema import attempts, logs, runs, steps


class Status(StrEnum):
    WAITING = "waiting"
    RUNNING = "running"
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    CANCELLED = "cancelled"
    # Never stored: it is what an unfinished run is when its coordinator has gone silent.
    ABANDONED = "abandoned"


UNFINISHED = (Status.WAITING, Status.RUNNING)


@dataclass(frozen=True)
class StoredRun:
    id: str
    pipeline: str
    pipeline_file: str
    assets: list[str]
    request: RunRequest
    status: Status
    epoch: int
    lease_seconds: float
    created_at: float
    begun_at: float
    # When it ended, or was last heard of.
    seen_at: float

    @property
    def alive(self) -> bool:
        return self.status in UNFINISHED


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


@dataclass(frozen=True)
class LogEntry:
    number: int
    at: float
    asset: str
    window: str
    text: str


def is_alive(now: float) -> ColumnElement[bool]:
    return runs.c.status.in_(UNFINISHED) & (runs.c.heartbeat_at + runs.c.lease_seconds > now)


class RunStore:
    def __init__(self, database: Database) -> None:
        self.database = database

    def _runs(self, query: Select[Any]) -> list[StoredRun]:
        with self.database.transaction() as db:
            rows, now = db.execute(query.order_by(runs.c.begun_at.desc())).all(), self.database.now(db)
        return [_stored(row, now) for row in rows]

    def latest(
        self,
        limit: int | None,
        pipelines: Iterable[str] | None = None,
        environment: str = "",
        backfills: bool | None = None,
    ) -> list[StoredRun]:
        query = select(runs).limit(limit)
        if pipelines is not None:
            query = query.where(runs.c.pipeline.in_(list(pipelines)))
        if environment:
            query = query.where(runs.c.environment == environment)
        return self._runs(query if backfills is None else query.where(runs.c.is_backfill == backfills))

    def find(self, given: str) -> StoredRun:
        """By its id, or by a part of it that no other has."""
        found = self._runs(select(runs).where(runs.c.id.contains(given, autoescape=True)).limit(2))
        if len(found) == 1:
            return found[0]
        if found:
            raise UrsidError(f"Several runs have `{given}` in their id.", "Give more of it.")
        remedy = did_you_mean(given, (each.id for each in self.latest(100)), "`ursid runs` lists them.")
        raise UrsidError(f"There is no run `{given}`.", remedy)

    def steps(self, run: str, *, unsucceeded: bool = False, limit: int | None = None) -> list[StoredStep]:
        mine = (attempts.c.run == steps.c.run) & (attempts.c.step == steps.c.id)
        last = select(attempts).where(mine).order_by(attempts.c.epoch.desc(), attempts.c.number.desc()).limit(1)
        with self.database.transaction() as db:
            seconds = func.coalesce(attempts.c.ended_at, self.database.now(db)) - attempts.c.started_at
            query = select(
                *steps.c["id", "window", "asset", "kind", "state", "detail", "rows"],
                select(func.count()).where(mine).scalar_subquery(),
                last.with_only_columns(attempts.c.worker).scalar_subquery(),
                last.with_only_columns(seconds).scalar_subquery(),
            ).where(steps.c.run == run, *[steps.c.state != State.SUCCEEDED] * unsucceeded)
            rows = db.execute(query.order_by(steps.c.window, steps.c.place).limit(limit))
            return [StoredStep(*row[:4], State(row.state), *row[5:]) for row in rows]  # type: ignore[call-arg]

    def step_counts(self, run: str) -> dict[State, int]:
        with self.database.transaction() as db:
            rows = db.execute(select(steps.c.state, func.count()).where(steps.c.run == run).group_by(steps.c.state))
            return {State(state): count for state, count in rows}

    def log(self, run: str, asset: str = "", after: int = 0, limit: int = 500) -> list[LogEntry]:
        query = select(*logs.c["number", "at", "asset", "window", "text"]).where(
            logs.c.run == run, logs.c.number > after
        )
        with self.database.transaction() as db:
            rows = db.execute(query.where(*[logs.c.asset == asset] * bool(asset)).order_by(logs.c.number).limit(limit))
            return [LogEntry(*row) for row in rows]

    def cancel(self, run: str) -> None:
        """Asks the run's coordinator to stop. A run that has none is cancelled on the spot."""
        with self.database.transaction(exclusive=True) as db:
            now, unfinished = self.database.now(db), update(runs).where(runs.c.id == run, runs.c.status.in_(UNFINISHED))
            db.execute(unfinished.values(cancel_requested=True))
            if db.execute(unfinished.where(~is_alive(now)).values(status=Status.CANCELLED, ended_at=now)).rowcount:
                unended = update(steps).where(steps.c.run == run, steps.c.state.not_in(list(ENDED)))
                db.execute(unended.values(state=State.CANCELLED, detail="cancelled"))

    def delete_logs(self, before: float) -> int:
        with self.database.transaction() as db:
            old = select(runs.c.id).where(runs.c.heartbeat_at < before, ~is_alive(self.database.now(db)))
            return db.execute(delete(logs).where(logs.c.run.in_(old))).rowcount


def _stored(row: Any, now: float) -> StoredRun:
    is_silent = row.status in UNFINISHED and row.heartbeat_at + row.lease_seconds <= now
    status, request = Status.ABANDONED if is_silent else Status(row.status), RunRequest.model_validate(row.request)
    times = (row.lease_seconds, row.created_at, row.begun_at, row.ended_at or row.heartbeat_at)
    return StoredRun(row.id, row.pipeline, row.pipeline_file, row.assets, request, status, row.epoch, *times)
