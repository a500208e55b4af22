"""Metrics for Prometheus. They come from the run store, so they cover every run, whoever drives it."""

import threading
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

import prometheus_client as prometheus
from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from ursid_coordinator.states import State
from ursid_coordinator.store.activity import attempts_ended
from ursid_coordinator.store.runs import UNFINISHED, Status
from ursid_coordinator.web.backend import Backend

_BUCKETS = (0.01, 0.03, 0.1, 0.3, 1, 3, 10, 30, 100, 300, 1000, 3600, 10_800)
# An attempt's end is stamped before its transaction commits, so the very latest are left for the next scrape.
_LAG_SECONDS = 0.5


class Metrics(Collector):
    def __init__(self, backend: Backend) -> None:
        self._backend, self._lock = backend, threading.Lock()
        self._counted_to = backend.store.database.clock()
        labels = ["pipeline", "kind"]
        self._attempts = prometheus.Counter(
            "ursid_step_attempts", "Attempts that have ended.", [*labels, "outcome"], registry=None
        )
        self._seconds = prometheus.Histogram(
            "ursid_step_seconds", "How long attempts ran.", labels, buckets=_BUCKETS, registry=None
        )
        prometheus.disable_created_metrics()  # type: ignore[no-untyped-call]

    def collect(self) -> Iterator[Metric]:
        self._count_attempts()
        yield from (*self._attempts.collect(), *self._seconds.collect(), *self._fleet(), *self._runs())

    def _count_attempts(self) -> None:
        database = self._backend.store.database
        with self._lock:
            until = max(self._counted_to, database.clock() - _LAG_SECONDS)
            for pipeline, kind, outcome, seconds in attempts_ended(database, self._counted_to, until):
                self._attempts.labels(pipeline, kind, outcome).inc()
                if seconds is not None:
                    self._seconds.labels(pipeline, kind).observe(seconds)
            self._counted_to = until

    def _fleet(self) -> Iterator[Metric]:
        cluster = self._backend.fleet.describe()
        depths = {(each.name,): each.length for each in cluster.queues}
        yield _gauge("queue_depth", "Steps that wait for a worker.", ["queue"], depths)
        yield _gauge("workers", "Live workers.", [], {(): len(cluster.workers)})
        yield _gauge(
            "worker_slots", "Steps that they can run at once.", [], {(): sum(each.slots for each in cluster.workers)}
        )
        yield _gauge(
            "steps_running", "Steps that they are running.", [], {(): sum(each.busy for each in cluster.workers)}
        )

    def _runs(self) -> Iterator[Metric]:
        store, pipelines = self._backend.store, self._backend.server.pipelines.current
        open_statuses = (*UNFINISHED, Status.ABANDONED)
        unfinished = Counter({(each.name, str(status)): 0 for each in pipelines for status in open_statuses})
        unfinished.update((each.pipeline, str(each.status)) for each in store.unfinished())
        yield _gauge("runs", "Runs that have not ended.", ["pipeline", "status"], unfinished)
        failed, succeeded_at = {}, {}
        for name in {each.name for each in pipelines}:
            last = store.latest(1, pipelines=[name], statuses=[Status.SUCCEEDED, Status.FAILED])
            failed[name,] = sum(
                store.step_counts(each.id).get(State.FAILED, 0) for each in last if each.status is Status.FAILED
            )
            if succeeded := store.latest(1, pipelines=[name], statuses=[Status.SUCCEEDED]):
                succeeded_at[name,] = succeeded[0].seen_at
        yield _gauge("steps_failed", "Failed steps in the last run that succeeded or failed.", ["pipeline"], failed)
        yield _gauge("last_success_timestamp_seconds", "When a run last succeeded.", ["pipeline"], succeeded_at)
        broken = {(each.id,): each.is_broken for each in pipelines}
        yield _gauge("pipeline_broken", "Whether its files have an error.", ["pipeline"], broken)


def _gauge(name: str, meaning: str, labels: list[str], values: Mapping[Any, float]) -> Metric:
    gauge = GaugeMetricFamily(f"ursid_{name}", meaning, labels=labels)
    for key, value in values.items():
        gauge.add_metric(key, value)
    return gauge
