"""SQLMesh, with its state in the same Postgres. Only `run` is timed: the plan that deploys the models is not."""

from datetime import date, timedelta

import yaml
from rig import warehouses

from comparison.bench import SLOTS, Bench, Figures
from comparison.environments import Environment

ENVIRONMENT = Environment("sqlmesh", "sqlmesh==0.236.4 psycopg2-binary==2.9.13")


class SqlMesh:
    """The models are deployed up to the day before `first_day`."""

    def __init__(self, bench: Bench, db: warehouses.Postgres, first_day: date, models: dict[str, str]) -> None:
        self._bench = bench
        same = {key: db.connection[key] for key in ("host", "port", "password", "database")}
        connection = {"type": "postgres", "user": db.connection["username"], "concurrent_tasks": SLOTS, **same}
        config = {
            "gateways": {"default": {"connection": connection}},
            "model_defaults": {"dialect": "postgres", "start": str(first_day - timedelta(1))},
            "disable_anonymized_analytics": True,
        }
        bench.write("config.yaml", yaml.safe_dump(config))
        for name, text in models.items():
            bench.write(f"models/{name}.sql", text)
        self._sqlmesh("create_external_models")
        self._sqlmesh("plan", "--auto-apply", "--no-prompts", "--execution-time", first_day)

    def timed(self, last_day: date) -> Figures:
        return self._sqlmesh("run", "--end", last_day)

    def _sqlmesh(self, *arguments: object) -> Figures:
        # A home of its own, so that the user's gateways are not read.
        variables = {"SQLMESH__DISABLE_ANONYMIZED_ANALYTICS": "true", "SQLMESH_HOME": str(self._bench.folder / "home")}
        return self._bench.timed(ENVIRONMENT.program("sqlmesh"), *arguments, variables=variables)
