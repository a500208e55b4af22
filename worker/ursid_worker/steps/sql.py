"""A SQL asset: a table, a view, or a script."""

from contextlib import suppress
from dataclasses import replace

from ursid.errors import ProjectError, TransientError, UrsidError
from ursid.messages import StagedTable, Succeeded
from ursid.names import TableName
from ursid_worker.changes import Declare, ReplaceView
from ursid_worker.context import StepContext
from ursid_worker.steps.discarding import discarding_on_failure
from ursid_worker.steps.hidden_reads import refuse_reads_of_the_downstream
from ursid_worker.user_sql.choosing import user_sql
from ursid_worker.user_sql.plain import UserSql
from ursid_worker.warehouses.access import Fence
from ursid_worker.warehouses.errors import QueryError
from ursid_worker.writing import ahead
from ursid_worker.writing.preparing import prepare_rows
from ursid_worker.writing.publishing import publish
from ursid_worker.writing.queries import direct_change
from ursid_worker.writing.write import Prepared


def run(context: StepContext) -> Succeeded:
    with context.warehouse() as db, discarding_on_failure(context):
        sql = user_sql(context.asset_run, db)
        context = replace(context, asset_run=sql.asset_run)
        try:
            refuse_reads_of_the_downstream(sql)
            if context.asset.is_materialized:
                return publish(context, sql, lambda table: _prepare(context, sql, table))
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
            staged = None if rows is None else StagedTable(place.name, rows, context.began)
            return Succeeded(context.attempt.id, rows, staged)
    context.lease.check()
    return Succeeded(context.attempt.id)


def _prepare(context: StepContext, sql: UserSql, table: TableName) -> Prepared:
    db, asset_run, staged = sql.db, context.asset_run, context.attempt.staged

    def query() -> str:
        selected = ahead.intact(db, table, staged)
        return f"SELECT * FROM {selected}" if selected else sql.text(asset_run.body.query.text)

    change = direct_change(asset_run, db.dialect, db.dialect.table(table), query)
    if isinstance(change, Declare):
        change = Declare(sql.text(change.statement))
    elif isinstance(change, ReplaceView) and asset_run.restricted and (old := db.describe(table)) and not old.is_view:
        cause = f"{table} is a table, and `full_refresh_restricted` keeps it from being dropped for a view."
        raise UrsidError(cause, "Drop it yourself, or lift the restriction.")
    prepared = (
        Prepared(change) if change else prepare_rows(context, sql, table, db.stage_query(query()), db.describe(table))
    )
    return replace(prepared, spent=replace(table, name=staged.name)) if isinstance(staged, StagedTable) else prepared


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
    if wanted := error.offending_line.strip().removesuffix(";"):
        for text in (context.asset.origin.sql, context.asset_run.sql):
            lines = [line.strip() for line in text.split("\n")]
            for fits in (wanted.__eq__, lambda line: wanted in line):
                if number := next((number for number, line in enumerate(lines, 1) if fits(line)), None):
                    return number
    return None
