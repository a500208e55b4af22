"""A SQL asset: a table, a view, or a script."""

from contextlib import suppress
from dataclasses import replace

from ursid.errors import ProjectError, TransientError, UrsidError
from ursid.messages import StagedTable, Succeeded
from ursid.names import TableName
from ursid.project.asset import Strategy
from ursid_worker.context import StepContext
from ursid_worker.warehouses.access import Fence
from ursid_worker.warehouses.errors import QueryError
from ursid_worker.writing import ahead
from ursid_worker.writing.commit import commit_once, run_statements
from ursid_worker.writing.ddl import create_table
from ursid_worker.writing.tables import layout_of, write_rows
from ursid_worker.writing.user_sql import UserSql, user_sql


def run(context: StepContext) -> Succeeded:
    with context.warehouse() as db:
        sql = user_sql(context.asset_run, db)
        context = replace(context, asset_run=sql.asset_run)
        try:
            if context.asset.is_materialized:
                rows = commit_once(context, sql, lambda table: _materialize(context, sql, table))
                return Succeeded(context.attempt.id, rows)
            _run_script(context, sql)
        except QueryError as error:
            raise UrsidError(str(error), "", context.asset.origin.code_file, _line_of(error, context)) from None
    return Succeeded(context.attempt.id)


def select_ahead(context: StepContext) -> Succeeded:
    """Where this stages nothing, the commit runs the SELECT, and reports what is wrong with it."""
    with context.warehouse() as db, suppress(QueryError, ProjectError):
        body = (sql := user_sql(context.asset_run, db)).asset_run.body
        if not (body.before or body.after):
            db.ensure_schema(table := sql.target)
            with db.transaction(place := ahead.place_beside(table, context), Fence(context.attempt.fence)):
                with sql.guarded():
                    rows = db.select_ahead(place, sql.text(body.query.text), table)
                context.lease.confirm()
            return Succeeded(context.attempt.id, rows, None if rows is None else StagedTable(place.name, rows))
    context.lease.check()
    return Succeeded(context.attempt.id)


def _materialize(context: StepContext, sql: UserSql, table: TableName) -> int | None:
    db, how = sql.db, context.asset.materialization
    if how.type == "table" and how.strategy is Strategy.DDL:
        db.execute(sql.text(create_table(context.asset_run, db.dialect.table(table), db.dialect)))
        sql.note_built()
        return None
    body, rows = context.asset_run.body, None
    run_statements(sql, body.before)
    selected = ahead.intact(db, table, context.attempt.staged)
    query = f"SELECT * FROM {selected}" if selected else sql.text(body.query.text)
    if how.type == "view":
        if context.asset_run.restricted and (old := db.describe(table)) and not old.is_view:
            cause = f"{table} is a table, and `full_refresh_restricted` keeps it from being dropped for a view."
            raise UrsidError(cause, "Drop it yourself, or lift the restriction.")
        db.replace_view(table, query)
    elif how.strategy is Strategy.CREATE_REPLACE:
        rows = db.replace_table(table, query, layout_of(context.asset_run))
    else:
        rows = write_rows(context, db, table, db.stage_query(query), db.describe(table))
    if isinstance(context.attempt.staged, StagedTable):
        ahead.drop(db, replace(table, name=context.attempt.staged.name))
    sql.note_built()
    run_statements(sql, body.after)
    return rows


def _run_script(context: StepContext, sql: UserSql) -> None:
    db, name = sql.db, context.asset.name
    # A script that creates the table it is named for can count on the schema, as a materialized asset can.
    if name.count(".") == 1 and name.lower() in context.asset_run.sql.lower().replace('"', "").replace("`", ""):
        db.ensure_schema(sql.target)
    texts = (*context.asset_run.hook_texts("pre"), context.asset_run.sql, *context.asset_run.hook_texts("post"))
    try:
        sql.run_script([text for text in texts if db.dialect.statements(text)])
    except TransientError as error:
        # Part of it may have taken effect, so only the asset's own `retries` may repeat it.
        raise UrsidError(str(error), "Its outcome is unknown.", context.asset.origin.code_file) from None


def _line_of(error: QueryError, context: StepContext) -> int | None:
    """Where the line that the warehouse objects to stands in the asset's file."""
    if wanted := error.offending_line.strip():
        for text in (context.asset.origin.sql, context.asset_run.sql):
            lines = [line.strip() for line in text.split("\n")]
            for fits in (wanted.__eq__, lambda line: wanted in line):
                if number := next((number for number, line in enumerate(lines, 1) if fits(line)), None):
                    return number
    return None
