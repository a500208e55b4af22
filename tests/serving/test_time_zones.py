"""A pipeline's `timezone`, and what its intervals do when the clocks change."""

import random
from datetime import UTC, datetime, timedelta
from itertools import pairwise
from zoneinfo import ZoneInfo

import pytest

from support.projects import table
from ursid.partitions import partition
from ursid.project.documents import Document
from ursid.project.pipeline import PipelineFile
from ursid.project.schedule import Schedule
from ursid.requesting import new_backfill, new_request
from ursid.templating.dates import window_variables
from ursid.windows import Window, parse_time

CHANGES = {
    "Europe/Berlin": ["2024-03-31T01:00", "2024-10-27T01:00"],
    "America/New_York": ["2024-03-10T07:00", "2024-11-03T06:00"],
    "Australia/Lord_Howe": ["2024-04-06T15:00", "2024-10-05T15:30"],
    "America/Santiago": ["2024-04-07T03:00", "2024-09-08T04:00"],
    "America/Havana": ["2024-03-10T05:00", "2024-11-03T05:00"],
    "Pacific/Apia": ["2011-12-30T10:00", "2012-03-31T14:00", "2012-09-29T14:00"],
}
# With about how many minutes an interval has.
RULES = {"hourly": 60, "*/20 * * * *": 20, "50m": 50, "15 * * * *": 60, "0 */2 * * *": 120, "6h": 360}
RULES |= {"daily": 1440, "30 2 * * *": 1440, "30 1 * * *": 1440, "30 23 * * *": 1440, "0 0 * * *": 1440}
every_zone = pytest.mark.parametrize("zone", CHANGES)


def schedule_of(settings, catchup=True):
    return Schedule.of(settings, Document("pipeline.yml", {"catchup": catchup}))


def ticks(schedule, fired_to, until):
    found = []
    while not fired_to or fired_to < until:
        found.append(schedule.next_interval(fired_to, until))
        fired_to = found[-1].stop.astimezone(UTC)
    return found


def cases(zone):
    """Each rule's ticks from a little before each change to a little after it."""
    chance = random.Random(zone)
    for change in map(parse_time, CHANGES[zone]):
        for rule, minutes in RULES.items():
            start = change - timedelta(minutes=minutes * chance.randint(4, 7) + 60)
            settings = PipelineFile(name="a", schedule=rule, timezone=zone, start_date=start.isoformat())
            yield settings, change, ticks(schedule_of(settings), None, change + timedelta(minutes=4 * minutes + 60))


def assert_tiled(windows):
    assert all(earlier.start < earlier.stop == later.start < later.stop for earlier, later in pairwise(windows))


@every_zone
def test_ticks_tile_time_and_are_a_backfills_windows(zone):
    for settings, _, fired in cases(zone):
        assert_tiled(fired)
        for first, window in list(enumerate(fired))[::2]:
            request = new_backfill(settings, window.start.isoformat(), fired[-1].stop.isoformat(), "", "")
            assert (request.timezone, list(map(str, request.windows()))) == (zone, list(map(str, fired[first:])))


@every_zone
def test_after_a_restart_or_a_pause_in_the_changing_hour_no_interval_comes_twice(zone):
    chance = random.Random(zone)
    for settings, change, fired in cases(zone):
        for _ in range(3):
            down, up = sorted(change + timedelta(minutes=chance.randint(-70, 70)) for _ in "ab")
            fired_to = max(each.stop for each in fired if each.stop <= down)
            left = [each for each in fired if each.start >= fired_to]
            missed = [each for each in left if each.stop <= up]
            assert str(schedule_of(settings).next_interval(fired_to, up)) == str(left[0])
            latest = schedule_of(settings, catchup=False).next_interval(fired_to, up)
            assert str(latest) == str(missed[-1] if missed else left[0])


@every_zone
def test_a_zone_that_is_added_later_goes_on_from_the_last_tick(zone):
    for settings, change, fired in cases(zone):
        earlier = ticks(schedule_of(settings.model_copy(update={"timezone": ""})), None, change)
        later = ticks(schedule_of(settings), earlier[-1].stop, fired[-1].stop)
        assert_tiled([*earlier, *later])
        assert list(map(str, later[1:])) == [str(each) for each in fired if each.start >= later[0].stop]


@every_zone
def test_each_time_on_the_clock_is_between_the_variables_of_one_interval(zone):
    clock = ZoneInfo(zone)
    for settings, change, fired in cases(zone):
        seen = [window_variables(each, change, clock) for each in fired]
        assert len({each["start_timestamp"] for each in seen}) == len(seen)
        for minutes in range(-125, 125, 5):
            shown = f"{(change + timedelta(minutes=minutes)).astimezone(clock):%FT%T}"
            having = [each for each in seen if each["start_datetime"] <= shown <= each["end_datetime"]]
            assert len(having) == 1, (settings.schedule, shown)
        if settings.schedule == "daily":
            assert all(each["start_date"] == each["end_date"] for each in seen)
            assert len({each["start_date"] for each in seen}) == len(seen)


