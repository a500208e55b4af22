"""Each problem's range and fix, as `ursid validate` gives them."""

import json
import os
from pathlib import Path

import pytest

from ursid.errors import Problem
from ursid.project.loading import load_pipeline
from ursid.ranges import Edit, Range, edited
from ursid_coordinator.web.models import Refusal

PIPELINE = """name: sample
default_connections: {duckdb: duckdb-default}
variables:
  region: {type: string, default: eu}
"""
MACRO = "{% macro cents(x) %}{{ x }} * 100{% endmacro %}"


def sql(*header, body="select 1 as id"):
    return "\n".join(["/* @bruin", "type: duckdb.sql", *header, "@bruin */", body])


def found_in(project, arguments=""):
    return json.loads(project.ursid(f"validate --output json {arguments}", None))["problems"]


def marked(text, problem):
    start, stop = Range(**problem["range"]).offsets(text)
    return f"{text[:start]}«{text[start:stop]}»{text[stop:]}"


# The file, its text with the range marked, and what the fix leaves in its place.
CASES = [
    ("t.sql", sql("«descripton»: descripton"), "description"),
    ("t.sql", sql("description: é𝄞", "materialization: {type: table, strategy: '«apend»'}"), "append"),
    ("t.sql", sql("materialization:", "  type: «tabel»"), "table"),
    ("t.sql", sql("depends: [s.orders, «s.ordrs»]"), "s.orders"),
    ("t.sql", sql("depends:", "  - asset: «s.ordrs»", "    mode: symbolic"), "s.orders"),
    ("t.sql", sql("depends: «s.ordrs»"), "s.orders"),
    ("t.sql", sql("columns:", "  - name: id", "    checks: [unique, {name: «not_nul»}]"), "not_null"),
    ("t.sql", sql("connection: «duckdb-defualt»"), "duckdb-default"),
    ("t.sql", "-- @bruin.type: duckdb.sql\n-- @bruin.depends: s.orders, «s.ordrs»\nselect 1", "s.orders"),
    ("t.sql", sql(body="select 'strat_date', {# strat_date #} '{{ «strat_date» }}'"), "start_date"),
    ("t.sql", sql(body="select regin, '{{ var.«regin» }}'"), "region"),
    ("t.sql", sql(body="select '{{ var['«regin»'] }}'"), "region"),
    ("t.sql", sql(body="select '{{ «region» }}'"), "var.region"),
    ("t.sql", sql(body="select {{ «cent»(1) }}"), "cents"),
    ("t.sql", sql("hooks:", "  pre:", "    - query: |", "        select 1,", "        '{{ «end_dat» }}'"), "end_date"),
    ("t.asset.yml", "type: «pyton»", "python"),
    ("t.asset.yml", "type: empty\nmeta: {«fersh»: by 07:00}", "fresh"),
    ("../pipeline.yml", PIPELINE + "«shedule»: daily", "schedule"),
    ("../pipeline.yml", PIPELINE + "variants:\n  us: {«regio»: us}", "region"),
    ("../pipeline.yml", PIPELINE + "timezone: «Europe/Berln»", "Europe/Berlin"),
    ("../pipeline.yml", PIPELINE + "schedule: «every so often»", None),
    ("../macros/more.sql", "\n{% macro a() %}\n  «{{ 1 + }}»\n{% endmacro %}", None),
    ("t.sql", sql("description: a", "«descripton»: b"), None),
    ("t.sql", sql("retries: «often»"), None),
    ("t.sql", sql("name: a", "«name»: b"), None),
    ("t.sql", sql("tags:", "\t«- a»"), None),
    ("t.sql", sql("materialization: {type: table, strategy: «merge»}"), None),
    ("t.sql", sql("name: s.t", "depends: [s.orders, «s.t»]"), None),
    ("t.sql", sql(body="select {{ 1 | «nothing» }}"), None),
    ("t.sql", "«/* @bruin»\nname: a\n*/ select 1", None),
    ("t.asset.yml", "type: duckdb.seed\nparameters:\n  path: «gone.csv»", None),
    ("t.sql", sql(body="select «'»a as x,\n  'b' as y"), None),
    ("t.sql", sql(body="select '{{ end_date }}', sum«(»(1) as x"), None),
    ("t.sql", sql(body="select (1)«)» as x"), None),
    ("t.sql", sql(body="select «{{ '(' }}» 1"), None),
]


@pytest.mark.parametrize(("name", "expected", "mended"), CASES, ids=range(len(CASES)))
def test_a_problem_has_the_range_of_its_mistake_and_the_fix_mends_it(duck, name, expected, mended):
    file, text = f"assets/{name}".removeprefix("assets/../"), expected.replace("«", "").replace("»", "")
    duck.write("pipeline.yml", PIPELINE)
    duck.write("macros/money.sql", MACRO)
    duck.write("assets/s/orders.sql", sql(body="select {{ cents(1) }} as id"))
    duck.write(file, text.replace("\n", "\r\n").encode("utf-8-sig"))
    (problem,) = found_in(duck)
    assert (problem["file"], problem["line"], marked(text, problem)) == (file, problem["range"]["line"], expected)
    fixed = expected.partition("«")[0] + (mended or "") + expected.partition("»")[2]
    assert (problem["fix"] and applied(text, problem)) == (mended and fixed)


