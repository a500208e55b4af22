import random
import sqlite3
from contextlib import closing
from datetime import UTC, datetime, timedelta
from itertools import pairwise

import pytest

from support import warehouses
from support.projects import config_text, table
from support.servers import eventually
from support.serving import served
from ursid.partitions import partition
from ursid.project.schedule import Schedule
from ursid.windows import Window

PERIODS = ["hourly", "@daily", "weekly", "@monthly", "6h", "*/20 * * * *", "30 6 * * MON-FRI", "0 0 L * *"]


def at(text):
    return datetime.fromisoformat(text).replace(tzinfo=UTC)


def days_ago(count):
    return (datetime.now(UTC) - timedelta(days=count)).date()


def log_windows(project, **header):
    project.sql("s.log", "select timestamp '{{ start_datetime }}' as start", table("append"), **header)


def settled(server, count):
    """Waits until at least that many runs are there and all have succeeded."""

    def done():
        runs = server.get("/runs", limit=1000)
        return len(runs) >= count and all(each["status"] == "succeeded" for each in runs) and runs

    return eventually(done)


@pytest.mark.parametrize(
    ("period", "start", "stop"),
    [
        ("daily", "2024-03-12", "2024-03-13"),
        ("@hourly", "2024-03-13T09:00", "2024-03-13T10:00"),
        ("weekly", "2024-03-04", "2024-03-11"),
        ("monthly", "2024-02-01", "2024-03-01"),
        ("@annually", "2023-01-01", "2024-01-01"),
        ("6h", "2024-03-13T00:00", "2024-03-13T06:00"),
        ("30 6 * * MON,FRI", "2024-03-08T06:30", "2024-03-11T06:30"),
        ("15 10 * * *", "2024-03-12T10:15", "2024-03-13T10:15"),
    ],
)
def test_a_new_schedule_begins_with_the_interval_that_has_just_ended(period, start, stop):
    assert Schedule(period, None, False).next_interval(None, at("2024-03-13T10:15")) == Window(at(start), at(stop))


def test_nothing_before_the_start_date_is_run():
    now = at("2024-03-13T10:15")
    assert Schedule("daily", at("2024-05-01"), False).next_interval(None, now) == Window(
        at("2024-05-01"), at("2024-05-02")
    )
    assert Schedule("monthly", at("2024-01-15"), True).next_interval(None, now) == Window(
        at("2024-01-15"), at("2024-02-01")
    )


