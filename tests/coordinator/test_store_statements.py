"""The store's SQL is written once for SQLite and Postgres, so each statement is tried on both."""

from contextlib import closing
from dataclasses import replace
from datetime import UTC, datetime
from types import SimpleNamespace

import pytest

from support import servers, warehouses
from ursid.ledger.entries import Entry, Mark
from ursid.requesting import new_request
from ursid.settings import Settings
from ursid_coordinator.destinations import Destination
from ursid_coordinator.states import LEFT_OVER
from ursid_coordinator.store.activity import latest_attempts
from ursid_coordinator.store.claims import Claim
from ursid_coordinator.store.database import Database
from ursid_coordinator.store.holds import Hold, RunHolds
from ursid_coordinator.store.journal import Journal
from ursid_coordinator.store.ledger import LedgerCopy, add_entries
from ursid_coordinator.store.locks import RunLocks
from ursid_coordinator.store.pinned_resources import KnownResources, PinnedResource
from ursid_coordinator.store.queueing import QueuedRun, TakenOver
from ursid_coordinator.store.runs import RunStore
from ursid_coordinator.store.schema import attempts, steps
from ursid_coordinator.store.servers import Offer, announce, live_offers
from ursid_coordinator.store.stored_runs import Status, Trigger
from ursid_coordinator.store.ticks import Tick, Ticks

ODD = "it's :now, 100% %(x)s \\ é"


@pytest.fixture(params=["sqlite", "postgres"])
def store(request, tmp_path):
    url = warehouses.Postgres(request.getfixturevalue("postgres_server")).url if request.param == "postgres" else ""
    with closing(Database(url, tmp_path)) as database:
        yield RunStore(database)


def queued(id, pipeline=ODD, trigger=Trigger.COMMAND):
    return QueuedRun(
        id, 1, pipeline, "pipeline.yml", new_request(environment="default"), "", ["s.a"], trigger, "tester"
    )


def claimed(store, *arguments):
    return Claim.by_a_command(queued(*arguments), store.database, Settings.read("", None, None))


def ids(runs):
    return [each.id for each in runs]


def test_runs_are_found_by_each_of_their_traits(store):
    claimed(store, "a_1", "one").finish(Status.FAILED)
    claimed(store, "b%2")
    queued("c_3", "one", Trigger.SCHEDULE).enqueue(store.database)
    assert ids(store.latest()) == ids(store.latest(backfills=False)) == ["c_3", "b%2", "a_1"]
    assert ids(store.latest(1, offset=1, pipelines=["one", ODD, "one"])) == ["b%2"]
    assert ids(store.latest(1, offset=1, pipelines=["one"])) == ["a_1"]
    assert ids(store.latest(statuses=[Status.RUNNING, Status.WAITING, Status.ABANDONED])) == ["b%2"]
    assert ids(store.latest(scheduled=True, environment="default", pipeline_file="pipeline.yml")) == ["c_3"]
    assert ids(store.latest(scheduled=False, begun_after=store.get("a_1").begun_at)) == ["b%2"]
    assert store.latest(pipelines=[]) == store.latest(backfills=True) == []
    assert ids(store.latest(offset=2)) == ids(store.latest(statuses=[Status.SUCCEEDED, Status.FAILED])) == ["a_1"]
    assert ids(store.unfinished()) == ["c_3", "b%2"]
    assert store.find("%").pipeline == ODD
    store.cancel("c_3", "tester")
    assert (store.get("c_3").status, store.get("c_3").cancel_requested) == (Status.CANCELLED, True)


def test_any_text_can_be_said_of_a_run_and_expires_once_the_run_has_ended(store):
    going, ended = claimed(store, "going"), claimed(store, "ended")
    for claim in (going, ended):
        claim.say(f"{ODD}\0\udcff")
    ended.finish(Status.FAILED)
    assert store.delete_logs(0) == 0
    assert store.delete_logs(store.database.clock() + 1) == 1
    assert (store.last_notice("going"), store.last_notice("ended")) == (f"{ODD}\\0\\udcff", "")


def test_a_withdrawn_run_leaves_no_trace_and_its_claim_can_write_nothing(store):
    (claim := claimed(store, "a")).withdraw()
    with pytest.raises(TakenOver):
        claim.mark_cancelled("")
    assert store.latest() == []


def test_one_server_takes_a_notification(store):
    claimed(store, "a", ODD, Trigger.API).finish(Status.SUCCEEDED)
    [run] = store.due_for_notification()
    assert [store.postpone_notification(run, seconds) for seconds in (60, 60, None, None)] == [True, False, True, False]


def test_a_run_sees_what_those_ahead_of_it_hold_and_have_finished(store):
    first, second = RunHolds(claimed(store, "a")), RunHolds(claimed(store, "b"))
    held = {ODD: Hold("s.a", 0, 1, "", False, {"s.a": "w"})}
    assert not second.join({}, may_begin=True)
    assert first.join(held, may_begin=True) and second.join({}, may_begin=True)
    assert second.ahead() == {"a": held}
    step = {"run": "a", "kind": "sql", "detail": "", "window": "w", "place": 0, "code": ""}
    with store.database.transaction() as db:
        db.insert(steps, *(step | {"id": each, "asset": each, "state": each} for each in ("succeeded", "running")))
    assert second.finished_with("a", {"w"}) == {("succeeded", "w")}


