"""The API's view into one run: its graph, steps, attempts and log."""

import asyncio
from collections.abc import AsyncIterator
from itertools import chain
from typing import Annotated

from fastapi import APIRouter, Header, Query
from fastapi.concurrency import run_in_threadpool
from fastapi.sse import EventSourceResponse, ServerSentEvent

from ursid.sent_sql import as_script
from ursid_coordinator.cells import partly_run
from ursid_coordinator.states import State
from ursid_coordinator.store import activity, summaries
from ursid_coordinator.store.definitions import spec_of
from ursid_coordinator.store.sent_sql import SqlReader
from ursid_coordinator.store.stored_runs import Status
from ursid_coordinator.web.backend import NotFound, TheBackend, TheRun
from ursid_coordinator.web.models import AssetNode, Attempt, AttemptDetail, Grid, LogEntry, Step, StepDetail, Timeline
from ursid_coordinator.web.pipelines import graph_of

_LETTERS: dict[str, str] = {state.value: state[0] for state in State} | {State.READY: "q", State.SLEEPING: "z"}
_NO_STEPS = summaries.Column({}, is_open=False)
_FOLLOW_SECONDS = 0.25

Limit = Annotated[int, Query(ge=1, le=20_000)]
Number = Annotated[int, Query(ge=0, lt=2**31)]

router = APIRouter(prefix="/runs/{id}", tags=["inside a run"])


@router.get("/graph")
def show_graph(run: TheRun, backend: TheBackend) -> list[AssetNode]:
    """The pipeline as the run read it. Empty until it has."""
    spec = spec_of(backend.store.database, run)
    return graph_of(spec.pipeline, set(run.assets)) if spec else []


@router.get("/decisions")
def list_decisions(run: TheRun, backend: TheBackend) -> list[str]:
    """What it builds and skips because of the ledger, and why. Empty for a run that does as it is told."""
    return activity.decisions_of(backend.store.database, run.id)


@router.get("/steps")
def list_steps(
    run: TheRun, backend: TheBackend, window: str = "", asset: str = "", state: State | None = None, limit: Limit = 5000
) -> list[Step]:
    """By window, each after those that it depends on."""
    found = backend.store.steps(run.id, limit=limit, window=window, asset=asset, state=state or "")
    return [Step.model_validate(each) for each in found]


@router.get("/step")
def show_step(run: TheRun, backend: TheBackend, step: Annotated[str, Query(min_length=1)]) -> StepDetail:
    if not (found := backend.store.steps(run.id, id=step)):
        raise NotFound(f"The run has no step `{step}`.")
    reader = SqlReader(backend.store.database, run.id)
    scripts = {(each.epoch, each.number): as_script(each.statements) for each in reader.of_attempts(step)}
    attempts = [
        AttemptDetail.model_validate(each).model_copy(update={"sql": scripts.get((each.epoch, each.number), "")})
        for each in activity.attempts_at(backend.store.database, run.id, step)
    ]
    sent = reader.of_step(found[0])
    return StepDetail.model_validate(
        {"step": found[0], "attempts": attempts, "sql": as_script(sent.statements) if sent else "", "sql_from": sent}
    )


@router.get("/timeline")
def show_timeline(run: TheRun, backend: TheBackend, limit: Limit = 2000) -> Timeline:
    attempts, total, now = activity.latest_attempts(backend.store.database, run.id, limit)
    return Timeline(now=now, total=total, attempts=[Attempt.model_validate(each) for each in attempts])


@router.get("/grid")
def show_grid(run: TheRun, backend: TheBackend, first: Number = 0) -> Grid:
    """Assets by windows."""
    windows = [each.key for each in run.request.all_windows()[first:]]
    with backend.store.database.transaction() as db:
        found = summaries.columns(db, run.id, windows[0]) if windows else {}
    spec = spec_of(backend.store.database, run)
    columns = [found.get(each, _NO_STEPS) for each in windows]
    cells = _rows_of_letters(columns, run.assets, partly_run(spec) if spec else set())
    # Windows unfold in order, so those before the first open one are whole.
    settled = next((at for at, each in enumerate(columns) if each.is_open), 0) if run.status is Status.RUNNING else 0
    return Grid(first=first, windows=windows, cells=cells, settled=first + settled)


def _rows_of_letters(columns: list[summaries.Column], assets: list[str], partial: set[str]) -> dict[str, str]:
    letters = {
        key: {
            asset: "p" if state == State.SUCCEEDED and asset in partial else _LETTERS[state]
            for state, names in column.assets.items()
            for asset in names
        }
        for key, column in {id(each): each for each in columns}.items()
    }
    assets = list(dict.fromkeys(chain(assets, *letters.values())))
    texts = {key: "".join([each.get(asset, ".") for asset in assets]) for key, each in letters.items()}
    by_window = "".join([texts[id(each)] for each in columns])
    return {asset: by_window[row :: len(assets)] for row, asset in enumerate(assets)}


@router.get("/logs")
def read_log(
    run: TheRun,
    backend: TheBackend,
    asset: str = "",
    window: str = "",
    step: str = "",
    after: Number = 0,
    limit: Limit = 500,
) -> list[LogEntry]:
    """What its assets printed, and its failures and retries. `after` is the `number` of an entry."""
    found = backend.store.log(run.id, after, limit, asset=asset, window=window, step=step)
    return [LogEntry.model_validate(each) for each in found]


@router.get("/logs/stream", response_class=EventSourceResponse)
async def stream_log(
    run: TheRun,
    backend: TheBackend,
    asset: str = "",
    window: str = "",
    step: str = "",
    after: Number = 0,
    last_event_id: Annotated[int, Header(ge=0, lt=2**31)] = 0,
) -> AsyncIterator[ServerSentEvent]:
    """The log as server-sent events, one for each entry, until the run has ended."""
    after = max(after, last_event_id)
    while True:
        # Asked first, so that a run which has just ended has its last lines read.
        more_will_come = (await run_in_threadpool(backend.store.find, run.id)).alive
        entries = await run_in_threadpool(read_log, run, backend, asset, window, step, after)
        for entry in entries:
            yield ServerSentEvent(data=entry, id=str(after := entry.number))
        if not entries and not more_will_come:
            return
        await asyncio.sleep(0 if entries else _FOLLOW_SECONDS)
