"""The floor for SQL work: the statements, sent through the database's driver with nothing around them."""

import json
import sys

from rig import warehouses

from comparison.bench import SLOTS, Bench, Database, Figures

NAME = "bare SQL"


def timed(bench: Bench, db: Database, stages: list[list[str]]) -> Figures:
    """Stages run in order and a stage's scripts side by side, each as one transaction."""
    place = db.url if isinstance(db, warehouses.Postgres) else db.path
    return bench.timed_program(sys.executable, "run_sql", place, bench.write("stages.json", json.dumps(stages)), SLOTS)
