import gzip
import sqlite3
import sys
import threading
from contextlib import closing
from datetime import UTC, date, datetime
from decimal import Decimal
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import quote

import pyarrow as pa
import pyarrow.parquet
import pytest
from google.auth.credentials import AnonymousCredentials
from google.cloud import storage

from support import warehouses
from support.servers import eventually, free_port, listens, process
from ursid.platforms import BY_CONNECTION_TYPE

DAY = "--start-date 2024-01-02 --end-date 2024-01-02T23:59:59"


def ingestr(project, source, table, destination="duckdb", columns=None, **parameters):
    parameters = {"source_connection": source, "source_table": table, "destination": destination, **parameters}
    project.yaml("public.rates", "ingestr", parameters=parameters, columns=columns)


def test_s3_to_postgres_with_the_bucket_in_a_variable(pg, s3):
    s3.client.put_object(Bucket=s3.bucket, Key="rates.csv", Body=b"Code,Rate\nEUR,1.0825\nNAD,0.054\n")
    keys = {"access_key_id": s3.key_id, "secret_access_key": s3.secret, "endpoint_url": s3.endpoint}
    pg.configure(more={"s3": [{"name": "s3", **keys}]})
    pg.pipeline(variables={"bucket": {"type": "string", "default": "missing"}})
    ingestr(pg, "s3", "{{ var.bucket }}/rates.csv", "postgres")
    assert "s3://missing cannot be used" in pg.fails()
    pg.run(f"--var bucket={s3.bucket}")
    assert pg.warehouse.sql("select code, rate from public.rates order by 1") == [("EUR", 1.0825), ("NAD", 0.054)]


def test_a_source_column_is_loaded_under_the_declared_name_which_the_keys_use(duck, pg):
    days = "(1, date '2024-01-02', 'new'), (2, date '2024-01-03', 'later')"
    pg.warehouse.sql(f"create table orders (id, created, status) as values {days}")
    duck.configure(more={"postgres": [pg.warehouse.connection]})
    duck.pipeline()
    columns = [
        {"name": "order_id", "source_column": "ID", "type": "text", "primary_key": True, "checks": "unique"},
        {"name": "day", "source_column": "created"},
    ]
    how = {"enforce_schema": True, "incremental_strategy": "merge", "incremental_key": "day"}
    ingestr(duck, pg.warehouse.name, "public.orders", columns=columns, **how)
    duck.run(DAY)
    duck.run(DAY)
    assert list(duck.warehouse.columns("public.rates")) == ["order_id", "day", "status"]
    assert duck.warehouse.sql("select order_id, day::text, status from public.rates") == [("1", "2024-01-02", "new")]


def test_a_seeds_columns_can_swap_names_and_the_type_check_follows(duck):
    columns = [{"name": "a", "source_column": "B", "type": "text"}, {"name": "c", "source_column": "a"}]
    columns += [{"name": "d", "source_column": "not_in_the_file", "type": "text"}]
    duck.seed("s.t", "a,B,d\n1,007,2\n", columns=columns, materialization={"type": "table", "strategy": "append"})
    duck.sql("s.report", "select a, c, d from s.t", depends="s.t")
    duck.ursid("validate --strict")
    duck.run()
    assert duck.warehouse.sql("from s.report") == [("007", 1, "2")]


@pytest.mark.parametrize(
    ("names", "said"), [("b", "the rows have such a column already"), ("cd", "`source_column` of both `c` and `d`")]
)
def test_a_renaming_that_would_lose_a_column_is_refused(duck, names, said):
    columns = [{"name": name, "source_column": "a"} for name in names]
    duck.rows("s.t", [{"a": 1, "b": 2}], columns=columns, parameters={"enforce_schema": True})
    assert said in duck.fails()


def test_an_engine_and_its_settings_are_known_keys(duck):
    ingestr(duck, "duckdb-default", "s.t", **{"engine": "merge_tree", "engine.index_granularity": 1, "engin.x": 1})
    said = duck.ursid("validate")
    assert "`engin.x` is unknown" in said and "1 warning" in said


