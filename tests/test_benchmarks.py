"""The benchmarks still run, and notice wrong rows. Nothing here asserts a time."""

import json
import subprocess
import sys
from importlib import import_module
from pathlib import Path
from xml.etree import ElementTree

import pytest

BENCHMARKS = Path(__file__).parents[1] / "benchmarks"


def compare(*arguments):
    result = subprocess.run([sys.executable, BENCHMARKS / "compare.py", *arguments], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return result.stdout


@pytest.fixture
def part(monkeypatch):
    monkeypatch.syspath_prepend(BENCHMARKS)
    return lambda name: import_module(f"comparison.{name}")


def test_a_smoke_run_measures_every_case_and_can_be_added_to_and_redrawn(tmp_path, part):
    def recorded():
        return json.loads((tmp_path / "results.json").read_text())["cases"]

    compare("--smoke", "--output", tmp_path)
    first = recorded()
    assert first.keys() == part("cases").CASES.keys()
    assert all(entry["samples"] for case in first.values() for entry in case.values())

    compare("windows", "--only", "bare", "--repeats", "2", "--smoke", "--output", tmp_path)
    second = recorded()
    assert len(second["windows"].pop("bare SQL")["samples"]["whole process"]) == 2
    del first["windows"]["bare SQL"]
    assert second == first

    (tmp_path / "chart.svg").unlink()
    assert "at most 1.25" in compare("--redraw", "--output", tmp_path)
    assert "DuckDB alone" in ElementTree.parse(tmp_path / "chart.svg").getroot().itertext()


@pytest.mark.parametrize(
    "damage",
    [
        "delete from orders where id = 3",
        "insert into orders select * from orders where id = 3",
        "update orders set note = null where id = 3",
        "update orders set amount = amount + 0.01 where id = 3",
        "update orders set id = 7 - id where id in (3, 4)",
    ],
)
def test_the_checksum_notices_one_wrong_row(duck, part, damage):
    orders, db = part("orders"), duck.warehouse
    expected = orders.CHECKER.expected(orders.select(0, 10))
    db.sql(f"create table orders as {orders.select(0, 10)}")
    orders.CHECKER.check(db, "from orders", expected)
    db.sql(damage)
    with pytest.raises(part("bench").Failure, match="wrong rows"):
        orders.CHECKER.check(db, "from orders", expected)


def test_a_contender_that_fails_is_reported_and_the_others_go_on(postgres_server, part):
    case = part("case")
    broken = case.Contender("broken", case.Role.PEER, lambda bench: lambda _round: bench.timed("false"))
    sound = case.Contender("sound", case.Role.FLOOR, lambda _bench: lambda round_: {"round": round_})
    both = case.Case("sample", "Sample", [broken, sound], [])
    entries = part("measuring").measure(both, both.contenders, postgres_server, repeats=2, is_smoke=False)
    assert (entries["broken"].failure, entries["broken"].samples) == ("exit status 1", {})
    # Round 0 is the warm-up.
    assert entries["sound"].samples == {"round": [1, 2]}
