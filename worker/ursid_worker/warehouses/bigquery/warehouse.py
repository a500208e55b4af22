"""BigQuery. It has no sessions or locks here: a commit is one script, run as a job whose id can be used only once."""

import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

from google.api_core.exceptions import Conflict, GoogleAPIError, NotFound
from google.cloud import bigquery

from ursid.config import Connection
from ursid.errors import TransientError, UrsidError
from ursid.names import TableName
from ursid.platforms import BIGQUERY
from ursid.statements import Effect, Statement
from ursid_worker.changes import Change, Replace, ReplaceView, SchemaChange
from ursid_worker.datatypes import Family
from ursid_worker.google import client_settings
from ursid_worker.relations import Columns, Layout, Relation, Result, Row
from ursid_worker.warehouses.access import Access, Fence
from ursid_worker.warehouses.bigquery.dialect import DIALECT, from_field
from ursid_worker.warehouses.bigquery.inspection import BigQueryInspector
from ursid_worker.warehouses.bigquery.jobs import ONCE, Jobs, fresh_id
from ursid_worker.warehouses.bigquery.widening import copy_name, copying, renaming
from ursid_worker.warehouses.errors import NotReadOnly, QueryError
from ursid_worker.warehouses.warehouse import CommitProtocol, Warehouse

if TYPE_CHECKING:
    from ursid_worker.staging.arrow_file import ArrowFile


STAGING_LIFE = timedelta(days=1)
_EXPIRY = "\nOPTIONS (expiration_timestamp = TIMESTAMP_ADD(CURRENT_TIMESTAMP(), INTERVAL 1 DAY))"


@dataclass
class _Commit:
    table: TableName
    fence: Fence | None
    statements: list[str] = field(default_factory=list)
    # Whether DDL makes the table, which no transaction can hold.
    is_ddl: bool = False


