"""DuckDB's catalog, for a run under a `schema_prefix`."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from functools import cached_property

from ursid.names import TableName
from ursid_worker.warehouses.inspection import Inspector, StoredCode, Uses

# Each object's database, schema and name, the use that sets its code off, and that code.
_OBJECTS = """
SELECT database_name, schema_name, function_name, 'called', macro_definition FROM duckdb_functions() WHERE NOT internal
UNION ALL SELECT database_name, schema_name, view_name, 'named', regexp_replace(sql, '^.*? AS ', '')
    FROM duckdb_views() WHERE NOT internal
UNION ALL SELECT database_name, schema_name, table_name, 'written', column_default
    FROM duckdb_columns() WHERE column_default LIKE '%(%' AND NOT internal
UNION ALL SELECT database_name, schema_name, table_name, 'written', regexp_replace(sql, '^.*? FOR EACH \\w+ ', '')
    FROM duckdb_triggers()
UNION ALL SELECT database_name, schema_name, type_name, '', NULL FROM duckdb_types() WHERE NOT internal
UNION ALL SELECT database_name, schema_name, sequence_name, '', NULL FROM duckdb_sequences()
"""
_CONTENTS = """
SELECT name, kind FROM (
    SELECT database_name, schema_name, table_name AS name, 'table' AS kind FROM duckdb_tables()
    UNION SELECT database_name, schema_name, view_name, 'view' FROM duckdb_views()
    UNION SELECT database_name, schema_name, function_name, 'macro' FROM duckdb_functions() WHERE NOT internal
    UNION SELECT database_name, schema_name, type_name, 'type' FROM duckdb_types() WHERE NOT internal
    UNION SELECT database_name, schema_name, sequence_name, 'sequence' FROM duckdb_sequences()
) WHERE database_name = {catalog} AND schema_name = {schema}
"""
# A foreign key cannot leave its schema.
_REFERRERS = """
SELECT database_name, schema_name, table_name, referenced_table FROM duckdb_constraints()
WHERE constraint_type = 'FOREIGN KEY' AND referenced_table <> table_name
"""


class DuckDBInspector(Inspector):
    @cached_property
    def _objects(self) -> dict[str, list[tuple[TableName, str, str | None]]]:
        found: dict[str, list[tuple[TableName, str, str | None]]] = {}
        for database, schema, name, use, code in self._db.rows(_OBJECTS):
            found.setdefault(name.lower(), []).append((TableName(name, schema, database), use, code))
        return found

    def has_object(self, name: TableName) -> bool:
        if self._db.describe(located := self._db.locate(name)):
            return True
        return any(str(each).lower() == str(located).lower() for each, *_ in self._objects.get(name.name.lower(), ()))

    def has_schema(self, schema: TableName) -> bool:
        wanted = self._db.dialect.text(str(self._db.locate(replace(schema, name=""))).lower())
        return bool(self._db.rows(f"FROM duckdb_schemas() WHERE lower(database_name || '.' || schema_name) = {wanted}"))

    def schemas(self, catalog: str) -> list[TableName]:
        wanted = self._db.dialect.text(self._db.locate(TableName("", catalog=catalog)).catalog.lower())
        found = f"SELECT schema_name, database_name FROM duckdb_schemas() WHERE lower(database_name) = {wanted}"
        return [TableName("", *row) for row in self._db.rows(found)]

    def contents(self, schema: TableName) -> list[tuple[str, str]]:
        text = self._db.dialect.text
        return self._db.rows(_CONTENTS.format(catalog=text(schema.catalog), schema=text(schema.schema)))

    def dependents(self, tables: Collection[TableName]) -> set[tuple[TableName, TableName]]:
        views = [
            (owner, code) for each in self._objects.values() for owner, use, code in each if use == "named" and code
        ]
        by_name = {str(table).lower(): table for table in tables}
        return self._readers_among(views, tables) | {
            (table, TableName(referrer, schema, database))
            for database, schema, referrer, name in self._db.rows(_REFERRERS)
            if (table := by_name.get(f"{database}.{schema}.{name}".lower()))
        }

    def databases(self) -> Mapping[str, bool]:
        return dict(self._db.rows("SELECT lower(database_name), NOT readonly FROM duckdb_databases()"))

    def code_behind(self, uses: Uses) -> list[StoredCode]:
        found = []
        for use, names in (("called", uses.called), ("named", uses.named), ("written", uses.written)):
            for name in names:
                for owner, trigger, code in self._objects.get(name.name.lower(), ()):
                    if code and trigger == use and self._may_mean(name, owner):
                        found.append(StoredCode(str(replace(owner, catalog="")), code))
        return found

    def _may_mean(self, name: TableName, owner: TableName) -> bool:
        if name.schema:
            return name.schema.lower() in (owner.schema.lower(), owner.catalog.lower())
        # The search path finds a prefixed copy first.
        copy = (self._db.access.schema_prefix + owner.schema).lower()
        schemas = {each.schema.lower() for each, *_ in self._objects[name.name.lower()]}
        return copy == owner.schema.lower() or copy not in schemas
