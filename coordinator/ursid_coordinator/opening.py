"""What comes before a run's first step: it takes its place among the other runs, and learns what is built."""

import time
from collections.abc import Collection

from ursid.errors import Problem, with_retries
from ursid.ledger.spans import Span, in_words, moment_of
from ursid.runs import RunRequest
from ursid.windows import Window
from ursid_coordinator.conflicts import Conflict, Conflicts, holds_of
from ursid_coordinator.deciding.agendas import (
    NotBegun,
    appended_already,
    draw_up,
    goes_by_the_ledger,
    guarded_appends,
    may_meet_earlier_rows,
    refuse_to_append_twice,
)
from ursid_coordinator.deciding.situation import DUE, Occasion
from ursid_coordinator.ledger.overview import from_the_first_entry
from ursid_coordinator.planning.agenda import Action, Agenda, account
from ursid_coordinator.planning.plan import Plan
from ursid_coordinator.store.claims import Claim
from ursid_coordinator.store.holds import Holds, RunHolds
from ursid_coordinator.store.runs import RunStore
from ursid_coordinator.store.stored_runs import Trigger
from ursid_coordinator.surveying import Surveyor
from ursid_coordinator.waits import POLL_SECONDS, Waits, lacking_upstream

# For a look that nothing hangs on.
GLANCE_SECONDS = 5
_JOIN_SECONDS = 0.05


def foresee(plan: Plan, surveyor: Surveyor, occasion: Occasion) -> list[Problem]:
    """Gives the plan the agenda that it would have now, or raises as the run would. Returns any doubts."""
    if goes_by_the_ledger(plan.run.request, occasion):
        ledger, unknown = surveyor.confirmed(
            plan.catalog.with_their_sources(plan.written_assets),
            patience=GLANCE_SECONDS,
            counts=may_meet_earlier_rows(plan.run.request, occasion),
        )
        plan.follow(draw_up(plan, ledger, occasion, time.time(), {}))
        doubt = "The warehouse has not confirmed the ledger, so the run may differ"
        return [Problem(f"{doubt}: {each}", severity="warning") for each in dict.fromkeys(unknown.values())]
    if appends := guarded_appends(plan):
        ledger = surveyor.copied(appends)
        if any(appended_already(each, plan, ledger) for each in appends):
            ledger, _ = surveyor.confirmed(appends, patience=GLANCE_SECONDS)
        refuse_to_append_twice(plan, ledger, time.time())
    return []


def refuse_before_queueing(plan: Plan, surveyor: Surveyor) -> None:
    """Whoever asks hears at once what the server would refuse later. It leaves the plan without an agenda."""
    if not (plan.run.epoch > 1 or plan.run.request.needed or plan.run.request.goes_on):
        foresee(plan, surveyor, Occasion())


def with_its_history(plan: Plan, surveyor: Surveyor) -> RunRequest:
    """Without any start date, what is needed begins where the pipeline's tables do."""
    request = plan.run.request
    if not (request.needed and request.is_backfill) or request.start_was_given or plan.run.pipeline.settings.start_date:
        return request
    ledger, _ = surveyor.confirmed(tables := plan.catalog.tables.values(), patience=GLANCE_SECONDS)
    start = moment_of(from_the_first_entry(Span.of(request.window), ledger, tables).start)
    return request.model_copy(update={"window": Window(start, request.window.stop), "start_was_given": True})


