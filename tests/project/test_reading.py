"""Headers, defaults and variables, as they are read from files."""

import pytest

from ursid.errors import UrsidError
from ursid.names import snake_case
from ursid.project.loading import load_pipeline


def load(project, *overrides, variant=""):
    return load_pipeline(project.root / "pipeline.yml", project.root, variant, overrides)


def only_asset(project):
    loaded = load(project)
    assert not loaded.problems
    (asset,) = loaded.pipeline.assets
    return asset


HEADERS = {
    "a.sql": "/* @bruin\nname: s.é\ntype: duckdb.sql\ntags: [x, y]\n@bruin */\nselect 1",
    "b.sql": "/*@bruin\n  name: s.é\n  type: duckdb.sql\n  tags: [x, y]\n@bruin*/ select 1",
    "c.sql": "-- Licence\n/* notes */\n\n/*\n@bruin\nname: s.é\ntype: duckdb.sql\ntags: [x, y]\n@bruin\n*/\nselect 1",
    "d.sql": "-- @bruin.name: s.é\n-- @bruin.type: duckdb.sql\n--@bruin.tags: x, y\nselect 1",
    "e.py": '"""@bruin\nname: s.é\ntags: [x, y]\n@bruin"""\n',
    "f.py": '#!/usr/bin/env python\n# note\n""" @bruin\nname: s.é\ntags: [x, y]\n@bruin """\n',
    "g.py": "'''\n@bruin\nname: s.é\ntags: [x, y]\n@bruin\n'''\n",
    "h.py": "# @bruin.name: s.é\n# @bruin.tags: x\n# @bruin.tags: y\nprint(1)",
    "i.asset.yaml": "name: s.é\ntype: empty\ntags: [x, y]\n",
    "j.yml": "name: s.é\ntype: 'duckdb.source'\ntags: [x, y]\n",
}


@pytest.mark.parametrize("saved", ["plain", "windows"])
@pytest.mark.parametrize("file", HEADERS)
def test_every_form_of_header_is_read(duck, file, saved):
    duck.write(f"assets/{file}", HEADERS[file].encode())
    if saved == "windows":
        for path in (duck.root / "assets" / file, duck.root / "pipeline.yml"):
            path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    asset = only_asset(duck)
    assert (asset.name, asset.tags) == ("s.é", ["x", "y"])


def test_comment_headers_nest(duck):
    lines = [
        "type: duckdb.sql",
        "materialization.type: table",
        "columns.id.primary_key: true",
        "columns.id.checks: unique",
    ]
    duck.write("assets/s/t.sql", "".join(f"-- @bruin.{line}\n" for line in lines) + "select 1 as id")
    asset = only_asset(duck)
    assert (asset.name, asset.is_materialized, asset.primary_key) == ("s.t", True, ["id"])
    assert asset.columns[0].checks[0].name == "unique"


def test_files_without_a_header_are_helpers_whatever_they_hold(duck):
    duck.write("assets/shared.py", "# caf\xe9\n".encode("latin-1"))
    duck.write("assets/notes.sql", "-- see the @bruin docs\nselect 1")
    duck.write("assets/settings.yml", "type: tree\n{{{")
    duck.write("assets/.venv/lib/x.py", '"""@bruin\n@bruin"""')
    assert load(duck).pipeline.assets == []
    assert [(each.file, each.severity) for each in load(duck).problems] == [("assets/notes.sql", "warning")]


def test_defaults_fill_scalars_merge_maps_and_add_to_lists(duck):
    default = {"type": "duckdb.sql", "retries": 2, "tags": ["all"], "parameters": {"a": 1, "b": 2}}
    duck.pipeline(default={**default, "secrets": [{"key": "k"}]})
    duck.script("s.t", "", retries=0, tags="mine", parameters={"b": 3}, secrets=["k"])
    asset = only_asset(duck)
    assert (asset.type, asset.retries, asset.tags, asset.parameters) == ("python", 0, ["mine", "all"], {"a": 1, "b": 3})
    assert len(asset.secrets) == 1


