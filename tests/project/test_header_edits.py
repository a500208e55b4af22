"""Edits to a header in each of the ways that people write one, and the places of its keys."""

import pytest

from ursid.editing.header import add_dependency, append_item, get_key, remove_dependency, remove_key, set_key
from ursid.editing.places import nearest_range, value_range
from ursid.errors import UrsidError
from ursid.ranges import Range, edited


def after(text, function, *arguments, file="a.asset.yml"):
    return edited(text, function(file, text, *arguments))


@pytest.mark.parametrize(
    ("before", "wanted"),
    [
        ("depends: a  # why\n", "depends:\n  - a  # why\n  - b\n"),
        ("depends: [a]\n", "depends: [a, b]\n"),
        ("depends: []\n", "depends: [b]\n"),
        ("depends:  # none\ntags: x\n", "depends:  # none\n  - b\ntags: x\n"),
        ("depends:\n- 'a'\n# end\n", "depends:\n- 'a'\n- 'b'\n# end\n"),
        (
            "depends:\n    - asset: a\n      mode: full\n",
            "depends:\n    - asset: a\n      mode: full\n    - asset: b\n",
        ),
        ("depends: {asset: a}\n", "depends:\n  - {asset: a}\n  - {asset: b}\n"),
        ("depends:\n  uri: x://y  # c\n  mode: full\n", "depends:\n  - uri: x://y  # c\n    mode: full\n  - b\n"),
        ("depends: [{asset: b, mode: symbolic}]\n", "depends: [{asset: b}]\n"),
        ("depends: b\n", "depends: b\n"),
        ("type: x\n\ncolumns:\n- id\n", "type: x\ndepends:\n- b\n\ncolumns:\n- id\n"),
        ("{type: x, depends: a}", "{type: x, depends: [a, b]}"),
        ('{\n  "type": "x"\n}\n', '{\n  "type": "x",\n  "depends": ["b"]\n}\n'),
        ("tags: &t [a]\ndepends: *t\n", "tags: &t [a]\ndepends:\n  - a\n  - b\n"),
        ("", "depends:\n  - b\n"),
    ],
)
def test_a_dependency_is_added_in_the_style_of_the_others(before, wanted):
    assert after(before, add_dependency, "b") == wanted


@pytest.mark.parametrize(
    ("before", "wanted"),
    [
        ("type: x\ndepends: b\n", "type: x\n"),
        ("depends: [a, b, c, b]\n", "depends: [a, c]\n"),
        ("depends:\n  # - old\n  - b  # why\ntype: x\n", "  # - old\ntype: x\n"),
        ("depends:\n  - asset: b\n    mode: symbolic\n  - uri: b\n  - a\n", "depends:\n  - a\n"),
        ("{depends: [b], type: x}", "{type: x}"),
        ("depends: [bb]\n", "depends: [bb]\n"),
    ],
)
def test_a_dependency_is_removed_in_any_form(before, wanted):
    assert after(before, remove_dependency, "b") == wanted


@pytest.mark.parametrize(
    ("before", "path", "value", "wanted"),
    [
        ("materialization: table\n", ("materialization", "type"), "view", "materialization: view\n"),
        (
            "materialization: 'table'  # c\n",
            ("materialization", "strategy"),
            "merge",
            "materialization:\n  type: 'table'  # c\n  strategy: merge\n",
        ),
        ("columns:\n  - id # c\n", ("columns", 0, "type"), "int", "columns:\n  - name: id # c\n    type: int\n"),
        ("columns: [id, b]\n", ("columns", 0, "primary_key"), True, "columns: [{name: id, primary_key: true}, b]\n"),
        ("columns: id\n", ("columns", 0, "name"), "no", 'columns: "no"\n'),
        ("columns: [name: a]\n", ("columns", 0, "type"), "int", "columns: [{name: a, type: int}]\n"),
        ("a: |  # c\n    x\n    y\n\nb: 1\n", ("a",), "x\nz\n", "a: |  # c\n    x\n    z\n\nb: 1\n"),
        ("a: >-\n  one two\n  three\n", ("a",), "one 2 three", "a: >-\n  one 2\n  three\n"),
        ("a: one two\n  three\n", ("a",), "one two s.x", "a: one two\n  s.x\n"),
        ("a: |\n  x", ("b",), 1, "a: |-\n  x\nb: 1"),
        ("a: |+\n  x\n\n", ("b",), 1, "a: |+\n  x\n\nb: 1\n"),
        ("a: &x 1\n", ("a",), 2, "a: &x 2\n"),
        ("a: &x {k: 1}\nb:\n  <<: *x\n", ("b", "k"), 2, "a: &x {k: 1}\nb:\n  <<: *x\n  k: 2\n"),
        (
            "columns:\n- a  # 1\n- b  # 2\n- c  # 3\n",
            ("columns",),
            ["new", "a", {"name": "c", "type": "int"}],
            "columns:\n- new\n- a  # 1\n- name: c  # 3\n  type: int\n",
        ),
    ],
)
def test_a_key_is_set_where_it_stands(before, path, value, wanted):
    assert after(before, set_key, path, value) == wanted


