"""The warehouses that assets can name."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Platform:
    prefix: str
    connection_type: str
    default_connection: str
    sqlglot_dialect: str


DUCKDB = Platform("duckdb", "duckdb", "duckdb-default", "duckdb")
PLATFORMS = {
    platform.prefix: platform for platform in (DUCKDB, Platform("pg", "postgres", "postgres-default", "postgres"))
}
WAREHOUSE_TYPES = {platform.connection_type for platform in PLATFORMS.values()}
