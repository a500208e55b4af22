"""A private Postgres, Redis and cluster with one project, made of the tests' own parts."""

import sqlite3
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import date, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

sys.path.append(str(Path(__file__).parents[1] / "tests"))

from support import servers, stand_ins, warehouses
from support.clusters import Cluster
from support.projects import Project, Started, config_text, started, table
from support.serving import TOKEN, served

FIRST_DAY = date(2015, 1, 1)

__all__ = [
    "TOKEN",
    "Cluster",
    "Project",
    "Started",
    "backfill_of",
    "config_text",
    "rig",
    "served",
    "servers",
    "stand_ins",
    "started",
    "stored",
    "table",
    "warehouses",
]


@contextmanager
def rig(**variables: str) -> Iterator[tuple[Project, Cluster]]:
    with TemporaryDirectory(prefix="ursid-benchmark-") as name, servers.Postgres() as server, servers.Redis() as redis:
        db = warehouses.Postgres(server)
        with Cluster(Path(name), redis, None, config_text(db), **variables) as cluster:
            yield Project(Path(name, "project"), db, cluster.variables), cluster


def backfill_of(days: int) -> str:
    return f"backfill --start-date {FIRST_DAY} --end-date {FIRST_DAY + timedelta(days - 1)}"


def stored(project: Project, query: str, *values: object) -> list[Any]:
    """Rows of the project's run store."""
    with closing(sqlite3.connect(project.root / ".ursid/runs.sqlite", timeout=30)) as store:
        return store.execute(query, values).fetchall()
