"""Finding and removing what has outlived its use: in storage, in the run store and in this machine's cache."""

import time
from contextlib import suppress
from pathlib import Path
from typing import Self

from ursid.frozen import frozen
from ursid.links import state_place
from ursid.runs import RECEIPT_DAYS
from ursid.settings import Settings, state_folder
from ursid.storage import Storage, Stored
from ursid_coordinator.retention import surplus_in
from ursid_coordinator.store.ledger import LedgerCopy
from ursid_coordinator.store.runs import RunStore
from ursid_coordinator.store.stored_runs import DAY
from ursid_worker.cache import UNUSED_SECONDS, remove_if_unused, stale_entries

_COMPACTING_SECONDS = 0.05


@frozen
class Leftovers:
    run_files: list[Stored]
    snapshots: list[Stored]
    cache_entries: list[Path]
    log_files: list[Path]

    @classmethod
    def find(cls, root: Path, storage: Storage, store: RunStore, settings: Settings, unused_seconds: float) -> Self:
        surplus = surplus_in(storage, store, unused_seconds)
        logs = [file for file in state_place(root).glob("logs/*.log") if file.stat().st_mtime < _logs_kept_since()]
        return cls(surplus.run_files, surplus.snapshots, stale_entries(settings.cache, unused_seconds), logs)

    def remove(self, storage: Storage, store: RunStore) -> None:
        self.remove_files_and_logs(storage, store)
        (ledger := LedgerCopy(store.database)).compact(ledger.crowded())

    def remove_files_and_logs(self, storage: Storage, store: RunStore) -> None:
        for stored in (*self.run_files, *self.snapshots):
            storage.delete(stored.key)
        for entry in self.cache_entries:
            remove_if_unused(entry)
        for file in self.log_files:
            file.unlink(missing_ok=True)
        store.delete_logs(_logs_kept_since())


def clean(root: Path, storage: Storage, store: RunStore, settings: Settings) -> None:
    Leftovers.find(root, storage, store, settings, UNUSED_SECONDS).remove(storage, store)


def clean_if_due(root: Path, storage: Storage, store: RunStore, settings: Settings) -> None:
    """At most once a day. A large ledger is left to the runs that follow, a little to each."""
    stamp, list_file = state_folder(root) / "cleaned", state_folder(root) / "to-compact"
    ledger, keys = LedgerCopy(store.database), list[str]()
    with suppress(FileNotFoundError):
        keys = list_file.read_text("utf-8", "replace").splitlines()
    if not stamp.exists() or time.time() - stamp.stat().st_mtime > DAY:
        stamp.touch()
        Leftovers.find(root, storage, store, settings, UNUSED_SECONDS).remove_files_and_logs(storage, store)
        keys = keys or ledger.crowded()
    if keys:
        until = time.monotonic() + _COMPACTING_SECONDS
        while keys and time.monotonic() < until:
            ledger.compact([keys.pop()])
        list_file.write_text("\n".join(keys), "utf-8")


def _logs_kept_since() -> float:
    return time.time() - RECEIPT_DAYS * DAY
