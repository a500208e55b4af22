"""Whether a run needs an admin: a full refresh does, and so does building again what is built."""

import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import chain
from typing import Self

from ursid.errors import Problem
from ursid.frozen import frozen
from ursid.partitions import partition
from ursid.runs import RunRequest
from ursid_coordinator.deciding.agendas import goes_by_the_ledger
from ursid_coordinator.deciding.repeats import repeated, undone, writes_of
from ursid_coordinator.deciding.situation import Occasion
from ursid_coordinator.ledger.states import Ledger
from ursid_coordinator.opening import GLANCE_SECONDS
from ursid_coordinator.store.queueing import QueuedRun
from ursid_coordinator.store.rivals import rival_of
from ursid_coordinator.store.roles import Role
from ursid_coordinator.store.stored_runs import Trigger
from ursid_coordinator.store.tokens import Caller
from ursid_coordinator.store.transactions import Transaction
from ursid_coordinator.web.backend import Backend
from ursid_coordinator.web.ledger_models import RunPlan
from ursid_coordinator.web.permissions import Forbidden
from ursid_coordinator.web.proposals import Proposal

_AGAIN = "Building again what is already built needs an admin."
_NEEDED = "An operator can build only what is missing, failed or stale (`needed: true`)"
# A day on which the clocks go back.
_LONGEST_DAY = 25 * 3600

Guard = Callable[[QueuedRun], QueuedRun]


def refuse_flags(caller: Caller, *, full_refresh: bool, again: bool) -> None:
    """It comes before all else, so that an `Idempotency-Key` makes no difference."""
    if not caller.role.includes(Role.ADMIN):
        _refuse(_flagged(full_refresh=full_refresh, again=again))


def _refuse(problem: Problem | None) -> None:
    if problem:
        raise Forbidden(problem.cause, problem.remedy)


def _flagged(*, full_refresh: bool, again: bool) -> Problem | None:
    if full_refresh:
        return Problem("A full refresh needs an admin.", f"{_NEEDED}.")
    return Problem(_AGAIN, f"{_NEEDED}, without `again`.") if again else None


@frozen
class _Clearance:
    # Why it needs an admin, if it does.
    problem: Problem | None
    # The assets that would get a window twice if another run had it too, and when the ledger was read.
    adding: list[str]
    read_at: float

    @classmethod
    def of(cls, proposal: Proposal, backend: Backend, caller: Caller, occasion: Occasion) -> Self:
        """For a proposal that has not been foreseen."""
        plan, request, database = proposal.plan, proposal.plan.run.request, backend.store.database
        is_told = not goes_by_the_ledger(request, occasion)
        adding = [each.name for each in plan.written_tables if is_told and each.only_adds]
        with database.transaction() as db:
            rival = rival_of(db, QueuedRun.of(plan, Trigger.API, caller.name, None), adding, read_at := db.now)
        problem = (
            _flagged(full_refresh=request.full_refresh, again=request.again)
            or (_taken(*rival) if rival else None)
            or next(_repeats(proposal, backend, occasion, confirms=not caller.role.includes(Role.ADMIN)), None)
        )
        return cls(problem, adding, read_at)


def judged_plan(proposal: Proposal, backend: Backend, caller: Caller, occasion: Occasion) -> RunPlan:
    """What it would do, and whether that needs an admin."""
    problem = _Clearance.of(proposal, backend, caller, occasion).problem
    return proposal.foreseen(occasion).model_copy(update={"needs_admin": str(problem or "")})


def cleared(proposal: Proposal, backend: Backend, caller: Caller, occasion: Occasion) -> Guard:
    """Raises if the caller may not start it. Its runs must pass through the guard to be queued."""
    if caller.role.includes(Role.ADMIN):
        return lambda run: run
    _refuse((found := _Clearance.of(proposal, backend, caller, occasion)).problem)
    return lambda run: _SoleRun(**vars(run), adding=tuple(found.adding), read_at=found.read_at)


@frozen
class _SoleRun(QueuedRun):
    """The ledger cannot tell of a twin that is asked for at the same moment, so it looks again as it is queued."""

    adding: tuple[str, ...] = ()
    read_at: float = 0

    def write(self, db: Transaction, now: float) -> None:
        if rival := rival_of(db, self, self.adding, self.read_at):
            _refuse(_taken(*rival))
        super().write(db, now)


def _taken(run: str, asset: str) -> Problem:
    return Problem(f"{run} is adding that window to `{asset}`. {_AGAIN}", f"{_NEEDED}.")


def _repeats(proposal: Proposal, backend: Backend, occasion: Occasion, *, confirms: bool) -> Iterator[Problem]:
    plan, request, now = proposal.plan, proposal.plan.run.request, time.time()
    yardsticks = _yardsticks(proposal)
    if "main" not in request.parts or not yardsticks:
        return
    if confirms:
        # Where the warehouse does not answer in time, the run store's copy decides.
        proposal.surveyor.confirmed(plan.catalog.with_their_sources(plan.written_assets), patience=GLANCE_SECONDS)
    ledger = _ledger_of(proposal)
    if not any(ledger.record(each).writes for each in plan.written_tables):
        return
    writes = writes_of(plan, ledger, occasion, now)
    undoings = () if goes_by_the_ledger(request, occasion) else undone(plan, ledger, writes, now)
    for yardstick in yardsticks:
        other = Proposal.of(proposal.served, yardstick, backend)
        needed = writes_of(other.plan, _ledger_of(other), Occasion(), now)
        remedy = _NEEDED + (", in a backfill without `partition`" if yardstick.partition != request.partition else "")
        remedy += ", without `variables`" if yardstick.overrides != request.overrides else ""
        for cause in chain(repeated(plan, ledger, writes, needed, is_resumed=occasion.is_resumed), undoings):
            yield Problem(f"{cause} {_AGAIN}", f"{remedy}.")


def _ledger_of(proposal: Proposal) -> Ledger:
    return proposal.surveyor.copied(proposal.plan.catalog.with_their_sources(proposal.plan.written_assets))


def _yardsticks(proposal: Proposal) -> list[RunRequest]:
    """Requests for what is needed in the same span. None if it is such a request itself.

    `needed` alone is not enough: other variables make all stale, and a long window is built whole for one gap in it.
    """
    request, windows = proposal.plan.run.request, proposal.plan.windows
    unit = request.partition
    if any((each.stop - each.start).total_seconds() > _LONGEST_DAY for each in windows[:2]):
        # Too long a span has more than the most windows.
        for finer in (proposal.plan.run.pipeline.settings.default_partition, "daily", "yearly"):
            with suppress(ValueError):
                unit = finer if len(partition(request.window, finer, request.timezone)) > len(windows) else unit
                break
    plain = request.model_copy(update={"needed": True, "partition": unit})
    found = [plain.model_copy(update={"overrides": []}), *([plain] if request.overrides else [])]
    return [each.model_copy(update={"start_was_given": True}) for each in found if each != request]
