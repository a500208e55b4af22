"""Drives a run in the command's own process, through any pauses, and reports on it."""

import sys
import threading
import time
from contextlib import ExitStack, suppress
from functools import partial

from ursid.errors import Problem, TransientError, UrsidError, with_retries
from ursid.frozen import frozen
from ursid.runs import RunSpec
from ursid.workspace import Workspace
from ursid_cli.cleaning import clean_if_due
from ursid_cli.identity import user_at_host
from ursid_cli.signals import stop_requests
from ursid_cli.terminal.backfill_report import BackfillReport
from ursid_cli.terminal.problems import show_problems
from ursid_cli.terminal.report import Report
from ursid_cli.terminal.run_report import RunReport
from ursid_cli.terminal.transcript import Display
from ursid_coordinator.coordinator import Coordinator, Inbox
from ursid_coordinator.deciding.agendas import NotBegun
from ursid_coordinator.destinations import Destination
from ursid_coordinator.dispatch.dispatcher import Dispatcher
from ursid_coordinator.events import Interrupted
from ursid_coordinator.planning.plan import Plan
from ursid_coordinator.provenance import recording_provenance
from ursid_coordinator.runtime import Runtime
from ursid_coordinator.store.actions import cancellation
from ursid_coordinator.store.claims import Claim
from ursid_coordinator.store.queueing import QueuedRun
from ursid_coordinator.store.runs import RunStore
from ursid_coordinator.store.stored_runs import Status, StoredRun, Trigger

_CLEARING_SECONDS = 2
_POLL_SECONDS = 0.25


@frozen
class Driver:
    workspace: Workspace
    runtime: Runtime
    store: RunStore
    display: Display

    def drive(self, plan: Plan, destination: Destination) -> int:
        """Returns the exit status."""
        runtime, config, database, user = self.runtime, self.workspace.config, self.store.database, user_at_host()
        dispatcher, inbox = runtime.dispatcher(plan, config, database), Inbox()
        with stop_requests(lambda: inbox.tell(Interrupted("interrupted", user)), partial(sys.exit, 130)) as signals:
            claim = Claim.by_a_command(
                QueuedRun.of(plan, Trigger.COMMAND, user, destination), database, runtime.settings
            )
            try:
                with ExitStack() as stack:
                    report = None
                    while True:
                        report, status, interruption = self._epoch(plan, claim, dispatcher, inbox, report)
                        if status is not Status.QUEUED:
                            break
                        plan, inbox = self._next_epoch(plan, stack), inbox.for_the_next_epoch()
                        dispatcher, claim = runtime.dispatcher(plan, config, database), claim.successor()
            except TransientError as error:
                left = Problem(
                    f"The run {claim.run} has stopped.", "What it committed stays. --continue does the rest."
                )
                show_problems([*error.problems, left], stderr=True)
                return 130 if signals else 1
        report.summarize(status, interruption)
        self._clear_away(plan.run, status)
        return 0 if status is Status.SUCCEEDED else 130 if signals else 1

    def _epoch(
        self, plan: Plan, claim: Claim, dispatcher: Dispatcher, inbox: Inbox, earlier: Report | None
    ) -> tuple[Report, Status, str]:
        """With `QUEUED`, it has been paused and resumed, and is still claimed."""
        runtime, run = self.runtime, plan.run
        report = (BackfillReport if run.request.is_backfill else RunReport)(
            plan, self.display, runtime.root, runtime.settings, earlier
        )
        surveyor = runtime.surveyor(plan.catalog, self.workspace.config, self.store.database)
        coordinator = Coordinator(plan, claim, dispatcher, surveyor, runtime.storage, inbox, report.show)
        try:
            with claim.kept_alive(inbox.tell):
                with report, recording_provenance(claim, run, self.workspace, runtime.settings):
                    status, interruption = coordinator.drive(), coordinator.interruption
                if status is Status.QUEUED and (stop := self._sit_out_pause(claim, inbox)):
                    claim.mark_cancelled(stop.by)
                    claim.finish(Status.QUEUED)
                    self.store.cancel(run.id, "")
                    return report, Status.CANCELLED, stop.reason
                if status is not Status.QUEUED:
                    claim.finish(status)
        except NotBegun:
            claim.withdraw()
            runtime.clear_away(run, Status.FAILED)
            raise
        return report, status, interruption

    def _sit_out_pause(self, claim: Claim, inbox: Inbox) -> Interrupted | None:
        """Returns what has cancelled it meanwhile, if anything."""

        def look() -> StoredRun:
            return with_retries(lambda: self.store.find(claim.run), is_urgent=claim.is_stopping)

        if (run := look()).status is Status.PAUSED:
            claim.stand_by()
            self.display.say(f"Paused. `ursid resume {claim.run}` goes on with it here, and Ctrl-C cancels it.")
            while not inbox.interruption and (run := look()).status is Status.PAUSED:
                time.sleep(_POLL_SECONDS)
        return cancellation(run.actions) if run.cancel_requested else inbox.interruption

    def _next_epoch(self, plan: Plan, stack: ExitStack) -> Plan:
        (run := self.store.find(plan.run.id)).refuse_if_too_old()
        return stack.enter_context(self.runtime.plan_as_it_began(run, self.workspace.config)) or plan.next_epoch()

    def _clear_away(self, run: RunSpec, status: Status) -> None:
        runtime = self.runtime
        if status is Status.CANCELLED:
            # Storage that has stopped answering may be the very reason. What is left goes in a later clean-up.
            (clearing := threading.Thread(target=runtime.clear_away, args=[run, status], daemon=True)).start()
            clearing.join(_CLEARING_SECONDS)
        else:
            runtime.clear_away(run, status)
            with suppress(UrsidError, OSError):
                clean_if_due(runtime.root, runtime.storage, self.store, runtime.settings)
