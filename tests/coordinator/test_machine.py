"""The state machine, driven through random graphs and random luck."""

import random
from collections import Counter
from datetime import UTC, datetime

import pytest

from ursid.messages import AttemptId, Failed, Lost, NotReady, Staged, Started, Step, StepKind, Succeeded
from ursid.windows import Window
from ursid_coordinator.machine import ENDED, Interrupted, Launch, Machine, Moved, Revoke, Settle, State
from ursid_coordinator.plan import Node, Patience, Plan

WINDOW = Window.day_before(datetime(2024, 1, 2, tzinfo=UTC))


def node(name, needs=(), **policy):
    step = Step(StepKind.SQL, name, WINDOW)
    return Node(step.id, tuple(each.id for each in needs), step, **policy)


def random_plan(chance):
    nodes, limits = [], {"run": chance.randint(1, 6), "connection": chance.randint(1, 2)}
    for number in range(chance.randint(1, 25)):
        needs = chance.sample(nodes, min(len(nodes), chance.randint(0, 3)))
        if chance.random() < 0.15:
            nodes.append(Node(f"gate {number}", tuple(each.id for each in needs)))
            continue
        policy = {
            "retries": chance.choice([0, 0, 1, 3]),
            "cooldown": chance.choice([0, 5]),
            "repeatable": chance.random() < 0.8,
            "pools": tuple(pool for pool in limits if chance.random() < 0.6),
            "patience": Patience(3, chance.choice([0, 10])) if chance.random() < 0.15 else None,
        }
        nodes.append(node(f"asset{number}", needs, **policy))
    return Plan(nodes, limits)


class Simulation:
    """Plays the workers, and checks each command against what it has seen so far."""

    def __init__(self, seed, *, trouble=0.3, noise=False, interrupts=False):
        self.chance, self.noise = random.Random(seed), random.Random(seed) if noise else None
        self.plan, self.trouble = random_plan(self.chance), trouble
        self.nodes = {each.id: each for each in self.plan.nodes}
        self.machine, self.now = Machine(self.plan), 0.0
        self.flying, self.states, self.story, self.told = {}, {}, [], []
        self.interrupt_at = self.chance.uniform(0, 30) if interrupts else None

    def has_succeeded(self, name):
        each = self.nodes[name]
        return self.states.get(name) is State.SUCCEEDED if each.step else all(map(self.has_succeeded, each.needs))

    def obey(self, commands):
        self.story += commands
        for command in commands:
            if isinstance(command, Launch):
                assert all(map(self.has_succeeded, command.node.needs))
                assert not self.machine.interruption
                assert all(attempt.step != command.node.id for attempt in self.flying)
                self.flying[AttemptId(command.node.id, command.number)] = "queued"
                used = Counter(pool for attempt in self.flying for pool in self.nodes[attempt.step].pools)
                assert all(used[pool] <= limit for pool, limit in self.plan.limits.items())
            elif isinstance(command, Settle):
                del self.flying[command.outcome.attempt]
            elif isinstance(command, Revoke):
                assert command.attempt in self.flying
            else:
                assert self.states.get(command.step.id) not in ENDED
                self.states[command.step.id] = command.state

    def next_event(self):
        attempt = self.chance.choice(sorted(self.flying))
        if self.flying[attempt] == "queued" and self.chance.random() < 0.9:
            self.flying[attempt] = "running"
            return Started(attempt, "worker")
        if self.chance.random() >= self.trouble:
            return Succeeded(attempt)
        if self.nodes[attempt.step].patience:
            return NotReady(attempt, "a table")
        return self.chance.choice([Failed(attempt, "bad"), Failed(attempt, "away", transient=True), Lost(attempt)])

    def play(self):
        self.obey(self.machine.start())
        for _ in range(10_000):
            if self.machine.finished:
                return self
            if self.interrupt_at is not None and self.now >= self.interrupt_at:
                event, self.interrupt_at = Interrupted("stop"), None
            elif self.flying and (self.machine.next_due is None or self.chance.random() < 0.9):
                self.now += self.chance.random()
                self.told.append(event := self.next_event())
            else:
                assert self.machine.next_due is not None, "nothing is in flight and nothing is due"
                event, self.now = None, max(self.now, self.machine.next_due)
            self.obey(self.machine.handle(event, self.now))
            if self.noise and self.told:
                self.repeat_the_past()
        pytest.fail("the run does not end")

    def repeat_the_past(self):
        old = self.noise.choice(self.told)
        late = [Succeeded(old.attempt), Failed(old.attempt, "late"), Lost(old.attempt), Started(old.attempt, "zombie")]
        for event in [old] if old.attempt in self.flying else [old, *late]:
            assert self.machine.handle(event, self.now) == []


@pytest.mark.parametrize("interrupts", [False, True])
def test_every_run_ends_and_nothing_starts_before_its_upstream_or_past_a_limit(interrupts):
    for seed in range(1500):
        played = Simulation(seed, interrupts=interrupts).play()
        assert not played.flying
        assert {step.id for step in played.plan.steps} == {
            key for key, state in played.states.items() if state in ENDED
        }


def test_a_duplicate_or_late_event_changes_nothing():
    for seed in range(500):
        assert Simulation(seed, noise=True).play().story == Simulation(seed).play().story


def test_a_failure_holds_back_all_that_is_below_it_and_nothing_else():
    seen = Counter()
    for seed in range(500):
        played = Simulation(seed).play()
        for name, state in played.states.items():
            assert (state is State.BLOCKED) == (not all(map(played.has_succeeded, played.nodes[name].needs)))
        assert played.machine.failed == (State.FAILED in played.states.values())
        seen.update(played.states.values())
    assert min(seen[State.BLOCKED], seen[State.FAILED], seen[State.SUCCEEDED]) > 100


def test_without_trouble_each_step_runs_exactly_once():
    for seed in range(300):
        played = Simulation(seed, trouble=0).play()
        launched = [command.step for command in played.story if isinstance(command, Launch)]
        assert Counter(launched) == Counter(played.plan.steps)


def drive(only, outcome, **options):
    """Answers each attempt at one step in the same way. Returns when each was launched, and the last move."""
    machine, now, launches = Machine(Plan([only])), 0, []
    commands = machine.start()
    while True:
        launch = next((each for each in commands if isinstance(each, Launch)), None)
        if launch:
            launches.append(now)
            commands = machine.handle(outcome(AttemptId(only.id, launch.number), **options), now)
        elif machine.finished:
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
    machine, staged = Machine(Plan([extract, node("load", [extract], loads=extract.id)])), Staged("key", 10, 1)
    machine.start()
    commands = machine.handle(Succeeded(AttemptId(extract.id, 1), staged=staged), 0)
    assert [each.staged for each in commands if isinstance(each, Launch)] == [staged]
