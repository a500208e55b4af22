"""The process that a Python asset runs in."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from uv import find_uv_bin

from support.projects import API_KEY
from support.servers import eventually, is_running
from support.wheels import wheel

REPORT = "import json\ndef report(value): open('report.json', 'w').write(json.dumps(value))\n"


def reported(project, folder="."):
    return json.loads((project.root / folder / "report.json").read_text())


def test_the_asset_gets_its_context_and_its_secrets_but_not_ursids_settings(duck):
    duck.pipeline(variables={"days": {"type": "array", "default": [1]}})
    duck.variables |= {"URSID_STORAGE_SECRET": "not-for-assets", "MINE": "inherited"}
    code = f"{REPORT}import os\nreport(dict(os.environ))"
    duck.script("s.t", code, connection="duckdb-default", secrets=[{"key": "api-key", "inject_as": "TOKEN"}])
    duck.run("--start-date 2024-01-15 --end-date 2024-01-16T10:30:00 --full-refresh")
    seen = reported(duck)
    expected = {
        "BRUIN_START_DATE": "2024-01-15",
        "BRUIN_END_DATETIME": "2024-01-16T10:30:00",
        "BRUIN_END_TIMESTAMP": "2024-01-16T10:30:00.000000Z",
        "BRUIN_ASSET": "s.t",
        "BRUIN_PIPELINE": "sample",
        "BRUIN_FULL_REFRESH": "1",
        "BRUIN_VARS": '{"days":[1]}',
        "BRUIN_CONNECTION": "duckdb-default",
        "BRUIN_CONNECTION_TYPES": '{"TOKEN":"generic","duckdb-default":"duckdb"}',
        "TOKEN": API_KEY,
        "MINE": "inherited",
    }
    assert {name: seen[name] for name in expected} == expected
    assert json.loads(seen["duckdb-default"])["path"] == str(duck.warehouse.path)
    assert not [name for name in seen if name.startswith("URSID_")]


@pytest.mark.parametrize("file", ["assets/gcp-pipeline/00_load.py", "assets/v1.2/raw.orders.py", "assets/json/a b.py"])
@pytest.mark.parametrize("materialized", [True, False])
def test_any_path_runs_as_a_module_of_the_project(duck, file, materialized):
    duck.write("lib/tools.py", "ONE = 1")
    duck.write(str(Path(file).with_name("sibling.py")), "TWO = 2")
    code = f"""{REPORT}
import argparse, os
from lib.tools import ONE
from .sibling import TWO
argparse.ArgumentParser().parse_args()
report([ONE + TWO, os.path.relpath(__file__), __name__ == "__main__"])
def materialize(): pass
"""
    (duck.python if materialized else duck.script)("s.t", code, file=file)
    duck.run()
    assert reported(duck) == [3, file, not materialized]
    assert not list(duck.root.rglob("__pycache__"))


def test_a_pipeline_folder_may_share_a_librarys_name(duck):
    (duck.root / "pipeline.yml").rename(duck.write("email/pipeline.yml", ""))
    duck.script("t", f"{REPORT}import email.utils\nreport(email.utils.quote('ok'))", file="email/assets/t.py")
    duck.run("email")
    assert reported(duck) == "ok"


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_assets_can_use_processes(duck, method):
    code = f"""{REPORT}
import multiprocessing
def square(n): return n * n
def materialize():
    with multiprocessing.get_context("{method}").Pool(2) as pool:
        return [{{"n": n}} for n in pool.map(square, [2, 3])]
if __name__ == "__main__":
    report(materialize())
