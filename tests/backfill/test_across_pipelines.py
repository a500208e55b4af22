"""A backfill of several pipelines leaves what their schedules would have left."""

import json

import pytest

from support.pipelines import on, split
from support.projects import table

SPAN = "--start-date 2024-01-01 --end-date 2024-01-03"
DAY = "date '{{ start_date }}'"
BY_DAY = table("time_interval", incremental_key="dt", time_granularity="date")
ONE_ROW = f"select {DAY} as dt, day({DAY}) as n"
TOTAL = f"select {DAY} as dt, sum(n) as n from s.source"


@pytest.fixture
def pair(duck):
    return split(duck, "feed", "mart")


def backfill(project, arguments=SPAN, status=0):
    output = project.ursid(f"backfill {arguments} --output json", status)
    return [run["pipeline"] for run in json.loads(output[output.index("{\n") :])["runs"]]


def seen(project):
    return project.warehouse.column("select n from s.seen order by dt, n")


def test_a_reader_that_keeps_to_its_window_follows_the_whole_of_its_upstream(duck, pair):
    pair[0].sql("s.source", ONE_ROW, BY_DAY, uri="source")
    pair[1].sql("s.seen", f"{TOTAL} where dt <= {DAY}", BY_DAY, depends=on("source"))
    pair[1].sql("s.report", "select sum(n) as n from s.source", depends=on("source"))
    assert backfill(duck) == ["feed", "mart"]
    assert seen(duck) == [1, 3, 6]


@pytest.mark.parametrize(("how", "expected"), [(table(), [1, 2, 3]), (BY_DAY, [1, 3, 6])], ids=["rebuilt", "growing"])
def test_a_reader_that_could_see_a_later_window_goes_window_by_window(duck, pair, how, expected):
    pair[0].sql("s.source", ONE_ROW, how, uri="source")
    pair[1].sql("s.seen", TOTAL, table("append"), depends=on("source"))
    assert "go window by window, in 6 runs" in duck.ursid(f"backfill {SPAN} --dry-run")
    assert backfill(duck) == ["feed", "mart"] * 3
    assert seen(duck) == expected


@pytest.mark.parametrize("holder", [0, 1])
def test_so_does_the_reader_of_a_rebuild_that_follows_a_growing_table(duck, pair, holder):
    pair[0].sql("s.days", ONE_ROW, BY_DAY, uri="days")
    pair[holder].sql("s.source", "select sum(n) as n from s.days", uri="source", depends=on("days"))
    pair[1].sql("s.seen", TOTAL, BY_DAY, depends=on("source"))
    backfill(duck)
    assert seen(duck) == [1, 3, 6]


def test_a_table_that_the_sql_names_counts_without_a_dependency_on_it(duck, pair):
    pair[0].sql("s.source", ONE_ROW)
    pair[0].sql("s.fixed", "select 1 as n", uri="fixed")
    pair[1].sql("s.seen", TOTAL, BY_DAY, depends=on("fixed"))
    backfill(duck)
    assert seen(duck) == [1, 2, 3]


@pytest.mark.parametrize(
    ("schedules", "expected"), [(("12h", "daily"), [1, 2, 3]), (("daily", "12h"), [1, 1, 2, 2, 3, 3])]
)
def test_each_pipeline_keeps_its_own_schedule(duck, pair, schedules, expected):
    for pipeline, schedule in zip(pair, schedules, strict=True):
        pipeline.pipeline(name=pipeline.root.name, schedule=schedule)
    pair[0].sql("s.source", ONE_ROW, uri="source")
    pair[1].sql("s.seen", TOTAL, table("append"), depends=on("source"))
    assert backfill(duck) == ["feed", "mart"] * 3
    assert seen(duck) == expected


def test_after_a_failure_the_upstream_stays_at_the_window_that_its_reader_needs(duck, pair):
    pair[0].sql("s.source", ONE_ROW, uri="source")
    failing = f"{TOTAL} where case when n = 2 then error('no') else true end"
    pair[1].sql("s.seen", failing, table("append"), depends=on("source"), as_written=True)
    assert backfill(duck, status=1) == ["feed", "mart"] * 2
    pair[1].sql("s.seen", TOTAL, table("append"), depends=on("source"))
    assert backfill(duck, "--continue") == ["mart", "feed", "mart"]
    assert seen(duck) == [1, 2, 3]


@pytest.fixture
def one_window(pair):
    for pipeline in pair:
        pipeline.pipeline(name=pipeline.root.name, start_date="2024-01-01")
    pair[0].sql("s.source", ONE_ROW, uri="source")
    pair[1].sql("s.seen", TOTAL, BY_DAY, depends=on("source"))


def test_needed_takes_turns_only_where_there_is_something_to_build(duck, one_window):
    backfill(duck, "--needed --end-date 2024-01-04")
    assert backfill(duck, "--needed --end-date 2024-01-04") == ["feed", "mart"]
    assert backfill(duck, "--needed --end-date 2024-01-06") == ["feed", "mart"] * 3
    assert backfill(duck, "--needed --end-date 2024-01-07") == ["feed", "mart"]
    assert seen(duck) == [1, 2, 3, 4, 5, 6, 7]


def test_needed_never_builds_a_window_from_a_table_that_holds_a_later_one(duck, one_window):
    backfill(duck, "--start-date 2024-01-02 --end-date 2024-01-03")
    for paths in ("", "mart"):
        assert "holds one window" in duck.ursid(f"backfill {paths} --needed --end-date 2024-01-03", 1)
    assert seen(duck) == [2, 3]
    backfill(duck, "--start-date 2024-01-01 --end-date 2024-01-01")
    backfill(duck, "--needed --end-date 2024-01-03")
    assert seen(duck) == [1, 2, 3]
    assert duck.warehouse.column("select n from s.source") == [3]


def test_nothing_starts_if_a_later_run_would_append_a_window_twice(duck, pair):
    pair[0].sql("s.source", ONE_ROW, uri="source")
    pair[1].sql("s.seen", TOTAL, table("append"), depends=on("source"))
    backfill(duck, "--start-date 2024-01-03 --end-date 2024-01-03")
    assert "--again" in duck.ursid(f"backfill {SPAN}", 1)
    assert seen(duck) == [3]


def test_an_append_that_goes_by_dates_takes_its_turns_within_a_day(duck, pair):
    pair[0].sql("s.source", "select timestamp '{{ start_datetime }}' as ts, day(ts) as n", uri="source")
    pair[1].sql("s.seen", TOTAL, table("append"), depends=on("source"))
    backfill(duck, f"{SPAN} --partition 12h")
    assert seen(duck) == [1, 2, 3]
