"""One look by a sensor. The waiting between looks is the coordinator's."""

from ursid.errors import ProjectError
from ursid.messages import NotReady, Succeeded
from ursid.names import TableName
from ursid.project.asset import Kind
from ursid.s3 import KeyState
from ursid_worker.job import Job
from ursid_worker.sources.file_stores import S3Files, is_exact
from ursid_worker.steps.reading import select_from
from ursid_worker.warehouses import QueryError
from ursid_worker.writing.user_sql import user_sql


def run(job: Job) -> Succeeded | NotReady:
    look = {Kind.TABLE_SENSOR: _table, Kind.QUERY_SENSOR: _query, Kind.KEY_SENSOR: _key}[job.asset.kind]
    is_there, awaited = look(job)
    return Succeeded(job.attempt.id) if is_there else NotReady(job.attempt.id, awaited)


def _table(job: Job) -> tuple[bool, str]:
    table = TableName.parse(job.scope.parameter("table", str))
    with job.warehouse() as db:
        readable = user_sql(job.scope, db, reading=True).readable(table)
        return db.describe(readable) is not None, f"the table {table}"


def _query(job: Job) -> tuple[bool, str]:
    with job.warehouse() as db:
        sql = user_sql(job.scope, db)
        try:
            rows = select_from(sql, sql.scope.parameter("query", str), "*", limit=2)
        except QueryError as error:
            raise ProjectError([job.asset.problem(("parameters", "query"), str(error))]) from None
    return rows not in ([], [(None,)], [(0,)]), "its query to say yes"


def _key(job: Job) -> tuple[bool, str]:
    bucket, key = job.scope.parameter("bucket_name", str), job.scope.parameter("bucket_key", str)
    files, awaited = S3Files(job.environment.connection(job.scope.connection), bucket), f"s3://{bucket}/{key}"
    if not is_exact(key):
        return next(files.matching(key, job.lease), None) is not None, awaited
    if (state := job.lease.unless_cancelled(lambda: files.state_of(key))) is KeyState.DENIED:
        return False, f"{awaited}, which is missing or may not be read"
    return state is KeyState.PRESENT, awaited
