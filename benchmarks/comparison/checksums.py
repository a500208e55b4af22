"""A digest of a query's rows that ignores their order, and is the same on Postgres and DuckDB."""

from dataclasses import dataclass

import duckdb
from rig import warehouses

from comparison.bench import Database, Failure


@dataclass(frozen=True)
class Checksum:
    rows: int
    digest: int


@dataclass(frozen=True)
class Checker:
    # Expressions that both databases turn into the same text.
    columns: tuple[str, ...]

    def expected(self, query: str, setup: str = "") -> Checksum:
        """Worked out in a DuckDB in memory, which no contender touches."""
        with duckdb.connect() as reference:
            [found] = reference.execute(f"{setup}; {self._sql(query, is_postgres=False)}").fetchall()
        return Checksum(*found)

    def check(self, db: Database, query: str, expected: Checksum) -> None:
        [found] = db.sql(self._sql(query, isinstance(db, warehouses.Postgres)))
        if Checksum(*found) != expected:
            raise Failure(f"wrong rows: {found[0]:,} where {expected.rows:,} were due, and another checksum")

    def _sql(self, query: str, is_postgres: bool) -> str:
        fields = ", ".join(f"coalesce(({each})::text, 'NULL')" for each in self.columns)
        digits = f"substr(md5(concat_ws('|', {fields})), 1, 15)"
        number = f"('x' || {digits})::bit(60)::bigint" if is_postgres else f"('0x' || {digits})::bigint"
        return f"select count(*), coalesce(sum({number}), 0) from ({query}) as checked"


def check_steps(succeeded: int, due: int) -> None:
    """For work that leaves no rows."""
    if succeeded != due:
        raise Failure(f"{succeeded} steps succeeded where {due} were due")
