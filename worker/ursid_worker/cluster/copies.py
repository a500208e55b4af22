"""Each run's own writable copy of the project on this worker."""

import shutil
import threading
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from ursid.messages import Attempt
from ursid.runs import RunSpec
from ursid.snapshot import stored_spec, unpack_snapshot
from ursid.storage import Storage
from ursid_worker.cluster.leases import RunKey


class RunCopies:
    def __init__(self, storage: Storage, folder: Path) -> None:
        self._storage, self._folder = storage, folder
        self._open: dict[RunKey, tuple[RunSpec, Path]] = {}
        self._locks: defaultdict[RunKey, threading.Lock] = defaultdict(threading.Lock)

    def open(self, attempt: Attempt) -> tuple[RunSpec, Path]:
        with self._locks[key := (attempt.run, attempt.epoch)]:
            if key not in self._open:
                run = stored_spec(*key, self._storage)
                unpack_snapshot(run.snapshot, self._storage, root := self._root(key))
                self._open[key] = run, root.resolve()
            return self._open[key]

    def discard(self, runs: Iterable[RunKey]) -> None:
        for key in runs:
            self._open.pop(key, None)
            self._locks.pop(key, None)
            shutil.rmtree(self._root(key), ignore_errors=True)

    def _root(self, key: RunKey) -> Path:
        return self._folder / Path(f"{key[0]}.{key[1]}").name
