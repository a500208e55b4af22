"""How a table is to be made."""

from ursid.asset_in_run import AssetInRun
from ursid_worker.relations import Layout
from ursid_worker.writing.additions import added_to_table_of


def layout_of(asset_run: AssetInRun) -> Layout:
    how, added = asset_run.asset.materialization, added_to_table_of(asset_run)
    return Layout(how.partition_by, how.cluster_by, bare="" in added, added_later=frozenset(added - {""}))
