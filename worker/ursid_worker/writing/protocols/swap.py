"""A candidate is built beside the table, checked there, and renamed into place. Readers wait only for that."""

from ursid_worker.changes import Load, Replace
from ursid_worker.writing.protocols.locking import under_the_lock
from ursid_worker.writing.receipts import Published
from ursid_worker.writing.write import Prepared, Write


def publish(write: Write) -> Published:
    return under_the_lock(write, _by_a_candidate)


def _by_a_candidate(write: Write, prepared: Prepared) -> int:
    assert isinstance(prepared.change, Replace | Load)
    candidate = write.db.build_candidate(write.table, prepared.change)
    write.checks.check_candidate(candidate.relation)
    candidate.swap_in()
    return candidate.rows
