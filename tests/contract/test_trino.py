"""What is particular to Trino."""

import json
import signal
import ssl
import threading
from base64 import b64encode
from datetime import UTC, date, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from support.certificates import Authority
from support.projects import Project, table
from support.servers import PASSWORD, eventually
from support.stand_ins.trino import ENDLESS, Trino, cut_short
from ursid.errors import UrsidError
from ursid_worker.datatypes import Family
from ursid_worker.warehouses.errors import QueryError
from ursid_worker.warehouses.trino import client, warehouse
from ursid_worker.warehouses.trino.dialect import DIALECT
from ursid_worker.warehouses.trino.results import Page, result_of
from ursid_worker.warehouses.trino.types import read_type

on_trino = pytest.mark.on("trino")


@on_trino
@pytest.mark.parametrize("has_run", [False, True])
def test_an_append_whose_session_was_cut_at_the_landing_is_there_once(project, db, monkeypatch, has_run):
    db.sql("create schema s; create table s.t as select 0 as n")
    project.sql("s.t", "select 1 as n", table("append"))
    with cut_short(monkeypatch, warehouse.Trino, "INSERT", has_run=has_run):
        project.fails()
    assert ("committed this already" in project.run("--continue")) == has_run
    assert db.column("select n from s.t order by n") == [0, 1]
    assert db.tables("s") == {"s.t", "s._ursid_commits"}


@on_trino
@pytest.mark.parametrize(("mended_in", "merges"), [(10_000, "false"), (0, None)])
def test_a_server_that_can_lose_an_insert_as_it_merges_manifests_merges_none(
    project, db, monkeypatch, mended_in, merges
):
    def noting(request, statement):
        if statement.startswith("INSERT"):
            settings.append(request._client_session.properties.get("iceberg.merge_manifests_on_write"))
        return post(request, statement)

    post, settings = client._Request.post, []
    monkeypatch.setattr(client._Request, "post", noting)
    monkeypatch.setattr(warehouse, "_KEEPS_EVERY_INSERT", mended_in)
    db.sql("create schema s; create table s.t as select 0 as n")
    project.sql("s.t", "select 1 as n", table("append"))
    project.run()
    # The rows, and their receipt.
    assert settings == [merges, merges]


@on_trino
def test_a_merge_that_such_a_server_may_have_lost_is_not_believed(project, db, monkeypatch):
    def overtaken(session, statement):
        db.sql("insert into s.t values (9)")
        redeem(session, statement)

    redeem = warehouse.Trino.redeem
    monkeypatch.setattr(warehouse, "_KEEPS_EVERY_INSERT", 10_000)
    db.sql("create schema s; create table s.t as select 0 as n")
    project.sql("s.t", "select 1 as n", table("delete+insert", incremental_key="n"))
    with monkeypatch.context() as patch:
        patch.setattr(warehouse.Trino, "redeem", overtaken)
        assert "can then lose its rows" in project.fails()
    assert "committed this already" not in project.run("--continue")
    assert db.column("select n from s.t order by n") == [0, 1, 9]


@on_trino
def test_a_catalog_without_views_gets_its_intent_as_a_table(project, db, monkeypatch):
    def without_views(session, statement):
        if statement.startswith("CREATE OR REPLACE VIEW"):
            raise QueryError("createView is not supported for Iceberg Nessie catalogs", statement)
        return fetch(session, statement)

    fetch = warehouse.Trino.fetch
    monkeypatch.setattr(warehouse.Trino, "fetch", without_views)
    project.sql("s.t", "select 1 as n")
    with cut_short(monkeypatch, warehouse.Trino, "CREATE", has_run=True):
        project.fails()
    assert "committed this already" in project.run("--continue")
    assert db.tables("s") == {"s.t", "s._ursid_commits"}


