"""The table that `BRUIN_THIS` names under a `schema_prefix`, for code that writes it itself."""

from contextlib import suppress
from dataclasses import replace

from ursid.config import Connection
from ursid.errors import UrsidError
from ursid.platforms import BY_CONNECTION_TYPE
from ursid.project.python_code import PythonCode
from ursid_worker.job import Job
from ursid_worker.warehouses import open_warehouse


def with_own_table(job: Job, code: PythonCode) -> Job:
    """Makes the table's schema. In the job that comes back, a name without one has the warehouse's default."""
    if not job.scope.run.schema_prefix or not _may_use_its_name(code) or not (connection := _warehouse_of(job)):
        return job
    job = replace(job, scope=replace(job.scope, default_schema=BY_CONNECTION_TYPE[connection.type].default_schema))
    if connection.type == "duckdb" and job.site.on_cluster and connection.name not in job.attempt.duckdb_ids:
        return job
    # The code may never touch that warehouse, and its name is prefixed in any case.
    with suppress(UrsidError), open_warehouse(connection, job.access) as db:
        job = replace(job, scope=replace(job.scope, default_schema=db.default_schema))
        db.ensure_schema(db.locate(job.scope.table))
    return job


def _may_use_its_name(code: PythonCode) -> bool:
    return code.mentions("BRUIN_THIS", "BRUIN_ASSET") or code.imports_any("bruin", "renart")


def _warehouse_of(job: Job) -> Connection | None:
    """The only one among those that it is handed, or else the pipeline's defaults, or else the environment's."""
    scope, known = job.scope, job.environment.connections
    defaults = scope.run.pipeline.settings.default_connections.values()
    for names in ([scope.connection], scope.injected.values(), defaults, known):
        if found := {name for name in names if name in known and known[name].type in BY_CONNECTION_TYPE}:
            return known[found.pop()] if len(found) == 1 else None
    return None
