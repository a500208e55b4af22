"""`ursid unit-test`, on DuckDB. What differs between warehouses is in the contract suite."""

import json
from datetime import UTC, datetime
from textwrap import dedent, indent

import duckdb
import pytest

from support.projects import URSID, started
from ursid.analysis.fingerprints import fingerprint
from ursid.errors import UrsidError
from ursid.platforms import BY_NAME
from ursid.project.loading import load_pipeline
from ursid.unit_testing.queries import MockQuery, QueryUnderTest

ORDERS = "inputs: [{asset: raw.orders, rows: [{id: 1, n: 10}, {id: 2, n: 20}]}]"


def write(project, query, tests, name="s.t"):
    """The first test is on line 5."""
    header = f"name: {name}\ntype: duckdb.sql\nunit_tests:\n{indent(dedent(tests).strip(), '  ')}\n"
    project.write(f"assets/{name}.sql", f"/* @bruin\n{header}@bruin */\n{dedent(query)}".encode())


def outcomes(project, arguments=""):
    return json.loads(project.ursid(f"unit-test -o json {arguments}", None))["tests"]


def outcome(project, query, *keys):
    write(project, query, f"- {{name: only, {', '.join(keys)}}}")
    (found,) = outcomes(project)
    return found


def passes(project, query, *keys):
    found = outcome(project, query, *keys)
    assert (found["status"], found["problems"]) == ("passed", []), found


def test_a_failure_shows_the_rows_that_differ_with_their_lines(duck):
    tests = f"""
        - name: doubles
          {ORDERS}
          expected:
            match: exact
            rows:
              - {{id: 1, n: 20, note: null}}
              - {{id: 2, n: 41}}
        - {{name: counts, {ORDERS}, expected: {{count: 3}}}}
        """
    write(duck, "select id, n * 2 as n, null as note from raw.orders union all select 3, 5, 'NULL'", tests)
    shown, _, summary = duck.ursid("unit-test", 1).rpartition("2 tests of 1 asset in ")
    assert shown == dedent("""\
        s.t
          ✗ doubles  assets/s.t.sql:5
              1 expected row is missing. 2 rows are not expected.

                                  id   n  note
              expected (line 11)   2  41
              got                  2  40  NULL
                                      ^^
              got                  3   5  'NULL'

          ✓ counts

        """)
    assert summary.endswith(": 1 passed, 1 failed.\n")


@pytest.mark.parametrize(
    "query",
    [
        "with orders as (select * from raw.orders) select sum(n) as n from orders",
        "with mock_1 as (select 0 as n) select sum(raw.orders.n) as n from raw.orders, mock_1",
        'select sum(n) as n from (select raw.orders.* from "raw"."ORDERS")',
        "select sum(a.n) as n from raw.orders a join warehouse.raw.orders b using (id)",
        "with recursive c(i) as (select min(id) from raw.orders union all select i + 1 from c where i < 30)"
        " select max(i) as n from c",
        "from raw.orders asof join (select 0 as id) using (id) select sum(orders.n) as n -- raw.other",
        "select (select sum(n) from raw.orders) as n from range(1), unnest([1]) where 'from raw.other' <> '';",
        "create or replace table s.t as (with o as (from raw.orders) select sum(n) as n from o)",
        "with o as (from raw.orders) insert into s.t (n) select sum(n) as n from o on conflict do nothing",
        'select "1" + "2" as n from (pivot raw.orders on id in (1, 2) using sum(n))',
    ],
)
def test_each_way_to_read_a_table_gets_its_mock(duck, query):
    passes(duck, query, ORDERS, "expected: {rows: [{n: 30}], match: exact}")


def test_tables_and_ctes_of_one_name_stay_apart(duck):
    inputs = "inputs: [{asset: a.t, rows: [{n: 1}]}, {asset: b.t, rows: [{n: 2}]}, {asset: main.t, rows: [{n: 4}]}]"
    passes(duck, "select a.t.n + b.t.n + (from t) as n from a.t, b.t", inputs, "expected: {rows: [{n: 7}]}")
    query = "with recursive t as (select n + 1 as n from t) select (from a.t) + (from b.t) + n as n from t"
    passes(duck, query, inputs, "expected: {rows: [{n: 8}], ctes: {T: {rows: [{n: 5}]}}}")


