"""BigQuery's catalog, for a run under a `schema_prefix`. Its functions cannot write, and it has no triggers."""

from contextlib import suppress
from typing import Any

from google.api_core.exceptions import Forbidden, NotFound

from ursid.names import TableName
from ursid_worker.warehouses.bigquery.jobs import ONCE, Jobs
from ursid_worker.warehouses.inspection import Inspector
from ursid_worker.warehouses.warehouse import Warehouse


class BigQueryInspector(Inspector):
    def __init__(self, db: Warehouse, client: Any, jobs: Jobs) -> None:
        super().__init__(db)
        self._client, self._jobs = client, jobs

    def has_object(self, name: TableName) -> bool:
        path = str(self._db.locate(name))
        getters = (self._client.get_table, self._client.get_routine, self._client.get_model)
        return self.has_schema(name) and any(self._finds(get, path) for get in getters)

    def has_schema(self, schema: TableName) -> bool:
        located = self._db.locate(schema)
        return self._finds(self._client.get_dataset, f"{located.catalog}.{located.schema}")

    def _finds(self, get: Any, path: str) -> bool:
        def look() -> bool:
            # In a project that is not ours, such as one with public data, a missing dataset is forbidden.
            with suppress(NotFound, Forbidden, ValueError):
                return bool(get(path, **ONCE))
            return False

        return self._jobs.call(look)
