"""Each change in T-SQL."""

import re
from collections.abc import Sequence

from ursid.platforms.tsql import ALONE
from ursid_worker.changes import Replace
from ursid_worker.datatypes import INSTANT, Family
from ursid_worker.relations import Columns, Relation
from ursid_worker.warehouses.mssql.nesting import selecting
from ursid_worker.warehouses.mssql.types import LONG_TEXT
from ursid_worker.warehouses.spelling import Spelling, Update

EXACT = "COLLATE Latin1_General_100_BIN2"
# In characters of two bytes. A key has at most 900 bytes, or 1,700 if it is not clustered.
_CLUSTERED_KEY, _OTHER_KEY = 450, 850
_DEFAULTS = {"true": "1", "false": "0", "current_date": "CAST(SYSDATETIME() AS date)"}


class MssqlSpelling(Spelling):
    def script(self, statements: Sequence[str]) -> str:
        def ended(each: str) -> str:
            is_alone = len(statements) > 1 and ALONE.match(" ".join(each.lower().split(None, 4)[:4]))
            return "\n".join(["GO", each.removesuffix("\nGO"), "GO"]) if is_alone else f"{each};"

        return "\n\n".join(map(ended, statements)).removeprefix("GO\n")

    def own_table(self, table: str, columns: Columns, key: Sequence[str]) -> str:
        short = f"nvarchar({_OTHER_KEY // max(len(key), 1)}) {EXACT}"
        lines = [
            f"{name} {short if name in key and kind.family is Family.TEXT else self.dialect.spell(kind)}"
            f" {'NOT NULL' if name in key else 'NULL'}"
            for name, kind in columns.items()
        ]
        lines += [f"PRIMARY KEY NONCLUSTERED ({', '.join(key)})"] if key else []
        return self.declaration(table, lines, "")

    def declaration(self, table: str, lines: Sequence[str], layout: str) -> str:
        key = re.fullmatch(r"PRIMARY KEY \((.*)\)", lines[-1]) if lines else None
        names = [token.text for token in self.dialect.syntax.tokens(key[1]) if token.kind == "name"] if key else []
        for name in names:
            long, short = f"{name} {LONG_TEXT}", f"{name} nvarchar({_CLUSTERED_KEY // len(names)})"
            lines = [short + line.removeprefix(long) if line.startswith(long) else line for line in lines]
        head = f"IF OBJECT_ID({self.dialect.text(table)}) IS NULL\nCREATE TABLE {table}"
        return f"{head} (\n  " + ",\n  ".join(lines) + "\n)"

    def column(self, name: str, kind: str, default: str, *, is_nullable: bool) -> str:
        return super().column(name, kind, _DEFAULTS.get(default.lower(), default), is_nullable=is_nullable)

    def instant(self, value: str) -> str:
        """With the digits that a table's `_valid_from` has."""
        return f"CAST({value} AS {self.dialect.spell(INSTANT)})"

    def staging_name(self, number: int) -> str:
        return f"#_ursid_stage_{number}"

    def staging(self, name: str, query: str) -> str:
        return selecting(f"* INTO {name}", query)

    def view(self, name: str, query: str) -> str:
        return f"CREATE OR ALTER VIEW {name} AS\n{query}"

    def delete(self, table: str, condition: str) -> str:
        return f"DELETE target FROM {table} AS target WHERE {condition}"

    def update(self, table: str, update: Update) -> str:
        head = f"UPDATE target SET {self.assignments(update.values)}\nFROM {table} AS target"
        if update.source and not update.is_for_strays:
            return f"{head} JOIN {update.source.sql} AS source ON {update.on}\nWHERE {update.where}"
        return f"{head}\nWHERE {self.chosen_by(update)}"

    def replace(self, table: str, change: Replace) -> list[str]:
        """As it is for a table that is there, and whose columns stay."""
        rows = Relation(self.new_table(), {})
        return [self.staging(rows.sql, self.query_of(change)), *self.refill(table, rows)]

    def refill(self, table: str, rows: Relation) -> list[str]:
        return [f"TRUNCATE TABLE {table}", self.fill(table, rows)]

    def fill(self, table: str, rows: Relation) -> str:
        """With the lock on the whole table, an empty one can be filled with little logging."""
        return self.insert(f"{table} WITH (TABLOCK)", rows)

    def empty_copy(self, table: str, rows: Relation, *, keeps_not_null: bool) -> str:
        """SELECT INTO takes collations over. A join keeps it from taking IDENTITY, and an outer one NOT NULL."""
        joined = f"(SELECT 1 AS one) AS anchor {'' if keeps_not_null else 'LEFT '}JOIN {rows.sql} AS source ON 1 = 0"
        # A row version would be made anew, and not copied.
        columns = (
            f"CAST({value} AS binary(8)) AS {self.dialect.name(name)}" if kind.written == "binary(8)" else value
            for name, kind in rows.columns.items()
            for value in [self.sides(name)[1]]
        )
        return f"SELECT TOP (0) {', '.join(columns)} INTO {table} FROM {joined}"
