"""Drives one run: feeds events to the machine, and carries out what it commands."""

import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from queue import Empty, SimpleQueue

from ursid.errors import UrsidError
from ursid.messages import Asked, Attempt, Event, Printed, Step
from ursid.runs import RunSpec
from ursid.settings import Settings
from ursid_coordinator.dispatch import Dispatcher, Notice
from ursid_coordinator.dispatch.turns import TableTurns
from ursid_coordinator.machine import Command, Interrupted, Launch, Machine, Moved, Revoke, Settle
from ursid_coordinator.plan import Plan
from ursid_coordinator.store.runs import RunStore, Status, TakenOver

# Runs wait for one another across processes, which only the store connects.
_TURN_POLL_SECONDS = 0.2
_MAX_BATCH = 1000


@dataclass(frozen=True)
class Output:
    step: Step
    lines: list[str]


Update = Moved | Output | Notice


class Coordinator:
    def __init__(
        self,
        run: RunSpec,
        plan: Plan,
        store: RunStore,
        dispatcher: Dispatcher,
        settings: Settings,
        show: Callable[[Update], None],
    ) -> None:
        self._run, self._store, self._dispatcher = run, store, TableTurns(dispatcher, run, store)
        self._settings, self._show = settings, show
        self._machine = Machine(plan)
        self._steps = {step.id: step for step in plan.steps}
        self._inbox: SimpleQueue[Event | Notice | Interrupted] = SimpleQueue()

    def interrupt(self, reason: str) -> None:
        """Safe to call from a signal handler or another thread."""
        self._inbox.put(Interrupted(reason))

    def drive(self) -> Status:
        """Takes a run that the store has begun to its end."""
        with self._heartbeat():
            interruption = self._await_turn()
            self._dispatcher.open(self._inbox.put)
            try:
                machine = self._machine
                self._carry_out(machine.handle(interruption, time.monotonic()) if interruption else machine.start())
                while not machine.finished:
                    self._carry_out(self._next_decisions())
            finally:
                self._dispatcher.close()
        status = Status.CANCELLED if machine.interruption else Status.FAILED if machine.failed else Status.SUCCEEDED
        self._store.finish(self._run, status)
        return status

    def _await_turn(self) -> Interrupted | None:
        announced: list[str] = []
        while ahead := self._store.take_turn(self._run):
            if ahead != announced:
                self._show(Notice(f"Waiting for {', '.join(announced := ahead)} to finish with the same assets."))
            with suppress(Empty):
                if isinstance(news := self._inbox.get(timeout=_TURN_POLL_SECONDS), Interrupted):
                    return news
        return None

    def _next_decisions(self) -> list[Command | Output | Notice]:
        """Sleeps until an event comes or something is due, then takes all that has piled up."""
        due, news = self._machine.next_due, []
        with suppress(Empty):
            news.append(self._inbox.get(timeout=None if due is None else max(0, due - time.monotonic())))
            while len(news) < _MAX_BATCH:
                news.append(self._inbox.get_nowait())
        now, decisions = time.monotonic(), list[Command | Output | Notice]()
        if not news:
            decisions += self._machine.handle(None, now)
        for each in news:
            if isinstance(each, Printed):
                decisions.append(Output(self._steps[each.attempt.step], each.lines))
            elif isinstance(each, Asked):
                window = self._steps[each.attempt.step].window
                self._dispatcher.answer(
                    each.attempt, {name: self._machine.readiness(name, window) for name in each.assets}
                )
            elif isinstance(each, Notice):
                decisions.append(each)
            else:
                decisions += self._machine.handle(each, now)
        return decisions

    def _carry_out(self, decisions: Sequence[Command | Output | Notice]) -> None:
        if commands := [each for each in decisions if not isinstance(each, Output | Notice)]:
            self._store.record(self._run, commands)
        for command in commands:
            if isinstance(command, Launch):
                self._dispatcher.send(self._attempt(command), command.node)
            elif isinstance(command, Revoke):
                self._dispatcher.revoke(command.attempt)
        if settled := [each.outcome for each in commands if isinstance(each, Settle)]:
            self._dispatcher.settle(settled)
        for decision in decisions:
            if isinstance(decision, Moved | Output | Notice):
                self._show(decision)

    def _attempt(self, launch: Launch) -> Attempt:
        run = self._run
        where = (run.request.environment, run.schema_prefix)
        return Attempt(run.id, run.epoch, run.pipeline.name, launch.step, launch.number, *where, launch.staged)

    @contextmanager
    def _heartbeat(self) -> Iterator[None]:
        stop = threading.Event()

        def beat() -> None:
            while not stop.wait(self._settings.heartbeat_seconds):
                try:
                    self._store.heartbeat(self._run)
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
