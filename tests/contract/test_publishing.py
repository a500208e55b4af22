"""Rows are checked before they are published."""

import pytest

from support.projects import table

POSITIVE = [{"name": "n", "checks": ["positive"]}]
KEY = {"name": "id", "primary_key": True}
only_local = pytest.mark.without("bigquery")


def day(number):
    return f"--start-date 2024-01-0{number} --end-date 2024-01-0{number}"


def values(*rows):
    return " union all ".join(f"select {id} as id, {n} as n, date '2024-01-0{id}' as day" for id, n in rows)


def rows(db):
    return db.sql("select id, n from s.t order by id, n")


def by_day(strategy):
    return table(strategy, incremental_key="day", time_granularity="date")


@pytest.mark.parametrize(
    "how",
    [
        {"type": "view"},
        *map(table, ["create+replace", "truncate+insert", "append", "merge", "scd2_by_column"]),
        *map(by_day, ["delete+insert", "time_interval"]),
    ],
    ids=lambda how: how.get("strategy", "view"),
)
def test_rows_that_break_a_blocking_check_are_never_published(project, db, how):
    columns = [KEY, {**POSITIVE[0], "update_on_merge": True}]
    project.sql("s.t", values((1, -7)), how, columns=columns)
    said = project.fails(day(1))
    assert "1 row where it is not positive" in said and "id = 1, n = -7" in said
    assert not db.has("s.t")
    project.sql("s.t", values((1, 1)), how, columns=columns)
    project.run("--continue")
    project.sql("s.t", values((1, -7)), how, columns=columns)
    assert "Nothing was published" in project.fails(day(1))
    assert rows(db) == [(1, 1)]


def test_only_main_writes_unchecked_and_only_checks_looks_at_what_is_there(project, db):
    project.sql("s.t", values((1, -1)), columns=POSITIVE)
    project.run("--only main")
    assert rows(db) == [(1, -1)]
    assert "Nothing was published" not in project.fails("--only checks")


def test_a_custom_check_sees_the_new_table_before_anybody_else(project, db):
    checks = [{"name": "c", "query": "select count(*) from s.t where n < 0"}]
    project.sql("s.t", values((1, 1)), custom_checks=checks)
    project.run()
    project.sql("s.t", values((1, 1), (2, -2)), custom_checks=checks)
    assert "id = 2, n = -2" in project.fails()
    assert rows(db) == [(1, 1)]


@only_local
def test_a_custom_check_sees_an_incremental_table_as_it_will_be(project, db):
    checks = [{"name": name, "query": "select sum(n) < 10 from {{ this }}", "value": True} for name in "cd"]
    project.sql("s.t", values((1, 6)), table("append"), custom_checks=checks)
    project.run()
    said = project.fails()
    assert "`c` failed" in said and "`d` failed" in said
    assert rows(db) == [(1, 6)]


@pytest.mark.parametrize("strategy", ["append", "delete+insert"])
def test_unique_is_judged_against_the_rows_that_stay(project, db, strategy):
    def write(*new):
        project.sql("s.t", values(*new), by_day(strategy), columns=[{"name": "n", "checks": ["unique"]}])
        return project.ursid("run", status=None)

    write((1, 1), (2, 2))
    assert "another row already has" in write((3, 1))
    write((2, 2), (3, 3))
    assert rows(db) == ([(1, 1), (2, 2)] if strategy == "append" else [(1, 1), (2, 2), (3, 3)])


def test_a_merge_is_checked_by_the_values_that_it_leaves(project, db):
    columns = [KEY, {"name": "n", "merge_sql": "target.n + source.n", "checks": ["positive"]}]
    for n, status in ((5, 0), (-2, 0), (-3, 1)):
        project.sql("s.t", values((1, n)), table("merge"), columns=columns)
        project.ursid("run", status)
    assert rows(db) == [(1, 3)]


@pytest.mark.parametrize(
    "header",
    [{"columns": POSITIVE}, {"custom_checks": [{"name": "c", "query": "select count(*) from s.t where n < 0"}]}],
)
def test_bad_rows_from_before_fail_the_run_and_can_be_repaired_a_day_at_a_time(project, db, header):
    project.sql("s.t", values((1, -1), (2, -2)), by_day("delete+insert"), **header)
    project.run("--only main")
    project.sql("s.after", "select 1 as n", depends=["s.t"])
    project.sql("s.t", values((1, 1)), by_day("delete+insert"), **header)
    project.fails()
    assert rows(db) == [(1, 1), (2, -2)] and not db.has("s.after")
    project.sql("s.t", values((2, 2)), by_day("delete+insert"), **header)
    project.run()
    assert rows(db) == [(1, 1), (2, 2)] and db.has("s.after")


