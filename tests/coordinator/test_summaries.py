"""A backfill's summaries say what its steps say, whatever happens to it."""

from collections import Counter
from contextlib import closing
from types import SimpleNamespace

import pytest

from support import warehouses
from ursid.messages import Step, StepKind
from ursid.requesting import new_request
from ursid.settings import Settings
from ursid_coordinator.commands import Moved
from ursid_coordinator.nodes import Node
from ursid_coordinator.planning.plan import Unfolded
from ursid_coordinator.states import State, most_telling
from ursid_coordinator.store import journal as journal_module
from ursid_coordinator.store import summaries
from ursid_coordinator.store.claims import Claim
from ursid_coordinator.store.database import Database
from ursid_coordinator.store.journal import Journal
from ursid_coordinator.store.queueing import QueuedRun
from ursid_coordinator.store.runs import RunStore
from ursid_coordinator.store.stored_runs import Status, Trigger

REQUEST = new_request(environment="default", start_date="2024-01-01", end_date="2024-03-31", partition="daily")
WINDOWS = REQUEST.windows()
STEPS = [(StepKind.SQL, "s.a"), (StepKind.CHECK, "s.a"), (StepKind.SQL, 's."waiting"')]


@pytest.fixture(params=["sqlite", "postgres"])
def store(request, tmp_path, monkeypatch):
    monkeypatch.setattr(journal_module, "keep_definition", lambda *_: None)
    url = warehouses.Postgres(request.getfixturevalue("postgres_server")).url if request.param == "postgres" else ""
    with closing(Database(url, tmp_path)) as database:
        yield RunStore(database)


def begun(claim):
    (journal := Journal(claim, SimpleNamespace(id="a", epoch=claim.epoch, request=REQUEST))).begin(["s.a"])
    return journal


def go_through(journal, indexes, *states):
    """Each window gets the last of the steps, as many as there are states."""
    for index in indexes:
        steps = [Step(*each, WINDOWS[index]) for each in STEPS[-len(states) :]]
        journal.record([Unfolded(index, WINDOWS[index], [Node(each.id, step=each) for each in steps])])
        journal.record([Moved(step, state, 1) for step, state in zip(steps, states, strict=True)])
        journal.flush()


def summed_up(store):
    """Compares all that is read through the summaries with the steps, and says how many there are."""
    steps = store.steps("a")
    assert store.step_counts("a") == Counter(each.state for each in steps)
    for state in State:
        assert store.steps("a", state=state) == [each for each in steps if each.state is state]
    assert store.steps("a", unsucceeded=True) == [each for each in steps if each.state is not State.SUCCEEDED]
    cells = {}
    for each in steps:
        cells.setdefault((each.window, each.asset), set()).add(each.state)
    with store.database.transaction() as db:
        for first in (WINDOWS[0].key, WINDOWS[40].key):
            columns = summaries.columns(db, "a", first).items()
            shown = {
                (key, name): state for key, each in columns for state in each.assets for name in each.assets[state]
            }
            assert shown == {cell: most_telling(states) for cell, states in cells.items() if cell[0] >= first}
        return db.value("SELECT count(cells) FROM ursid_summaries")


@pytest.mark.parametrize("ending", ["cancelled", "succeeded", "begun under 0.1.0"])
def test_they_follow_a_backfill_that_is_live_fails_and_is_continued(store, ending):
    queued = QueuedRun("a", 1, "sample", "pipeline.yml", REQUEST, "", ["s.a"], Trigger.COMMAND, "tester")
    journal = begun(claim := Claim.by_a_command(queued, store.database, Settings.read("", None, None)))
    go_through(journal, [0], State.SUCCEEDED, State.RUNNING, State.WAITING)
    go_through(journal, range(1, 30), *[State.SUCCEEDED] * 3)
    go_through(journal, range(30, 90), State.SUCCEEDED, State.FAILED, State.BLOCKED)
    assert summed_up(store) == 75
    if ending == "begun under 0.1.0":
        claim.write(lambda db: db.execute("DELETE FROM ursid_summaries"))
        assert summed_up(store) == 0

    journal = begun(claim := claim.successor())
    assert summed_up(store) == 90 and store.step_counts("a")[State.WAITING] == 122
    go_through(journal, [0, *range(30, 60)], State.SUCCEEDED)
    assert summed_up(store) == 84
    if ending == "cancelled":
        claim.finish(Status.QUEUED)
        store.cancel("a", "tester")
    else:
        journal.drop_left_overs()
    assert summed_up(store) == 84 and State.WAITING not in store.step_counts("a")
