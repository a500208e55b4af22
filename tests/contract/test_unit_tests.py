"""`ursid unit-test` on each warehouse."""

import json
from textwrap import dedent, indent

import pytest

ORDERS = {
    "id": "bigint",
    "amount": "decimal(20, 2)",
    "note": "varchar",
    "is_paid": "boolean",
    "due_on": "date",
    "placed_at": "timestamp",
}
AWKWARD = r"""'it''s a \ "quote"; -- ${x} {{ y }} é'"""


def write_asset(project, name, query, tests):
    header = f"type: {project.warehouse.prefix}.sql\nunit_tests:\n{indent(dedent(tests).strip(), '  ')}\n"
    project.write(f"assets/s/{name}.sql", f"/* @bruin\n{header}@bruin */\n{dedent(query)}".encode())


@pytest.mark.essential
def test_unit_tests_see_only_their_own_rows_and_write_nothing(project, db):
    project.sql("raw.orders", "select 1 as id", columns=[{"name": name, "type": kind} for name, kind in ORDERS.items()])
    project.sql("raw.refunds", "select 1 as id", columns=[{"name": "id", "type": "bigint"}])
    write_asset(
        project,
        "declared",
        "select o.*, r.id as refund from raw.orders as o left join (select id from raw.refunds) r on r.id = o.id",
        f"""
        - name: values come back as they were written
          inputs:
            - asset: raw.orders
              rows:
                - {{id: 2}}
                - &full
                  id: 9007199254740993
                  amount: 123456789012345678.91
                  note: {AWKWARD}
                  is_paid: true
                  due_on: 2024-02-29
                  placed_at: 2024-03-01T10:00:00.25+01:00
          expected:
            rows:
              - *full
              - {{id: 2, amount: null, note: null, is_paid: null, due_on: null, placed_at: null, refund: null}}
            match: exact
        - name: wrong in the last digit
          inputs: [{{asset: raw.orders, rows: [{{id: 9007199254740993}}]}}]
          expected: {{rows: [{{id: 9007199254740992}}]}}
        - name: a table that is left out is empty
          expected: {{count: 0}}
        """,
    )
    write_asset(
        project,
        "inferred",
        """
        with events as (select kind, n * rate as worth, seen_on from raw.events
            where seen_on >= cast('2024-01-02' as date)),
        totals as (select kind, sum(worth) as worth from events group by kind)  -- not the table
        select kind, worth from totals order by kind desc
        """,
        """
        - name: sparse rows without declared types
          inputs:
            - asset: raw.events
              rows:
                - {seen_on: 2024-01-01}
                - {kind: a, seen_on: 2024-01-02}
                - {kind: a, n: 50, rate: 1.1, seen_on: 2024-01-02}
                - {kind: b, n: -2, rate: 3, seen_on: 2024-01-03}
          expected:
            ctes: {events: {count: 3, rows: [{worth: null}]}}
            rows: [{kind: b, worth: -6}, {KIND: a, worth: 55}]
            order: strict
        """,
    )
    write_asset(
        project,
        "stamped",
        "create view s.stamped as select current_timestamp as stamp, '{{ execution_date }}' as ran_on",
        """
        - name: the clock stands still
          execution_time: 2024-01-01 09:00:00
          expected: {rows: [{stamp: 2024-01-01T09:00:00Z, ran_on: 2024-01-01}]}
        """,
    )

    tests = json.loads(project.ursid("unit-test -o json", 1))["tests"]

    not_passed = [each for each in tests if each["status"] != "passed"]
    assert [(each["name"], each["status"]) for each in not_passed] == [("wrong in the last digit", "failed")], [
        (each["problems"], each["differences"]) for each in not_passed
    ]
    assert len(tests) == 5
    assert not_passed[0]["differences"][0]["rows"][1]["differing"] in (["id"], ["ID"])
    assert not any(map(db.has, ("s.stamped", "s.declared", "s._ursid_commits", "raw.orders")))
    assert not (project.root / ".ursid").exists()


@pytest.mark.needs("nested_types")
def test_nested_values_fill_declared_lists_and_json(project):
    columns = [{"name": "tags", "type": "varchar[]"}, {"name": "doc", "type": "json"}]
    project.sql("raw.docs", "select 1 as id", columns=columns)
    write_asset(
        project,
        "nested",
        "select tags, doc from raw.docs",
        """
        - name: they come back
          inputs: [{asset: raw.docs, rows: [&row {tags: [a, "b, 'c'"], doc: {n: 1.5, more: [{s: "it's"}, null]}}]}]
          expected: {rows: [*row]}
        """,
    )
    assert "1 passed" in project.ursid("unit-test")


# The stand-ins for Databricks and SQL Server cannot run one, and Trino can take minutes.
@pytest.mark.on("duckdb", "postgres", "bigquery", "mysql", "clickhouse", "snowflake", "redshift")
def test_a_recursive_cte_reads_a_mock(project):
    rows = [{"id": 1}, {"id": 2, "boss": 1}, {"id": 3, "boss": 2}, {"id": 4, "boss": 9}]
    test = {"name": "a", "inputs": [{"asset": "raw.staff", "rows": rows}], "expected": {"rows": [{"n": 3}]}}
    query = """
        with recursive chain (id) as (
            select id from raw.staff where boss is null
            union all select s.id from raw.staff as s join chain on s.boss = chain.id
        )
        select count(*) as n from chain
        """
    project.sql("s.t", query, unit_tests=[test])
    assert "1 passed" in project.ursid("unit-test")
