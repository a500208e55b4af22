"""The API's runs: listing, starting, cancelling and continuing them."""

import json
from typing import Annotated

from fastapi import APIRouter, Query

from ursid.errors import ProjectError, errors_in
from ursid.project.selection import Selection
from ursid.requesting import new_backfill, new_request
from ursid.runs import RunRequest
from ursid_coordinator.deciding.situation import Occasion
from ursid_coordinator.opening import foresee, with_its_history
from ursid_coordinator.planning.preflight import checked_plan
from ursid_coordinator.serving.served_pipelines import ELSEWHERE, ServedPipeline, is_meant_for, served_pipeline_of
from ursid_coordinator.store.activity import notice_of
from ursid_coordinator.store.epochs import epochs_of
from ursid_coordinator.store.queueing import QueuedRun
from ursid_coordinator.store.runs import Status, StoredRun, Trigger
from ursid_coordinator.web.backend import Backend, Conflict, TheBackend, TheRun
from ursid_coordinator.web.models import NewRun, Run, RunDetail

_STOPPED_SHORT = (Status.FAILED, Status.CANCELLED, Status.ABANDONED)
_PASSED_ON = {"needed", "again", "full_refresh", "apply_interval_modifiers", "sensor_mode", "one_worker", "retries"}

router = APIRouter(prefix="/runs", tags=["runs"])


@router.get("")
def list_runs(
    backend: TheBackend,
    pipeline: str = "",
    status: Status | None = None,
    limit: Annotated[int, Query(ge=1, le=1000)] = 50,
    offset: Annotated[int, Query(ge=0, le=10**9)] = 0,
) -> list[Run]:
    """The newest first, whoever started them."""
    pipelines, statuses = [pipeline] if pipeline else None, [status] if status else []
    return [Run.of(each) for each in backend.store.latest(limit, offset=offset, pipelines=pipelines, statuses=statuses)]


@router.post("", status_code=201)
def start_run(asked: NewRun, backend: TheBackend) -> RunDetail:
    """Checks the request and the pipeline, and queues the run."""
    served = backend.pipeline(asked.pipeline)
    if not served.settings:
        raise ProjectError(errors_in(served.problems))
    flags = asked.model_dump(include=_PASSED_ON) | {
        "variant": served.variant,
        "environment": asked.environment or served.environment,
        "overrides": [json.dumps(asked.variables)] if asked.variables else [],
        "selection": Selection(selector=asked.selector, downstream=asked.downstream),
    }
    if asked.kind == "backfill":
        flags |= asked.model_dump(include={"max_parallel", "on_failure"})
        request = new_backfill(
            served.settings, asked.start_date, asked.end_date, asked.partition, asked.timezone, **flags
        )
    else:
        request = new_request(asked.start_date, asked.end_date, **flags)
    return _queue(served, request, None, backend)


@router.get("/{id}")
def show_run(run: TheRun, backend: TheBackend) -> RunDetail:
    counts = backend.store.step_counts(run.id)
    return RunDetail.of(
        run,
        counts=counts,
        windows=len(run.request.all_windows()),
        epoch=run.epoch,
        epochs=epochs_of(backend.store.database, run.id),
        notice=notice_of(backend.store, run, counts),
        can_cancel=run.alive or run.status is Status.ABANDONED,
        can_continue=run.status in _STOPPED_SHORT
        and not run.is_too_old
        and bool(served_pipeline_of(run, backend.server.pipelines.current)),
    )


@router.post("/{id}/cancel")
def cancel_run(run: TheRun, backend: TheBackend) -> RunDetail:
    """Asks it to stop, which takes a few seconds. What it has committed stays."""
    backend.store.cancel(run.id)
    return show_run(backend.store.find(run.id), backend)


@router.post("/{id}/continue")
def continue_run(run: TheRun, backend: TheBackend) -> RunDetail:
    """Runs what it left, on the project's present code."""
    if run.status not in _STOPPED_SHORT:
        raise Conflict(f"The {run.noun} {run.id} {'is still going' if run.alive else 'succeeded'}.")
    run.refuse_if_too_old()
    if not (served := served_pipeline_of(run, backend.server.pipelines.current)):
        raise Conflict(f"This server cannot read a pipeline `{run.pipeline}`.")
    if not is_meant_for(run, served, backend.server.runtime):
        raise Conflict(ELSEWHERE, "Continue it from where it was started.")
    return _queue(served, run.request.model_copy(update={"timeout": None}), run, backend)


def _queue(served: ServedPipeline, request: RunRequest, earlier: StoredRun | None, backend: Backend) -> RunDetail:
    server = backend.server
    plan, _ = checked_plan(workspace := server.pipelines.workspace(served), request, server.runtime.settings, earlier)
    surveyor = server.runtime.surveyor(plan.catalog, workspace.config, backend.store.database)
    if (request := with_its_history(plan, surveyor)) != plan.run.request:
        plan, _ = checked_plan(workspace, request, server.runtime.settings, earlier)
    if not (earlier or request.needed):
        foresee(plan, surveyor, Occasion())
    QueuedRun.of(plan, Trigger.API, earlier.destination if earlier else None).enqueue(backend.store.database)
    server.wake()
    return show_run(backend.store.find(plan.run.id), backend)
