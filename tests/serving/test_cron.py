"""Schedules in robfig/cron's form, in time zones, and against a backfill."""

import random
from datetime import UTC, datetime, timedelta
from itertools import pairwise

import pytest

from ursid.partitions import partition
from ursid.project.documents import Document
from ursid.project.pipeline import PipelineFile
from ursid.project.schedule import Schedule, schedule_warnings
from ursid.windows import Window, parse_time


def intervals(period, start, count):
    settings = PipelineFile(name="a", schedule=period, start_date=start)
    schedule, found = Schedule.of(settings, Document("pipeline.yml", {"catchup": True})), []
    for _ in range(count):
        found.append(schedule.next_interval(found[-1].stop if found else None, datetime.now(UTC)))
    return found


def ends(period, start, count):
    return [f"{each.stop.astimezone(UTC):%m-%d %H:%M}" for each in intervals(period, start, count)]


@pytest.mark.parametrize(
    ("period", "expected"),
    [
        ("0 6 ? * MON", ["01-01 06:00", "01-08 06:00", "01-15 06:00"]),
        ("0 6 2 feb-Mar ?", ["02-02 06:00", "03-02 06:00", "02-02 06:00"]),
        ("5/20 * * * *", ["01-01 00:05", "01-01 00:25", "01-01 00:45", "01-01 01:05"]),
        ("0 0 * * 1/2", ["01-03 00:00", "01-05 00:00", "01-08 00:00"]),
        ("0 0 13 * fri", ["01-05 00:00", "01-12 00:00", "01-13 00:00"]),
        ("0 0 */10 * fri", ["01-05 00:00", "01-11 00:00", "01-12 00:00"]),
        ("0 0 3 * */6", ["01-03 00:00", "01-06 00:00", "01-07 00:00"]),
        ("0 0 3,* * fri", ["01-05 00:00", "01-12 00:00"]),
        ("0 0 */1 * fri", ["01-05 00:00", "01-12 00:00"]),
        ("@weekly", ["01-07 00:00", "01-14 00:00"]),
        ("weekly", ["01-08 00:00", "01-15 00:00"]),
        ("@every 1h30m", ["01-01 01:30", "01-01 03:00"]),
        ("CRON_TZ=Asia/Tokyo 0 6 * * *", ["12-31 21:00", "01-01 21:00"]),
        ("TZ=America/New_York  @daily", ["01-02 05:00", "01-03 05:00"]),
        ("TZ=Asia/Kathmandu @hourly", ["12-31 19:15", "12-31 20:15"]),
    ],
)
def test_a_schedule_from_the_first_of_january_ends_its_intervals_at(period, expected):
    assert ends(period, "2024-01-01", len(expected)) == expected


@pytest.mark.parametrize(
    ("rule", "start", "expected"),
    [
        ("30 2 * * *", "2024-03-30", ["03-30 01:30", "03-31 01:00", "04-01 00:30"]),
        ("30 2 * * *", "2024-10-26", ["10-26 00:30", "10-27 00:30", "10-28 01:30"]),
        ("0 * * * *", "2024-10-27T01:00", ["10-27 00:00", "10-27 01:00", "10-27 02:00"]),
        ("0 * * * *", "2024-03-31T01:00", ["03-31 01:00", "03-31 02:00"]),
    ],
)
def test_a_change_of_the_clocks_neither_skips_nor_repeats_a_tick(rule, start, expected):
    assert ends(f"CRON_TZ=Europe/Berlin {rule}", start, len(expected)) == expected


def test_a_window_has_the_dates_of_the_schedules_zone():
    (day,) = intervals("CRON_TZ=Europe/Berlin @daily", "2024-03-31", 1)
    assert str(day) == "2024-03-31T00:00:00.000000+01:00/2024-03-31T23:59:59.999999+02:00"


CHANGES = {
    "Europe/Berlin": ["2024-03-31T01:00", "2024-10-27T01:00"],
    "America/Sao_Paulo": ["2017-10-15T03:00", "2018-02-18T02:00"],
    "America/Havana": ["2024-03-10T05:00", "2024-11-03T05:00"],
    "Australia/Lord_Howe": ["2024-04-06T15:00", "2024-10-05T15:30"],
    "Pacific/Apia": ["2011-12-30T10:00"],
}
RULES = ["@hourly", "@daily", "*/20 * * * *", "30 2 * * *", "0,30 0-3,23 * * *", "0 */2 * * *", "@every 50m", "7h"]


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize("zone", CHANGES)
def test_a_backfill_of_any_part_of_a_schedule_has_its_windows(zone, rule):
    chance, period = random.Random(zone + rule), f"CRON_TZ={zone} {rule}"
    for change in CHANGES[zone]:
        start = (parse_time(change) - timedelta(minutes=10 * chance.randint(12, 30))).isoformat()
        fired = intervals(period, start, 25)
        assert all(earlier.stop == later.start < later.stop for earlier, later in pairwise(fired))
        unit = PipelineFile(name="a", schedule=period, start_date=start).default_partition
        for first in range(24):
            windows = partition(Window(fired[first].start, fired[-1].stop), unit, "UTC")
            assert list(map(str, windows)) == list(map(str, fired[first:]))


def test_a_length_counts_from_the_schedules_origin_wherever_a_backfill_begins():
    unit = PipelineFile(name="a", schedule="@every 7h", start_date="2024-01-01").default_partition
    windows = partition(Window(parse_time("2024-01-02"), parse_time("2024-01-03")), unit, "UTC")
    assert [each.start.hour for each in windows] == [0, 4, 11, 18]


@pytest.mark.parametrize(
    ("period", "said"),
    [
        ("CRON_TZ=Mars/Olympus 0 6 * * *", "not a time zone"),
        ("CRON_TZ=UTC", "is not hourly"),
        ("0 25 * * *", "bad hour"),
        ("0 6 * *", "number of fields"),
        ("@every soon", "is not hourly"),
        ("1M", "is not hourly"),
        ("0 0 31 2 *", "bad day-of-month"),
    ],
)
def test_a_schedule_that_cannot_fire_says_why(period, said):
    (problem,) = schedule_warnings(PipelineFile(name="a", schedule=period), Document("pipeline.yml", {}))
    assert said in problem.cause
