"""A Python asset or a seed. Its rows, if it has any, end as one staged Arrow file."""

import uuid
from pathlib import Path
from tempfile import TemporaryDirectory

from ursid.messages import Staged, Succeeded
from ursid.project.asset import Kind
from ursid.runs import storage_folder
from ursid_worker.job import Job
from ursid_worker.python.running import run_python


def run(job: Job) -> Succeeded:
    with TemporaryDirectory(prefix="ursid-") as name:
        scratch = Path(name)
        (parts := scratch / "parts").mkdir()
        if job.asset.kind is Kind.PYTHON:
            run_python(job, scratch, parts)
        staged = _stage(job, scratch, parts) if job.asset.is_staged else None
    return Succeeded(job.attempt.id, staged.rows if staged else None, staged)


def _stage(job: Job, scratch: Path, parts: Path) -> Staged | None:
    # A script's step never pays for importing Arrow.
    from ursid_worker.staging.combining import combine
    from ursid_worker.staging.seeds import read_seed

    origin = job.asset.origin.code_file
    if job.asset.kind is Kind.SEED:
        with job.lease.time_limit(job.asset.timeout):
            origin = read_seed(job, scratch, parts)
    if not any(parts.iterdir()):
        job.output.warn("There is nothing to load, so the table stays as it is.")
        return None
    rows = combine(job, parts, file := scratch / "staged.arrow", origin)
    key = f"{storage_folder(job.attempt.run, job.attempt.epoch)}/{uuid.uuid4().hex}.arrow"
    staged = Staged(key, file.stat().st_size, rows)
    job.site.storage.put(key, file)
    return staged
