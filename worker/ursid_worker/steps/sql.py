"""A SQL asset: a table, a view, or a script."""

from contextlib import suppress
from dataclasses import replace

from ursid.errors import ProjectError, TransientError, UrsidError
from ursid.messages import Staged, Succeeded
from ursid.names import TableName
from ursid.project.asset import Strategy
from ursid_worker.job import Job
from ursid_worker.warehouses import Fence, QueryError
from ursid_worker.writing import ahead
from ursid_worker.writing.commit import commit_once, run_statements
from ursid_worker.writing.ddl import create_table
from ursid_worker.writing.tables import layout_of, write_rows
from ursid_worker.writing.user_sql import UserSql, user_sql


def run(job: Job) -> Succeeded:
    with job.warehouse() as db:
        sql = user_sql(job.scope, db)
        job = replace(job, scope=sql.scope)
        try:
            if job.asset.is_materialized:
                rows = commit_once(job, sql, lambda table: _materialize(job, sql, table))
                return Succeeded(job.attempt.id, rows)
            _run_script(job, sql)
        except QueryError as error:
            raise UrsidError(str(error), "", job.asset.origin.code_file, _line_of(error, job)) from None
    return Succeeded(job.attempt.id)


def select_ahead(job: Job) -> Succeeded:
    """Where this stages nothing, the commit runs the SELECT, and reports what is wrong with it."""
    with job.warehouse() as db, suppress(QueryError, ProjectError):
        body = (sql := user_sql(job.scope, db)).scope.body
        if not (body.before or body.after):
            db.ensure_schema(table := sql.target)
            with db.transaction(place := ahead.place_beside(table, job), Fence(job.attempt.fence)):
                with sql.guarded():
                    rows = db.select_ahead(place, sql.text(body.query.text), table)
                job.lease.confirm()
            return Succeeded(job.attempt.id, rows, None if rows is None else Staged(place.name, 0, rows))
    job.lease.check()
    return Succeeded(job.attempt.id)


def _materialize(job: Job, sql: UserSql, table: TableName) -> int | None:
    db, how = sql.db, job.asset.materialization
    if how.type == "table" and how.strategy is Strategy.DDL:
        db.execute(sql.text(create_table(job.scope, db.dialect.table(table), db.dialect)))
        sql.note_built()
        return None
    body, rows = job.scope.body, None
    run_statements(sql, body.before)
    selected = ahead.intact(db, table, job.attempt.staged)
    query = f"SELECT * FROM {selected}" if selected else sql.text(body.query.text)
    if how.type == "view":
        if job.scope.restricted and (old := db.describe(table)) and not old.is_view:
            cause = f"{table} is a table, and `full_refresh_restricted` keeps it from being dropped for a view."
            raise UrsidError(cause, "Drop it yourself, or lift the restriction.")
        db.replace_view(table, query)
    elif how.strategy is Strategy.CREATE_REPLACE:
        rows = db.replace_table(table, query, layout_of(job.scope))
    else:
        rows = write_rows(job, db, table, db.stage_query(query), db.describe(table))
    if job.attempt.staged:
        ahead.drop(db, replace(table, name=job.attempt.staged.key))
    sql.note_built()
    run_statements(sql, body.after)
    return rows


def _run_script(job: Job, sql: UserSql) -> None:
    db, name = sql.db, job.asset.name
    # A script that creates the table it is named for can count on the schema, as a materialized asset can.
    if name.count(".") == 1 and name.lower() in job.scope.sql.lower().replace('"', "").replace("`", ""):
        db.ensure_schema(sql.target)
    texts = (*job.scope.hook_texts("pre"), job.scope.sql, *job.scope.hook_texts("post"))
    try:
        sql.run_script([text for text in texts if db.dialect.statements(text)])
    except TransientError as error:
        # Part of it may have taken effect, so only the asset's own `retries` may repeat it.
        raise UrsidError(str(error), "Its outcome is unknown.", job.asset.origin.code_file) from None


def _line_of(error: QueryError, job: Job) -> int | None:
    """Where the line that the warehouse objects to stands in the asset's file."""
    if wanted := error.offending_line.strip():
        for text in (job.asset.origin.sql, job.scope.sql):
            lines = [line.strip() for line in text.split("\n")]
            for fits in (wanted.__eq__, lambda line: wanted in line):
                if number := next((number for number, line in enumerate(lines, 1) if fits(line)), None):
                    return number
    return None
