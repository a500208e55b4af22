"""dbt Core. The warm-up leaves its partial-parse cache filled."""

import yaml
from rig import warehouses

from comparison.bench import SLOTS, Bench, Database, Figures
from comparison.environments import Environment

# From 1.12 on, dbt downloads a program at run time.
ENVIRONMENT = Environment("dbt", "dbt-core==1.11.17 dbt-postgres==1.11.0 dbt-duckdb==1.12.0 duckdb==2.0.1")
_VARIABLES = {"DO_NOT_TRACK": "1", "DBT_SEND_ANONYMOUS_USAGE_STATS": "false"}


class Dbt:
    """Models go to the schema `mart`, and `source` describes a table of the schema `raw`."""

    def __init__(self, bench: Bench, db: Database, source: dict[str, object], models: dict[str, str]) -> None:
        self._bench = bench
        output = {**_connection(db), "schema": "mart", "threads": SLOTS}
        files = {
            "dbt_project.yml": {"name": "sample", "profile": "sample"},
            "profiles.yml": {"sample": {"target": "default", "outputs": {"default": output}}},
            "models/sources.yml": {"sources": [{"name": "raw", "tables": [source]}]},
        }
        for name, content in files.items():
            bench.write(name, yaml.safe_dump(content))
        for name, text in models.items():
            bench.write(f"models/{name}.sql", text)

    def timed(self, *arguments: object) -> Figures:
        return self._bench.timed(ENVIRONMENT.program("dbt"), "run", *arguments, variables=_VARIABLES)


def _connection(db: Database) -> dict[str, object]:
    if isinstance(db, warehouses.DuckDB):
        return {"type": "duckdb", "path": str(db.path)}
    same = {key: db.connection[key] for key in ("host", "port", "password")}
    return {"type": "postgres", "user": db.connection["username"], "dbname": db.connection["database"], **same}
