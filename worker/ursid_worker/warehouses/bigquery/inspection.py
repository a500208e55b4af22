"""BigQuery's catalog, for a run under a `schema_prefix`. Its functions cannot write, and it has no triggers."""

from collections.abc import Collection, Iterator
from dataclasses import replace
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

    def schemas(self, catalog: str) -> list[TableName]:
        found = self._tables.listed(self._client.list_datasets, project := catalog or self._client.project)
        return [TableName("", each.dataset_id, project) for each in found]

    def contents(self, schema: TableName) -> list[tuple[str, str]]:
        listed, path = self._tables.listed, str(schema)
        return [
            *((each.table_id, (each.table_type or "table").lower()) for each in listed(self._client.list_tables, path)),
            *((each.routine_id, "routine") for each in listed(self._client.list_routines, path)),
            *((each.model_id, "model") for each in listed(self._client.list_models, path)),
        ]

    def dependents(self, tables: Collection[TableName]) -> set[tuple[TableName, TableName]]:
        """Nothing tells of a view in another project, or in a dataset that the account cannot see."""
        schemas = [schema for catalog in {each.catalog for each in tables} for schema in self.schemas(catalog)]
        return self._readers_among((view for schema in schemas for view in self._views_in(schema)), tables)

    def _views_in(self, schema: TableName) -> Iterator[tuple[TableName, str]]:
        for each in self._tables.listed(self._client.list_tables, str(schema)):
            name = replace(schema, name=each.table_id)
            if "VIEW" in (each.table_type or "") and (view := self._tables.visible(self._client.get_table, str(name))):
                yield name, view.view_query or view.mview_query or ""
