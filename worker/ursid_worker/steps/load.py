"""From a staged Arrow file to the asset's table."""

from collections import defaultdict
from contextlib import ExitStack, suppress
from pathlib import Path

from ursid.errors import UrsidError, listing
from ursid.messages import Staged, Succeeded
from ursid.names import TableName, snake_case
from ursid_worker.job import Job
from ursid_worker.staging.arrow_file import ArrowFile
from ursid_worker.warehouses import Relation, Warehouse
from ursid_worker.writing.commit import commit_once
from ursid_worker.writing.tables import ROW_NUMBER, write_rows


def run(job: Job) -> Succeeded:
    if not (staged := job.attempt.staged):
        return Succeeded(job.attempt.id)
    with ExitStack() as stack:
        fetched: Path | UrsidError
        try:
            fetched = stack.enter_context(job.site.storage.fetched(staged.key))
        except UrsidError as error:
            # An earlier attempt that committed has removed the file, and then its receipt is all that is needed.
            fetched = error
        db = stack.enter_context(job.warehouse())
        rows = commit_once(job, db, lambda table: _load(job, db, table, staged, fetched))
    _discard(job, staged)
    return Succeeded(job.attempt.id, rows)


def _discard(job: Job, staged: Staged) -> None:
    # Whatever cannot be removed now goes with the run's folder.
    with suppress(UrsidError, OSError):
        job.site.storage.delete(staged.key)


def _load(job: Job, db: Warehouse, table: TableName, staged: Staged, fetched: Path | UrsidError) -> int | None:
    if isinstance(fetched, UrsidError):
        raise fetched
    if (size := fetched.stat().st_size) != staged.size:
        _discard(job, staged)
        cause = f"The staged file {staged.key} has {size:,} bytes where {staged.size:,} were written."
        raise UrsidError(cause, "The table is unchanged. Check the storage; --continue extracts the rows again.")
    file, old = ArrowFile(fetched), db.describe(table)
    counter = ROW_NUMBER if job.asset.materialization.strategy.matches_keys else ""
    file = file.renamed(column_names(job, file.schema.names, old), counter)
    return write_rows(job, db, table, db.stage_arrow(file), old)


def column_names(job: Job, given: list[str], old: Relation | None) -> list[str]:
    existing = old.columns if old else {}
    is_direct = job.scope.parameters.get("schema_naming") == "direct"
    names = [name if is_direct or name in existing else snake_case(name) for name in given]
    sources = defaultdict(list)
    for original, name in zip(given, names, strict=True):
        sources[name.lower()].append(original)
    for name, originals in sources.items():
        if len(originals) > 1:
            cause = f"The columns {listing(originals)} would all be called `{name}`."
            raise UrsidError(cause, "Rename one of them.", job.asset.origin.file)
    return names