@pytest.mark.parametrize("seed", range(40))
def test_catching_up_gives_a_backfills_windows_and_a_changed_schedule_leaves_no_gap_or_overlap(seed):
    chance = random.Random(seed)
    start = at("2023-01-01") + timedelta(minutes=chance.randrange(10**6) // 30 * 30)
    now, fired = start + timedelta(days=5000), []
    for period in (first := chance.choice(PERIODS), *chance.sample(PERIODS, 3)):
        for _ in range(10):
            fired.append(Schedule(period, start, True).next_interval(fired[-1].stop if fired else None, now))
    assert fired[:10] == partition(Window(start, fired[9].stop), first, "UTC")
    assert all(earlier.stop == later.start < later.stop for earlier, later in pairwise(fired))
    watched = fired[5].start + (fired[5].stop - fired[5].start) * chance.choice([0, chance.random()])
    assert Schedule(first, start, False).next_interval(None, watched) == fired[4]


def test_without_catchup_only_intervals_that_nobody_watched_are_skipped():
    schedule, since = Schedule("daily", at("2020-01-01"), False), at("2024-03-13T10:15")
    assert schedule.next_interval(at("2024-03-01"), since).start == at("2024-03-12")
    assert schedule.next_interval(at("2024-03-14"), since).start == at("2024-03-14")


def test_catchup_runs_each_interval_once_in_order_across_a_kill(pg):
    pg.variables["URSID_LEASE_SECONDS"] = "2"
    pg.pipeline(schedule="daily", start_date=str(days_ago(12)), catchup=True)
    log_windows(pg)
    with served(pg) as server:
        eventually(lambda: len(server.get("/runs")) > 2)
        server.command.process.kill()
    with served(pg) as server:
        runs = settled(server, 12)
        assert server.get("/pipelines")[0]["next_tick"] == f"{days_ago(-1)}T00:00:00Z"
    starts = [each.date() for each in pg.warehouse.column("select start from s.log order by ctid")]
    assert starts == [days_ago(count) for count in range(12, 0, -1)]
    assert {each["trigger"] for each in runs} == {"schedule"}


def test_two_servers_on_one_store_fire_each_tick_once(pg, postgres_server):
    store = warehouses.Postgres(postgres_server)
    pg.variables["URSID_STATE"] = store.url
    log_windows(pg)
    with served(pg) as one, served(pg) as other:
        pg.pipeline(schedule="daily", start_date=str(days_ago(40)), catchup=True, concurrency=3)
        assert len(settled(one, 40)) == 40
        assert (one.command.output + other.command.output).count(" began: ") == 40
    assert pg.warehouse.sql("select count(*), count(distinct start) from s.log") == [(40, 40)]
    with pytest.raises(Exception, match="duplicate key"):
        store.sql("insert into ursid_ticks select pipeline, variant, environment, at, 'another' from ursid_ticks")


def test_ticks_that_pass_during_a_long_run_wait_their_turn_and_none_is_lost(pg, gate):
    pg.pipeline(schedule="1s")
    pg.script("slow", gate.code)
    log_windows(pg, depends="slow")
    with served(pg) as server:
        eventually(lambda: len(server.get("/runs", status="queued")) >= 2)
        assert len(gate.arrivals) <= 1
        pg.pipeline()
        gate.open()
        eventually(lambda: server.get("/pipelines")[0]["schedule"] == "")
        settled(server, 3)
    starts = pg.warehouse.column("select start from s.log order by ctid")
    assert {later - earlier for earlier, later in pairwise(starts)} == {timedelta(seconds=1)}


def test_missed_intervals_are_named_and_a_restart_fires_nothing_again(duck):
    duck.pipeline(schedule="daily", start_date=str(days_ago(9)))
    log_windows(duck, interval_modifiers={"start": "-2h"})
    duck.run("--start-date 2020-01-01 --end-date 2020-01-02 --only checks")
    with closing(sqlite3.connect(duck.root / ".ursid/runs.sqlite", isolation_level=None)) as db:
        db.execute(
            "insert into ursid_ticks values ('sample', '', 'default', ?, '')", [at(str(days_ago(5))).timestamp()]
        )
    with served(duck) as server:
        latest = settled(server, 2)[0]["id"]
        command = server.get(f"/runs/{latest}/logs")[0]["text"].partition(": ursid ")[2]
        server.command.process.terminate()
        server.command.ends()
    with served(duck) as server:
        eventually(lambda: server.get("/pipelines")[0]["next_tick"] == f"{days_ago(-1)}T00:00:00Z")
        assert len(server.get("/runs")) == 2
    duck.ursid(command)
    starts = duck.warehouse.column("select start from s.log order by 1")
    assert list(map(str, starts)) == [f"{days_ago(count)} 22:00:00" for count in range(6, 1, -1)]


def test_intervals_that_were_run_by_hand_are_not_run_again(pg):
    pg.pipeline(schedule="daily", start_date=str(days_ago(5)), catchup=True)
    log_windows(pg)
    pg.ursid(f"backfill --start-date {days_ago(5)} --end-date {days_ago(3)}")
    pg.run()
    with served(pg) as server:
        eventually(lambda: server.get("/pipelines")[0]["next_tick"] == f"{days_ago(-1)}T00:00:00Z")
        settled(server, 3)
    assert pg.warehouse.sql("select count(*), count(distinct start) from s.log") == [(5, 5)]


def test_a_broken_pipeline_is_shown_stops_no_other_and_runs_once_mended(duck):
    asset = "/* @bruin\nname: s.{0}\ntype: duckdb.sql\nconnection: {1}\n@bruin */\nselect 1"
    (duck.root / "pipeline.yml").unlink()
    for name, text in {
        "good": "schedule: daily",
        "garbled": "schedule: [",
        "odd": "schedule: dayly",
        "aeon": "schedule: 1000000d",
    }.items():
        duck.write(f"{name}/pipeline.yml", f"name: {name}\n{text}\n")
        duck.write(f"{name}/assets/a.sql", asset.format(name, duck.warehouse.name))
    duck.write("twin/pipeline.yml", "name: good\nschedule: daily\n")
    with served(duck) as server:
        assert [each["pipeline"] for each in settled(server, 1)] == ["good"]
        found = {each["file"].split("/")[0]: each for each in server.get("/pipelines")}
        assert {name for name, each in found.items() if each["broken"]} == {"aeon", "garbled", "odd", "twin"}
        problem = found["odd"]["problems"][0]
        assert (problem["file"], problem["line"], "`dayly`" in problem["cause"]) == ("odd/pipeline.yml", 2, True)
        assert "garbled/pipeline.yml" in str(server.post("/runs", 422, pipeline=found["garbled"]["id"]))
        duck.write("garbled/pipeline.yml", "name: mended\nschedule: daily\n")
        assert {each["pipeline"] for each in settled(server, 2)} == {"good", "mended"}
    assert "warning: odd/pipeline.yml:2: `schedule`" in duck.ursid("validate odd")


def test_each_variant_has_its_own_ticks(pg):
    variables = {"region": {"type": "string", "default": "eu"}}
    pg.pipeline(schedule="daily", variables=variables, variants={name: {"region": name} for name in ("eu", "us")})
    pg.sql("s.log", "select '{{ var.region }}' as region", table("append"))
    with served(pg) as server:
        settled(server, 2)
        assert [(each["id"], len(each["runs"])) for each in server.get("/pipelines")] == [
            ("sample@eu", 1),
            ("sample@us", 1),
        ]
    assert pg.warehouse.column("select region from s.log order by 1") == ["eu", "us"]


def caught_up(server):
    eventually(lambda: server.get("/pipelines")[0]["next_tick"] == f"{days_ago(-1)}T00:00:00Z")
    eventually(lambda: not any(each["status"] in ("queued", "waiting", "running") for each in server.get("/runs")))


def test_ticks_finish_what_a_failed_backfill_left_and_continuing_it_then_doubles_nothing(pg):
    pg.pipeline(schedule="daily", start_date=str(days_ago(4)), catchup=True)
    log_windows(pg)
    pg.sql("s.bad", f"select 1 / (date '{days_ago(3)}' - date '{{{{ start_date }}}}') as n", table("append"))
    pg.ursid(f"backfill --start-date {days_ago(4)} --end-date {days_ago(1)}", 1)
    pg.sql("s.bad", "select 1 as n", table("append"))
    with served(pg) as server:
        caught_up(server)
    assert pg.warehouse.sql("select count(*), count(distinct start) from s.log") == [(4, 4)]
    pg.ursid("backfill --continue")
    assert pg.warehouse.sql("select count(*), count(distinct start) from s.log") == [(4, 4)]


@pytest.mark.parametrize("how", ["elsewhere", "cancelled"])
def test_a_run_that_wrote_nothing_here_covers_no_interval(pg, gate, postgres_server, how):
    pg.pipeline(schedule="daily")
    pg.script("held", gate.code)
    log_windows(pg, depends="held")
    if how == "elsewhere":
        gate.open()
        pg.write("dev.yml", config_text(warehouses.Postgres(postgres_server)))
        pg.run("--config-file dev.yml")
    else:
        pg.run("--detach")
    with served(pg) as server:
        if how == "cancelled":
            gate.await_arrival()
            run = server.get("/runs")[-1]
            server.post(f"/runs/{run['id']}/cancel")
            server.reaches(run["id"], "cancelled")
            gate.open()
        caught_up(server)
    assert pg.warehouse.column("select count(*) from s.log") == [1]


def test_a_tick_that_somebody_ran_by_hand_after_its_server_died_appends_nothing(pg, gate, appending):
    pg.variables["URSID_LEASE_SECONDS"] = "2"
    pg.pipeline(schedule="daily")
    with served(pg) as server:
        gate.await_arrival()
        id = server.get("/runs")[0]["id"]
    gate.open()
    pg.run()
    with served(pg) as server:
        server.reaches(id, "succeeded")
    assert pg.warehouse.column("select count(*) from s.numbers") == [3]


def test_catchup_waits_while_the_pipeline_is_broken_and_goes_on_under_a_new_name(pg):
    settings = {"schedule": "daily", "start_date": str(days_ago(5)), "catchup": True}
    pg.pipeline(**settings)
    pg.sql("s.log", "select {{ typo }}")
    with served(pg) as server:
        eventually(lambda: server.get("/runs", status="failed"))
        assert len(server.get("/runs")) == 1
        log_windows(pg)
        caught_up(server)
    pg.pipeline(name="renamed", **settings)
    with served(pg) as server:
        caught_up(server)
    assert pg.warehouse.sql("select count(*), count(distinct start) from s.log") == [(4, 4)]


def test_a_tick_rebuilds_an_asset_that_always_refreshes_from_the_start_date(duck):
    duck.pipeline(schedule="daily", start_date="2024-01-01")
    duck.sql("s.t", "select '{{ start_date }}' as start", table("append"), parameters={"full_refresh": True})
    with served(duck) as server:
        settled(server, 1)
    assert duck.warehouse.column("select start from s.t") == ["2024-01-01"]
