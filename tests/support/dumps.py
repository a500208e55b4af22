"""All that a warehouse holds outside the schemas of a prefix, to compare before and after."""

from support.warehouses import Postgres

_DUCKDB = [
    "select schema_name, database_name, comment from duckdb_schemas()",
    "select schema_name, table_name, sql || coalesce(comment, '') from duckdb_tables()",
    "select schema_name, view_name, sql || coalesce(comment, '') from duckdb_views() where not internal",
    "select schema_name, column_name, comment from duckdb_columns() where not internal",
    "select schema_name, index_name, sql from duckdb_indexes()",
    "select schema_name, sequence_name, sql from duckdb_sequences()",
    "select schema_name, function_name, macro_definition from duckdb_functions() where not internal",
    "select schema_name, type_name, labels::text from duckdb_types() where not internal",
    "select schema_name, trigger_name, sql from duckdb_triggers()",
]
_IN = "::regnamespace::text"
_OF_TABLE = f"(select relnamespace{_IN} from pg_class where oid = %s)"
_POSTGRES = [
    "select nspname, nspowner::text, concat(nspacl, obj_description(oid)) from pg_namespace",
    f"select relnamespace{_IN}, relname, concat(oid, relacl, relowner, reloptions, relfilenode, relhassubclass,"
    " relrowsecurity, obj_description(oid), pg_get_viewdef(oid)) from pg_class where oid > 16000",
    f"select {_OF_TABLE % 'attrelid'}, attname, concat(atttypid, attnotnull, attacl, col_description(attrelid, attnum))"
    " from pg_attribute where attrelid > 16000",
    f"select {_OF_TABLE % 'adrelid'}, adrelid::text, pg_get_expr(adbin, adrelid) from pg_attrdef",
    f"select {_OF_TABLE % 'tgrelid'}, tgname, tgenabled from pg_trigger",
    f"select {_OF_TABLE % 'polrelid'}, polname, '' from pg_policy",
    f"select pronamespace{_IN}, proname, concat(proacl, pg_get_functiondef(oid)) from pg_proc where oid > 16000",
    f"select typnamespace{_IN}, typname, array(select enumlabel from pg_enum where enumtypid = t.oid)::text"
    " from pg_type as t where oid > 16000",
    f"select defaclnamespace{_IN}, defaclacl::text, '' from pg_default_acl",
    "select schemaname, sequencename, concat(last_value, increment_by) from pg_sequences",
    "select '', extname, '' from pg_extension",
    "select '', rolname, '' from pg_roles",
]
_TABLES = "select table_schema, table_name from information_schema.tables where table_type = 'BASE TABLE'"


def real_contents(db, copies):
    """`copies` are the prefixed schemas, which are left out."""

    def is_real(schema):
        return schema not in copies and not schema.startswith(("pg_", "information_schema"))

    def united(queries):
        return db.sql(
            " union all ".join(f"select a::text, b::text, c::text from ({each}) t(a, b, c)" for each in queries)
        )

    is_postgres = isinstance(db, Postgres)
    tables = db.sql(_TABLES + (" union select schemaname, matviewname from pg_matviews" if is_postgres else ""))
    rows = [f"select '{schema}', '{name}', r from {schema}.{name} as r" for schema, name in tables if is_real(schema)]
    found = united([*(_POSTGRES if is_postgres else _DUCKDB), *rows])
    return sorted((row for row in found if is_real(row[0])), key=str)
