"""`--continue` goes by what has happened since."""

import re

import pytest

from support.ledgers import A_DAY, BY_DAY, day_numbers, days, decisions, states
from support.projects import table

FED = f"{A_DAY} from feed"
KEYED = [{"name": "n", "primary_key": True}, {"name": "dt", "update_on_merge": True}]


def failing(project, command):
    """Gives the command that continues it."""
    return re.search(r"To run what is left: ursid (.*)", project.ursid(command, 1))[1]


def mend(project):
    project.warehouse.sql("create table feed as select 1 as k")


@pytest.mark.needs("standard_sql")
def test_it_skips_what_others_have_built_since_and_rolls_no_table_back(anywhere):
    anywhere.sql("s.log", FED, table("append"))
    anywhere.sql("s.day", FED)
    rest = failing(anywhere, f"backfill {days(1, 3)}")
    mend(anywhere)
    for day in (2, 5):
        anywhere.run(days(day))
    said = anywhere.ursid(rest)
    assert said.index("Will skip s.day") < said.index("Succeeded")
    assert (day_numbers(anywhere, "s.log"), day_numbers(anywhere, "s.day")) == ([1, 2, 3, 5], [5])


def test_an_earlier_run_is_continued_by_its_id(duck):
    duck.sql("s.log", FED, table("append"))
    rest = failing(duck, f"run {days(1)}")
    mend(duck)
    duck.run(days(2))
    assert decisions(duck, f"{rest} --dry-run") == [("s.log", "build", 1)]
    assert day_numbers(duck, "s.log") == [2]
    duck.ursid(rest)
    assert day_numbers(duck, "s.log") == [1, 2]


def test_a_reader_is_not_given_the_window_that_has_since_replaced_its_own(duck):
    duck.sql("s.day", A_DAY)
    duck.sql(
        "s.log", "select date '{{ start_date }}' as dt, dt as seen from s.day, feed", table("append"), depends="s.day"
    )
    rest = failing(duck, f"run {days(1)}")
    mend(duck)
    duck.run(days(2))
    assert "--needed" in duck.ursid(rest, 1)
    assert (day_numbers(duck, "s.log"), day_numbers(duck, "s.day")) == ([2], [2])
    duck.ursid(f"backfill --needed {days(1)}")
    assert duck.warehouse.column("select dt = seen from s.log") == [True, True]
    assert day_numbers(duck, "s.day") == [2]


def test_an_old_window_is_not_merged_over_a_newer_one(duck):
    duck.sql("s.latest", FED, table("merge"), columns=KEYED)
    rest = failing(duck, f"run {days(1)}")
    mend(duck)
    duck.run(days(2))
    assert "may overwrite rows of 2024-03-02" in duck.ursid(rest, 1)
    assert day_numbers(duck, "s.latest") == [2]


def test_a_full_refresh_is_not_finished_over_a_table_that_has_been_written_since(duck):
    duck.sql("s.log", FED, table("append"))
    rest = failing(duck, f"run --full-refresh {days(1, 3)}")
    mend(duck)
    duck.run(days(4))
    assert "Start a new full refresh" in duck.ursid(rest, 1)
    assert day_numbers(duck, "s.log") == [4]


@pytest.mark.needs("standard_sql")
def test_what_has_new_code_is_built_again_with_its_downstream_where_that_is_safe(anywhere):
    anywhere.sql("s.raw", A_DAY, BY_DAY)
    reading = "select * from s.raw where dt = '{{ start_date }}'"
    anywhere.sql("s.fact", reading, BY_DAY, depends="s.raw")
    anywhere.sql("s.log", reading, table("append"), depends="s.raw")
    anywhere.sql("s.apart", A_DAY, BY_DAY)
    anywhere.sql("s.last", "select max(m) as m from s.fact", depends="s.fact")
    rest = failing(anywhere, f"backfill {days(1, 2)}")
    anywhere.sql("s.raw", f"{A_DAY}, 7 as m", BY_DAY)
    assert decisions(anywhere, rest) == [
        ("s.apart", "keep", 2),
        ("s.fact", "build again", 2),
        ("s.last", "build", 1),
        ("s.log", "leave", 2),
        ("s.raw", "build again", 2),
    ]
    assert (anywhere.warehouse.column("select m from s.fact"), day_numbers(anywhere, "s.log")) == ([7, 7], [1, 2])
    assert states(anywhere, days(1, 2))["s.log"] == [(1, 2, "stale", "s.raw was rebuilt")]


def test_a_rebuild_that_fails_halfway_is_finished_by_the_next_try(duck):
    duck.sql("s.a", "select 1 as n")
    duck.sql("s.b", "select n from s.a", depends="s.a")
    duck.sql("s.c", "select n from s.b, feed", depends="s.b")
    rest = failing(duck, "run")
    duck.sql("s.a", "select 2 as m")
    duck.ursid(rest, 1)
    duck.sql("s.b", "select m as n from s.a", depends="s.a")
    mend(duck)
    duck.ursid(rest)
    assert duck.warehouse.column("select n from s.c") == [2]


def test_a_table_that_was_dropped_meanwhile_gets_its_windows_again(duck):
    duck.sql("s.log", A_DAY, table("append"))
    duck.sql("s.total", "select count(*) as n from s.log, feed", depends="s.log")
    rest = failing(duck, f"backfill {days(1, 2)}")
    duck.warehouse.sql("drop table s.log")
    mend(duck)
    duck.ursid(rest)
    assert duck.warehouse.column("select n from s.total") == [2]
