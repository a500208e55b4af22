"""Runs stages of SQL scripts on a few connections. Arguments: Postgres URL or DuckDB file, stages as JSON, slots."""

import json
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

place, stages, slots = sys.argv[1:]
own = threading.local()

if place.startswith("postgresql:"):
    import psycopg2

    began = time.perf_counter()

    def connect() -> None:
        connection = psycopg2.connect(place)
        connection.autocommit = True
        own.cursor = connection.cursor()
else:
    import duckdb

    began = time.perf_counter()
    database = duckdb.connect(place)

    def connect() -> None:
        own.cursor = database.cursor()


with ThreadPoolExecutor(int(slots), initializer=connect) as pool:
    for scripts in json.loads(Path(stages).read_text()):
        list(pool.map(lambda script: own.cursor.execute(f"begin; {script}; commit"), scripts))
print(time.perf_counter() - began)
