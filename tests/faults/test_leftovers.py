"""What a run leaves behind holds no secret, and does not pile up."""

import base64
import json
import os
import sqlite3
import sys
import time
from contextlib import closing
from urllib.parse import quote
from urllib.request import urlopen

from redis import Redis

from support.projects import API_KEY, started, table
from support.servers import PASSWORD, eventually, free_port, listens

DAY = 86_400


def test_no_secret_reaches_the_terminal_the_logs_the_store_redis_storage_or_flower(pg, cluster, redis, tmp_path):
    body = """
        import base64, os, sys, time, urllib.parse
        for secret in (os.environ["KEY"], os.environ["DB"]):
            print(secret, urllib.parse.quote(secret, safe=""), base64.b64encode(secret.encode()).decode())
            for half in (secret[:6], secret[6:] + "\\n"):
                sys.stdout.write(half), sys.stdout.flush(), time.sleep(0.2)
        raise ValueError(os.environ["KEY"] + os.environ["DB"])
    """
    pg.script(
        "careless",
        body,
        secrets=[{"key": "api-key", "inject_as": "KEY"}, {"key": pg.warehouse.name, "inject_as": "DB"}],
    )
    (worker,), port = cluster.start_workers(), free_port()
    flower = [sys.executable, "-m", "celery", "-b", redis.url, "flower", "--address=127.0.0.1", f"--port={port}"]
    with Redis.from_url(redis.url) as client, started(flower, tmp_path, {"FLOWER_UNAUTHENTICATED_API": "1"}):
        eventually(lambda: listens(port) and client.pubsub_numpat())
        with client.monitor() as monitor:
            terminal = pg.fails()
            client.echo("the end")
            traffic = []
            while "the end" not in (command := monitor.next_command()["command"]):
                traffic.append(command)

        def failed_tasks():
            with urlopen(f"http://127.0.0.1:{port}/api/tasks") as reply:
                return "FAILURE" in (text := reply.read().decode()) and text

        shown = eventually(failed_tasks)
    files = [file for folder in (pg.root / ".ursid", cluster.folder / "storage") for file in folder.rglob("*")]
    stored = [file.read_bytes().decode("latin-1") for file in files if file.is_file()]
    places = [terminal, worker.output, pg.ursid("logs"), pg.ursid("status"), "\n".join(traffic), shown]
    assert all("ValueError" in place or "careless" in place for place in places)
    for secret in (API_KEY, PASSWORD):
        forms = [secret, quote(secret, safe=""), base64.b64encode(secret.encode()).decode()]
        assert not [form for form in forms for place in (*places, *stored) if form in place]


def test_a_flood_of_output_keeps_its_head_and_tail(pg, cluster, redis):
    pg.script("loud", "print('the head')\nfor _ in range(100): print(('x' * 999 + '\\n') * 1000)\nprint('the tail')")
    cluster.start_workers()
    output = pg.run()
    assert all(words in output for words in ("the head", "left out", "the tail"))
    with Redis.from_url(redis.url) as client:
        assert client.info()["total_net_input_bytes"] < 5_000_000
    assert max(len(output), len(pg.ursid("logs"))) < 5_000_000


def test_a_run_leaves_no_lasting_key_in_redis(pg, cluster, redis):
    pg.rows("s.numbers", [{"n": 1}])
    cluster.start_workers()
    run = json.loads((output := pg.run("-o json"))[output.index("\n{") :])["run"]
    with Redis.from_url(redis.url) as client:
        eventually(lambda: not client.keys(f"*{run}*"))


def test_clean_removes_what_is_unused_and_keeps_what_an_unfinished_run_needs(pg, cluster, gate, appending, tmp_path):
    def stored(pattern):
        return list((cluster.folder / "storage").glob(pattern))

    def age_the_runs(days):
        with closing(sqlite3.connect(pg.root / ".ursid/runs.sqlite")) as store, store:
            store.execute("update ursid_runs set created_at = created_at - ?", [days * DAY])

    pg.warehouse.sql("create schema s; create table s.numbers (n bigint)")
    pg.warehouse.fill_the_disk_for("s.numbers")
    cluster.start_workers()
    pg.variables["URSID_CACHE"] = str(tmp_path / "another cache")
    with pg.started("run") as run:
        gate.await_arrival()
        assert "nothing to remove" in pg.ursid("clean --older-than 0s")
        gate.open()
        run.ends(1)
    assert "nothing to remove" in pg.ursid("clean")
    assert "Would remove 1 snapshot" in pg.ursid("clean --older-than 0s --dry-run")
    pg.ursid("clean --older-than 0s")
    assert (len(stored("snapshots/*")), len(stored("runs/*/*/*.arrow"))) == (0, 1)
    age_the_runs(31)
    assert "over 30 days ago" in pg.fails("--continue")
    assert "Removed 1 staged file" in pg.ursid("clean")
    assert not stored("runs/*")


def test_unused_environments_go_by_themselves(duck, tmp_path):
    (stale := tmp_path / "cache/environments/old").mkdir(parents=True)
    (marker := stale.with_name("old.used")).touch()
    os.utime(marker, (time.time() - 8 * DAY,) * 2)
    duck.variables["URSID_CACHE"] = str(tmp_path / "cache")
    duck.sql("s.a", "select 1 as n")
    duck.run()
    assert not stale.exists()


def test_receipts_stay_for_thirty_days(pg):
    pg.sql("s.a", "select 1 as n", table("append"))
    with pg.started("run") as run:
        run.ends()
    for age in (29, 40):
        pg.warehouse.sql(
            f"insert into s._ursid_commits values ('aged {age}', '', '', 0, now() - interval '{age} days')"
        )
    with pg.started("run") as run:
        run.ends()
    assert pg.warehouse.column("select run_id from s._ursid_commits where asset = ''") == ["aged 29"]
