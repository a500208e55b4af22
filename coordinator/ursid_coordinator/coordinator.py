"""Drives one run: feeds windows and events to the machine, and carries out what it commands."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from queue import Empty, SimpleQueue

from ursid.errors import UrsidError
from ursid.messages import Asked, Attempt, Printed
from ursid.storage import Storage
from ursid_coordinator.adoption import after_setbacks
from ursid_coordinator.bookkeeping import Bookkeeper
from ursid_coordinator.commands import Command, Launch, Moved, Revoke, Settle
from ursid_coordinator.deciding.situation import LEFTOVERS
from ursid_coordinator.dispatch.dispatcher import Dispatcher, News
from ursid_coordinator.dispatch.turns import TableTurns
from ursid_coordinator.events import Capacity, Granted, HandOver, Held, Interrupted, Notice, Output, Paused, Planned
from ursid_coordinator.machine import Machine
from ursid_coordinator.nodes import Node
from ursid_coordinator.opening import Opening
from ursid_coordinator.places import SharedPlaces
from ursid_coordinator.planning.agenda import NOTHING_NEEDED
from ursid_coordinator.planning.pacing import Pacing
from ursid_coordinator.planning.plan import Done, Plan, Unfinished, Unfolded
from ursid_coordinator.store.claims import Claim
from ursid_coordinator.store.journal import Journal
from ursid_coordinator.store.locks import RunLocks
from ursid_coordinator.store.stored_runs import DAY, Status
from ursid_coordinator.surveying import Surveyor
from ursid_coordinator.waits import Waits

_MAX_BATCH = 1000
# About 80 MB. A large cluster would otherwise have a large pipeline unfold far more windows than can run.
_MOST_NODES = 60_000
# A backfill that has written more than this has its entries merged as it ends.
_MANY_WRITES = 1000
_CLOSING_SECONDS = 30

Update = Planned | Unfolded | Moved | Output | Notice
_Decision = Command | Update


class Inbox(SimpleQueue[News | Interrupted | HandOver | Paused]):
    """What wakes a coordinator. It is safe to use from a signal handler or another thread."""

    interruption: Interrupted | None = None

    def tell(self, news: Interrupted | Paused) -> None:
        if isinstance(news, Interrupted):
            self.interruption = self.interruption or news
        self.put(news)

    def for_the_next_epoch(self) -> "Inbox":
        """Late news of this epoch's attempts must not pass for that of the next one's."""
        inbox = Inbox()
        if self.interruption:
            inbox.tell(self.interruption)
        return inbox


class Coordinator:
    def __init__(
        self,
        plan: Plan,
        claim: Claim,
        dispatcher: Dispatcher,
        surveyor: Surveyor,
        storage: Storage,
        inbox: Inbox,
        show: Callable[[Update], None],
    ) -> None:
        self._run, self._plan, self._claim, self._storage = plan.run, plan, claim, storage
        self._journal, self._locks = Journal(claim, plan.run), RunLocks(claim, plan.run)
        self._dispatcher, self._inbox, self._show = TableTurns(dispatcher, self._locks), inbox, show
        self._machine = Machine(plan.limits, plan.run.request.on_failure, plan.shared_limits.keys())
        self._places = SharedPlaces(claim, plan.run, plan.shared_limits)
        self._slots, self._unfinished = 1, Unfinished()
        self._is_cancelled = False
        self._time_out_at = self._leave_at = math.inf
        self._surveyor = replace(surveyor, say=self._say, is_stopping=self._is_told_to_stop)
        self._pacing, self._books = Pacing(()), Bookkeeper(plan, surveyor.copied)
        self._waits: Waits | None = None

    @property
    def interruption(self) -> str:
        return self._machine.interruption if self._is_cancelled or self._machine.failed else ""

    def drive(self) -> Status:
        """Takes the run to its end, or to where it is handed over. The caller keeps the claim alive."""
        self._time_out_at = time.monotonic() + (self._run.request.timeout or math.inf)
        deadline = self._time_out_at
        self._claim.is_stopping = lambda: bool(self._inbox.interruption) or time.monotonic() >= deadline
        self._unfinished, machine = self._journal.begin(self._plan.written_assets), self._machine
        self._open()
        self._dispatcher.open(self._inbox.put)
        self._pacing.begin_trial(time.monotonic())
        try:
            self._carry_out(self._decisions(timeout=0))
            while self._has_work() and not self._can_leave():
                self._carry_out(self._decisions(self._time_to_sleep()))
            self._journal.flush()
        finally:
            self._dispatcher.close()
        if self._has_work() and not machine.interruption:
            self._journal.leave()
            return Status.QUEUED
        if self._unfinished.since and not (self._is_cancelled or machine.failed):
            self._journal.drop_left_overs()
        if not self._is_cancelled:
            self._close_the_books()
        # Though it has nothing left to begin, its pause must hold back the runs that follow it.
        is_followed = self._run.request.series or (self._plan.agenda and self._plan.agenda.needs_another_pass)
        if is_followed and not machine.interruption and self._claim.is_paused():
            return Status.QUEUED
        return Status.CANCELLED if self._is_cancelled else Status.FAILED if machine.failed else Status.SUCCEEDED

    def _is_told_to_stop(self) -> bool:
        """For before and after its steps, when nothing else comes to the inbox."""
        return not self._inbox.empty() or time.monotonic() >= self._time_out_at

    def _say(self, text: str) -> None:
        self._claim.say(text)
        self._show(Notice(text))

    def _open(self) -> None:
        opening = Opening(self._plan, self._claim, self._surveyor)
        self._waits = waits = opening.open()
        self._show(Planned())
        if waits:
            self._pacing = Pacing(self._plan.selecting_ahead)
            if agenda := self._plan.agenda:
                self._carry_out([Notice(each) for each in opening.account_of(agenda)])
                if not agenda.decisions:
                    self._claim.say(NOTHING_NEEDED)
            self._carry_out(self._outside_news(time.monotonic()))
            self._carry_out([Notice(each) for each in opening.remarks(waits.held)])

    def _outside_news(self, now: float) -> list[_Decision]:
        return [each for news in self._waits.poll(now) for each in self._decide(news, now)] if self._waits else []

    def _close_the_books(self) -> None:
        """The run store has all of this, so nothing is lost if it fails."""
        books = self._books
        compacts = len(self._plan.windows) > 1 and books.writes.total() > _MANY_WRITES
        # Late news of its steps may still come to the inbox.
        surveyor = replace(self._surveyor, is_stopping=lambda: bool(self._inbox.interruption), say=lambda _: None)
        with suppress(UrsidError):
            surveyor.copy.compact(table.key for table in books.writes if compacts)
            doubted = books.with_new_leftovers()
            if tables := {*books.verdicts, *doubted, *(books.writes if compacts else ())}:
                ledger, _ = surveyor.confirmed(
                    tables, patience=_CLOSING_SECONDS, verdicts=books.verdicts, compacts=compacts, counts=bool(doubted)
                )
                for table in doubted:
                    if any(each.may_have_leftovers for each in ledger.record(table).writes):
                        self._say(f"{table.name}: {LEFTOVERS}.")

    def _time_to_sleep(self) -> float:
        alarm = math.inf if self._machine.next_due is None else self._machine.next_due
        due = min(
            alarm,
            self._time_out_at,
            self._leave_at,
            self._pacing.trial_ends_at,
            self._journal.due,
            self._places.due,
            self._waits.due if self._waits else math.inf,
        )
        return 0 if self._wants_window() else min(max(0, due - time.monotonic()), DAY)

    def _has_work(self) -> bool:
        return bool(self._machine.open_windows) or self._has_more_windows()

    def _has_more_windows(self) -> bool:
        return self._machine.takes_windows and self._machine.windows_added < len(self._plan.windows)

    def _can_leave(self) -> bool:
        return self._machine.is_held and (not self._machine.in_flight or time.monotonic() >= self._leave_at)

    def _wants_window(self) -> bool:
        """Windows are unfolded as they come into reach: while there are slots that would otherwise stand idle."""
        machine, slots = self._machine, min(self._slots, self._plan.most_steps or self._slots)
        if machine.is_held or not self._has_more_windows() or (machine.open_windows and self._pacing.is_on_trial):
            return False
        # Twice the slots, so that a worker finds its next step waiting.
        most = self._run.request.max_parallel or (2 * slots + 2 if machine.size < _MOST_NODES else 2)
        return machine.open_windows < most and machine.busy < 2 * slots

    def _decisions(self, timeout: float) -> list[_Decision]:
        """Sleeps until an event comes or the time is up, then takes all that has piled up."""
        news = []
        with suppress(Empty):
            news.append(self._inbox.get(timeout=timeout))
            while len(news) < _MAX_BATCH:
                news.append(self._inbox.get_nowait())
        if (now := time.monotonic()) >= self._time_out_at:
            self._time_out_at = math.inf
            news.append(Interrupted(f"the run timed out after {self._run.request.timeout:g} s"))
        decisions = [decision for each in news for decision in self._decide(each, now)]
        decisions += [*self._outside_news(now), *self._machine.handle(None, now)]
        self._pacing.observe(decisions, now)
        decisions += self._next_window(now) if self._wants_window() else []
        return [*decisions, *self._shared_places(now)] if self._plan.shared_limits else decisions

    def _shared_places(self, now: float) -> list[_Decision]:
        news = self._places.trade(*self._machine.stake, now)
        decisions = [decision for each in news for decision in self._decide(each, now)]
        self._pacing.observe(decisions, now)
        return decisions

    def _next_window(self, now: float) -> list[_Decision]:
        index, setbacks = self._machine.windows_added, self._unfinished.setbacks
        unfolded = self._plan.unfold(index, self._done_earlier(index), self._unfinished, self._pacing.quick)
        nodes = [
            after_setbacks(node, setbacks[node.id]) if node.step and node.id in setbacks else node
            for node in unfolded.nodes
        ]
        decisions: list[_Decision] = [unfolded, *self._scripts_repeated(nodes), *self._machine.add_window(nodes)]
        self._pacing.observe(decisions, now)
        return decisions

    def _scripts_repeated(self, nodes: list[Node]) -> Iterator[Notice]:
        for node in nodes:
            if node.step and not (node.repeatable or node.failure) and node.id in self._unfinished.cut_off:
                yield Notice(f"The script {node.step.asset} was cut off with its outcome unknown. It runs again.")

    def _decide(self, news: News | Interrupted | HandOver | Paused | Held | Granted, now: float) -> Sequence[_Decision]:
        machine = self._machine
        if isinstance(news, Notice):
            return [news]
        if isinstance(news, Held):
            self._books.look_again()
            return machine.handle(news, now)
        if isinstance(news, Capacity):
            self._slots = max(1, news.slots)
        elif isinstance(news, HandOver):
            self._leave_at = min(self._leave_at, now + news.seconds)
            return machine.handle(news, now)
        elif isinstance(news, Paused):
            notice = Notice(f"The backfill was {news.words}".rstrip(".") + ".")
            # Where it never opened, or its server is stopping, only a later epoch can go on.
            is_moot = not news.is_paused and (not self._waits or self._leave_at < math.inf)
            return [notice, *(() if is_moot else machine.handle(news, now))]
        elif isinstance(news, Printed):
            return [Output(step, news.lines)] if (step := machine.step(news.attempt.step)) else []
        elif isinstance(news, Asked):
            if step := machine.step(news.attempt.step):
                self._dispatcher.answer(
                    news.attempt, {name: machine.readiness(name, step.window) for name in news.assets}
                )
        else:
            is_unfinished = machine.open_windows or machine.windows_added < len(self._plan.windows)
            if isinstance(news, Interrupted) and is_unfinished and not machine.interruption:
                self._is_cancelled = True
                self._claim.mark_cancelled(news.by)
            return machine.handle(news, now)
        return []

    def _done_earlier(self, index: int) -> dict[str, Done]:
        done = self._journal.done_in(self._plan.windows[index]) if self._run.epoch > 1 else {}
        return {
            id: replace(each, staged=None) if each.staged and not self._storage.exists(each.staged.key) else each
            for id, each in done.items()
        }

    def _carry_out(self, decisions: Sequence[_Decision]) -> None:
        self._journal.record([*decisions, *self._books.observe(decisions)])
        if settled := [each.outcome for each in decisions if isinstance(each, Settle)]:
            self._dispatcher.settle(settled)
        if launched := [(self._attempt(each), each.node) for each in decisions if isinstance(each, Launch)]:
            self._dispatcher.send(launched)
        over = {outcome.attempt for outcome in settled}
        for decision in decisions:
            if isinstance(decision, Revoke) and decision.attempt not in over:
                self._dispatcher.revoke(decision.attempt)
        if self._machine.is_held:
            self._dispatcher.withdraw_unclaimed()
        for decision in decisions:
            if isinstance(decision, Update):
                self._show(decision)

    def _attempt(self, launch: Launch) -> Attempt:
        run = self._run
        where = (run.request.environment, run.schema_prefix)
        return Attempt(
            run.id,
            run.epoch,
            run.pipeline.name,
            launch.step,
            launch.number,
            *where,
            launch.staged,
            launch.must_stay_in_window,
            draft=self._books.draft(launch.step),
            is_redo=launch.node.is_redo,
        )
