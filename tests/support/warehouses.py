"""Each warehouse as a test sees it: through the vendor's own client, never through Ursid."""

import uuid
from contextlib import closing, suppress

import duckdb
import psycopg2

from support.servers import PASSWORD, eventually
from ursid_worker.warehouses.duckdb_files import close_idle_files


class Warehouse:
    def column(self, sql):
        return [row[0] for row in self.sql(sql)]

    def columns(self, table):
        """Each column's type, in the table's order."""
        schema, name = table.split(".")
        where = f"table_schema = '{schema}' and table_name = '{name}' order by ordinal_position"
        rows = self.sql(f"select column_name, lower(data_type) from information_schema.columns where {where}")
        return dict(rows)

    def has(self, table):
        return bool(self.columns(table))


class DuckDB(Warehouse):
    prefix, type, name = "duckdb", "duckdb", "duckdb-default"

    def __init__(self, folder):
        self.path = folder / "warehouse.duckdb"
        self.connection = {"name": self.name, "path": str(self.path)}

    def _connect(self):
        # A worker keeps the file for a second after its last step.
        with suppress(duckdb.IOException):
            return duckdb.connect(self.path)

    def sql(self, text):
        with eventually(self._connect) as db:
            return db.execute("set TimeZone = 'UTC'").execute(text).fetchall()

    def empty(self):
        close_idle_files()
        if self.path.exists():
            self.sql("select 1")
            self.path.unlink()


class Postgres(Warehouse):
    prefix, type, name = "pg", "postgres", "postgres-default"

    def __init__(self, server):
        self.url, database = server.url("postgres"), f"d{uuid.uuid4().hex}"
        self.sql(f"create database {database}")
        self.url = server.url(database)
        where = {"host": "127.0.0.1", "port": server.port, "database": database}
        self.connection = {"name": self.name, "username": "postgres", "password": PASSWORD, **where}

    def connect(self):
        return closing(psycopg2.connect(self.url, options="-c TimeZone=UTC"))

    def sql(self, text):
        with self.connect() as db:
            db.autocommit = True
            cursor = db.cursor()
            cursor.execute(text)
            return cursor.fetchall() if cursor.description else []

    def empty(self):
        own = "nspname !~ '^pg_' and nspname <> 'information_schema'"
        for schema in self.column(f"select quote_ident(nspname) from pg_namespace where {own}"):
            self.sql(f"drop schema {schema} cascade")
        self.sql("create schema public")