@pytest.mark.parametrize(
    ("query", "cause"),
    [
        ("select * from raw.other", "does not mock"),
        ("select * from (with o as (select 1) from o), o", "`o`, which the test does not mock"),
        ("select * from read_csv('x.csv')", "rows from `read_csv`"),
        ("select * from 'x.csv'", "rows from `x.csv`"),
        ("select * from query_table('raw.other')", "rows from `query_table`"),
        ("select * from s.lookup(1)", "rows from `s.lookup`"),
        ("select nextval('s')", "calls `nextval`"),
        ("delete from raw.orders", "not a query that only reads"),
        ("insert into s.t values (1)", "not a query that only reads"),
        ("with d as (delete from raw.orders returning id) select * from d", "not a query that only reads"),
        ("select 1; select 2", "this asset has 2"),
        ("select from from", "cannot parse"),
    ],
)
def test_what_could_reach_more_than_the_mocks_is_refused(duck, query, cause):
    found = outcome(duck, query, "expected: {count: 1}")
    assert found["status"] == "error"
    assert cause in found["problems"][-1]["cause"]


def test_comparison_forgives_representation_and_nothing_else(duck):
    cases = {
        "150.00::decimal(9, 2)": (["150", "'150'", "150.0"], ["150.001", "true", "null", "'x'"]),
        "'150.00'": (["150", "'150.00'"], ["'150'"]),
        "'007'": (["007"], ["7"]),
        "170141183460469231731687303715884105727": (
            ["170141183460469231731687303715884105727"],
            ["1.7014118346046923e+38"],
        ),
        "33.3333333333333333": (["33.333333333333336"], ["33.33", "33.3333333333"]),
        "0.1000000000000000000001": (["0.1000000000000000000001"], ["0.1"]),
        "50 * 1.1::double": (["55"], ["55.0001"]),
        "9007199254740992::double": (["9007199254740992"], ["9007199254740993"]),
        "0.1::float": (["0.1"], ["0.1000001"]),
        "'nan'::double": (["NaN", ".nan"], ["0", "null"]),
        "null": (["null"], ["'null'", "''", "0", "false"]),
        "'null'": (["'null'"], ["null", "'NULL'"]),
        "'a '": (["'a '"], ["a", "'A '"]),
        "true": (["true", "'TRUE'"], ["false", "1"]),
        "date '2024-01-01'": (["2024-01-01", "2024-01-01T00:00:00Z"], ["2024-01-01 00:00:01", "20240101"]),
        "timestamptz '2024-01-01 10:00+01'": (["2024-01-01 09:00", "2024-01-01T04:00:00.0-05:00"], ["2024-01-01"]),
        "'2024-01-01 00:00:00.000000001'::timestamp_ns": (["2024-01-01T00:00:00.000000001"], ["2024-01-01"]),
        "time '09:30:00'": (["09:30"], ["09:30:00.5"]),
        "{'a': [1.50, null], 'b': 'x'}": (["{b: x, a: [1.5, null]}"], ["{b: x}", "{b: x, a: [null, 1.5]}", "x"]),
        """'{"a": true}'::json""": (["{a: true}"], ["{a: 1}", "[]"]),
    }
    wanted = {}
    for at, (value, sides) in enumerate(cases.items()):
        tests = {f"{value} is {each}": (each, side is sides[0]) for side in sides for each in side}
        lines = [
            f"- {{name: {json.dumps(name)}, expected: {{rows: [{{v: {each}}}]}}}}" for name, (each, _) in tests.items()
        ]
        write(duck, f"select {value} as v", "\n".join(lines), f"s.t{at}")
        wanted |= {name: "passed" if is_same else "failed" for name, (_, is_same) in tests.items()}
    assert {each["name"]: each["status"] for each in outcomes(duck)} == wanted


def test_each_expected_row_needs_a_row_of_its_own(duck):
    cases = {
        "rows: [{a: 1}, {a: 1, b: x}]": [],
        "rows: [{a: 1}, {a: 1}, {a: 1}]": ["1 expected row is missing."],
        "rows: [{a: 1}, {a: 2}], match: exact": ["1 row is not expected."],
        "rows: [{b: x}, {a: 2}], order: strict": [],
        "rows: [{a: 2}, {a: 1}], order: strict": ["The rows are in another order."],
        "rows: []": [],
        "rows: [], match: exact": ["3 rows are not expected."],
        "rows: [{a: 2}], count: 1": ["Expected 1 row, and got 3."],
        "rows: [{a: 1, bb: null}]": ["The result has no column `bb`. Did you mean `b`?"],
    }
    tests = "\n".join(f"- {{name: '{each}', expected: {{{each}}}}}" for each in cases)
    write(duck, "from (values (1, 'x'), (1, 'y'), (2, 'z')) as v(a, b) order by b", tests)
    causes = {
        each["name"]: [cause for one in each["differences"] for cause in one["causes"]] for each in outcomes(duck)
    }
    assert causes == cases


