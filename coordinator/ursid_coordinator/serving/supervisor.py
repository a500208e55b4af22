"""Drives each of a server's runs on a thread of its own."""

import logging
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import replace
from queue import Empty

from ursid.errors import ProjectError, TransientError, UrsidError
from ursid.origins import SAME_BACKEND
from ursid.workspace import Workspace
from ursid_coordinator.coordinator import Coordinator, Inbox
from ursid_coordinator.dispatch.dispatcher import Dispatcher
from ursid_coordinator.events import HandOver, Interrupted
from ursid_coordinator.planning.code import Code
from ursid_coordinator.planning.plan import Plan
from ursid_coordinator.planning.preflight import checked_plan
from ursid_coordinator.provenance import recording_provenance
from ursid_coordinator.runtime import Runtime
from ursid_coordinator.serving.served_pipelines import (
    ELSEWHERE,
    ServedPipeline,
    ServedPipelines,
    is_meant_for,
    problems_in,
)
from ursid_coordinator.store.claims import Claim
from ursid_coordinator.store.handovers import handover_of
from ursid_coordinator.store.queueing import TakenOver
from ursid_coordinator.store.runs import RunStore
from ursid_coordinator.store.stored_runs import Status, StoredRun
from ursid_coordinator.surveying import Surveyor

_OUTAGE_PAUSE = 2

log = logging.getLogger("ursid.serve")


class RunSupervisor:
    def __init__(
        self, pipelines: ServedPipelines, store: RunStore, runtime: Runtime, on_end: Callable[[], None]
    ) -> None:
        self._pipelines, self._store, self._runtime, self._on_end = pipelines, store, runtime, on_end
        self._inboxes: dict[str, Inbox] = {}

    @property
    def busy(self) -> int:
        return len(self._inboxes)

    def hand_over(self, seconds: float) -> None:
        for inbox in list(self._inboxes.values()):
            inbox.put(HandOver(seconds))

    def take_up(self, run: StoredRun, served: ServedPipeline) -> None:
        # A run that this server was too busy to keep alive is still its own.
        if run.id not in self._inboxes:
            with suppress(TakenOver):
                claim = Claim.by_a_server(run, self._store.database, self._runtime.settings)
                self._inboxes[run.id] = inbox = Inbox()
                threading.Thread(
                    target=self._supervise, args=[run, served, claim, inbox], name=run.id, daemon=True
                ).start()

    def _supervise(self, run: StoredRun, served: ServedPipeline, claim: Claim, inbox: Inbox) -> None:
        began, window = time.monotonic(), run.request.window
        verb = "adopted" if run.has_been_taken_up else "continued" if run.epoch else "began"
        resumption = next(
            (each for each in run.actions[-1:] if each.action == "resumed" and each.at > run.seen_at), None
        )
        verb = "resumed" if resumption else verb
        ends = (f"{each:%F %R %Z}" for each in (window.start, window.stop))
        log.info("%s %s %s: %s to %s", served.id, run.id, verb, *ends)
        try:
            with claim.kept_alive(inbox.tell):
                if verb == "adopted":
                    claim.say("Its coordinator has gone, so a server goes on with it.")
                elif resumption:
                    claim.say(f"The backfill was {resumption}.")
                claim.finish(status := self._outcome(run, served, claim, inbox))
            ending = self._fate_of(run) if status is Status.QUEUED else status
            log.info("%s %s %s after %.1f s", served.id, run.id, ending, time.monotonic() - began)
        except UrsidError as error:
            log.error("%s %s: %s", served.id, run.id, error)
        finally:
            del self._inboxes[run.id]
            self._on_end()

    def _fate_of(self, run: StoredRun) -> str:
        return "is paused" if self._store.find(run.id).status is Status.PAUSED else "is left for the next server"

    def _outcome(self, run: StoredRun, served: ServedPipeline, claim: Claim, inbox: Inbox) -> Status:
        said = ""
        while True:
            with ExitStack() as stack:
                try:
                    plan, dispatcher, surveyor = self._prepare(run, served, claim, stack)
                except TransientError as error:
                    if said != (said := f"{error.problems[0].cause} Waiting."):
                        claim.say(said)
                except Exception as error:
                    claim.say("\n".join(map(str, problems_in(error))))
                    return Status.FAILED
                else:
                    return self._drive(plan, claim, dispatcher, surveyor, inbox)
            with suppress(Empty):
                return Status.CANCELLED if isinstance(inbox.get(timeout=_OUTAGE_PAUSE), Interrupted) else Status.QUEUED

    def _prepare(
        self, run: StoredRun, served: ServedPipeline, claim: Claim, stack: ExitStack
    ) -> tuple[Plan, Dispatcher, Surveyor]:
        workspace, runtime = self._pipelines.workspace(served), self._runtime
        mine = runtime.destination(workspace.config, served.environment, ())
        if run.destination and run.destination.has_another_source_than(mine):
            cause = f"The run takes its connections from {run.destination.source}"
            raise UrsidError(f"{cause}, and this server from {mine.source or 'its workers'}.", SAME_BACKEND)
        if not is_meant_for(run, replace(served, workspace=workspace), runtime):
            raise UrsidError(ELSEWHERE, "Run it without --detach.")
        plan = self._plan(run, workspace, stack)
        # A run that was meant for a developer's schemas must never land in the real ones.
        if plan.run.schema_prefix != run.schema_prefix:
            asked, ours = run.schema_prefix or "none", plan.run.schema_prefix or "none"
            cause = (
                f"The run's `schema_prefix` is {asked}, but this server's for `{run.request.environment}` is {ours}."
            )
            raise UrsidError(cause, "Make the two config files agree.")
        config, database = workspace.config, self._store.database
        dispatcher = runtime.dispatcher(plan, config, database)
        stack.enter_context(recording_provenance(claim, plan.run, workspace, runtime.settings))
        return plan, dispatcher, runtime.surveyor(plan.catalog, config, database)

    def _plan(self, run: StoredRun, workspace: Workspace, stack: ExitStack) -> Plan:
        runtime, handover = self._runtime, handover_of(self._store.database, run.id)
        is_uploaded = bool(handover and handover.is_uploaded)
        if not (plan := stack.enter_context(runtime.plan_as_it_began(run, workspace.config, is_uploaded=is_uploaded))):
            plan, _ = checked_plan(workspace, run.request, runtime.settings, run)
            if handover and (differences := handover.code.differences_from(Code.of(plan))):
                raise UrsidError(
                    f"The server's copy of `{run.pipeline}` is not the one that was handed over:{differences}",
                    f"Use `ursid {run.noun} --continue` in the copy that you mean. The page continues the server's.",
                )
        environment = workspace.config.environment(run.request.environment)
        if forks := self._pipelines.releases.problems(workspace.root, environment, plan.run.pipeline.connections):
            raise ProjectError(forks)
        return plan

    def _drive(self, plan: Plan, claim: Claim, dispatcher: Dispatcher, surveyor: Surveyor, inbox: Inbox) -> Status:
        try:
            status = Coordinator(
                plan, claim, dispatcher, surveyor, self._runtime.storage, inbox, lambda _: None
            ).drive()
        except (TakenOver, TransientError):
            raise
        except Exception as error:
            # Left as it is, the run would be adopted and meet the same error for ever.
            log.error("%s cannot go on: %s", plan.run.id, error, exc_info=not isinstance(error, UrsidError))
            claim.say("\n".join(map(str, problems_in(error))))
            status = Status.FAILED
        self._runtime.clear_away(plan.run, status)
        return status
