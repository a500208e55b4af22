"""The attempts that this worker holds, and the heartbeat that keeps them its own."""

import threading
import time
from collections import defaultdict
from contextlib import suppress
from typing import Any

from redis import RedisError

from ursid.cluster.lease_table import UNKNOWN, LeaseTable
from ursid.messages import Asked, AttemptId, Event, Failed, Lost, Outcome, Readiness, Started
from ursid.settings import Settings
from ursid_worker.lease import Lease

_CONFIRM_POLL_SECONDS = 0.1
_WITHDRAWN = "Its lease was withdrawn."

RunKey = tuple[str, int]


class ClusterLease(Lease):
    def __init__(self, lease_table: LeaseTable, attempt: AttemptId, worker: str, seconds: float) -> None:
        super().__init__(seconds)
        self.lease_table, self.started = lease_table, Started(attempt, worker)
        self.outcome: Outcome | None = None

    def report(self, event: Event) -> None:
        """Output that Redis misses is lost. An outcome is sent again until the coordinator has it."""
        with suppress(RedisError):
            self.lease_table.report(event)

    def finish(self, outcome: Outcome) -> None:
        # Being stopped by the cluster is not the step's failure, and must not spend its retries.
        self.outcome = Lost(outcome.attempt) if isinstance(outcome, Failed) and self.reason == _WITHDRAWN else outcome
        self.report(self.outcome)

    def ask(self, assets: list[str]) -> dict[str, Readiness]:
        while True:
            self.report(Asked(self.started.attempt, assets))
            with suppress(RedisError):
                # The answer to an earlier question can come late.
                while answer := self.lease_table.take_answer(self.started.attempt, timeout=1):
                    if list(answer) == assets:
                        return {name: Readiness(each) for name, each in answer.items()}
            self.sleep(_CONFIRM_POLL_SECONDS)

    def is_held(self, holder: str | None) -> bool:
        """Whether what the lease table says still leaves the attempt with this worker, or undecided."""
        return holder in (self.started.worker, UNKNOWN)

    def confirm(self) -> None:
        """Waits, if Redis is away or has forgotten the run, until the coordinator has had its say."""
        while True:
            self.check()
            with suppress(RedisError):
                holders = self.lease_table.holders([self.started.attempt])
                if holders == [self.started.worker]:
                    return
                if holders and not self.is_held(holders[0]):
                    self.cancel(_WITHDRAWN)
            self.sleep(_CONFIRM_POLL_SECONDS)


class Leases:
    def __init__(self, client: Any, worker: str, settings: Settings) -> None:
        self._client, self._worker, self._settings = client, worker, settings
        self._held: defaultdict[RunKey, dict[AttemptId, ClusterLease]] = defaultdict(dict)
        self._missing_since: dict[RunKey, float] = {}
        self._lock = threading.Lock()

    def claim(self, run: str, epoch: int, attempt: AttemptId) -> ClusterLease | None:
        """None if another worker has the attempt, or nobody wants it any more."""
        lease = ClusterLease(LeaseTable(self._client, run, epoch), attempt, self._worker, self._settings.lease_seconds)
        try:
            if not lease.lease_table.claim(lease.started):
                return None
        except RedisError:
            return None
        with self._lock:
            self._held[run, epoch][attempt] = lease
        return lease

    @property
    def runs(self) -> set[RunKey]:
        """The runs that this worker has worked for, and that may still be going."""
        with self._lock:
            return set(self._held)

    @property
    def busy(self) -> bool:
        with self._lock:
            return any(self._held.values())

    def beat(self) -> None:
        """Raises `RedisError` while Redis is away. Steps go on meanwhile."""
        try:
            for key in self.runs:
                self._renew(key)
        except RedisError:
            self._missing_since.clear()
            raise

    def _renew(self, key: RunKey) -> None:
        with self._lock:
            leases = dict(self._held[key])
        lease_table = LeaseTable(self._client, *key)
        if (holders := lease_table.holders(list(leases))) is not None:
            self._missing_since.pop(key, None)
        else:
            missing_for = time.monotonic() - self._missing_since.setdefault(key, time.monotonic())
            # If Redis has lost the lease table, the coordinator is about to put it back.
            if missing_for < self._settings.lease_seconds and not lease_table.is_closed():
                return
        for (attempt, lease), holder in zip(leases.items(), holders or [None] * len(leases), strict=True):
            if lease.is_held(holder):
                lease.lease_table.report(lease.outcome or lease.started)
            elif lease.outcome:
                with self._lock:
                    if self._held[key].get(attempt) is lease:
                        del self._held[key][attempt]
            else:
                lease.cancel(_WITHDRAWN)
        with self._lock:
            if holders is None and not self._held[key]:
                del self._held[key], self._missing_since[key]
