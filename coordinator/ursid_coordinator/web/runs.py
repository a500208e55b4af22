"""The API's runs: listing, starting, pausing, cancelling and continuing them."""

from typing import Annotated

from fastapi import APIRouter, Query

from ursid_coordinator.deciding.situation import Occasion
from ursid_coordinator.opening import refuse_before_queueing
from ursid_coordinator.serving.served_pipelines import ELSEWHERE, is_meant_for, served_pipeline_of
from ursid_coordinator.store.activity import notice_of
from ursid_coordinator.store.epochs import epochs_of
from ursid_coordinator.store.queueing import QueuedRun
from ursid_coordinator.store.stored_runs import Status, StoredRun, Trigger
from ursid_coordinator.store.tokens import Caller
from ursid_coordinator.web.backend import Backend, Conflict, ExpectedPlan, IdempotencyKey, TheBackend, TheRun
from ursid_coordinator.web.callers import TheCaller
from ursid_coordinator.web.clearance import cleared, judged_plan, refuse_flags
from ursid_coordinator.web.ledger_models import RunPlan
from ursid_coordinator.web.models import Continuation, NewRun, Reason, Run, RunDetail
from ursid_coordinator.web.proposals import Proposal, request_of, require_as_shown

_STOPPED_SHORT = (Status.FAILED, Status.CANCELLED, Status.ABANDONED)

router = APIRouter(prefix="/runs", tags=["runs"])


@router.get("")
def list_runs(
    backend: TheBackend,
    pipeline: str = "",
    variant: str = "",
    status: Status | None = None,
    limit: Annotated[int, Query(ge=1, le=1000)] = 50,
    offset: Annotated[int, Query(ge=0, le=10**9)] = 0,
) -> list[Run]:
    """The newest first, whoever started them."""
    pipelines, statuses = [pipeline] if pipeline else None, [status] if status else []
    found = backend.store.latest(limit, offset=offset, pipelines=pipelines, variant=variant, statuses=statuses)
    return [Run.of(each) for each in found]


@router.post("", status_code=201)
def start_run(
    asked: NewRun,
    backend: TheBackend,
    caller: TheCaller,
    idempotency_key: IdempotencyKey = "",
    expected_plan: ExpectedPlan = "",
) -> RunDetail:
    """Checks the request and the pipeline, and queues the run.

    A full refresh needs an admin, and so does building again what is built. Its plan says whether it does.
    """
    refuse_flags(caller, full_refresh=asked.full_refresh, again=asked.again)

    def prepare() -> list[QueuedRun]:
        served = backend.pipeline(asked.pipeline)
        request = request_of(asked, served)
        require_as_shown(expected_plan, lambda: [Proposal.of(served, request, backend).foreseen()])
        return [_checked(Proposal.of(served, request, backend), None, backend, caller)]

    (run,) = backend.queue(idempotency_key, asked, prepare)
    return show_run(run, backend)


@router.post("/plan")
def plan_run(asked: NewRun, backend: TheBackend, caller: TheCaller) -> RunPlan:
    """What the same request to /api/runs would do now, or its refusal. Nothing is run."""
    served = backend.pipeline(asked.pipeline)
    return judged_plan(Proposal.of(served, request_of(asked, served), backend), backend, caller, Occasion())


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
        can_pause=run.request.is_backfill
        and run.alive
        and run.status is not Status.PAUSED
        and not run.cancel_requested,
        can_continue=run.status in _STOPPED_SHORT
        and not run.is_too_old
        and bool(served_pipeline_of(run, backend.server.pipelines.current)),
    )


@router.post("/{id}/cancel")
def cancel_run(run: TheRun, backend: TheBackend, caller: TheCaller) -> RunDetail:
    """Asks it to stop, which takes a few seconds. What it has committed stays."""
    backend.store.cancel(run.id, caller.name)
    return show_run(backend.store.find(run.id), backend)


@router.post("/{id}/pause")
def pause_run(run: TheRun, backend: TheBackend, caller: TheCaller, asked: Reason | None = None) -> RunDetail:
    """For a backfill. Its running steps end, no others begin, and other runs can have its tables."""
    return _set_paused(run, backend, caller, asked.reason if asked else "", is_paused=True)


@router.post("/{id}/resume")
def resume_run(run: TheRun, backend: TheBackend, caller: TheCaller) -> RunDetail:
    return _set_paused(run, backend, caller, "", is_paused=False)


def _set_paused(run: StoredRun, backend: Backend, caller: Caller, reason: str, *, is_paused: bool) -> RunDetail:
    if not (run.alive or run.status is Status.ABANDONED):
        raise Conflict(f"The {run.noun} {run.id} has ended: {run.status}.")
    backend.store.set_paused(run, caller.name, reason, is_paused=is_paused)
    backend.server.wake()
    return show_run(backend.store.find(run.id), backend)


@router.post("/{id}/continue")
def continue_run(
    run: TheRun,
    backend: TheBackend,
    caller: TheCaller,
    idempotency_key: IdempotencyKey = "",
    expected_plan: ExpectedPlan = "",
) -> RunDetail:
    """Runs what it left, on the project's present code. That needs an admin if starting it now would."""
    refuse_flags(caller, full_refresh=run.request.full_refresh, again=run.request.again)

    def prepare() -> list[QueuedRun]:
        require_as_shown(expected_plan, lambda: [_continuation(run, backend).foreseen(_occasion(run))])
        return [_checked(_continuation(run, backend), run, backend, caller)]

    (continued,) = backend.queue(idempotency_key, Continuation(run=run.id), prepare)
    return show_run(continued, backend)


@router.post("/{id}/continue/plan")
def plan_continuation(run: TheRun, backend: TheBackend, caller: TheCaller) -> RunPlan:
    """What continuing it would do now, or the refusal. Nothing is run."""
    return judged_plan(_continuation(run, backend), backend, caller, _occasion(run))


def _occasion(run: StoredRun) -> Occasion:
    return Occasion(is_tick=run.trigger is Trigger.SCHEDULE, is_resumed=True, is_continued=True)


def _continuation(run: StoredRun, backend: Backend) -> Proposal:
    if run.status not in _STOPPED_SHORT:
        raise Conflict(f"The {run.noun} {run.id} {'is still going' if run.alive else 'succeeded'}.")
    run.refuse_if_too_old()
    if not (served := served_pipeline_of(run, backend.server.pipelines.current)):
        raise Conflict(f"This server cannot read a pipeline `{run.pipeline}`.")
    if not is_meant_for(run, served, backend.server.runtime):
        raise Conflict(ELSEWHERE, "Continue it from where it was started.")
    return Proposal.of(served, run.request.model_copy(update={"timeout": None}), backend, run)


def _checked(proposal: Proposal, earlier: StoredRun | None, backend: Backend, caller: Caller) -> QueuedRun:
    guard = cleared(proposal, backend, caller, _occasion(earlier) if earlier else Occasion())
    refuse_before_queueing(proposal.plan, proposal.surveyor)
    return guard(QueuedRun.of(proposal.plan, Trigger.API, caller.name, earlier.destination if earlier else None))
