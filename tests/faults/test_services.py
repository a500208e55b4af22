"""Redis, the warehouse, the object store, the run store and the disk let a run down."""

import resource
import signal
import time

import pytest

from support import servers, warehouses
from support.clusters import Cluster
from support.projects import Project, config_text, table
from support.servers import eventually

ONCE = [0, 1, 2]


def numbers(project):
    return project.warehouse.column("select n from s.numbers order by n")


@pytest.mark.parametrize("ends_meanwhile", [False, True])
@pytest.mark.parametrize("seconds_away", [0, 10])
def test_redis_comes_back_empty(pg, cluster, redis, gate, appending, seconds_away, ends_meanwhile):
    pg.script("mailer", gate.code)
    cluster.start_workers()
    with pg.started("run") as run:
        gate.await_arrival(2)
        redis.stop()
        if ends_meanwhile:
            gate.open()
        time.sleep(seconds_away)
        redis.start()
        time.sleep(0 if ends_meanwhile else 5)
        gate.open()
        assert "lost" not in run.ends()
    assert (numbers(pg), len(gate.arrivals)) == (ONCE, 2)


def test_a_warehouse_that_is_also_the_run_store_is_away_briefly(tmp_path, gate):
    with servers.Postgres() as server:
        db = warehouses.Postgres(server)
        project = Project(tmp_path / "project", db, {"URSID_STATE": db.url})
        body = f"def materialize():\n    {gate.code}\n    return [{{'n': n}} for n in range(3)]\n"
        project.python("s.numbers", body, table("append"))
        with project.started("run") as run:
            gate.await_arrival()
            server.stop()
            gate.open()
            time.sleep(3)
            server.start()
            run.ends()
        assert (numbers(project), len(gate.arrivals)) == (ONCE, 1)


def test_a_warehouse_that_is_away_is_tried_again_but_a_wrong_password_or_bad_sql_is_not(tmp_path):
    with servers.Postgres() as server:
        project = Project(tmp_path / "project", db := warehouses.Postgres(server))
        project.sql("s.numbers", "select 0 as n", table("append"))
        server.stop()
        with project.started("run") as run:
            run.await_text("trying again after")
            server.start()
            run.ends()
        assert numbers(project) == [0]
        project.sql("s.numbers", "select nonsense")
        assert "trying again" not in project.fails()
        db.connection["password"] = "mistyped"
        project.configure()
        assert "password authentication failed" in (output := project.fails())
        assert "trying again" not in output


def test_the_object_store_is_away_briefly(pg, redis, tmp_path, gate, appending):
    with servers.S3() as s3, Cluster(tmp_path, redis, s3, config_text(pg.warehouse)) as cluster:
        cluster.start_workers()
        with pg.started("run", **cluster.variables) as run:
            gate.await_arrival()
            s3.stop()
            gate.open()
            run.await_text("trying again after")
            s3.start()
            run.ends()
    assert numbers(pg) == ONCE


def test_a_disk_that_fills_while_staging_leaves_the_table_alone(pg, cluster):
    (worker,) = cluster.start_workers()
    pg.rows("s.numbers", [{"n": 0}])
    pg.run()
    # A limit on the size of files fails a write as a full disk does.
    resource.prlimit(worker.process.pid, resource.RLIMIT_FSIZE, (1_000_000, 1_000_000))
    pg.rows("s.numbers", "([dict(n=n) for n in range(30_000)] for _ in range(10))")
    assert "File too large" in pg.fails()
    assert numbers(pg) == [0]


def test_a_staged_file_that_is_cut_short_is_not_loaded(pg, cluster, gate, appending):
    cluster.start_workers()
    with pg.started("run") as run:
        gate.await_arrival()
        run.process.send_signal(signal.SIGSTOP)
        gate.open()
        (file,) = eventually(lambda: list((cluster.folder / "storage").rglob("*.arrow")))
        file.write_bytes(file.read_bytes()[:-20])
        run.process.send_signal(signal.SIGCONT)
        assert "The table is unchanged" in run.ends(1)
    assert not pg.warehouse.has("s.numbers")
    pg.run("--continue")
    assert numbers(pg) == ONCE
