"""Which DuckDB file each of a pipeline's connections has led to on a cluster."""

from dataclasses import asdict, dataclass

from sqlalchemy import delete, select

from ursid.runs import RunSpec
from ursid_coordinator.store.database import Database
from ursid_coordinator.store.schema import duckdb_files


@dataclass(frozen=True)
class KnownFile:
    file_id: str
    location: str


class KnownFiles:
    def __init__(self, database: Database, run: RunSpec) -> None:
        self._database, self._owner = database, {"pipeline": run.pipeline.name, "environment": run.request.environment}

    def read(self) -> dict[str, KnownFile]:
        with self._database.transaction() as db:
            rows = db.execute(select(duckdb_files).filter_by(**self._owner))
            return {row.connection: KnownFile(row.file_id, row.location) for row in rows}

    def remember(self, connection: str, file: KnownFile) -> None:
        with self._database.transaction() as db:
            db.execute(self._database.upsert(duckdb_files), {**self._owner, "connection": connection, **asdict(file)})

    def forget(self) -> None:
        with self._database.transaction() as db:
            db.execute(delete(duckdb_files).filter_by(**self._owner))
