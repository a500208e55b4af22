"""What a real plan, the machine and the terminal make of the verdicts that workers report."""

from datetime import UTC, datetime, timedelta

import pytest
import yaml

from ursid.messages import AttemptId, Failed, Lost, StagedFile, StagedTable, StepKind, Succeeded
from ursid.runs import RunRequest
from ursid.windows import Window
from ursid.workspace import Workspace
from ursid_cli.terminal.progress import WindowProgress
from ursid_coordinator.adoption import after_setbacks
from ursid_coordinator.commands import Launch, Moved
from ursid_coordinator.machine import MAX_LOST_ATTEMPTS, TRANSIENT_BACKOFF, Machine
from ursid_coordinator.planning.plan import Done, Plan, Unfinished
from ursid_coordinator.states import State

LABELS = [f"c{number}:not_null" for number in range(40)]
PASSED = dict.fromkeys(LABELS, "")
REFUSAL = "assets/t.py:9: The check `c1:not_null` failed: 1 row where it is NULL."
REFUSED = {"error": REFUSAL, "verdicts": {"c1:not_null": REFUSAL}, "discarded_rows": True}
APPEND = {"type": "table", "strategy": "append"}


def plan_of(root, *, days=1, python=False, second_check=(), **keys):
    """One asset, with forty column checks."""
    columns = [{"name": f"c{number}", "checks": [{"name": "not_null"}]} for number in range(40)]
    columns[1]["checks"][0].update(second_check)
    keys = {"name": "s.t", "connection": "db", "columns": columns, "materialization": {"type": "table"}} | keys
    (root / "assets").mkdir()
    (root / "pipeline.yml").write_text("name: p")
    (root / ".bruin.yml").write_text("environments: {default: {connections: {postgres: [{name: db}]}}}")
    if python:
        (root / "assets/t.py").write_text(f'"""@bruin\n{yaml.dump(keys)}@bruin"""\ndef materialize(): return []')
    else:
        header = yaml.dump(keys | {"type": "pg.sql"})
        (root / "assets/t.sql").write_text(f"/* @bruin\n{header}@bruin */\nselect '{{{{ start_date }}}}' as c0")
    start, workspace = datetime(2024, 1, 1, tzinfo=UTC), Workspace.around(root, None)
    window = Window(start, start + timedelta(days))
    _, run = workspace.load(RunRequest(created_at=start, window=window, partition="daily" if days > 1 else ""))
    return Plan(run, root, ["s.t"], workspace.config.environment("").connections, on_cluster=False)


class Run:
    def __init__(self, plan, done=()):
        self.machine, self.now = Machine(plan.limits), 0
        self.flying, self.launched, self.moves, self.shown = [], [], {}, {}
        for index in range(len(plan.windows)):
            unfolded = plan.unfold(index, dict(done), Unfinished())
            self.shown[unfolded.window] = WindowProgress(plan.assets)
            self.shown[unfolded.window].expect(unfolded)
            self.obey(self.machine.add_window(unfolded.nodes))

    def obey(self, commands):
        for each in commands:
            if isinstance(each, Launch):
                self.flying.append(each)
                self.launched.append(each)
            elif isinstance(each, Moved):
                self.moves[each.step] = each
                assert min(self.shown[each.step.window].update(each).steps.values()) >= 0

    def answer(self, kind, outcome, **fields):
        """Ends the oldest attempt of that kind, and lets time pass until there is another."""
        self.flying.remove(launch := next(each for each in self.flying if each.step.kind is kind))
        self.obey(self.machine.handle(outcome(AttemptId(launch.step.id, launch.number), **fields), self.now))
        while not self.flying and self.machine.next_due is not None:
            self.now = self.machine.next_due
            self.obey(self.machine.handle(None, self.now))
        return launch

    def checks_that(self, state):
        return [step.check for step, move in self.moves.items() if step.check and move.state is state]

    @property
    def is_over(self):
        shown = all(each.steps_ended == each.steps_total for each in self.shown.values())
        return shown and not (self.flying or self.machine.open_windows)


def test_checks_that_a_write_has_settled_need_no_attempt_and_the_rest_still_run(tmp_path):
    run = Run(plan_of(tmp_path, custom_checks=[{"name": "own", "query": "select 0"}]))
    run.answer(StepKind.SQL, Succeeded, verdicts=PASSED)
    assert run.checks_that(State.SUCCEEDED) == LABELS
    assert run.answer(StepKind.CHECK, Succeeded).step.check == "own"
    assert run.is_over


