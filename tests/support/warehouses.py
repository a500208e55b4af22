"""Each warehouse as a test sees it: through the vendor's own client, never through Ursid."""

import uuid
from contextlib import closing, suppress
from datetime import UTC, datetime, timedelta

import duckdb
import psycopg2
import sqlglot
from google.api_core.exceptions import NotFound
from google.auth.credentials import AnonymousCredentials
from google.cloud import bigquery

from support.servers import PASSWORD, eventually
from ursid_worker.warehouses.duckdb.files import close_idle_files

# What tests can ask for with `needs`, or look for in `abilities`.
ABILITIES = {
    "standard_sql": "takes the tests' SQL as it is written",
    "transactions": "holds a whole write in one, with DDL and all hooks",
    "dml_transactions": "holds an increment in one, with the hooks after it",
    "atomic_receipts": "commits every write together with its receipt",
    "certain_outcomes": "can always tell whether a write has landed",
    "atomic_rebuilds": "shows readers a table at every moment of a rebuild",
    "concurrent_clients": "serves a test while Ursid is at work",
    "begin_atomic": "has functions with such a body",
    "indexes": "has indexes, as Postgres spells them",
    "comment_on": "has COMMENT ON",
    "view_definitions": "gives a view's text back",
    "enforced_keys": "refuses a duplicate primary key",
    "enforced_not_null": "refuses a NULL in such a column",
    "defaults": "fills a column with its default",
    "booleans": "tells them from numbers",
    "nested_types": "has lists and structs",
    "times_of_day": "has such a type",
    "infinities": "holds NaN and the infinite floats",
    "nanoseconds": "holds them in a timestamp",
    "any_widening": "can give a column a type of another family",
    "regular_expressions": "has them, for `pattern`",
    "first_release": "was there in release 0.1.0",
}


class Warehouse:
    abilities = frozenset()
    # `quick` ones run by default. `--warehouses all` adds the `moderate` ones, and the essential tests on `slow` ones.
    pace = "quick"
    # Warehouses of one group share a test process, and so a server.
    group = ""

    def translate(self, sql):
        """Tests write their SQL as Postgres and DuckDB both take it."""
        return sql

    def keeps(self, value):
        """The form in which the warehouse keeps a staged value."""
        return value

    def within_range(self, row):
        """A row of the round trip, less what the warehouse refuses to hold."""
        return row

    def as_json(self, value):
        """An expression for the JSON text of a nested value, in the tests' SQL."""
        return f"cast(to_json({value}) as text)"

    def column(self, sql):
        return [row[0] for row in self.sql(sql)]

    def remove_rows(self, table):
        self.sql(f"delete from {table}")

    def columns(self, table):
        """Each column's type, in the table's order."""
        schema, name = table.split(".")
        where = f"table_schema = '{schema}' and table_name = '{name}' order by ordinal_position"
        rows = self.sql(f"select column_name, lower(data_type) from information_schema.columns where {where}")
        return dict(rows)

    def has(self, table):
        return bool(self.columns(table))

    def is_view(self, table):
        schema, name = table.split(".")
        where = f"table_schema = '{schema}' and table_name = '{name}'"
        (kind,) = self.column(f"select table_type from information_schema.tables where {where}")
        return "VIEW" in kind.upper()

    def tables(self, schema):
        names = self.column(f"select table_name from information_schema.tables where table_schema = '{schema}'")
        return {f"{schema}.{name}" for name in names}

    def intercept(self, session, watch):
        """Has each statement of one of Ursid's sessions sent by `watch`."""
        send = session.send
        session.send = lambda sql: watch(lambda: send(sql))


class DuckDB(Warehouse):
    prefix, type, name, dialect = "duckdb", "duckdb", "duckdb-default", "duckdb"
    abilities = frozenset(ABILITIES.keys() - {"begin_atomic", "concurrent_clients"})

    def __init__(self, folder):
        self.path = folder / "warehouse.duckdb"
        self.connection = {"name": self.name, "path": str(self.path)}

    def _connect(self):
        # A worker keeps the file for a second after its last step. The prefix has DuckDB lock it before it reads.
        with suppress(duckdb.IOException):
            return duckdb.connect(f"duckdb:{self.path}")

    def sql(self, text):
        with eventually(self._connect) as db:
            return db.execute("set TimeZone = 'UTC'").execute(text).fetchall()

    def empty(self):
        close_idle_files()
        if self.path.exists():
            self.sql("select 1")
            self.path.unlink()


