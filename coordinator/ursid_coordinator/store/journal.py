"""What a coordinator writes to the run store as it drives a run."""

import json
import math
import time
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import asdict
from functools import partial
from typing import Any

from ursid.messages import AttemptId, Failed, StagedFile, Step, StepKind
from ursid.runs import RunSpec
from ursid.windows import Window
from ursid_coordinator.commands import Launch, Moved, Settle
from ursid_coordinator.events import Described, Entered, Notice, Output
from ursid_coordinator.planning.plan import Done, Unfinished, Unfolded
from ursid_coordinator.states import AWAITS_THE_RUN, LEFT_OVER, State
from ursid_coordinator.store import summaries
from ursid_coordinator.store.claims import Claim
from ursid_coordinator.store.definitions import keep_definition
from ursid_coordinator.store.ledger import add_entries, note_columns
from ursid_coordinator.store.schema import attempts, logs, sql_samples, steps
from ursid_coordinator.store.sent_sql import SqlPacker
from ursid_coordinator.store.transactions import Transaction, Values, storable

_LINGER_SECONDS = 0.05
_NEWS = ("worker", "started_at", "outcome", "error", "ended_at", "sql")
_UPDATE_ATTEMPT = f"""
    UPDATE ursid_attempts SET {", ".join(f"{name} = coalesce(:{name}, {name})" for name in _NEWS)}
    WHERE run = :run AND epoch = :epoch AND step = :step AND number = :number"""
_MOVE_STEP = """
    UPDATE ursid_steps
    SET state = :state, detail = :detail, "rows" = :rows, staged = :staged, code = :code, settled_by = :settled_by
    WHERE run = :run AND id = :id"""
_IS_LEFT = f"run = :run AND state <> '{State.SUCCEEDED}'"


