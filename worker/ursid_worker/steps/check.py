"""One quality check."""

from decimal import Decimal, InvalidOperation
from typing import Any

from ursid.errors import ProjectError, TransientError, UrsidError, did_you_mean, listing
from ursid.messages import Succeeded
from ursid.names import TableName, match_column
from ursid.project.asset import Check, Column, CustomCheck
from ursid.project.checks import checks_of
from ursid.project.definition import as_list
from ursid_worker.context import StepContext
from ursid_worker.datatypes import NUMBERS, TEXT, DataType
from ursid_worker.relations import Relation
from ursid_worker.steps.reading import select_from
from ursid_worker.warehouses.dialect import Dialect
from ursid_worker.writing.user_sql import UserSql, user_sql

_SIGNS = {
    "positive": ("<= 0", "not positive"),
    "negative": (">= 0", "not negative"),
    "non_negative": ("< 0", "negative"),
}


def run(context: StepContext) -> Succeeded:
    label = context.attempt.step.check
    placed = checks_of(context.asset)[label]
    with context.warehouse() as db:
        sql = user_sql(context.asset_run, db)
        try:
            if isinstance(placed.check, CustomCheck):
                fault = _custom_check(
                    sql, placed.check, sql.asset_run.render(placed.check.query, *placed.path, "query")
                )
            else:
                assert placed.column
                fault = _column_check(context, sql, placed.column, placed.check)
        except TransientError:
            raise
        except UrsidError as error:
            fault = f"it could not be run: {error}".rstrip(".")
    if fault:
        raise ProjectError([context.asset.problem(placed.path, f"The check `{label}` failed: {fault}.")])
    return Succeeded(context.attempt.id)


def _custom_check(sql: UserSql, check: CustomCheck, query: str) -> str | None:
    if check.count is not None:
        ((count,),) = select_from(sql, query, "count(*)")
        return None if count == check.count else f"its query returned {_rows(count)}, not {check.count:,}"
    rows, wanted = select_from(sql, query, "*", limit=2), 0 if check.value is None else check.value
    if len(rows) != 1 or len(rows[0]) != 1:
        shape = "no rows" if not rows else "several rows" if len(rows) > 1 else "several columns"
        return f"its query must return one value, and returned {shape}. To count rows instead, give `count`"
    got = rows[0][0]
    return (
        None if _comparable(got) == _comparable(wanted) else f"its query returned {_shown(got)}, not {_shown(wanted)}"
    )


def _comparable(value: object) -> object:
    try:
        return Decimal(int(value) if isinstance(value, bool) else str(value))
    except InvalidOperation:
        return str(value)


def _shown(value: object) -> str:
    return "NULL" if value is None else str(value).lower() if isinstance(value, bool) else str(value)


def _rows(count: int) -> str:
    return f"{count:,} row{'' if count == 1 else 's'}"


def _column_check(context: StepContext, sql: UserSql, column: Column, check: Check) -> str | None:
    db, table = sql.db, sql.readable(TableName.parse(context.asset.name))
    relation = db.describe(table)
    if not relation and context.asset.is_staged and "main" in context.asset_run.run.request.parts:
        context.output.say(f"{context.attempt.step.check} has nothing to check: no rows have been loaded yet.")
        return None
    relation, name = _find_column(table, relation, column.name)
    value = f"checked.{db.dialect.name(name)}"
    if check.name == "unique":
        ((count,),) = db.rows(f"SELECT count({value}) - count(DISTINCT {value}) FROM {relation.sql} AS checked")
        return f"{_rows(count)} with a value that another row already has" if count else None
    if check.name == "relationships":
        broken, meaning = _orphaned(sql, column, value)
    else:
        broken, meaning = _breach(db.dialect, check, value, relation.columns[name])
    sample = db.dialect.cast(value, relation.columns[name], TEXT)
    ((count, example),) = db.rows(f"SELECT count(*), min({sample}) FROM {relation.sql} AS checked WHERE {broken}")
    such_as = "" if example is None else f", such as `{example[:80]}`"
    return f"{_rows(count)} where it is {meaning}{such_as}" if count else None


def _find_column(table: TableName, relation: Relation | None, declared: str) -> tuple[Relation, str]:
    if not relation:
        raise UrsidError(f"there is no table {table}")
    if not (name := match_column(declared, relation.columns)):
        hint = did_you_mean(declared, relation.columns, f"It has {listing(relation.columns)}.")
        raise UrsidError(f"{table} has no column `{declared}`. {hint}")
    return relation, name


def _orphaned(sql: UserSql, column: Column, value: str) -> tuple[str, str]:
    assert column.foreign_key
    db, table = sql.db, sql.readable(TableName.parse(column.foreign_key.table))
    parent, name = _find_column(table, db.describe(table), column.foreign_key.column)
    found = f"SELECT 1 FROM {parent.sql} AS parent WHERE parent.{db.dialect.name(name)} = {value}"
    return f"{value} IS NOT NULL AND NOT EXISTS ({found})", f"missing from {column.foreign_key.table}.{name}"


def _breach(dialect: Dialect, check: Check, value: str, kind: DataType) -> tuple[str, str]:
    """The condition that a bad row meets, and the same in words."""

    def is_number(given: Any) -> bool:
        number = _comparable(given)
        return kind.family in NUMBERS and isinstance(number, Decimal) and number.is_finite()

    def literal(given: Any) -> str:
        return str(_comparable(given)) if is_number(given) else dialect.text(_shown(given))

    as_text = dialect.cast(value, kind, TEXT)
    match check.name:
        case "not_null":
            return f"{value} IS NULL", "NULL"
        case "min":
            return f"{value} < {literal(check.value)}", f"below {check.value}"
        case "max":
            return f"{value} > {literal(check.value)}", f"above {check.value}"
        case "pattern":
            return f"NOT ({dialect.matches(as_text, str(check.value))})", f"unlike {check.value}"
        case "accepted_values":
            accepted = as_list(check.value)
            if all(map(is_number, accepted)):
                return f"{value} NOT IN ({', '.join(map(literal, accepted))})", "not an accepted value"
            return (
                f"{as_text} NOT IN ({', '.join(dialect.text(_shown(each)) for each in accepted)})",
                "not an accepted value",
            )
    comparison, meaning = _SIGNS[check.name]
    return f"{value} {comparison}", meaning
