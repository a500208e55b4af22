"""What one coordinator writes to the run store. Once another has taken the run over, it can write nothing."""

from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import asdict, dataclass
from itertools import count
from typing import Any, TypeVar

from sqlalchemy import ColumnElement, Connection, bindparam, delete, func, insert, select, update

from ursid.errors import UrsidError, patiently
from ursid.messages import Failed, Staged, Step, StepKind
from ursid.runs import RunSpec
from ursid.windows import Window
from ursid_coordinator.dispatch import Notice
from ursid_coordinator.moves import Launch, Moved, Output, Settle, State
from ursid_coordinator.planning.plan import Done, Unfinished, Unfolded
from ursid_coordinator.store.database import Database
from ursid_coordinator.store.runs import Status, is_alive
from ursid_coordinator.store.schema import attempts, duckdb_files, logs, runs, steps, table_turns

T = TypeVar("T")
Rows = list[dict[str, Any]]

_MOST_FENCES = 10
_UPDATE_ATTEMPT = update(attempts).where(
    *(attempts.c[name] == bindparam(f"the_{name}") for name in ("run", "epoch", "step", "number"))
)
_UPDATE_STEP = update(steps).where(steps.c.run == bindparam("the_run"), steps.c.id == bindparam("the_id"))
_TOUCH_RUN = update(runs).where(runs.c.id == bindparam("the_run"), runs.c.epoch == bindparam("the_epoch"))


@dataclass(frozen=True)
class DuckDBFile:
    file_id: str
    location: str


class TakenOver(UrsidError):
    def __init__(self, run: str) -> None:
        super().__init__(f"Another coordinator has taken over the run {run}.")


