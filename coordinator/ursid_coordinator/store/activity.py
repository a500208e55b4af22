"""What the run store can tell of work at large: attempts over time, steps by window, and what waits."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Row, case, func, select

from ursid.messages import StepKind
from ursid_coordinator.planning.agenda import is_of_an_account
from ursid_coordinator.states import ENDED, LEFT_OVER, MOST_TELLING_FIRST, State
from ursid_coordinator.store.database import Database
from ursid_coordinator.store.runs import RunStore, Status, StoredRun, is_alive
from ursid_coordinator.store.schema import attempts, logs, runs, steps
from ursid_coordinator.store.servers import live_offers

_WITH_STEP = attempts.outerjoin(steps, (steps.c.run == attempts.c.run) & (steps.c.id == attempts.c.step))


def notice_of(store: RunStore, run: StoredRun, counts: Mapping[State, int]) -> str:
    """Why the run as a whole waits, or why it could not start."""
    if run.status is Status.QUEUED and live_offers(store.database, run.pipeline):
        return "Waiting for the server, which takes a pipeline's runs in their order."
    if run.status is Status.QUEUED:
        return "Waiting for a server that has this pipeline. Start one with `ursid serve`."
    is_stuck = run.status is Status.RUNNING and State.QUEUED in counts and State.RUNNING not in counts
    never_ran = (
        run.status in (Status.FAILED, Status.CANCELLED) and State.CANCELLED not in counts and State.FAILED not in counts
    )
    return store.last_notice(run.id) if is_stuck or never_ran or run.status is Status.WAITING else ""


def attempts_at(database: Database, run: str, step: str) -> Sequence[Row[Any]]:
    return _attempts(database, run, attempts.c.step == step, attempts.c.queued_at, None)


def latest_attempts(database: Database, run: str, limit: int) -> tuple[Sequence[Row[Any]], int, float]:
    """Those that have begun, how many have, and the time."""
    begun = attempts.c.started_at.is_not(None)
    with database.transaction() as db:
        total, now = db.scalar(select(func.count()).where(attempts.c.run == run, begun)), database.now(db)
    return _attempts(database, run, begun, attempts.c.started_at, limit), total or 0, now


def _attempts(
    database: Database, run: str, which: ColumnElement[bool], order: ColumnElement[Any], limit: int | None
) -> Sequence[Row[Any]]:
    named = (func.coalesce(column, "").label(column.name) for column in steps.c["asset", "kind", "window"])
    own = (column for column in attempts.c if column is not attempts.c.sql)
    query = select(*own, *named).select_from(_WITH_STEP).where(attempts.c.run == run, which)
    with database.transaction() as db:
        return db.execute(query.order_by(order.desc(), attempts.c.number.desc()).limit(limit)).all()[::-1]


class Cell(NamedTuple):
    window: str
    asset: str
    # The one that stands for its steps.
    state: State
    # Whether this epoch has got to it, and has not ended all of its steps.
    is_open: bool


def cells(database: Database, run: str, first_window: str) -> Iterator[Cell]:
    def in_any_step(condition: ColumnElement[bool]) -> ColumnElement[int]:
        return func.max(case((condition, 1), else_=0))

    rank = func.min(case({state.value: rank for rank, state in enumerate(MOST_TELLING_FIRST)}, value=steps.c.state))
    is_open = in_any_step(steps.c.state.not_in(list(ENDED)) & (steps.c.detail != LEFT_OVER))
    has_staged = in_any_step((steps.c.kind == StepKind.EXTRACT) & (steps.c.staged.is_not(None)))
    has_write = in_any_step(steps.c.kind.in_([StepKind.LOAD, StepKind.SQL]))
    query = select(steps.c.window, steps.c.asset, rank, is_open, has_staged > has_write).where(
        steps.c.run == run, steps.c.window >= first_window
    )
    with database.transaction() as db:
        for window, asset, first, unended, is_unloaded in db.execute(query.group_by(steps.c.window, steps.c.asset)):
            # New code can leave a window without the load that an earlier epoch extracted for.
            if not (is_unloaded and MOST_TELLING_FIRST[first] is State.SUCCEEDED):
                yield Cell(window, asset, MOST_TELLING_FIRST[first], bool(unended))


def in_flight(database: Database) -> tuple[Counter[str], Counter[str]]:
    """How many attempts wait in each queue, and how many each worker has."""
    waiting, held = Counter[str](), Counter[str]()
    with database.transaction() as db:
        live = attempts.c.run.in_(select(runs.c.id).where(is_alive(database.now(db))))
        query = select(attempts.c.queue, attempts.c.worker, func.count()).where(live, attempts.c.ended_at.is_(None))
        for queue, worker, count in db.execute(query.group_by(attempts.c.queue, attempts.c.worker)):
            (held if worker else waiting)[worker or queue] += count
    return waiting, held


def attempts_ended(database: Database, after: float, until: float) -> Iterator[tuple[str, str, str, float | None]]:
    """The pipeline, kind of step, outcome and seconds of each."""
    seconds = attempts.c.ended_at - attempts.c.started_at
    query = select(runs.c.pipeline, func.coalesce(steps.c.kind, ""), attempts.c.outcome, seconds)
    query = query.select_from(_WITH_STEP.join(runs, runs.c.id == attempts.c.run))
    lately = attempts.c.run.in_(select(runs.c.id).where(runs.c.heartbeat_at > after).correlate(None))
    with database.transaction() as db:
        yield from db.execute(query.where(lately, attempts.c.ended_at > after, attempts.c.ended_at <= until))


def running_steps(database: Database, run_ids: Collection[str]) -> list[tuple[str, str, str]]:
    """The run, asset and window of each that a worker has."""
    held = attempts.c.run.in_(run_ids), attempts.c.started_at.is_not(None), attempts.c.ended_at.is_(None)
    query = select(*steps.c["run", "asset", "window"]).select_from(_WITH_STEP)
    with database.transaction() as db:
        rows = db.execute(query.where(*held, steps.c.state == State.RUNNING)) if run_ids else ()
        return [(run, asset, window) for run, asset, window in rows]


def decisions_of(database: Database, run: str) -> list[str]:
    """What it said that it would build and skip, when it last went by the ledger."""
    query = select(logs.c.number, logs.c.text).where(logs.c.run == run, logs.c.asset == "").order_by(logs.c.number)
    found, last = list[str](), 0
    with database.transaction() as db:
        for number, text in db.execute(query):
            if is_of_an_account(text):
                found, last = [*found, text] if number == last + 1 else [text], number
    return found