@on_trino
def test_a_query_keeps_its_values_in_the_types_that_iceberg_has(project, db):
    values = "NULL AS Nothing, JSON '{\"a\":1}' AS j, CHAR 'ab' AS c, TINYINT '1' AS n, ARRAY[TIMESTAMP '%s'] AS t"
    project.sql("s.t", "SELECT " + values % "2024-01-01 00:00:00.123456000", as_written=True)
    project.run()
    project.sql("s.t", "SELECT " + values % "2024-01-01 00:00:00.123456789", as_written=True)
    assert "`t` has nanoseconds" in project.fails()
    assert db.sql("select * from s.t") == [(None, '{"a":1}', "ab", 1, [datetime(2024, 1, 1, 0, 0, 0, 123456)])]


@on_trino
def test_partitions_order_and_comments_outlast_a_rebuild_and_a_column_of_another_type(project, db):
    about = {"description": "It's ours", "columns": [{"name": "n", "description": "A number"}]}
    row = "select {} as n, date '2024-01-01' as d"
    project.sql("s.t", row.format(1), table(partition_by="Month(d), bucket(d, 4)", cluster_by=["d"]), **about)
    project.run("--push-metadata")
    project.run()
    project.sql("s.t", row.format(1.5), table("append"))
    project.run()
    ((definition,),) = db.run("SHOW CREATE TABLE s.t")
    for part in ("ARRAY['month(d)','bucket(d, 4)']", "sorted_by = ARRAY['d", "'It''s ours'", "'A number'"):
        assert part in definition
    assert db.column("select n from s.t order by n") == [1, 1.5]


@on_trino
def test_rows_that_need_several_statements_all_arrive(project, db, monkeypatch):
    def noting(session, statement):
        sent.append(statement)
        return fetch(session, statement)

    fetch, sent = warehouse.Trino.fetch, []
    monkeypatch.setattr(warehouse.Trino, "fetch", noting)
    project.rows("s.t", "[{'n': n, 'text': '🐻\\'' * 100} for n in range(3000)]")
    project.run()
    assert sum("json_parse" in each for each in sent) == 2
    assert db.sql("select count(distinct n), sum(length(text)) from s.t") == [(3000, 600_000)]


@on_trino
def test_hive_is_rebuilt_by_renames_that_a_later_attempt_mends_and_takes_no_increment(project, db, monkeypatch):
    project.write(".bruin.yml", (project.root / ".bruin.yml").read_text().replace("iceberg", "hive"))
    try:
        project.sql("h.t", "select 1 as n")
        project.run()
        project.sql("h.t", "select 2 as n")
        with cut_short(monkeypatch, warehouse.Trino, "ALTER", has_run=True):
            project.fails()
        assert ["t"] not in db.run("SHOW TABLES FROM hive.h")
        project.sql("h.t", "select 3 as n", table("append"))
        assert "a write can land in part" in project.fails()
        assert db.run("SELECT n FROM hive.h.t") == [[1]]
        assert db.run("SHOW TABLES FROM hive.h") == [["_ursid_commits"], ["t"]]
    finally:
        db.run("DROP SCHEMA IF EXISTS hive.h CASCADE")


@on_trino
def test_ctrl_c_ends_the_query_on_the_server(project, db):
    def running():
        ours = "source = 'ursid' AND query LIKE '%endless%'"
        return db.run(f"SELECT 1 FROM system.runtime.queries WHERE state = 'RUNNING' AND {ours}")

    project.sql("endless", ENDLESS, False, as_written=True)
    with project.started("run") as command:
        eventually(running, 120)
        command.process.send_signal(signal.SIGINT)
        command.ends(130)
    eventually(lambda: not running())


@on_trino
def test_query_shows_what_python_would_round_and_an_error_has_its_line(project):
    nanoseconds = "2024-01-01 00:00:00.123456789"
    assert nanoseconds in project.ursid(f"query -c trino-default -o csv -q \"SELECT TIMESTAMP '{nanoseconds}'\"")
    file = project.sql("s.t", "SELECT 1 AS a,\n  typo AS b", as_written=True)
    assert f"s.t.sql:{len(file.read_text().splitlines())}: Column 'typo'" in project.fails()