class Postgres(Warehouse):
    prefix, type, name, dialect = "pg", "postgres", "postgres-default", "postgres"
    abilities = frozenset(ABILITIES.keys() - {"nanoseconds"})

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

    def fill_the_disk_for(self, table):
        """Until the trigger `full_disk` is dropped."""
        body = "'begin raise disk_full; end'"
        self.sql(f"create function full_disk() returns trigger language plpgsql as {body}")
        self.sql(f"create trigger full_disk before insert on {table} execute function full_disk()")

    def empty(self):
        own = "nspname !~ '^pg_' and nspname <> 'information_schema'"
        for schema in self.column(f"select quote_ident(nspname) from pg_namespace where {own}"):
            self.sql(f"drop schema {schema} cascade")
        self.sql("create schema public")


class BigQuery(Warehouse):
    prefix, type, name = "bq", "google_cloud_platform", "gcp-default"
    abilities = frozenset(
        {"atomic_receipts", "certain_outcomes", "atomic_rebuilds", "enforced_not_null", "defaults", "first_release"}
        | {"booleans", "nested_types", "times_of_day", "infinities", "regular_expressions"}
    )
    pace = "moderate"
    _TYPES = {"INTEGER": "bigint", "STRING": "text"}

    def __init__(self, project, endpoint=None, key_file=None):
        self.connection = {"name": self.name, "project_id": project, "location": "US"}
        if endpoint:
            self.connection["endpoint"] = endpoint
            self.client = bigquery.Client(project, AnonymousCredentials(), client_options={"api_endpoint": endpoint})
        else:
            self.connection["service_account_file"] = key_file
            self.client = bigquery.Client.from_service_account_json(key_file, project=project)
            assert not list(self.client.list_datasets()), (
                "The tests delete datasets, so they take only an empty project."
            )

    def intercept(self, session, watch):
        """Here the unit is a job, which goes on without its sender."""
        start = session._jobs.start
        session._jobs.start = lambda *arguments: watch(lambda: start(*arguments))

    def translate(self, sql):
        if "{{" in sql:
            return sql.replace("timestamptz", "timestamp")
        return ";\n".join(sqlglot.transpile(sql, "postgres", "bigquery"))

    def sql(self, text):
        return [tuple(row.values()) for row in self.client.query(self.translate(text)).result()]

    def keeps(self, value):
        if isinstance(value, list):
            return list(map(self.keeps, value))
        return value.replace(tzinfo=UTC) if isinstance(value, datetime) and not value.tzinfo else value

    def within_range(self, row):
        """Its arrays are never NULL and hold no NULL, and the emulator's decimals and intervals are small."""
        lists = {
            key: [each for each in row[key] or () if each is not None] for key in ("numbers", "phrases", "records")
        }
        small = {"huge": row["huge"] and 10**19 + row["huge"] % 10**9, "money": row["money"] and row["money"] % 10**9}
        return row | lists | small | {"span": row["span"] and timedelta(seconds=row["span"].seconds)}

    def as_json(self, value):
        return f"to_json_string({value})"

    def remove_rows(self, table):
        """The emulator goes on counting rows that were deleted."""
        self.sql(f"create or replace table {table} as select * from {table} limit 0")

    def table(self, name):
        with suppress(NotFound):
            return self.client.get_table(name)

    def columns(self, table):
        fields = found.schema if (found := self.table(table)) else []
        return {each.name: self._TYPES.get(each.field_type, each.field_type.lower()) for each in fields}

    def is_view(self, table):
        return self.table(table).table_type == "VIEW"

    def tables(self, schema):
        return {f"{schema}.{each.table_id}" for each in self.client.list_tables(schema)}

    def empty(self):
        for dataset in self.client.list_datasets():
            self.client.delete_dataset(dataset.dataset_id, delete_contents=True)
