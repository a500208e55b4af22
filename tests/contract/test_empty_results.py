"""No rows is a result. Only None is no result."""

import pytest

from support.projects import table

KEY = [{"name": "id", "type": "integer", "primary_key": True}]


def two_days(project, nothing, how, arguments="", **header):
    project.rows("s.t", [{"id": 1, "Due On": "a"}], how, **header)
    project.run()
    before = project.warehouse.columns("s.t")
    project.rows("s.t", nothing, how, **header)
    project.run(arguments)
    assert project.warehouse.columns("s.t") == before
    return project.warehouse.column("select id from s.t")


@pytest.mark.parametrize("strategy", ["create+replace", "truncate+insert"])
def test_an_empty_list_empties_the_table_and_keeps_its_columns(project, strategy):
    assert two_days(project, "[]", table(strategy)) == []


@pytest.mark.parametrize("nothing", ["(row for row in ())", "__import__('pyarrow').table({})", "[[], []]"])
def test_any_other_way_to_give_no_rows_does_too(duck, nothing):
    assert two_days(duck, nothing, table()) == []


def test_none_leaves_the_table(duck):
    assert two_days(duck, "None", table()) == [1]


@pytest.mark.parametrize("strategy", ["append", "merge", "delete+insert"])
def test_no_rows_change_no_incremental_table(project, strategy):
    assert two_days(project, "[]", table(strategy, incremental_key="id"), columns=KEY) == [1]


@pytest.mark.parametrize("strategy", ["append", "merge", "scd2_by_column"])
def test_a_full_refresh_with_no_rows_empties_an_incremental_table(duck, strategy):
    assert two_days(duck, "[]", table(strategy), "--full-refresh", columns=KEY) == []


def test_no_rows_close_the_current_versions_and_keep_the_history(project, db):
    assert two_days(project, "[]", table("scd2_by_column"), columns=KEY) == [1]
    assert db.column("select _is_current from s.t") == [False]


def test_a_first_day_without_rows_makes_the_table_from_the_declared_columns(project, db):
    header = {"columns": [*KEY, {"name": '"Due On"', "type": "date", "checks": ["not_null"]}]}
    project.rows("s.t", "[]", table("merge"), **header)
    project.sql("s.after", "select id, due_on from s.t", depends=["s.t"])
    project.run()
    assert db.columns("s.after") == {"id": "bigint", "due_on": "date"}


@pytest.mark.parametrize(("key", "expected"), [("day", ["id", "day"]), ("id % 7", ["id"])])
def test_the_new_table_has_its_key_if_that_is_a_column(duck, key, expected):
    duck.rows("s.t", "[]", table("delete+insert", incremental_key=key), columns=KEY)
    duck.run()
    duck.run()
    assert list(duck.warehouse.columns("s.t")) == expected


def test_without_declared_columns_there_is_no_table_yet(duck):
    duck.rows("s.t", "[]")
    assert "there is no table yet" in duck.run()
    assert not duck.warehouse.has("s.t")


def test_a_generated_column_is_not_in_the_way(pg):
    pg.warehouse.sql("create schema s; create table s.t (id int, twice int generated always as (2 * id) stored)")
    pg.warehouse.sql("insert into s.t values (1)")
    pg.rows("s.t", "[]", table("truncate+insert"))
    pg.run()
    assert pg.warehouse.sql("select * from s.t") == []


@pytest.mark.parametrize(("suffix", "nothing"), [("json", "[]"), ("jsonl", ""), ("jsonl", "\n")])
def test_a_seed_without_rows_empties_its_table(duck, suffix, nothing):
    for content in ('{"id": 1}', nothing):
        duck.seed("s.t", content, suffix)
        duck.run()
    assert duck.warehouse.column("select id from s.t") == []


def test_a_blank_json_file_is_broken_and_empties_nothing(duck):
    duck.seed("s.t", '{"id": 1}', "json")
    duck.run()
    duck.seed("s.t", "\n", "json")
    assert "The file is empty" in duck.fails()
    assert duck.warehouse.column("select id from s.t") == [1]
