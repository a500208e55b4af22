"""Reading and writing runs."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from sqlalchemy import ColumnElement, Connection, bindparam, delete, insert, select, update

from ursid.errors import UrsidError
from ursid.messages import Failed
from ursid.runs import RunRequest, RunSpec
from ursid_coordinator.machine import Command, Launch, Moved, Settle, State
from ursid_coordinator.plan import Plan
from ursid_coordinator.store.database import Database
from ursid_coordinator.store.schema import attempts, duckdb_files, runs, steps, table_turns


class Status(StrEnum):
    WAITING = "waiting"
    RUNNING = "running"
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    CANCELLED = "cancelled"


_UNFINISHED = (Status.WAITING, Status.RUNNING)
_MOST_FENCES = 10
_NEW_ATTEMPT = insert(attempts)
_UPDATE_ATTEMPT = update(attempts).where(
    *(attempts.c[name] == bindparam(f"the_{name}") for name in ("run", "epoch", "step", "number"))
)
_UPDATE_STEP = update(steps).where(steps.c.run == bindparam("the_run"), steps.c.id == bindparam("the_id"))


@dataclass(frozen=True)
class StoredRun:
    id: str
    pipeline: str
    pipeline_file: str
    request: RunRequest
    status: Status
    epoch: int
    # Whether a coordinator is driving it now.
    alive: bool
    lease_seconds: float


@dataclass(frozen=True)
class DuckDBFile:
    file_id: str
    location: str


class TakenOver(UrsidError):
    def __init__(self, run: str) -> None:
        super().__init__(f"Another coordinator has taken over the run {run}.")


class RunStore:
    def __init__(self, database: Database) -> None:
        self._database = database

    def last_run(self, pipelines: Iterable[str], environment: str = "") -> StoredRun | None:
        """The latest run of any of the pipelines, in that environment if one is given."""
        query = select(runs).where(runs.c.pipeline.in_(list(pipelines))).order_by(runs.c.begun_at.desc()).limit(1)
        if environment:
            query = query.where(runs.c.environment == environment)
        with self._database.transaction() as db:
            row = db.execute(query).one_or_none()
            return _stored(row, self._database.now(db)) if row else None

    def succeeded_steps(self, run: str) -> set[str]:
        with self._database.transaction() as db:
            return set(db.scalars(select(steps.c.id).where(steps.c.run == run, steps.c.state == State.SUCCEEDED)))

    def begin(self, run: RunSpec, plan: Plan, lease_seconds: float) -> None:
        """Records a new run, or a new epoch of one that nobody drives."""
        with self._database.transaction(exclusive=True) as db:
            now = self._database.now(db)
            values = {
                "assets": sorted({step.asset for step in plan.steps}),
                "status": Status.WAITING,
                "epoch": run.epoch,
                "begun_at": now,
                "heartbeat_at": now,
                "lease_seconds": lease_seconds,
                "ended_at": None,
            }
            if run.epoch == 1:
                names = {"pipeline": run.pipeline.name, "pipeline_file": run.pipeline.file, "id": run.id}
                request = {"environment": run.request.environment, "request": run.request.model_dump(mode="json")}
                db.execute(insert(runs).values(**names, **request, **values, created_at=now))
            else:
                free = (runs.c.id == run.id, runs.c.epoch == run.epoch - 1, ~_is_alive(now))
                if not db.execute(update(runs).where(*free).values(values)).rowcount:
                    raise TakenOver(run.id)
                lost = update(attempts).where(attempts.c.run == run.id, attempts.c.outcome.is_(None))
                db.execute(lost.values(outcome="lost", ended_at=now))
                db.execute(delete(steps).where(steps.c.run == run.id, steps.c.state != State.SUCCEEDED))
            rows = [
                {"run": run.id, "id": step.id, "asset": step.asset, "kind": step.kind, "state": "waiting", "detail": ""}
                for step in plan.steps
            ]
            if rows and run.epoch > 1:
                again = delete(steps).where(steps.c.run == run.id, steps.c.id == bindparam("the_id"))
                db.execute(again, [{"the_id": row["id"]} for row in rows])
            if rows:
                db.execute(insert(steps), rows)

    def take_turn(self, run: RunSpec) -> list[str]:
        """Marks the run as running, or returns the runs that it must wait for."""
        with self._database.transaction(exclusive=True) as db:
            now = self._database.now(db)
            same = (runs.c.pipeline == run.pipeline.name, runs.c.environment == run.request.environment)
            live = db.execute(select(runs).where(*same, _is_alive(now) | (runs.c.id == run.id))).all()
            mine = next(row for row in live if row.id == run.id)
            ahead = [
                row
                for row in live
                if row is not mine
                and (row.status == Status.RUNNING or (row.begun_at, row.id) < (mine.begun_at, mine.id))
                and not set(row.assets).isdisjoint(mine.assets)
            ]
            users = Counter(asset for row in ahead for asset in row.assets)
            if any(users[asset] >= run.pipeline.settings.concurrency for asset in mine.assets):
                return [row.id for row in ahead]
            self._touch(db, run, status=Status.RUNNING)
            return []

    def heartbeat(self, run: RunSpec) -> None:
        with self._database.transaction() as db:
            self._touch(db, run)

    def finish(self, run: RunSpec, status: Status) -> None:
        with self._database.transaction() as db:
            self._touch(db, run, status=status, ended_at=self._database.now(db))

    def _touch(self, db: Connection, run: RunSpec, **values: object) -> float:
        """Every write goes through here, so a coordinator that was replaced can change nothing."""
        now = self._database.now(db)
        mine = update(runs).where(runs.c.id == run.id, runs.c.epoch == run.epoch)
        if not db.execute(mine, {"heartbeat_at": now, **values}).rowcount:
            raise TakenOver(run.id)
        return now

    def record(self, run: RunSpec, commands: Sequence[Command]) -> None:
        """Writes all that the machine decided in one transaction."""
        with self._database.transaction() as db:
            now = self._touch(db, run)
            launched, started, ended, moves = [], [], [], dict[str, dict[str, object]]()

            def attempt(step: str, number: int, **values: object) -> dict[str, object]:
                return {"the_run": run.id, "the_epoch": run.epoch, "the_step": step, "the_number": number, **values}

            for command in commands:
                if isinstance(command, Launch):
                    step = {"step": command.step.id, "number": command.number}
                    launched.append({"run": run.id, "epoch": run.epoch, **step, "queued_at": now})
                elif isinstance(command, Settle):
                    outcome = command.outcome
                    error = _storable(outcome.error) if isinstance(outcome, Failed) else None
                    ended.append(attempt(*outcome.attempt, outcome=outcome.type, error=error, ended_at=now))
                elif isinstance(command, Moved):
                    state = {"state": command.state, "detail": _storable(command.detail), "rows": command.rows}
                    moves[command.step.id] = {"the_run": run.id, "the_id": command.step.id, **state}
                    if command.state is State.RUNNING:
                        started.append(attempt(command.step.id, command.attempt, worker=command.worker, started_at=now))
            for statement, rows in (
                (_NEW_ATTEMPT, launched),
                (_UPDATE_ATTEMPT, started),
                (_UPDATE_ATTEMPT, ended),
                (_UPDATE_STEP, list(moves.values())),
            ):
                if rows:
                    db.execute(statement, rows)

    def take_table(self, run: RunSpec, table: str, fence: str) -> list[str] | None:
        """The fences that the commit must wait out first, or None while it is another run's turn."""
        with self._database.transaction(exclusive=True) as db:
            turn = db.execute(select(table_turns).where(table_turns.c.name == table)).one_or_none()
            holder = select(runs.c.id).where(runs.c.id != run.id, _is_alive(self._database.now(db)))
            if turn and turn.run and db.scalar(holder.where(runs.c.id == turn.run)):
                return None
            earlier = [each for each in (turn.fences if turn else []) if each != fence][-_MOST_FENCES:]
            db.execute(delete(table_turns).where(table_turns.c.name == table))
            db.execute(insert(table_turns).values(name=table, run=run.id, fences=[*earlier, fence]))
            return earlier

    def release_table(self, run: RunSpec, table: str, *, jobs_ended: bool) -> None:
        mine = (table_turns.c.name == table, table_turns.c.run == run.id)
        with self._database.transaction() as db:
            db.execute(
                delete(table_turns).where(*mine) if jobs_ended else update(table_turns).where(*mine).values(run=None)
            )

    def duckdb_files(self, run: RunSpec) -> dict[str, DuckDBFile]:
        with self._database.transaction() as db:
            rows = db.execute(select(duckdb_files).where(*_files_of(run)))
            return {row.connection: DuckDBFile(row.file_id, row.location) for row in rows}

    def remember_duckdb_file(self, run: RunSpec, connection: str, file: DuckDBFile) -> None:
        with self._database.transaction(exclusive=True) as db:
            db.execute(delete(duckdb_files).where(*_files_of(run), duckdb_files.c.connection == connection))
            names = {"pipeline": run.pipeline.name, "environment": run.request.environment, "connection": connection}
            db.execute(insert(duckdb_files).values(**names, file_id=file.file_id, location=file.location))

    def forget_duckdb_files(self, run: RunSpec) -> None:
        with self._database.transaction() as db:
            db.execute(delete(duckdb_files).where(*_files_of(run)))


def _files_of(run: RunSpec) -> tuple[ColumnElement[bool], ...]:
    return duckdb_files.c.pipeline == run.pipeline.name, duckdb_files.c.environment == run.request.environment


def _is_alive(now: float) -> ColumnElement[bool]:
    return runs.c.status.in_(_UNFINISHED) & (runs.c.heartbeat_at + runs.c.lease_seconds > now)


def _stored(row: Any, now: float) -> StoredRun:
    alive = row.status in _UNFINISHED and row.heartbeat_at + row.lease_seconds > now
    request = RunRequest.model_validate(row.request)
    return StoredRun(
        row.id, row.pipeline, row.pipeline_file, request, Status(row.status), row.epoch, alive, row.lease_seconds
    )


def _storable(text: str) -> str:
    return text.replace("\0", "\\0")
