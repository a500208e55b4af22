import pytest

from support import warehouses
from support.projects import Project, table
from support.proxies import BigQueryProxy


@pytest.fixture
def proxy(emulator):
    with BigQueryProxy(emulator.endpoint) as server:
        yield server


@pytest.fixture
def watched(tmp_path, emulator, proxy):
    """It has one row in `s.t`, and an asset that appends another."""
    (db := warehouses.BigQuery(emulator.project, emulator.endpoint)).empty()
    db.sql("create schema s; create table s.t as select 0 as n")
    db.connection["endpoint"] = proxy.endpoint
    (project := Project(tmp_path / "watched", db)).sql("s.t", "select 1 as n", table("append"))
    return project


@pytest.fixture
def sandbox(emulator):
    emulator.strict.is_sandbox = True
    yield
    emulator.strict.is_sandbox = False
