"""Looking at runs, and at what they did, from outside their coordinators."""

import json
import re
import sys
from collections.abc import Collection, Iterable
from dataclasses import fields
from typing import Any

from ursid.errors import UrsidError, did_you_mean
from ursid.runs import RunRequest
from ursid_coordinator.destinations import Destination
from ursid_coordinator.states import ENDED, State
from ursid_coordinator.store import summaries
from ursid_coordinator.store.actions import read_actions, record_action
from ursid_coordinator.store.database import Database
from ursid_coordinator.store.schema import attempts, runs, steps
from ursid_coordinator.store.stored_runs import (
    DRIVEN,
    UNFINISHED,
    LogEntry,
    Status,
    StoredRun,
    StoredStep,
    Trigger,
)
from ursid_coordinator.store.transactions import Transaction


def _among(values: Iterable[str]) -> str:
    return f"({', '.join(map(repr, map(str, values)))})"


# Conditions on a run, where `:now` is the store's time, and on a step.
IS_UNFINISHED = f"status IN {_among(UNFINISHED)}"
IS_ALIVE = f"(status IN {_among(DRIVEN)} AND heartbeat_at + lease_seconds > :now)"
HAS_ENDED = f"state IN {_among(sorted(ENDED))}"


def _has_status(status: Status) -> str:
    if status is Status.SUCCEEDED:
        # Nearly all have, so this keeps SQLite from going by the index of statuses.
        return f"status NOT IN {_among(each for each in Status if each is not status)}"
    if status is Status.PAUSED:
        return f"({IS_UNFINISHED} AND is_paused)"
    if status is Status.ABANDONED:
        return f"(status IN {_among(DRIVEN)} AND NOT {IS_ALIVE} AND NOT is_paused)"
    if status in UNFINISHED:
        return f"(status = '{status}' AND {IS_ALIVE if status in DRIVEN else 'true'} AND NOT is_paused)"
    return f"status = '{status}'"