def test_dates_without_a_type_are_text_where_the_query_needs_that(duck):
    inputs = "inputs: [{asset: raw.e, rows: [{d: 2024-03-09}]}]"
    passes(duck, "select date_trunc('month', d) as m from raw.e", inputs, "expected: {rows: [{m: 2024-03-01}]}")
    passes(duck, "select substr(d, 1, 4) as m from raw.e", inputs, "expected: {rows: [{m: 2024}]}")
    inputs = "inputs: [{asset: raw.e, rows: [{d: 2024-03-09, t: '2024-03-09T10:00Z', n: 1e3}]}]"
    query = "select year(d) + n as n, concat(t, '!') as t from raw.e"
    passes(duck, query, inputs, "expected: {rows: [{n: 3024, t: '2024-03-09T10:00Z!'}]}")
    passes(duck, "select year(t) as n from raw.e", inputs, "expected: {rows: [{n: 2024}]}")


def test_declared_types_shape_the_rows_and_what_they_would_change_is_told(duck):
    kinds = {
        "OrderID": "integer",
        "doc": "struct(a int, b varchar[])",
        "m": "map(varchar, int)",
        "amount": "decimal(8, 2)",
    }
    duck.seed("raw.o", "OrderID\n1\n", columns=[{"name": name, "type": kind} for name, kind in kinds.items()])
    query = "select typeof(order_id) as t, doc.b[1] as b, m['k'] as k, amount from raw.o"
    inputs = "inputs: [{{asset: raw.o, rows: [{{{}}}]}}]".format
    expected = "expected: {rows: [{t: BIGINT, b: x, k: 2, amount: null}]}"
    row = "order_id: null, doc: {b: [x]}, m: {k: 2}"
    passes(duck, query, inputs(f"{row}, amount: null"), expected)
    assert "only the columns that its rows set" in outcome(duck, query, inputs(row), expected)["problems"][0]["remedy"]
    for row, said in {
        "amount: 1.005": "`1.005` is rounded",
        "amount: much": "needs a number, which `much` is not",
        "amuont: 1": "Nothing uses the column `amuont`, and this row lacks `amount`.",
    }.items():
        assert said in outcome(duck, query, inputs(row), "expected: {count: 1}")["problems"][0]["cause"]


def test_variables_variants_fixtures_and_a_prefix(duck):
    duck.configure(schema_prefix="dev_")
    duck.pipeline(
        variables={"least": {"type": "integer", "default": 0}, "source": {"default": "raw"}},
        variants={"eu": {"source": "eu"}, "us": {"source": "us"}},
        fixtures=[{"name": "two", "asset": "{{ var.source }}.orders", "rows": [{"id": 1}, {"id": 2}]}],
    )
    query = "select id from {{ var.source }}.orders where id > {{ var.least }} and id not in (from {{ this }})"
    tests = """
        - {name: a, fixtures: [two], inputs: [&own {asset: s.t, rows: [{id: 1}]}], expected: {count: 1}}
        - {name: b, fixtures: [two], inputs: [{asset: "{{ this }}", rows: [{id: 0}]}],
           variables: {least: 0}, expected: {count: 2}}
        - {name: c, fixtures: [two], inputs: [*own, {asset: eu.orders, rows: [{id: 9}]}], expected: {rows: [{id: 9}]}}
        """
    write(duck, query, tests)
    statuses = [f"{each['variant']} {each['name']}" for each in outcomes(duck) if each["status"] == "passed"]
    assert statuses == ["eu a", "eu b", "eu c", "us a", "us b"]
    assert [each["status"] for each in outcomes(duck, "s.t --variant eu --var least=5")] == [
        "failed",
        "passed",
        "passed",
    ]


