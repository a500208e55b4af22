"""A connection's `max_concurrent_assets`, across the runs of one run store."""

import json
import random
import time
from collections import Counter
from contextlib import ExitStack, closing

from support.servers import eventually
from support.serving import served
from ursid.requesting import new_request
from ursid.settings import Settings
from ursid_coordinator.store.claims import Claim
from ursid_coordinator.store.database import Database
from ursid_coordinator.store.holds import RunHolds
from ursid_coordinator.store.places import Stake, share_out, trade_places
from ursid_coordinator.store.queueing import QueuedRun
from ursid_coordinator.store.stored_runs import Trigger

NARROW = {"secrets": [{"key": "api-key"}]}


def limit_to(project, count):
    project.configure(more={"generic": [{"name": "api-key", "value": "x", "max_concurrent_assets": count}]})


def test_runs_share_the_places(pg, tmp_path):
    limit_to(pg, 2)
    note = f"open('{tmp_path}/moves', 'a').write"
    for name in "abc":
        pg.script(
            name, f"import time\n{note}('+')\ntime.sleep(0.2)\n{note}('-')", meta={"parallel_windows": True}, **NARROW
        )
    with ExitStack() as stack:
        days = "--start-date 2024-01-01 --end-date 2024-01-04"
        for each in [stack.enter_context(pg.started(f"backfill assets/{name}.py {days}")) for name in "abc"]:
            each.ends()
    moves = (tmp_path / "moves").read_text()
    assert len(moves) == 24
    assert max(moves[:at].count("+") - moves[:at].count("-") for at in range(len(moves))) <= 2


def test_a_step_says_who_has_the_place_and_gets_it_when_the_holder_dies(either, gate):
    limit_to(either, 1)
    either.script("holder", gate.code, **NARROW)
    either.script("other", "pass", **NARROW)
    with either.started("run assets/holder.py") as holder:
        gate.await_arrival()
        id = json.loads(either.ursid("runs -o json"))[0]["id"]
        with either.started("run assets/other.py") as other:
            other.await_text(f"takes 1 at once and also serves `{id}`")
            eventually(lambda: "1 at once for the connection api-key" in either.ursid("status"))
            holder.process.kill()
            other.ends()


def test_a_tick_goes_ahead_of_a_backfill_that_was_there_first(duck, gate, tmp_path):
    limit_to(duck, 1)
    note = f"open('{tmp_path}/order', 'a').write"
    duck.script("history", f"{gate.code}\n{note}('b')", meta={"parallel_windows": True}, **NARROW)
    with served(duck) as server:
        id = server.start(kind="backfill", start_date="2024-01-01", end_date="2024-01-03")
        gate.await_arrival()
        header = "secrets: [{key: api-key}]"
        duck.write("nightly/assets/tick.py", f'"""@bruin\nname: tick\n{header}\n@bruin"""\n{note}("t")')
        duck.write("nightly/pipeline.yml", "name: nightly\nschedule: daily\n")
        (tick,) = eventually(lambda: server.get("/runs", pipeline="nightly"))
        eventually(lambda: id in server.get(f"/runs/{tick['id']}")["notice"])
        gate.open()
        server.reaches(id, "succeeded")
    assert (tmp_path / "order").read_text() == "btbb"


def test_places_are_never_overdrawn_and_never_all_left_idle():
    for seed in range(500):
        chance = random.Random(seed)
        limits = {pool: chance.randint(1, 3) for pool in "abc"}
        held = Counter({pool: chance.choice([0, 0, chance.randint(0, limit)]) for pool, limit in limits.items()})
        stakes = [
            Stake(limits, {}, [(chance.sample("abc", chance.randint(1, 2)), chance.randint(1, 3)) for _ in range(2)])
            for _ in range(3)
        ]
        grants, taken = list(share_out(stakes, held.copy())), held.copy()
        for stake, counts in zip(stakes, grants, strict=True):
            for (pools, wanted), count in zip(stake.wanted, counts, strict=True):
                assert 0 <= count <= wanted
                taken.update(pools * count)
        assert all(taken[pool] <= limit for pool, limit in limits.items()), seed
        assert bool(grants[0][0]) == all(held[pool] < limits[pool] for pool in stakes[0].wanted[0][0]), seed


def test_an_ingestr_asset_needs_a_place_at_its_source(pg, gate):
    source = pg.warehouse.connection | {"name": "source", "max_concurrent_assets": 1}
    pg.configure(more={"postgres": [source]})
    pg.warehouse.sql("create table public.given as select 1 as n")
    pg.script("holder", gate.code, secrets=[{"key": "source"}])
    pg.write("other/pipeline.yml", "name: other\n")
    copying = {"source_connection": "source", "source_table": "public.given", "destination": "postgres"}
    asset = {"name": "s.copy", "type": "ingestr", "connection": pg.warehouse.name, "parameters": copying}
    pg.write("other/assets/copy.asset.yml", json.dumps(asset))
    with pg.started("run assets/holder.py"):
        gate.await_arrival()
        with pg.started("run other") as other:
            other.await_text("Steps wait for the connection source")
            gate.open()
            other.ends()


def test_a_run_keeps_its_place_and_its_turn_while_nobody_reaches_the_store(tmp_path):
    def claimed(name, lease):
        request = new_request(None, None, environment="default")
        queued = QueuedRun(name, 1, name, "pipeline.yml", request, "", [], Trigger.COMMAND, "somebody")
        return Claim.by_a_command(queued, database, Settings(cache=tmp_path, lease_seconds=lease))

    def gets_a_place(claim):
        return trade_places(claim, "default", Stake({"pool": 1}, {}, [(["pool"], 1)]))[0] == [1]

    with closing(Database("", tmp_path)) as database:
        waiter, holder = claimed("waiter", 2), claimed("holder", 600)
        assert gets_a_place(holder) and RunHolds(holder).join({}, may_begin=True)
        (holds := RunHolds(waiter)).join({}, may_begin=True)
        holder.write(lambda db: holder.touch(db, lease_seconds=1))
        time.sleep(1.1)
        assert not gets_a_place(waiter) and list(holds.ahead()) == ["holder"]
        eventually(lambda: gets_a_place(waiter))