def applied(text, problem):
    return edited(text, [Edit(each["file"], Range(**each["range"]), each["text"]) for each in problem["fix"]["edits"]])


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("t.sql", sql(body="-- s.orders\nselect 's.orders' as orders\nfrom «S.\"orders\"» as orders")),
        ("t.sql", sql(body="{% set x = 1 %}select 1 as orders from «{{ 's' }}.orders»")),
        ("t.sql", sql("depends: [] # none", body="select * from {{ '«s.orders»' }}")),
        ("t.py", '"""@bruin\nname: t\n@bruin"""\nfrom bruin import query\nquery("select * from «s.orders»")'),
    ],
)
def test_a_missing_dependency_is_marked_in_the_code_and_added_to_the_header(duck, name, expected):
    text = expected.replace("«", "").replace("»", "")
    duck.write("assets/s/orders.sql", sql())
    duck.write(f"assets/{name}", text)
    (problem,) = found_in(duck)
    assert marked(text, problem) == expected
    duck.write(f"assets/{name}", applied(text, problem))
    assert found_in(duck) == []


def test_what_only_looks_unbalanced_is_not_reported(duck):
    bodies = {
        "duckdb": "select ':(', \"a(\", $$it's$$, E'\\'' -- don't (\n/* ' ( */",
        "bq": "select '''it's''', r\"(\", `a-b.c` # don't",
        "sf": "select 'it\\'s' // don't",
        "ms": "select [it's (a)], N'('",
        "my": "select 'c:\\' as under_no_backslash_escapes",
        "pg": "select {% if false %}({% endif %} 1",
    }
    (duck.root / ".bruin.yml").unlink()
    for prefix, body in bodies.items():
        duck.write(f"assets/{prefix}.sql", sql(body=body).replace("duckdb.sql", f"{prefix}.sql"))
    assert found_in(duck) == []


def test_plain_output_underlines_the_range_and_strict_fails_on_a_warning(duck):
    duck.write("assets/s/orders.sql", sql())
    assert "all is well" in duck.ursid("validate --strict")
    duck.write("assets/t.sql", sql(body="\tselect '日本กิ\x1b' from s.orders"))
    before = sorted(duck.root.rglob("*"))
    assert duck.ursid("validate").splitlines()[:4] == [
        "warning: assets/t.sql:4: The SQL reads `s.orders`, which is missing from `depends`.",
        "  4 |     select '日本กิ ' from s.orders",
        "    |                          ^^^^^^^^",
        "  Add it, so that it runs first.",
    ]
    assert "With --strict" in duck.ursid("validate --strict", 1)
    assert sorted(duck.root.rglob("*")) == before
    assert "^" not in duck.ursid("validate --var undeclared=1", 1)


@pytest.mark.parametrize("file", [".bruin.yml", "prod.yml"])
@pytest.mark.parametrize("entry", ["{name: duckdb-default, path: hunter2, readonly: true}", "{path: hunter2: x}"])
def test_a_config_file_is_never_quoted_and_a_mistake_in_it_hides_no_other(duck, file, entry):
    duck.write(file, f"environments:\n  default:\n    connections:\n      duckdb: [{entry}]")
    duck.write("assets/t.sql", sql("depends: [gone]"))
    flag = f"--config-file {duck.root / file}"
    output = duck.ursid(f"validate {flag}", 1)
    assert f"{file}:4" in output and "`gone`" in output and "hunter2" not in output
    assert "hunter2" not in json.dumps(found := found_in(duck, flag))
    assert [each["fix"] for each in found if each["file"] == file] == [None]


def test_what_may_not_be_read_is_a_problem_and_hides_no_other_asset(duck, monkeypatch):
    for file in ("open.sql", "closed.sql", "closed.csv", "closed/inner.sql"):
        duck.write(f"assets/{file}", sql())

    def refusing(real):
        # Permissions would not stop root.
        def call(path, *rest, **named):
            if "/assets/closed" in str(path):
                raise PermissionError(13, "Permission denied", str(path))
            return real(path, *rest, **named)

        return call

    with monkeypatch.context() as patch:
        patch.setattr(Path, "open", refusing(Path.open))
        patch.setattr(os, "scandir", refusing(os.scandir))
        loaded = load_pipeline(duck.root / "pipeline.yml", duck.root)
    assert list(loaded.pipeline.by_name) == ["open"]
    found = {each.file: each.severity for each in loaded.problems}
    assert found == {"assets/closed": "warning", "assets/closed.sql": "error"}


def test_a_problem_is_stored_and_sent_without_its_key():
    problem = Problem("No.", "", "t.sql", 1, "error", Range(1, 1, 1, 2), key=("depends", 0))
    assert Problem(**json.loads(json.dumps(problem.as_json(is_brief=True)))) == Problem("No.", "", "t.sql", 1)
    assert Refusal(problems=[problem]).model_dump()["problems"] == [problem.as_json()]
