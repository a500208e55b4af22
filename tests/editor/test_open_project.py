import queue
import random
import shutil
import threading

import pytest

from support.servers import eventually
from ursid.diagnostics.project_check import Flags
from ursid.diagnostics.verdict import Scope, verdict_on
from ursid_editor.project import ledger_view
from ursid_editor.project.open_project import OpenProject
from ursid_editor.project.watching import RUN_STORE, watch


def sql(header, body):
    return f"/* @bruin\ntype: duckdb.sql\nmaterialization: {{type: table}}\n{header}\n@bruin */\n{body}\n"


def python(header, body):
    return f'"""@bruin\n{header}\n@bruin"""\n{body}\n'


def config(more="", connection="name: duckdb-default"):
    return f"environments:\n  default:\n    {more}\n    connections: {{duckdb: [{{{connection}, path: a.db}}]}}\n"


VARIABLE = "variables: {least: {type: integer, default: 1}}\n"
# What each file can hold. It begins with the first.
VERSIONS = {
    ".bruin.yml": [
        *(config(), config("schema_prefix: dev"), config(connection="name: other"), "environments: ["),
        config(connection="name: duckdb-default, readonly: true"),
    ],
    "glossary.yml": ["entities: {Order: {attributes: {id: {type: integer}}}}", "entities: {}", "entities: 3"],
    "shop/pipeline.yml": [
        f"name: shop\n{VARIABLE}",
        f"name: shop\n{VARIABLE}variants: {{a: {{least: 2}}, b: {{least: 3}}}}",
        f"name: shop\n{VARIABLE}default: {{depends: [s.seed], tgs: [a]}}\nschedule: never",
        "name: shop\ndefault_connections: {duckdb: other}",
        f"name: shop\n{VARIABLE}fixtures: [{{name: f, asset: s.orders, rows: [{{idd: 1}}]}}]",
        "name: [shop",
    ],
    "shop/macros/m.sql": [
        "{% macro twice(x) %}{{ x }} * 2{% endmacro %}",
        "{% macro twice(x) %}({{ x }}{{ gone }}{% endmacro %}",
        "{% macro twice(x) %}(select 1 from s.report){% endmacro %}",
        "{% macro twize(x) %}1{% endmacro %}",
        "{% macro twice(",
        "{% set least = 1 / 0 %}",
    ],
    "shop/assets/s/orders.sql": [
        sql("uri: shop://orders", "select 1 as id, {{ twice(2) }} as amount"),
        sql("columns: [{extends: Order.id}]", "select {{ var.least }} as id"),
        sql("name: s.order", "select 1 as id"),
        sql("uri: shop://orders\ndepends: [{uri: 'mart://sum'}]", "select 1 as id, 2 as amount"),
        sql("depends: [s.report", "select 1"),
        "select 1",
    ],
    "shop/assets/s/report.sql": [
        sql("depends: [s.orders]", "select id, amount from s.orders"),
        sql("meta: {fresh: soon}", "select amount from s.orders, s.seed"),
        sql("unit_tests: [{name: t, fixtures: [f], expected: {count: 1}}]", "select id from s.orders"),
        sql("name: s.orders", "select ('{{ end_date }}'"),
        sql("depends: [s.load]", "select * from 'out.csv'"),
        sql("enabled: false\nnotifications: {email: [{}]}", "select {{ gone }}"),
    ],
    "shop/assets/s/load.py": [
        python("name: s.load", "import helper"),
        python("depends: s.ordrs", "import yaml\nopen('out.csv', 'w')"),
        python("secrets: [token]", "from bruin import query\nquery('select * from s.orders')"),
    ],
    "shop/assets/s/seed.asset.yml": ["type: duckdb.seed\nparameters: {path: seed.csv}", "type: duckdb.sed"],
    "shop/assets/s/pointer.asset.yml": ["type: duckdb.sql\nrun: ../../code.sql", "type: duckdb.sql\nrun: report.sql"],
    "shop/code.sql": ["select 1", "select {{ gone }}", "select * from s.orders"],
    "helper.py": ["import os", "import requests", "def broken(:"],
    "requirements.txt": ["requests", "pyyaml"],
    "pyproject.toml": ["[project]\ndependencies = []", "[project"],
    "mart/pipeline.yml": ["name: mart", "nme: mart"],
    "mart/assets/sum.sql": [
        sql("uri: mart://sum\ndepends: [{uri: 'shop://orders'}]", "select 1 as n"),
        sql("uri: shop://orders", "select 1 as n"),
    ],
}
SAVED_ONLY = {"shop/assets/s/seed.csv": ["id\n1\n"]}


def write(root, files):
    (root / ".git").mkdir(parents=True, exist_ok=True)
    for file, text in files.items():
        (root / file).parent.mkdir(parents=True, exist_ok=True)
        (root / file).write_text(text)


def on_disk(root):
    return {str(path.relative_to(root)): path.read_text() for path in root.rglob("*") if path.is_file()}


