"""CREATE OR REPLACE refuses another partitioning or clustering, and a table in place of a view or the reverse."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from ursid.names import TableName
from ursid_worker.changes import Replace, ReplaceView
from ursid_worker.relations import Columns, Layout
from ursid_worker.warehouses.bigquery.dialect import DIALECT
from ursid_worker.warehouses.bigquery.partitions import Partitioning
from ursid_worker.warehouses.bigquery.tables import Tables

EXPIRY = "\nOPTIONS (expiration_timestamp = TIMESTAMP_ADD(CURRENT_TIMESTAMP(), INTERVAL 1 DAY))"


class Replacing:
    def __init__(self, tables: Tables, table: TableName, old: Any, new_table: Callable[[], TableName]) -> None:
        self._tables, self._table, self._old, self._new_table = tables, table, old, new_table
        self._name = DIALECT.table(table)
        # The clustering that the table is given before it is replaced, and afterwards.
        self._first: list[str] | None = None
        self._then: list[str] = []
        # Holds the rows while there is no table.
        self.only_copy: TableName | None = None

    def with_view(self, change: ReplaceView) -> list[str]:
        statements = DIALECT.spelling.statements(self._name, change)
        if not self._old or self._old.table_type == "VIEW":
            return statements
        # The table goes only for a query that works.
        return [f"SELECT * FROM (\n{change.query}\n) AS tried LIMIT 0", self._dropping(), *statements]

    def with_table(self, change: Replace) -> list[str]:
        old, spelling = self._old, DIALECT.spelling
        columns = spelling.columns_of(change) or {}
        change = replace(change, layout=(layout := self._as_bruin_left_it(change.layout, columns)))
        if not old:
            return spelling.statements(self._name, change)
        wanted, present = Partitioning.of_clause(DIALECT.partition(layout, columns)), Partitioning.of_table(old)
        if old.table_type != "TABLE" or not (wanted.is_like(present) if wanted else not present):
            # The old table goes only once the new rows are safe.
            self.only_copy = self._new_table()
            copy, bare = DIALECT.table(self.only_copy), Layout(DIALECT.partition(layout, columns), layout.cluster_by)
            return [
                f"CREATE TABLE {copy}{DIALECT.layout(bare, columns)}{EXPIRY} AS\n{spelling.query_of(change)}",
                self._dropping(),
                f"CREATE OR REPLACE TABLE {self._name}{DIALECT.layout(layout, columns)} AS\nSELECT * FROM {copy}",
            ]
        clusters = DIALECT.clusters(layout, columns)
        if list(map(str.lower, clusters)) != list(map(str.lower, old.clustering_fields or ())):
            if self._can_be_clustered_by(clusters):
                self._first = clusters
            else:
                self._first, self._then, change = [], clusters, replace(change, layout=replace(layout, cluster_by=()))
        return spelling.statements(self._name, change)

    def make_way(self) -> None:
        if self._first is not None and (self._first or self._old.clustering_fields):
            self._tables.cluster(self._table, self._first)

    def settle(self) -> None:
        if self._then:
            self._tables.cluster(self._table, self._then)

    def _dropping(self) -> str:
        kind = {"VIEW": "VIEW", "MATERIALIZED_VIEW": "MATERIALIZED VIEW"}.get(self._old.table_type, "TABLE")
        return f"DROP {kind} IF EXISTS {self._name}"

    def _can_be_clustered_by(self, names: list[str]) -> bool:
        unfit = ("FLOAT", "FLOAT64", "RECORD", "STRUCT", "JSON", "BYTES", "TIME")
        fit = {
            each.name.lower() for each in self._old.schema if each.field_type not in unfit and each.mode != "REPEATED"
        }
        return fit.issuperset(map(str.lower, names))

    def _as_bruin_left_it(self, layout: Layout, columns: Columns) -> Layout:
        """Bruin gives a table of versions a layout of its own where the asset has none. That stays."""
        if not (self._old and "_valid_from" in columns):
            return layout
        present, clusters = Partitioning.of_table(self._old), self._old.clustering_fields or []
        if not layout.partition_by and Partitioning("_valid_from", "DAY").is_like(present):
            layout = replace(layout, partition_by="DATE(_valid_from)")
        if not layout.cluster_by and clusters[:1] == ["_is_current"] and columns.keys() >= set(clusters):
            layout = replace(layout, cluster_by=clusters)
        return layout
