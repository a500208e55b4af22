"""A `pre` hook that deletes what the write replaces belongs in its transaction, which begins after the staging."""

from contextlib import suppress
from itertools import takewhile
from typing import TYPE_CHECKING

from ursid.errors import UrsidError
from ursid.names import TableName
from ursid.statements import Effect, Statement
from ursid_worker.writing.write import Write

if TYPE_CHECKING:
    from sqlglot import exp


def hooks_that_can_wait(write: Write) -> list[Statement]:
    """The last ones, if they change only the asset's table and the query surely does not read that."""
    with suppress(UrsidError):
        changes = list(takewhile(lambda each: _changes_only_the_table(write, each), reversed(write.hooks.before)))
        if changes and (read := _tables_read(write)) is not None and read.isdisjoint(_own_names(write)):
            return changes[::-1]
    return []


def _changes_only_the_table(write: Write, statement: Statement) -> bool:
    if statement.effect is not Effect.DML or write.db.needs_autocommit(statement) or statement.unknown_functions:
        return False
    return bool(statement.targets) and _names(write, statement.targets or []) <= _own_names(write)


def _own_names(write: Write) -> set[str]:
    """With and without any prefix."""
    return {str(each).lower() for each in (write.table, write.db.locate(TableName.parse(write.context.asset.name)))}


def _tables_read(write: Write) -> set[str] | None:
    """None if a view or a function could lead anywhere."""
    from ursid.analysis.sql_analysis import tables_in

    query = write.sql.asset_run.body.query
    if not query.tree or query.unknown_functions:
        return None
    tables = list(tables_in(query.tree))
    found = (write.db.describe(write.sql.readable(TableName.of(each))) for each in tables)
    return _names(write, tables) if all(each and not each.is_view for each in found) else None


def _names(write: Write, tables: "list[exp.Table]") -> set[str]:
    return {str(write.db.locate(TableName.of(each))).lower() for each in tables}
