"""From what a request asks for to a checked plan, and what that plan would do."""

import hashlib
import json
import time
from collections.abc import Callable, Sequence
from typing import Self

from ursid.errors import Problem, ProjectError, UsageError, errors_in
from ursid.frozen import frozen
from ursid.ledger.spans import BEGINNING, Span, joined
from ursid.project.selection import Selection
from ursid.requesting import new_backfill, new_request, zone_of_windows
from ursid.runs import RunRequest
from ursid_coordinator.deciding.situation import Occasion
from ursid_coordinator.ledger.tables import TrackedTable
from ursid_coordinator.opening import foresee, with_its_history
from ursid_coordinator.planning.agenda import ANOTHER_PASS, Action, Decision
from ursid_coordinator.planning.explaining import explain
from ursid_coordinator.planning.plan import Plan
from ursid_coordinator.planning.preflight import checked_plan
from ursid_coordinator.serving.served_pipelines import ServedPipeline
from ursid_coordinator.store.stored_runs import StoredRun
from ursid_coordinator.surveying import Surveyor
from ursid_coordinator.web.backend import Backend, Conflict
from ursid_coordinator.web.ledger_models import PlannedAsset, RunPlan, TimeSpan
from ursid_coordinator.web.models import NewRun

_PASSED_ON = {"needed", "again", "full_refresh", "apply_interval_modifiers", "sensor_mode", "one_worker", "retries"}


def request_of(asked: NewRun, served: ServedPipeline) -> RunRequest:
    if not served.settings:
        raise ProjectError(errors_in(served.problems))
    flags = asked.model_dump(include=_PASSED_ON) | {
        "query_annotations": asked.query_annotations,
        "variant": served.variant,
        "environment": asked.environment or served.environment,
        "overrides": [json.dumps(asked.variables)] if asked.variables else [],
        "selection": Selection(selector=asked.selector, downstream=asked.downstream),
    }
    if asked.kind == "run":
        flags |= {"single_check": asked.single_check, "parts": ["checks"]} if asked.single_check else {}
        # A schedule that cannot be read stops no run.
        zone = zone_of_windows(served.settings, asked.timezone) if asked.timezone else served.settings.zone_name
        return new_request(asked.start_date, asked.end_date, timezone=zone, **flags)
    if asked.single_check:
        raise UsageError("A backfill takes no `single_check`.", "Start a run.")
    flags |= asked.model_dump(include={"max_parallel", "on_failure"})
    return new_backfill(served.settings, asked.start_date, asked.end_date, asked.partition, asked.timezone, **flags)


@frozen
class Proposal:
    served: ServedPipeline
    plan: Plan
    surveyor: Surveyor

    @classmethod
    def of(
        cls, served: ServedPipeline, request: RunRequest, backend: Backend, earlier: StoredRun | None = None
    ) -> Self:
        runtime, workspace = backend.server.runtime, backend.server.pipelines.workspace(served)
        plan, _ = checked_plan(workspace, request, runtime.settings, earlier)
        surveyor = runtime.surveyor(plan.catalog, workspace.config, backend.store.database)
        if (request := with_its_history(plan, surveyor)) != plan.run.request:
            plan, _ = checked_plan(workspace, request, runtime.settings, earlier)
            surveyor = runtime.surveyor(plan.catalog, workspace.config, backend.store.database)
        return cls(served, plan, surveyor)

    def foreseen(self, occasion: Occasion | None = None) -> RunPlan:
        """Raises as the run would. Afterwards the plan has its agenda, and is not one to queue."""
        plan, request = self.plan, self.plan.run.request
        warnings = foresee(plan, self.surveyor, occasion or Occasion())
        warnings += (
            [Problem(ANOTHER_PASS, severity="warning")] if plan.agenda and plan.agenda.needs_another_pass else []
        )
        decisions = plan.agenda.decisions if plan.agenda else _as_told(plan)
        shown = RunPlan.of(
            Span.of(request.window),
            pipeline=self.served.id,
            environment=request.environment,
            timezone=request.timezone,
            windows=len(plan.windows),
            decisions=[_planned(each) for each in decisions],
            has_work=any(each.action.has_steps for each in decisions),
            warnings=warnings,
        )
        work = [each.model_dump_json(exclude={"reason"}) for each in shown.decisions if each.action.has_steps]
        extent = shown.model_dump_json(include={"pipeline", "environment", "start", "end", "windows"})
        return shown.model_copy(update={"digest": hashlib.sha256(repr([extent, work]).encode()).hexdigest()[:16]})


def require_as_shown(expected: str, plans: Callable[[], Sequence[RunPlan]]) -> None:
    """Midnight, a change of the code or another run can come between a plan and its start."""
    if expected and expected.replace(" ", "").split(",") != [each.digest for each in plans()]:
        raise Conflict("The plan has changed since it was shown, so nothing was started.", "Look at the new one.")


def _as_told(plan: Plan) -> list[Decision]:
    windows, written = len(plan.windows), set(plan.written_assets)
    refreshed = {each.name: each for each in plan.written_tables if each.is_refreshed}
    return [
        _refresh(refreshed[each.asset], plan)
        if each.asset in refreshed
        else Decision(
            each.asset, Action.BUILD, each.runs if windows > 1 else "", [], 1 if "once" in each.runs else windows
        )
        if each.asset in written
        else Decision(each.asset, Action.SKIP, "it has nothing to run", [], 0)
        for each in explain(plan)
    ]


def _refresh(table: TrackedTable, plan: Plan) -> Decision:
    """It can go back far beyond the run's window."""
    span = table.span(plan.run.request.window, time.time())
    return Decision(table.name, Action.REDO, "its table is replaced", [span] if span.start > BEGINNING else [])


def _planned(decision: Decision) -> PlannedAsset:
    return PlannedAsset(
        asset=decision.asset,
        action=decision.action,
        reason=decision.reason,
        spans=[TimeSpan.of(each) for each in joined(decision.spans)],
        windows=decision.windows,
    )
