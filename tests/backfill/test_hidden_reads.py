"""Reads and writes that `depends` does not show, or that the first window does not."""

import json

import pytest

from support.projects import table

FOUR_DAYS = "backfill --start-date 2024-01-01 --end-date 2024-01-04"
DAY = "date '{{ start_date }}' as day"
BY_DAY = table("delete+insert", incremental_key="day")


def read_late(project, upstream, value, first=""):
    """What the value is in each window, for an asset that runs well after its upstream."""
    project.sql("s.between", f"select {DAY}", table("append"), depends=[upstream])
    project.rows("s.slow", "__import__('time').sleep(0.3)", depends=["s.between"])
    project.sql("s.reader", f"{first} select {DAY}, {value} as n", table("append"), depends=["s.slow"])
    project.ursid(FOUR_DAYS)
    return project.warehouse.column("select n from s.reader order by day")


@pytest.mark.parametrize(
    ("first", "value"),
    [
        ("", "(select count(*) from s.days)"),
        ("set schema = 's';", "(select count(*) from days)"),
        ("", "{% if start_date == '2024-01-01' %} 1::bigint {% else %} (select count(*) from s.days) {% endif %}"),
        ("", "count_of({{ 'null' if start_date == '2024-01-01' else \"'s.days'\" }})"),
    ],
)
def test_a_table_waits_for_a_reader_that_does_not_declare_it(duck, first, value):
    duck.warehouse.sql("create macro count_of(t) as (select count(*) from query_table(coalesce(t, 's.days')))")
    duck.sql("s.days", f"select {DAY}", table("append"))
    assert read_late(duck, "s.days", value, first) == [1, 2, 3, 4]


def test_a_script_waits_for_all_that_follows_it(duck):
    duck.sql("s.script", f"create or replace table scratch as select {DAY}", False)
    assert read_late(duck, "s.script", "(select day(day) from scratch)") == [1, 2, 3, 4]


def test_a_script_that_changes_a_table_waits_for_that_tables_readers(duck):
    duck.sql("s.days", f"select {DAY}, 0 as age", BY_DAY)
    duck.sql("s.ageing", "update s.days set age = age + 1", False, depends=["s.days"])
    assert read_late(duck, "s.days", "(select count(*) from s.days where day <= '{{ end_date }}' and age > 0)") == [
        1,
        2,
        3,
        4,
    ]


def test_a_rebuild_that_reads_what_a_script_writes_runs_in_every_window(duck):
    duck.sql("s.log", "", table("ddl"), columns=[{"name": "day", "type": "date"}])
    duck.sql("s.mark", "select count(*) as n from s.log", depends=["s.log"])
    duck.sql("s.seen", f"select {DAY}, n from s.mark", table("append"), depends=["s.mark"])
    duck.sql("s.logging", f"insert into s.log select {DAY}", False, depends=["s.seen"])
    duck.ursid(FOUR_DAYS)
    assert duck.warehouse.column("select n from s.seen order by day") == [0, 1, 2, 3]


@pytest.mark.parametrize("writing", ["update marks set n = n + 1", "call advance()"])
def test_a_reader_of_a_table_that_is_no_asset_waits_for_the_script_that_changes_it(pg, writing):
    pg.warehouse.sql("create table marks as select 0 as n")
    pg.warehouse.sql("create procedure advance() language sql as 'update marks set n = n + 1'")
    pg.sql("s.mark", "select n from marks")
    pg.sql("s.seen", f"select {DAY}, n from s.mark", table("append"), depends=["s.mark"])
    pg.sql("s.advancing", writing, False, as_written=True, depends=["s.seen"])
    pg.ursid(FOUR_DAYS)
    assert pg.warehouse.column("select n from s.seen order by day") == [0, 1, 2, 3]