def test_google_cloud_storage_to_bigquery(bq):
    command = [sys.executable, "-m", "gcp_storage_emulator", "start", "-H", "127.0.0.1", "--port", port := free_port()]
    with process(*command, "--in-memory", "--default-bucket", "lake", cwd=bq.root):
        eventually(lambda: listens(port))
        client = storage.Client(
            "p", AnonymousCredentials(), client_options={"api_endpoint": f"http://127.0.0.1:{port}"}
        )
        for name, text in {"in/a.jsonl": '{"n": 1}', "in/b.jsonl": '{"n": 2, "m": "x"}', "in/c.txt": "no"}.items():
            client.bucket("lake").blob(name).upload_from_string(text)
        bq.configure(more={"gcs": [{"name": "gcs", "bucket_name": "lake", "endpoint": f"http://127.0.0.1:{port}"}]})
        ingestr(bq, "gcs", "in/*.jsonl", "bigquery")
        bq.run()
    assert bq.warehouse.sql("select n, m from public.rates order by n") == [(1, None), (2, "x")]


def test_files_in_a_folder_are_joined_and_cut_to_the_window(duck):
    duck.write("drop/a.csv.gz", gzip.compress(b"id,Seen At,secret\n1,2024-01-01 23:59:59,x\n2,2024-01-02 00:00:00,x\n"))
    duck.write("drop/deep/b.jsonl", '{"id": 3, "Seen At": "2024-01-03T00:30:00+01:00"}\n')
    pyarrow.parquet.write_table(pa.table({"id": [4], "Seen At": [datetime(2024, 1, 3)]}), duck.root / "drop/c.parquet")
    duck.configure(more={"local": [{"name": "drop", "path": "drop"}]})
    ingestr(
        duck, "drop", "**/*", incremental_key="seen_at", incremental_strategy="append", sql_exclude_columns="secret"
    )
    duck.run(DAY)
    assert duck.warehouse.column("select id from public.rates order by id") == [2, 3]
    assert list(duck.warehouse.columns("public.rates")) == ["id", "seen_at"]
    duck.run("--full-refresh")
    assert duck.warehouse.column("select id from public.rates order by id") == [1, 2, 3, 4]
    ingestr(duck, "drop", "*.avro")
    assert "No file in" in duck.fails()


@pytest.mark.parametrize("table", ["s.rates", "query:select * from s.rates where id > 0;"])
def test_each_warehouse_is_a_source(project, db, tmp_path, table):
    (tmp_path / "target").mkdir()
    target = warehouses.DuckDB(tmp_path / "target")
    project.configure(more={"duckdb": [target.connection | {"name": "target"}]})
    values = "select 1 as id, date '2024-01-01' as day, 1.5 as rate union all select 2, date '2024-01-02', 1.25"
    db.sql(f"create schema s; create table s.rates as {values}")
    options = {"destination_connection": "target", "incremental_key": "day", "incremental_strategy": "merge"}
    ingestr(project, db.name, table, columns=[{"name": "id", "primary_key": True}], **options)
    project.run(DAY)
    db.sql("update s.rates set rate = 2.5 where true")
    project.run(DAY)
    assert target.sql("from public.rates") == [(2, date(2024, 1, 2), 2.5)]


@pytest.mark.essential
def test_a_window_is_copied_out_of_the_warehouse_and_into_it(project, db):
    times = ["01 23:59:59.999", "02 00:00:00.000", "02 23:59:59.999", "03 00:00:00.000"]
    rows = [
        f"select {n} as id, timestamp '2024-01-{at}' as seen, date '2024-01-{at[:2]}' as made"
        for n, at in enumerate(times)
    ]
    project.sql("s.base", " union all ".join(rows))
    copies = {
        "s.by_time": {"source_table": "s.base", "incremental_key": "seen"},
        "s.by_day": {"source_table": "query:select id, made from s.base -- all", "incremental_key": "made"},
    }
    for name, parameters in copies.items():
        parameters |= {"source_connection": db.name, "destination": BY_CONNECTION_TYPE[db.type].name}
        project.yaml(name, "ingestr", parameters=parameters, depends=["s.base"])
    project.run("--start-date 2024-01-02 --end-date 2024-01-02T23:59:59.999999")
    assert [db.column(f"select id from {name} order by id") for name in copies] == [[1, 2], [1, 2]]


