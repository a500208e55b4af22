"""A Python asset, a seed or an ingestr source. Its rows, if it has any, end as one staged Arrow file."""

import errno
import uuid
from pathlib import Path
from tempfile import TemporaryDirectory

from ursid.errors import UrsidError
from ursid.messages import Staged, Succeeded
from ursid.project.asset import Kind
from ursid.runs import storage_folder
from ursid_worker.job import Job
from ursid_worker.python.running import DISK_REMEDY, run_python
from ursid_worker.steps.sql import select_ahead


def run(job: Job) -> Succeeded:
    if job.asset.kind is Kind.SQL:
        return select_ahead(job)
    try:
        with TemporaryDirectory(prefix="ursid-") as scratch:
            if (rows := extract(job, file := Path(scratch, "staged.arrow"))) is None:
                return Succeeded(job.attempt.id)
            key = f"{storage_folder(job.attempt.run, job.attempt.epoch)}/{uuid.uuid4().hex}.arrow"
            staged = Staged(key, file.stat().st_size, rows)
            job.lease.check()
            job.site.storage.put(key, file)
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EFBIG, errno.EDQUOT):
            raise
        raise UrsidError(f"The rows cannot be staged: {error}", DISK_REMEDY, job.asset.origin.file) from None
    return Succeeded(job.attempt.id, rows, staged)


def extract(job: Job, file: Path) -> int | None:
    """Writes the asset's rows to the file and counts them; None if it returned None. Its folder is scratch space."""
    (parts := file.with_name("parts")).mkdir()
    if job.asset.kind is Kind.PYTHON:
        run_python(job, file.parent, parts)
    else:
        _read_source(job, file.parent, parts)
    if not job.asset.is_staged:
        return None
    if not any(parts.iterdir()):
        job.output.warn("materialize() returned None. There is nothing to load, so the table stays as it is.")
        return None
    # A script's step never pays for importing Arrow.
    from ursid_worker.staging.combining import combine

    return combine(job, parts, file, job.asset.origin.code_file, job.scope.enforced_columns)


def _read_source(job: Job, scratch: Path, parts: Path) -> None:
    from ursid_worker.child.frames import write_parts
    from ursid_worker.sources.ingestr import read_source
    from ursid_worker.sources.seeds import read_seed

    with job.lease.time_limit(job.asset.timeout):
        write_parts((read_seed if job.asset.kind is Kind.SEED else read_source)(job, scratch), str(parts))
