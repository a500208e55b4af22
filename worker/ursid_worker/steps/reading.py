"""Asking a question of a query that the user wrote, without fetching all of its rows."""

from ursid.errors import UrsidError
from ursid_worker.relations import Row
from ursid_worker.writing.user_sql import UserSql


def select_from(sql: UserSql, query: str, what: str, limit: int = 1) -> list[Row]:
    """Selects from the last statement, after running any before it."""
    if not (found := [each.text for each in sql.db.dialect.statements(query)]):
        raise UrsidError("The query is empty.")
    return sql.query(";\n".join([*found[:-1], f"SELECT {what} FROM (\n{found[-1]}\n) AS answer LIMIT {limit}"])).rows