def test_postgres_values_arrive_whole_or_not_at_all(duck, pg):
    pg.warehouse.sql("""
        create table t as select 1.0825::numeric(9, 4) as rate, 1e-20 + 1 as free, 9007199254740993 as big,
            true as flag,
            '2024-01-01 12:00+02'::timestamptz as at, array[1, null] as list, '{"a": 1.10}'::jsonb as doc,
            '\\x00ff'::bytea as blob, interval '1 month' as span, 'NaN'::float8::text as word, null::date as day
    """)
    duck.configure(more={"postgres": [pg.warehouse.connection]})
    ingestr(duck, "postgres-default", "public.t")
    duck.run()
    (row,) = duck.warehouse.sql("from public.rates")
    assert row[:4] == (Decimal("1.0825"), Decimal("1.00000000000000000001"), 2**53 + 1, True)
    assert row[4:] == (datetime(2024, 1, 1, 10, tzinfo=UTC), [1, None], '{"a": 1.10}', b"\0\xff", "1 mon", "NaN", None)
    pg.warehouse.sql("update t set day = 'infinity'")
    assert "`infinity` in the column `day`" in duck.fails()


def test_any_other_source_goes_through_the_ingestr_program(duck):
    with closing(sqlite3.connect(duck.root / "app.db")) as app:
        app.executescript(
            "create table Rates (RateId integer, at timestamp);"
            "insert into Rates values (1, '2024-01-01 10:00:00'), (9007199254740993, '2024-01-02 10:00:00')"
        )
    duck.configure(more={"sqlite": [{"name": "app", "path": "app.db"}]})
    ingestr(duck, "app", "Rates", incremental_key="at", incremental_strategy="append")
    duck.run(DAY)
    duck.run()
    assert duck.warehouse.sql("select * from public.rates") == [(2**53 + 1, datetime(2024, 1, 2, 10))]
    ingestr(duck, "app", "Rates", incremental_key="at")
    duck.run()
    assert duck.warehouse.sql("select rate_id from public.rates") == []
    ingestr(duck, "app", "Missing")
    assert "ingestr failed" in duck.fails()


def test_a_csv_connection_is_read_from_a_path_that_needs_escaping(duck):
    duck.write("in #1/50%41.csv", "name\nZoë\n".encode("latin1"))
    duck.configure(more={"csv": [{"name": "file", "path": "in #1/50%41.csv", "encoding": "latin1"}]})
    ingestr(duck, "file", "sample")
    duck.run()
    assert duck.warehouse.column("select name from public.rates") == ["Zoë"]


def test_the_program_gets_a_parameter_whole_and_its_echo_is_masked(duck):
    key, asked = "k/e+y &=%41é#canary", []

    class Refusing(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.headers["Authorization"].encode("latin1").decode())
            self.send_response(400)
            self.end_headers()
            self.wfile.write(f"bad key {asked[-1]}".encode())

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Refusing) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        fields = {"personal_api_key": key, "project_id": 7, "base_url": f"http://127.0.0.1:{server.server_port}"}
        duck.configure(more={"posthog": [{"name": "app", **fields}]})
        ingestr(duck, "app", "cohorts")
        output = duck.fails()
        server.shutdown()
    assert asked[0] == f"Bearer {key}"
    assert "bad key Bearer ***" in output and "canary" not in output


@pytest.mark.on("mysql")
def test_a_warehouse_with_a_uri_is_left_to_the_program_which_can_mask(duck, db):
    db.sql("create schema s; create table s.people as select 1 as id, 'a@example.com' as email")
    duck.configure(more={db.type: [db.connection]})
    ingestr(duck, db.name, "s.people", mask="email:redact")
    assert "Give the connection a `uri`" in duck.fails()
    at = db.connection
    uri = f"mysql://{at['username']}:{quote(at['password'], safe='')}@{at['host']}:{at['port']}/s"
    duck.configure(more={db.type: [{"name": db.name, "uri": uri, "user": "a field of a script's"}]})
    duck.run()
    assert duck.warehouse.sql("select id, email from public.rates") == [(1, "REDACTED")]


def test_what_cannot_be_done_is_refused_and_not_passed_over(duck):
    ingestr(duck, "duckdb-default", "s.t", mask="email:hash")
    assert "`mask` is not supported" in duck.fails()
    ingestr(duck, "duckdb-default", "s.t", "elasticsearch")
    assert "cannot write to `elasticsearch`" in duck.fails()
