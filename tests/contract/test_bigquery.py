"""What only BigQuery can get wrong."""

import json
import re
import shutil
import signal
import threading
from pathlib import Path

import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from support.projects import config_text, table
from support.proxies import error
from support.servers import eventually
from support.watching import publishes, rows
from ursid.config import Config
from ursid.errors import UrsidError
from ursid_worker.google import client_settings


@pytest.fixture
def db(bq):
    return bq.warehouse


def test_a_job_that_was_accepted_but_whose_reply_was_lost_writes_once(watched, proxy):
    lost, hidden = [], []

    def meddle(path, sql, forward):
        if publishes(sql) and not lost:
            lost.append(forward()[1]["jobReference"]["jobId"])
            return None
        if lost and path.endswith(lost[0]) and len(hidden) < 2:
            return hidden.append(path) or error(404, "notFound", "Not found: Job")
        return forward()

    proxy.meddle = meddle
    watched.run()
    assert rows(watched) == [0, 1] and len(hidden) == 2
    assert sum(publishes(sql) for _, sql in proxy.requests) == 2


def test_the_job_id_alone_keeps_a_second_attempt_from_writing(watched, proxy):
    """Even if the second attempt does not see the first one's job or its entry before it submits its own."""
    submitted = []

    def meddle(path, sql, forward):
        if publishes(sql):
            submitted.append(forward())
            return error(400, "invalid", "the reply was garbled") if len(submitted) == 1 else submitted[-1]
        return error(404, "notFound", "Not found") if path.endswith("_0") and len(submitted) == 1 else forward()

    proxy.meddle = meddle
    watched.fails()
    watched.warehouse.remove_rows("s._ursid_commits")
    watched.run("--continue")
    assert rows(watched) == [0, 1] and [status for status, _ in submitted] == [200, 409]


def test_a_failed_commit_is_tried_again_under_the_next_job_id(watched, proxy):
    watched.sql("s.t", "select 1 as n", table("append"), hooks={"post": ["delete from s.missing where true"]})
    watched.fails()
    assert rows(watched) == [0]
    watched.warehouse.sql("create table s.missing (n int)")
    watched.run("--continue")
    assert rows(watched) == [0, 1]
    assert any(path.endswith("_1") for path, _ in proxy.requests)


@pytest.mark.parametrize("status", [400, 403, 503])
def test_rate_limits_and_outages_are_waited_out(watched, proxy, status):
    refusals = [error(status, "invalidQuery", "Exceeded rate limits: too many table update operations")] * 2
    proxy.meddle = lambda path, sql, forward: refusals.pop() if publishes(sql) and refusals else forward()
    watched.run()
    assert rows(watched) == [0, 1] and not refusals


def still_running(proxy, release):
    """Makes each commit's job seem to run until `release` is set."""
    held = set()

    def meddle(path, sql, forward):
        status, body = forward()
        job = body.get("jobReference", {}).get("jobId")
        held.update([job] if publishes(sql) and "OR REPLACE" not in sql else [])
        return status, body | ({"status": {"state": "RUNNING"}} if job in held and not release.is_set() else {})

    proxy.meddle = meddle
    return held


def test_cancelling_a_run_cancels_its_job(watched, proxy):
    held = still_running(proxy, threading.Event())
    with watched.started("run") as run:
        (job,) = eventually(lambda: held)
        run.process.send_signal(signal.SIGINT)
        run.ends(130)
    assert any(path.endswith(f"{job}/cancel") for path, _ in proxy.requests)


@pytest.mark.parametrize("first_dies", [False, True])
def test_commits_on_a_table_go_one_at_a_time_across_runs(watched, proxy, first_dies):
    watched.pipeline(concurrency=2)
    watched.variables["URSID_LEASE_SECONDS"] = "2"
    held = still_running(proxy, release := threading.Event())
    with watched.started("run") as first:
        (job,) = eventually(lambda: held)
        if first_dies:
            first.process.kill()
        watched.sql("s.other", "select 1 as n")
        with watched.started("run") as second:
            second.await_text("s.other: succeeded")
            asked = len(proxy.requests)
            eventually(lambda: sum(path.endswith(job) for path, _ in proxy.requests[asked:]) >= 3)
            assert held == {job}
            release.set()
            second.ends()
    assert rows(watched) == [0, 1, 1]


def test_staging_tables_expire_and_go(watched, proxy):
    watched.sql("s.t", "select 5 as n, 2 as more", table("append"))
    watched.run()
    assert any("_ursid_stage" in sql and "expiration_timestamp" in sql for _, sql in proxy.requests)
    assert rows(watched) == [0, 5]
    assert {each.table_id for each in watched.warehouse.client.list_tables("s")} == {"t", "_ursid_commits"}


def test_a_hook_that_the_query_needs_runs_first_and_once(bq, db):
    db.sql("create schema s; create table s.log (n int)")
    hooks = {"pre": ["insert into s.log values (7)"]}
    bq.sql("s.t", "select oops from s.log", table("append"), hooks=hooks)
    bq.fails()
    bq.sql("s.t", "select n from s.log", table("append"), hooks=hooks)
    bq.run("--continue")
    assert rows(bq) == [7]


def test_the_summary_shows_the_bytes_billed(watched, proxy):
    def meddle(path, sql, forward):
        status, body = forward()
        if publishes(body.get("configuration", {}).get("query", {}).get("query", "")):
            body["statistics"]["query"]["totalBytesBilled"] = str(3 * 2**30)
        return status, body

    proxy.meddle = meddle
    assert re.search(r"BigQuery billed 3\.\d GiB", watched.run())


