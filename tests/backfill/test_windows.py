"""How a span is cut into windows, and what a dry run says."""

import json
import random
from datetime import UTC, datetime, timedelta
from itertools import pairwise

import pytest

from support.projects import table
from ursid.partitions import partition
from ursid.windows import Window

WEEK = "--start-date 2024-01-01 --end-date 2024-01-07"


def planned(project, flags):
    return json.loads(project.ursid(f"backfill --dry-run -o json {flags}"))


def test_windows_cover_their_span_without_gap_or_overlap():
    chance = random.Random(1)
    for _ in range(400):
        start = datetime(2017, 1, 1, tzinfo=UTC) + timedelta(minutes=15 * chance.randrange(100_000))
        span = Window(start, start + timedelta(hours=chance.randint(1, 2000)))
        unit = chance.choice(["hourly", "daily", "weekly", "monthly", "yearly", "6h", "30 2 * * *"])
        zone = chance.choice(["UTC", "Europe/Berlin", "America/Sao_Paulo", "Asia/Kathmandu", "Australia/Lord_Howe"])
        windows = partition(span, unit, zone)
        assert (windows[0].start, windows[-1].stop) == (span.start, span.stop)
        assert all(each.start < each.stop for each in windows)
        assert all(a.stop == b.start and a.key < b.key for a, b in pairwise(windows))


@pytest.mark.parametrize(
    ("flags", "edges"),
    [
        ("2024-01-01 --end-date 2024-01-02", ["2024-01-01T00:00:00+00:00", "2024-01-02", "2024-01-03"]),
        ("2024-01-01 --end-date 2024-01-02T00:00:00", ["2024-01-01", "2024-01-02"]),
        ("2024-01-03 --end-date 2024-01-09 --partition weekly", ["2024-01-03", "2024-01-08", "2024-01-10"]),
        (
            "2024-01-31 --end-date 2024-03-01 --partition monthly",
            ["2024-01-31", "2024-02-01", "2024-03-01", "2024-03-02"],
        ),
        ("2024-01-01 --end-date 2024-01-01T13:00 --partition 6h", [f"2024-01-01T{hour:02}" for hour in (0, 6, 12, 13)]),
        (
            "2024-03-31 --end-date 2024-04-01 --timezone Europe/Berlin",
            ["2024-03-31T00:00:00+01:00", "2024-04-01T00:00:00+02:00", "2024-04-02T00:00:00+02:00"],
        ),
    ],
)
def test_the_flags_give_these_windows(duck, flags, edges):
    duck.sql("s.a", "select 1 as n")
    windows = planned(duck, f"--start-date {flags}")["windows"]
    found = [*(each["start"] for each in windows), windows[-1]["end"]]
    assert [each[: len(edge)] for each, edge in zip(found, edges, strict=True)] == edges


@pytest.mark.parametrize(
    ("schedule", "count"), [("hourly", 168), ("weekly", 1), ("@weekly", 2), ("0 */12 * * *", 14), ("continuous", 7)]
)
def test_the_schedule_is_the_default_partition(duck, schedule, count):
    duck.pipeline(schedule=schedule)
    duck.sql("s.a", "select 1 as n")
    assert len(planned(duck, WEEK)["windows"]) == count


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--start-date 2024-01-01", "needs its span"),
        (f"{WEEK} --full-refresh", "cannot be a full refresh"),
        (f"{WEEK} --partition fortnightly", "`fortnightly` is not hourly"),
        (f"{WEEK} --partition 1s", "limit of 200,000 windows"),
        (f"{WEEK} --timezone Mars/Olympus", "not a time zone"),
        ("--start-date 2024-02-01 --end-date 2024-01-01", "no time from"),
        (f"{WEEK} --continue", "keeps the backfill's own windows"),
    ],
)
def test_misuse_is_refused(duck, flags, cause):
    assert cause in duck.ursid(f"backfill {flags}", 2)


def test_a_dry_run_explains_each_asset_and_names_what_forces_single_file(duck):
    by_day = table("delete+insert", incremental_key="day")
    duck.seed("s.zones", "id\n1\n")
    duck.rows("s.raw", "[]", by_day)
    duck.sql("s.bounded", "select day from s.raw, s.zones where raw.day <= '{{ end_date }}'", by_day, depends=["s.raw"])
    duck.sql("s.unbounded", "select date '{{ start_date }}' as day from s.raw", by_day, depends=["s.raw"])
    duck.sql("s.report", "select count(*) as n from s.bounded", depends=["s.bounded"])
    duck.script("mailer", "print(1)")
    duck.script("freed", "print(1)", meta={"parallel_windows": True})
    assets = {each["asset"]: each for each in planned(duck, WEEK)["assets"]}
    assert assets["s.zones"]["runs"] == "once, first"
    assert assets["s.report"]["runs"] == "once, last"
    assert assets["freed"]["runs"] == "in every window, side by side"
    assert {name for name, each in assets.items() if each["bottlenecks"]} == {"s.unbounded", "mailer"}
    assert "Bound `day` from above" in assets["s.unbounded"]["bottlenecks"][0]["remedy"]
    assert "parallel_windows: true" in " ".join(duck.ursid(f"backfill {WEEK} --dry-run").split())
    assert not duck.warehouse.has("s.zones")


@pytest.mark.parametrize(
    ("query", "is_proved"),
    [
        ("from s.raw where day <= '{{ end_date }}'", True),
        ("from s.raw r where r.day between '{{ start_date }}' and '{{ end_date }}' and n > 0", True),
        ("from s.raw where cast(day as date) = '{{ start_date }}'", True),
        ("from s.raw, other where day <= '{{ end_date }}'", False),
        ("from other semi join s.raw on true where day <= '{{ end_date }}'", False),
        ("from s.raw where day <= '{{ end_date }}' and n = total()", False),
        ("from s.raw where day >= '{{ start_date }}'", False),
        ("from s.raw where day <= '{{ end_date }}' or n > 0", False),
        ("from s.raw where not day <= '{{ end_date }}'", False),
        ("from s.raw where other <= '{{ end_date }}'", False),
        ("from s.raw where day <= '{{ end_date | add_days(1) }}'", False),
        ("from s.raw where day <= date '{{ end_date }}' + 1", False),
        ("from s.raw a, s.raw b where a.day <= '{{ end_date }}'", False),
        ("from s.raw where day <= '{{ end_date }}' and n = (select max(n) from s.raw)", False),
        ("from (select day, count(*) over () as n from s.raw) t where day <= '{{ end_date }}'", False),
    ],
)
def test_only_a_real_upper_bound_frees_the_upstream(duck, query, is_proved):
    duck.rows("s.raw", "[]", table("append", incremental_key="day"))
    duck.sql("s.reader", f"select 1 as n {query}", table("append"), depends=["s.raw"])
    assert (not planned(duck, WEEK)["assets"][-1]["bottlenecks"]) == is_proved


@pytest.mark.parametrize(
    ("schedule", "second"),
    [("@every 7h", "2024-01-02T04:00:00+00:00"), ("CRON_TZ=Asia/Tokyo @daily", "2024-01-03T00:00:00+09:00")],
)
def test_the_default_partition_has_the_schedules_origin_and_zone(duck, schedule, second):
    duck.pipeline(schedule=schedule, start_date="2024-01-01")
    duck.sql("s.a", "select 1 as n")
    windows = planned(duck, "--start-date 2024-01-02 --end-date 2024-01-03")["windows"]
    assert (windows[0]["start"][:19], windows[1]["start"]) == ("2024-01-02T00:00:00", second)
