"""A server among others: it says which pipelines it serves, and leaves to an older one those that they differ on."""

import logging
import secrets
import time

from ursid_coordinator.serving.catalog import Catalog, Entry
from ursid_coordinator.store.database import Database
from ursid_coordinator.store.servers import Offer, announce, live_offers
from ursid_coordinator.venue import Venue

log = logging.getLogger("ursid.serve")


class Presence:
    def __init__(self, catalog: Catalog, database: Database, venue: Venue, url: str) -> None:
        self._catalog, self._database, self._venue, self._url = catalog, database, venue, url
        # Names sort by age.
        self._name = f"{database.clock():.6f} {secrets.token_hex(4)}"
        self._entries: list[Entry] = []
        self._yielded: set[str] = set()
        self._due = 0.0

    def own_entries(self) -> list[Entry]:
        return [each for each in self._entries if each.name not in self._yielded]

    def announce(self) -> None:
        entries, settings = self._catalog.entries, self._venue.settings
        if time.monotonic() < self._due and entries == self._entries:
            return
        older = [each for each in live_offers(self._database) if each.server < self._name]
        rivals = {entry.name: rival for entry in entries if (rival := self._rival(entry, older))}
        for name in rivals.keys() - self._yielded:
            log.warning("%s is left to the server at %s, whose connections lead elsewhere.", name, rivals[name].url)
        self._entries, self._yielded = entries, set(rivals)
        offers = [
            Offer(
                self._name,
                self._url,
                each.name,
                each.environment,
                self._venue.destination(each.workspace.config, each.environment),
            )
            for each in self.own_entries()
            if each.workspace
        ]
        announce(self._database, self._name, offers, settings.lease_seconds)
        self._due = time.monotonic() + settings.heartbeat_seconds

    def _rival(self, entry: Entry, offers: list[Offer]) -> Offer | None:
        """Sharing the work with it would split each table between two warehouses."""
        if not (entry.workspace and entry.pipeline):
            return None
        mine = self._venue.destination(entry.workspace.config, entry.environment, entry.pipeline.connections)
        alike = (each for each in offers if (each.pipeline, each.environment) == (entry.name, entry.environment))
        return next((each for each in alike if not mine.is_reached_by(each.destination)), None)

    def sign_off(self) -> None:
        announce(self._database, self._name, [], 0)
