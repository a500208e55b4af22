"""On Postgres, the SELECTs of a table's windows run side by side."""

import json
from collections import Counter

import pytest

from support.projects import table
from support.servers import eventually

FOUR_DAYS = "backfill --start-date 2024-01-01 --end-date 2024-01-04"
DAY = "date '{{ start_date }}' as day"


def staging_tables(pg):
    return pg.warehouse.column("select 's.' || tablename from pg_tables where tablename like '_ursid_ahead%'")


@pytest.mark.parametrize("meanwhile", ["select 1", "truncate {}", "drop table {}"])
def test_later_windows_are_selected_while_the_first_is_held_up_and_losing_them_loses_nothing(pg, meanwhile):
    pg.sql("s.days", "select " + DAY + " from pg_advisory_xact_lock({{ start_date[-1] }})", table("append"))
    with pg.warehouse.connect() as holder:
        holder.cursor().execute("select pg_advisory_lock(1)")
        with pg.started(FOUR_DAYS) as backfill:
            eventually(lambda: len(staging_tables(pg)) == 3)
            pg.warehouse.sql(meanwhile.format(staging_tables(pg)[0]))
            holder.cursor().execute("select pg_advisory_unlock(1)")
            backfill.ends()
    assert [day.day for day in pg.warehouse.column("select day from s.days")] == [1, 2, 3, 4]
    assert not staging_tables(pg)


@pytest.mark.parametrize(
    "body",
    ["select count(*) + 1 from s.days", "with added as (insert into s.log select) select count(*) + 1 from s.log"],
)
def test_a_select_that_reads_its_table_or_writes_through_a_function_waits_for_its_turn(pg, always_ahead, body):
    tables = "create schema s; create table s.days (day date, n bigint); create table s.log ()"
    pg.warehouse.sql(f"{tables}; create function s.hidden() returns bigint language sql as '{body}'")
    pg.sql("s.days", f"select {DAY}, s.hidden() as n", table("append"))
    pg.ursid(FOUR_DAYS)
    assert pg.warehouse.column("select n from s.days order by day") == [1, 2, 3, 4]


def test_a_select_that_reads_its_table_through_somebodys_view_waits_for_its_turn(pg, always_ahead):
    pg.warehouse.sql("create schema s; create table s.days (day date, n bigint); create view hidden as table s.days")
    pg.sql("s.days", f"select {DAY}, count(*) + 1 as n from hidden", table("append"))
    pg.ursid(FOUR_DAYS)
    assert pg.warehouse.column("select n from s.days order by day") == [1, 2, 3, 4]


def test_a_bad_select_is_reported_with_its_line_and_abandoned_tables_go(pg):
    pg.warehouse.sql("create schema s; create table s._ursid_ahead_20200101_abc ()")
    pg.sql("s.days", "select " + DAY + "\n{{ ', nonsense' if start_date == '2024-01-02' }}", table("append"))
    with pg.started(FOUR_DAYS) as backfill:
        assert "assets/s.days.sql:9" in backfill.ends(1)
    pg.sql("s.days", f"select {DAY}", table("append"))
    pg.ursid("backfill --continue")
    assert pg.warehouse.column("select count(distinct day) from s.days") == [4]
    assert not staging_tables(pg)


@pytest.mark.parametrize(("quick_seconds", "selected_ahead"), [(0, 30), (60, 1)])
def test_a_select_runs_ahead_only_until_it_has_shown_itself_quick(pg, monkeypatch, quick_seconds, selected_ahead):
    monkeypatch.setattr("ursid_coordinator.planning.pacing.QUICK_SECONDS", quick_seconds)
    monkeypatch.setattr("ursid_coordinator.planning.pacing.TRIAL_SECONDS", 60)
    pg.sql("s.days", f"select {DAY}", table("append"))
    pg.ursid("backfill --start-date 2024-01-01 --end-date 2024-01-30")
    steps = json.loads(pg.ursid("status -o json"))["steps"]
    assert Counter(each["kind"] for each in steps) == {"extract": selected_ahead, "sql": 30}
