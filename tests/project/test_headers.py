"""Headers in the other language's comments, and files that look like assets and are none."""

import pytest

from support.projects import table
from ursid.project.loading import load_pipeline

KEYS = "name: s.t\ntype: duckdb.sql\nmaterialization: {type: table}\n"
LINES = ["name: s.t", "type: duckdb.sql", "materialization.Type: table"]


def load(project):
    return load_pipeline(project.root / "pipeline.yml", project.root)


@pytest.mark.parametrize(
    ("file", "header"),
    [
        ("t.sql", f'"""@bruin\n{KEYS}@bruin"""\n'),
        ("t.sql", f'\n# Orders\n""" @bruin\n{KEYS}@bruin """\n'),
        ("t.sql", f'/* @bruin\n{KEYS}@bruin"""\n'),
        ("t.sql", "".join(f"# @bruin.{line}\n" for line in LINES)),
        ("t.py", f"/* @bruin\n{KEYS}@bruin */\n"),
        ("t.py", "".join(f"-- @bruin.{line}\n" for line in LINES)),
    ],
)
def test_sql_runs_under_either_form_of_header_and_keeps_its_line_numbers(duck, file, header):
    duck.write(f"assets/{file}", (header + "select 1 as n").replace("\n", "\r\n").encode())
    duck.run()
    assert duck.warehouse.column("select n from s.t") == [1]
    duck.write(f"assets/{file}", header + "select {{ oops }}")
    assert f"assets/{file}:{len(header.splitlines()) + 1}" in duck.fails()


@pytest.mark.parametrize("header", ["/* @bruin\nname: a\n@bruin */", "-- @bruin.name: a"])
def test_python_under_a_sql_header_is_an_error_that_gives_the_right_form(duck, header):
    duck.write("assets/a.py", f"{header}\nprint(1)")
    assert '`"""@bruin`' in duck.ursid("validate", 1)


def test_a_script_that_writes_assets_is_not_one(duck):
    duck.write("assets/generate.py", f'import os\nTEMPLATE = """\n/* @bruin\n{KEYS}@bruin */\n"""')
    assert load(duck).pipeline.assets == []


def test_a_comment_header_can_rename_a_secret(duck):
    duck.write("assets/a.py", "# @bruin.secrets: one, two:SECOND")
    (asset,) = load(duck).pipeline.assets
    assert [(each.key, each.inject_as) for each in asset.secrets] == [("one", ""), ("two", "SECOND")]


@pytest.mark.parametrize(
    ("file", "text"),
    [
        ("a.py", "\n# @bruin\n# name: a\n# @bruin\n"),
        ("a.sql", "\n-- @bruin name: a\nselect 1"),
        ("a.sql.txt", f"\n/* @bruin\n{KEYS}@bruin */"),
        ("a.r", '\n"@bruin\nname: a\n@bruin"'),
    ],
)
def test_validate_warns_of_a_file_that_mentions_the_marker_and_makes_no_asset(duck, file, text):
    duck.write(f"assets/{file}", text)
    duck.write("assets/people.csv", "email\nsomeone@bruin.example")
    duck.write("assets/code.sql", "-- the @bruin header is in the YAML file\nselect 1")
    duck.yaml("s.t", "sql", run="code.sql")
    output = duck.ursid("validate")
    assert f"assets/{file}:2" in output and "makes no asset" in output and "1 warning" in output


@pytest.mark.parametrize(("settings", "name"), [("id: old", "old"), ("id: old\nname: new", "new")])
def test_id_names_a_pipeline_that_has_no_name(duck, settings, name):
    duck.write("pipeline.yml", settings)
    assert load(duck).pipeline.name == name


@pytest.mark.parametrize(
    ("marks", "warns"), [({}, True), ({"update_on_merge": True}, False), ({"merge_sql": "1"}, False)]
)
def test_validate_warns_of_a_merge_that_updates_nothing(duck, marks, warns):
    columns = [{"name": "id", "primary_key": True}, {"name": "v", **marks}]
    duck.sql("s.t", "select 1 as id, 2 as v", table("merge"), columns=columns)
    assert ("update_on_merge" in duck.ursid("validate")) is warns


@pytest.mark.parametrize(
    ("text", "remedy"),
    [("name: a\nschedule:\xa0daily\n", "non-breaking space"), ("```yaml\nname: a\n```", "backticks")],
)
def test_yaml_that_was_pasted_from_a_page_says_what_came_along(duck, text, remedy):
    duck.write("pipeline.yml", text)
    assert remedy in duck.ursid("validate", 1)
