"""The statements of an asset's write, as they run on a table that is there and that the rows fit."""

from sqlglot import exp

from ursid.asset_in_run import AssetInRun
from ursid.names import TableName, unquoted
from ursid.project.asset import Kind, Strategy
from ursid.statements import Statement
from ursid_worker.changes import Change
from ursid_worker.datatypes import INSTANT, DataType, Family, parse_type
from ursid_worker.relations import Relation
from ursid_worker.warehouses.dialect import Dialect
from ursid_worker.warehouses.opening import dialect_for
from ursid_worker.writing.queries import direct_change
from ursid_worker.writing.strategies import Batch, change_for, first_change, is_expression


def rendered_sql(asset_run: AssetInRun) -> str:
    """For a SQL asset or a query sensor."""
    asset = asset_run.asset
    if asset.kind is Kind.QUERY_SENSOR:
        return asset_run.parameter("query", str).strip()
    own = _writing(asset_run, dialect_for(asset_run.platform)) if asset.is_materialized else asset_run.statements
    return "\n\n".join(f"{each};" for each in (*asset_run.hooks("pre"), *own, *asset_run.hooks("post")))


def _writing(asset_run: AssetInRun, dialect: Dialect) -> list[Statement | str]:
    how, spelling = asset_run.asset.materialization, dialect.spelling
    table = dialect.table(TableName(*map(dialect.fold, reversed(asset_run.table.parts))))
    change: Change | None = direct_change(asset_run, dialect, table, lambda: asset_run.body.query.text)
    if how.type == "table" and how.strategy is Strategy.DDL:
        assert change
        return [*spelling.statements(table, change)]
    body, staging = asset_run.body, []
    if not change:
        staging = [spelling.staging(name := spelling.staging_name(0), body.query.text)]
        batch = _batch(asset_run, dialect, name)
        change = first_change(batch) if asset_run.rebuilds else change_for(batch)
    return [*body.before, *staging, *spelling.statements(table, change), *body.after]


def _batch(asset_run: AssetInRun, dialect: Dialect, staged: str) -> Batch:
    """Of the columns' types, only the key's shows in the statements."""
    asset = asset_run.asset
    key = asset.materialization.incremental_key
    declared = {unquoted(column.name).lower(): parse_type(column.type) for column in asset.columns if column.type}
    key_type = declared.get(unquoted(key).lower(), DataType(Family.DATE) if asset_run.replaces_whole_days else INSTANT)
    if not (names := _result_columns(asset_run)):
        names = [*(column.name for column in asset.columns), *([key] if key and not is_expression(asset) else [])]
        names.append("… any other column")
    return Batch(asset_run, Relation(staged, dict.fromkeys(map(dialect.fold, names), key_type)), (), key_type)


def _result_columns(asset_run: AssetInRun) -> list[str]:
    """As they are written. Empty unless the query names them all."""
    tree = asset_run.body.query.tree
    if not isinstance(tree, exp.Query):
        return []
    named = [each.args.get("alias") or (each.this if isinstance(each, exp.Column) else None) for each in tree.selects]
    if not all(isinstance(each, exp.Identifier) for each in named):
        return []
    return [each.sql(asset_run.platform.name) for each in named if each]