def test_the_window_is_today_or_the_frozen_day_unless_flags_say(duck):
    query = "select '{{ start_date }}' as a, '{{ end_datetime }}' as b, "
    query += "{'k': current_date}.k as c, now() + interval 1 hour as d"
    row = "{a: 2024-01-31, b: 2024-01-31 23:59:59, c: 2024-01-31, d: 2024-02-01 00:30}"
    passes(duck, query, "execution_time: 2024-02-01T00:30:00+01:00", f"expected: {{rows: [{row}]}}")
    assert "2023-05-06" in duck.ursid("unit-test --start-date 2023-05-06", 1)
    assert "--end-date" in duck.ursid("unit-test --start-date soon", 2)
    before = str(datetime.now(UTC).date())
    start = outcome(duck, query, "expected: {count: 0}")["differences"][0]["rows"][0]["values"]["a"]
    assert before <= start <= str(datetime.now(UTC).date())


def test_mistakes_have_a_line_and_a_remedy_and_stop_no_run(duck):
    duck.pipeline(fixtures=[{"name": "orders", "asset": "raw.orders", "rows": [{"id": 1}]}])
    tests = """
        - {name: a, expected: {row: [{n: 1}]}}
        - {name: b, fixtures: [order], expected: {count: 1}}
        - {name: c, expected: {ctes: {paidd: {count: 1}}}}
        - {name: d, expected: {match: exact}}
        - {name: e, expected: {count: many}}
        - {name: f, variables: {x: 1}, expected: {count: 1}}
        - {name: g, expected: {ctes: {paid: {cont: 1}}}}
        - {name: h, execution_time: noon, expected: {count: 1}}
        - {name: i, inputs: [{asset: raw.orders, rows: [{id: 1}]}], expected: {count: 1}}
        """
    write(duck, "with paid as (select 1 as n) select * from paid", tests)
    found = [problem for each in outcomes(duck) for problem in each["problems"]]
    for problems in (found, json.loads(duck.ursid("validate -o json"))["problems"]):
        printed = "\n".join("{file}:{line}: {cause} {remedy}".format(**each) for each in problems)
        for said in (
            "5: The key `row` is unknown here. Did you mean `rows`?",
            "6: pipeline.yml has no fixture `order`. Did you mean `orders`?",
            "7: The query has no CTE `paidd`. Did you mean `paid`?",
            "8: `expected` asserts nothing,",
            "9: `expected.count` must be a whole number.",
            "10: There is no variable `x`.",
            "11: The key `cont` is unknown here. Did you mean `count`?",
            "12: `execution_time`: `noon` is not a date",
            "13: The query never reads `raw.orders`",
        ):
            assert f"assets/s.t.sql:{said}" in printed
    duck.run()


def test_what_bruin_lets_pass_passes_with_a_warning(duck):
    write(duck, "select 1 as n", "- {tags: [slow], expected: {count: 1}}\n- {name: b, expected: {rows: []}}")
    found = [(each["status"], [one["severity"] for one in each["problems"]]) for each in outcomes(duck)]
    assert found == [("passed", ["warning"])] * 2
    assert outcome(duck, "select 1 as n", "expect: {count: 2}")["status"] == "error"


def test_thousands_of_rows_some_of_them_equal(duck):
    rows = [{"x": n % 1500 / 4, "k": "same"} for n in range(3000)]
    test = {"inputs": [{"asset": "raw.e", "rows": rows}], "expected": {"rows": rows, "match": "exact"}}
    write(duck, "select x::double as x, k from raw.e where x > 0", f"- {json.dumps(test)}")
    assert "2 expected rows are missing." in duck.ursid("unit-test", 1)


@pytest.mark.on("duckdb", "postgres")
def test_the_users_own_functions_run_with_a_warning(project, db):
    body = "macro s.twice(n) as 2 * n" if db.prefix == "duckdb" else "function s.twice(n int) returns int return 2 * n"
    db.sql(f"create schema s; create {body}")
    test = {"inputs": [{"asset": "raw.e", "rows": [{"n": 4}]}], "expected": {"rows": [{"n": 8}]}}
    project.sql("s.t", "(with e as (select s.twice(n) as n from raw.e) select n from e) order by n", unit_tests=[test])
    assert "calls `s.twice`, inside which no table is mocked" in project.ursid("unit-test")


def test_tests_change_no_fingerprint_and_do_not_travel_with_a_run(duck):
    def seen(rows):
        tests = [{"name": "a", "expected": {"rows": rows}}]
        duck.sql("s.t", "select 1 as n", False, unit_tests=tests)
        duck.pipeline(fixtures=[{"name": "f", "asset": "s.u", "rows": rows}])
        pipeline = load_pipeline(duck.root / "pipeline.yml", duck.root).pipeline
        return fingerprint(pipeline, pipeline.assets[0], duck.root), pipeline.model_dump_json().replace("\\n", "")

    assert seen([{"n": 1}]) == seen([{"n": n} for n in range(50)])


