"""Leaves a run to the servers: with the caller's code, or else only if theirs is the same."""

import time

from ursid.config import Config
from ursid.errors import ProjectError, UsageError
from ursid.frozen import frozen
from ursid.origins import SAME_BACKEND
from ursid_cli.identity import user_at_host
from ursid_cli.terminal.history import show_hand_over
from ursid_cli.terminal.transcript import Display
from ursid_coordinator.destinations import Destination
from ursid_coordinator.planning.code import Code
from ursid_coordinator.planning.plan import Plan
from ursid_coordinator.provenance import has_uncommitted_changes
from ursid_coordinator.runtime import Runtime
from ursid_coordinator.store.handovers import PATIENCE_SECONDS, Handover, Question, asking
from ursid_coordinator.store.queueing import QueuedRun
from ursid_coordinator.store.runs import RunStore
from ursid_coordinator.store.servers import Offer, live_offers
from ursid_coordinator.store.stored_runs import Trigger

_POLL_SECONDS = 0.05


@frozen
class Detacher:
    plan: Plan
    config: Config
    runtime: Runtime
    store: RunStore
    display: Display

    def hand_over(self, destination: Destination) -> None:
        plan, runtime, offers = self.plan, self.runtime, self._offers()
        for offer in (each for each in offers if each.environment == plan.run.request.environment):
            if destination.has_another_source_than(offer.destination):
                cause = (
                    f"The server at {offer.url} takes its connections from {offer.destination.source or 'its workers'}"
                )
                raise UsageError(f"{cause}, and this run from {destination.source}.", SAME_BACKEND)
            if not destination.is_reached_by(offer.destination):
                raise UsageError(
                    f"The connections of the server at {offer.url} lead elsewhere than this run's.",
                    "Leave out --detach, or else --config-file and --env-file.",
                )
        handover = Handover(code=Code.of(plan))
        # Whoever can write to a cluster's storage and broker can run any code there without a server.
        if runtime.settings.broker:
            runtime.upload(plan, self.config)
            is_dirty = has_uncommitted_changes(runtime.root, self.config, runtime.settings)
            handover = Handover(code=handover.code, is_uploaded=True, is_dirty=is_dirty)
        QueuedRun.of(plan, Trigger.DETACH, user_at_host(), destination, handover).enqueue(self.store.database)
        show_hand_over(self.store.find(plan.run.id), offers, self.display)

    def refuse_other_code(self) -> None:
        """If no server answers, the one that takes the run up compares all the same."""
        run, deadline = self.plan.run, time.monotonic() + PATIENCE_SECONDS
        own = self.runtime.destination(self.config, run.request.environment, ())
        if all(own.shares_a_cluster_with(each.destination) for each in self._offers()):
            return
        question = Question(pipeline=run.pipeline.name, request=run.request, code=Code.of(self.plan))
        with asking(self.store.database, question) as look:
            while (objections := look()) is None and self._offers() and time.monotonic() < deadline:
                time.sleep(_POLL_SECONDS)
        if objections:
            raise ProjectError(objections)
        if objections is None:
            self.display.say("The server has not said whether it has the same code. If it has not, the run will fail.")

    def _offers(self) -> list[Offer]:
        return live_offers(self.store.database, self.plan.run.pipeline.name)
