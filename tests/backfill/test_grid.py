"""A cell is green only if its window's rows are published and its checks have passed."""

import json
import re
import signal

import pytest

from support.projects import table
from support.servers import eventually
from support.serving import served
from support.terminals import drawn_by

BACKFILL = "backfill --start-date 2024-01-01 --end-date 2024-01-03"
DAY = "select date '{{ start_date }}' as day"
ADVISORY = [{"name": "not late", "query": "select '{{ start_date }}' > '2024-01-01'", "value": 0, "blocking": False}]


def cells(project, server):
    return server.get(f"/runs/{json.loads(project.ursid('runs -o json'))[0]['id']}/grid")["cells"]


def marks(project, arguments, asset):
    """The asset's row in the last grid that a terminal was shown."""
    screen = drawn_by(project, arguments)
    return re.findall(rf"(?m)^{asset} +([■◧✗□⊘·▶○◷]+)", screen)[-1]


def refused_on_the_last_day(project):
    body = "import os\ndef materialize():\n    return [{'day': int(os.environ['BRUIN_START_DATE'][-1])}]"
    columns = [{"name": "day", "checks": [{"name": "max", "value": 2}]}]
    project.python("s.loaded", body, table("append"), columns=columns)


def test_a_check_that_does_not_block_and_a_refused_load_are_red(duck):
    duck.sql("s.checked", DAY, table("append"), custom_checks=ADVISORY)
    refused_on_the_last_day(duck)
    assert marks(duck, f"{BACKFILL} --on-failure continue", "s.checked") == "■✗✗"
    assert marks(duck, "backfill --continue", "s.loaded") == "■■✗"
    with served(duck) as server:
        assert cells(duck, server) == {"s.checked": "sff", "s.loaded": "ssf"}


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL], ids=["cancelled", "abandoned"])
def test_windows_that_a_continued_run_has_not_got_to_are_not_green(duck, gate, stop):
    duck.sql("s.checked", DAY, table("append"), custom_checks=ADVISORY)
    refused_on_the_last_day(duck)
    duck.ursid(f"{BACKFILL} --on-failure continue", 1)
    duck.script("held", f"import os\nos.environ['BRUIN_START_DATE']\n{gate.code}")
    with served(duck) as server, duck.started("backfill --continue --max-parallel 1") as command:
        gate.await_arrival()
        expected = {"s.checked": "sww", "s.loaded": "ssw"}
        eventually(lambda: cells(duck, server) == {**expected, "held": "r.."})
        command.process.send_signal(stop)
        command.process.wait(60)
        gate.open()
        assert expected.items() <= cells(duck, server).items()


def test_a_check_that_has_been_removed_no_longer_counts_once_its_window_is_continued(duck):
    duck.sql("s.checked", DAY, table("append"), custom_checks=ADVISORY)
    duck.ursid(f"{BACKFILL} --on-failure continue", 1)
    duck.sql("s.checked", DAY, table("append"))
    duck.ursid("backfill --continue")
    with served(duck) as server:
        assert cells(duck, server) == {"s.checked": "sss"}


def test_an_extract_whose_load_new_code_has_taken_away_is_not_green(duck):
    refused_on_the_last_day(duck)
    duck.ursid(BACKFILL, 1)
    duck.python("s.loaded", "def materialize():\n    return []", table("append"), enabled=False)
    duck.ursid("backfill --continue")
    with served(duck) as server:
        assert cells(duck, server) == {"s.loaded": "ss."}


def test_a_run_that_leaves_out_the_checks_or_the_write_is_not_green(duck):
    checks = [{"name": "some", "query": "select count(*) from s.checked where day = '{{ start_date }}'", "value": 1}]
    duck.sql("s.checked", DAY, table("append"), custom_checks=checks)
    duck.sql("s.plain", DAY, table("append"))
    with served(duck) as server:
        assert marks(duck, f"{BACKFILL} --only main", "s.checked") == "◧◧◧"
        assert cells(duck, server) == {"s.checked": "ppp", "s.plain": "sss"}
        duck.ursid(f"{BACKFILL} --only checks")
        assert cells(duck, server) == {"s.checked": "ppp"}


def test_a_check_that_one_pass_settled_for_several_windows_leads_to_that_pass(duck):
    columns = [{"name": "day", "checks": [{"name": "not_null"}, {"name": "unique"}]}]
    duck.sql("s.t", DAY, table("append"), columns=columns)
    duck.ursid("backfill --start-date 2024-01-01 --end-date 2024-01-20")
    steps = json.loads(duck.ursid("status --sql -o json"))["steps"]
    assert all("count(DISTINCT" in str(step["sql"]) for step in steps if step["kind"] == "check")
