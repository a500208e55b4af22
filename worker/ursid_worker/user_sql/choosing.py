"""A run without a `schema_prefix` never pays for importing what keeps one under it."""

from collections.abc import Sequence

from ursid.asset_in_run import AssetInRun
from ursid_worker.user_sql.plain import UserSql
from ursid_worker.warehouses.warehouse import Warehouse


def user_sql(asset_run: AssetInRun, db: Warehouse, *, reading: bool = False, templates: Sequence[str] = ()) -> UserSql:
    """If it is only for `reading`, nothing is created. `templates` are any that the asset's file does not hold."""
    if not asset_run.run.schema_prefix:
        return UserSql(asset_run, db)
    from ursid_worker.user_sql.prefixed import PrefixedSql

    return PrefixedSql(asset_run, db, reading, templates)
