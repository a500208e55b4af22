"""What a coordinator writes to the run store as it drives a run."""

import math
import time
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import asdict
from typing import Any

from sqlalchemy import Connection, bindparam, delete, func, select, update

from ursid.messages import AttemptId, Failed, StagedFile, Step, StepKind
from ursid.runs import RunSpec
from ursid.windows import Window
from ursid_coordinator.commands import Launch, Moved, Settle
from ursid_coordinator.events import Entered, Notice, Output
from ursid_coordinator.planning.plan import Done, Unfinished, Unfolded
from ursid_coordinator.states import LEFT_OVER, State
from ursid_coordinator.store.claims import Claim
from ursid_coordinator.store.definitions import keep_definition
from ursid_coordinator.store.ledger import add_entries
from ursid_coordinator.store.schema import attempts, logs, runs, sql_samples, steps
from ursid_coordinator.store.sent_sql import SqlPacker

Rows = list[dict[str, Any]]

_LINGER_SECONDS = 0.05
_UPDATE_ATTEMPT = update(attempts).where(
    *(attempts.c[name] == bindparam(f"the_{name}") for name in ("run", "epoch", "step", "number"))
)
_UPDATE_STEP = update(steps).where(steps.c.run == bindparam("the_run"), steps.c.id == bindparam("the_id"))
_DROP_LEFT_OVER = delete(steps).where(
    steps.c.run == bindparam("the_run"), steps.c.window == bindparam("the_window"), steps.c.state != State.SUCCEEDED
)


