"""Whole runs, embedded and on a cluster, on each warehouse."""

import pytest

from support.projects import API_KEY, table
from support.servers import PASSWORD

MARK = """
import time
with open({!r}, "ab", buffering=0) as log:
    log.write(b"(")
    time.sleep(0.3)
    log.write(b")")
"""


def test_a_seed_a_python_asset_and_sql_run_in_order(anywhere, db):
    anywhere.seed("raw.people", "id,name\n1,Ada\n2,Grace\n")
    anywhere.write("lib/orders.py", "ROWS = [{'person': 1, 'amount': 1.5}, {'person': 1, 'amount': 2}]")
    code = "from lib.orders import ROWS\ndef materialize():\n    print('fetching')\n    return ROWS"
    anywhere.python("raw.orders", code, table("append"))
    query = "select name, sum(amount) as total from raw.people join raw.orders on person = id group by name;"
    anywhere.sql(
        "mart.spend", query, depends=["raw.people", "raw.orders"], columns=[{"name": "name", "checks": "unique"}]
    )
    assert "raw.orders | fetching" in anywhere.run()
    anywhere.run()
    assert db.sql("select * from mart.spend") == [("Ada", 7)]


def test_a_failure_stops_its_branch_and_continue_finishes_the_rest(anywhere, db):
    anywhere.rows("s.first", [{"n": 1}], table("append"))
    anywhere.script("s.bad", "raise ValueError('the feed is empty')", depends="s.first")
    anywhere.sql("s.below", "select '{{ start_date }}' as day", depends="s.bad")
    anywhere.sql("s.beside", "select 1 as n", table("append"), depends=[{"asset": "s.bad", "mode": "symbolic"}])
    summary = anywhere.fails("--start-date 2024-03-01").partition("\n\n")[2]
    assert summary.startswith("✗ s.bad\n  assets/s_bad.py:5: ValueError: the feed is empty\n\nHeld back: s.below")
    assert db.has("s.beside") and not db.has("s.below")

    anywhere.script("s.bad", "", depends="s.first")
    anywhere.run("--continue")
    assert db.sql("select day, first.n, beside.n from s.below, s.first, s.beside") == [("2024-03-01", 1, 1)]
    assert "nothing to continue" in anywhere.run("--continue")


def test_waiting_sensors_hold_no_slot(anywhere, db):
    sensors = [f"w.table{number}" for number in range(5)]
    for name in sensors:
        anywhere.yaml(name, "sensor.table", parameters={"table": "s.late", "poke_interval": "200ms"})
    anywhere.yaml("w.query", "sensor.query", depends=sensors, parameters={"query": "select n from s.late;"})
    anywhere.script("pause", "import time; time.sleep(1)")
    anywhere.sql("s.late", "select 1 as n", depends="pause")
    anywhere.sql("s.result", "select n from s.late", depends="w.query")
    assert "waiting for the table s.late" in anywhere.run("--workers 1")
    assert db.column("select n from s.result") == [1]


def test_secrets_reach_the_asset_and_no_output(anywhere):
    code = """
        from os import environ
        print(environ["api-key"], environ[environ["BRUIN_CONNECTION"]])
        raise KeyError(environ["api-key"])
    """
    anywhere.script("t", code, secrets=["api-key"], connection=anywhere.warehouse.name)
    output = anywhere.fails()
    kept = b"".join(path.read_bytes() for path in (anywhere.root / ".ursid").rglob("*") if path.is_file())
    assert "KeyError: '***'" in output and b"KeyError: '***'" in kept
    for secret in (API_KEY, PASSWORD):
        assert secret not in output and secret.encode() not in kept


@pytest.mark.needs("standard_sql")
def test_a_timeout_cancels_the_query(anywhere, db):
    endless = {
        "duckdb": "select sum(hash(range)) as n from range(10000000000000)",
        "postgres": "select 1 as n from pg_sleep(600)",
    }
    anywhere.sql("s.t", endless[db.type], timeout="1s")
    assert "Timed out after 1 s" in anywhere.fails()
    assert not db.has("s.t")


