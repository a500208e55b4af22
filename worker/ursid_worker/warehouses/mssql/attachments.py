"""What hangs on a table, as the statements that put it on a new table of the same name."""

from collections.abc import Iterator, Mapping
from itertools import groupby

from ursid.errors import UrsidError
from ursid.frozen import frozen
from ursid.names import TableName
from ursid_worker.relations import Layout, Row
from ursid_worker.warehouses.mssql.catalog import Column, id_of, system
from ursid_worker.warehouses.mssql.dialect import DIALECT
from ursid_worker.warehouses.warehouse import Warehouse

# An extended property holds 7,500 bytes.
_LONGEST_DESCRIPTION = 3750
_INDEXES = {1: "CLUSTERED", 2: "NONCLUSTERED", 5: "CLUSTERED COLUMNSTORE", 6: "NONCLUSTERED COLUMNSTORE"}
_CLUSTERED_COLUMNSTORE = 5
_name, _text = DIALECT.name, DIALECT.text


@frozen
class Attachments:
    db: Warehouse
    table: TableName

    def descriptions(self) -> dict[str, str]:
        """By column. The table's own has no name."""
        rows = self.db.rows(
            f"SELECT c.name, CAST(p.value AS nvarchar(4000)) FROM {self._with_columns('extended_properties')}"
            f" WHERE p.class = 1 AND p.major_id = {id_of(self.table)} AND p.name = N'MS_Description'"
        )
        return {column or "": text or "" for column, text in rows}

    def describing(self, texts: Mapping[str, str], present: Mapping[str, str], *, is_view: bool) -> Iterator[str]:
        for column, text in texts.items():
            if len(text.encode("utf-16-le")) > 2 * _LONGEST_DESCRIPTION:
                cause = f"The description of {column or self.table} has over {_LONGEST_DESCRIPTION:,} characters."
                raise UrsidError(cause, "Shorten it: SQL Server keeps no more.")
            levels = ["SCHEMA", self.table.schema, "VIEW" if is_view else "TABLE", self.table.name]
            arguments = ["MS_Description", text, *levels, *(["COLUMN", column] if column else [])]
            procedure = system(self.table, f"sp_{'update' if column in present else 'add'}extendedproperty")
            if text and text != present.get(column):
                yield f"EXEC {procedure} {', '.join(map(_text, arguments))}"

    def restoring(self, columns: Mapping[str, Column], layout: Layout) -> list[str]:
        """For a table with those columns, in the table's own database. What is on a column that has gone, goes too."""
        texts = {name: text for name, text in self.descriptions().items() if not name or name in columns}
        found = [*self._grants(columns), *self.describing(texts, {}, is_view=False)]
        return found if layout.bare else [*self._indexes(columns, layout), *found]

    def others(self) -> list[str]:
        """The names of the triggers, defaults, checks and foreign keys, which `restoring` leaves out."""
        where = f"parent_object_id = {id_of(self.table)} AND type IN ('TR', 'D', 'C', 'F')"
        return [
            name for (name,) in self.db.rows(f"SELECT name FROM {self._sys('objects')} WITH (NOLOCK) WHERE {where}")
        ]

    def _sys(self, view: str) -> str:
        return system(self.table, view)

    def _with_columns(self, view: str) -> str:
        same = "c.object_id = p.major_id AND c.column_id = p.minor_id"
        return f"{self._sys(view)} AS p LEFT JOIN {self._sys('columns')} AS c ON {same}"

    def _grants(self, columns: Mapping[str, Column]) -> Iterator[str]:
        rows = self.db.rows(
            f"SELECT p.state, p.permission_name, c.name, u.name FROM {self._with_columns('database_permissions')}"
            f" JOIN {self._sys('database_principals')} AS u ON u.principal_id = p.grantee_principal_id"
            f" WHERE p.class = 1 AND p.major_id = {id_of(self.table)} ORDER BY p.minor_id"
        )
        target = DIALECT.table(TableName(self.table.name, self.table.schema))
        for state, permission, column, grantee in rows:
            verb = {"D": "DENY", "R": "REVOKE"}.get(state, "GRANT")
            option = " WITH GRANT OPTION" if state == "W" else ""
            if not column or column in columns:
                part = f" ({_name(column)})" if column else ""
                yield f"{verb} {permission} ON {target}{part} TO {_name(grantee)}{option}"

    def _indexes(self, columns: Mapping[str, Column], layout: Layout) -> Iterator[str]:
        rows = self.db.rows(
            "SELECT i.name, i.type, i.is_unique, i.is_primary_key, i.is_unique_constraint, i.filter_definition,"
            f" c.name, k.is_descending_key, k.is_included_column FROM {self._sys('indexes')} AS i"
            f" JOIN {self._sys('index_columns')} AS k ON k.object_id = i.object_id AND k.index_id = i.index_id"
            f" JOIN {self._sys('columns')} AS c ON c.object_id = k.object_id AND c.column_id = k.column_id"
            f" WHERE i.object_id = {id_of(self.table)} AND i.type IN (1, 2, 5, 6) AND i.is_disabled = 0"
            " AND i.is_hypothetical = 0 AND (k.key_ordinal > 0 OR k.is_included_column = 1)"
            " ORDER BY i.index_id, k.key_ordinal"
        )
        making = []
        for index, members in groupby(rows, lambda row: row[:6]):
            parts = [] if index[1] == _CLUSTERED_COLUMNSTORE else [row[6:] for row in members]
            if index[0].lower() not in layout.added_later and all(part[0] in columns for part in parts):
                making.append(self._index(index, parts))
                # Before any index, since a column that is in one cannot be altered.
                yield from (self._requiring(name, columns[name]) for name, *_ in parts if index[3])
        yield from making

    def _requiring(self, name: str, column: Column) -> str:
        kind = column.kind.written + (f" COLLATE {column.collation}" if column.collation else "")
        return f"ALTER TABLE {DIALECT.table(self.table)} ALTER COLUMN {_name(name)} {kind} NOT NULL"

    def _index(self, index: Row, parts: list[Row]) -> str:
        name, kind, is_unique, is_primary, is_constraint, condition = index
        table = DIALECT.table(self.table)
        keys = ", ".join(_name(each) + (" DESC" if falls else "") for each, falls, is_extra in parts if not is_extra)
        extras = ", ".join(_name(each) for each, _, is_extra in parts if is_extra)
        if is_primary or is_constraint:
            what = "PRIMARY KEY" if is_primary else "UNIQUE"
            return f"ALTER TABLE {table} ADD CONSTRAINT {_name(name)} {what} {_INDEXES[kind]} ({keys})"
        listed = " INCLUDE".join(f" ({each})" for each in (keys, extras) if each)
        where = f" WHERE {condition}" if condition else ""
        return f"CREATE {'UNIQUE ' if is_unique else ''}{_INDEXES[kind]} INDEX {_name(name)} ON {table}{listed}{where}"
