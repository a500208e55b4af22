"""One look by a sensor. The waiting between looks is the coordinator's."""

import re

from ursid.errors import ProjectError
from ursid.messages import NotReady, Succeeded
from ursid.names import TableName
from ursid.project.asset import Kind
from ursid.storage import s3_client, s3_errors
from ursid_worker.job import Job
from ursid_worker.steps.reading import select_from
from ursid_worker.warehouses import QueryError
from ursid_worker.writing.prefixes import enter_prefix, readable


def run(job: Job) -> Succeeded | NotReady:
    look = {Kind.TABLE_SENSOR: _table, Kind.QUERY_SENSOR: _query, Kind.KEY_SENSOR: _key}[job.asset.kind]
    is_there, awaited = look(job)
    return Succeeded(job.attempt.id) if is_there else NotReady(job.attempt.id, awaited)


def _table(job: Job) -> tuple[bool, str]:
    table = TableName.parse(job.scope.parameter("table", str))
    with job.warehouse() as db:
        return db.describe(readable(table, db)) is not None, f"the table {table}"


def _query(job: Job) -> tuple[bool, str]:
    with job.warehouse() as db:
        enter_prefix(db)
        try:
            rows = select_from(db, job.scope.parameter("query", str), "*", limit=2)
        except QueryError as error:
            raise ProjectError([job.asset.problem(("parameters", "query"), str(error))]) from None
    return rows not in ([], [(None,)], [(0,)]), "its query to say yes"


def _key(job: Job) -> tuple[bool, str]:
    fields = job.environment.connection(job.scope.connection).fields
    bucket, key = job.scope.parameter("bucket_name", str), job.scope.parameter("bucket_key", str)
    place = f"s3://{bucket}/{key}"
    with s3_errors(place, f"Check the connection `{job.scope.connection}`."):
        client = s3_client(
            fields.get("endpoint_url"),
            fields.get("access_key") or fields.get("access_key_id"),
            fields.get("secret_key") or fields.get("secret_access_key"),
            region_name=fields.get("region"),
            aws_session_token=fields.get("session_token"),
        )
        pattern = key_pattern(key)
        for page in client.get_paginator("list_objects_v2").paginate(Bucket=bucket, Prefix=re.split(r"[*{]", key)[0]):
            job.lease.check()
            if any(pattern.fullmatch(each["Key"]) for each in page.get("Contents", [])):
                return True, place
    return False, place


def key_pattern(glob: str) -> re.Pattern[str]:
    """`*` stays within one folder, `**` does not, and `{a,b}` is either."""

    def translate(text: str) -> str:
        return re.escape(text).replace(r"\*\*/", "(?:.*/)?").replace(r"\*\*", ".*").replace(r"\*", "[^/]*")

    pieces = re.split(r"\{([^{}]*)\}", glob)
    return re.compile(
        "".join(
            f"(?:{'|'.join(translate(choice.strip()) for choice in piece.split(','))})"
            if index % 2
            else translate(piece)
            for index, piece in enumerate(pieces)
        )
    )