class RunStore:
    def __init__(self, database: Database) -> None:
        self.database = database

    def _where(
        self,
        *conditions: str,
        limit: int | None = None,
        offset: int = 0,
        pipelines: Iterable[str] | None = None,
        **values: object,
    ) -> list[StoredRun]:
        """The newest first. Pipelines are asked for one by one, since only then does an index give that order."""
        parts = [{}] if pipelines is None else [{"pipeline": each} for each in set(pipelines)]
        where = " AND ".join([*conditions, "true" if pipelines is None else "pipeline = :pipeline"])
        left_to_skip = offset if len(parts) > 1 else 0
        page = f"{at_most(limit and limit + left_to_skip)} OFFSET {offset - left_to_skip:d}"
        # Asked for an order, SQLite would rather walk through all runs in that order than sort a few.
        order = f"ORDER BY begun_at DESC, id DESC {page}" if limit or offset else ""
        query = f"SELECT * FROM ursid_runs WHERE {where} {order}"
        with self.database.transaction() as db:
            rows = [row for part in parts for row in db.rows(query, now=db.now, **part, **values)]
        rows.sort(key=lambda row: (row.begun_at, row.id), reverse=True)
        return [_stored(row, db.now) for row in rows[left_to_skip:][:limit]]

    def latest(
        self,
        limit: int | None = None,
        *,
        offset: int = 0,
        pipelines: Iterable[str] | None = None,
        pipeline_file: str = "",
        environment: str = "",
        variant: str = "",
        statuses: Collection[Status] = (),
        backfills: bool | None = None,
        scheduled: bool | None = None,
        begun_after: float | None = None,
    ) -> list[StoredRun]:
        """The newest first. Each argument that is given narrows them down."""
        equal = {"pipeline_file": pipeline_file, "environment": environment}
        conditions = _matching(equal)
        if variant:
            conditions.append(f"{self.database.json_text('request', 'variant')} = :variant")
            equal["variant"] = variant
        if statuses:
            conditions.append(f"({' OR '.join(map(_has_status, statuses))})")
        if backfills is not None:
            conditions.append("is_backfill" if backfills else "NOT is_backfill")
        if scheduled is not None:
            conditions.append(f""""trigger" {"=" if scheduled else "<>"} '{Trigger.SCHEDULE}'""")
        if begun_after is not None:
            conditions.append("begun_at > :after")
        return self._where(*conditions, limit=limit, offset=offset, pipelines=pipelines, after=begun_after, **equal)

    def unfinished(self) -> list[StoredRun]:
        """The newest first, with those that are abandoned."""
        return self._where(IS_UNFINISHED)

    def due_for_notification(self) -> list[StoredRun]:
        return self._where("notify_at <= :now")

    def get(self, id: str) -> StoredRun | None:
        return next(iter(self._where("id = :id", id=id)), None)

    def find(self, given: str) -> StoredRun:
        """By its id, or by a part of it that no other has."""
        part = f"%{re.sub('([%_/])', lambda found: '/' + found[1], given)}%"
        alike = "id IN (SELECT id FROM ursid_runs WHERE id LIKE :part ESCAPE '/' LIMIT 2)"
        found = self._where("id = :id", id=given) or self._where(alike, part=part)
        if len(found) == 1:
            return found[0]
        if found:
            raise UrsidError(f"Several runs have `{given}` in their id.", "Give more of it.")
        remedy = did_you_mean(given, (each.id for each in self.latest(100)), "`ursid runs` lists them.")
        raise UrsidError(f"There is no run `{given}`.", remedy)

    def steps(self, run: str, *, unsucceeded: bool = False, limit: int | None = None, **equal: str) -> list[StoredStep]:
        """`equal` narrows them down by `id`, `window`, `asset` or `state`."""
        mine = "FROM ursid_attempts WHERE run = steps.run AND step = steps.id"
        last = f"{mine} ORDER BY epoch DESC, number DESC LIMIT 1"
        conditions = ["run = :run", *_matching(equal), *([f"state <> '{State.SUCCEEDED}'"] if unsucceeded else [])]
        states = [equal["state"]] if equal.get("state") else set(State) - {State.SUCCEEDED} if unsucceeded else []
        with self.database.transaction() as db:
            windows = summaries.windows_with(db, run, states) if states and not equal.get("window") else None
            conditions += [] if windows is None else ['"window" IN :windows']
            query = f"""
                SELECT id, "window", asset, kind, state, detail, "rows", (SELECT count(*) {mine}),
                    (SELECT worker {last}), (SELECT coalesce(ended_at, :now) - started_at {last})
                FROM ursid_steps AS steps WHERE {" AND ".join(conditions)} ORDER BY "window", place {at_most(limit)}"""
            rows = db.execute(query, run=run, now=db.now, windows=windows, **equal)
            return [
                StoredStep(id, window, asset, kind, State(state), *rest)
                for id, window, asset, kind, state, *rest in rows
            ]

    def step_counts(self, run: str) -> dict[State, int]:
        with self.database.transaction() as db:
            return summaries.state_counts(db, run)

    def log(self, run: str, after: int = 0, limit: int = 500, **equal: str) -> list[LogEntry]:
        """`equal` narrows it down by `asset`, `window` or `step`."""
        conditions = " AND ".join(["run = :run", "number > :after", *_matching(equal)])
        query = f'SELECT number, at, asset, "window", step, text FROM ursid_logs WHERE {conditions} ORDER BY number'
        with self.database.transaction() as db:
            return [LogEntry(*row) for row in db.execute(f"{query} {at_most(limit)}", run=run, after=after, **equal)]

    def last_notice(self, run: str) -> str:
        """The last thing that was said of the run as a whole."""
        query = "SELECT text FROM ursid_logs WHERE run = :run AND asset = '' ORDER BY number DESC LIMIT 1"
        with self.database.transaction() as db:
            return db.value(query, run=run) or ""

    def cancel(self, run: str, by: str) -> None:
        """Asks the run's coordinator to stop. A run that has none is cancelled on the spot."""
        unfinished = f"id = :run AND {IS_UNFINISHED}"
        with self.database.transaction(exclusive=True) as db:
            request_cancellation(db, run, by)
            ended = {"status": Status.CANCELLED, "ended_at": db.now}
            if db.update(runs, ended, f"{unfinished} AND NOT {IS_ALIVE}", run=run, now=db.now):
                cancelled = {"state": State.CANCELLED, "detail": "cancelled"}
                db.update(steps, cancelled, f"run = :run AND NOT {HAS_ENDED}", run=run)
                summaries.revise_left_overs(db, run)

    def set_paused(self, run: StoredRun, by: str, reason: str = "", *, is_paused: bool) -> bool:
        """False if that changes nothing. Its coordinator lets running steps end, and then lets go of its tables."""
        if not run.request.is_backfill:
            raise UrsidError(f"{run.id} is no backfill, so it has no pause.", "Cancel it, and continue it later.")
        if run.status is Status.PAUSED and run.has_been_taken_up and not is_paused:
            run.refuse_if_too_old()
        changes = f"id = :run AND {IS_UNFINISHED} AND NOT cancel_requested AND is_paused <> :wanted"
        with self.database.transaction(exclusive=True) as db:
            if is_changed := db.update(runs, {"is_paused": is_paused}, changes, run=run.id, wanted=is_paused):
                record_action(db, run.id, "paused" if is_paused else "resumed", by, reason)
            return bool(is_changed)

    def postpone_notification(self, run: StoredRun, seconds: float | None) -> bool:
        """With None, it is done with. False if another server has been quicker, or the run has been continued."""
        due = f"id = :id AND epoch = :epoch AND notify_at {'IS NOT NULL' if seconds is None else '<= :now'}"
        with self.database.transaction() as db:
            later = {"notify_at": None if seconds is None else db.now + seconds}
            return bool(db.update(runs, later, due, id=run.id, epoch=run.epoch, now=db.now))

    def delete_logs(self, before: float) -> int:
        """The SQL that the runs sent goes with them."""
        is_old = f"SELECT 1 FROM ursid_runs WHERE id = found.run AND heartbeat_at < :before AND NOT {IS_ALIVE}"

        def old_in(table: str) -> list[str]:
            """It leaps from run to run along the table's key. Most old runs have had theirs deleted long ago."""
            query = f"""
                WITH RECURSIVE found(run) AS (
                    SELECT min(run) FROM {table} UNION ALL
                    SELECT (SELECT min(run) FROM {table} WHERE run > found.run) FROM found WHERE run IS NOT NULL)
                SELECT run FROM found WHERE ({is_old}) = 1"""
            return db.column(query, before=before, now=db.now)

        with self.database.transaction() as db:
            with_sql, with_logs = old_in("ursid_sql_samples"), old_in("ursid_logs")
            db.update(attempts, {"sql": None}, "run IN :runs", runs=with_sql)
            db.execute("DELETE FROM ursid_sql_samples WHERE run IN :runs", runs=with_sql)
            return db.change("DELETE FROM ursid_logs WHERE run IN :runs", runs=with_logs)


