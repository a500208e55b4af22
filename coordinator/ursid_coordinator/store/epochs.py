"""The code and the variables that each epoch of a run had."""

from dataclasses import asdict, dataclass
from typing import Any

from sqlalchemy import select

from ursid_coordinator.store.claims import Claim
from ursid_coordinator.store.database import Database
from ursid_coordinator.store.schema import epochs


@dataclass(frozen=True)
class Epoch:
    epoch: int
    commit_hash: str
    is_dirty: bool | None
    variables: dict[str, Any]


def keep_epoch(claim: Claim, epoch: Epoch) -> None:
    row = {"run": claim.run, **asdict(epoch)}
    claim.write(lambda db, _: db.execute(claim.database.upsert(epochs), row), may_be_lost=True)


def epochs_of(database: Database, run: str) -> list[Epoch]:
    """Oldest first. Release 0.1.0 recorded none."""
    query = select(*epochs.c["epoch", "commit_hash", "is_dirty", "variables"]).where(epochs.c.run == run)
    with database.transaction() as db:
        return [Epoch(*row) for row in db.execute(query.order_by(epochs.c.epoch))]
