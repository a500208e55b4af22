"""A candidate is built beside the table, checked there, and renamed into place. Readers wait only for that."""

from ursid.project.checks import checks_of
from ursid.statements import Effect
from ursid_worker.changes import Load, Replace
from ursid_worker.writing.protocols.locking import under_the_lock
from ursid_worker.writing.receipts import Published
from ursid_worker.writing.write import Prepared, Write


def publish(write: Write) -> Published:
    return under_the_lock(write, _by_a_candidate)


def _by_a_candidate(write: Write, prepared: Prepared) -> int:
    assert isinstance(prepared.change, Replace | Load)
    # The candidate may be committed ahead of the swap, so the query must pass its guard by then.
    with write.sql.guarded():
        candidate = write.db.build_candidate(write.table, prepared.change, stands_alone=_stands_alone(write))
    write.checks.check_candidate(candidate.relation)
    candidate.swap_in(_has_checks_left(write))
    return candidate.rows


def _stands_alone(write: Write) -> bool:
    """What the earlier statements set up for the later ones may last only as long as their transaction."""
    before = write.hooks.before
    only_sets_up = all(each.effect is Effect.SESSION and not each.may_write for each in before)
    return only_sets_up and not (before and write.hooks.after)


def _has_checks_left(write: Write) -> bool:
    blocking = {label for label, each in checks_of(write.context.asset).items() if each.check.blocking}
    return bool(write.checks and blocking - write.checks.passed)