class Opening:
    def __init__(self, plan: Plan, claim: Claim, surveyor: Surveyor) -> None:
        self._plan, self._claim, self._surveyor, self._holds = plan, claim, surveyor, RunHolds(claim)
        run = with_retries(lambda: RunStore(claim.database).find(claim.run), is_urgent=surveyor.is_stopping)
        is_tick, goes_on = run.trigger is Trigger.SCHEDULE, plan.run.request.goes_on
        self._occasion = Occasion(is_tick, goes_on or claim.epoch > 1, goes_on or run.asked_epoch > 1)
        self._has_agenda = goes_by_the_ledger(plan.run.request, self._occasion)
        self._guarded = [] if self._has_agenda else guarded_appends(plan)

    def open(self) -> Waits | None:
        """None if the run was told to stop meanwhile."""
        plan, surveyor, must_know = self._plan, self._surveyor, bool(self._has_agenda or self._guarded)
        mine = holds_of(plan, time.time(), is_final=not self._has_agenda)
        conflicts = None
        while not self._holds.join(mine, may_begin=not must_know):
            if surveyor.is_stopping():
                return None
            time.sleep(_JOIN_SECONDS)
        if self._holds.has_any_ahead:
            conflicts = Conflicts(plan, self._holds, lambda: surveyor.copied(plan.written_tables))
            self._await_those_it_must_know_of(conflicts, mine)
        if must_know and not surveyor.is_stopping():
            self._consult()
        if surveyor.is_stopping():
            return None
        if must_know or conflicts:
            self._holds.begin(mine := holds_of(plan, time.time(), is_final=True) if self._has_agenda else mine)
        return Waits(plan, surveyor, conflicts, mine, is_tick=self._occasion.is_tick)

    def _await_those_it_must_know_of(self, conflicts: Conflicts, mine: Holds) -> None:
        """What those build changes what this one is to build. For any others, only the assets concerned wait."""
        said = ""
        while not self._surveyor.is_stopping():
            if not (first := next(filter(self._bears_on_the_agenda, conflicts.now(mine)), None)):
                return
            if said != (said := f"The run {first}."):
                self._surveyor.say(said)
            time.sleep(POLL_SECONDS)

    def _bears_on_the_agenda(self, conflict: Conflict) -> bool:
        if not self._has_agenda:
            return conflict.is_overlap and conflict.table in self._guarded
        if conflict.is_overlap and conflict.table.only_adds:
            return True
        return not conflict.is_allowed and (conflict.is_overlap or not self._occasion.is_tick)

    def _consult(self) -> None:
        plan, surveyor = self._plan, self._surveyor
        ledger, unknown = surveyor.confirmed(
            self._guarded or plan.catalog.with_their_sources(plan.written_assets),
            counts=may_meet_earlier_rows(plan.run.request, self._occasion),
        )
        if surveyor.is_stopping():
            return
        if unknown and not (self._occasion.is_tick or self._occasion.is_resumed):
            raise NotBegun([Problem(f"The ledger cannot be read: {next(iter(unknown.values()))}", "Nothing was run.")])
        if self._guarded:
            refuse_to_append_twice(plan, ledger, time.time())
            return
        before = plan.run.request
        plan.follow(draw_up(plan, ledger, self._occasion, time.time(), unknown))
        if (request := plan.run.request) != before:
            self._claim.keep_request(request)

    def account_of(self, agenda: Agenda) -> list[str]:
        """A tick that does all that it is there for has nothing to say."""
        is_plain = self._occasion.is_tick and not self._occasion.is_resumed
        told = [
            each for each in agenda.decisions if not (is_plain and each.action is Action.BUILD and each.reason == DUE)
        ]
        return account(told, self._plan.run.pipeline.settings.zone, needs_another_pass=agenda.needs_another_pass)

    def remarks(self, held: Collection[str]) -> list[str]:
        """What a run by hand does as it is told, though the ledger speaks against it. The `held` assets wait."""
        plan, surveyor, request = self._plan, self._surveyor, self._plan.run.request
        if self._occasion.is_tick or "main" not in request.parts or not plan.windows:
            return []
        found = []
        is_told = not (self._has_agenda or self._guarded)
        if appends := [each for each in plan.written_tables if is_told and each.appends and not each.is_refreshed]:
            ledger = surveyor.copied(appends)
            had = ((each.name, in_words(appended_already(each, plan, ledger), each.zone)) for each in appends)
            found += [f"{name} has {when} already. This run appends it again." for name, when in had if when]
        readers = [each for each in plan.written_tables if plan.catalog.foreign_upstream(each)]
        if upstream := {each for reader in readers for each in plan.catalog.foreign_upstream(reader)}:
            ledger, _ = surveyor.confirmed(upstream, patience=GLANCE_SECONDS)
            lacks = ((each.name, lack) for each in readers for lack in lacking_upstream(each, plan, ledger))
            found += [f"{lack}. {name} does not wait for it." for name, lack in lacks if name not in held]
        return found
