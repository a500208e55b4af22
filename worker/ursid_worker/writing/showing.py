"""What `ursid render` prints."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from ursid.config import Connection, Environment
from ursid.errors import UrsidError
from ursid.project.asset import Kind
from ursid.scope import Scope
from ursid_worker.warehouses import Access, open_warehouse
from ursid_worker.writing.rendering import rendered_sql

_PATIENCE_SECONDS = 5


def shown_sql(scope: Scope, environment: Environment, root: Path, *, raw: bool) -> str:
    """Under a prefix, the warehouse is asked which copies exist, if it answers soon. Nothing is created."""
    sql = _as_written(scope, raw)
    if not scope.run.schema_prefix:
        return sql
    from ursid.prefixing.showing import as_run
    from ursid_worker.writing.warehouse_catalog import WarehouseCatalog

    access = Access(root, say=lambda _: None, schema_prefix=scope.run.schema_prefix)
    with suppress(UrsidError), access.lease.time_limit(_PATIENCE_SECONDS):
        connection = _read_only(environment.connection(scope.connection))
        with open_warehouse(connection, access) as db:
            placed = replace(scope, default_schema=db.default_schema)
            return as_run(placed, _as_written(placed, raw), WarehouseCatalog(db), placed.hooks("pre") if raw else ())
    return as_run(scope, sql, after=scope.hooks("pre") if raw else ())


def _read_only(connection: Connection) -> Connection:
    """Opening a database's file in any other way would create it."""
    return replace(connection, written=connection.written | {"read_only": True})


def _as_written(scope: Scope, raw: bool) -> str:
    asset = scope.asset
    if asset.kind is Kind.QUERY_SENSOR or (asset.kind is Kind.SQL and not raw):
        return rendered_sql(scope)
    if not (sql := scope.sql.strip()):
        raise UrsidError(f"An asset of type `{asset.type}` has no SQL to show.", file=asset.origin.file)
    return sql