class Journal:
    def __init__(self, claim: Claim, run: RunSpec) -> None:
        self._claim, self._write, self._run, self._sql = claim, claim.write, run, SqlPacker(run.id)
        self._unwritten: list[tuple[object, float]] = []
        self._windows = summaries.OpenWindows() if run.request.is_backfill else None

    def begin(self, assets: Collection[str]) -> Unfinished:
        """Records what the epoch is to do, and finds what the earlier ones left."""
        run = self._run

        def look(db: Transaction) -> Unfinished:
            self._claim.touch(db, assets=json.dumps(list(assets)), definition=keep_definition(db, run))
            earliest = f'SELECT asset, min("window") FROM ursid_steps WHERE {_IS_LEFT} GROUP BY asset'
            return Unfinished(self._claim.cut_off, dict(db.rows(earliest, run=run.id)), self._setbacks(db))

        def set_aside(db: Transaction) -> list[str]:
            # They stay until their window unfolds. Without them, the steps that succeeded would pass for all there are.
            db.update(steps, {"state": State.WAITING, "detail": LEFT_OVER}, _IS_LEFT, run=run.id)
            return summaries.reopen_unsucceeded(db, run.id) if self._windows else []

        unfinished = self._write(look)
        windows = self._write(set_aside) if run.epoch > 1 else []
        # In parts, so that others can write in between.
        for at in range(0, len(windows), part := 4 * summaries.BATCH_WINDOWS):
            self._write(partial(summaries.sum_up, run=run.id, windows=windows[at : at + part]), may_be_lost=True)
        return unfinished

    def leave(self) -> None:
        """For a run that a later epoch is to go on with. What its steps last waited for no longer holds them."""
        idle = f"run = :run AND state IN ('{State.READY}', '{State.SLEEPING}')"
        self._write(lambda db: db.update(steps, {"detail": AWAITS_THE_RUN}, idle, run=self._run.id))

    def drop_left_overs(self) -> None:
        """For a run that has succeeded without their windows, which no longer needed anything."""

        def drop(db: Transaction) -> None:
            db.execute("DELETE FROM ursid_steps WHERE run = :run AND detail = :left", run=self._run.id, left=LEFT_OVER)
            summaries.revise_left_overs(db, self._run.id)

        self._write(drop)

    def _setbacks(self, db: Transaction) -> dict[str, list[str | None]]:
        query = """
            SELECT step, error FROM ursid_attempts
            WHERE run = :run AND epoch >= (SELECT asked_epoch FROM ursid_runs WHERE id = :run)
                AND outcome IN ('failed', 'lost')
            ORDER BY epoch, number"""
        found = defaultdict(list)
        for step, error in db.execute(query, run=self._run.id):
            found[step].append(error)
        return dict(found)

    def done_in(self, window: Window) -> dict[str, Done]:
        query = f"""
            SELECT id, asset, kind, staged, code FROM ursid_steps
            WHERE run = :run AND "window" = :window AND state = '{State.SUCCEEDED}'"""
        rows = self._write(lambda db: db.rows(query, run=self._run.id, window=window.key))
        loaded = {row.asset for row in rows if row.kind in (StepKind.LOAD, StepKind.SQL)}
        files = {row.id: json.loads(row.staged) for row in rows if row.staged and row.asset not in loaded}
        return {
            row.id: Done(StagedFile(**files[row.id]) if "key" in files.get(row.id, ()) else None, row.code)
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
        opened, ended = self._windows.observe(decisions) if self._windows else ([], [])

        def write(db: Transaction) -> None:
            # From this process's clock to the store's.
            shift = db.now - time.monotonic()
            self._write_steps(db, decisions)
            summaries.reopen(db, self._run.id, opened)
            summaries.sum_up(db, self._run.id, ended)
            self._write_attempts(db, [(each, at + shift) for each, at in timed], sql)
            db.upsert(sql_samples, *samples)
            db.upsert(logs, *(self._log_row(number, at + shift, step, text) for number, at, step, text in said))
            add_entries(db, ((each.table, each.entry) for each in decisions if isinstance(each, Entered)))
            note_columns(db, [each for each in decisions if isinstance(each, Described)])

        # Whatever else is forgotten is done again, and finds its receipt. A script must never run unrecorded.
        starts_script = any(isinstance(each, Launch) and not each.node.repeatable for each in decisions)
        self._write(write, may_be_lost=not starts_script)

    def _log_row(self, number: int, at: float, step: Step | None, text: str) -> Values:
        asset, window, id = (step.asset, step.window.key, step.id) if step else ("", "", "")
        line = {"run": self._run.id, "number": number, "at": at, "text": storable(text)}
        return line | {"asset": asset, "window": window, "step": id}

    def _write_steps(self, db: Transaction, decisions: Sequence[object]) -> None:
        run, new, moves = self._run, dict[str, tuple[Step, int]](), dict[str, Moved]()
        for each in decisions:
            if isinstance(each, Moved):
                moves[each.step.id] = each
            elif isinstance(each, Unfolded):
                new |= {step.id: (step, place) for place, step in enumerate(each.steps)}
                if run.epoch > 1:
                    left = f'DELETE FROM ursid_steps WHERE {_IS_LEFT} AND "window" = :window'
                    db.execute(left, run=run.id, window=each.window.key)
        rows = (
            self._state(moves.pop(id) if id in moves else Moved(step, State.WAITING, 0))
            | {"window": step.window.key, "asset": step.asset, "kind": step.kind, "place": place}
            for id, (step, place) in new.items()
        )
        db.upsert(steps, *rows)
        db.execute_for_each(_MOVE_STEP, list(map(self._state, moves.values())))

    def _state(self, move: Moved) -> dict[str, object]:
        staged, by = move.result and move.result.staged, move.settled_by
        return {
            "run": self._run.id,
            "id": move.step.id,
            "state": move.state,
            "detail": storable(move.detail),
            "rows": move.rows,
            "staged": json.dumps(asdict(staged)) if staged else None,
            "code": move.code,
            "settled_by": by and json.dumps([by.step, self._run.epoch, by.number]),
        }

    def _write_attempts(
        self, db: Transaction, decisions: Sequence[tuple[object, float]], sql: dict[AttemptId, bytes]
    ) -> None:
        run, launched, news = self._run, [], dict[tuple[str, int], dict[str, object]]()

        def attempt(step: str, number: int, **values: object) -> dict[str, object]:
            return {"run": run.id, "epoch": run.epoch, "step": step, "number": number, **values}

        def news_of(*id: Any) -> dict[str, object]:
            return news.get(id) or news.setdefault(id, dict.fromkeys(_NEWS) | attempt(*id))

        for at, (each, now) in enumerate(decisions):
            if isinstance(each, Launch):
                launched.append(attempt(each.step.id, each.number, queue=each.node.placement.queue, queued_at=now))
            elif isinstance(each, Settle):
                error = storable(each.outcome.error) if isinstance(each.outcome, Failed) else None
                outcome = (
                    "unavailable" if isinstance(each.outcome, Failed) and each.outcome.transient else each.outcome.type
                )
                id = each.outcome.attempt
                news_of(*id).update(outcome=outcome, error=error, ended_at=now, sql=sql.get(id))
            elif isinstance(each, Moved) and each.state is State.RUNNING:
                news_of(each.step.id, each.attempt).update(worker=each.worker, started_at=now)
            elif (
                isinstance(each, Moved) and each.state is State.CANCELLED and at and _fails(decisions[at - 1][0], each)
            ):
                # A worker reports a step that it was told to stop as a failure.
                news_of(each.step.id, each.attempt).update(outcome="cancelled")
        db.upsert(attempts, *launched)
        db.execute_for_each(_UPDATE_ATTEMPT, list(news.values()))


def _fails(decision: object, move: Moved) -> bool:
    """Whether it is the failure of the attempt that has led to the move."""
    outcome = decision.outcome if isinstance(decision, Settle) else None
    return isinstance(outcome, Failed) and outcome.attempt == AttemptId(move.step.id, move.attempt)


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
