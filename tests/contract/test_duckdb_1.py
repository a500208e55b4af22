"""DuckDB 1.x, which Bruin has, opens the files that Ursid makes."""

import subprocess
import sys

import pyarrow as pa
import pyarrow.parquet
import pytest
from uv import find_uv_bin

from support.clusters import Cluster
from support.projects import config_text, table

EVERY_TYPE = """
    import datetime, decimal, uuid
    import pyarrow as pa
    def materialize():
        instant, now = pa.timestamp("ns", "Europe/Berlin"), datetime.datetime(2024, 1, 1)
        plain = [True, 1, 1.5, decimal.Decimal("1.5"), "a", b"a", now, now.date(), now.time(), now - now, uuid.uuid4()]
        yield {f"c{at}": value for at, value in enumerate([*plain, None, [], {"a": [1]}, {}])}
        yield pa.table({
            "local": pa.array([123456789], pa.timestamp("ns")),
            "instant": pa.array([123456789], instant),
            "clock": pa.array([123456789], pa.time64("ns")),
            "inside": pa.array([[{"seen": 123456789}]], pa.list_(pa.struct({"seen": instant}))),
        })
"""
FIRST = "1970-01-01 00:00:00.123456789"
NANOSECONDS = "select instant::text, clock, inside[1].seen::text from s.t where instant is not null"


@pytest.fixture(scope="module", params=["1.1.3", "1.5.2"])
def read(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("duckdb")
    subprocess.run(
        [find_uv_bin(), "pip", "install", "-q", "-p", sys.executable, "--target", folder, f"duckdb=={request.param}"],
        check=True,
    )
    code = "import duckdb, sys; print(duckdb.__version__, duckdb.connect(sys.argv[1]).execute(sys.argv[2]).fetchall())"

    def rows(file, query):
        done = subprocess.run([sys.executable, "-c", code, file, query], cwd=folder, capture_output=True, text=True)
        assert done.stdout.startswith(request.param), done.stderr
        return done.stdout.partition(" ")[2].strip()

    return rows


def test_every_staged_type_can_be_read_with_all_its_digits(duck, read):
    duck.python("s.t", EVERY_TYPE)
    duck.run()
    assert read(duck.warehouse.path, NANOSECONDS) == str([(FIRST, FIRST[11:], FIRST)])


def test_so_can_a_write_ahead_log_that_was_left_behind(duck, read):
    duck.python("s.t", EVERY_TYPE, table("append"))
    duck.sql("s.t_kept", "pragma disable_checkpoint_on_shutdown", False, depends=["s.t"])
    duck.run()
    assert duck.warehouse.path.with_suffix(".duckdb.wal").stat().st_size
    assert read(duck.warehouse.path, NANOSECONDS) == str([(FIRST, FIRST[11:], FIRST)])


def test_a_column_that_widens_to_nanoseconds_can_be_read(duck, read):
    for value in (123456000, 123456789):
        array = f"pa.array([{value}], pa.timestamp('ns', 'UTC'))"
        duck.rows("s.t", f"(pa := __import__('pyarrow')).table({{'seen': {array}}})", table("append"))
        duck.run()
    assert read(duck.warehouse.path, "select seen::text from s.t") == str([(FIRST[:-3],), (FIRST,)])


@pytest.mark.parametrize("kind", ["table", "view"])
def test_a_querys_nanoseconds_can_be_read(duck, read, kind):
    file = duck.root / "from_pandas.parquet"
    pyarrow.parquet.write_table(pa.table({"seen": pa.array([123456789], pa.timestamp("ns", "UTC"))}), file)
    duck.sql("s.t", f"select * from '{file}'", {"type": kind})
    duck.run()
    assert read(duck.warehouse.path, "select count(*) from duckdb_columns() where column_name = 'seen'") == "[(1,)]"
    assert duck.warehouse.column("select seen::text from s.t") == [FIRST]


@pytest.mark.parametrize("strategy", ["append", "create+replace"])
def test_a_query_that_gives_nanoseconds_without_using_them_keeps_its_zone(duck, read, strategy):
    duck.sql("s.t", "select '2024-01-01 00:00:00+00'::timestamptz_ns as seen", table(strategy))
    duck.run()
    assert read(duck.warehouse.path, "select typeof(seen) from s.t") == "[('TIMESTAMP WITH TIME ZONE',)]"


def test_the_file_that_a_worker_creates_can_be_read(duck, read, redis, tmp_path):
    with Cluster(tmp_path, redis, None, config_text(duck.warehouse)) as cluster:
        cluster.start_workers(1)
        duck.variables |= cluster.variables
        duck.sql("s.t", "select 1 as id")
        duck.run()
    assert read(duck.warehouse.path, "from s.t") == "[(1,)]"


def test_a_type_that_the_format_lacks_is_refused_and_a_newer_file_keeps_its_format(duck):
    duck.sql("s.t", "select 1::variant as v")
    assert "VARIANT columns are not supported" in duck.fails()
    duck.warehouse.empty()
    duck.warehouse.sql("create table made_by_duckdb_2 (n int)")
    duck.run()
    assert duck.warehouse.columns("s.t") == {"v": "variant"}
