"""Snowflake. An increment is a transaction with its receipt in it, and a new table is one statement."""

import re
import uuid
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from ursid.config import Connection
from ursid.errors import TransientError, UrsidError, listing
from ursid.go_json import go_json
from ursid.names import TableName
from ursid_worker.changes import Change, Increment, Replace, ReplaceView, SchemaChange
from ursid_worker.relations import Relation, Result
from ursid_worker.warehouses.access import Access
from ursid_worker.warehouses.errors import QueryError
from ursid_worker.warehouses.intents import Witness
from ursid_worker.warehouses.snowflake import login, refilling, replacing
from ursid_worker.warehouses.snowflake.catalog import Catalog
from ursid_worker.warehouses.snowflake.dialect import DIALECT, PrivateSpelling, SnowflakeSpelling, cased, only_grows
from ursid_worker.warehouses.snowflake.policies import Definition
from ursid_worker.warehouses.snowflake.session import DriverError, Session, translated
from ursid_worker.warehouses.stepwise import Landing, StepwiseWarehouse

if TYPE_CHECKING:
    from ursid_worker.staging.arrow_file import ArrowFile

# For the statements that no cancel ends.
_LONGEST_TAG = 2000
_DEADLINE_SECONDS = 300
_MAY_BEGIN = re.compile(r"\b(begin|start\s+transaction|autocommit)\b", re.IGNORECASE)


