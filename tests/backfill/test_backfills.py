"""Backfills at work: in parallel, through failures, and beside other runs."""

import json
import re
from datetime import date

import pytest

from support.projects import Project, table
from support.servers import eventually

WEEK = "backfill --start-date 2024-01-01 --end-date 2024-01-07"
BY_DAY = table("delete+insert", incremental_key="day")
DAYS = [date(2024, 1, day) for day in range(1, 8)]


def daily(project, name, materialization, first="pass", **header):
    body = f"""
        import os, time
        from datetime import date
        from pathlib import Path

        def materialize():
            day = date.fromisoformat(os.environ["BRUIN_START_DATE"])
            {first}
            return [{{"day": day, "run": os.environ["BRUIN_RUN_ID"]}}]
    """
    project.python(name, body, materialization, **header)


def waiting_for(file):
    return f"[time.sleep(0.05) for _ in iter(Path('{file}').exists, True)]"


def days_in(project, name):
    return [day.day for day in project.warehouse.column(f"select day from {name} order by day")]


def test_extracts_overlap_while_commits_keep_their_order(anywhere, db, tmp_path):
    # The first window ends only after the second has.
    wait = f"{waiting_for(tmp_path / 'second')} if day.day == 1 else Path('{tmp_path}/second').touch()"
    daily(anywhere, "s.raw", table("append"), wait)
    anywhere.sql("s.seen", "select date '{{ start_date }}' as day, count(*) as n from s.raw", BY_DAY, depends=["s.raw"])
    anywhere.sql("s.total", "select count(*) as n from s.seen", depends=["s.seen"])
    report = json.loads(
        (output := anywhere.ursid("backfill --start-date 2024-01-01 --end-date 2024-01-03 -o json"))[
            output.index("\n{") :
        ]
    )
    assert db.sql("select day, n from s.seen order by day") == [(DAYS[0], 1), (DAYS[1], 2), (DAYS[2], 3)]
    assert db.column("select n from s.total") == [3]
    assert [each["rows"] for each in report["assets"]] == [3, 3, 1]
    assert len({run for run in db.column("select run from s.raw") if run.startswith(f"{report['run']}__2024")}) == 3


@pytest.mark.parametrize(
    ("on_failure", "appended", "fitting", "replaced"),
    [("stop", [1, 2], [1, 2], [2]), ("continue", [1, 2, 4, 5, 6, 7], [1, 2, 4, 5, 6, 7], [2])],
)
def test_what_commits_past_a_failed_window_and_that_continue_repeats_nothing(
    pg, on_failure, appended, fitting, replaced
):
    fail = "assert day.day != 3 or Path('mended').exists()"
    for name, how in {"s.appended": table("append"), "s.fitting": BY_DAY, "s.replaced": table()}.items():
        daily(pg, name, how, fail)
    output = pg.ursid(f"{WEEK} --on-failure {on_failure}", 1)
    assert [days_in(pg, name) for name in ("s.appended", "s.fitting", "s.replaced")] == [appended, fitting, replaced]
    assert "Failed windows: 2024-01-03\n" in output
    pg.write("mended", "")
    pg.ursid(re.search(r"what is left: ursid (.*)", output)[1])
    assert [days_in(pg, name) for name in ("s.appended", "s.fitting", "s.replaced")] == [[*range(1, 8)]] * 2 + [[7]]
    assert "nothing to continue" in pg.ursid("backfill --continue")


def test_a_batch_that_reaches_outside_its_window_does_not_pass_a_failed_one(duck):
    body = (
        "select date '2024-01-01' as day, '{{ start_date }}' as wrote {{ ', nonsense' if start_date == '2024-01-03' }}"
    )
    duck.sql("s.month", body, BY_DAY)
    duck.ursid(f"{WEEK} --on-failure continue", 1)
    assert duck.warehouse.column("select wrote from s.month") == ["2024-01-02"]


def test_fail_fast_cancels_what_is_running(duck):
    daily(duck, "s.raw", BY_DAY, "time.sleep(0 if day.day == 2 else 600); assert day.day != 2")
    assert "Failed (s.raw failed)" in duck.ursid(f"{WEEK} --on-failure fail-fast", 1)