@every_zone
def test_a_run_by_hand_has_the_window_of_a_daily_tick(zone):
    for change in map(parse_time, CHANGES[zone]):
        span = Window(change - timedelta(days=3), change + timedelta(days=3))
        for day in partition(span, "daily", zone)[1:-1]:
            date = f"{day.end:%F}"
            assert new_request(date, date, timezone=zone).window == day
            if date != "2011-12-29":
                assert new_request(timezone=zone, created_at=day.stop).window == day


@pytest.mark.parametrize("day", ["2024-03-31", "2024-10-27"])
def test_hourly_assets_neither_lose_nor_double_an_hour(duck, day):
    duck.pipeline(schedule="hourly", timezone="Europe/Berlin")
    duck.warehouse.sql(f"""create schema s; create table s.source as
        select range as instant, range at time zone 'Europe/Berlin' as clock
        from range(timestamptz '{day} 00:00Z' - interval 4 hours, timestamptz '{day} 06:00Z', interval 20 minutes)""")
    by_clock = "clock between '{{ start_datetime }}' and '{{ end_datetime }}'"
    by_instant = "instant between '{{ start_timestamp }}' and '{{ end_timestamp }}'"
    assets = {
        "s.added_by_clock": (by_clock, table("append")),
        "s.added_by_instant": (by_instant, table("append")),
        "s.by_clock": (by_clock, table("time_interval", incremental_key="clock", time_granularity="timestamp")),
        "s.by_instant": (by_instant, table("time_interval", incremental_key="instant", time_granularity="timestamp")),
        "s.mixed": (by_instant, table("time_interval", incremental_key="clock", time_granularity="timestamp")),
        "s.by_key": (by_instant, table("delete+insert", incremental_key="clock")),
    }
    for name, (condition, how) in assets.items():
        duck.sql(name, f"select * from s.source where {condition}", how, as_written=True)
    duck.ursid(f"backfill --start-date {day}T01:00 --end-date {day}T04:00")
    wanted = duck.warehouse.column(
        f"select epoch(instant) from s.source where clock >= '{day} 01:00' and clock < '{day} 04:00' order by 1"
    )
    assert {
        name: duck.warehouse.column(f"select epoch(instant) from {name} order by 1") for name in assets
    } == dict.fromkeys(assets, wanted)
    assert "nothing is needed" in duck.ursid(f"backfill --start-date {day}T01:00 --end-date {day}T04:00 --needed")


@pytest.mark.parametrize("day", ["2024-03-31", "2024-10-27"])
def test_hours_that_are_moved_across_a_change_are_appended_once(duck, day):
    duck.pipeline(schedule="hourly", timezone="Europe/Berlin")
    query = "select '{{ start_datetime }}' as hour where '{{ start_datetime }}' < '{{ end_datetime }}'"
    duck.sql("s.hours", query, table("append"), interval_modifiers={"start": "-2h", "end": "-2h"})
    duck.ursid(f"backfill --start-date {day}T03:00 --end-date {day}T07:00")
    hours = [int(each[11:13]) for each in duck.warehouse.column("from s.hours order by 1")]
    assert hours == ([0, 1, 3, 4] if day == "2024-03-31" else [2, 3, 4])


@pytest.mark.parametrize("zone", ["America/New_York", "Asia/Tokyo"])
def test_each_date_is_appended_once_when_a_pipeline_with_history_gets_a_zone(duck, zone):
    duck.pipeline(schedule="daily", start_date="2024-01-01")
    duck.sql("s.days", "select '{{ start_date }}' as day", table("append"))
    duck.ursid("backfill --needed --end-date 2024-01-03")
    duck.pipeline(schedule="daily", start_date="2024-01-01", timezone=zone)
    assert "Will leave" not in duck.ursid("backfill --needed --end-date 2024-01-05")
    assert "missing" not in duck.ursid("assets --end-date 2024-01-05")
    assert duck.warehouse.column("select day from s.days order by 1") == [f"2024-01-0{each}" for each in range(1, 6)]


