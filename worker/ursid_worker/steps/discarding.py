"""A write that fails may owe that to its rows. They are not loaded again: their source may have been mended since."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

from ursid.errors import TransientError, UrsidError
from ursid.messages import StagedFile
from ursid_worker.context import StepContext
from ursid_worker.warehouses.errors import QueryError


class RowsDiscarded(Exception):
    def __init__(self, error: UrsidError) -> None:
        self.error = error


def discard_staged_file(context: StepContext) -> None:
    # Whatever cannot be removed now goes with the run's folder.
    if isinstance(staged := context.attempt.staged, StagedFile):
        with suppress(UrsidError, OSError):
            context.worker.storage.delete(staged.key)


def why_the_file_is_missing(context: StepContext, error: UrsidError) -> Exception:
    """Where there is no receipt. An earlier attempt can have discarded the rows, and been lost before it said so."""
    if isinstance(error, TransientError) or context.attempt.epoch == context.attempt.number == 1:
        return error
    return RowsDiscarded(TransientError("An earlier attempt discarded the staged rows, so they are extracted again."))


@contextmanager
def discarding_on_failure(context: StepContext) -> Iterator[None]:
    """An outage, a missing right or a cancel says nothing of the rows, which then stay."""
    try:
        yield
    except UrsidError as error:
        is_outage = isinstance(error, TransientError) or (isinstance(error, QueryError) and error.is_obstacle)
        if is_outage or context.lease.reason or not context.attempt.staged:
            raise
        discard_staged_file(context)
        raise RowsDiscarded(error) from None
