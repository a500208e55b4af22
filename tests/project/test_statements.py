import duckdb
import pytest

from ursid.platforms import BIGQUERY, DUCKDB, POSTGRES
from ursid.statements import Effect, statements_in


def only(sql, platform=POSTGRES):
    (statement,) = statements_in(sql, platform)
    return statement


@pytest.mark.parametrize(
    ("platform", "parts"),
    [
        (POSTGRES, ["create function f() returns int begin atomic select case when true then 1 end; select 2; end"]),
        (
            POSTGRES,
            ["create procedure p() begin atomic select t.end, 1 as end from t; end", "begin", "end"],
        ),
        (POSTGRES, ["create rule r as on insert to t do also (delete from a; delete from b)", "select ';'"]),
        (POSTGRES, ["do $x$ begin perform 1; end $x$", "select case when true then 1 end", "select 1 case", "table t"]),
        (BIGQUERY, ["if x then select if(a, 1, 2); else select case when a then if(b, 1, 2) end; end if", "select 1"]),
        (BIGQUERY, ["begin transaction", "drop table if exists t", "begin", "commit"]),
        (BIGQUERY, ["begin select 1; exception when error then begin select 2; end; end", "select repeat('a', 2)"]),
        (BIGQUERY, ["again: loop set n = n + 1; if n > 2 then leave again; end if; end loop again", "select 1"]),
        (BIGQUERY, ["for r in (select 1) do select 2; end for", "case n when 1 then select 1; end case", "select 1"]),
        (BIGQUERY, ["create or replace procedure d.p(n int64) begin select n; end", "call d.p(1)"]),
    ],
)
def test_a_semicolon_inside_a_block_ends_no_statement(platform, parts):
    assert [each.text for each in statements_in(";\n-- a;\n".join(parts), platform)] == parts


@pytest.mark.parametrize(
    ("platform", "sql"),
    [
        (POSTGRES, "with gone as (select 1) delete from t"),
        (POSTGRES, "with gone as (delete from t returning *) select * from gone"),
        (POSTGRES, "(with added as (insert into t values (1) returning *) select * from added)"),
        (POSTGRES, "select 1 into t"),
        (POSTGRES, "select nextval('s')"),
        (POSTGRES, "select * from tidy_up()"),
        (POSTGRES, "select util.lower(a) from t"),
        (POSTGRES, "select set_config('search_path', 'a', false)"),
        (POSTGRES, "explain analyze delete from t"),
        (POSTGRES, "create temp table kept as with gone as (delete from t returning *) select * from gone"),
        (POSTGRES, "create temp table kept as select tidy_up()"),
        (POSTGRES, "do $$ begin end $$"),
        (POSTGRES, "call p()"),
        (POSTGRES, "select ) what delete"),
        (DUCKDB, "set variable n = nextval('s')"),
        (DUCKDB, "create persistent secret (type s3)"),
        (DUCKDB, "from dbgen(sf = 0)"),
        (BIGQUERY, "load data into d.t from files (format = 'CSV', uris = ['gs://b/a.csv'])"),
        (BIGQUERY, "execute immediate 'select 1'"),
        (BIGQUERY, "begin delete from d.t where true; end"),
    ],
)
def test_what_cannot_be_shown_to_be_harmless_is_a_write(platform, sql):
    assert only(sql, platform).may_write


@pytest.mark.parametrize(
    ("platform", "sql", "effect"),
    [
        (POSTGRES, "select 'delete', \"update\", age(a), jsonb_typeof(b) from t as u (a, b) for update", Effect.QUERY),
        (POSTGRES, "(select 1) union (values (2))", Effect.QUERY),
        (POSTGRES, "set search_path = a, b", Effect.SESSION),
        (POSTGRES, "begin isolation level serializable", Effect.TRANSACTION),
        (DUCKDB, "pivot t on a using sum(b)", Effect.QUERY),
        (DUCKDB, "from read_parquet('a') select list_sum(a)", Effect.QUERY),
        (DUCKDB, "load httpfs", Effect.SESSION),
        (DUCKDB, "create or replace temp macro twice(n) as 2 * other(n)", Effect.SESSION),
        (BIGQUERY, "declare n int64 default (select d.f(1))", Effect.SESSION),
        (BIGQUERY, "select net.host(a), safe.parse_date('%F', b) from d.t", Effect.QUERY),
    ],
)
def test_reads_and_settings_are_no_writes(platform, sql, effect):
    assert (only(sql, platform).effect, only(sql, platform).may_write) == (effect, False)


def test_filling_a_temporary_table_is_no_write_until_that_is_dropped():
    script = "create temp table t (n int); insert into t values (1); insert into s.t values (1); drop table t;"
    found = statements_in(f"{script} insert into t values (1)", POSTGRES)
    assert [each.may_write for each in found] == [False, False, True, False, True]


def test_the_functions_that_count_as_built_in_are_so(shared_postgres):
    harmless = {"random", "clock_timestamp", "gen_random_uuid", "pg_sleep", "timeofday"}
    own = "select proname from pg_proc where pronamespace = 'pg_catalog'::regnamespace"
    steady = shared_postgres.column(f"{own} group by 1 having bool_and(provolatile <> 'v')")
    assert POSTGRES._builtin_functions - harmless <= set(steady)
    assert DUCKDB._builtin_functions <= {
        name for (name,) in duckdb.sql("select function_name from duckdb_functions()").fetchall()
    }