class BigQuery(Warehouse):
    dialect, default_schema, reads_its_own_writes = DIALECT, "", False

    def __init__(self, client: Any, access: Access) -> None:
        super().__init__(access)
        self._client, self._jobs = client, Jobs(client, access)
        self._commit: _Commit | None = None
        self._staging: list[TableName] = []

    def query(self, sql: str) -> Result:
        job = self._jobs.query(sql)
        if job.statement_type not in ("SELECT", "SCRIPT", None):
            return Result([], [])

        def fetch() -> Result:
            rows = job.result(job_retry=None, **ONCE)
            return Result([column.name for column in rows.schema or ()], [tuple(row.values()) for row in rows])

        return self._jobs.call(fetch)

    def execute(self, sql: str) -> None:
        if self._commit:
            self._commit.statements.append(sql)
        else:
            self._jobs.query(sql)

    def run_script(self, texts: Sequence[str]) -> None:
        ended = (text if [*self.dialect.syntax.tokens(text)][-1].text == ";" else f"{text}\n;" for text in texts)
        if texts:
            self.execute("\n".join(ended))

    def read(self, query: str, session: Sequence[str] = ()) -> Result:
        return self.query(_script([*session, self.require_one_query(query)]) if session else query)

    def read_arrow(self, query: str, session: Sequence[str] = ()) -> Iterator[Any]:
        import pyarrow as pa

        query = self.require_one_query(query)
        if not session and self._jobs.dry_run(query).statement_type != "SELECT":
            raise NotReadOnly
        job = self._jobs.query(_script([*session, query]) if session else query)
        rows = self._jobs.call(lambda: job.result(job_retry=None, timeout=60))
        for batch in rows.to_arrow_iterable() if rows.total_rows else [rows.to_arrow(create_bqstorage_client=False)]:
            self.access.lease.check()
            yield pa.table(batch)

    def trial(self, sql: str) -> list[Row] | None:
        with suppress(QueryError):
            return self.rows(sql)
        return None

    def locate(self, table: TableName) -> TableName:
        if not table.schema:
            raise UrsidError(
                f"`{table}` names no dataset.", "On BigQuery a name is dataset.table or project.dataset.table."
            )
        return replace(table, catalog=table.catalog or self._client.project)

    def _table(self, table: TableName) -> Any:
        reference = bigquery.DatasetReference(table.catalog, table.schema).table(table.name)
        with suppress(NotFound):
            return self._jobs.call(lambda: self._client.get_table(reference, **ONCE))

    def describe(self, table: TableName) -> Relation | None:
        if not (found := self._table(table)):
            return None
        columns = {column.name: from_field(column) for column in found.schema}
        return Relation(self.dialect.table(table), columns, is_view=found.table_type == "VIEW")

    def size_of(self, table: TableName) -> int:
        return int(self._table(table).num_rows or 0)

    def _dataset(self, table: TableName) -> Any:
        with suppress(NotFound):
            return self._jobs.call(lambda: self._client.get_dataset(f"{table.catalog}.{table.schema}", **ONCE))

    def inspector(self) -> BigQueryInspector:
        return BigQueryInspector(self, self._client, self._jobs)

    def ensure_schema(self, table: TableName) -> None:
        if not self._dataset(table):
            dataset = bigquery.Dataset(f"{table.catalog}.{table.schema}")
            dataset.location = self._client.location
            with suppress(Conflict):
                self._jobs.call(lambda: self._client.create_dataset(dataset, **ONCE))

    @contextmanager
    def transaction(self, table: TableName, fence: Fence | None = None) -> Iterator[None]:
        job_id = None
        if fence:
            # A job can be found only in its own location.
            self._jobs.location = self._jobs.location or self._dataset(table).location
            for earlier in fence.earlier:
                self._jobs.wait_out(earlier)
            job_id = self._jobs.wait_out(fence.own)
        self._commit = commit = _Commit(table, fence)
        try:
            yield
        finally:
            self._commit = None
        # With no id left, an earlier attempt's job has succeeded.
        if commit.statements and (job_id or not fence):
            self._jobs.run_once(_script(self._with_transaction(commit)), job_id or fresh_id())

    def _with_transaction(self, commit: _Commit) -> list[str]:
        """The last statement is the receipt, which commits with the rows. DDL in a later hook runs after both."""
        *writes, receipt = commit.statements
        session = self._is_session_only
        if commit.is_ddl or not commit.fence or not any(map(self._is_dml, writes)):
            return commit.statements
        first = next(at for at, each in enumerate(writes) if self._is_dml(each))
        stop = next(
            (at for at in range(first, len(writes)) if not (self._is_dml(writes[at]) or session(writes[at]))), None
        )
        after = [] if stop is None else writes[stop:]
        return [*writes[:first], "BEGIN TRANSACTION", *writes[first:stop], receipt, "COMMIT TRANSACTION", *after]

    def _is_dml(self, statement: str) -> bool:
        return Statement(statement, BIGQUERY).effect is Effect.DML

    def _is_session_only(self, statement: str) -> bool:
        return Statement(statement, BIGQUERY).effect is Effect.SESSION

    def _staging_table(self) -> TableName:
        assert self._commit
        self._staging.append(table := replace(self._commit.table, name=f"_ursid_stage_{uuid.uuid4().hex}"))
        return table

    def stage_query(self, query: str) -> Relation:
        session = self._run_early_hooks(query)
        table = self._staging_table()
        self._jobs.query(_script([*session, f"CREATE TABLE {self.dialect.table(table)}{_EXPIRY} AS\n{query}"]))
        staged = self.describe(table)
        assert staged
        return staged

    def _run_early_hooks(self, query: str) -> list[str]:
        """Runs, once, the hooks whose effects the query may need. Returns those that only set up a session.

        A hook that changes only the target, which the query does not read, waits for the transaction.
        """
        commit, syntax = self._commit, self.dialect.syntax
        assert commit and commit.fence

        def names_target(sql: str) -> bool:
            return any(token.unquoted == commit.table.name for token in syntax.tokens(sql) if token.kind == "name")

        session = [each for each in commit.statements if self._is_session_only(each)]
        lasting = [each for each in commit.statements if each not in session]
        if lasting and (names_target(query) or not all(self._is_dml(each) and names_target(each) for each in lasting)):
            if job_id := self._jobs.wait_out(f"{commit.fence.own}_pre"):
                self.access.lease.confirm()
                self._jobs.run_once(_script(commit.statements), job_id)
            commit.statements[:] = session
        return session

    def stage_arrow(self, file: "ArrowFile") -> Relation:
        from ursid_worker.warehouses.bigquery.parquet import staged_columns, write_parquet

        columns, name = staged_columns(file), self._staging_table()
        table = bigquery.Table(str(name), [column.field for column in columns])
        table.expires = datetime.now(UTC) + STAGING_LIFE
        options = bigquery.ParquetOptions()
        options.enable_list_inference = True
        config = bigquery.LoadJobConfig(
            source_format="PARQUET",
            schema=table.schema,
            parquet_options=options,
            decimal_target_types=["NUMERIC", "BIGNUMERIC"],
            create_disposition="CREATE_NEVER",
        )
        with TemporaryDirectory(prefix="ursid-") as folder:
            write_parquet(file, columns, path := Path(folder, "rows.parquet"))
            with suppress(Conflict):
                self._jobs.call(lambda: self._client.create_table(table, **ONCE))
            with path.open("rb") as data:
                given = {"job_id": (job_id := fresh_id()), "job_config": config, "location": self._jobs.location}
                job = self._jobs.start(
                    job_id, lambda: self._client.load_table_from_file(data, table, rewind=True, **given)
                )
        self._jobs.finish(job)
        selected, types = [], {}
        for column in columns:
            value, kind = column.restored(f"loaded.{self.dialect.name(column.name)}")
            selected.append(f"{value} AS {self.dialect.name(column.name)}")
            types[column.name] = kind or from_field(column.field)
        return Relation(f"(SELECT {', '.join(selected)} FROM {self.dialect.table(name)} AS loaded)", types)

    def protocol_for(
        self, table: TableName, *, rebuilt_as: Layout | None, has_later_statements: bool
    ) -> CommitProtocol:
        return CommitProtocol.ONE_STATEMENT

    def apply(self, table: TableName, change: Change) -> None:
        spelling = self.dialect.spelling
        if isinstance(change, Replace):
            self._replace_table(table, spelling.query_of(change), change.layout, spelling.columns_of(change))
        elif isinstance(change, ReplaceView):
            self._replace_view(table, change.query)
        else:
            super().apply(table, change)

    def _replace_table(self, table: TableName, query: str, layout: Layout, columns: Columns | None = None) -> None:
        assert self._commit
        self._commit.is_ddl = True
        name, old, clauses = self.dialect.table(table), self._table(table), self.dialect.layout(layout, columns or {})
        if old and (old.table_type == "VIEW" or not DIALECT.has_layout(old, layout, columns or {})):
            # CREATE OR REPLACE refuses these changes. The old table goes only once the new rows are safe.
            staging = self.dialect.table(self._staging_table())
            self.execute(f"CREATE TABLE {staging}{clauses}{_EXPIRY} AS\n{query}")
            self.execute(f"DROP {'VIEW' if old.table_type == 'VIEW' else 'TABLE'} {name}")
            query = f"SELECT * FROM {staging}"
        self.execute(f"CREATE OR REPLACE TABLE {name}{clauses} AS\n{query}")

    def _replace_view(self, table: TableName, query: str) -> None:
        assert self._commit
        self._commit.is_ddl = True
        name, old = self.dialect.table(table), self._table(table)
        if old and old.table_type != "VIEW":
            self._jobs.dry_run(query)
            self.execute(f"DROP TABLE {name}")
        self.execute(f"CREATE OR REPLACE VIEW {name} AS\n{query}")

    def alter_table(self, table: TableName, change: SchemaChange) -> None:
        """Runs at once, since DDL cannot be part of the commit. No row changes by it."""
        quote, spell, added, widened = self.dialect.name, self.dialect.type, change.added, change.widened
        # A column with no values changes its type by being made again.
        empty = {name: new for name, (old, new) in widened.items() if old.family is Family.NULL}
        nested = {name: (old, new) for name, (old, new) in widened.items() if old.members}
        widened = {name: both for name, both in widened.items() if name not in empty and name not in nested}
        fields = {each.name: each for each in self._table(table).schema}
        for name in added:
            if copy_name(name) in fields:
                self._jobs.query(renaming(self.dialect.table(table), name))
                raise TransientError(f"The widening of `{name}` in {table} had been cut short, and is now finished.")
        copies = [copying(self.dialect.table(table), name, *both, fields) for name, both in nested.items()]
        for name, (old, new) in widened.items():
            if old.family not in (Family.INTEGER, Family.DECIMAL, Family.TEXT):
                cause = f"BigQuery cannot widen the column `{name}` of {table} from {spell(old)} to {spell(new)}."
                raise UrsidError(cause, "The table is unchanged. Cast the column, or rebuild with --full-refresh.")
        # A table cannot be without columns, even for a moment.
        spares = ["_ursid_spare"] if empty.keys() >= fields.keys() - {"_ursid_spare"} else []
        for changes in (
            [f"ADD COLUMN IF NOT EXISTS {name} INT64" for name in spares],
            [f"DROP COLUMN {quote(name)}" for name in empty],
            [f"ADD COLUMN IF NOT EXISTS {quote(name)} {spell(kind)}" for name, kind in (empty | added).items()],
            [f"DROP COLUMN {name}" for name in spares],
            [f"ALTER COLUMN {quote(name)} SET DATA TYPE {spell(new)}" for name, (_, new) in widened.items()],
        ):
            if changes:
                self._jobs.query(f"ALTER TABLE {self.dialect.table(table)} {', '.join(changes)}")
        for statements in copies:
            self._jobs.query(_script(statements))

    def comment(self, relation: Relation, description: str, columns: Mapping[str, str]) -> None:
        table = self._table(TableName.parse(relation.sql))
        table.description = description or table.description
        fields = [each.to_api_repr() for each in table.schema]
        table.schema = [
            each | ({"description": text} if (text := columns.get(each["name"])) else {}) for each in fields
        ]
        self._jobs.call(lambda: self._client.update_table(table, ["description", "schema"], **ONCE))

    def drop_staging(self) -> None:
        """What cannot be dropped now expires."""
        for table in self._staging:
            with suppress(GoogleAPIError, OSError):
                self._client.delete_table(str(table), not_found_ok=True, retry=None, timeout=3)


def _script(statements: Sequence[str]) -> str:
    return "".join(f"{statement}\n;\n" for statement in statements)


@contextmanager
def connect(connection: Connection, access: Access) -> Iterator[BigQuery]:
    project, location = str(connection.require("project_id")), connection.fields.get("location") or None
    with closing(bigquery.Client(project, location=location, **client_settings(connection))) as client:
        warehouse = BigQuery(client, access)
        try:
            yield warehouse
        finally:
            warehouse.drop_staging()
