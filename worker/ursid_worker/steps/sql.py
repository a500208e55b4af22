"""A SQL asset: a table, a view, or a script."""

from contextlib import suppress
from dataclasses import replace

from ursid.errors import ProjectError, TransientError, UrsidError
from ursid.messages import Staged, Succeeded
from ursid.names import TableName
from ursid.project.asset import Strategy
from ursid_worker.job import Job
from ursid_worker.warehouses import Fence, QueryError, Warehouse
from ursid_worker.writing import ahead
from ursid_worker.writing.commit import commit_once, run_statements, target_of
from ursid_worker.writing.ddl import create_table
from ursid_worker.writing.prefixes import enter_prefix, with_prefix
from ursid_worker.writing.tables import layout_of, write_rows


def run(job: Job) -> Succeeded:
    with job.warehouse() as db:
        enter_prefix(db)
        try:
            if job.asset.is_materialized:
                return Succeeded(job.attempt.id, commit_once(job, db, lambda table: _materialize(job, db, table)))
            _run_script(job, db)
        except QueryError as error:
            raise UrsidError(str(error), "", job.asset.origin.code_file, _line_of(error, job)) from None
    return Succeeded(job.attempt.id)


def select_ahead(job: Job) -> Succeeded:
    """Where this stages nothing, the commit runs the SELECT, and reports what is wrong with it."""
    with job.warehouse() as db, suppress(QueryError, ProjectError):
        enter_prefix(db)
        if not (job.scope.body.before or job.scope.body.after):
            db.ensure_schema(table := target_of(job, db))
            with db.transaction(place := ahead.place_beside(table, job), Fence(job.attempt.fence)):
                rows = db.select_ahead(place, with_prefix(job.scope.body.query.text, db), table)
                job.lease.confirm()
            return Succeeded(job.attempt.id, rows, None if rows is None else Staged(place.name, 0, rows))
    job.lease.check()
    return Succeeded(job.attempt.id)


def _materialize(job: Job, db: Warehouse, table: TableName) -> int | None:
    how = job.asset.materialization
    if how.type == "table" and how.strategy is Strategy.DDL:
        db.execute(create_table(job.scope, db.dialect.table(table), db.dialect))
        return None
    body, rows = job.scope.body, None
    run_statements(db, body.before)
    selected = ahead.intact(db, table, job.attempt.staged)
    query = f"SELECT * FROM {selected}" if selected else with_prefix(body.query.text, db)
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
    run_statements(db, body.after)
    return rows


def _run_script(job: Job, db: Warehouse) -> None:
    name = job.asset.name
    # A script that creates the table it is named for can count on the schema, as a materialized asset can.
    if name.count(".") == 1 and name.lower() in job.scope.sql.lower().replace('"', "").replace("`", ""):
        db.ensure_schema(db.locate(job.scope.table))
    texts = (*job.scope.hook_texts("pre"), job.scope.sql, *job.scope.hook_texts("post"))
    texts = tuple(with_prefix(text, db) for text in texts if db.dialect.statements(text))
    try:
        db.run_script(texts)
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
