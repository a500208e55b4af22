"""BigQuery's catalog, for a run under a `schema_prefix`. Its functions cannot write, and it has no triggers."""

from typing import Any

from ursid.names import TableName
from ursid_worker.warehouses.bigquery.tables import Tables
from ursid_worker.warehouses.inspection import Inspector
from ursid_worker.warehouses.warehouse import Warehouse


class BigQueryInspector(Inspector):
    def __init__(self, db: Warehouse, client: Any, tables: Tables) -> None:
        super().__init__(db)
        self._client, self._tables = client, tables

    def has_object(self, name: TableName) -> bool:
        path = str(self._db.locate(name))
        getters = (self._client.get_table, self._client.get_routine, self._client.get_model)
        return self.has_schema(name) and any(self._tables.visible(get, path) for get in getters)

    def has_schema(self, schema: TableName) -> bool:
        located = self._db.locate(schema)
        return bool(self._tables.visible(self._client.get_dataset, f"{located.catalog}.{located.schema}"))
