"""Drives one run: feeds windows and events to the machine, and carries out what it commands."""

import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from queue import Empty, SimpleQueue

from ursid.errors import UrsidError
from ursid.messages import Asked, Attempt, Printed
from ursid.settings import Settings
from ursid.storage import Storage
from ursid_coordinator.dispatch import Capacity, Dispatcher, News, Notice
from ursid_coordinator.dispatch.turns import TableTurns
from ursid_coordinator.machine import Machine
from ursid_coordinator.moves import Command, Interrupted, Launch, Moved, Output, Revoke, Settle
from ursid_coordinator.planning.plan import Done, Plan, Unfinished, Unfolded
from ursid_coordinator.store.journal import Journal, TakenOver
from ursid_coordinator.store.runs import Status

# Runs wait for one another across processes, which only the store connects.
_TURN_POLL_SECONDS = 0.2
_MAX_BATCH = 1000

Update = Unfolded | Moved | Output | Notice
_Decision = Command | Update


class Coordinator:
    def __init__(
        self,
        plan: Plan,
        journal: Journal,
        dispatcher: Dispatcher,
        storage: Storage,
        settings: Settings,
        show: Callable[[Update], None],
    ) -> None:
        self._run, self._plan, self._journal, self._storage = plan.run, plan, journal, storage
        self._dispatcher, self._settings, self._show = TableTurns(dispatcher, journal), settings, show
        self._machine = Machine(plan.limits, plan.run.request.on_failure)
        self._inbox: SimpleQueue[News | Interrupted] = SimpleQueue()
        self._slots, self._unfinished = 1, Unfinished()
        self._is_cancelled = False

    @property
    def interruption(self) -> str:
        return self._machine.interruption if self._is_cancelled or self._machine.failed else ""

    def interrupt(self, reason: str) -> None:
        """Safe to call from a signal handler or another thread."""
        self._inbox.put(Interrupted(reason))

    def drive(self, unfinished: Unfinished) -> Status:
        """Takes a run that the journal has begun to its end."""
        self._unfinished = unfinished
        machine = self._machine
        with self._heartbeat():
            self._await_turn()
            self._dispatcher.open(self._inbox.put)
            try:
                self._carry_out(self._decisions(timeout=0))
                while machine.open_windows or self._wants_window():
                    due = time.monotonic() if self._wants_window() else machine.next_due
                    self._carry_out(self._decisions(None if due is None else max(0, due - time.monotonic())))
            finally:
                self._dispatcher.close()
        status = Status.CANCELLED if self._is_cancelled else Status.FAILED if machine.failed else Status.SUCCEEDED
        self._journal.finish(status)
        return status

    def _await_turn(self) -> None:
        announced: list[str] = []
        while ahead := self._journal.take_turn():
            if ahead != announced:
                self._carry_out(
                    [Notice(f"Waiting for {', '.join(announced := ahead)} to finish with the same assets.")]
                )
            with suppress(Empty):
                self._inbox.put(self._inbox.get(timeout=_TURN_POLL_SECONDS))
                return

    def _wants_window(self) -> bool:
        """Windows are unfolded as they come into reach: while there are slots that would otherwise stand idle."""
        machine, slots = self._machine, min(self._slots, self._plan.most_steps or self._slots)
        if not machine.takes_windows or machine.windows_added == len(self._plan.windows):
            return False
        # Twice the slots, so that a worker finds its next step waiting.
        return machine.open_windows < (self._run.request.max_parallel or 2 * slots + 2) and machine.busy < 2 * slots

    def _decisions(self, timeout: float | None) -> list[_Decision]:
        """Sleeps until an event comes or the time is up, then takes all that has piled up."""
        news = []
        with suppress(Empty):
            news.append(self._inbox.get(timeout=timeout))
            while len(news) < _MAX_BATCH:
                news.append(self._inbox.get_nowait())
        now = time.monotonic()
        decisions = [decision for each in news for decision in self._decide(each, now)]
        decisions += self._machine.handle(None, now)
        if self._wants_window():
            unfolded = self._plan.unfold(
                index := self._machine.windows_added, self._done_earlier(index), self._unfinished
            )
            decisions += [unfolded, *self._scripts_repeated(unfolded), *self._machine.add_window(unfolded.nodes)]
        return decisions

    def _scripts_repeated(self, unfolded: Unfolded) -> Iterator[Notice]:
        for node in unfolded.nodes:
            if node.step and not node.repeatable and node.id in self._unfinished.cut_off:
                yield Notice(f"The script {node.step.asset} was cut off with its outcome unknown. It runs again.")

    def _decide(self, news: News | Interrupted, now: float) -> Sequence[_Decision]:
        machine = self._machine
        if isinstance(news, Notice):
            return [news]
        if isinstance(news, Capacity):
            self._slots = max(1, news.slots)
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
            return machine.handle(news, now)
        return []

    def _done_earlier(self, index: int) -> dict[str, Done]:
        done = self._journal.done_in(self._plan.windows[index]) if self._run.epoch > 1 else {}
        return {
            id: replace(each, staged=None) if each.staged and not self._storage.exists(each.staged.key) else each
            for id, each in done.items()
        }

    def _carry_out(self, decisions: Sequence[_Decision]) -> None:
        if decisions:
            self._journal.record(decisions)
        if settled := [each.outcome for each in decisions if isinstance(each, Settle)]:
            self._dispatcher.settle(settled)
        over = {outcome.attempt for outcome in settled}
        for decision in decisions:
            if isinstance(decision, Launch):
                self._dispatcher.send(self._attempt(decision), decision.node)
            elif isinstance(decision, Revoke) and decision.attempt not in over:
                self._dispatcher.revoke(decision.attempt)
        for decision in decisions:
            if isinstance(decision, Update):
                self._show(decision)

    def _attempt(self, launch: Launch) -> Attempt:
        run = self._run
        where = (run.request.environment, run.schema_prefix)
        return Attempt(
            run.id, run.epoch, run.pipeline.name, launch.step, launch.number, *where, launch.staged, launch.must_fit
        )

    @contextmanager
    def _heartbeat(self) -> Iterator[None]:
        stop = threading.Event()

        def beat() -> None:
            while not stop.wait(self._settings.heartbeat_seconds):
                try:
                    if self._journal.heartbeat_finds_cancellation():
                        self.interrupt("by `ursid cancel`")
                except TakenOver as error:
                    self.interrupt(str(error))
                except UrsidError:
                    continue

        thread = threading.Thread(target=beat, name="heartbeat", daemon=True)
        thread.start()
        try:
            yield
        finally:
            stop.set()
            thread.join()
