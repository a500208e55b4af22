"""dlt from Arrow, through Parquet and ADBC. Arguments: Postgres URL, Parquet file, table, strategy."""

import sys
import time

import dlt
import pyarrow.parquet

url, file, table, strategy = sys.argv[1:]
schema, name = table.split(".")
# Not part of the work alone, as Ursid's load step too starts from Arrow.
rows = pyarrow.parquet.read_table(file)

began = time.perf_counter()
pipeline = dlt.pipeline("sample", destination=dlt.destinations.postgres(url), dataset_name=schema)
key = "id" if strategy == "merge" else None
info = pipeline.run(rows, table_name=name, write_disposition=strategy, primary_key=key, loader_file_format="parquet")
seconds = time.perf_counter() - began

jobs = [job.job_file_info for job in info.load_packages[0].jobs["completed_jobs"]]
if not any(job.table_name == name and job.file_format == "parquet" for job in jobs):
    sys.exit("dlt fell back to a slower format than Parquet")
print(seconds)