def test_forty_column_checks_are_one_attempt_and_each_goes_by_its_own_verdict_and_retries(tmp_path):
    run = Run(plan_of(tmp_path, second_check={"retries": 1}))
    run.answer(StepKind.SQL, Succeeded)
    run.answer(StepKind.CHECK, Succeeded, verdicts=PASSED | {LABELS[1]: "bad", LABELS[2]: "worse"})
    assert (len(run.checks_that(State.SUCCEEDED)), run.checks_that(State.FAILED)) == (38, [LABELS[2]])
    assert run.answer(StepKind.CHECK, Succeeded, verdicts=PASSED).step.check == LABELS[1]
    assert run.is_over
    assert [move.detail for move in run.moves.values() if move.state is State.FAILED] == ["worse"]


@pytest.mark.parametrize(
    ("outcome", "fields", "attempts"),
    [
        (Failed, {"error": "no table"}, 1),
        (Failed, {"error": "away", "transient": True}, len(TRANSIENT_BACKOFF) + 1),
        (Lost, {}, MAX_LOST_ATTEMPTS),
    ],
)
def test_a_pass_that_gives_no_verdicts_is_not_tried_by_each_check_in_turn(tmp_path, outcome, fields, attempts):
    run = Run(plan_of(tmp_path))
    run.answer(StepKind.SQL, Succeeded)
    for _ in range(attempts):
        run.answer(StepKind.CHECK, outcome, **fields)
    assert run.is_over
    assert run.checks_that(State.FAILED) == LABELS


@pytest.mark.parametrize(("how", "passes"), [(APPEND, 2), ({"type": "table"}, 4)])
def test_a_pass_covers_many_windows_unless_each_replaces_the_table(tmp_path, how, passes):
    run = Run(plan_of(tmp_path, days=4, materialization=how))
    # The scan is slower than any write.
    while run.flying:
        kind = next((each.step.kind for each in run.flying if not each.step.check), StepKind.CHECK)
        run.answer(kind, Succeeded, verdicts=PASSED if kind is StepKind.CHECK else {})
    assert len(run.checks_that(State.SUCCEEDED)) == 160
    assert sum(bool(each.step.check) for each in run.launched) == passes


@pytest.mark.parametrize("extracted_earlier", [False, True])
def test_a_refused_write_has_its_checks_retries_and_extracts_again_after_the_cooldown(tmp_path, extracted_earlier):
    plan = plan_of(tmp_path, python=True, second_check={"retries": 1}, rerun_cooldown=7)
    bad, good = StagedFile("bad", 1, 1), StagedFile("good", 1, 1)
    extract = plan.unfold(0, {}, Unfinished()).nodes[0]
    run = Run(plan, {extract.id: Done(bad, extract.code)} if extracted_earlier else {})
    if not extracted_earlier:
        run.answer(StepKind.EXTRACT, Succeeded, staged=bad)
    assert run.answer(StepKind.LOAD, Failed, **REFUSED).staged == bad
    assert (run.now, [each.step.kind for each in run.flying]) == (7, [StepKind.EXTRACT])
    run.answer(StepKind.EXTRACT, Succeeded, staged=good)
    assert run.answer(StepKind.LOAD, Failed, **REFUSED).staged == good
    assert run.is_over
    assert run.checks_that(State.BLOCKED) == LABELS
    assert [each.steps_total for each in run.shown.values()] == [42]


def test_a_write_that_fails_for_another_reason_does_not_have_its_checks_retries(tmp_path):
    run = Run(plan_of(tmp_path, second_check={"retries": 1}))
    run.answer(StepKind.SQL, Failed, error="bad SQL")
    assert run.is_over


def test_a_select_that_ran_ahead_runs_again_and_the_next_window_still_waits_its_turn(tmp_path):
    run = Run(plan_of(tmp_path, days=2, materialization=APPEND, retries=1))
    for name in ("bad", "next"):
        run.answer(StepKind.EXTRACT, Succeeded, staged=StagedTable(name, 1))
    run.answer(StepKind.SQL, Failed, **REFUSED)
    run.answer(StepKind.EXTRACT, Succeeded, staged=StagedTable("good", 1))
    assert [run.answer(StepKind.SQL, Succeeded, verdicts=PASSED).staged.name for _ in range(2)] == ["good", "next"]
    assert run.is_over


def test_an_adopted_write_keeps_what_is_left_of_the_retries_of_the_check_that_refused_it(tmp_path):
    write = plan_of(tmp_path, second_check={"retries": 1}).unfold(0, {}, Unfinished()).nodes[0]
    assert (after_setbacks(write, [REFUSAL]).failure, after_setbacks(write, [REFUSAL]).failures) == ("", 1)
    assert after_setbacks(write, [REFUSAL] * 2).failure == REFUSAL
    assert after_setbacks(write, ["bad SQL"]).failure == "bad SQL"
