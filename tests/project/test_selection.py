import json

import pytest


@pytest.fixture
def diamond(duck):
    """a → b → d → e, a → c → d, and x → e."""
    needs = {"a": [], "b": ["a"], "c": ["a"], "d": ["b", "c"], "x": [], "e": ["d", "x"]}
    for name, upstream in needs.items():
        folder, tags = "raw" if not upstream else "mart", ["odd"] if name in "ace" else []
        duck.write(
            f"assets/{folder}/{name}.asset.yml",
            json.dumps({"name": name, "type": "empty", "depends": upstream, "tags": tags}),
        )
    return duck


def chosen(project, arguments):
    output = project.run(f"--output json {arguments}")
    return "".join(sorted(each["name"] for each in json.loads(output[output.index("{") :])["assets"]))


@pytest.mark.parametrize(
    ("arguments", "expected"),
    {
        "": "abcdex",
        "pipeline.yml": "abcdex",
        "assets/mart/b.asset.yml": "b",
        "assets/mart/b.asset.yml assets/raw/x.asset.yml": "bx",
        "--downstream assets/mart/b.asset.yml": "bde",
        "assets/raw": "ax",
        "-t odd": "ace",
        "--exclude-tag odd": "bdx",
        "assets/raw/a.asset.yml --downstream --exclude-tag odd": "bd",
        "--selector +d": "abcd",
        "--selector 1+d": "bcd",
        "--selector a+2": "abcd",
        "--selector +b+": "abde",
        "--selector @b": "abcdex",
        "--selector 'b x'": "bx",
        "--selector tag:odd,path:assets/mart": "ce",
        "--selector 'path:assets/ra* file:d.asset.yml'": "adx",
        "--selector fqn:sample.mart.*": "bcde",
    }.items(),
)
def test_flags_choose_the_assets(diamond, arguments, expected):
    assert chosen(diamond, arguments) == expected


def test_a_selection_of_nothing_is_an_error(diamond):
    assert "Did you mean `odd`" in diamond.fails("--tag od")
    assert "not a selector" in diamond.ursid("run --selector colour:red", 2)
    assert "does not exist" in diamond.ursid("run assets/typo.sql", 2)