def change_something(choose, project, unsaved, at_fault):
    # While one of these is broken, little else is looked at.
    blocking = [each for each in ("shop/pipeline.yml", "glossary.yml") if each in at_fault]
    root, file = project.root, choose.choice([*VERSIONS, *SAVED_ONLY, *blocking * 10])
    versions = (VERSIONS | SAVED_ONLY)[file]
    text = choose.choice([versions[0], choose.choice(versions), choose.choice(versions)])
    action = choose.choice(["type"] * 5 + ["close", "write", "write", "delete", "move"])
    # A pipeline and a config file are found on the disk.
    is_found_there = file.endswith(("pipeline.yml", ".bruin.yml"))
    if action == "type" and file in VERSIONS and (not is_found_there or (root / file).exists()):
        unsaved[file] = text
        project.set_text(file, text)
    elif action == "close" or (action == "delete" and is_found_there):
        unsaved.pop(file, None)
        project.set_text(file, None)
    if action == "write":
        write(root, {file: text})
        project.changed_on_disk([file])
    elif action == "delete" and file != "shop/pipeline.yml":
        (root / file).unlink(missing_ok=True)
        project.changed_on_disk([file])
    elif action == "move":
        here, there = root / "shop/assets/s", root / "shop/assets/t"
        if here.exists() != there.exists():
            here.rename(there) if here.exists() else there.rename(here)
        else:
            shutil.rmtree(there, ignore_errors=True)
        project.changed_on_disk(["shop/assets/s", "shop/assets/t"])
    return file


@pytest.mark.parametrize("seed", [2, 107, 110])
def test_after_any_edits_it_reports_what_a_fresh_validate_does(tmp_path, seed):
    choose, unsaved, expected, causes = random.Random(seed), {}, {}, set()
    write(root := tmp_path / "open", {file: versions[0] for file, versions in (VERSIONS | SAVED_ONLY).items()})
    project = OpenProject(root)
    assert project.problems() == {}
    for step in range(40):
        changed = [change_something(choose, project, unsaved, expected) for _ in range(choose.randint(1, 2))]
        shutil.copytree(root, saved := tmp_path / str(step))
        write(saved, unsaved)
        expected = {}
        for problem in verdict_on(Scope(saved), Flags(), lambda *_: {}).problems:
            expected.setdefault(problem.file, []).append(problem)
            causes.add(problem.cause)
            assert problem.range
        # Asking for less leaves more that is out of date for the next step.
        for file in changed if step % 2 else {*on_disk(saved), *expected}:
            assert project.problems_in(file) == expected.get(file, []), (step, file)
        if step % 3 == 0:
            assert project.problems() == expected, step
    assert len(causes) > 5


def test_what_was_last_readable_stays_while_a_header_or_pipeline_yml_is_half_typed(duck):
    duck.sql("s.a", "select 1 as n")
    project, file = OpenProject(duck.root), "assets/s.a.sql"
    project.set_text(file, project.text(file).replace("@bruin", "@bruin\ntags: [", 1))
    assert project.asset_in(file).name == "s.a" and project.problems_in(file)
    project.set_text(file, "select 1")
    assert project.asset_in(file) is None
    project.set_text(file, None)
    project.set_text("pipeline.yml", "name: [")
    assert list(project.problems()) == ["pipeline.yml"]
    assert list(project.pipeline_of(file).run.pipeline.by_name) == ["s.a"]


def test_a_folder_may_have_no_pipeline_yet_and_a_flag_may_not_fit(tmp_path):
    project = OpenProject(tmp_path, overrides=["size"])
    assert (project.pipelines, project.problems(), project.asset_in("a.sql")) == ([], {}, None)
    write(tmp_path, {"pipeline.yml": "name: late", "assets/a.sql": sql("", "select 1")})
    project.changed_on_disk(["pipeline.yml"])
    (problem,) = project.problems_in("pipeline.yml")
    assert "--var size" in problem.cause and problem.range


def test_states_and_seen_columns_follow_the_run_store_and_hold_up_no_keystroke(duck, monkeypatch):
    duck.rows("s.a", [{"amount": 1}])
    duck.sql("s.b", "select amount from s.a", depends="s.a")
    project, file = OpenProject(duck.root), "assets/s.b.sql"
    before = project.pipelines[0].states["s.a"]
    assert not project.pipelines[0].types.schema_of("s.a").is_complete
    duck.run()
    has_begun, may_end, look = threading.Event(), threading.Event(), ledger_view.overviews

    def slow_look(*arguments):
        has_begun.set()
        may_end.wait()
        return look(*arguments)

    def ask():
        with project.lock:
            answers.put(project.pipelines[0].states["s.a"])

    monkeypatch.setattr(ledger_view, "overviews", slow_look)
    project.changed_on_disk([RUN_STORE])
    answers = queue.Queue()
    threading.Thread(target=ask, daemon=True).start()
    assert has_begun.wait(60) and project.lock.acquire(timeout=60)
    project.set_text(file, project.text(file).replace("amount", "amont"))
    project.problems_in(file)
    project.lock.release()
    may_end.set()
    assert answers.get(timeout=60) != before
    assert "amont" in project.problems()[file][0].cause
    # What was seen is of the saved code.
    project.set_text("assets/s_a.py", project.text("assets/s_a.py").replace("amount", "amont"))
    assert project.problems() == {}


def test_watching_tells_of_sources_and_of_runs_and_of_nothing_hidden(duck):
    duck.sql("s.a", "select 1 as n")
    heard = set()
    with watch(duck.root, heard.update):
        duck.write(".venv/a.py", "")
        duck.write("assets/__pycache__/a.pyc", "")
        duck.configure()
        (duck.root / "assets/s.a.sql").rename(duck.root / "assets/b.sql")
        duck.run()
        eventually(lambda: heard >= {".bruin.yml", "assets/s.a.sql", "assets/b.sql", RUN_STORE})
    assert not [each for each in heard if ".venv" in each or "__pycache__" in each or each.endswith(".duckdb")]
