"""A session on Trino. Iceberg's snapshots name the query that made them, which shows whether a write has landed."""

import re
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from datetime import datetime
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from ursid.config import Connection
from ursid.errors import TransientError, UrsidError
from ursid.names import TableName
from ursid_worker.changes import Increment, Replace, SchemaChange
from ursid_worker.datatypes import DataType, Family
from ursid_worker.relations import Columns, Relation
from ursid_worker.warehouses.access import Access
from ursid_worker.warehouses.errors import QueryError
from ursid_worker.warehouses.intents import Intent, Witness
from ursid_worker.warehouses.scratch import INTENT, intended_table
from ursid_worker.warehouses.stepwise import Landing
from ursid_worker.warehouses.trino import renaming
from ursid_worker.warehouses.trino.client import ERRORS, Client
from ursid_worker.warehouses.trino.dialect import DIALECT
from ursid_worker.warehouses.trino.lake import LakeWarehouse
from ursid_worker.warehouses.trino.results import Page

if TYPE_CHECKING:
    from ursid_worker.staging.arrow_file import ArrowFile

_SECONDS_TO_STOP = 60
# Before this release, a write to Iceberg that merges manifests and meets another commit is confirmed without
# its rows: https://github.com/trinodb/trino/issues/20092
_KEEPS_EVERY_INSERT = 436
_HIVE_TIME = DataType(Family.TIMESTAMP, 3)