def request_cancellation(db: Transaction, run: str, by: str) -> None:
    """Without `by`, nobody asked for it."""
    first = f"id = :run AND {IS_UNFINISHED} AND NOT cancel_requested"
    if db.update(runs, {"cancel_requested": True, "is_paused": False}, first, run=run) and by:
        record_action(db, run, "cancelled", by)


def at_most(limit: int | None) -> str:
    """SQLite and Postgres have no common way to say that there is none."""
    return f"LIMIT {sys.maxsize if limit is None else limit:d}"


def _matching(equal: dict[str, str]) -> list[str]:
    return [f'"{name}" = :{name}' for name, value in equal.items() if value]


def _stored(row: Any, now: float) -> StoredRun:
    is_silent = row.status in DRIVEN and row.heartbeat_at + row.lease_seconds <= now
    is_paused = row.is_paused and row.status in UNFINISHED
    read = {
        "status": Status.PAUSED if is_paused else Status.ABANDONED if is_silent else Status(row.status),
        "is_driven": row.status in DRIVEN and not is_silent,
        "actions": read_actions(row.actions),
        "trigger": Trigger(row.trigger),
        "destination": row.destination and Destination.from_stored(json.loads(row.destination)),
        "request": RunRequest.model_validate(json.loads(row.request)),
        "assets": json.loads(row.assets),
        "is_served": bool(row.is_served),
        "cancel_requested": bool(row.cancel_requested),
        "seen_at": row.ended_at or row.heartbeat_at,
    }
    values = {**row._asdict(), **read}
    return StoredRun(**{each.name: values[each.name] for each in fields(StoredRun)})
