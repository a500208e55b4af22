"""What the run store knows of the tables under a `schema_prefix`."""

import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path

from ursid.asset_in_run import AssetInRun
from ursid.config import Config, Connection
from ursid.errors import UrsidError
from ursid.ledger.entries import WRITES
from ursid.project.asset import Kind
from ursid.sqltext import words_of
from ursid_coordinator.destinations import warehouse_of
from ursid_coordinator.ledger.tables import TrackedTable
from ursid_coordinator.store.database import Database
from ursid_coordinator.store.definitions import spec_of
from ursid_coordinator.store.ledger import LedgerCopy
from ursid_coordinator.store.runs import RunStore
from ursid_coordinator.store.stored_runs import StoredRun

_CREATION = re.compile(r"create (or replace )?(table|view) ")


class Copies:
    def __init__(self, database: Database, prefix: str, root: Path, config: Config) -> None:
        self._database, self._prefix, self._root = database, prefix, root
        self._ledger, store = LedgerCopy(database), RunStore(database)
        with database.transaction() as db:
            query = "SELECT id, definition, environment FROM ursid_runs WHERE schema_prefix = :prefix"
            found = db.execute(query, prefix=prefix)
            # Runs that read the same pipeline have the same tables.
            alike: dict[tuple[str, str], list[str]] = {}
            for id, definition, environment in found:
                alike.setdefault((definition, environment), []).append(id)
        self._run_ids: dict[TrackedTable, list[str]] = {}
        for (_, name), ids in alike.items():
            environment = config.environments.get(name)
            connections = environment.connections if environment and config.secrets is None else config.secrets
            if connections is not None and (run := spec_of(database, store.find(ids[0]))):
                for asset in run.pipeline.assets:
                    self._run_ids[TrackedTable(run, asset, root, connections)] = ids

    def live_runs(self) -> list[StoredRun]:
        return [run for run in RunStore(self._database).unfinished() if run.schema_prefix == self._prefix and run.alive]

    def without_receipts(self, connection: Connection) -> set[str]:
        """The assets that have made their tables there, although no receipt says so."""
        rows = self._ledger.rows(tables := list(self._on(connection)))
        all_ids, found = {id for ids in self._run_ids.values() for id in ids}, set()
        for table in tables:
            writes = [each for each in rows.get(table.key, {}).values() if each.mark in WRITES]
            # A real `dev_mart.sales` has the same key as the copy of `mart.sales`.
            is_a_copy = all(each.run in all_ids for each in writes)
            has_run = any(each.is_local and each.run in self._run_ids[table] for each in writes)
            if is_a_copy and has_run and (table.asset.is_materialized or _creates_its_table(table)):
                found.add(table.name)
        return found

    def forget(self, connection: Connection, assets: Collection[str]) -> None:
        self._ledger.forget([each for each in self._on(connection) if each.name in assets])

    def _on(self, connection: Connection) -> Iterator[TrackedTable]:
        place = f"{warehouse_of(connection, self._root)}/"
        return (each for each in self._run_ids if each.key.startswith(place))


def _creates_its_table(table: TrackedTable) -> bool:
    """Whether it is a script that makes the table of its name. With IF NOT EXISTS, it may have found someone else's."""
    with suppress(UrsidError):
        script = AssetInRun(table.run, table.asset, table.run.request.windows()[0])
        for statement in script.statements if table.asset.kind is Kind.SQL else ():
            if lead := _CREATION.match(statement.opening):
                name = ".".join(words_of(statement.tokens)[lead[0].count(" ")].key)
                if name in (table.name.lower(), script.this.lower()):
                    return True
    return False
