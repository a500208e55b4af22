import json
import re
import signal
import subprocess
import sys

import pytest

from support.projects import URSID
from support.servers import eventually, is_running
from support.terminals import drawn_by


def test_init_gives_a_pipeline_that_validates_and_runs(duck, tmp_path):
    (duck.root / ".bruin.yml").unlink()
    duck.ursid("init fresh")
    assert "all is well" in duck.ursid("validate fresh")
    duck.run("fresh")
    rows = duck.ursid("query --asset fresh/assets/mart/visits_by_country.sql --output csv").splitlines()
    assert sorted(rows) == ["Germany,12", "Kenya,30", "Peru,7", "country,visits"]
    assert "exists already" in duck.ursid("init fresh", 1)


@pytest.mark.needs("standard_sql")
def test_query_prints_values_whole_in_each_form(project):
    query = f"query -c {project.warehouse.name} -q \"select 9007199254740993 as n, 1.10 as d, 'a,b' as t, null as e\""
    assert project.ursid(f"{query} -o csv") == 'n,d,t,e\n9007199254740993,1.10,"a,b",\n'
    assert json.loads(project.ursid(f"{query} -o json"))["rows"] == [[9007199254740993, "1.10", "a,b", None]]
    assert project.ursid(query).splitlines()[2].split() == ["9007199254740993", "1.10", "a,b", "NULL"]


def test_a_terminal_gets_a_live_table_and_a_pipe_gets_plain_lines(duck):
    duck.script("slow", "import time; print('[bold]as text'); time.sleep(1)")
    duck.sql("s.t", "from range(1234)", depends="slow")
    screen = drawn_by(duck, "run")
    assert re.search(r"slow +running", screen) and "0/2 steps" in screen and "slow | [bold]as text" in screen
    assert re.search(r"✓ +s.t +succeeded +[\d.]+s +1,234", screen)
    assert "\x1b" not in (plain := duck.run()) and re.search(r"s.t: succeeded in [\d.]+s, 1,234 rows", plain)


def test_json_has_standard_output_to_itself(duck):
    duck.script("t", "print('noise')")
    done = subprocess.run([*URSID, "run", "-o", "json"], cwd=duck.root, capture_output=True, text=True)
    assert json.loads(done.stdout)["status"] == "succeeded" and "noise" in done.stderr


def test_ctrl_c_ends_the_assets_and_exits_130(duck):
    duck.script("t", "import os, time; print('pid', os.getpid()); time.sleep(300)")
    duck.sql("s.after", "select 1", depends="t")
    with duck.started("run") as run:
        run.await_text("pid")
        run.process.send_signal(signal.SIGINT)
        output = run.ends(130)
    assert "2 cancelled" in output and "Traceback" not in output
    eventually(lambda: not is_running(re.search(r"pid (\d+)", output)[1]))


def test_the_runs_own_timeout_fails_it(duck):
    duck.script("t", "import time; time.sleep(300)")
    assert "the run timed out after 1 s" in duck.fails("--timeout 1")


@pytest.mark.parametrize(("answer", "flags", "status"), [("", [], 1), ("n\n", [], 1), ("y\n", [], 0), ("", ["-f"], 0)])
def test_production_is_asked_about(duck, answer, flags, status):
    duck.write(".bruin.yml", (duck.root / ".bruin.yml").read_text().replace("  default:", "  prod-eu:"))
    duck.sql("s.t", "select 1 as n")
    done = subprocess.run(
        [*URSID, "run", "-e", "prod-eu", *flags], cwd=duck.root, input=answer.encode(), capture_output=True
    )
    assert (done.returncode, duck.warehouse.has("s.t")) == (status, status == 0)


def test_the_process_ends_without_tearing_down_under_threads_that_may_be_in_native_code(tmp_path):
    program = """
import atexit, ursid_cli.main as cli
class Witness:
    def __del__(self, write=__import__("os").write):
        write(1, b"torn down")
def main():
    atexit.register(print, "exit handlers ran")
    raise SystemExit(3)
witness, cli.main = Witness(), main
cli.program()
"""
    ended = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=False)
    assert (ended.returncode, ended.stdout) == (3, "exit handlers ran\n")
