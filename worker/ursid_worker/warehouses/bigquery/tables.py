"""Tables and datasets through BigQuery's API, which takes no job."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from datetime import datetime
from functools import partial
from threading import Lock
from typing import Any

from google.api_core.exceptions import Conflict, GoogleAPIError, NotFound
from google.cloud import bigquery

from ursid.names import TableName
from ursid_worker.warehouses.bigquery.dialect import DIALECT
from ursid_worker.warehouses.bigquery.jobs import ONCE, Denied, Jobs
from ursid_worker.warehouses.errors import QueryError

NO_ROWS_YET = "ursid_no_rows_yet"
# Up to so many tables, it is quicker to ask about each than about their dataset.
_FEW = 5
# A table takes five changes of its metadata in ten seconds, and a run's first steps all find the same one lacking.
_setting_up = Lock()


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

    def present_among(self, tables: Sequence[TableName]) -> list[TableName]:
        lister = partial(self._client.list_tables, page_size=1000)
        listed = {each.table_id for each in self.listed(lister, _dataset(tables[0]))} if tables[_FEW:] else set()
        folded = set(map(str.lower, listed))
        # A dataset can be one that ignores case, or that may not be listed.
        return [
            each
            for each in tables
            if each.name in listed or ((not listed or each.name.lower() in folded) and self.get(each))
        ]

    def empty_among(self, tables: Sequence[TableName]) -> list[TableName]:
        filled = set()
        with suppress(QueryError):
            if tables[_FEW:]:
                sizes = DIALECT.name(f"{_dataset(tables[0])}.__TABLES__")
                job = self._jobs.query(f"SELECT table_id FROM {sizes} WHERE row_count > 0")
                filled = {name for (name,) in self._jobs.result(job).rows}
        return [each for each in tables if each.name not in filled and _is_emptied(self.get(each))]

    def has_row_before(self, table: TableName, column: str, moment: datetime) -> bool:
        if not (found := self.get(table)) or not found.num_rows:
            return False
        fields = [each for each in found.schema if each.name == column]
        return self._jobs.call(
            lambda: any(row[0] < moment for row in self._client.list_rows(found, selected_fields=fields, **ONCE))
        )

    def ensure(self, table: TableName, fields: list[bigquery.SchemaField]) -> None:
        """It is kept for good, whatever the dataset's default."""
        found = self.get(table)
        if not found or found.expires or len(found.schema) < len(fields):
            with _setting_up:
                self._set_up(table, fields)

    def _set_up(self, table: TableName, fields: list[bigquery.SchemaField]) -> None:
        if not (found := self.get(table)):
            with suppress(Conflict):
                self._jobs.call(lambda: self._client.create_table(bigquery.Table(str(table), fields), **ONCE))
            found = self.get(table)
        present, change = {each.name for each in found.schema}, bigquery.Table(str(table))
        if lacking := [each for each in fields if each.name not in present]:
            change.schema = [*found.schema, *lacking]
            self._jobs.call(lambda: self._client.update_table(change, ["schema"], **ONCE))
        if found.expires:
            change.expires = None
            # The sandbox refuses this.
            with suppress(QueryError):
                self._jobs.call(lambda: self._client.update_table(change, ["expires"], **ONCE))

    def drop(self, name: TableName) -> None:
        """A table or a view; for a name without one, the dataset, which BigQuery refuses unless it is empty."""
        delete = self._client.delete_table if name.name else self._client.delete_dataset
        self._jobs.call(lambda: delete(str(name), not_found_ok=True, **ONCE))

    def ensure_dataset(self, table: TableName) -> str | None:
        """Returns its location, if that can be seen. An account may have rights to a table and none to its dataset."""
        path = _dataset(table)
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


def _dataset(table: TableName) -> str:
    return f"{table.catalog}.{table.schema}"


def _is_emptied(table: Any) -> bool:
    """The count leaves out the rows of views, external tables and streaming buffers. Partitions can expire."""
    if not table or table.table_type != "TABLE" or table.streaming_buffer:
        return False
    return table.num_rows == 0 and not (table.time_partitioning and table.time_partitioning.expiration_ms)