class SnowflakeWarehouse(StepwiseWarehouse):
    dialect, driver_errors, has_dml_transactions = DIALECT, (DriverError,), True
    begin_writing = "BEGIN TRANSACTION"

    def __init__(self, connection: Connection, access: Access, session: Session) -> None:
        super().__init__(connection, access)
        self._session, self._may_have_begun = session, False
        # The session has none where the one that it asked for does not exist yet.
        database, schema = (DIALECT.fold(str(connection.fields.get(key) or "")) for key in ("database", "schema"))
        self.default_catalog = database or cased(session.driver.database or "")
        self.default_schema = schema or cased(session.driver.schema or "") or DIALECT.platform.default_schema

    def _cursor(self, statement: str) -> Any:
        self._may_have_begun = self._may_have_begun or bool(_MAY_BEGIN.search(statement))
        return closing(
            self._session.execute(
                self.access.annotated(statement), _DEADLINE_SECONDS if self._ignores_the_lease else None
            )
        )

    def fetch(self, statement: str) -> Result:
        with self._cursor(statement) as cursor:
            names = [each.name for each in cursor.description or ()]
            return Result(names, cursor.fetchall() if names else [])

    def fetch_arrow(self, statement: str) -> Iterator[Any]:
        from ursid_worker.warehouses.snowflake.reading import tables

        with self._cursor(statement) as cursor:
            for table in tables(cursor):
                self.access.lease.check()
                yield table

    def cancel(self) -> None:
        self._session.cancel()

    def translated(self, error: Exception, statement: str) -> UrsidError:
        return translated(error, statement)

    def inspector(self) -> Catalog:
        return Catalog(self)

    def create_schema(self, schema: TableName) -> None:
        """The new schema becomes the session's own, which would change what the user's names mean."""
        own = [
            DIALECT.name(cased(each)) for each in (self._session.driver.database, self._session.driver.schema) if each
        ]
        super().create_schema(schema)
        if own:
            self.housekeep(f"USE {'SCHEMA' if len(own) > 1 else 'DATABASE'} {'.'.join(own)}")

    def drop(self, name: TableName, kind: str) -> None:
        # Even with RESTRICT, a schema takes all that it holds with it.
        if kind == "schema" and (held := self.inspector().other_contents(name)):
            raise QueryError(f"The schema {name} still holds {listing(held)}.", "")
        super().drop(name, kind)

    def in_transaction(self) -> bool:
        return self._may_have_begun and self.rows("SELECT CURRENT_TRANSACTION()")[0][0] is not None

    def abandon(self) -> None:
        self._session.give_up("Snowflake has not confirmed that the transaction was rolled back.")

    def hold(self, receipts: TableName) -> None:
        """An INSERT locks nothing. A DELETE locks the table, and is given a row so that it cannot be optimised away."""
        table, key = DIALECT.table(receipts), DIALECT.text(uuid.uuid4().hex)
        self.housekeep(f"INSERT INTO {table} (run_id, asset, run_window) VALUES ({key}, '', '')")
        self.housekeep(f"DELETE FROM {table} WHERE run_id = {key}")

    def spelling_for(self, table: TableName) -> type[SnowflakeSpelling]:
        return PrivateSpelling if Definition.of(self, table).guards else SnowflakeSpelling

    def stage_arrow(self, file: "ArrowFile") -> Relation:
        from ursid_worker.warehouses.snowflake.loading import load

        return load(self, file)

    def prepare_landing(self, table: TableName, change: Replace | Increment, schema_change: SchemaChange) -> Landing:
        assert isinstance(change, Replace)
        kind, old = self.inspector().kind_of(table), Definition.of(self, table)
        # A hook may have taken the policies off, but a later attempt could not drop a temporary source.
        if not (old.guards or (kind == "table" and isinstance(self.spelling, PrivateSpelling))):
            return replacing.prepare(self, table, kind, change, self._session.id)
        if kind != "table":
            raise old.refusal(table, "it is to be a table")
        return refilling.prepare(self, table, change, old)

    def has_landed(self, table: TableName, witness: Witness) -> bool | None:
        ask = refilling.has_landed if "flag" in witness else replacing.has_landed
        return ask(self, table, witness)

    def call_off(self, table: TableName, witness: Witness) -> None:
        (refilling if "flag" in witness else replacing).call_off(self, table, witness)

    def apply(self, table: TableName, change: Change) -> int | None:
        if not isinstance(change, ReplaceView) or not ((old := Definition.of(self, table)).guards or old.is_secure):
            return super().apply(table, change)
        if not old.guards:
            self.execute(DIALECT.spelling.view(DIALECT.table(table), change.query, is_secure=True))
        elif not old.has_query(change.query):
            raise old.refusal(table, "its query has changed" if old.query else "it is to be a view")
        elif list(self.staged(table).columns) != list(self.columns_of(change.query)):
            raise old.refusal(table, "its columns have changed")
        return None

    def alter_table(self, table: TableName, change: SchemaChange) -> None:
        if not all(only_grows(*each) for each in change.widened.values()):
            replacing.retype(self, table, change, self._session.id)
            change = SchemaChange(change.added)
        super().alter_table(table, change)

    def comment(self, relation: Relation, description: str, columns: Mapping[str, str]) -> None:
        if description and not relation.is_view:
            # A write that has no receipt yet is known only by its mark.
            table = TableName(*(DIALECT.fold(each.text) for each in list(DIALECT.syntax.tokens(relation.sql))[::-2]))
            if any(self.intents([table], self.inspector().contents(replace(table, name="")))):
                description += f" {replacing.mark_in(self.inspector().facts(table).comment).strip()}".rstrip()
        super().comment(relation, description, {})
        for name, text in columns.items():
            if text:
                subject = f"{'VIEW' if relation.is_view else 'TABLE'} {relation.sql}"
                self.execute(f"ALTER {subject} ALTER COLUMN {DIALECT.name(name)} COMMENT {DIALECT.text(text)}")


@contextmanager
def connect(connection: Connection, access: Access) -> Iterator[SnowflakeWarehouse]:
    arguments = login.arguments(connection, access.options_for(DIALECT.platform).get("warehouse"))
    # Snowflake drops a comment that comes before a statement.
    if access.annotations:
        if len(tag := go_json(access.annotations)) > _LONGEST_TAG:
            excess = f"The query annotations come to {len(tag):,} characters, and Snowflake takes {_LONGEST_TAG:,}."
            raise UrsidError(excess, "Give fewer or shorter ones.")
        arguments["session_parameters"]["QUERY_TAG"] = tag
    try:
        session = access.lease.unless_cancelled(lambda: Session(arguments))
    except DriverError as error:
        if isinstance(cause := translated(error, ""), TransientError):
            raise TransientError(f"The connection `{connection.name}` cannot be opened. {cause}") from None
        raise connection.error(f"was refused: {cause}".rstrip("."), "Check its account and its login.") from None
    with closing(session):
        yield SnowflakeWarehouse(connection, access, session)
