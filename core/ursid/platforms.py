"""The warehouses that assets can name."""

from dataclasses import dataclass

from ursid.sqltext import GOOGLE, STANDARD, Syntax


@dataclass(frozen=True)
class Platform:
    # What sqlglot and ingestr call it, and the name of its module in the worker.
    name: str
    # How its asset types begin.
    prefix: str
    connection_type: str
    default_connection: str
    syntax: Syntax = STANDARD
    # Whether it can lock a table for a commit. If not, the run store makes commits take turns.
    has_locks: bool = True
    # Whether it pays to run the SELECTs of a backfill's windows side by side, ahead of their commits.
    selects_ahead: bool = False


PLATFORMS = (
    Platform("duckdb", "duckdb", "duckdb", "duckdb-default"),
    Platform("postgres", "pg", "postgres", "postgres-default", selects_ahead=True),
    Platform("bigquery", "bq", "google_cloud_platform", "gcp-default", GOOGLE, has_locks=False),
)
BY_NAME = {platform.name: platform for platform in PLATFORMS}
BY_PREFIX = {platform.prefix: platform for platform in PLATFORMS}
BY_CONNECTION_TYPE = {platform.connection_type: platform for platform in PLATFORMS}
