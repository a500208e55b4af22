"""The checks of a write that cannot be taken back."""

from dataclasses import replace

from ursid.errors import UrsidError
from ursid.names import TableName
from ursid_worker.changes import Change, Replace, ReplaceView, ReplaceWhere, keeps_rows
from ursid_worker.relations import Relation
from ursid_worker.warehouses.stepwise import StepwiseWarehouse
from ursid_worker.writing.write import Write


def refuse_a_view_of_itself(write: Write, db: StepwiseWarehouse) -> None:
    """The table would be dropped to make way for it, and only then would the warehouse refuse it."""
    query = write.sql.asset_run.body.query
    if not (query.mentions(write.table.name) and db.inspector().kind_of(write.table) == "table" and query.tree):
        return
    from ursid.analysis.sql_analysis import tables_in

    if any(write.sql.readable(TableName.of(each)) == write.table for each in tables_in(query.tree)):
        cause = f"The view would take the place of the table {write.table}, which it reads."
        raise UrsidError(cause, "The table is unchanged. Give the asset another name.")


def checked_beforehand(
    write: Write, change: Change, old: Relation | None, reach: Relation | None = None, *, sees_the_outcome: bool = True
) -> Change:
    """The change, with the very rows that were checked. `reach` is the part of the table that a merge can match."""
    db, checks = write.db, write.checks
    if isinstance(change, ReplaceView):
        checks.check_candidate(db.as_relation(change.query))
    elif isinstance(change, Replace):
        checks.check_candidate(candidate := db.stage_candidate(change))
        return replace(change, rows=candidate)
    elif isinstance(change, ReplaceWhere) and not keeps_rows(change):
        checks.check_candidate(change.rows)
    else:
        checks.check_increment(change, old, reach)
        if sees_the_outcome:
            checks.check_outcome(change, old)
    return change
