"""The API's alerts: the deadlines that have been missed, as the servers have last judged them."""

from collections.abc import Iterator
from datetime import datetime

from fastapi import APIRouter

from ursid.ledger.spans import moment_of
from ursid_coordinator.serving.served_pipelines import ServedPipeline
from ursid_coordinator.serving.watched import watches_of
from ursid_coordinator.store.alerts import Watch, Watches
from ursid_coordinator.store.pauses import Scope
from ursid_coordinator.web.backend import Backend, TheBackend
from ursid_coordinator.web.ledger_models import Failure, TimeSpan
from ursid_coordinator.web.models import Model

router = APIRouter(prefix="/alerts", tags=["monitoring"])


class Alert(Model):
    """The assets of one pipeline that have missed one deadline for one reason."""

    pipeline: str
    """Its id, as `/api/pipelines` has it."""
    environment: str
    assets: list[str]
    """Their names."""
    deadline: str
    """As it is written, such as `by 07:00`."""
    since: datetime
    """When the first of them became late."""
    window: TimeSpan | None
    """The interval that they lack. Null for a deadline with `every`."""
    summary: str
    """What was due when, in words, with times in the pipeline's zone."""
    cause: str
    """The failed step, the pause, the error, the run that is still going, or that there is none."""
    run: str
    """The run that the cause names, if it names one."""
    failure: Failure | None


@router.get("")
def list_alerts(backend: TheBackend) -> list[Alert]:
    """What is late now, the oldest first. An alert goes when its assets have recovered."""
    found = [
        Alert(
            pipeline=served.id,
            environment=scope.environment,
            assets=each.assets,
            deadline=each.deadline,
            since=moment_of(min(watch.late_since[name] for name in each.assets)),
            window=each.window and TimeSpan.of(each.window),
            summary=each.summary,
            cause=(why := each.why).text,
            run=why.run,
            failure=Failure(run=why.run, step=why.step, window=why.window, detail=why.text, asset=why.asset)
            if why.step
            else None,
        )
        for served, scope, watch in served_watches(backend)
        for each in watch.alerts
    ]
    return sorted(found, key=lambda each: each.since)


def served_watches(backend: Backend) -> Iterator[tuple[ServedPipeline, Scope, Watch]]:
    watches, pipelines = Watches(backend.store.database).all(), backend.server.pipelines
    for served in pipelines.current:
        for scope in watches_of(served, watches, pipelines.environments):
            yield served, scope, watches[scope]