class Trino(LakeWarehouse):
    dialect, driver_errors = DIALECT, ERRORS

    def __init__(self, connection: Connection, access: Access, client: Client) -> None:
        super().__init__(connection, access)
        self.default_catalog, self.default_schema = (
            str(connection.fields.get(key) or "") for key in ("catalog", "schema")
        )
        self._client, self._reserved, self._connectors = client, dict[str, str](), dict[str, str]()
        self._intents_in_tables, self._can_lose_rows = set[str](), False

    def pages(self, statement: str) -> Iterator[Page]:
        return self._client.follow(self._reserved.pop(statement, "") or self._submit(statement))

    def _submit(self, statement: str) -> str:
        if re.search(r"(?i)\binsert\b", statement):
            self._learn_catalogs()
        return self._client.submit(self.access.annotated(statement))

    def cancel(self) -> None:
        self._client.cancel()

    def translated(self, error: Exception, statement: str) -> UrsidError:
        return self._client.translated(error, statement)

    def reserve(self, statement: str) -> str:
        with self.calling(statement):
            self._reserved[statement] = self._submit(statement)
        return urlsplit(self._reserved[statement]).path

    def withdraw(self, ticket: str) -> None:
        with self.calling(""):
            self._client.cancel_at(ticket)
        # A cancelled query counts as failed at once, while its last task may still be committing.
        ended = "'FINISHED', 'FAILED', 'CANCELED', 'ABORTED'"
        active = f"WHERE query_id = {self.dialect.text(_query_id(ticket))} AND state NOT IN ({ended})"
        deadline = time.monotonic() + _SECONDS_TO_STOP
        while self.has_any(f"system.runtime.queries {active}") or self.has_any(f"system.runtime.tasks {active}"):
            if time.monotonic() > deadline:
                raise TransientError(f"The query {_query_id(ticket)} was cancelled, and has not ended yet.")
            time.sleep(0.2)

    def has_committed(self, table: TableName, witness: Witness) -> bool | None:
        text = self.dialect.text
        is_own = f"element_at(summary, 'trino_query_id') = {text(_query_id(witness['ticket']))}"
        is_earlier = f"CAST(snapshot_id AS varchar) = {text(witness['snapshot'])}"
        counts = f"SELECT count_if({is_own}), count_if({is_earlier}), count(*) FROM {self.snapshots(table)}"
        ((own, earlier, total),) = self.rows(counts)
        if own and "must_not_race" in witness and self._has_raced(table, is_own, witness["snapshot"]):
            return None
        # Snapshots expire oldest first, so none is missing while the one from before is there.
        return bool(own) if own or earlier or not total else None

    def _has_raced(self, table: TableName, is_own: str, earlier: str) -> bool:
        """Whether another commit came between that snapshot and its own."""
        own = self.rows(f"SELECT snapshot_id, parent_id FROM {self.snapshots(table)} WHERE {is_own}")
        return bool({str(parent or "") for _, parent in own} - {earlier, *(str(id) for id, _ in own)})

    def locate(self, table: TableName) -> TableName:
        if not (table.catalog or self.default_catalog):
            raise UrsidError(f"`{table}` names no catalog, and the connection has none.", "Give it a `catalog`.")
        return super().locate(table)

    def _connector(self, table: TableName) -> str:
        self._learn_catalogs()
        return self._connectors.get(table.catalog, "")

    def _learn_catalogs(self) -> None:
        """Once. It also keeps an old server from merging manifests, which is when it can lose an INSERT."""
        if self._connectors:
            return
        found = self.rows("SELECT catalog_name, connector_name, version() FROM system.metadata.catalogs")
        for catalog, connector, version in found:
            self._connectors[catalog], release = connector, re.match(r"\d+", version)
            if connector == "iceberg" and release and int(release[0]) < _KEEPS_EVERY_INSERT:
                self._client.set_property(f"{catalog}.merge_manifests_on_write", "false")
                self._can_lose_rows = True

    def ensure_table(self, table: TableName, columns: Columns, key: Sequence[str]) -> None:
        if self._connector(table) == "hive":
            columns = {name: _HIVE_TIME if kind.zoned else kind for name, kind in columns.items()}
        super().ensure_table(table, columns, key)

    def has_row_before(self, table: TableName, column: str, moment: datetime) -> bool:
        """Old receipts stay where rows cannot be deleted."""
        return self._connector(table) == "iceberg" and super().has_row_before(table, column, moment)

    def stage_arrow(self, file: "ArrowFile") -> Relation:
        from ursid_worker.warehouses.carrying import Carried
        from ursid_worker.warehouses.trino.loading import loading

        rows, name = Carried(file, self.dialect), self.scratch.new()
        for statement in loading(self.dialect.table(name), rows, self.dialect):
            self.run(statement)
        return self.staged_from(name, rows.given)

    def prepare_landing(self, table: TableName, change: Replace | Increment, schema_change: SchemaChange) -> Landing:
        connector = self._connector(table)
        if isinstance(change, Replace):
            kind = self.inspector().kind_of(table)
            if connector != "iceberg" or kind == "view":
                return renaming.landing(self, table, self.built(change))
            statement = self.last_statement(table, replace(change, rows=self.query_for(change)[0]))
            comments = self._comments(table) if kind else {}
            return self.landing(table, statement, is_new=not kind, then=lambda: self._restore(table, comments))
        if connector != "iceberg":
            raise UrsidError(
                f"The catalog `{table.catalog}` has the connector {connector}, where a write can land in part.",
                "Use the strategy `create+replace`, or keep the table in an Iceberg catalog.",
            )
        self.alter_table(table, schema_change)
        landing = self.landing(table, statement := self.last_statement(table, change))
        return self._unraced(table, landing) if self._can_lose_rows and statement.startswith("MERGE") else landing

    def _unraced(self, table: TableName, landing: Landing) -> Landing:
        """No setting keeps a MERGE from merging manifests, so one that has met another commit is not believed."""
        witness = {**landing.witness, "must_not_race": "true"}

        def send() -> None:
            landing.send()
            if self.has_committed(table, witness) is None:
                raise UrsidError(
                    f"Another query committed to {table} during this write, and this Trino can then lose its rows.",
                    f"Run it again while nothing else writes to the table, or upgrade to Trino {_KEEPS_EVERY_INSERT}.",
                )

        return Landing(witness, send)

    def alter_table(self, table: TableName, change: SchemaChange) -> None:
        if rows := self.widened_rows(table, change):
            name, comments = self.dialect.table(table), self._comments(table)
            ((definition,),) = self.rows(f"SHOW CREATE TABLE {name}")
            properties = definition[definition.rindex("\nWITH (\n") :]
            self.copy_in_place(table, self.landing(table, f"CREATE OR REPLACE TABLE {name}{properties} AS\n{rows}"))
            self._restore(table, comments)
        super().alter_table(table, SchemaChange(change.added) if rows else change)

    def _comments(self, table: TableName) -> dict[str, str]:
        """Iceberg forgets them when it replaces a table. The table's own has an empty name."""
        catalog, schema, name = map(self.dialect.text, table.parts)
        found = self.rows(
            f"SELECT column_name, comment FROM {self.inspector().view(table.catalog, 'columns')} "
            f"WHERE table_schema = {schema} AND table_name = {name} "
            "UNION ALL SELECT '', comment FROM system.metadata.table_comments "
            f"WHERE catalog_name = {catalog} AND schema_name = {schema} AND table_name = {name}"
        )
        return {column: text for column, text in found if text}

    def _restore(self, table: TableName, comments: dict[str, str]) -> None:
        if comments and (found := self.describe(table)):
            self.comment(found, comments.get("", ""), {name: comments.get(name, "") for name in found.columns})

    def announce(self, intent: Intent) -> None:
        try:
            super().announce(intent)
        except QueryError as error:
            if not re.search(r"(?i)view.* not supported|not support.* views", str(error)):
                raise
            # Some of Iceberg's catalogs, such as Nessie, hold no views.
            self._intents_in_tables.add(intent.view.name)
            query = f"SELECT {self.dialect.text(intent.to_json())} AS {INTENT}"
            self.housekeep(self.spelling.staging(self.dialect.table(intent.view), query))

    def intents(self, tables: Sequence[TableName], contents: Sequence[tuple[str, str]]) -> Iterator[Intent]:
        self._intents_in_tables |= {name for name, kind in contents if kind == "table" and intended_table(name)}
        return super().intents(tables, contents)

    def discard(self, scratch: Sequence[TableName], kind: str = "table") -> None:
        for each in scratch:
            super().discard([each], "table" if each.name in self._intents_in_tables else kind)


def _query_id(ticket: str) -> str:
    """It ends in the query's id, a key and a page."""
    return ticket.split("/")[-3]


@contextmanager
def connect(connection: Connection, access: Access) -> Iterator[Trino]:
    with closing(Client(connection)) as client:
        yield Trino(connection, access, client)
