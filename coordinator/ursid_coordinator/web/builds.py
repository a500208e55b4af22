"""Building assets of any pipelines: a series of backfills, each queued behind those that it reads from."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from fastapi import APIRouter

from ursid.errors import UsageError
from ursid.frozen import frozen
from ursid.project.project_graph import ProjectGraph, with_the_linked
from ursid.project.selection import Selection
from ursid.runs import Series, Stage, new_run_id
from ursid_coordinator.deciding.situation import Occasion
from ursid_coordinator.planning.stages import LegOrder, busy_spans, legs_of, stages_of
from ursid_coordinator.store.queueing import QueuedRun
from ursid_coordinator.store.stored_runs import Trigger
from ursid_coordinator.store.tokens import Caller
from ursid_coordinator.web.backend import Backend, ExpectedPlan, IdempotencyKey, TheBackend
from ursid_coordinator.web.callers import TheCaller
from ursid_coordinator.web.clearance import cleared, judged_plan, refuse_flags
from ursid_coordinator.web.ledger_models import NewBuild, RunPlan
from ursid_coordinator.web.models import NewRun, Run
from ursid_coordinator.web.proposals import Proposal, request_of, require_as_shown

_MOST_RUNS = 500

router = APIRouter(prefix="/builds", tags=["assets"])


@router.post("/plan")
def plan_build(asked: NewBuild, backend: TheBackend, caller: TheCaller) -> list[RunPlan]:
    """What the same request to /api/builds would do now, in the order of the pipelines. Nothing is run."""
    return _Build.of(asked, backend, caller, is_to_start=False).plans


@router.post("", status_code=201)
def start_build(
    asked: NewBuild,
    backend: TheBackend,
    caller: TheCaller,
    idempotency_key: IdempotencyKey = "",
    expected_plan: ExpectedPlan = "",
) -> list[Run]:
    """Queues a backfill for each pipeline that has work, after those that it depends on. There may be none.

    Building again what is built needs an admin. The plans say whether it does.
    """
    refuse_flags(caller, full_refresh=False, again=asked.again)

    def prepare() -> list[QueuedRun]:
        build = _Build.of(asked, backend, caller, is_to_start=True)
        require_as_shown(expected_plan, lambda: build.plans)
        return build.runs

    return list(map(Run.of, backend.queue(idempotency_key, asked, prepare)))


@frozen
class _Build:
    plans: list[RunPlan]
    runs: list[QueuedRun]

    @classmethod
    def of(cls, asked: NewBuild, backend: Backend, caller: Caller, *, is_to_start: bool) -> "_Build":
        proposals = list(_proposals(asked, backend))
        read = [each.plan.run.pipeline for each in proposals]
        root = backend.server.pipelines.root
        graph = ProjectGraph(with_the_linked(read, root) if len(read) > 1 else read)
        stages = stages_of(graph, {graph.id_of(each.plan.run.pipeline): each.plan for each in proposals})
        whole = {(each.served.file, each.served.variant): each for each in proposals}
        parts = []
        for stage in stages:
            own = whole[stage.pipeline_file, stage.request.variant]
            parts.append(
                own if stage.request == own.plan.run.request else Proposal.of(own.served, stage.request, backend)
            )
        guards = [cleared(each, backend, caller, Occasion()) for each in parts if is_to_start]
        plans = [each.foreseen() if is_to_start else judged_plan(each, backend, caller, Occasion()) for each in parts]
        for at, stage in enumerate(stages):
            busy = (plans[other] for other in stage.needs if plans[other].has_work or plans[other].after)
            plans[at] = plans[at].model_copy(update={"after": list(dict.fromkeys(each.pipeline for each in busy))})
        stepping = [part.plan for part, stage in zip(parts, stages, strict=True) if stage.lockstep is not None]
        if stepping and asked.needed and not any(each.warnings for each in plans):
            spans = busy_spans(stepping)
            stages = [each.model_copy(update={"busy": spans}) for each in stages]
        runs = _runs(stages, parts, plans, caller)
        return cls(plans, [guards[stage](run) for stage, run in runs if is_to_start])


def _proposals(asked: NewBuild, backend: Backend) -> Iterator[Proposal]:
    inventory, names = backend.inventory(asked.environment), defaultdict[str, list[str]](list)
    if asked.assets is None:
        names |= {
            id: list(each.catalog.tables) for id, each in inventory.pipelines.items() if not each.served.is_broken
        }
    for id in dict.fromkeys(backend.asset(inventory, each) for each in asked.assets or ()):
        names[id.pipeline].append(id.asset)
    for pipeline, chosen in ((inventory.pipelines[id], chosen) for id, chosen in names.items() if chosen):
        flags = NewRun(pipeline=pipeline.served.id, kind="backfill", **asked.model_dump(exclude={"assets"}))
        request = request_of(flags, pipeline.served)
        if len(chosen) < len(pipeline.catalog.tables):
            request = request.model_copy(update={"selection": Selection(assets=sorted(chosen))})
        yield Proposal.of(pipeline.served, request, backend)


def _runs(
    stages: list[Stage], parts: list[Proposal], plans: list[RunPlan], caller: Caller
) -> list[tuple[int, QueuedRun]]:
    """Each with its stage. A leg without work runs only if it comes after one with some, which may make it stale."""
    if not stages:
        return []
    files = sorted({each.pipeline_file for each in stages})
    series = Series(id=new_run_id(stages[0].request), pipeline_files=files, stages=stages)
    # A table that holds one window at a time has work wherever its readers have.
    busy_groups = {stage.lockstep for stage, plan in zip(stages, plans, strict=True) if plan.has_work} - {None}
    order, runs = LegOrder(stages), list[tuple[int, QueuedRun]]()
    for number, leg in enumerate(legs_of(stages)):
        stage, after = stages[leg.stage], order.runs_before(leg)
        if not (after or plans[leg.stage].has_work or stage.lockstep in busy_groups):
            continue
        if len(runs) == _MOST_RUNS:
            cause = f"These pipelines must take turns, window by window, which makes more than {_MOST_RUNS} runs."
            raise UsageError(cause, "Build a shorter span, or use `ursid backfill`.")
        own = leg.place_in(series, number, after) if len(stages) > 1 else None
        request = stage.request.model_copy(update={"window": leg.span, "series": own})
        queued = QueuedRun.of(parts[leg.stage].plan, Trigger.API, caller.name, None)
        runs.append((leg.stage, replace(queued, id=(id := new_run_id(request)), request=request)))
        order.note(leg, [id])
    return runs