def test_a_file_that_may_hide_tests_is_not_passed_over(duck):
    duck.write("assets/typo.sql", "/* @bruin\ntype: duckdb.sql\nunit_test: [{name: a}]\n@bruin */\nselect 1")
    duck.write("assets/untested.sql", "/* @bruin\ntype: [\n@bruin */\nselect 1")
    printed = duck.ursid("unit-test")
    assert "Did you mean `unit_tests`?" in printed
    assert "warning: assets/untested.sql" in printed
    write(duck, "select 1", "- {name: a")
    assert "error: assets/s.t.sql" in duck.ursid("unit-test", 1)
    assert "no unit tests" in duck.ursid("unit-test assets/typo.sql")
    assert "Did you mean `typo`?" in duck.ursid("unit-test typos", 2)


def test_the_duckdb_file_is_neither_made_nor_needed(duck):
    write(duck, "select count(*) as n from raw.orders", f"- {{name: a, {ORDERS}, expected: {{rows: [{{n: 2}}]}}}}")
    before = set(duck.root.parent.rglob("*"))
    duck.ursid("unit-test")
    assert set(duck.root.parent.rglob("*")) == before
    with duckdb.connect(duck.warehouse.path), started([*URSID, "unit-test"], duck.root, {}) as command:
        assert "Waiting" not in command.ends()


def test_a_real_table_on_postgres_is_never_read_in_place_of_a_cte(pg):
    pg.warehouse.sql("create table public.orders as select 1 as n")
    pg.sql(
        "s.t",
        'with "Orders" as (select 2 as n) select * from orders',
        unit_tests=[{"name": "a", "expected": {"count": 1}}],
    )
    assert "`orders`, which the test does not mock" in pg.ursid("unit-test", 1)


@pytest.mark.parametrize(
    ("platform", "query", "sent"),
    [
        ("bigquery", "select i from `p-1.d.t`, t.items i", "select i from mock_1 AS `t`, t.items i"),
        ("bigquery", "select (select 1 from t.items) from my-p.d.t", "select (select 1 from t.items) from mock_1 AS t"),
        ("bigquery", "select 1 from (select 1 from d.t) d", "select 1 from (select 1 from mock_1 AS t) d"),
        ("bigquery", "select * from external_query('c', 'select 1')", None),
        ("bigquery", "select d.f(n) from d.t", "select d.f(n) from mock_1 AS t"),
        ("postgres", "select 1 from d.t, d.tags(t.note)", "select 1 from mock_1 AS t, d.tags(t.note)"),
        ("postgres", "select 1 from d.t, dblink('c', t.query)", None),
        ("clickhouse", "select 1 from d.t final where n in d.t", "select 1 from mock_1 AS t  where n in mock_1"),
        ("clickhouse", "select a from d.t array join t.arr as a", "select a from mock_1 AS t array join t.arr as a"),
        ("clickhouse", "select 1 in (d.t)", None),
        ("clickhouse", "select notIn(1, d.t)", None),
        ("clickhouse", "select dictGet('d', 'a', 1)", None),
        ("mysql", "select 1 from d.t x use index (a), dual", "select 1 from mock_1 x , dual"),
        ("mysql", "select 1 /*!50000 from d.t */", None),
        ("mssql", "insert into d.u with (tablock) select * from [d].[t]", "select * from mock_1 AS [t]"),
        ("mssql", "select * from openrowset(bulk 'x', single_clob) as x", None),
        ("postgres", "create table u as select n from only d.t with no data", "select n from only mock_1 AS t"),
        ("postgres", "select query_to_xml('select 1', true, true, '')", None),
        (
            "snowflake",
            "select 1 from identifier('d.t'), lateral flatten(x)",
            "select 1 from mock_1 AS t, lateral flatten(x)",
        ),
        ("snowflake", "select $1 from @stage", None),
    ],
)
def test_each_dialects_own_ways_to_read_are_mocked_or_refused(platform, query, sent):
    if sent is None:
        with pytest.raises(UrsidError):
            QueryUnderTest(query, BY_NAME[platform])
    else:
        found = QueryUnderTest(query, BY_NAME[platform])
        rows = {each.key: MockQuery(["n"], "ROWS") for each in found.reads}
        assert found.mocked(rows, {}) == f"WITH mock_1 AS (\nROWS\n)\n{sent}"
