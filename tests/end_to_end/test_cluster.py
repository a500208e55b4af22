"""What only a cluster does."""

import json
import os
import re
import shutil
from pathlib import Path

import pytest

from support import warehouses
from support.clusters import Cluster
from support.projects import Project, config_text, table
from support.servers import eventually

SHOP = Path(__file__).parents[2] / "examples/shop"
SHOP_WEEK = "--start-date 2024-03-01 --end-date 2024-03-07"


@pytest.fixture
def shop(tmp_path, duck):
    shutil.copytree(SHOP, duck.root, dirs_exist_ok=True, ignore=shutil.ignore_patterns("*.duckdb*", ".ursid"))
    return duck


def test_the_example_runs_on_two_workers_with_s3_and_postgres(shop, tmp_path, redis, s3, postgres_server):
    db = warehouses.Postgres(postgres_server)
    names = {
        "PGHOST": "host",
        "PGPORT": "port",
        "PGUSER": "username",
        "PGPASSWORD": "password",
        "PGDATABASE": "database",
    }
    with Cluster(tmp_path, redis, s3, (SHOP / ".bruin.yml").read_text()) as cluster:
        cluster.start_workers(
            2, ["--concurrency", "1"], **{name: str(db.connection[key]) for name, key in names.items()}
        )
        shop.variables |= cluster.variables
        for _ in range(2):
            output = shop.run(f"{SHOP_WEEK} --environment postgres --var warehouse=pg --var vip_spend=2000")
            assert len(set(re.findall(r" on (\S+)$", output, re.MULTILINE))) == 2
    assert "raw.orders | Fetching orders from 2024-03-01 to 2024-03-07" in output
    assert all("/snapshots/" in key for key in s3.keys(cluster.prefix))

    prices = dict(db.sql("select sku, price from raw.products"))
    orders = db.sql("select customer_id, sku, quantity from raw.orders where status = 'paid'")
    spent = {id: sum(prices[sku] * count for buyer, sku, count in orders if buyer == id) for id in range(1, 9)}
    assert db.column("select count(*) from raw.orders") == [7 * 40]
    assert db.sql("select id, spent, is_vip from mart.customers order by id") == [
        (id, sum_, sum_ >= 2000) for id, sum_ in spent.items()
    ]
    assert db.sql("select count(distinct sold_on), sum(revenue) from mart.daily_revenue") == [(7, sum(spent.values()))]

    # Embedded and on DuckDB, it gives the same.
    shop.variables.clear()
    shop.run(SHOP_WEEK)
    embedded = json.loads(shop.ursid("query -c shop -o json -q 'select spent from mart.customers order by id'"))
    assert embedded["rows"] == [[str(each)] for each in spent.values()]


def test_a_queue_that_nobody_takes_is_named_and_the_run_waits_for_it(pg, cluster):
    cluster.start_workers()
    pg.sql("s.plain", "select 1 as n", instance="b1.nano")
    pg.script("heavy", "import os; print('on', os.environ['MACHINE'])", instance="gpu")
    with pg.started("run") as run:
        run.await_text("No worker takes the queue `gpu`")
        run.await_text("s.plain: succeeded")
        cluster.start_workers(1, ["--queues", "gpu"], MACHINE="the big one")
        assert "on the big one" in run.ends()


def test_a_run_has_its_own_copy_and_stays_on_the_code_that_it_began_with(pg, cluster, tmp_path):
    cluster.start_workers(2)
    wait = f"import os, time\nwhile not os.path.exists({str(tmp_path / 'go')!r}): time.sleep(0.05)"
    pg.script("first", f"open('passed.txt', 'x').write('on'); print('waiting')\n{wait}")
    pg.write("lib.py", "WORD = 'old'")
    for name in "abcd":
        row = "{'v': lib.WORD + open('passed.txt').read(), 'config': os.path.exists('.bruin.yml')}"
        code = f"import lib, os\ndef materialize(): return [{row}]"
        pg.python(f"s.{name}", code, depends="first")
    with pg.started("run --one-worker") as run:
        run.await_text("first | waiting")
        pg.write("lib.py", "WORD = 'new'")
        (tmp_path / "go").touch()
        run.ends()
    assert pg.warehouse.sql("select * from s.a") == [("oldon", False)]
    pg.run("--one-worker")
    assert pg.warehouse.sql("select * from s.d") == [("newon", False)]
    assert not (pg.root / "passed.txt").exists()