@pytest.mark.parametrize("zone", ["America/New_York", "Asia/Tokyo"])
def test_days_that_begin_in_the_morning_keep_their_dates_in_a_zone_and_so_does_one_that_failed(duck, zone):
    settings = {"schedule": "0 6 * * *", "start_date": "2024-01-01T06:00"}
    duck.pipeline(**settings)
    duck.warehouse.sql("create schema s; create table s.bad as select '2024-01-03' as day")
    query = "select if('{{ start_date }}' in (from s.bad), error('no'), '{{ start_date }}') as day"
    duck.sql("s.days", query, table("append"))
    duck.ursid("backfill --needed --end-date 2024-01-04T06:00", 1)
    duck.warehouse.sql("delete from s.bad")
    duck.pipeline(**settings, timezone=zone)
    assert "Will leave" not in duck.ursid("backfill --needed --end-date 2024-01-06T06:00")
    assert duck.warehouse.column("select day from s.days order by 1") == [f"2024-01-0{each}" for each in range(1, 6)]
    assert "nothing is needed" in duck.ursid("backfill --needed --end-date 2024-01-06T06:00")
    assert "failed" not in duck.ursid("assets --end-date 2024-01-06T06:00")


BY_THE_CLOCK = {
    "s.days": "select '{{ start_date }}'::timestamp as t",
    "s.hours": "from generate_series(timestamp '{{ start_datetime }}', timestamp '{{ end_datetime }}', to_hours(1))",
}


@pytest.mark.parametrize("seed", range(3))
def test_each_date_and_hour_is_appended_once_however_the_zone_changes(duck, seed):
    zones = ["UTC", "Asia/Tokyo", "America/New_York", "Pacific/Kiritimati", "Pacific/Honolulu", "Asia/Kolkata"]
    for name, query in BY_THE_CLOCK.items():
        duck.sql(name, query, table("append"), as_written=True)
    for day, zone in enumerate(random.Random(seed).sample(zones, 4), 1):
        duck.pipeline(schedule="daily", start_date="2024-01-01", timezone=zone)
        assert "Will leave" not in duck.ursid(f"backfill --needed --end-date 2024-01-0{2 * day}")
    assert "missing" not in duck.ursid("assets --end-date 2024-01-08")
    start = datetime(2024, 1, 1)
    assert duck.warehouse.column("from s.days order by 1") == [start + timedelta(days=each) for each in range(8)]
    assert duck.warehouse.column("from s.hours order by 1") == [start + timedelta(hours=each) for each in range(192)]


def test_a_window_that_would_pass_over_hours_of_the_clock_is_refused(duck):
    duck.pipeline(schedule="daily", start_date="2024-01-01")
    duck.sql("s.hours", BY_THE_CLOCK["s.hours"], table("append"), as_written=True)
    duck.sql("s.both", "select '{{ start_datetime }}' as a, '{{ start_timestamp }}' as b", table("append"))
    duck.ursid("backfill --needed --end-date 2024-01-01")
    duck.pipeline(schedule="daily", start_date="2024-01-01", timezone="Asia/Tokyo")
    said = " ".join(duck.ursid("run --needed --start-date 2024-01-02T09:00 --end-date 2024-01-02T23:59:59", 1).split())
    assert "would pass over 2024-01-02" in said and "either by its datetimes or by its timestamps" in said
    duck.ursid("backfill --needed --end-date 2024-01-02 --selector s.hours")
    assert duck.warehouse.sql("select count(*), count(distinct h) from s.hours t (h)") == [(48, 48)]


def test_commands_take_the_pipelines_zone_and_refuse_another(duck):
    duck.pipeline(timezone="Pacific/Kiritimati")
    duck.sql("s.a", "select '{{ start_timestamp }}' as since")
    days = [datetime.now(ZoneInfo("Pacific/Kiritimati")) - timedelta(days=1)]
    duck.run()
    days.append(datetime.now(ZoneInfo("Pacific/Kiritimati")) - timedelta(days=1))
    assert duck.warehouse.column("from s.a")[0] in {f"{each:%F}T00:00:00.000000+14:00" for each in days}
    assert "2024-01-05T00:00:00.000000+14:00" in duck.ursid("render s.a --start-date 2024-01-05")
    span = "--start-date 2024-01-01 --end-date 2024-01-02 --dry-run"
    assert "Pacific/Kiritimati" in duck.ursid(f"backfill {span} --partition 6h")
    for command in (f"backfill {span}", "assets"):
        assert "cut in Pacific/Kiritimati" in duck.ursid(f"{command} --timezone UTC", 2)


@pytest.mark.parametrize(
    ("lines", "said"),
    [
        ("timezone: Europe/Berln", "Did you mean `Europe/Berlin`?"),
        ("timezone: new york", "Did you mean `America/New_York`?"),
        ("timezone: UTC\nschedule: CRON_TZ=Asia/Tokyo @daily", "`schedule` names Asia/Tokyo"),
    ],
)
def test_a_wrong_zone_is_told_with_its_line(duck, lines, said):
    duck.write("pipeline.yml", f"name: sample\n{lines}\n")
    output = duck.ursid("validate", 1)
    assert "pipeline.yml:2" in output
    assert said in output