def test_plain_values_stay_as_they_are_written(duck):
    duck.write(
        "assets/t.asset.yml", "type: empty\nparameters: {a: no, b: 007, c: 12:30, d: 2024-01-01, e: 1.5, f: true}"
    )
    assert list(only_asset(duck).parameters.values()) == ["no", "007", "12:30", "2024-01-01", 1.5, True]


def test_the_glossary_fills_columns(duck):
    attributes = "{ID: {type: integer, description: The key}, Email: {type: string}}"
    duck.write("glossary.yml", f"entities: {{Customer: {{attributes: {attributes}}}}}")
    duck.yaml("s.t", "source", extends=["Customer"], columns=[{"extends": "Customer.ID", "type": "bigint"}])
    found = [(each.name, each.type, each.description) for each in only_asset(duck).columns]
    assert found == [("ID", "bigint", "The key"), ("Email", "string", "")]


VARIABLES = {
    "text": {"type": "string", "default": "a"},
    "number": {"type": "integer", "minimum": 1, "default": 1},
    "list": {"type": "array", "items": {"type": "integer"}, "default": []},
}


@pytest.mark.parametrize(
    ("overrides", "name", "value"),
    [
        (["text=007"], "text", "007"),
        (["text=12"], "text", "12"),
        (['text="prod"'], "text", "prod"),
        (["text=a=b"], "text", "a=b"),
        (["text="], "text", ""),
        (["number=0", '{"number": 3}'], "number", 3),
        (["list=[1, 2]"], "list", [1, 2]),
    ],
)
def test_var_overrides_a_default(duck, overrides, name, value):
    duck.pipeline(variables=VARIABLES)
    assert load(duck, *overrides).pipeline.variables[name] == value


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("numbr=2", "Did you mean `number`"),
        ("number=0", "minimum"),
        ('list=["a"]', "integer"),
        ("{", "JSON"),
        ("x", "NAME="),
    ],
)
def test_a_bad_var_is_an_error(duck, override, message):
    duck.pipeline(variables=VARIABLES)
    with pytest.raises(UrsidError, match=message):
        load(duck, override)


def test_a_variant_sets_variables_and_names(duck):
    variables = {"client": {"type": "string", "default": "none"}, "extra": {"type": "boolean", "default": False}}
    duck.pipeline(
        name="{{ var.client }}_pipe", variables=variables, variants={"a": {"client": "alpha"}, "b": {"extra": True}}
    )
    duck.sql("s.{{ var.client }}", "select '{{ pipeline }} {{ variant }}' as v")
    duck.sql("s.extra", "select 1 as n", enabled="{{ var.extra }}", depends="s.{{ var.client }}")
    duck.sql("s.last", "select 1 as n", depends="s.extra")
    assert "--variant" in duck.fails()
    duck.ursid("validate")
    assert "s.extra: skipped: disabled" in duck.run("--variant a")
    assert duck.warehouse.column("select v from s.alpha") == ["alpha_pipe a"]
    assert duck.warehouse.has("s.last") and not duck.warehouse.has("s.extra")


@pytest.mark.parametrize(
    ("given", "stored"),
    {
        "PULocationID": "pu_location_id",
        "Order Date": "order_date",
        "2nd": "_2nd",
        "Price ($)": "pricex",
        "a+b*c@d|e": "axbxcadle",
        "parent__ChildName": "parent__child_name",
        "store_and_fwd_flag": "store_and_fwd_flag",
        "_private": "_private",
        "HTTPStatus2xx": "http_status2xx",
        "RatecodeID": "ratecode_id",
        "Größe": "größe",
    }.items(),
)
def test_column_names_become_snake_case(given, stored):
    assert snake_case(given) == stored == snake_case(stored)
