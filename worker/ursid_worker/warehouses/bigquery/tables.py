"""Tables and datasets through BigQuery's API, which takes no job."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from typing import Any

from google.api_core.exceptions import Conflict, GoogleAPIError, NotFound
from google.cloud import bigquery

from ursid.names import TableName
from ursid_worker.warehouses.bigquery.jobs import ONCE, Denied, Jobs

NO_ROWS_YET = "ursid_no_rows_yet"


class Tables:
    def __init__(self, client: Any, jobs: Jobs) -> None:
        self._client, self._jobs = client, jobs

    def get(self, table: TableName) -> Any:
        reference = bigquery.DatasetReference(table.catalog, table.schema).table(table.name)
        with suppress(NotFound):
            return self._jobs.call(lambda: self._client.get_table(reference, **ONCE))

    def visible(self, get: Callable[..., Any], path: str) -> Any:
        """BigQuery answers 403 for what the account may not see, whether or not it exists."""
        with suppress(NotFound, Denied, ValueError):
            return self._jobs.call(lambda: get(path, **ONCE))

    def listed(self, lister: Callable[..., Iterable[Any]], path: str) -> list[Any]:
        return self.visible(lambda path, **once: list(lister(path, **once)), path) or []

    def drop(self, name: TableName) -> None:
        """A table or a view; for a name without one, the dataset, which BigQuery refuses unless it is empty."""
        delete = self._client.delete_table if name.name else self._client.delete_dataset
        self._jobs.call(lambda: delete(str(name), not_found_ok=True, **ONCE))

    def ensure_dataset(self, table: TableName) -> str | None:
        """Returns its location, if that can be seen. An account may have rights to a table and none to its dataset."""
        path = f"{table.catalog}.{table.schema}"
        if not (dataset := self.visible(self._client.get_dataset, path)):
            (dataset := bigquery.Dataset(path)).location = self._client.location
            try:
                dataset = self._jobs.call(lambda: self._client.create_dataset(dataset, **ONCE))
            except Conflict:
                dataset = self.visible(self._client.get_dataset, path)
            except Denied:
                if self._is_surely_missing(path):
                    raise
                return None
        return dataset.location if dataset else None

    def _is_surely_missing(self, path: str) -> bool:
        try:
            self._jobs.call(lambda: self._client.get_dataset(path, **ONCE))
        except (NotFound, Denied) as error:
            return isinstance(error, NotFound)
        return False

    def cluster(self, table: TableName, columns: list[str]) -> None:
        (change := bigquery.Table(str(table))).clustering_fields = columns or None
        self._jobs.call(lambda: self._client.update_table(change, ["clustering_fields"], **ONCE))

    def label(self, table: TableName, key: str, value: str | None) -> None:
        (change := bigquery.Table(str(table))).labels = {key: value}
        self._jobs.call(lambda: self._client.update_table(change, ["labels"], **ONCE))

    def describe_in_words(self, name: TableName, description: str, columns: Mapping[str, str]) -> None:
        table = self.get(name)
        table.description = description or table.description
        fields = [each.to_api_repr() for each in table.schema]
        table.schema = [
            each | ({"description": text} if (text := columns.get(each["name"])) else {}) for each in fields
        ]
        self._jobs.call(lambda: self._client.update_table(table, ["description", "schema"], **ONCE))

    def discard(self, tables: Iterable[TableName]) -> None:
        """What cannot be dropped now expires."""
        for table in tables:
            with suppress(GoogleAPIError, OSError):
                self._client.delete_table(str(table), not_found_ok=True, retry=None, timeout=3)