def test_steps_that_an_earlier_epoch_left_over_are_dropped(store):
    step = {"run": "a", "asset": "", "kind": "sql", "state": "waiting", "window": "w", "place": 0, "code": ""}
    with store.database.transaction() as db:
        db.insert(steps, *(step | {"id": each, "detail": each} for each in (LEFT_OVER, "own")))
    Journal(claimed(store, "a"), SimpleNamespace(id="a", request=queued("a").request)).drop_left_overs()
    assert [each.id for each in store.steps("a")] == ["own"]


def test_a_heartbeat_hears_of_a_request_to_cancel(store, monkeypatch):
    monkeypatch.setenv("URSID_LEASE_SECONDS", "3")
    with claimed(store, "a").kept_alive((heard := []).append):
        store.cancel("a", "tester")
        assert servers.eventually(lambda: heard)[0].reason == "by tester"


def test_runs_take_turns_at_a_table(store):
    first, second = (RunLocks(claimed(store, id), SimpleNamespace(id=id)) for id in "ab")
    assert (first.take_table(ODD, "1"), second.take_table(ODD, "2")) == ([], None)
    first.release_table(ODD, jobs_ended=False)
    assert second.take_table(ODD, "2") == ["1"]
    second.release_table(ODD, jobs_ended=True)
    assert first.take_table(ODD, "3") == []


def test_a_tick_fires_once_unless_it_was_premature(store):
    at, ticks = datetime(2024, 1, 2, tzinfo=UTC), Ticks(store.database, ODD, "", "default")
    assert [ticks.fire(at, None, queued(id), ODD) for id in "ab"] == [True, False]
    assert (early := ticks.after(at.replace(day=1))) == {Tick(at.timestamp(), "a")}
    assert Ticks(store.database, ODD, "", "default", early).fire(at, None, queued("c"))
    assert (ticks.latest(), store.last_notice("a")) == (at, ODD)


def test_servers_and_pinned_resources_are_remembered_and_forgotten(store):
    offer = Offer("a", "url", ODD, "default", Destination(False, "", {}))
    announce(store.database, "a", [offer], 60)
    announce(store.database, "b", [replace(offer, server="b")], 0)
    assert live_offers(store.database, ODD) == [offer]
    known = KnownResources(store.database, SimpleNamespace(pipeline=SimpleNamespace(name=ODD), request=offer))
    for id in "12":
        known.remember("db", PinnedResource(id, ODD))
    assert known.read() == {"db": PinnedResource("2", ODD)}
    known.forget()
    assert known.read() == {}


def test_the_ledger_is_compacted_and_forgotten(store):
    copy, table = LedgerCopy(store.database), SimpleNamespace(key=ODD, former_key="")
    with store.database.transaction() as db:
        add_entries(db, ((ODD, Entry(Mark.BUILT, n, n + 1, n + 1, n + 2)) for n in range(3)))
    before = copy.versions()
    copy.compact(["absent", *copy.crowded()])
    assert copy.versions() != before and copy.version() == (4, 1)
    assert [(each.start, each.stop) for each in copy.rows([table])[ODD].values()] == [(0, 3)]
    copy.forget([table])
    assert copy.versions() == copy.read([]) == {}


def test_compaction_leaves_the_rows_that_still_hold(store):
    copy, table, now = LedgerCopy(store.database), SimpleNamespace(key="t", former_key=""), store.database.clock()
    old, recent = Entry(Mark.BUILT, 0, 1, 1, 2, "a"), Entry(Mark.BUILT, 1, 2, now, now, "b")
    with store.database.transaction() as db:
        add_entries(db, (("t", each) for each in (old, recent, recent, old._replace(written=3))))
    before = copy.read([table])
    copy.compact(["t"])
    assert (list(copy.rows([table])["t"]), copy.read([table])) == ([3, 5], before)


@pytest.mark.parametrize("limit", [1, 2, 3, 9])
def test_the_timeline_has_the_attempts_that_began_last_whenever_they_ended(store, limit):
    times = [(1, 9), (2, None), (3, 4), (5, 8), (6, 7), (7, None), (None, 8)]
    same = {"run": "a", "step": "s", "epoch": 1, "queue": "", "queued_at": 0}
    rows = (same | {"number": n, "started_at": start, "ended_at": end} for n, (start, end) in enumerate(times))
    with store.database.transaction() as db:
        db.insert(attempts, *rows)
    found, total, _ = latest_attempts(store.database, "a", limit)
    assert ([each.started_at for each in found], total) == ([1, 2, 3, 5, 6, 7][-limit:], 6)


def test_a_restart_of_postgres_between_transactions_goes_unnoticed(tmp_path):
    with servers.Postgres() as server, closing(Database(server.url("postgres"), tmp_path)) as database:
        claimed(store := RunStore(database), "a").finish(Status.SUCCEEDED)
        server.stop()
        server.start()
        assert ids(store.latest()) == ["a"]
