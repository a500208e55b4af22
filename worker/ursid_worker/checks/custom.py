"""A check that is a query of the user's."""

import re
from collections.abc import Callable
from contextlib import suppress
from decimal import Decimal, InvalidOperation

from ursid.errors import UrsidError
from ursid.names import TableName
from ursid.project.asset import CustomCheck
from ursid.sqltext import Token, edited
from ursid.statements import Statement
from ursid_worker.checks.wording import SAMPLE_ROWS, counted_rows, sample_lines, shown
from ursid_worker.relations import Result
from ursid_worker.warehouses.errors import QueryError
from ursid_worker.warehouses.warehouse import Warehouse

_COUNTS_ROWS = re.compile(r"(?is)select\s+count\s*\(\s*[*1]\s*\)(\s+as\s+\w+)?\s+(from\b(?!.*\b(group|union)\b).*)")


def selecting_from(statements: list[Statement], what: str, limit: int = 1) -> str:
    """Asks a question of the last statement, after any before it, without fetching all of its rows."""
    if not statements:
        raise UrsidError("The query is empty.")
    *earlier, last = (each.text for each in statements)
    return ";\n".join([*earlier, f"SELECT {what} FROM (\n{last}\n) AS answer LIMIT {limit}"])


def expects_nothing(check: CustomCheck) -> bool:
    """Whether it looks for bad rows, and not for a total or the like."""
    return check.count == 0 if check.count is not None else comparable(check.value or 0) == 0


def custom_fault(check: CustomCheck, statements: list[Statement], run: Callable[[str], Result]) -> str:
    """Empty if it passes."""
    if check.count is not None:
        ((count,),) = run(selecting_from(statements, "count(*)")).rows
        if count == check.count:
            return ""
        return f"its query returned {counted_rows(count)}, not {check.count:,}{_sample(statements, run)}"
    rows, wanted = run(selecting_from(statements, "*", limit=2)).rows, 0 if check.value is None else check.value
    if len(rows) != 1 or len(rows[0]) != 1:
        shape = "no rows" if not rows else "several rows" if len(rows) > 1 else "several columns"
        return f"its query must return one value, and returned {shape}. To count rows instead, give `count`"
    if comparable(rows[0][0]) == comparable(wanted):
        return ""
    *earlier, last = statements
    counting = _COUNTS_ROWS.fullmatch(last.text) if expects_nothing(check) else None
    sample = _sample([*earlier, Statement(f"SELECT * {counting[2]}", last.platform)], run) if counting else ""
    return f"its query returned {shown(rows[0][0])}, not {shown(wanted)}{sample}"


def _sample(statements: list[Statement], run: Callable[[str], Result]) -> str:
    if len(statements) == 1:
        with suppress(QueryError):
            return sample_lines(run(selecting_from(statements, "*", SAMPLE_ROWS)))
    return ""


def comparable(value: object) -> object:
    try:
        return Decimal(int(value) if isinstance(value, bool) else str(value))
    except InvalidOperation:
        return str(value)


def redirected(statement: Statement, db: Warehouse, table: TableName, stand_in: str) -> Statement | None:
    """The query with `stand_in` wherever it names the table. None if it never does, or cannot be parsed."""
    from ursid.analysis.sql_analysis import tables_in

    edits: dict[Token, str] = {}
    for found in tables_in(statement.tree) if statement.tree else ():
        place = (found.catalog or table.catalog, found.db or db.default_schema, found.name)
        if [part.lower() for part in place] == [part.lower() for part in (table.catalog, table.schema, table.name)]:
            start, end = found.parts[0].meta.get("start"), found.parts[-1].meta.get("end")
            if start is None or end is None:
                return None
            alias = "" if found.alias else f" AS {db.dialect.name(table.name)}"
            edits[Token("name", "", start, end + 1)] = stand_in + alias
    # A column that is written with its table's schema would no longer be found.
    words = [token.unquoted.lower() for token in statement.tokens]
    qualifier = [table.schema.lower(), ".", table.name.lower(), "."]
    if not edits or any(words[at : at + 4] == qualifier for at in range(len(words))):
        return None
    return Statement(edited(statement.text, edits), statement.platform)
