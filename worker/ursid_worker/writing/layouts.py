"""How a table is to be made."""

from ursid.asset_in_run import AssetInRun
from ursid_worker.relations import Layout
from ursid_worker.writing.additions import added_to_table_of


def layout_of(asset_run: AssetInRun) -> Layout:
    how, added = asset_run.asset.materialization, added_to_table_of(asset_run)
    options = asset_run.asset.bigquery
    expiring_versions = how.strategy.keeps_history and options.partition_expiration_days
    return Layout(
        how.partition_by or ("_valid_from" if expiring_versions else ""),
        how.cluster_by,
        bare="" in added,
        added_later=frozenset(added - {""}),
        requires_partition_filter=options.require_partition_filter,
        partition_expiration_days=options.partition_expiration_days,
        keys_keep_their_partition=options.partition_key_immutable,
    )