def test_runs_at_once_leave_one_copy(anywhere, db):
    anywhere.pipeline(concurrency=3)
    anywhere.rows("s.t", "[{'part': 1, 'n': n} for n in range(20_000)]", table("delete+insert", incremental_key="part"))
    with anywhere.started("run") as first, anywhere.started("run") as second:
        anywhere.run()
        first.ends(), second.ends()
    assert db.column("select count(*) from s.t") == [20_000]


def test_runs_that_share_an_asset_take_turns(duck, tmp_path):
    duck.script("t", MARK.format(str(tmp_path / "marks")).replace("0.3", "2"))
    with duck.started("run") as first:
        first.await_text("t: running")
        assert "t waits for" in duck.run()
        first.ends()
    assert (tmp_path / "marks").read_text() == "()()"


def test_limits_cap_the_steps_in_flight(duck, tmp_path):
    marks = tmp_path / "marks"
    for name in "abc":
        duck.script(name, MARK.format(str(marks)), secrets=["narrow"])

    def overlaps(arguments="", limit=None, **settings):
        duck.pipeline(**settings)
        duck.configure(more={"generic": [{"name": "narrow", "value": "x", "max_concurrent_assets": limit}]})
        marks.write_text("")
        duck.run(arguments)
        return "((" in marks.read_text()

    assert [overlaps(), overlaps("--workers 1"), overlaps(max_active_steps=1), overlaps(limit=1)] == [
        True,
        False,
        False,
        False,
    ]


def test_retries_come_from_the_asset_before_the_pipeline(duck):
    duck.pipeline(retries=2)
    for name, own in (("a", None), ("b", 0)):
        duck.script(name, f"open('{name}', 'a').write('x'); raise SystemExit(1)", retries=own)
    duck.fails()
    assert [(duck.root / name).read_text() for name in "ab"] == ["xxx", "x"]


def test_sensor_modes_and_timeouts(project):
    parameters = {"query": "select '{{ start_date }}' = '2024-05-05'", "poke_interval": 1, "timeout": "1s"}
    project.yaml("w.never", "sensor.query", parameters=parameters)
    assert "Timed out after 1 s of waiting" in project.fails()
    assert "Not ready" in project.fails("--sensor-mode once")
    project.run("--sensor-mode skip")
    project.run("--start-date 2024-05-05")


def test_the_key_sensor_matches_wildcards(duck, s3):
    keys = {"access_key": s3.key_id, "secret_key": s3.secret, "endpoint_url": s3.endpoint}
    duck.configure(more={"aws": [{"name": "aws-default", **keys}]})
    duck.yaml("w.file", "s3.sensor.key_sensor", parameters={"bucket_name": s3.bucket, "bucket_key": "in/*.{csv,json}"})
    for key, status in (("in/deeper/a.csv", 1), ("in/a.csv.tmp", 1), ("in/a.json", 0)):
        s3.client.put_object(Bucket=s3.bucket, Key=key, Body=b"")
        duck.ursid("run --sensor-mode once", status)


def test_only_runs_the_main_steps_or_the_checks(duck):
    duck.sql("s.t", "select -1 as n", table("append"), columns=[{"name": "n", "checks": "positive"}])
    duck.run("--only main")
    duck.fails("--only checks")
    assert duck.warehouse.column("select n from s.t") == [-1]


def test_a_staged_file_is_kept_only_for_as_long_as_continue_can_use_it(pg):
    def staged():
        return [path for path in (pg.root / ".ursid/storage").rglob("*") if path.is_file()]

    pg.warehouse.sql("create schema s; create table s.held (n bigint)")
    pg.warehouse.fill_the_disk_for("s.held")
    pg.rows("s.good", [{"n": 1}])
    pg.rows("s.held", [{"n": 1}], table("append"))
    pg.rows("s.bad", [{"n": 1}], table("delete+insert", incremental_key="missing"))
    assert "no column `missing`" in pg.fails()
    assert len(staged()) == 1
    pg.warehouse.sql("drop trigger full_disk on s.held")
    pg.rows("s.bad", [{"n": 2}])
    pg.run("--continue")
    assert pg.warehouse.sql("select held.n, bad.n from s.held, s.bad") == [(1, 2)]
    assert not staged()
