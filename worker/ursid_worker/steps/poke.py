"""One look by a sensor. The waiting between looks is the coordinator's."""

from ursid.errors import ProjectError
from ursid.messages import NotReady, Succeeded
from ursid.names import TableName
from ursid.project.asset import Kind
from ursid.s3 import KeyState
from ursid_worker.checks.custom import selecting_from
from ursid_worker.context import StepContext
from ursid_worker.sources.file_stores import S3Files, is_exact
from ursid_worker.user_sql.choosing import user_sql
from ursid_worker.warehouses.errors import QueryError


def run(context: StepContext) -> Succeeded | NotReady:
    look = {Kind.TABLE_SENSOR: _table, Kind.QUERY_SENSOR: _query, Kind.KEY_SENSOR: _key}[context.asset.kind]
    is_there, awaited = look(context)
    return Succeeded(context.attempt.id) if is_there else NotReady(context.attempt.id, awaited)


def _table(context: StepContext) -> tuple[bool, str]:
    table = TableName.parse(context.asset_run.parameter("table", str))
    with context.warehouse() as db:
        readable = user_sql(context.asset_run, db, reading=True).readable(table)
        return db.describe(readable) is not None, f"the table {table}"


def _query(context: StepContext) -> tuple[bool, str]:
    with context.warehouse() as db:
        sql = user_sql(context.asset_run, db)
        try:
            query = db.dialect.statements(sql.asset_run.parameter("query", str))
            rows = sql.query(selecting_from(query, "*", limit=2)).rows
        except QueryError as error:
            raise ProjectError([context.asset.problem(("parameters", "query"), str(error))]) from None
    return rows not in ([], [(None,)], [(0,)]), "its query to say yes"


def _key(context: StepContext) -> tuple[bool, str]:
    bucket, key = context.asset_run.parameter("bucket_name", str), context.asset_run.parameter("bucket_key", str)
    files, awaited = (
        S3Files(context.environment.connection(context.asset_run.connection), bucket),
        f"s3://{bucket}/{key}",
    )
    if not is_exact(key):
        return next(files.matching(key, context.lease), None) is not None, awaited
    if (state := context.lease.unless_cancelled(lambda: files.state_of(key))) is KeyState.DENIED:
        return False, f"{awaited}, which is missing or may not be read"
    return state is KeyState.PRESENT, awaited
