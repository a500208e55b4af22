import os
import shlex
import subprocess

import pytest

from support.projects import URSID


def shell(project, line):
    command = ["bash", "-o", "pipefail", "-c", f"{shlex.join(URSID)} {line}"]
    variables = {name: value for name, value in os.environ.items() if name != "PYTHONUNBUFFERED"}
    return subprocess.run(command, cwd=project.root, env=variables, capture_output=True, text=True, timeout=60)


@pytest.mark.parametrize(
    "ending",
    [">&-", "2>&-", "<&- >&- 2>&-", "| head -1", "> /dev/full", "> /dev/full 2>&1", "--output json 2>&1 | head -1"],
)
def test_a_run_succeeds_wherever_its_output_goes(duck, ending):
    duck.python("s.loud", "def materialize():\n    print('loud-mark\\n' * 20_000)\n    return [{'n': 1}]\n", unheard=1)
    ended = shell(duck, f"run --no-log-file {ending}")
    assert (ended.returncode, "Traceback" in ended.stderr) == (0, False), ended.stderr
    assert duck.warehouse.column("select n from s.loud") == [1]
    assert b"loud-mark" not in duck.warehouse.path.read_bytes()
    assert "succeeded" in duck.ursid("runs")


def test_a_question_with_no_input_to_answer_it_runs_nothing(duck):
    duck.write(".bruin.yml", (duck.root / ".bruin.yml").read_text().replace(" default:", " production:"))
    duck.sql("s.one", "select 1 as n")
    ended = shell(duck, "run --environment production <&-")
    assert (ended.returncode, "Nothing was run" in ended.stderr) == (1, True), ended.stderr


def test_a_result_that_cannot_be_written_is_a_failure(duck):
    ended = shell(duck, "query --connection duckdb-default --query 'select 1' --output csv > /dev/full")
    assert (ended.returncode, ended.stderr) == (1, "error: [Errno 28] No space left on device\n")


def test_a_run_goes_on_without_its_log_file(duck):
    duck.sql("s.one", "select 1 as n")
    duck.write(".ursid/logs", "a file in the folder's place")
    assert "cannot be written" in duck.run()
    assert duck.warehouse.column("select n from s.one") == [1]
