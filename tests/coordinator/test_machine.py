"""The state machine, driven through random graphs and random luck."""

import random
from collections import Counter
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest

from ursid.messages import (
    AttemptId,
    Failed,
    Lost,
    NotReady,
    OutsideWindow,
    StagedFile,
    Started,
    Step,
    StepKind,
    Succeeded,
)
from ursid.windows import Window
from ursid_coordinator.machine import Machine
from ursid_coordinator.moves import ENDED, Interrupted, Launch, Moved, Revoke, Settle, State
from ursid_coordinator.nodes import Node, Patience


def node(name, needs=(), day=0, **policy):
    step = Step(StepKind.SQL, name, Window.day_before(datetime(2024, 1, 2, tzinfo=UTC) + timedelta(day)))
    return Node(step.id, name, tuple(each.id for each in needs), step, **policy)


def random_window(chance, day, before, limits):
    nodes = []

    def some(most):
        return chance.sample([*before, *nodes], min(len(before) + len(nodes), chance.randint(0, most)))

    for number in range(chance.randint(1, 12)):
        if chance.random() < 0.15:
            nodes.append(Node(f"gate {day} {number}", "a gate", tuple(each.id for each in some(3))))
            continue
        policy = {
            "retries": chance.choice([0, 0, 1, 3]),
            "cooldown": chance.choice([0, 5]),
            "repeatable": chance.random() < 0.8,
            "pools": tuple(pool for pool in limits if chance.random() < 0.6),
            "patience": Patience(3, chance.choice([0, 10])) if chance.random() < 0.15 else None,
            "follows": tuple(each.id for each in some(1)),
            "unless_in_window": tuple(each.id for each in some(1)),
        }
        made = node(f"asset{number}", some(2), day, **policy)
        is_check = chance.random() < 0.3
        nodes.append(replace(made, shared_pass="check", pools=("run",), unless_in_window=()) if is_check else made)
    return nodes


class Simulation:
    """Plays the workers, and checks each command against what it has seen so far."""

    def __init__(self, seed, *, trouble=0.3, noise=False, interrupts=False, on_failure="continue"):
        self.chance, self.noise = random.Random(seed), random.Random(seed) if noise else None
        self.limits, self.trouble = {"run": self.chance.randint(1, 6), "connection": self.chance.randint(1, 2)}, trouble
        self.windows = [[]]
        for day in range(self.chance.randint(1, 4)):
            self.windows.append(random_window(self.chance, day, self.windows[-1], self.limits))
        self.windows.pop(0)
        self.nodes, self.machine, self.now = {}, Machine(self.limits, on_failure), 0.0
        self.flying, self.states, self.story, self.told = {}, {}, [], []
        self.must_stay_in_window, self.ready_at_last_pass = set(), set()
        self.interrupt_at = self.chance.uniform(0, 30) if interrupts else None

    def has_succeeded(self, name):
        each = self.nodes[name]
        return self.states.get(name) is State.SUCCEEDED if each.step else all(map(self.has_succeeded, each.needs))

    def check_launch(self, launch):
        each, attempt = launch.node, AttemptId(launch.node.id, launch.number)
        assert all(map(self.has_succeeded, each.needs))
        assert all(self.states.get(other) in ENDED for other in each.follows if self.nodes[other].step)
        assert launch.must_stay_in_window or all(map(self.has_succeeded, each.unless_in_window))
        assert not self.machine.interruption
        assert all(other.step != each.id for other in self.flying)
        if each.shared_pass:
            assert not any(self.nodes[other.step].shared_pass for other in self.flying)
            self.ready_at_last_pass = {name for name, state in self.states.items() if state is State.READY}
        self.flying[attempt] = "queued"
        self.must_stay_in_window |= {attempt} if launch.must_stay_in_window else set()
        used = Counter(pool for other in self.flying for pool in self.nodes[other.step].pools)
        assert all(used[pool] <= limit for pool, limit in self.limits.items())

    def obey(self, commands):
        self.story += commands
        for command in commands:
            if isinstance(command, Launch):
                self.check_launch(command)
            elif isinstance(command, Settle):
                del self.flying[command.outcome.attempt]
            elif isinstance(command, Revoke):
                assert command.attempt in self.flying
            else:
                assert self.states.get(command.step.id) not in ENDED
                if command.state is State.SUCCEEDED and not command.result:
                    assert command.step.id in self.ready_at_last_pass
                self.states[command.step.id] = command.state

    def next_event(self):
        attempt = self.chance.choice(sorted(self.flying))
        if self.flying[attempt] == "queued" and self.chance.random() < 0.9:
            self.flying[attempt] = "running"
            return Started(attempt, "worker")
        if self.chance.random() >= self.trouble:
            return Succeeded(attempt)
        if attempt in self.must_stay_in_window and self.chance.random() < 0.5:
            return OutsideWindow(attempt)
        if self.nodes[attempt.step].patience:
            return NotReady(attempt, "a table")
        return self.chance.choice([Failed(attempt, "bad"), Failed(attempt, "away", transient=True), Lost(attempt)])

    def play(self):
        machine = self.machine
        for _ in range(10_000):
            has_more = machine.takes_windows and machine.windows_added < len(self.windows)
            if has_more and (not machine.open_windows or self.chance.random() < 0.2):
                self.nodes |= {each.id: each for each in self.windows[machine.windows_added]}
                self.obey(machine.add_window(self.windows[machine.windows_added]))
                continue
            if not machine.open_windows:
                return self
            if self.interrupt_at is not None and self.now >= self.interrupt_at:
                event, self.interrupt_at = Interrupted("stop"), None
            elif self.flying and (machine.next_due is None or self.chance.random() < 0.9):
                self.now += self.chance.random()
                self.told.append(event := self.next_event())
            else:
                assert machine.next_due is not None, "nothing is in flight and nothing is due"
                event, self.now = None, max(self.now, machine.next_due)
            self.obey(machine.handle(event, self.now))
            if self.noise and self.told:
                self.repeat_the_past()
        pytest.fail("the run does not end")

    def repeat_the_past(self):
        old = self.noise.choice(self.told)
        late = [Succeeded(old.attempt), Failed(old.attempt, "late"), Lost(old.attempt), Started(old.attempt, "zombie")]
        for event in [old] if old.attempt in self.flying else [old, *late]:
            assert self.machine.handle(event, self.now) == []


