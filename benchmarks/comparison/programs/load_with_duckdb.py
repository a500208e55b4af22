"""One statement over the Parquet file. Arguments: DuckDB file, Parquet file, table, strategy."""

import sys
import time

import duckdb

path, file, table, strategy = sys.argv[1:]

began = time.perf_counter()
with duckdb.connect(path) as db:
    if strategy == "replace":
        db.execute(f"create or replace table {table} as from '{file}'")
    else:
        db.execute(f"create table if not exists {table} as from '{file}' limit 0")
        columns = [each for each in db.table(table).columns if each != "id"]
        db.execute(f"""
            merge into {table} using '{file}' as staged using (id)
            when matched then update set {", ".join(f"{each} = staged.{each}" for each in columns)}
            when not matched then insert
        """)
    # Closing the file is not part of the work alone, as Ursid's load step too ends at the commit.
    print(time.perf_counter() - began)
