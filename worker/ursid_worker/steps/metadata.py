"""`--push-metadata`: descriptions become comments on the table and its columns."""

from ursid.messages import Succeeded
from ursid.names import match_column
from ursid_worker.job import Job
from ursid_worker.writing.user_sql import user_sql


def run(job: Job) -> Succeeded:
    with job.warehouse() as db, db.transaction(table := user_sql(job.scope, db, reading=True).target):
        if relation := db.describe(table):
            named = ((match_column(column.name, relation.columns), column.description) for column in job.asset.columns)
            db.comment(relation, job.asset.description.strip(), {name: text.strip() for name, text in named if name})
        else:
            job.output.warn(f"There is no table {table} to put the descriptions on.")
    return Succeeded(job.attempt.id)
