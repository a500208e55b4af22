"""Completion, hover, definitions and references in Python code, with real jedi, uv and wheels."""

import json
import threading

import pytest

from support.servers import eventually
from support.wheels import wheel
from ursid_editor.project.open_project import OpenProject
from ursid_editor.python import features
from ursid_editor.python.jedi_process import JediProcess
from ursid_editor.python.variables import MEANINGS

ASSET = "assets/my-source/t.py"
SDK = {"bruin/_query.py": 'def query() -> "pd.DataFrame | None": ...', "pandas.py": "class DataFrame: groupby = 1"}


@pytest.fixture
def index(tmp_path, monkeypatch):
    """The user's own, with a cache in which no other test has built anything."""
    variables = {"UV_OFFLINE": "1", "UV_FIND_LINKS": tmp_path / "wheels", "URSID_CACHE": tmp_path / "cache"}
    for name, value in variables.items():
        monkeypatch.setenv(name, str(value))
    (tmp_path / "wheels").mkdir()
    return tmp_path / "wheels"


def ask(feature, project, code, file=ASSET):
    """Types the code, unsaved, at the end of the file. The cursor is at the `|`."""
    before, _, after = ((project.root / file).read_text() + code).partition("|")
    with project.lock:
        project.set_text(file, before + after)
        return feature(project, file, before.count("\n") + 1, len(before.rpartition("\n")[2]) + 1)


def labels(project, code, file=ASSET):
    return [each.label for each in ask(features.completions, project, code, file)]


def test_the_projects_own_code_is_known_as_a_run_would_find_it(duck, index, monkeypatch):
    duck.write("lib/tools.py", 'def fetch(day: str, *, limit=10):\n    """Gets a day."""\n')
    duck.write("src/late.py", "LATE = 1")
    duck.write("assets/my-source/sibling.py", "TWO = 2")
    dump = "import json, os\nopen('seen.json', 'w').write(json.dumps(list(os.environ)))\n"
    secrets = [{"key": "api-key", "inject_as": "TOKEN"}]
    duck.script("s.t", dump, file=ASSET, connection="duckdb-default", secrets=secrets)
    for number in range(32):
        duck.script(f"s.u{number}", "from lib.tools import fetch\n")
    project = OpenProject(duck.root)

    assert "LATE" in labels(project, "import late\nlate.|")
    assert "TWO" in labels(project, "from .sibling import |")
    assert "TWO" not in labels(project, "import sibling\nsibling.|")
    assert labels(project, "from lib import tools\ntools.fetch(|")[:2] == ["day=", "limit="]
    assert not labels(project, "# json.|")
    assert {"json", "lib"} <= set(labels(project, "import |"))
    offered = ask(features.completions, project, "from lib import tools\n'é', tools.fe|")
    (fetch,) = (each for each in offered if each.label == "fetch")
    assert (fetch.kind, fetch.detail, fetch.range.column) == ("function", "fetch(day: str, *, limit=10)", 12)
    assert "Gets a day." in ask(features.hover, project, "from lib import tools\ntools.fe|tch").markdown
    assert "upper" in labels(project, "import collections\ncollections.deque(['a']).pop().|")
    assert "rows: list" in ask(features.hover, project, "rows = []\nro|ws").markdown
    (place,) = ask(features.definitions, project, "from lib.tools import fetch\nfe|tch")
    assert (place.file, place.range.line, place.range.column, place.range.end_column) == ("lib/tools.py", 1, 5, 10)
    assert len({each.file for each in features.references(project, "lib/tools.py", 1, 6)}) == 33

    project.set_text("src/late.py", "UNSAVED = 1")
    assert "UNSAVED" in labels(project, "import late\nlate.|")
    project.set_text("src/late.py", None)
    assert "LATE" in labels(project, "import late\nlate.|")

    duck.run(ASSET)
    given = {name for name in json.loads((duck.root / "seen.json").read_text()) if name.startswith("BRUIN_")}
    assert given == MEANINGS.keys()
    assert {*given, "TOKEN"} <= set(labels(project, "os.environ['BRUIN_|"))
    assert "as JSON" in ask(features.hover, project, 'os.getenv("BRUIN_V|ARS")').markdown

    def take_the_lock(*_):
        with project.lock:
            return [threading.current_thread()]

    monkeypatch.setattr(JediProcess, "ask", take_the_lock)
    assert ask(features.definitions, project, "json|") != [threading.current_thread()]


def test_packages_are_read_and_never_run_until_the_asset_has_been(duck, index, tmp_path):
    ran = tmp_path / "ran"
    trace = f"import os; open({str(ran)!r}, 'w').close()\n"
    wheel(index, "1", files={"greeting.py": f"{trace}OLD = 1", "hook.pth": trace})
    wheel(index, "2", files={"greeting.py": "NEW = 1"})
    wheel(index, "1", "bruin_sdk", {"bruin/__init__.py": "from ._query import query", **SDK})
    duck.write("own/setup.py", trace)
    duck.write("own/mine.py", "MINE = 1")
    for name in ("setuptools/__init__.py", "sitecustomize.py", "gi.py", "jedi.py"):
        duck.write(name, trace)
    duck.write("requirements.txt", "greeting\nunheard-of\n-e ./own\n-c limits.txt")
    duck.write("limits.txt", "greeting<2\nnot-asked-for==1")
    duck.write("lib/helper.py", "")
    duck.script("s.t", "import greeting, lib.helper\n", file=ASSET)
    project, failures = OpenProject(duck.root), []
    features.prepare(project, ASSET, failures.append)

    assert "dumps" in labels(project, "import json, distutils\njson.|")
    eventually(lambda: failures)
    assert (failures[0].file, "unheard-of cannot be fetched" in failures[0].cause) == ("requirements.txt", True)
    assert "OLD" in labels(project, "greeting.|")
    assert "OLD" in labels(project, "import greeting\ngreeting.|", "lib/helper.py")
    assert "MINE" in labels(project, "import mine\nmine.|")
    assert "cannot be fetched" in ask(features.hover, project, "import unheard_|of").markdown
    labels(project, "import distutils\ndistutils.|"), labels(project, "import gi\ngi.|")

    duck.write("requirements.txt", "greeting")
    eventually(lambda: "NEW" in labels(project, "greeting.|"))
    eventually(lambda: "groupby" in labels(project, "import bruin\nbruin.query().|"))
    assert not ran.exists()

    # Only a run follows a path to a wheel.
    duck.write("requirements.txt", str(wheel(tmp_path / "private", "3", files={"greeting.py": "PRIVATE = 1"})))
    (duck.root / "sitecustomize.py").unlink()
    assert "PRIVATE" not in labels(project, "greeting.|")
    duck.run()
    eventually(lambda: "PRIVATE" in labels(project, "greeting.|"))
