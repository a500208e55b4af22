"""Runs that outlive their coordinator."""

import copy
import json
import shutil
import time

import pytest

from support import warehouses
from support.projects import config_text, table
from support.servers import Postgres, eventually
from support.serving import served


def kill_at_gate(project, gate, command="run"):
    with project.started(command) as run:
        gate.await_arrival()
        run.process.kill()
    return json.loads(project.ursid("runs -o json"))[0]["id"]


def test_a_server_adopts_a_killed_run_unasked_and_repeats_no_commit(either, gate, appending):
    either.sql("s.first", "select 1 as n", table("append"))
    either.script("after_first", f"open('{gate.file}.log', 'a').write('x')", depends="s.first")
    with served(either) as server, either.started("run") as run:
        gate.await_arrival()
        run.await_text("after_first: succeeded")
        run.process.kill()
        gate.await_arrival(2)
        gate.open()
        assert server.reaches(server.get("/runs")[0]["id"], "succeeded")["epoch"] == 2
    assert either.warehouse.sql("select (select count(*) from s.first), count(*) from s.numbers") == [(1, 3)]
    assert gate.file.with_suffix(".log").read_text() == "x"


@pytest.mark.parametrize(("retries", "status", "tries"), [(0, "failed", 1), (1, "succeeded", 2)])
def test_a_script_that_was_cut_off_is_repeated_only_with_a_retry(either, gate, retries, status, tries):
    either.script("mail", gate.code, retries=retries)
    id = kill_at_gate(either, gate)
    gate.open()
    with served(either) as server:
        server.reaches(id, status)
        assert len(gate.arrivals) == tries
        if not retries:
            assert "outcome unknown" in server.get(f"/runs/{id}/steps")[0]["detail"]
            server.post(f"/runs/{id}/continue")
            server.reaches(id, "succeeded")


def test_a_step_that_had_failed_stays_failed(either, gate, appending):
    either.script("mail", f"open('{gate.file}.log', 'a').write('x')\nraise ValueError('bounced')")
    with either.started("run") as run:
        gate.await_arrival()
        run.await_text("mail: failed")
        run.process.kill()
    gate.open()
    with served(either) as server:
        server.reaches(id := server.get("/runs")[0]["id"], "failed")
        assert "bounced" in server.get(f"/runs/{id}/steps", state="failed")[0]["detail"]
    assert gate.file.with_suffix(".log").read_text() == "x"
    assert either.warehouse.column("select count(*) from s.numbers") == [3]


def test_an_adopted_cluster_run_stays_on_the_code_that_it_began_with(pg, cluster, gate, appending):
    cluster.start_workers()
    id = kill_at_gate(pg, gate)
    (file := pg.root / "assets/s_numbers.py").write_text(file.read_text().replace("range(3)", "range(9)"))
    gate.open()
    with served(pg) as server:
        server.reaches(id, "succeeded")
    assert pg.warehouse.column("select count(*) from s.numbers") == [3]


def test_a_run_is_not_adopted_where_that_could_misplace_its_rows(pg, gate, appending, postgres_server):
    pg.variables["URSID_LEASE_SECONDS"] = "2"
    pg.write("other.yml", config_text(warehouses.Postgres(postgres_server)))
    id = kill_at_gate(pg, gate, "run --config-file other.yml")
    gate.open()
    with served(pg) as server:
        server.command.await_text("other connections")
        assert server.get(f"/runs/{id}")["status"] == "abandoned"
        server.post(f"/runs/{id}/continue", 409)


def test_an_adopted_run_skips_what_has_been_built_since(pg, gate, appending):
    pg.variables["URSID_LEASE_SECONDS"] = "2"
    id = kill_at_gate(pg, gate)
    gate.open()
    pg.run()
    with served(pg) as server:
        server.reaches(id, "succeeded")
        assert "Will skip s.numbers" in str(server.get(f"/runs/{id}/logs"))
    assert pg.warehouse.column("select count(*) from s.numbers") == [3]


def test_a_stopped_server_lets_steps_end_and_leaves_the_rest_for_the_next(either, gate):
    either.script("mail", gate.code)
    either.sql("s.after", "select 1 as n", table("append"), depends="mail")
    with served(either) as server:
        id = server.start()
        gate.await_arrival()
        server.command.process.terminate()
        server.command.await_text("Waiting up to")
        gate.open()
        assert "is left for the next server" in server.command.ends()
    assert not either.warehouse.has("s.after")
    with served(either) as server:
        server.reaches(id, "succeeded")
    assert (len(gate.arrivals), either.warehouse.column("select count(*) from s.after")) == (1, [1])


def test_a_script_that_no_worker_had_begun_is_handed_over_whole(pg, cluster, gate):
    cluster.start_workers(1, ["--concurrency", "1"])
    for name in ("one", "two"):
        pg.script(name, gate.code)
    with served(pg) as server:
        id = server.start()
        gate.await_arrival()
        server.command.process.terminate()
        eventually(lambda: server.get(f"/runs/{id}/steps", state="ready"))
        gate.open()
        server.command.ends()
    assert len(gate.arrivals) == 1
    with served(pg) as server:
        server.reaches(id, "succeeded")
    assert len(gate.arrivals) == 2


def test_a_run_waits_for_a_redis_that_is_away_when_it_is_due(pg, cluster, redis):
    pg.sql("s.t", "select 1 as n")
    redis.stop()
    with served(pg) as server:
        id = server.start()
        eventually(lambda: "Redis at" in server.get(f"/runs/{id}")["notice"])
        assert "Redis at" in server.get("/cluster")["problem"]
        redis.start()
        cluster.start_workers()
        server.reaches(id, "succeeded")


def test_a_healthy_run_is_not_adopted_because_the_store_was_away(pg, gate):
    pg.script("mail", gate.code)
    with Postgres() as store:
        pg.variables |= {"URSID_STATE": store.url("postgres"), "URSID_LEASE_SECONDS": "5"}
        with served(pg) as server, pg.started("run") as run:
            gate.await_arrival()
            store.stop()
            time.sleep(6)
            store.start()
            id = eventually(lambda: server.get("/runs", status="running"))[0]["id"]
            gate.open()
            run.ends()
            assert server.reaches(id, "succeeded")["epoch"] == 1


def test_a_second_server_whose_connections_lead_elsewhere_leaves_the_pipeline_alone(duck, postgres_server, tmp_path):
    duck.variables["URSID_STATE"] = warehouses.Postgres(postgres_server).url
    duck.write(".bruin.yml", config_text(more={"duckdb": [{"name": duck.warehouse.name, "path": "own.duckdb"}]}))
    duck.sql("s.t", "select 1 as n")
    other = copy.copy(duck)
    other.root = shutil.copytree(duck.root, tmp_path / "other")
    with served(duck) as first, served(other) as second:
        assert f"left to the server at {first.url}" in second.command.output
        for _ in range(3):
            first.reaches(second.start(), "succeeded")
    assert not (other.root / "own.duckdb").exists()
