"""The staged rows are checked, and then one job or one statement publishes them."""

from dataclasses import replace

from ursid_worker.changes import Replace, ReplaceView, ReplaceWhere, keeps_rows
from ursid_worker.relations import Relation
from ursid_worker.writing.protocols.locking import under_the_lock
from ursid_worker.writing.receipts import Published
from ursid_worker.writing.write import Prepared, Write


def publish(write: Write) -> Published:
    return under_the_lock(write, _checked_first)


def _checked_first(write: Write, prepared: Prepared) -> int | None:
    db, change = write.db, prepared.change
    assert change
    if write.checks and isinstance(change, ReplaceView):
        write.checks.check_candidate(Relation(f"(\n{change.query}\n)", db.columns_of(change.query)))
    elif write.checks and isinstance(change, Replace):
        candidate = db.stage_query(db.dialect.spelling.query_of(change))
        write.checks.check_candidate(candidate)
        change = replace(change, rows=candidate)
    elif isinstance(change, ReplaceWhere) and not keeps_rows(change):
        write.checks.check_candidate(change.rows)
    write.checks.check_increment(change, prepared.old)
    if prepared.schema_change:
        db.alter_table(write.table, prepared.schema_change)
    return db.apply(write.table, change)