class Journal:
    def __init__(self, claim: Claim, run: RunSpec) -> None:
        self._claim, self._write, self._database, self._run = claim, claim.write, claim.database, run
        self._new_attempt, self._new_log = self._database.upsert(attempts), self._database.upsert(logs)
        self._new_step = self._database.upsert(steps)
        self._sql, self._new_sample = SqlPacker(run.id), self._database.upsert(sql_samples)
        self._unwritten: list[tuple[object, float]] = []

    def begin(self, assets: Collection[str]) -> Unfinished:
        """Records what the epoch is to do, and finds what the earlier ones left."""
        run = self._run
        left = (steps.c.run == run.id, steps.c.state != State.SUCCEEDED)

        def look(db: Connection, _: float) -> Unfinished:
            self._claim.touch(db, assets=list(assets), definition=keep_definition(self._database, db, run))
            earliest = db.execute(select(steps.c.asset, func.min(steps.c.window)).where(*left).group_by(steps.c.asset))
            return Unfinished(self._claim.cut_off, dict(earliest.all()), self._setbacks(db))

        unfinished = self._write(look)
        if unfinished.since:
            # They stay until their window unfolds. Without them, the steps that succeeded would pass for all there are.
            reset = update(steps).where(*left).values(state=State.WAITING, detail=LEFT_OVER)
            self._write(lambda db, _: db.execute(reset))
        return unfinished

    def drop_left_overs(self) -> None:
        """For a run that has succeeded without their windows, which no longer needed anything."""
        left = delete(steps).where(steps.c.run == self._run.id, steps.c.detail == LEFT_OVER)
        self._write(lambda db, _: db.execute(left))

    def _setbacks(self, db: Connection) -> dict[str, list[str | None]]:
        asked = select(runs.c.asked_epoch).where(runs.c.id == self._run.id).scalar_subquery()
        counted = (
            attempts.c.run == self._run.id,
            attempts.c.epoch >= asked,
            attempts.c.outcome.in_(["failed", "lost"]),
        )
        found = defaultdict(list)
        for step, error in db.execute(
            select(*attempts.c["step", "error"]).where(*counted).order_by(*attempts.c["epoch", "number"])
        ):
            found[step].append(error)
        return dict(found)

    def done_in(self, window: Window) -> dict[str, Done]:
        query = select(*steps.c["id", "asset", "kind", "staged", "code"]).where(
            steps.c.run == self._run.id, steps.c.window == window.key, steps.c.state == State.SUCCEEDED
        )
        rows = self._write(lambda db, _: db.execute(query).all())
        loaded = {row.asset for row in rows if row.kind in (StepKind.LOAD, StepKind.SQL)}
        return {
            row.id: Done(
                StagedFile(**row.staged) if "key" in (row.staged or ()) and row.asset not in loaded else None, row.code
            )
            for row in rows
        }

    def record(self, decisions: Sequence[object]) -> None:
        """Launches, outcomes and notices are written at once. All else can wait a moment, to go with the next."""
        now = time.monotonic()
        self._unwritten += [(each, now) for each in decisions]
        if now >= self.due or any(isinstance(each, Launch | Settle | Notice) for each in decisions):
            self.flush()

    @property
    def due(self) -> float:
        """When `record` must next be called."""
        return self._unwritten[0][1] + _LINGER_SECONDS if self._unwritten else math.inf

    def flush(self) -> None:
        if not self._unwritten:
            return
        timed, self._unwritten = self._unwritten, []
        decisions = [each for each, _ in timed]
        said = [(next(self._claim.log_numbers), at, *line) for each, at in timed if (line := _log_line(each))]
        sql, samples = self._sql.pack(each.outcome for each in decisions if isinstance(each, Settle))

        def write(db: Connection, now: float) -> None:
            # From this process's clock to the store's.
            shift = now - time.monotonic()
            entries = [
                {"run": self._run.id, "number": number, "at": at + shift, "text": _storable(text)}
                | {
                    "asset": step.asset if step else "",
                    "window": step.window.key if step else "",
                    "step": step.id if step else "",
                }
                for number, at, step, text in said
            ]
            for statement, rows in (
                *self._step_writes(decisions),
                *self._attempt_writes([(each, at + shift) for each, at in timed], sql),
                (self._new_sample, samples),
                (self._new_log, entries),
            ):
                if rows:
                    db.execute(statement, rows)
            add_entries(db, ((each.table, each.entry) for each in decisions if isinstance(each, Entered)))

        # Whatever else is forgotten is done again, and finds its receipt. A script must never run unrecorded.
        starts_script = any(isinstance(each, Launch) and not each.node.repeatable for each in decisions)
        self._write(write, may_be_lost=not starts_script)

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
                        **_state(Moved(step, State.WAITING, 0), self._run.epoch),
                    }
            elif isinstance(each, Moved) and each.step.id in new:
                new[each.step.id] |= _state(each, self._run.epoch)
            elif isinstance(each, Moved):
                moved[each.step.id] = {"the_run": self._run.id, "the_id": each.step.id, **_state(each, self._run.epoch)}
        unfolded = [each.window.key for each in decisions if isinstance(each, Unfolded) and self._run.epoch > 1]
        left_over = [{"the_run": self._run.id, "the_window": key} for key in unfolded]
        return [
            (_DROP_LEFT_OVER, left_over),
            (self._new_step, list(new.values())),
            (_UPDATE_STEP, list(moved.values())),
        ]

    def _attempt_writes(
        self, decisions: Sequence[tuple[object, float]], sql: dict[AttemptId, bytes]
    ) -> list[tuple[Any, Rows]]:
        run, launched, started, ended = self._run, [], [], []

        def attempt(step: str, number: int, **values: object) -> dict[str, object]:
            return {"the_run": run.id, "the_epoch": run.epoch, "the_step": step, "the_number": number, **values}

        for each, now in decisions:
            if isinstance(each, Launch):
                launched.append(
                    {"run": run.id, "epoch": run.epoch, "step": each.step.id, "number": each.number}
                    | {"queue": each.node.placement.queue, "queued_at": now}
                )
            elif isinstance(each, Settle):
                error = _storable(each.outcome.error) if isinstance(each.outcome, Failed) else None
                outcome = (
                    "unavailable" if isinstance(each.outcome, Failed) and each.outcome.transient else each.outcome.type
                )
                id = each.outcome.attempt
                ended.append(attempt(*id, outcome=outcome, error=error, ended_at=now, sql=sql.get(id)))
            elif isinstance(each, Moved) and each.state is State.RUNNING:
                started.append(attempt(each.step.id, each.attempt, worker=each.worker, started_at=now))
        return [(self._new_attempt, launched), (_UPDATE_ATTEMPT, started), (_UPDATE_ATTEMPT, ended)]


def _state(move: Moved, epoch: int) -> dict[str, object]:
    staged = asdict(move.result.staged) if move.result and move.result.staged else None
    return {
        "state": move.state,
        "detail": _storable(move.detail),
        "rows": move.rows,
        "staged": staged,
        "code": move.code,
        "settled_by": move.settled_by and [move.settled_by.step, epoch, move.settled_by.number],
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
