"""Drives each of a server's runs on a thread of its own."""

import logging
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import replace
from queue import Empty

from ursid.errors import TransientError, UrsidError
from ursid_coordinator.coordinator import Coordinator, Inbox
from ursid_coordinator.dispatch import Dispatcher
from ursid_coordinator.moves import HandOver
from ursid_coordinator.planning.plan import Plan
from ursid_coordinator.planning.preflight import checked_plan
from ursid_coordinator.serving.catalog import Catalog, Entry, problems_in
from ursid_coordinator.serving.coverage import ELSEWHERE, is_meant_for
from ursid_coordinator.store.claims import Claim
from ursid_coordinator.store.orders import TakenOver
from ursid_coordinator.store.runs import RunStore, Status, StoredRun
from ursid_coordinator.venue import Venue

_OUTAGE_PAUSE = 2

log = logging.getLogger("ursid.serve")


class Attendant:
    def __init__(self, catalog: Catalog, store: RunStore, venue: Venue, on_end: Callable[[], None]) -> None:
        self._catalog, self._store, self._venue, self._on_end = catalog, store, venue, on_end
        self._inboxes: dict[str, Inbox] = {}

    @property
    def busy(self) -> int:
        return len(self._inboxes)

    def hand_over(self, seconds: float) -> None:
        for inbox in list(self._inboxes.values()):
            inbox.put(HandOver(seconds))

    def take_up(self, run: StoredRun, entry: Entry) -> None:
        # A run that this server was too busy to keep alive is still its own.
        if run.id not in self._inboxes:
            with suppress(TakenOver):
                claim = Claim.by_a_server(run, self._store.database, self._venue.settings)
                self._inboxes[run.id] = inbox = Inbox()
                threading.Thread(target=self._attend, args=[run, entry, claim, inbox], name=run.id, daemon=True).start()

    def _attend(self, run: StoredRun, entry: Entry, claim: Claim, inbox: Inbox) -> None:
        began, window = time.monotonic(), run.request.window
        verb = "adopted" if run.epoch >= run.asked_epoch else "continued" if run.epoch else "began"
        log.info(
            "%s %s %s: %s to %s", entry.id, run.id, verb, *(f"{each:%F %R}" for each in (window.start, window.stop))
        )
        try:
            with claim.kept_alive(inbox.interrupt):
                if verb == "adopted":
                    claim.say("Its coordinator has gone, so a server goes on with it.")
                claim.finish(status := self._outcome(run, entry, claim, inbox))
            ending = "is left for the next server" if status is Status.QUEUED else status
            log.info("%s %s %s after %.1f s", entry.id, run.id, ending, time.monotonic() - began)
        except UrsidError as error:
            log.error("%s %s: %s", entry.id, run.id, error)
        finally:
            del self._inboxes[run.id]
            self._on_end()

    def _outcome(self, run: StoredRun, entry: Entry, claim: Claim, inbox: Inbox) -> Status:
        said = ""
        while True:
            with ExitStack() as stack:
                try:
                    plan, dispatcher = self._prepare(run, entry, stack)
                except TransientError as error:
                    if said != (said := f"{error.problems[0].cause} Waiting."):
                        claim.say(said)
                except Exception as error:
                    claim.say("\n".join(map(str, problems_in(error))))
                    return Status.FAILED
                else:
                    return self._drive(plan, claim, dispatcher, inbox)
            with suppress(Empty):
                return Status.QUEUED if isinstance(inbox.get(timeout=_OUTAGE_PAUSE), HandOver) else Status.CANCELLED

    def _prepare(self, run: StoredRun, entry: Entry, stack: ExitStack) -> tuple[Plan, Dispatcher]:
        workspace, venue = self._catalog.workspace(entry), self._venue
        if not is_meant_for(run, replace(entry, workspace=workspace), venue):
            raise UrsidError(ELSEWHERE, "Run it without --detach.")
        plan = stack.enter_context(venue.plan_as_it_began(run, workspace.config))
        plan = plan or checked_plan(workspace, run.request, venue.settings, run)[0]
        # A run that was meant for a developer's schemas must never land in the real ones.
        if plan.run.schema_prefix != run.schema_prefix:
            asked, ours = run.schema_prefix or "none", plan.run.schema_prefix or "none"
            cause = (
                f"The run's `schema_prefix` is {asked}, but this server's for `{run.request.environment}` is {ours}."
            )
            raise UrsidError(cause, "Make the two config files agree.")
        return plan, venue.dispatcher(plan, workspace.config, self._store.database)

    def _drive(self, plan: Plan, claim: Claim, dispatcher: Dispatcher, inbox: Inbox) -> Status:
        try:
            status = Coordinator(plan, claim, dispatcher, self._venue.storage, inbox, lambda _: None).drive()
        except (TakenOver, TransientError):
            raise
        except Exception as error:
            # Left as it is, the run would be adopted and meet the same error for ever.
            log.exception("%s cannot go on.", plan.run.id)
            claim.say("\n".join(map(str, problems_in(error))))
            status = Status.FAILED
        self._venue.clear_away(plan.run, status)
        return status