def test_a_header_on_one_line_and_an_empty_one_take_keys():
    one_line = after("/* @bruin type: x @bruin */ select 1", set_key, ("owner",), "me", file="a.sql")
    assert one_line == "/* @bruin type: x\nowner: me @bruin */ select 1"
    assert after('"""@bruin\n@bruin"""', set_key, ("name",), "a", file="a.py") == '"""@bruin\nname: a\n@bruin"""'


def test_text_cannot_end_a_header_or_break_its_docstring():
    def written(value, text='"""@bruin\na: 1\n@bruin"""', file="a.py"):
        return after(text, set_key, ("a",), value, file=file).partition("a: ")[2].rpartition("\n")[0]

    assert written("me@bruin.example") == "me@bruin.example"
    assert written('C:\\Users """') == r'"C:\\Users \"\"\""'
    assert written("\\d+\ny\n", '"""@bruin\na: |\n  \\d+\n  x\n@bruin"""') == "|\n  \\d+\n  y"
    assert written("*/5", "/* @bruin\na: 1\n@bruin */", "a.sql") == r'"*\x2f5"'


def test_a_header_of_comments_keeps_its_form():
    def change(function, *arguments):
        return after(text, function, *arguments, file="a.sql")

    text = "-- @bruin.depends: a,b\n-- why\n--  @bruin.columns.id.type: int\n-- @bruin.depends: c\nselect 1\n"
    assert change(add_dependency, "d") == text.replace(": c\n", ": c, d\n")
    assert change(remove_dependency, "a") == text.replace("a,b", "b")
    assert change(remove_dependency, "c") == text.replace("-- @bruin.depends: c\n", "")
    assert change(set_key, ("depends", 1), "x") == text.replace("a,b", "a,x")
    assert change(set_key, ("columns", 0, "name"), "key") == text.replace(".id.", ".key.")
    assert change(remove_key, ("columns", 0, "type")) == text.replace("id.type: int", "id:")
    checked = change(append_item, ("columns", 0, "checks"), {"name": "unique"})
    assert checked == text.replace("int\n", "int\n--  @bruin.columns.id.checks: unique\n")
    typed = change(set_key, ("materialization", "type"), "table")
    assert typed == text.replace("select", "-- @bruin.materialization.type: table\nselect")
    for path, value in [(("description",), "x\ndrop table t"), (("tags",), ["a,b"]), (("custom_checks",), [{"a": 1}])]:
        with pytest.raises(UrsidError, match="comments cannot hold"):
            change(set_key, path, value)


@pytest.mark.parametrize(
    ("text", "function", "arguments", "reason"),
    [
        ("a: &x 1\nb: *x\n", set_key, (("a",), 2), "a.asset.yml:1: `a` cannot .* through an anchor"),
        ("a: &x 1\nb: *x\n", remove_key, (("a",),), "through an anchor"),
        ("a: &x {k: 1, j: 1}\nb: {<<: *x}\n", remove_key, (("b", "k"),), "comes from another map"),
        ("owner: me\n", set_key, (("owner", "name"), "x"), "`owner` is not a map"),
        ("columns: [a]\n", set_key, (("columns", 3, "type"), "x"), "no item 4"),
        ("a: [\n", set_key, (("b",), 1), "not valid YAML"),
        ("a: 1\n", set_key, (("b",), "\ud800"), "would not read back"),
    ],
)
def test_what_cannot_be_done_safely_is_refused(text, function, arguments, reason):
    with pytest.raises(UrsidError, match=reason):
        after(text, function, *arguments)


def test_a_path_finds_its_range_through_short_forms():
    text = "/* @bruin\nowner: é😀\ndepends: 'a'\ncolumns:\n  - {name: é, type: int}\n@bruin */"
    assert get_key("a.sql", text, ("depends", 0, "asset")) == "a"
    assert value_range("a.sql", text, ("depends", 0, "asset")) == Range(3, 10, 3, 13)
    assert value_range("a.sql", text, ("columns", 0, "type")) == Range(5, 21, 5, 24)
    assert value_range("a.sql", text, ("columns", 1)) is None
    assert nearest_range("a.sql", text, ("columns", 1)) == Range(4, 1, 4, 8)
    assert value_range("a.sql", "-- @bruin.columns.id.type: int", ("columns", 0, "name")) == Range(1, 19, 1, 21)
    assert value_range("a.yml", "a: [", ("a",)) is None