@only_local
@pytest.mark.parametrize("strategy", ["create+replace", "append"])
def test_it_is_the_rows_after_the_post_hooks_that_count(project, db, strategy):
    project.sql(
        "s.t", values((1, -1)), table(strategy), columns=POSITIVE, hooks={"post": ["update s.t set n = abs(n)"]}
    )
    project.run()
    project.run()
    before = rows(db)
    project.sql("s.t", values((2, 2)), table(strategy), columns=POSITIVE, hooks={"post": ["update s.t set n = -n"]})
    project.fails()
    assert rows(db) == before and set(before) == {(1, 1)}


@only_local
def test_a_default_can_fill_a_column_that_must_not_be_null(project, db):
    db.sql("create schema s; create table s.t (id int, n int default 3)")
    project.sql("s.t", "select 1 as id", table("append"), columns=[{"name": "n", "checks": ["not_null"]}])
    project.run()
    assert rows(db) == [(1, 3)]


@only_local
def test_a_check_that_commits_runs_afterwards_and_cannot_publish_what_another_refuses(project, db):
    checks = [{"name": "c", "query": "begin; commit; select 0"}, {"name": "d", "query": "select 1"}]
    project.sql("s.t", values((1, 1)), custom_checks=checks)
    project.fails()
    assert not db.has("s.t")
    project.sql("s.t", values((1, 1)), custom_checks=checks[:1])
    assert "1 check passed" in project.run()


@only_local
@pytest.mark.parametrize(
    "header",
    [{"columns": POSITIVE}, {"custom_checks": [{"name": "c", "query": "select count(*) from s.t where n < 0"}]}],
)
def test_a_backfill_leaves_out_the_window_with_bad_rows_until_its_source_is_mended(project, db, header):
    db.sql(f"create table src as {values((1, 1), (2, -2), (3, 3))}")
    project.sql("s.t", "select * from src where day = '{{ start_date }}'", by_day("time_interval"), **header)
    project.ursid("backfill --start-date 2024-01-01 --end-date 2024-01-03 --on-failure continue", 1)
    assert (2, -2) not in rows(db)
    db.sql("update src set n = abs(n)")
    project.ursid("backfill --continue")
    assert rows(db) == [(1, 1), (2, 2), (3, 3)]


@pytest.mark.parametrize("bad", ["-1", "'oops'"])
def test_a_step_that_failed_on_its_rows_extracts_them_again(project, db, bad):
    source = project.write("source.txt", bad)
    body = f"def materialize():\n    return [dict(id=1, n=eval(open({str(source)!r}).read()))]\n"
    project.python("s.t", body, table("append"), columns=POSITIVE)
    project.fails()
    source.write_text("1")
    project.run("--continue")
    assert rows(db) == [(1, 1)]


def test_a_retry_after_the_commit_runs_only_the_hooks_that_are_left(pg):
    (db := pg.warehouse).sql("create schema s; create table s.t (id int, n int); create table log (n int)")
    late = ["vacuum s.t", "insert into log values (1)", "insert into missing values (1)"]
    pg.sql(
        "s.t", "select 1 as id, 1 as n", table("append"), hooks={"pre": ["delete from s.t", "vacuum s.t"], "post": late}
    )
    pg.fails()
    db.sql("create table missing (n int)")
    pg.run("--continue")
    assert (rows(db), db.column("table log"), db.column("table missing")) == ([(1, 1)], [1], [1])


def test_all_column_checks_of_an_asset_share_one_scan(pg):
    (db := pg.warehouse).sql("create schema s; create sequence scans; create view s.t as select nextval('scans') as n")
    checks = ["not_null", "positive", "non_negative", {"name": "max", "value": 9}]
    pg.yaml("s.t", "source", columns=[{"name": "n", "checks": checks}])
    assert "4 checks passed" in pg.run()
    assert db.column("select last_value from scans") == [1]