def test_a_failed_check_holds_the_downstream_back(duck):
    check = [{"name": "n", "checks": [{"name": "positive"}]}]
    body = "select date '{{ start_date }}' as day, {{ -1 if start_date == '2024-01-04' else 1 }} as n"
    duck.sql("s.raw", body, BY_DAY, columns=check)
    duck.sql("s.next", "select * from s.raw where day = '{{ start_date }}'", BY_DAY, depends=["s.raw"])
    duck.ursid(WEEK, 1)
    assert not duck.warehouse.has("s.next") or set(days_in(duck, "s.next")) <= {1, 2, 3}


def test_running_ahead_is_bounded(duck, tmp_path):
    (marks := tmp_path / "marks").mkdir()
    count = f"time.sleep(3), print('ahead:', len(os.listdir('{marks}')))"
    wait = f"Path('{marks}', str(day)).touch(); day.day == 1 and ({count})"
    daily(duck, "s.raw", BY_DAY, wait)
    assert "ahead: 6\n" in duck.ursid("backfill --start-date 2024-01-01 --end-date 2024-01-12 --workers 2")


def test_a_backfill_lets_another_pipelines_run_go_first_and_uses_workers_that_join(pg, cluster, tmp_path):
    (first,) = cluster.start_workers(1, ["--concurrency", "1"])
    order, gate = tmp_path / "order", tmp_path / "gate"
    work = f"open('{order}', 'a').write('b'); {waiting_for(gate)}; time.sleep(0.2)"
    for number in range(6):
        daily(pg, f"s.raw{number}", BY_DAY, work)
    other = Project(tmp_path / "other", pg.warehouse, pg.variables)
    other.pipeline(name="other")
    other.script("urgent", f"open('{order}', 'a').write('R')")
    with pg.started(f"{WEEK} --verbose") as backfill:
        eventually(order.exists)
        with other.started("run --verbose") as run:
            run.await_text("extract queued")
            gate.touch()
            run.ends()
        cluster.start_workers(1, ["--concurrency", "4"])
        eventually(lambda: len(set(re.findall(r"running on (\S+)", backfill.output))) == 2)
        first.process.terminate()
        backfill.ends()
    assert order.read_text().index("R") <= 2
    assert all(days_in(pg, f"s.raw{number}") == [*range(1, 8)] for number in range(6))


FAILING_ON_THE_SECOND = "select date '{{ start_date }}' as day {{ ', nonsense' if start_date == '2024-01-02' }}"


@pytest.mark.parametrize("zone", ["America/New_York", "Asia/Tokyo"])
def test_a_date_fits_its_window_in_any_zone(duck, zone):
    duck.sql("s.days", FAILING_ON_THE_SECOND, BY_DAY)
    duck.ursid(f"{WEEK} --on-failure continue --timezone {zone}", 1)
    assert days_in(duck, "s.days") == [1, 3, 4, 5, 6, 7]


def test_a_check_that_does_not_block_holds_no_window_back(duck):
    check = {
        "name": "odd",
        "blocking": False,
        "value": 0,
        "query": "select {{ 1 if start_date == '2024-01-02' else 0 }}",
    }
    duck.sql("s.days", "select date '{{ start_date }}' as day", table("append"), custom_checks=[check])
    duck.ursid(f"{WEEK} --on-failure continue", 1)
    assert days_in(duck, "s.days") == [*range(1, 8)]


def test_a_template_that_breaks_fails_only_its_own_steps(duck):
    enabled = "{{ 'maybe' if start_date == '2024-01-03' else 'true' }}"
    duck.sql("s.days", "select date '{{ start_date }}' as day", table("append"), enabled=enabled)
    duck.sql("s.broken", "select {{ 1 + }}")
    assert "does not render" in duck.ursid(f"{WEEK} --on-failure continue --no-validation", 1)
    assert days_in(duck, "s.days") == [1, 2, 4, 5, 6, 7]


def test_continue_runs_a_mended_asset_that_no_longer_uses_the_window(duck):
    duck.sql("s.source", FAILING_ON_THE_SECOND)
    duck.sql("s.days", "select * from s.source", table("append"), depends=["s.source"])
    duck.ursid(WEEK, 1)
    duck.sql("s.source", "select date '2024-01-09' as day")
    duck.ursid("backfill --continue")
    assert days_in(duck, "s.days") == [1, *[9] * 6]
