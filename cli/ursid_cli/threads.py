"""Dispatch with no broker: each attempt runs on a thread of this process."""

import threading
from collections.abc import Sequence

from ursid.messages import Attempt, AttemptId, Started
from ursid_coordinator.dispatch import Deliver
from ursid_coordinator.plan import Placement
from ursid_worker.execution import Executor
from ursid_worker.lease import Lease

WORKER_NAME = "local"


class ThreadDispatcher:
    def __init__(self, executor: Executor) -> None:
        self._executor = executor
        self._leases: dict[AttemptId, Lease] = {}

    def open(self, deliver: Deliver) -> None:
        self._deliver = deliver

    def send(self, attempt: Attempt, placement: Placement) -> None:
        self._leases[attempt.id] = lease = Lease()
        threading.Thread(target=self._work, args=[attempt, lease], name=attempt.step.asset, daemon=True).start()

    def _work(self, attempt: Attempt, lease: Lease) -> None:
        self._deliver(Started(attempt.id, WORKER_NAME))
        self._deliver(self._executor.execute(attempt, lease, self._deliver))

    def revoke(self, attempt: AttemptId) -> None:
        self._leases[attempt].cancel()

    def settle(self, attempts: Sequence[AttemptId]) -> None:
        for attempt in attempts:
            del self._leases[attempt]

    def close(self) -> None:
        for lease in self._leases.values():
            lease.cancel()
