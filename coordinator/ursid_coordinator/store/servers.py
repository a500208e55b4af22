"""The servers that share a run store, as each describes itself."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass

from sqlalchemy import delete, select

from ursid_coordinator.destinations import Destination
from ursid_coordinator.store.database import Database
from ursid_coordinator.store.schema import servers


@dataclass(frozen=True)
class Offer:
    """A server's word that it serves a pipeline."""

    server: str
    url: str
    pipeline: str
    environment: str
    destination: Destination


def announce(database: Database, server: str, offers: Sequence[Offer], seconds: float) -> None:
    """With no seconds, the server signs off."""
    stored = [asdict(each) | {"destination": each.destination.to_stored()} for each in offers]
    with database.transaction(exclusive=True) as db:
        now = database.now(db)
        db.execute(
            database.upsert(servers),
            {"name": server, "offers": stored, "alive_until": now + seconds},
        )
        db.execute(delete(servers).where(servers.c.alive_until <= now))


def live_offers(database: Database, pipeline: str = "") -> list[Offer]:
    """In the order of the servers' names."""
    with database.transaction() as db:
        alive = select(servers.c.offers).where(servers.c.alive_until > database.now(db)).order_by(servers.c.name)
        found = [each for offers in db.scalars(alive) for each in offers if pipeline in ("", each["pipeline"])]
    return [Offer(**each | {"destination": Destination.from_stored(each["destination"])}) for each in found]