@pytest.mark.parametrize("fields", ["A b integer, select {}", '"A b" integer, "select" {}'])
def test_a_rows_fields_are_read_with_quotes_or_without(fields):
    kind = read_type(f"array(row({fields.format('timestamp(6) with time zone')}))")
    assert kind.written == 'array(row("A b" integer, "select" timestamp(6) with time zone))'
    assert [leaf.family for leaf in kind.leaves] == [Family.INTEGER, Family.TIMESTAMP]


def test_a_moment_is_written_in_the_type_of_its_column():
    moment = datetime(2024, 1, 2, 3, tzinfo=UTC)
    assert DIALECT.moment(moment, read_type("date")) == f"DATE '{date(2024, 1, 2)}'"
    assert DIALECT.moment(moment, read_type("timestamp(0)")) == "CAST('2024-01-02 03:00:00.000000Z' AS timestamp(6))"


def test_a_local_time_that_comes_twice_is_not_guessed_at():
    def read(day):
        kind = read_type("timestamp(3) with time zone")
        return result_of([Page(["t"], [kind], [[f"2024-11-{day} 01:30:00.000 America/New_York"]])]).rows

    assert read("04") == [(datetime(2024, 11, 4, 6, 30, tzinfo=UTC),)]
    with pytest.raises(UrsidError, match="comes twice"):
        read("03")


class _Coordinator(BaseHTTPRequestHandler):
    """Gives the row `welcome` to whoever has the password."""

    def do_POST(self):
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        answer = {"id": "q", "stats": {}, "infoUri": ""}
        if self.command == "POST":
            answer["nextUri"] = f"https://{self.headers['Host']}/next"
        else:
            answer |= {"columns": [{"name": "word", "type": "varchar"}], "data": [["welcome"]]}
        is_known = self.headers["Authorization"] == f"Basic {b64encode(f'ursid:{PASSWORD}'.encode()).decode()}"
        self.send_response(200 if is_known else 401)
        self.end_headers()
        self.wfile.write(json.dumps(answer).encode())

    do_GET = do_POST

    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def secured(tmp_path_factory):
    """The fields that lead to a server whose certificate is for `localhost`."""
    authority, context = Authority(tmp_path_factory.mktemp("tls")), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(*authority.issue("localhost"))
    with ThreadingHTTPServer(("127.0.0.1", 0), _Coordinator) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        login = {"username": "ursid", "password": PASSWORD}
        yield {"host": "localhost", "port": server.server_port, "ssl_ca_path": str(authority.certificate), **login}
        server.shutdown()


@pytest.mark.parametrize(
    ("fields", "said"),
    [
        ({}, "welcome"),
        ({"password": "a-wrong-canary"}, "Check its login"),
        ({"host": "127.0.0.1"}, "no trusted TLS connection"),
        ({"host": "127.0.0.1", "ssl_mode": "verify-ca"}, "welcome"),
        ({"ssl_ca_path": "", "ssl_mode": "verify-full"}, "no trusted TLS connection"),
        ({"ssl_ca_path": "", "ssl_mode": "require"}, "welcome"),
    ],
)
def test_the_password_goes_only_to_a_server_that_is_trusted(tmp_path, secured, fields, said):
    project = Project(tmp_path, Trino(secured | fields))
    output = project.ursid("query -c trino-default -q 'select 1'", status=int(said != "welcome"))
    assert said in output and "canary" not in output


@pytest.mark.on("trino", "athena")
def test_under_a_prefix_a_write_reads_the_real_table_and_lands_in_a_copy(project, db):
    db.sql("create schema s; create table s.t as select 1 as n")
    project.configure(schema_prefix="dev_")
    project.sql("s.more", "select n + 1 as n from s.t", table("append"))
    project.run()
    assert db.column("select n from dev_s.more") == [2] and db.tables("s") == {"s.t"}
