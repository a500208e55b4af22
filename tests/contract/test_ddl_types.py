"""Under `ddl`, a column can have any type that the warehouse has."""

import pytest

from support.projects import table

ON_DUCKDB = {
    "ENUM('a, b', '<5', 'it''s)')": "enum('a, b', '<5', 'it''s)')",
    'STRUCT("a b" INT, c VARCHAR[])': 'struct("a b" integer, c varchar[])',
    "MAP(VARCHAR, DECIMAL(10,2))": "map(varchar, decimal(10,2))",
    "UNION(n INT, t TEXT)": "union(n integer, t varchar)",
    "DECIMAL(10,2)[]": "decimal(10,2)[]",
    "FLOAT[3]": "float[3]",
    "timestamp(3) with time zone": "timestamp with time zone",
    "double precision": "double",
    "interval day to second": "interval",
    'kinds."My Mood"': "enum('ok')",
    "ARRAY<STRUCT<a INT64, b FLOAT64>>": "struct(a bigint, b double)[]",
    "integer check (c11 < 5 and c11 <> 2)": "integer",
}
ON_POSTGRES = {
    "timestamp(3) with time zone": "timestamp(3) with time zone",
    "double precision[]": "double precision[]",
    "interval day to second(2)": "interval day to second(2)",
    'kinds."My Mood"[]': 'kinds."My Mood"[]',
    "bit varying(8)": "bit varying(8)",
    "numeric(10,-2)": "numeric(10,-2)",
    '"char"': '"char"',
    'text collate "C"': "text",
    "int4range": "int4range",
    "bigint generated always as identity (start with 5)": "bigint",
    "STRUCT(a INT)": "jsonb",
    "ARRAY<STRING>": "text[]",
}


def declare(project, types):
    project.sql("s.t", "", table("ddl"), columns=[{"name": f"c{at}", "type": each} for at, each in enumerate(types)])


def test_duckdb_gets_its_own_types(duck):
    duck.warehouse.sql("""create schema kinds; create type kinds."My Mood" as enum ('ok')""")
    declare(duck, ON_DUCKDB)
    duck.run()
    assert list(duck.warehouse.columns("s.t").values()) == list(ON_DUCKDB.values())


def test_postgres_gets_its_own_types(pg):
    pg.warehouse.sql("""create schema kinds; create type kinds."My Mood" as enum ('ok')""")
    declare(pg, ON_POSTGRES)
    pg.run()
    columns = "from pg_attribute where attrelid = 's.t'::regclass and attnum > 0 order by attnum"
    assert pg.warehouse.column(f"select format_type(atttypid, atttypmod) {columns}") == list(ON_POSTGRES.values())


def test_bigquery_gets_its_own_types(bq):
    declare(bq, ["ARRAY<STRUCT<`order` INT64, b STRING>>", "NUMERIC(10, 2)", "STRUCT(a double)", "text[]"])
    rendered = bq.ursid("render assets/s.t.sql")
    for each in ("ARRAY<STRUCT<`order` INT64, b STRING>>", "NUMERIC(10, 2)", "STRUCT<`a` FLOAT64>", "ARRAY<STRING>"):
        assert each in rendered
    bq.run()
    assert len(bq.warehouse.columns("s.t")) == 4


@pytest.mark.parametrize("text", ["int, extra int", "int); select (1", "int --", "int /*", "enum('a)", "int)("])
def test_a_type_cannot_reach_beyond_its_column(duck, text):
    declare(duck, [text])
    assert f"s.t.sql:5: `{text}` is not a column type" in duck.fails()
