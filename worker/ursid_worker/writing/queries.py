"""The changes that a SQL asset makes without staging its rows."""

from collections.abc import Callable

from ursid.asset_in_run import AssetInRun
from ursid.project.asset import Strategy
from ursid_worker.changes import Declare, Replace, ReplaceView
from ursid_worker.warehouses.dialect import Dialect
from ursid_worker.writing.ddl import create_table
from ursid_worker.writing.layouts import layout_of


def direct_change(
    asset_run: AssetInRun, dialect: Dialect, table: str, query: Callable[[], str]
) -> Declare | Replace | ReplaceView | None:
    how = asset_run.asset.materialization
    if how.type == "view":
        return ReplaceView(query())
    if how.strategy is Strategy.DDL:
        return Declare(create_table(asset_run, table, dialect))
    return Replace(query(), layout_of(asset_run)) if how.strategy is Strategy.CREATE_REPLACE else None
