"""The pipeline as each run read it, kept once for each content. A past run's graph comes from here."""

import hashlib
import json
import zlib
from functools import lru_cache

from ursid.project.pipeline import Pipeline
from ursid.runs import RunSpec
from ursid_coordinator.store.database import Database
from ursid_coordinator.store.schema import definitions
from ursid_coordinator.store.stored_runs import StoredRun
from ursid_coordinator.store.transactions import Transaction


def keep_definition(db: Transaction, run: RunSpec) -> str:
    """Returns its digest."""
    text = run.model_dump_json(include={"pipeline", "full_refresh_restricted", "commit_hash"}).encode()
    digest = hashlib.sha256(text).hexdigest()[:32]
    if not db.value("SELECT 1 FROM ursid_definitions WHERE digest = :digest", digest=digest):
        db.upsert(definitions, {"digest": digest, "spec": zlib.compress(text, 1)})
    return digest


def spec_of(database: Database, run: StoredRun) -> RunSpec | None:
    """None until a coordinator has read its pipeline."""
    if not run.definition:
        return None
    own = {"id": run.id, "epoch": run.epoch, "request": run.request, "schema_prefix": run.schema_prefix}
    return RunSpec.model_validate(_definition(database, run.definition) | own)


def pipeline_of(database: Database, digest: str) -> Pipeline:
    return Pipeline.model_validate(_definition(database, digest)["pipeline"])


@lru_cache(8)
def _definition(database: Database, digest: str) -> dict[str, object]:
    with database.transaction() as db:
        stored = db.value("SELECT spec FROM ursid_definitions WHERE digest = :digest", digest=digest)
    data = json.loads(zlib.decompress(stored))
    return {**data, "pipeline": Pipeline.model_validate(data["pipeline"])}
