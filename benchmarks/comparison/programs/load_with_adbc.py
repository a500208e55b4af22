"""Binary COPY from Arrow, in one transaction. Arguments: Postgres URL, Parquet file, table, strategy."""

import sys
import time

import pyarrow.parquet
from adbc_driver_postgresql import dbapi

url, file, table, strategy = sys.argv[1:]
schema, name = table.split(".")
# Not part of the work alone, as Ursid's load step too starts from Arrow.
rows = pyarrow.parquet.read_table(file)

began = time.perf_counter()
with dbapi.connect(url) as connection, connection.cursor() as cursor:
    if strategy == "replace":
        cursor.adbc_ingest(name, rows, "replace", db_schema_name=schema)
    else:
        cursor.adbc_ingest("staged", rows, temporary=True)
        cursor.execute(f"create table if not exists {table} (like staged)")
        updates = ", ".join(f"{each} = staged.{each}" for each in rows.column_names if each != "id")
        cursor.execute(f"""
            merge into {table} as target using staged on target.id = staged.id
            when matched then update set {updates} when not matched then insert values (staged.*)
        """)
    connection.commit()
    print(time.perf_counter() - began)
