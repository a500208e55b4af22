"""How a table is to be made."""

from ursid.asset_in_run import AssetInRun
from ursid.project.asset import Kind, Strategy
from ursid_worker.relations import Layout


def layout_of(asset_run: AssetInRun) -> Layout:
    how, later = asset_run.asset.materialization, asset_run.hooks("post")
    if asset_run.asset.kind is Kind.SQL and how.strategy is not Strategy.DDL:
        later = [*later, *asset_run.body.after]
    return Layout(how.partition_by, how.cluster_by, bare=any(each.adds_to_a_table for each in later))
