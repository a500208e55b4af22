"""Random assets, run over random windows in any order and more than once, leave what a plain model of them does.

The model knows no SQL: a run copies the source's rows of its window, in place of those that it had of it before.
"""

import random
from collections import Counter
from datetime import UTC, datetime, timedelta
from itertools import pairwise
from zoneinfo import ZoneInfo

import pytest

from support.projects import table

pytestmark = pytest.mark.needs("standard_sql")
# The clocks of New York change on the 10th.
FIRST_DAY = datetime(2024, 3, 8)
HOUR, DAY = timedelta(hours=1), timedelta(days=1)
INSTANTS = "instant between timestamptz '{{ start_timestamp }}' and timestamptz '{{ end_timestamp }}'"
CLOCK = "wall between '{{ start_datetime }}' and '{{ end_datetime }}'"
DATES = "dt between '{{ start_date }}' and '{{ end_date }}'"


class Case:
    def __init__(self, project, seed):
        self.project, self.db, self.chance = project, project.warehouse, (chance := random.Random(seed))
        self.zone = ZoneInfo(chance.choice(["UTC", "UTC", "America/New_York", "Asia/Kolkata"]))
        self.strategy = chance.choice([*["time_interval"] * 4, "delete+insert", "merge", "append"])
        self.key = chance.choice(["instant", "utc", "wall", "dt", "written", "cast(wall as date)"])
        is_date = self.key in ("dt", "cast(wall as date)")
        self.by_date = is_date or (self.strategy == "time_interval" and chance.random() < 0.5)
        if self.strategy in ("merge", "append"):
            self.key, self.by_date = "instant", False
        self.look_back = chance.choice([timedelta(), timedelta(), DAY, 2 * HOUR])
        how = table(self.strategy, incremental_key=self.key, time_granularity="date" if self.by_date else "timestamp")
        where = chance.choice([INSTANTS, CLOCK, DATES] if self.by_date else [INSTANTS, CLOCK])
        # Where nothing shows which zone a key is in, rows that are gone from the source can outstay them.
        is_plain = self.zone.key == "UTC" or is_date or where.startswith(f"{self.key} ")
        self.loses_rows = self.strategy == "time_interval" and is_plain
        columns = [{"name": "id", "primary_key": True}, {"name": "v", "update_on_merge": True}]
        modifiers = {"start": f"-{self.look_back // HOUR}h"} if self.look_back else {}
        body = f"select * from src where {where}"
        project.sql("s.t", body, how, columns=columns, interval_modifiers=modifiers)
        # The hour that the clocks skip is left out, since a window's edge there has two readings.
        hours = [each for each in chance.sample(range(-30, 130), 60) if not 48 <= each < 52]
        self.source = {
            id: (FIRST_DAY + hour * HOUR + chance.choice([0, 0.5]) * HOUR, 0) for id, hour in enumerate(hours)
        }
        self.table = []

    def instant(self, wall):
        return wall.replace(tzinfo=self.zone).astimezone(UTC)

    def change_the_source(self):
        for id in self.chance.sample(sorted(self.source), 8):
            self.source[id] = self.source[id][0], self.chance.randrange(1000)
        for id in self.chance.sample(sorted(self.source), 2) if self.loses_rows else ():
            del self.source[id]
        rows = ", ".join(
            f"({id}, {v}, timestamptz '{self.instant(wall)}', timestamp '{self.instant(wall):%F %T}', "
            f"timestamp '{wall}', date '{wall:%F}', '{wall}')"
            for id, (wall, v) in self.source.items()
        )
        named = f"(values {rows}) as t (id, v, instant, utc, wall, dt, written)"
        self.db.sql(f"drop table if exists src; create table src as select * from {named}")

    def run_some_windows(self):
        chance = self.chance
        partition, step = chance.choice([("daily", DAY), ("daily", DAY), ("0 */8 * * *", 8 * HOUR)])
        start = FIRST_DAY + step * chance.randrange(3 * DAY // step)
        edges = [start + step * number for number in range(chance.randint(2, 4))]
        if self.zone.key == "UTC" and chance.random() < 0.4:
            edges, last = [start, edges[-1]], edges[-1] - timedelta(microseconds=1)
            self.project.run(f"--start-date {start:%FT%T} --end-date {last:%FT%T.%f} --apply-interval-modifiers")
        else:
            span = f"--start-date {start:%FT%T} --end-date {edges[-1]:%FT%T}"
            self.project.ursid(f"backfill --again {span} --partition '{partition}' --timezone {self.zone.key}")
        for start, stop in pairwise(edges):
            self.model(start - self.look_back, stop)

    def model(self, start, stop):
        if self.by_date:
            start, stop = start.replace(hour=0), (stop - HOUR).replace(hour=0) + DAY
        new = [(id, wall, v) for id, (wall, v) in self.source.items() if start <= wall < stop]
        if self.strategy != "append":
            self.table = [row for row in self.table if not start <= row[1] < stop]
        self.table += new


@pytest.mark.parametrize("seed", range(16))
def test_a_table_is_what_a_plain_model_of_it_is(project, db, warehouse_name, seed):
    case = Case(project, f"{warehouse_name} {seed}")
    for _ in range(5):
        case.change_the_source()
        case.run_some_windows()
        assert Counter(db.sql("select id, wall, v from s.t")) == Counter(case.table)
    assert case.table


@pytest.mark.parametrize("seed", range(6))
def test_versions_never_overlap_in_whatever_order_windows_run(project, db, warehouse_name, seed):
    chance = random.Random(f"{warehouse_name} {seed}")
    changes = [(id, day, chance.randrange(3)) for id in range(4) for day in range(1, 6) if chance.random() < 0.6]
    rows = ", ".join(f"({id}, date '2024-01-0{day}', {v})" for id, day, v in changes)
    where = chance.choice(["dt = '{{ end_date }}'", "dt <= '{{ end_date }}'"])
    body = f"select distinct on (id) * from (values {rows}) as t (id, dt, v) where {where} order by id, dt desc"
    how = table(chance.choice(["scd2_by_time", "scd2_by_column"]), incremental_key="dt")
    project.sql("s.t", body, how, columns=[{"name": "id", "primary_key": True}])
    expected = []
    for day in chance.choices(range(1, 6), k=8):
        project.run(f"--start-date 2024-01-0{day} --end-date 2024-01-0{day}")
        for id in range(4):
            days = [each for key, each, _ in changes if key == id and (each == day or ("<=" in where and each < day))]
            if days and not any(key == id and each >= days[-1] for key, each in expected):
                expected.append((id, days[-1]))
    versions = db.sql("select id, _valid_from, _valid_until, _is_current from s.t order by 1, 2")
    assert [(id, start.day) for id, start, *_ in versions] == sorted(expected)
    assert all(start <= end and is_current == (end.year == 9999) for _, start, end, is_current in versions)
    assert all(one[2] <= other[1] for one, other in pairwise(versions) if one[0] == other[0])
