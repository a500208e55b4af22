"""The SQL that an asset would run, as far as it can be told without a database."""

import re

from sqlglot import exp

from ursid.asset_in_run import AssetInRun
from ursid.names import TableName
from ursid.project.asset import Kind, Strategy
from ursid.statements import Statement
from ursid_worker.datatypes import INSTANT, DataType, Family
from ursid_worker.warehouses.dialect import Dialect
from ursid_worker.warehouses.opening import dialect_for
from ursid_worker.writing import strategies
from ursid_worker.writing.ddl import create_table
from ursid_worker.writing.tables import layout_of

_RESULT = "_ursid_result"


def rendered_sql(asset_run: AssetInRun) -> str:
    """For a SQL asset or a query sensor."""
    if asset_run.asset.kind is Kind.QUERY_SENSOR:
        return asset_run.parameter("query", str).strip()
    return "\n\n".join(f"{statement};" for statement in _statements(asset_run))


def _statements(asset_run: AssetInRun) -> list[Statement | str]:
    assert asset_run.asset.platform
    own = (
        _materializing(asset_run, dialect_for(asset_run.asset.platform))
        if asset_run.asset.is_materialized
        else asset_run.statements
    )
    return [*asset_run.hooks("pre"), *own, *asset_run.hooks("post")]


def _materializing(asset_run: AssetInRun, dialect: Dialect) -> list[Statement | str]:
    how = asset_run.asset.materialization
    target = dialect.table(TableName(*map(dialect.fold, reversed(asset_run.table.parts))))
    if how.strategy is Strategy.DDL and how.type == "table":
        return [create_table(asset_run, target, dialect)]
    body, layout = asset_run.body, dialect.layout(layout_of(asset_run), {}) if how.type == "table" else ""
    if how.type == "view" or how.strategy is Strategy.CREATE_REPLACE:
        return [*body.before, f"CREATE OR REPLACE {how.type.upper()} {target}{layout} AS\n{body.query}", *body.after]
    # Of the types, only the key's shows in the statements.
    key_type = DataType(Family.DATE) if asset_run.replaces_whole_days else INSTANT
    columns = {dialect.fold(name): key_type for name in _result_columns(asset_run)}
    batch = strategies.Batch(asset_run, dialect, target, _RESULT, columns, expression_type=key_type)
    rebuild = f"CREATE OR REPLACE TABLE {target}{layout} AS\n{strategies.first_rows(batch)}"
    writing = [rebuild] if asset_run.rebuilds else strategies.apply(batch)
    return [*body.before, f"CREATE TEMP TABLE {_RESULT} AS\n{body.query}", *writing, *body.after]


def _result_columns(asset_run: AssetInRun) -> list[str]:
    tree = asset_run.body.query.tree
    names = tree.named_selects if isinstance(tree, exp.Query) else ["*"]
    if "*" not in names and len(names) == len(getattr(tree, "selects", ())):
        return names
    key = asset_run.asset.materialization.incremental_key
    known = [*names, *(column.name for column in asset_run.asset.columns), "" if re.search("[(:]", key) else key]
    return [*dict.fromkeys(name for name in known if name not in ("", "*")), "… any other column"]
