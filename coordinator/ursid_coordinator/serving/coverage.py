"""Whether somebody has run a window already, so that running it unasked would double its rows."""

from contextlib import suppress

from ursid.errors import UrsidError
from ursid.project.selection import Selection
from ursid.windows import Window
from ursid_coordinator.serving.catalog import Entry
from ursid_coordinator.store.runs import RunStore, Status, StoredRun, Trigger
from ursid_coordinator.store.schema import runs
from ursid_coordinator.venue import Venue

ELSEWHERE = "The run is meant for other warehouses than this server's connections lead to."


def is_meant_for(run: StoredRun, entry: Entry, venue: Venue) -> bool:
    assert entry.workspace
    with suppress(UrsidError):
        return not run.destination or run.destination.is_reached_by(
            venue.destination(entry.workspace.config, run.request.environment)
        )
    return False


def covering_run(
    store: RunStore, venue: Venue, entry: Entry, environment: str, window: Window, since: float
) -> StoredRun | None:
    """A run of the whole pipeline over the finished window, asked for since that time, which is going or has written.

    One that stopped short still stands for all of its span, since continuing it will write the rest.
    """
    assert entry.workspace
    by_hand = (runs.c.pipeline == entry.name, runs.c.environment == environment, runs.c.trigger != Trigger.SCHEDULE)
    for run in store.where(*by_hand, runs.c.begun_at > since):
        request = run.request
        is_whole = request.selection == Selection() and "main" in request.parts and not request.overrides
        spans = request.window.start <= window.start and window.stop <= min(request.window.stop, request.created_at)
        if not (is_whole and spans and request.variant == entry.variant and is_meant_for(run, entry, venue)):
            continue
        is_beside = run.schema_prefix != entry.workspace.config.environment(environment).schema_prefix
        if not is_beside and (run.alive or run.status is Status.SUCCEEDED or store.may_have_written(run.id)):
            return run
    return None
