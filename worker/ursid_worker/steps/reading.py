"""Asking a question of a query that the user wrote, without fetching all of its rows."""

from ursid.errors import UrsidError
from ursid_worker.warehouses import Row, Warehouse
from ursid_worker.writing.prefixes import with_prefix


def select_from(db: Warehouse, sql: str, what: str, limit: int = 1) -> list[Row]:
    """Selects from the last statement, after running any before it."""
    if not (found := [each.text for each in db.dialect.statements(with_prefix(sql, db))]):
        raise UrsidError("The query is empty.")
    return db.rows(";\n".join([*found[:-1], f"SELECT {what} FROM (\n{found[-1]}\n) AS answer LIMIT {limit}"]))