def test_a_worker_refuses_a_run_with_another_schema_prefix_and_names_a_missing_connection(pg, cluster):
    cluster.start_workers()
    pg.sql("s.t", "select 1 as n")
    pg.configure(schema_prefix="dev_")
    assert "`schema_prefix` is dev_, but this worker's" in pg.fails()
    assert not pg.warehouse.has("s.t")
    pg.configure(more={"postgres": [{**pg.warehouse.connection, "name": "only-here"}]})
    pg.sql("s.t", "select 1 as n", connection="only-here")
    assert "has no connection `only-here`" in pg.fails()


def test_an_asset_inherits_only_its_own_connections_variables(pg, cluster, tmp_path):
    generic = [{"name": "mine", "value": "${MINE}"}, {"name": "other", "value": "${OTHER}"}]
    (tmp_path / "vars").write_text("MINE=first-canary\nOTHER=second-canary\nPLAIN=plain")
    cluster.start_workers(1, ["--env-file", tmp_path / "vars"], config_text(more={"generic": generic}))
    pg.script("t", "import os; print([os.environ.get(name) for name in ('MINE', 'OTHER', 'PLAIN')])", secrets=["mine"])
    assert "['***', None, 'plain']" in pg.run()


def test_one_worker_owns_a_duckdb_file_and_one_with_another_file_is_refused(tmp_path, redis):
    config = config_text(more={"duckdb": [{"name": "duckdb-default", "path": "data/w.db"}]})
    project = Project(tmp_path / "project", warehouses.DuckDB(tmp_path))
    project.write("assets/direct/requirements.txt", "duckdb")
    for number in range(6):
        project.sql(f"s.t{number}", "select 1 as n", table("append"))
    code = "import duckdb\nduckdb.connect('data/w.db').execute('create or replace table s.own as from s.t0')"
    project.script("direct", code, "assets/direct/run.py", depends="s.t0")
    project.sql("export", "copy s.own to 'own.csv'", False, depends="direct")
    project.sql("s.back", "from 'own.csv'", depends="export")
    count = {"name": "rows", "query": "select count(*) from s.back"}
    project.yaml("s.count", "source", depends="s.back", custom_checks=[count])
    with Cluster(tmp_path, redis, None, config) as cluster:
        project.variables |= cluster.variables
        (owner,), _ = cluster.start_workers(), cluster.start_workers()
        assert "returned 1, not 0" in project.fails()
        assert "returned 2, not 0" in project.fails()
        assert len(list(tmp_path.glob("worker-*/data/w.db"))) == 1

        owner.process.terminate()
        owner.ends()
        assert "not the DuckDB file that earlier runs wrote to" in project.fails()
        assert "returned 1, not 0" in project.fails("--new-duckdb-file")


def test_a_duckdb_file_that_is_open_elsewhere_is_waited_for_and_not_read_meanwhile(duck):
    duck.sql("s.t", "select 1 as n")
    with eventually(duck.warehouse._connect) as held:
        os.utime(duck.warehouse.path, (0, 1))
        with duck.started("run") as run:
            run.await_text("which another process has open")
            # A header that is read now may be out of date by the time of the lock.
            assert duck.warehouse.path.stat().st_atime == 0
            held.close()
            run.ends()


def test_duckdb_spills_beside_its_file(duck):
    duck.sql("s.t", "select current_setting('temp_directory') as folder")
    duck.run()
    assert duck.warehouse.column("from s.t") == [f"{duck.warehouse.path}.tmp"]


def test_a_cluster_without_storage_or_redis_says_so(duck, redis):
    assert "URSID_STORAGE" in duck.ursid(f"run --broker {redis.url}", 2)
    redis.stop()
    output = duck.fails(f"--storage shared --broker {redis.url.replace('//', '//:hunter2@')}")
    assert "Check URSID_BROKER" in output and "hunter2" not in output


def test_a_changed_config_file_reaches_the_next_run_and_not_one_that_is_going(pg, cluster, gate, postgres_server):
    pg.script("held", gate.code)
    pg.sql("s.t", "select 1 as n", table("append"), depends="held")
    (worker,), other = cluster.start_workers(), warehouses.Postgres(postgres_server)
    (config,) = cluster.folder.glob("worker-*/config.yml")
    with pg.started("run") as run:
        gate.await_arrival()
        config.write_text("environments: [")
        worker.await_text("stay as they were")
        config.write_text(config_text(other))
        worker.await_text("has changed")
        gate.open()
        run.ends()
    pg.run()
    assert [each.column("select count(*) from s.t") for each in (pg.warehouse, other)] == [[1], [1]]
