"""What `validate` says about Python code, and the fix that adds a package."""

import gc
import json
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.wheels import wheel
from ursid.analysis.missing_packages import _is_provided
from ursid.analysis.python_problems import python_problems
from ursid.editing.distributions import KNOWN, distribution_of
from ursid.project.loading import load_pipeline
from ursid.project.python_code import PythonCode, read_module
from ursid.project.requirements import package_name
from ursid_editor.files.project_files import ProjectFiles

PROJECT = '[project]\nname = "p"\nversion = "1"\n'


def found(duck, name="s.t"):
    asset = load_pipeline(duck.root / "pipeline.yml", duck.root, "", []).pipeline.by_name[name]
    return list(python_problems(asset, PythonCode(asset, duck.root)))


def marked(duck, problem):
    text = (duck.root / problem.file).read_text()
    return text[slice(*problem.range.offsets(text))]


def apply(duck, fix):
    ProjectFiles(duck.root).apply(fix.edits)
    return (duck.root / fix.edits[0].file).read_bytes()


@pytest.mark.parametrize(
    ("code", "image", "expected"),
    [
        ("x = ('é', 1 +* 2)", "", "*"),
        ("x = [1,\n", "", "["),
        ("return 1", "", "return 1"),
        ("x = 1 +* 2", "python:3.14", "*"),
        ("x = ('é', valeu)\nvalue = valeu", "", "valeu"),
        ("def f():\n    rows = 1\ndef g():\n    return rows", "", "rows"),
        ("def f():\n    global rows\n    rows = 1\ndef g():\n    return rows, __file__", "", None),
        ("try:\n    unicode\nexcept NameError:\n    pass", "", None),
        ("import sys\nif sys.version_info < (3,):\n    unicode", "", None),
        ("import os\nos.vars, typo", "", "typo"),
        ("import __main__\n__main__.late = 1\nlate", "", None),
        ("from os.path import *\njoin", "", None),
        ("globals().update(x=1)\nx", "", None),
        ("from __future__ import annotations\ndef f(x: Frame, y: 'a b'): pass", "", None),
        ('x = {}\nprint(f"{x["a"]}", t"{x}")', "python:3.14", None),
        ("def first[T](x: T): pass", "python:3.12", None),
        ("try: pass\nexcept KeyError, OSError: pass", "python:3.14", None),
        ("import typing\nif typing.TYPE_CHECKING:\n    import polars", "", None),
        ("import os, polars", "", "polars"),
    ],
)
def test_only_what_is_certain_is_marked(duck, code, image, expected):
    duck.script("s.t", code, image=image)
    assert [marked(duck, each) for each in found(duck)] == ([expected] if expected else [])


def test_a_table_needs_materialize_and_a_shared_module_is_reported_once(duck):
    duck.write("lib/shared.py", "def rows(:\n    pass")
    duck.python("s.t", "import lib.shared\ndef materialise():\n    return []")
    duck.python("s.u", "from lib.shared import rows as materialize")
    duck.python("s.v", "def main():\n    return []")
    said = json.dumps(json.loads(duck.ursid("validate -o json", 1)))
    assert (said.count("not valid Python"), said.count("needs a function materialize()")) == (1, 2)
    assert b"def materialize():" in apply(duck, found(duck)[-1].fix)


@pytest.mark.parametrize(
    ("listed", "code", "missing"),
    [
        ("geopandas", "import numpy, shapely, humanize", ["humanize"]),
        ("dlt[duckdb]", "import duckdb, yaml, pendulum", []),
        ("pandas\nrequests", "import numpy, pytz, urllib3, yaml, pyarrow", ["yaml", "pyarrow"]),
        ("", "import renart, bruin, pandas, polars", ["polars"]),
        ("pandas[excel]", "import openpyxl", []),
        ("gspread", "import google.oauth2, google.cloud.storage", ["google.cloud.storage"]),
        ("Open-Meteo-Py", "import openmeteo_py", []),
        ("", "import sys\nsys.path.append('../lib')\nimport ours, yaml", ["yaml"]),
        ("", "import os\nif os.getenv('LOCAL'):\n    import dotenv", []),
        ("", "import shared\nif __name__ == '__main__':\n    import dotenv", ["dotenv"]),
    ],
)
def test_an_import_that_may_work_is_left_alone(duck, listed, code, missing):
    duck.write("requirements.txt", listed)
    duck.write("shared.py", "def plot():\n    import matplotlib\nif __name__ == '__main__':\n    import click")
    duck.script("s.t", code)
    assert [each.cause.split("`")[1] for each in found(duck)] == missing