def test_partitioning_and_clustering_are_applied_and_can_change(bq, db):
    query = "select date '2024-01-01' as day, 1 as n"
    bq.sql("s.t", query, table(partition_by="day", cluster_by=["n"]))
    bq.rows(
        "s.staged", "[{'SeenAt': datetime(2024, 1, 1), 'N': 1}]", table("append", partition_by="SeenAt", cluster_by="N")
    )
    bq.run()
    for name, column in (("s.t", "day"), ("s.staged", "seen_at")):
        assert (db.table(name).time_partitioning.field, db.table(name).clustering_fields) == (column, ["n"])
    bq.sql("s.t", query, table(partition_by="date_trunc(day, month)"))
    bq.run()
    assert (db.table("s.t").time_partitioning.type_, db.table("s.t").clustering_fields, rows(bq)) == (
        "MONTH",
        None,
        [1],
    )


def test_googles_own_syntax_names_and_locations(bq, db):
    project = db.connection["project_id"]
    bq.configure(more={db.type: [{**db.connection, "name": "europe", "location": "EU"}]})
    bq.sql(
        f"{project}.s.t",
        '''select "it's; " || r'\\;' || """;""" as source; # it's the end''',
        table("append"),
        as_written=True,
    )
    script = f"create temp table a as select source from `{project}.s.t`;\ncreate table s.copy as select * from a"
    bq.sql("s.copy", script, False, depends=f"{project}.s.t", as_written=True)
    bq.yaml("s.wait", "sensor.table", depends="s.copy", parameters={"table": f"{project}.s.copy"})
    bq.sql("far.t", "select 1 as n", connection="europe")
    bq.run("--sensor-mode once")
    assert db.column("select copy.source from s.copy") == ["it's; \\;;"]
    assert db.client.get_dataset("far").location == "EU"


def test_a_schema_prefix_reaches_inside_backticks(bq, db):
    project = db.connection["project_id"]
    db.sql("create schema raw; create table raw.shared as select 1 as n; create table raw.mine as select -1 as n")
    bq.configure(schema_prefix="dev_")
    bq.sql("raw.mine", "select 10 as n")
    query = f"select a.n + b.n + c.n as n from `{project}.raw.mine` a, `raw.mine` b, {project}.raw.shared c"
    bq.sql("s.t", query, depends="raw.mine", as_written=True)
    bq.run()
    assert db.column("select n from dev_s.t") == [21]


def test_metadata_push_sets_descriptions(bq, db):
    bq.pipeline(metadata_push={"bigquery": True})
    bq.sql("s.t", "select 1 as n, 2 as m", description="It's ours", columns=[{"name": "N", "description": "A number"}])
    bq.run()
    found = db.table("s.t")
    assert (found.description, [each.description for each in found.schema]) == ("It's ours", ["A number", None])


def test_what_bigquery_cannot_hold_is_refused(bq):
    bq.rows("s.t", [{"v": [1, None]}])
    bq.sql("bare", "select 1 as n")
    assert "a list with a NULL in it" in (output := bq.fails()) and "names no dataset" in output


def test_nested_values_match_by_name_in_later_runs(bq, db):
    for record in ({"a": 1, "b": 2}, {"b": 4, "a": 3}, {"b": 6}):
        bq.rows("s.t", [{"r": record}], table("append"))
        bq.run()
    assert db.sql("select t.r.a, t.r.b from s.t order by 2") == [(1, 2), (3, 4), (None, 6)]


def test_credentials_follow_their_precedence(tmp_path, monkeypatch):
    pem = rsa.generate_private_key(65537, 2048).private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )

    def key(name):
        account = {"type": "service_account", "client_email": f"{name}@example.com", "token_uri": "http://127.0.0.1:9"}
        return json.dumps(account | {"private_key": pem.decode()})

    def account(**fields):
        (file := tmp_path / "config.yml").write_text(
            config_text(more={"google_cloud_platform": [{"name": "g", **fields}]})
        )
        credentials = client_settings(Config.read(file).environment().connection("g"))["credentials"]
        return getattr(credentials, "service_account_email", None) or credentials.token

    (tmp_path / "key.json").write_text(key("file"))
    # Google's own search would go on to ask a metadata server.
    monkeypatch.setattr(
        "google.auth.default", lambda scopes: (type("Found", (), {"service_account_email": "default"}), None)
    )
    both = {"service_account_file": "key.json", "service_account_json": key("inline")}
    assert account(**both, use_application_default_credentials=True) == "default"
    assert account(**both) == "file@example.com"
    assert account(service_account_json=key("inline"), access_token="a") == "inline@example.com"
    assert account(access_token="minted\n") == "minted"
    with pytest.raises(UrsidError, match="has no credentials"):
        account()


def test_the_example_runs(bq, db):
    shutil.rmtree(bq.root)
    shutil.copytree(Path(__file__).parents[2] / "examples/bikes", bq.root, ignore=shutil.ignore_patterns(".ursid"))
    bq.configure()
    assert "all is well" in bq.ursid("validate")
    for day in ("01", "02", "02"):
        bq.run(f"--start-date 2024-05-{day} --end-date 2024-05-{day}")
    assert db.sql("select count(distinct ride_date), sum(rides) from mart.station_days") == [(2, 2 * 60)]
