import os
import signal

import pytest

from support import servers, warehouses
from support.clusters import Cluster
from support.emulator import BigQueryEmulator
from support.gates import Gate
from support.projects import Project, config_text, table

WAREHOUSES = {"duckdb": warehouses.DuckDB, "postgres": warehouses.Postgres, "bigquery": warehouses.BigQuery}


def pytest_generate_tests(metafunc):
    if "warehouse_name" in metafunc.fixturenames:
        needed = {ability for mark in metafunc.definition.iter_markers("needs") for ability in mark.args}
        able = [name for name, warehouse in WAREHOUSES.items() if needed <= warehouse.abilities]
        assert able, f"No warehouse has {needed}."
        metafunc.parametrize("warehouse_name", able)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome, report.longrepr = "failed", f"Nothing may be skipped in CI: {report.longrepr}"
    return report


@pytest.fixture(scope="session", autouse=True)
def isolated(tmp_path_factory):
    """No setting of the developer's reaches a test, and boto3 never looks for an instance's credentials."""
    shared = tmp_path_factory.getbasetemp()
    # A shell's background job ignores Ctrl-C, and so would the commands that the tests interrupt.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if name.startswith(("URSID_", "BRUIN_", "GIT_", "PG", "PYTHONDONTWRITE")) and name != "GIT_SSL_CAINFO":
                patch.delenv(name)
        patch.setenv("URSID_CACHE", str((shared.parent if "PYTEST_XDIST_WORKER" in os.environ else shared) / "cache"))
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        patch.setenv("AWS_DEFAULT_REGION", "us-east-1")
        yield


@pytest.fixture(scope="session")
def postgres_server():
    with servers.Postgres() as server:
        yield server


@pytest.fixture(scope="session")
def s3():
    with servers.S3() as server:
        yield server


@pytest.fixture
def redis():
    with servers.Redis() as server:
        yield server


@pytest.fixture(scope="session")
def shared_duckdb(tmp_path_factory):
    return warehouses.DuckDB(tmp_path_factory.mktemp("duckdb"))


@pytest.fixture(scope="session")
def shared_postgres(postgres_server):
    return warehouses.Postgres(postgres_server)


@pytest.fixture(scope="session")
def emulator():
    with BigQueryEmulator() as server:
        yield server


@pytest.fixture(scope="session")
def shared_bigquery(request):
    """A real project where TEST_BIGQUERY_PROJECT and TEST_BIGQUERY_KEY_FILE name one, else the emulator."""
    if project := os.environ.get("TEST_BIGQUERY_PROJECT"):
        warehouse = warehouses.BigQuery(project, key_file=os.environ["TEST_BIGQUERY_KEY_FILE"])
    else:
        emulator = request.getfixturevalue("emulator")
        warehouse = warehouses.BigQuery(emulator.project, emulator.endpoint)
    yield warehouse
    warehouse.empty()


def _emptied(request, name):
    (warehouse := request.getfixturevalue(f"shared_{name}")).empty()
    return warehouse


@pytest.fixture
def db(request, warehouse_name):
    return _emptied(request, warehouse_name)


@pytest.fixture
def project(tmp_path, db):
    """An embedded project, on each warehouse in turn."""
    return Project(tmp_path / "project", db)


@pytest.fixture
def duck(tmp_path):
    """An embedded project on a DuckDB file of its own."""
    return Project(tmp_path / "project", warehouses.DuckDB(tmp_path))


@pytest.fixture
def pg(tmp_path, request):
    """An embedded project on Postgres."""
    return Project(tmp_path / "project", _emptied(request, "postgres"))


@pytest.fixture
def bq(tmp_path, request):
    """An embedded project on BigQuery."""
    return Project(tmp_path / "project", _emptied(request, "bigquery"))


@pytest.fixture(scope="session")
def shared_cluster(tmp_path_factory, s3, shared_duckdb, shared_postgres, shared_bigquery):
    config = config_text(shared_duckdb, shared_postgres, shared_bigquery)
    with servers.Redis() as redis, Cluster(tmp_path_factory.mktemp("cluster"), redis, s3, config) as cluster:
        cluster.start_workers(2)
        yield cluster


@pytest.fixture(params=["embedded", "cluster"])
def anywhere(request, project):
    """A project on each warehouse, run each way."""
    if request.param == "cluster":
        project.variables |= request.getfixturevalue("shared_cluster").variables
    return project


@pytest.fixture
def cluster(tmp_path, redis, pg):
    """A cluster of the test's own for `pg`, with short leases, shared storage in a folder, and no workers yet."""
    with Cluster(tmp_path, redis, None, config_text(pg.warehouse), URSID_LEASE_SECONDS="3") as cluster:
        pg.variables |= cluster.variables
        yield cluster


@pytest.fixture(params=["embedded", "cluster"])
def either(request, pg):
    """`pg` with short leases, embedded and on a cluster of its own."""
    pg.variables["URSID_LEASE_SECONDS"] = "3"
    if request.param == "cluster":
        request.getfixturevalue("cluster").start_workers(1, ["--concurrency", "4"])
    return pg


@pytest.fixture
def gate(tmp_path):
    return Gate(tmp_path)


@pytest.fixture
def appending(pg, gate):
    """Gives `pg` an asset that stops at the gate, then appends the numbers 0 to 2."""

    body = f"def materialize():\n    {gate.code}\n    return [{{'n': n}} for n in range(3)]\n"
    pg.python("s.numbers", body, table("append"))