@pytest.mark.needs("view_definitions")
def test_somebodys_view_of_the_downstream_must_be_declared(project, db):
    db.sql("create schema s; create table s.t (day date, n bigint)")
    db.sql("create view inner_view as select * from s.t; create view outer_view as select * from inner_view")
    counting = f"select {DAY}, count(*) as n from outer_view"
    project.sql("s.stage", counting, table("append"))
    project.sql("s.t", "select * from s.stage where day = '{{ end_date }}'", BY_DAY, depends=["s.stage"])
    assert "reads `s.t`, which is downstream, through the view outer_view" in project.ursid(FOUR_DAYS, 1)
    project.sql("s.stage", counting, table("append"), depends=[{"asset": "s.t", "mode": "symbolic"}])
    project.ursid(FOUR_DAYS)
    assert db.column("select n from s.t order by day") == [0, 1, 2, 3]


def test_a_window_that_comes_through_a_macro_files_variable_counts(duck):
    duck.write("macros/m.sql", "{% set cutoff = end_date %}{% macro day() %}'{{ cutoff }}'{% endmacro %}")
    duck.sql("s.last", "select {{ day() }} as day")
    duck.ursid(FOUR_DAYS)
    assert duck.warehouse.column("select day from s.last") == ["2024-01-04"]


def test_a_table_stays_as_it_is_for_a_reader_that_continue_may_run_again(pg):
    pg.warehouse.sql("create schema s; create table s.days (day date constraint refusal check (day <> '2024-01-02'))")
    pg.sql("s.stage", f"select {DAY}")
    pg.sql("s.days", "select day from s.stage", table("append"), depends=["s.stage"])
    pg.ursid(FOUR_DAYS, 1)
    pg.warehouse.sql("alter table s.days drop constraint refusal")
    pg.ursid("backfill --continue")
    assert [day.day for day in pg.warehouse.column("select day from s.days order by day")] == [1, 2, 3, 4]


def test_a_view_that_a_script_makes_is_read_through(duck):
    duck.sql("s.days", f"select {DAY}", table("append"))
    duck.sql("s.script", "create or replace view hidden as select * from s.days", False, depends=["s.days"])
    assert read_late(duck, "s.script", "(select count(*) from hidden)") == [1, 2, 3, 4]


def test_a_table_is_read_inside_the_cte_that_takes_its_name(duck):
    duck.sql("days", f"select {DAY}", table("append"))
    assert read_late(duck, "days", "(select count(*) from days)", "with days as (select * from days)") == [1, 2, 3, 4]


@pytest.mark.parametrize(
    ("code", "header", "reason"),
    [
        ("import os\nday = os.environ['BRUIN_START_DATE'], os.getenv('HOME'), 'CI' in os.environ", {}, None),
        ("import requests, pandas", {"secrets": ["api-key"]}, None),
        ("import psycopg2", {"meta": {"parallel_windows": True}}, None),
        ("from sqlalchemy import create_engine", {}, "imports `sqlalchemy`"),
        ("from google.cloud import bigquery", {}, "imports `bigquery`"),
        ("import subprocess", {}, "imports `subprocess`"),
        ("import os\nat = os.environ['duckdb-default']", {}, "can read the connection"),
        ("import os\nat = dict(os.environ)", {}, "can read the connection"),
        ("from os import environ as e", {}, "can read the connection"),
        ("", {"secrets": [{"key": "duckdb-default", "inject_as": "DB"}]}, "is handed the connection"),
        ("import sys\nsys.path.append('/opt')\nimport ours", {}, "imports `ours`"),
        ("exec(open('more.txt').read())", {}, "runs other code"),
        ("print 1", {}, "cannot parse"),
    ],
)
def test_python_runs_side_by_side_only_where_it_is_shown_to_reach_no_warehouse(duck, code, header, reason):
    duck.python("s.t", code, table("append"), **header)
    (asset,) = json.loads(duck.ursid(f"{FOUR_DAYS} --dry-run -o json"))["assets"]
    assert [reason in each["cause"] for each in asset["bottlenecks"]] == ([True] if reason else [])
