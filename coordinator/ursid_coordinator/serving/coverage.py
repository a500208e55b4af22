"""Whether somebody has run a window already, so that running it unasked would double its rows."""

from contextlib import suppress

from ursid.errors import UrsidError
from ursid.project.selection import Selection
from ursid.windows import Window
from ursid_coordinator.runtime import Runtime
from ursid_coordinator.serving.served_pipelines import ServedPipeline
from ursid_coordinator.store.runs import RunStore, Status, StoredRun

ELSEWHERE = "The run is meant for other warehouses than this server's connections lead to."


def is_meant_for(run: StoredRun, served: ServedPipeline, runtime: Runtime) -> bool:
    assert served.workspace
    with suppress(UrsidError):
        return not run.destination or run.destination.is_reached_by(
            runtime.destination(served.workspace.config, run.request.environment)
        )
    return False


def covering_run(
    store: RunStore, runtime: Runtime, served: ServedPipeline, environment: str, window: Window, since: float
) -> StoredRun | None:
    """A run of the whole pipeline over the finished window, asked for since that time, which is going or has written.

    One that stopped short still stands for all of its span, since continuing it will write the rest.
    """
    assert served.workspace
    for run in store.latest(pipelines=[served.name], environment=environment, scheduled=False, begun_after=since):
        request = run.request
        is_whole = request.selection == Selection() and "main" in request.parts and not request.overrides
        spans = request.window.start <= window.start and window.stop <= min(request.window.stop, request.created_at)
        if not (is_whole and spans and request.variant == served.variant and is_meant_for(run, served, runtime)):
            continue
        is_beside = run.schema_prefix != served.workspace.config.environment(environment).schema_prefix
        if not is_beside and (run.alive or run.status is Status.SUCCEEDED or store.may_have_written(run.id)):
            return run
    return None
