"""What the run store can tell of work at large: attempts over time, steps by window, and what waits."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from typing import Any

from ursid_coordinator.planning.agenda import is_of_an_account
from ursid_coordinator.states import OUT_OF_REACH, State
from ursid_coordinator.store.database import Database
from ursid_coordinator.store.pauses import Pauses, Scope
from ursid_coordinator.store.runs import IS_ALIVE, RunStore, at_most
from ursid_coordinator.store.series import unmet_run
from ursid_coordinator.store.servers import live_offers
from ursid_coordinator.store.stored_runs import Status, StoredRun

_STEPS_ASKED = 200
_AND_STEP = "AS attempts LEFT JOIN ursid_steps AS steps ON steps.run = attempts.run AND steps.id = step"
_WITH_STEP = f"ursid_attempts {_AND_STEP}"


def notice_of(store: RunStore, run: StoredRun, counts: Mapping[State, int]) -> str:
    """Why the run as a whole waits, or why it could not start."""
    if run.status is Status.PAUSED:
        going = "Its running steps are ending. " if run.is_driven and State.RUNNING in counts else ""
        return f"{going}`ursid resume {run.id}` goes on with it."
    if run.status is Status.QUEUED and run.is_unbegun_tick and (pause := Pauses(store.database).over(run.scope)):
        return f"Waiting, since {pause.scope} is {pause}"
    if run.status is Status.QUEUED and (unmet := unmet_run(store, run, ())) and (other := store.get(unmet[0])):
        return f"Waiting for {other.id}, which comes first and is {other.halt or other.status}".rstrip(".") + "."
    if run.status is Status.QUEUED and live_offers(store.database, run.pipeline):
        return "Waiting for the server, which takes a pipeline's runs in their order."
    if run.status is Status.QUEUED:
        return "Waiting for a server that has this pipeline. Start one with `ursid serve`."
    is_stuck = (
        run.status is Status.RUNNING and State.RUNNING not in counts and counts.keys() & {State.QUEUED, State.READY}
    )
    never_ran = (
        run.status in (Status.FAILED, Status.CANCELLED) and State.CANCELLED not in counts and State.FAILED not in counts
    )
    if is_stuck and State.QUEUED in counts:
        # The last notice may be of a lack that has been mended since, so the steps have the word.
        details = (each.detail for each in store.steps(run.id, state=State.QUEUED, limit=_STEPS_ASKED))
        lack = next((each.removeprefix(OUT_OF_REACH).strip() for each in details if each.startswith(OUT_OF_REACH)), "")
        return lack and f"{lack[0].upper()}{lack[1:]} Waiting."
    return store.last_notice(run.id) if is_stuck or never_ran or run.status is Status.WAITING else ""


def attempts_at(database: Database, run: str, step: str) -> list[Any]:
    own = "SELECT * FROM ursid_attempts WHERE run = :run AND step = :step"
    return _attempts(database, own, "queued_at", None, run=run, step=step)


def latest_attempts(database: Database, run: str, limit: int) -> tuple[list[Any], int, float]:
    """Those that have begun, how many have, and the time."""
    own = "FROM ursid_attempts WHERE run = :run AND started_at IS NOT NULL"
    # The index goes by their ends. One that ended before any of these began cannot be among the last to begin.
    last_to_end = f"SELECT started_at {own} AND ended_at IS NOT NULL ORDER BY ended_at DESC {at_most(limit)}"
    with database.transaction() as db:
        total, starts = db.value(f"SELECT count(*) {own}", run=run), db.column(last_to_end, run=run)
    recent = f"SELECT * {own} AND ended_at >= :since UNION ALL SELECT * {own} AND ended_at IS NULL"
    since = min(starts) if len(starts) == limit else 0
    return _attempts(database, recent, "started_at", limit, run=run, since=since), total, db.now


def _attempts(database: Database, among: str, order: str, limit: int | None, **values: object) -> list[Any]:
    last_first = f"ORDER BY {order} DESC, number DESC"
    chosen = f"SELECT * FROM ({among}) AS among {last_first} {at_most(limit)}"
    query = f"""
        SELECT step, epoch, number, queue, worker, outcome, error, queued_at, started_at, ended_at,
            coalesce(asset, '') AS asset, coalesce(kind, '') AS kind, coalesce("window", '') AS "window"
        FROM ({chosen}) {_AND_STEP} {last_first}"""
    with database.transaction() as db:
        return db.rows(query, **values)[::-1]


def in_flight(database: Database) -> tuple[Counter[str], Counter[str]]:
    """How many attempts wait in each queue, and how many each worker has."""
    waiting, held = Counter[str](), Counter[str]()
    query = f"""
        SELECT queue, worker, count(*) FROM ursid_attempts
        WHERE run IN (SELECT id FROM ursid_runs WHERE {IS_ALIVE}) AND ended_at IS NULL GROUP BY queue, worker"""
    with database.transaction() as db:
        for queue, worker, count in db.execute(query, now=db.now):
            (held if worker else waiting)[worker or queue] += count
    return waiting, held


def attempts_ended(database: Database, after: float, until: float) -> Iterator[tuple[str, str, str, str, float | None]]:
    """The pipeline, environment, kind of step, outcome and seconds of each."""
    query = f"""
        SELECT pipeline, environment, coalesce(kind, ''), outcome, attempts.ended_at - started_at
        FROM {_WITH_STEP} JOIN ursid_runs AS runs ON runs.id = attempts.run
        WHERE attempts.run IN (SELECT id FROM ursid_runs WHERE heartbeat_at > :after)
            AND attempts.ended_at > :after AND attempts.ended_at <= :until"""
    with database.transaction() as db:
        yield from db.execute(query, after=after, until=until)


def running_steps(database: Database, run_ids: Collection[str]) -> list[tuple[str, str, str]]:
    """The run, asset and window of each that a worker has."""
    query = f"""
        SELECT steps.run, asset, "window" FROM {_WITH_STEP}
        WHERE attempts.run IN :runs AND started_at IS NOT NULL AND ended_at IS NULL AND state = '{State.RUNNING}'"""
    with database.transaction() as db:
        return list(db.execute(query, runs=run_ids))


def decisions_of(database: Database, run: str) -> list[str]:
    """What it said that it would build and skip, when it last went by the ledger."""
    query = "SELECT number, text FROM ursid_logs WHERE run = :run AND asset = '' ORDER BY number"
    found, last = list[str](), 0
    with database.transaction() as db:
        for number, text in db.execute(query, run=run):
            if is_of_an_account(text):
                found, last = [*found, text] if number == last + 1 else [text], number
    return found


def scopes_on_record(database: Database) -> set[Scope]:
    """Each pipeline that has run, is served or is paused."""
    with database.transaction() as db:
        scheduled = db.rows("SELECT DISTINCT pipeline, variant, environment FROM ursid_ticks")
        others = db.rows("SELECT DISTINCT pipeline, '' AS variant, environment FROM ursid_runs")
    served = {Scope(each.pipeline, "", each.environment) for each in live_offers(database)}
    return {*(Scope(*row) for row in (*scheduled, *others)), *served, *(each.scope for each in Pauses(database).all())}
