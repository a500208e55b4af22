"""What `ursid render` prints."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from ursid.config import Connection, Environment
from ursid.errors import UrsidError
from ursid.prefixing.rewriting import Catalog
from ursid.prefixing.showing import as_run
from ursid.project.asset import Kind
from ursid.scope import Scope
from ursid_worker.warehouses import Access, open_warehouse
from ursid_worker.writing.rendering import rendered_sql
from ursid_worker.writing.warehouse_catalog import WarehouseCatalog

_PATIENCE_SECONDS = 5


def shown_sql(scope: Scope, environment: Environment, root: Path, *, raw: bool) -> str:
    """Under a prefix, the warehouse is asked which copies exist, if it answers soon. Nothing is created."""
    if scope.run.schema_prefix:
        access = Access(root, say=lambda _: None, schema_prefix=scope.run.schema_prefix)
        with suppress(UrsidError), access.lease.time_limit(_PATIENCE_SECONDS):
            connection = _read_only(environment.connection(scope.connection))
            with open_warehouse(connection, access) as db:
                return _shown(replace(scope, default_schema=db.default_schema), WarehouseCatalog(db), raw)
    return _shown(scope, None, raw)


def _read_only(connection: Connection) -> Connection:
    """Opening a database's file in any other way would create it."""
    return replace(connection, written=connection.written | {"read_only": True})


def _shown(scope: Scope, warehouse: Catalog | None, raw: bool) -> str:
    asset = scope.asset
    if asset.kind is Kind.QUERY_SENSOR or (asset.kind is Kind.SQL and not raw):
        return as_run(scope, rendered_sql(scope), warehouse)
    if not (sql := scope.sql.strip()):
        raise UrsidError(f"An asset of type `{asset.type}` has no SQL to show.", file=asset.origin.file)
    return as_run(scope, sql, warehouse, after=scope.hooks("pre"))