def test_every_known_package_ends_the_warning_about_its_module():
    assert [module for module, name in KNOWN.items() if not _is_provided(module, [package_name(name)])] == []
    assert not _is_provided("google.cloud.bigquery", ["google_cloud_storage"])
    assert distribution_of("google.cloud.pubsub_v1.types") == "google-cloud-pubsub"
    assert [distribution_of(each) for each in ("utils.io", "google.cloud", "azure.new", "_private")] == [None] * 4


@pytest.mark.parametrize(
    ("file", "before", "after"),
    [
        ("requirements.txt", "tqdm  # why\nattrs", "tqdm  # why\nattrs\nPyYAML\n"),
        ("requirements.txt", "# Ours\nattrs\n# Pinned\ntqdm==1\n", "# Ours\nattrs\nPyYAML\n# Pinned\ntqdm==1\n"),
        ("assets/requirements.txt", "attrs\r\n".encode("utf-16"), "attrs\r\nPyYAML\r\n".encode("utf-16")),
        ("requirements.txt", b"\xef\xbb\xbfattrs\r\n", b"\xef\xbb\xbfattrs\r\nPyYAML\r\n"),
        ("pyproject.toml", f"{PROJECT}\n[tool.x]\n", f'{PROJECT}dependencies = ["PyYAML"]\n\n[tool.x]\n'),
        (
            "pyproject.toml",
            f"{PROJECT}dependencies = [\n  'tqdm',  # why\n  'attrs>=1', # too\n]\n",
            f"{PROJECT}dependencies = [\n  'tqdm',  # why\n  'attrs>=1', # too\n  'PyYAML',\n]\n",
        ),
    ],
)
def test_a_package_is_added_in_the_style_of_the_file(duck, file, before, after):
    duck.write(file, before)
    duck.script("s.t", "import yaml")
    (problem,) = found(duck)
    assert problem.fix.title == f"Add PyYAML to {file}"
    assert apply(duck, problem.fix) == (after if isinstance(after, bytes) else after.encode())
    assert not found(duck)


@pytest.mark.parametrize(
    ("file", "text", "remedy"),
    [
        ("requirements.txt", "#    pip-compile in.txt\nattrs==1 \\\n --hash=sha256:00\n", "run `pip-compile in.txt`"),
        ("pyproject.toml", f'{PROJECT}dynamic = ["dependencies"]', "under `[project]`"),
        ("assets/below/pyproject.toml", PROJECT, "would hide"),
    ],
)
def test_no_fix_is_offered_that_would_do_harm(duck, file, text, remedy):
    duck.write(file, text)
    duck.script("s.t", "import yaml")
    (problem,) = found(duck)
    assert not problem.fix
    assert remedy in problem.remedy


@pytest.mark.parametrize("is_locked", [False, True])
def test_the_asset_runs_after_the_fix(duck, tmp_path, is_locked):
    wheel(tmp_path / "wheels", "1", "python_dotenv", {"dotenv.py": ""})
    duck.variables |= {"UV_NO_INDEX": "1", "UV_OFFLINE": "1", "UV_FIND_LINKS": str(tmp_path / "wheels")}
    duck.write("pyproject.toml", PROJECT if is_locked else "[tool.ruff]")
    if is_locked:
        package = '[[package]]\nname = "p"\nversion = "1"\nsource = { virtual = "." }'
        duck.write("uv.lock", f'version = 1\nrequires-python = ">=3.11"\n{package}\n')
    duck.script("s.t", "import dotenv")
    assert "No module named 'dotenv'" in duck.fails()
    (problem,) = found(duck)
    where = "pyproject.toml, then run `uv lock`" if is_locked else "a new assets/requirements.txt"
    assert problem.fix.title == f"Add python-dotenv to {where}"
    apply(duck, problem.fix)
    duck.run()


def test_threads_can_read_modules_at_once(tmp_path):
    def read(depth, path):
        return read(depth - 1, path) if depth else read_module(path)

    def let_another_thread_run(*_):
        time.sleep(0.0001)

    paths = [tmp_path / f"module{number}.py" for number in range(16)]
    for path in paths:
        path.write_text("x = [[1, [2]]]\n" * 500)
    gc.callbacks.append(let_another_thread_run)
    try:
        with ThreadPoolExecutor(8) as threads:
            modules = list(threads.map(read, range(16), paths))
    finally:
        gc.callbacks.remove(let_another_thread_run)
    assert [len(each.tree.body) for each in modules] == [500] * 16