"""
    duck.python("s.t", code, file="assets/my-steps/01_table.py")
    duck.script("script", code, file="assets/my-steps/02_script.py")
    duck.run()
    assert duck.warehouse.column("select n from s.t") == [4, 9] and reported(duck) == [{"n": 4}, {"n": 9}]


def test_an_environment_is_built_once_for_its_content_and_again_if_it_was_cut_short(duck, tmp_path):
    duck.variables["URSID_CACHE"] = str(cache := tmp_path / "cache")
    duck.write("assets/base.txt", f"./{wheel(duck.root, 1).name}")
    for name in "abc":
        duck.write(f"assets/{name}/requirements.txt", "-r ../base.txt")
        duck.script(name, "import greeting; print('version', greeting.VERSION)", file=f"assets/{name}/run.py")
    assert duck.run().count("Building an environment") == 1
    assert "Building" not in duck.run()

    (link,) = [path for path in (cache / "environments").iterdir() if path.is_symlink()]
    next(link.resolve().rglob("greeting.py")).unlink()
    link.unlink()
    assert duck.run().count("version 1") == 3

    duck.write("assets/base.txt", f"./{wheel(duck.root, 2).name}")
    assert duck.run().count("version 2") == 3


def test_requirements_that_cannot_be_met_are_blamed(duck):
    duck.write("requirements.txt", "--no-index\nno-such-thing==1")
    duck.script("t", "")
    output = duck.fails()
    assert "requirements.txt: The environment cannot be built" in output and "no-such-thing" in output


@pytest.mark.parametrize("locked", [True, False])
def test_pyproject_sets_the_folder_and_its_lock_holds_and_neither_is_changed(duck, locked):
    wheel(folder := duck.root / "assets/job/wheels", 1)
    settings = "[project]\nname = 'job'\nversion = '1'\nrequires-python = '>=3.9'\ndependencies = ['greeting']\n"
    duck.write("assets/job/pyproject.toml", f"{settings}[tool.uv]\nno-index = true\nfind-links = ['wheels']")
    if locked:
        subprocess.run([find_uv_bin(), "lock", "-q", "-p", sys.executable], cwd=folder.parent, check=True)
    wheel(folder, 2)
    duck.write("assets/job/src/own.py", "")
    duck.script("t", f"{REPORT}import greeting, own\nreport(greeting.VERSION)", file="assets/job/t.py")
    before = {path: path.read_bytes() for path in folder.parent.rglob("*") if path.is_file()}
    duck.run()
    assert reported(duck, "assets/job") == ("1" if locked else "2")
    (folder.parent / "report.json").unlink()
    assert {path: path.read_bytes() for path in folder.parent.rglob("*") if path.is_file()} == before


def test_a_python_that_cannot_be_had_is_replaced_unless_the_image_demands_it(duck):
    duck.variables["UV_PYTHON_DOWNLOADS"] = "never"
    duck.write("pyproject.toml", "[project]\nname = 'job'\nversion = '1'\nrequires-python = '>=3.19'")
    duck.script("t", "print('ran')")
    assert "Python 3.19 is not to be had" in duck.run()
    duck.script("t", "print('ran')", image="python:3.19")
    assert "3.19" in duck.fails()


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("from lib import boom\nboom()", "lib.py:2: ValueError: the feed is empty"),
        ("x = (", "assets/t.py:4: SyntaxError"),
        ("import sys; sys.exit(3)", "exited with status 3"),
        ("import os; os.kill(os.getpid(), 9)", "killed by SIGKILL"),
    ],
)
def test_a_failure_names_its_cause(duck, code, message):
    duck.write("lib.py", "def boom():\n    raise ValueError('the feed is empty')")
    duck.script("t", code)
    assert message in (output := duck.fails()) and "runner.py" not in output


@pytest.mark.parametrize("ending", ["raise OSError('cut off')", "raise SystemExit(0)", "__import__('os')._exit(0)"])
def test_a_generator_that_breaks_off_loads_nothing(duck, ending):
    duck.python("s.t", f"def materialize():\n    yield from ({{'n': n}} for n in range(3))\n    {ending}")
    duck.fails()
    assert not duck.warehouse.has("s.t")


def test_a_timeout_ends_all_that_the_asset_started(duck):
    code = f"{REPORT}import subprocess, time\nreport(subprocess.Popen(['sleep', '300']).pid)\ntime.sleep(300)"
    duck.script("t", code, timeout="2s")
    assert "Timed out after 2 s" in duck.fails()
    eventually(lambda: not is_running(reported(duck)))
