"""What `ursid render` prints."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from ursid.asset_in_run import AssetInRun
from ursid.config import Connection, Environment
from ursid.errors import UrsidError
from ursid.project.asset import Kind
from ursid_worker.warehouses.access import Access
from ursid_worker.warehouses.opening import open_warehouse
from ursid_worker.writing.rendering import rendered_sql

_PATIENCE_SECONDS = 5


def shown_sql(asset_run: AssetInRun, environment: Environment, root: Path, *, raw: bool) -> str:
    """Under a prefix, the warehouse is asked which copies exist, if it answers soon. Nothing is created."""
    sql = _as_written(asset_run, raw)
    if not asset_run.run.schema_prefix:
        return sql
    from ursid.prefixing.showing import as_run
    from ursid_worker.user_sql.catalog import WarehouseCatalog

    access = Access(root, say=lambda _: None, schema_prefix=asset_run.run.schema_prefix)
    with suppress(UrsidError), access.lease.time_limit(_PATIENCE_SECONDS):
        connection = _read_only(environment.connection(asset_run.connection))
        with open_warehouse(connection, access) as db:
            placed = replace(asset_run, default_schema=db.default_schema)
            return as_run(placed, _as_written(placed, raw), WarehouseCatalog(db), placed.hooks("pre") if raw else ())
    return as_run(asset_run, sql, after=asset_run.hooks("pre") if raw else ())


def _read_only(connection: Connection) -> Connection:
    """Opening a database's file in any other way would create it."""
    return replace(connection, written=connection.written | {"read_only": True})


def _as_written(asset_run: AssetInRun, raw: bool) -> str:
    asset = asset_run.asset
    if asset.kind is Kind.QUERY_SENSOR or (asset.kind is Kind.SQL and not raw):
        return rendered_sql(asset_run)
    if not (sql := asset_run.sql.strip()):
        raise UrsidError(f"An asset of type `{asset.type}` has no SQL to show.", file=asset.origin.file)
    return sql