@pytest.mark.parametrize("on_failure", ["stop", "continue", "fail-fast"])
@pytest.mark.parametrize("interrupts", [False, True])
def test_every_run_ends_and_nothing_starts_before_its_upstream_or_past_a_limit(interrupts, on_failure):
    for seed in range(800):
        played = Simulation(seed, interrupts=interrupts, on_failure=on_failure).play()
        assert not played.flying
        assert played.machine.busy == 0
        ended = {name for name, state in played.states.items() if state in ENDED}
        assert ended == {name for name, each in played.nodes.items() if each.step}


def test_a_duplicate_or_late_event_changes_nothing():
    for seed in range(500):
        assert Simulation(seed, noise=True).play().story == Simulation(seed).play().story


def test_a_failure_holds_back_all_that_is_below_it_and_nothing_else():
    seen = Counter()
    for seed in range(500):
        played = Simulation(seed).play()
        for name, state in played.states.items():
            each = played.nodes[name]
            if not all(map(played.has_succeeded, each.needs)):
                assert state is State.BLOCKED
            elif all(map(played.has_succeeded, each.unless_in_window)):
                assert state is not State.BLOCKED
        assert played.machine.failed == (State.FAILED in played.states.values())
        seen.update(played.states.values())
    assert min(seen[State.BLOCKED], seen[State.FAILED], seen[State.SUCCEEDED]) > 100


def test_without_trouble_each_step_runs_once_and_checks_share_passes():
    spared = 0
    for seed in range(300):
        played = Simulation(seed, trouble=0).play()
        launched = Counter(command.node.id for command in played.story if isinstance(command, Launch))
        steps = [each for each in played.nodes.values() if each.step]
        assert all(launched[each.id] == 1 or (each.shared_pass and not launched[each.id]) for each in steps)
        spared += len(steps) - len(launched)
    assert spared > 10


def drive(only, outcome, **options):
    """Answers each attempt at one step in the same way. Returns when each was launched, and the last move."""
    machine, now, launches = Machine({}), 0, []
    commands = machine.add_window([only])
    while True:
        launch = next((each for each in commands if isinstance(each, Launch)), None)
        if launch:
            launches.append(now)
            commands = machine.handle(outcome(AttemptId(only.id, launch.number), **options), now)
        elif not machine.open_windows:
            return launches, [each for each in commands if isinstance(each, Moved)][-1]
        else:
            commands = machine.handle(None, now := machine.next_due)


def test_retries_wait_for_the_cooldown():
    launches, last = drive(node("a", retries=2, cooldown=7), Failed, error="bad SQL")
    assert (launches, last.state, last.detail) == ([0, 7, 14], State.FAILED, "bad SQL")


def test_a_sensor_is_poked_each_interval_and_once_more_at_its_timeout():
    launches, last = drive(node("a", patience=Patience(30, 70)), NotReady, awaited="the table t")
    assert launches == [0, 30, 60, 70]
    assert last.detail == "Timed out after 70 s of waiting for the table t."


def test_a_transient_error_backs_off_without_spending_retries():
    launches, _ = drive(node("a"), Failed, error="away", transient=True)
    assert launches[:5] == [0, 1, 3, 7, 15]


def test_a_step_that_kills_its_worker_fails_after_five_attempts():
    launches, last = drive(node("a"), Lost)
    assert len(launches) == 5
    assert "lost in 5 attempts" in last.detail


@pytest.mark.parametrize("retries", [0, 2])
def test_a_lost_script_is_repeated_only_while_it_has_retries(retries):
    launches, last = drive(node("a", repeatable=False, retries=retries), Lost)
    assert len(launches) == retries + 1
    assert "outcome unknown" in last.detail


def test_a_load_gets_the_file_that_its_extract_staged():
    extract = node("extract")
    machine, staged = Machine({}), StagedFile("key", 10, 1)
    machine.add_window([extract, node("load", [extract], loads=extract.id)])
    commands = machine.handle(Succeeded(AttemptId(extract.id, 1), staged=staged), 0)
    assert [each.staged for each in commands if isinstance(each, Launch)] == [staged]
