"""The SQL that an asset would run, as far as it can be told without a database."""

import re

from sqlglot import exp

from ursid.names import TableName
from ursid.project.asset import Kind, Strategy
from ursid.scope import Scope
from ursid.statements import Statement
from ursid_worker.datatypes import INSTANT, DataType, Family
from ursid_worker.warehouses import Dialect, dialect_for
from ursid_worker.writing import strategies
from ursid_worker.writing.ddl import create_table
from ursid_worker.writing.tables import layout_of

_RESULT = "_ursid_result"


def rendered_sql(scope: Scope) -> str:
    """For a SQL asset or a query sensor."""
    if scope.asset.kind is Kind.QUERY_SENSOR:
        return scope.parameter("query", str).strip()
    return "\n\n".join(f"{statement};" for statement in _statements(scope))


def _statements(scope: Scope) -> list[Statement | str]:
    assert scope.asset.platform
    own = _materializing(scope, dialect_for(scope.asset.platform)) if scope.asset.is_materialized else scope.statements
    return [*scope.hooks("pre"), *own, *scope.hooks("post")]


def _materializing(scope: Scope, dialect: Dialect) -> list[Statement | str]:
    how = scope.asset.materialization
    target = dialect.table(TableName(*map(dialect.fold, reversed(scope.table.parts))))
    if how.strategy is Strategy.DDL and how.type == "table":
        return [create_table(scope, target, dialect)]
    body, layout = scope.body, dialect.layout(layout_of(scope), {}) if how.type == "table" else ""
    if how.type == "view" or how.strategy is Strategy.CREATE_REPLACE:
        return [*body.before, f"CREATE OR REPLACE {how.type.upper()} {target}{layout} AS\n{body.query}", *body.after]
    # Of the types, only the key's shows in the statements.
    key_type = DataType(Family.DATE) if scope.replaces_whole_days else INSTANT
    columns = {dialect.fold(name): key_type for name in _result_columns(scope)}
    batch = strategies.Batch(scope, dialect, target, _RESULT, columns, expression_type=key_type)
    rebuild = f"CREATE OR REPLACE TABLE {target}{layout} AS\n{strategies.first_rows(batch)}"
    writing = [rebuild] if scope.rebuilds else strategies.apply(batch)
    return [*body.before, f"CREATE TEMP TABLE {_RESULT} AS\n{body.query}", *writing, *body.after]


def _result_columns(scope: Scope) -> list[str]:
    tree = scope.body.query.tree
    names = tree.named_selects if isinstance(tree, exp.Query) else ["*"]
    if "*" not in names and len(names) == len(getattr(tree, "selects", ())):
        return names
    key = scope.asset.materialization.incremental_key
    known = [*names, *(column.name for column in scope.asset.columns), "" if re.search("[(:]", key) else key]
    return [*dict.fromkeys(name for name in known if name not in ("", "*")), "… any other column"]
