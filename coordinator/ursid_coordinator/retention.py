"""Removing from storage what no run needs any more."""

import json
import time
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, field

from ursid.errors import UrsidError
from ursid.runs import RECEIPT_DAYS, snapshot_key
from ursid.storage import Storage, Stored
from ursid_coordinator.store.runs import RunStore
from ursid_coordinator.store.stored_runs import DAY, Status


@dataclass
class Surplus:
    run_files: list[Stored] = field(default_factory=list)
    snapshots: list[Stored] = field(default_factory=list)


def surplus_in(storage: Storage, store: RunStore, older_than: float) -> Surplus:
    now, surplus, needed = time.time(), Surplus(), set[str]()
    by_run = defaultdict(list)
    for file in storage.list("runs"):
        by_run[file.key.split("/")[1]].append(file)
    for id, files in by_run.items():
        run, age = store.get(id), now - max(file.modified for file in files)
        # A run that this store does not know may belong to another that shares the storage.
        is_over = run.status is Status.SUCCEEDED if run else False
        is_past_continuing = (now - run.created_at if run else age) > RECEIPT_DAYS * DAY
        if (is_over or is_past_continuing) and not (run and run.alive):
            surplus.run_files += files
        else:
            needed |= {key for file in files if file.key.endswith("spec.json") if (key := _snapshot_of(file, storage))}
    limit = now - older_than
    surplus.snapshots = [
        file for file in storage.list("snapshots") if file.key not in needed and file.modified <= limit
    ]
    return surplus


def _snapshot_of(spec: Stored, storage: Storage) -> str:
    # The run may have ended since the listing.
    with suppress(UrsidError, FileNotFoundError), storage.fetched(spec.key) as file:
        return snapshot_key(json.loads(file.read_bytes())["snapshot"])
    return ""
