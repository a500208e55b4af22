"""`--push-metadata`: descriptions become comments on the table and its columns."""

from ursid.messages import Succeeded
from ursid.names import match_column
from ursid_worker.job import Job
from ursid_worker.writing.commit import target_of


def run(job: Job) -> Succeeded:
    with job.warehouse() as db:
        table, dialect = target_of(job, db), db.dialect
        with db.transaction(table):
            if not (relation := db.describe(table)):
                job.output.warn(f"There is no table {table} to put the descriptions on.")
                return Succeeded(job.attempt.id)
            comments = {f"{'VIEW' if relation.is_view else 'TABLE'} {relation.sql}": job.asset.description}
            for column in job.asset.columns:
                if name := match_column(column.name, relation.columns):
                    comments[f"COLUMN {relation.sql}.{dialect.name(name)}"] = column.description
            for subject, description in comments.items():
                if description:
                    db.execute(f"COMMENT ON {subject} IS {dialect.text(description.strip())}")
    return Succeeded(job.attempt.id)
