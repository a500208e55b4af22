"""An asset's JSON variables are the text that Bruin would give it."""

import json

import pytest

from ursid.go_json import go_json


@pytest.mark.parametrize(
    ("value", "text"),
    [
        ({"b": [1, True, None], "a": {"z": 1, "Y": 2}}, '{"a":{"Y":2,"z":1},"b":[1,true,null]}'),
        ([1.0, 100.0, 0.0, 2.5, 1e20, 1e21, 1e-6, 1e-7], "[1,100,0,2.5,100000000000000000000,1e+21,0.000001,1e-7]"),
        ('é<a>&\u2028"\n', r'"é\u003ca\u003e\u0026\u2028\"\n"'),
    ],
)
def test_values_are_written_as_go_writes_them(value, text):
    assert go_json(value) == text


def test_variables_and_connections_are_compact_and_in_bruins_order(duck):
    duck.pipeline(variables={"b": {"type": "string", "default": "ü"}, "a": {"type": "integer", "default": 1}})
    login = {"name": "shop", "database": "d", "host": "h", "port": 5432, "username": "u"}
    duck.configure(more={"postgres": [login]})
    duck.script("t", "import json, os; json.dump(dict(os.environ), open('seen.json', 'w'))", secrets=["shop"])
    duck.run()
    seen = json.loads((duck.root / "seen.json").read_text())
    assert seen["BRUIN_VARS"] == '{"a":1,"b":"ü"}'
    assert seen["BRUIN_VARS_SCHEMA"] == '{"a":{"type":"integer"},"b":{"type":"string"}}'
    assert seen["shop"] == '{"name":"shop","username":"u","host":"h","port":5432,"database":"d"}'


def test_a_password_is_escaped_as_go_does_and_masked_in_that_form(duck):
    duck.configure(more={"postgres": [{"name": "shop", "password": "sält&pepper"}]})
    code = "import os; print(os.environ['shop']); open('seen', 'w', encoding='utf-8').write(os.environ['shop'])"
    duck.script("t", code, secrets=["shop"])
    assert '{"name":"shop","password":"***"}' in duck.run()
    assert r'"sält\u0026pepper"' in (duck.root / "seen").read_text(encoding="utf-8")
