"""The changes that Postgres spells in a way of its own."""

from ursid_worker.changes import Replace
from ursid_worker.warehouses.spelling import Spelling


class PostgresSpelling(Spelling):
    def staging_name(self, number: int) -> str:
        return f"pg_temp.{super().staging_name(number)}"

    def staging(self, name: str, query: str) -> str:
        # Dropped later, a staging table would cost a commit of its own.
        return f"CREATE TEMP TABLE {name} ON COMMIT DROP AS\n{query}"

    def replace(self, table: str, change: Replace) -> list[str]:
        """The rows are replaced in place, which keeps views, grants and indexes, and holds no reader up."""
        query, staged = self.query_of(change), self.staging_name(0)
        if isinstance(change.rows, str):
            return [self.staging(staged, query), self.emptying(table), self.filling(table, f"TABLE {staged}")]
        return [self.emptying(table), self.filling(table, query)]

    def emptying(self, table: str) -> str:
        # After TRUNCATE and INSERT, a reader with an older snapshot would find the table empty.
        return f"DELETE FROM {table}"

    def filling(self, table: str, query: str, *, overrides: bool = False) -> str:
        """It `overrides` what identity columns would give."""
        return f"INSERT INTO {table}{' OVERRIDING SYSTEM VALUE' if overrides else ''}\n{query}"
