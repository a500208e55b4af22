"""The table that is to take another's place: built anew, or a clone with an increment made on it."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from ursid.errors import TransientError, UrsidError, listing
from ursid.names import TableName
from ursid.project.asset import HISTORY_COLUMNS
from ursid_worker.changes import Increment, Replace, Scd2, SchemaChange, keeps_rows
from ursid_worker.relations import Layout, Relation
from ursid_worker.warehouses.clickhouse import layouts, types
from ursid_worker.warehouses.clickhouse.catalog import Column, Table

if TYPE_CHECKING:
    from ursid_worker.warehouses.clickhouse.warehouse import ClickHouse

# Any other engine sends its rows elsewhere as it gets them, or cannot give them back.
_OWN_ROWS = re.compile(r"\w*MergeTree|Memory|(Tiny|Stripe)?Log|Join")
_BY_A_SCRIPT = "Write to it in a script, which is an asset without `materialization`."


class Candidates:
    def __init__(self, db: "ClickHouse") -> None:
        self._db, self._dialect, self._catalog = db, db.dialect, db.inspector()
        # The scratch tables that have been made, with their layouts.
        self._made: dict[str, tuple[TableName, str]] = {}

    def create(self, columns: Mapping[str, str], layout: Layout) -> TableName:
        """An empty scratch table, given its columns' types."""
        name, engine = self._db.scratch.new(), layouts.name_of(layouts.engine_of(layout))
        if not _OWN_ROWS.fullmatch(engine):
            remedy = "Make it with the strategy `ddl`, and fill it in a script."
            raise UrsidError(f"A table whose engine is {engine} cannot be built aside and checked.", remedy)
        self.refuse_lone_replica(name, engine)
        ending = self._dialect.layout(layout, {column: types.read_type(each) for column, each in columns.items()})
        lines = [f"{self._dialect.name(column)} {kind}" for column, kind in columns.items()]
        self._db.execute(self._db.spelling.declaration(sql := self._dialect.table(name), lines, ending))
        self._made[sql] = name, ending
        return name

    def refuse_lone_replica(self, table: TableName, engine: str) -> None:
        if engine.startswith("Replicated") and not self._catalog.replicates(table.schema):
            raise UrsidError(
                f"A {engine} in `{table.schema}` would be replaced on this server, and stay as it is on the others.",
                f"Keep the table in a database whose engine is Replicated. Or: {_BY_A_SCRIPT}",
            )

    def from_query(self, query: str, layout: Layout, filled: Sequence[str] = ()) -> TableName:
        """The `filled` columns are known to have no NULL."""
        found = self._db.types_of(query)
        if len(columns := {name: types.storable(kind) for name, kind in found}) < len(found):
            raise UrsidError("The result has two columns of one name.", "Give each column a name of its own.")
        name = self.create(columns | {each: types.without_null(columns[each]) for each in filled}, layout)
        self._db.execute(f"INSERT INTO {self._dialect.table(name)} ({self._db.spelling.names(columns)})\n{query}")
        return name

    def rebuilt(self, change: Replace) -> TableName:
        """Rows that are in such a table already stay there."""
        rows, spelling = change.rows, self._db.spelling
        if not isinstance(rows, Relation):
            return self.from_query(spelling.query_of(change), change.layout)
        ending = self._dialect.layout(change.layout, rows.columns)
        name, had = self._made.get(rows.sql, (None, ""))
        if name and had == ending and list(self._catalog.columns(name)) == list(rows.columns):
            return name
        # An engine's version column, or that of a TTL, must not be Nullable.
        words = {token.unquoted for token in self._dialect.syntax.tokens(ending)}
        named = [column for column in rows.columns if column in words]
        filled = {*named} - {*self._with_nulls(rows, named)}
        return self.from_query(spelling.query_of(change), change.layout, list(filled))

    def incremented(self, table: TableName, old: Table, change: Increment, schema_change: SchemaChange) -> TableName:
        self._refuse_to_clone(table, old)
        db, columns, keeps = self._db, self._catalog.columns(table), keeps_rows(change)
        if keeps:
            self._refuse_empty_values(table, schema_change)
        sql = self._dialect.table(name := db.scratch.new())
        if retyped := self._retyped(columns, change, schema_change):
            self._create_retyped(sql, table, old, retyped)
            if keeps:
                self._copy(table, sql, columns, schema_change)
        else:
            for statement in db.spelling.clone(self._dialect.table(table), sql, with_rows=keeps):
                db.execute(statement)
        db.alter_table(name, replace(schema_change, widened={}))
        db.spelling.deletes_lightly = " PROJECTION " not in old.definition
        for statement in db.spelling.statements(sql, change):
            db.execute(statement)
        return name

    def _refuse_to_clone(self, table: TableName, old: Table) -> None:
        if not old.engine.endswith("MergeTree"):
            remedy = f"Make it a MergeTree with --full-refresh. Or: {_BY_A_SCRIPT}"
            raise UrsidError(f"{table} has the engine {old.engine}, which no write can change at one stroke.", remedy)
        if old.views:
            cause = f"{table} feeds the materialized view {listing(old.views)}, which would not get the new rows."
            raise UrsidError(cause, f"Make the view an asset, or a refreshable one. Or: {_BY_A_SCRIPT}")
        if self._catalog.is_being_mutated(table):
            raise TransientError(f"{table} has a mutation that is not done. See system.mutations.")

    def _refuse_empty_values(self, table: TableName, schema_change: SchemaChange) -> None:
        dialect, sql = self._dialect, self._dialect.table(table)
        for name, kind in schema_change.added.items():
            if not dialect.can_be_null(kind) and self._db.has_any(sql):
                adding = f"ALTER TABLE {sql} ADD COLUMN {dialect.name(name)} {dialect.type(kind)}"
                raise UrsidError(
                    f"The new column `{name}` cannot hold a NULL for the rows that {table} has already.",
                    f"Rebuild the table with --full-refresh, or give those rows an empty value: {adding}",
                )

    def _retyped(self, columns: Mapping[str, Column], change: Increment, schema_change: SchemaChange) -> dict[str, str]:
        """The new type of each column that widens, or that is to get its first NULL."""
        rows = change.new.rows if isinstance(change, Scd2) else change.rows
        kinds = {name: types.read_type(each.type) for name, each in columns.items()}
        kinds |= {name: new for name, (_, new) in schema_change.widened.items()}
        strict = [name for name, each in columns.items() if not types.holds_null(each.type)]
        given = {*rows.columns, *(HISTORY_COLUMNS if isinstance(change, Scd2) else ())}
        # A new version gets no defaults.
        filled_by = {"MATERIALIZED", "ALIAS", "EPHEMERAL", *(() if isinstance(change, Scd2) else ["DEFAULT"])}
        lacking = [name for name in strict if name not in given and columns[name].default not in filled_by]
        lacking = lacking if lacking and self._db.has_any(f"{rows.sql} AS source") else []
        if never_null := [name for name in lacking if not types.can_be_null(kinds[name])]:
            other_way = ", or give it a DEFAULT in the table" if "DEFAULT" in filled_by else ""
            raise UrsidError(
                f"The rows lack the column `{never_null[0]}`, and {columns[never_null[0]].type} cannot hold a NULL.",
                f"Add the column in the asset{other_way}.",
            )
        with_nulls = self._with_nulls(rows, [name for name in strict if name in rows.columns]) + lacking
        retyped = {name: self._dialect.type(kinds[name]) for name in schema_change.widened}
        retyped |= {name: types.without_null(retyped[name]) for name in strict if name in retyped}
        return retyped | {
            name: self._dialect.type(kinds[name]) for name in with_nulls if types.can_be_null(kinds[name])
        }

    def _with_nulls(self, rows: Relation, names: Sequence[str]) -> list[str]:
        if not names:
            return []
        counts = ", ".join(f"countIf(source.{self._dialect.name(name)} IS NULL)" for name in names)
        (found,) = self._db.rows(f"SELECT {counts} FROM {rows.sql} AS source")
        return [name for name, count in zip(names, found, strict=True) if count]

    def _create_retyped(self, name: str, table: TableName, old: Table, retyped: Mapping[str, str]) -> None:
        """A column of a key cannot be altered, so that is done on a model without keys."""
        model, keyless = self._dialect.table(self._db.scratch.new()), "PARTITION BY tuple() PRIMARY KEY tuple()"
        quote, had = self._dialect.name, self._catalog.columns(table)
        # A column gives up its NULL only for a default, even where there are no rows.
        strict = [each for each in retyped if types.holds_null(had[each].type) and not types.holds_null(retyped[each])]
        changes = ", ".join(
            f"MODIFY COLUMN {quote(column)} {kind}"
            + (f" DEFAULT defaultValueOfTypeName({self._dialect.text(kind)})" if column in strict else "")
            for column, kind in retyped.items()
        )
        clauses = old.clauses if "allow_nullable_key" in old.clauses else f"{old.clauses}, allow_nullable_key = 1"
        self._db.execute(
            f"CREATE TABLE {model} AS {self._dialect.table(table)} ENGINE = MergeTree {keyless} ORDER BY ()"
        )
        self._db.execute(f"ALTER TABLE {model} {changes}")
        for column in strict:
            self._db.execute(f"ALTER TABLE {model} MODIFY COLUMN {quote(column)} REMOVE DEFAULT")
        self._db.execute(f"CREATE TABLE {name} AS {model} ENGINE = {clauses}")

    def _copy(self, table: TableName, name: str, columns: Mapping[str, Column], schema_change: SchemaChange) -> None:
        dialect, widened = self._dialect, schema_change.widened
        values = {
            column: f"source.{dialect.name(column)}"
            for column, each in columns.items()
            if each.default not in ("ALIAS", "EPHEMERAL")
        }
        values |= {column: dialect.cast(values[column], *widened[column]) for column in widened}
        query = f"SELECT {', '.join(values.values())} FROM {dialect.table(table)} AS source"
        with self._db.session.using({"insert_allow_materialized_columns": 1, "max_partitions_per_insert_block": 0}):
            self._db.execute(f"INSERT INTO {name} ({self._db.spelling.names(values)})\n{query}")
