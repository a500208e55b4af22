"""The servers that share a run store, as each describes itself."""

from collections.abc import Mapping
from dataclasses import dataclass

from sqlalchemy import delete, select

from ursid_coordinator.store.database import Database
from ursid_coordinator.store.schema import servers


@dataclass(frozen=True)
class Server:
    url: str
    config_file: str


def announce(database: Database, name: str, url: str, config_files: Mapping[str, str], seconds: float) -> None:
    """`config_files` has an entry for each pipeline that it serves. With no seconds, the server signs off."""
    with database.transaction() as db:
        now = database.now(db)
        db.execute(
            database.upsert(servers),
            {"name": name, "url": url, "pipelines": config_files, "alive_until": now + seconds},
        )
        db.execute(delete(servers).where(servers.c.alive_until <= now))


def servers_of(database: Database, pipeline: str) -> list[Server]:
    with database.transaction() as db:
        alive = db.execute(select(servers).where(servers.c.alive_until > database.now(db)).order_by(servers.c.name))
        return [Server(row.url, row.pipelines[pipeline]) for row in alive if pipeline in row.pipelines]