class Journal:
    def __init__(self, database: Database, run: RunSpec) -> None:
        self._database, self._run = database, run
        self._log_numbers = count(1)
        # Each is safe to repeat, for when the store took a write and the reply was lost.
        self._new_attempt, self._new_log = database.upsert(attempts), database.upsert(logs)
        self._new_step = database.upsert(steps)

    def _write(self, work: Callable[[Connection, float], T], *, exclusive: bool = False) -> T:
        def once() -> T:
            with self._database.transaction(exclusive=exclusive) as db:
                return work(db, self._touch(db))

        return patiently(once)

    def _touch(self, db: Connection, **values: object) -> float:
        now = self._database.now(db)
        given = {"the_run": self._run.id, "the_epoch": self._run.epoch, "heartbeat_at": now, **values}
        if not db.execute(_TOUCH_RUN, given).rowcount:
            raise TakenOver(self._run.id)
        return now

    def begin(self, assets: Collection[str], lease_seconds: float) -> Unfinished:
        """Records a new run, or a new epoch of one that nobody drives."""
        run = self._run
        with self._database.transaction(exclusive=True) as db:
            now = self._database.now(db)
            values = {"assets": list(assets), "status": Status.WAITING, "epoch": run.epoch, "cancel_requested": False}
            values |= {"begun_at": now, "heartbeat_at": now, "lease_seconds": lease_seconds, "ended_at": None}
            values["request"] = run.request.model_dump(mode="json")
            if run.epoch == 1:
                names = {"pipeline": run.pipeline.name, "pipeline_file": run.pipeline.file, "id": run.id}
                kind = {"environment": run.request.environment, "is_backfill": run.request.is_backfill}
                db.execute(insert(runs).values(**names, **kind, **values, created_at=now))
                return Unfinished()
            free = (runs.c.id == run.id, runs.c.epoch == run.epoch - 1, ~is_alive(now))
            if not db.execute(update(runs).where(*free).values(values)).rowcount:
                raise TakenOver(run.id)
            cut_off = update(attempts).where(attempts.c.run == run.id, attempts.c.outcome.is_(None))
            lost = set(db.scalars(cut_off.values(outcome="lost", ended_at=now).returning(attempts.c.step)))
            left = (steps.c.run == run.id, steps.c.state != State.SUCCEEDED)
            earliest = db.execute(select(steps.c.asset, func.min(steps.c.window)).where(*left).group_by(steps.c.asset))
            since = dict(earliest.all())
            db.execute(delete(steps).where(*left))
            self._log_numbers = count((db.scalar(select(func.max(logs.c.number)).where(logs.c.run == run.id)) or 0) + 1)
            return Unfinished(lost, since)

    def take_turn(self) -> list[str]:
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
            self._touch(db, status=Status.RUNNING)
            return []

        return self._write(take, exclusive=True)

    def heartbeat_finds_cancellation(self) -> bool:
        with self._database.transaction() as db:
            self._touch(db)
            return bool(db.scalar(select(runs.c.cancel_requested).where(runs.c.id == self._run.id)))

    def finish(self, status: Status) -> None:
        self._write(lambda db, now: self._touch(db, status=status, ended_at=now))

    def done_in(self, window: Window) -> dict[str, Done]:
        query = select(*steps.c["id", "asset", "kind", "staged", "code"]).where(
            steps.c.run == self._run.id, steps.c.window == window.key, steps.c.state == State.SUCCEEDED
        )
        rows = self._write(lambda db, _: db.execute(query).all())
        loaded = {row.asset for row in rows if row.kind in (StepKind.LOAD, StepKind.SQL)}
        return {
            row.id: Done(Staged(**row.staged) if row.staged and row.asset not in loaded else None, row.code)
            for row in rows
        }

    def record(self, decisions: Sequence[object]) -> None:
        """Writes all that was decided at one time in one transaction."""
        said = [(next(self._log_numbers), *line) for each in decisions if (line := _log_line(each))]

        def write(db: Connection, now: float) -> None:
            entries = [
                {"run": self._run.id, "number": number, "at": now, "text": _storable(text)}
                | {"asset": step.asset if step else "", "window": step.window.key if step else ""}
                for number, step, text in said
            ]
            for statement, rows in (
                *self._step_writes(decisions),
                *self._attempt_writes(decisions, now),
                (self._new_log, entries),
            ):
                if rows:
                    db.execute(statement, rows)

        self._write(write)

    def _step_writes(self, decisions: Sequence[object]) -> list[tuple[Any, Rows]]:
        new, moved = {}, {}
        for each in decisions:
            if isinstance(each, Unfolded):
                for place, step in enumerate(each.steps):
                    names = {"id": step.id, "window": step.window.key, "asset": step.asset, "kind": step.kind}
                    new[step.id] = {
                        "run": self._run.id,
                        "place": place,
                        **names,
                        **_state(Moved(step, State.WAITING, 0)),
                    }
            elif isinstance(each, Moved) and each.step.id in new:
                new[each.step.id] |= _state(each)
            elif isinstance(each, Moved):
                moved[each.step.id] = {"the_run": self._run.id, "the_id": each.step.id, **_state(each)}
        return [(self._new_step, list(new.values())), (_UPDATE_STEP, list(moved.values()))]

    def _attempt_writes(self, decisions: Sequence[object], now: float) -> list[tuple[Any, Rows]]:
        run, launched, started, ended = self._run, [], [], []

        def attempt(step: str, number: int, **values: object) -> dict[str, object]:
            return {"the_run": run.id, "the_epoch": run.epoch, "the_step": step, "the_number": number, **values}

        for each in decisions:
            if isinstance(each, Launch):
                launched.append(
                    {"run": run.id, "epoch": run.epoch, "step": each.step.id, "number": each.number, "queued_at": now}
                )
            elif isinstance(each, Settle):
                error = _storable(each.outcome.error) if isinstance(each.outcome, Failed) else None
                ended.append(attempt(*each.outcome.attempt, outcome=each.outcome.type, error=error, ended_at=now))
            elif isinstance(each, Moved) and each.state is State.RUNNING:
                started.append(attempt(each.step.id, each.attempt, worker=each.worker, started_at=now))
        return [(self._new_attempt, launched), (_UPDATE_ATTEMPT, started), (_UPDATE_ATTEMPT, ended)]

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

    def duckdb_files(self) -> dict[str, DuckDBFile]:
        with self._database.transaction() as db:
            rows = db.execute(select(duckdb_files).where(*self._own_files()))
            return {row.connection: DuckDBFile(row.file_id, row.location) for row in rows}

    def remember_duckdb_file(self, connection: str, file: DuckDBFile) -> None:
        names = {
            "pipeline": self._run.pipeline.name,
            "environment": self._run.request.environment,
            "connection": connection,
        }
        with self._database.transaction() as db:
            db.execute(self._database.upsert(duckdb_files), names | asdict(file))

    def forget_duckdb_files(self) -> None:
        with self._database.transaction() as db:
            db.execute(delete(duckdb_files).where(*self._own_files()))

    def _own_files(self) -> tuple[ColumnElement[bool], ...]:
        run = self._run
        return duckdb_files.c.pipeline == run.pipeline.name, duckdb_files.c.environment == run.request.environment


def _state(move: Moved) -> dict[str, object]:
    staged = asdict(move.result.staged) if move.result and move.result.staged else None
    return {
        "state": move.state,
        "detail": _storable(move.detail),
        "rows": move.rows,
        "staged": staged,
        "code": move.code,
    }


def _log_line(decision: object) -> tuple[Step | None, str] | None:
    if isinstance(decision, Output):
        return decision.step, "\n".join(decision.lines)
    if isinstance(decision, Notice):
        return None, decision.text
    if isinstance(decision, Moved) and decision.state is State.FAILED:
        return decision.step, f"failed: {decision.detail}"
    if isinstance(decision, Moved) and decision.state is State.SLEEPING and decision.step.kind is not StepKind.POKE:
        return decision.step, decision.detail
    return None


def _storable(text: str) -> str:
    return text.replace("\0", "\\0")
