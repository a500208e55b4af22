"""Metrics for Prometheus. They come from the run store, so they cover every run, whoever drives it."""

import threading
from collections import Counter
from collections.abc import Iterator, Mapping
from functools import partial
from itertools import product
from typing import Any

import prometheus_client as prometheus
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from ursid_coordinator.serving.served_pipelines import ServedPipeline
from ursid_coordinator.states import State
from ursid_coordinator.store.activity import attempts_ended
from ursid_coordinator.store.pauses import Pauses, pause_over
from ursid_coordinator.store.stored_runs import UNFINISHED, Status
from ursid_coordinator.web.alerts import served_watches
from ursid_coordinator.web.backend import Backend

_OWN = ["pipeline", "environment"]
_BUCKETS = (0.01, 0.03, 0.1, 0.3, 1, 3, 10, 30, 100, 300, 1000, 3600, 10_800)
# An attempt's end is stamped before its transaction commits, so the very latest are left for the next scrape.
_LAG_SECONDS = 0.5


class Metrics(Collector):
    def __init__(self, backend: Backend) -> None:
        self._backend, self._lock = backend, threading.Lock()
        self._counted_to = backend.store.database.clock()
        labels = [*_OWN, "kind"]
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
        yield from self._pipelines()
        failures = self._backend.server.couriers.failures
        yield CounterMetricFamily("ursid_notifications_failed", "Messages that this server could not send.", failures)

    def _count_attempts(self) -> None:
        database = self._backend.store.database
        with self._lock:
            until = max(self._counted_to, database.clock() - _LAG_SECONDS)
            for *labels, outcome, seconds in attempts_ended(database, self._counted_to, until):
                self._attempts.labels(*labels, outcome).inc()
                if seconds is not None:
                    self._seconds.labels(*labels).observe(seconds)
            self._counted_to = until

    def _fleet(self) -> Iterator[Metric]:
        cluster = self._backend.fleet.describe()
        depths = {(each.name,): each.length for each in cluster.queues}
        yield _gauge("queue_depth", "Steps that wait for a worker.", ["queue"], depths)
        takers = {(each.name,): each.workers for each in cluster.queues}
        yield _gauge("queue_workers", "Workers that take its steps.", ["queue"], takers)
        yield _gauge("workers", "Live workers.", [], {(): len(cluster.workers)})
        yield _gauge(
            "worker_slots", "Steps that they can run at once.", [], {(): sum(each.slots for each in cluster.workers)}
        )
        yield _gauge(
            "steps_running", "Steps that they are running.", [], {(): sum(each.busy for each in cluster.workers)}
        )

    def _runs(self) -> Iterator[Metric]:
        store, server = self._backend.store, self._backend.server
        served = {(each.name, self._environment_of(each)) for each in server.pipelines.current}
        unfinished = Counter({(*each, str(status)): 0 for each in served for status in (*UNFINISHED, Status.ABANDONED)})
        unfinished.update((each.pipeline, each.request.environment, str(each.status)) for each in store.unfinished())
        yield _gauge("runs", "Runs that have not ended.", [*_OWN, "status"], unfinished)
        failed, succeeded_at = dict.fromkeys(served, 0), dict[tuple[str, str], float]()
        variants = {(each.name, each.variant) for each in server.pipelines.current}
        for (name, variant), environment in product(variants, server.inventories.environments):
            key = name, environment
            latest = partial(store.latest, 1, pipelines=[name], variant=variant, environment=environment)
            for last in latest(statuses=[Status.SUCCEEDED, Status.FAILED]):
                has_failed = last.status is Status.FAILED
                # A run that failed before any step did must not look like one that succeeded.
                count = max(1, store.step_counts(last.id).get(State.FAILED, 0)) if has_failed else 0
                failed[key] = failed.get(key, 0) + count
                for each in latest(statuses=[Status.SUCCEEDED]) if has_failed else [last]:
                    succeeded_at[key] = max(each.seen_at, succeeded_at.get(key, 0))
        yield _gauge("steps_failed", "Failed steps in the last run that succeeded or failed.", _OWN, failed)
        yield _gauge("last_success_timestamp_seconds", "When a run last succeeded.", _OWN, succeeded_at)

    def _pipelines(self) -> Iterator[Metric]:
        database = self._backend.store.database
        pipelines = {(each.id, self._environment_of(each)): each for each in self._backend.server.pipelines.current}
        broken = {key: each.is_broken for key, each in pipelines.items()}
        yield _gauge("pipeline_broken", "Whether its files have an error.", _OWN, broken)
        scopes, late = {key: each.scope for key, each in pipelines.items()}, {key: list[float]() for key in pipelines}
        for served, scope, watch in served_watches(self._backend):
            # One whose pipeline.yml cannot be read has lost its name, and its alert must not.
            key = (served.id if served.settings else scope.pipeline, scope.environment)
            scopes[key], late[key] = scope, [*late.get(key, ()), *watch.late_since.values()]
        pauses, now = Pauses(database).all(), database.clock()
        paused = {key: bool(pause_over(scope, pauses)) for key, scope in scopes.items()}
        yield _gauge("pipeline_paused", "Whether its schedule is paused.", _OWN, paused)
        counts = {key: len(each) for key, each in late.items()}
        yield _gauge("assets_late", "Assets that have missed their deadlines.", _OWN, counts)
        seconds = {key: now - min(each, default=now) for key, each in late.items()}
        yield _gauge("late_seconds", "For how long the first of them has been late.", _OWN, seconds)

    def _environment_of(self, served: ServedPipeline) -> str:
        return served.environment or min(self._backend.server.pipelines.environments, default="")


def _gauge(name: str, meaning: str, labels: list[str], values: Mapping[Any, float]) -> Metric:
    gauge = GaugeMetricFamily(f"ursid_{name}", meaning, labels=labels)
    for key, value in values.items():
        gauge.add_metric(key, value)
    return gauge
