import random

import pytest

from support.projects import table
from ursid.analysis.fingerprints import fingerprint
from ursid.project.loading import load_pipeline

MACROS = """
{% set places = 2 %}
{% macro cents(column) %} round({{ column }} * {{ var.rate }}, {{ places }}) {% endmacro %}
{% macro money(column) %} cast({{ cents(column) }} as decimal) {% endmacro %}
{% macro region() %}North East{% endmacro %}
{% macro unused() %} {{ var.spare }} {% endmacro %}
"""
SQL = """
select id, {{ money('amount') }} as "Total", 'Paid  up' as state
from raw.orders where day >= '{{ start_date }}' and region = '{{ region() }}'
{% if var['strict'] %} and id is not null {% endif %}
"""
PYTHON = """
import os
from lib.prices import price

def materialize():
    width = 3
    return [{"id": f"a{1!r:>{width}}b" "c", "price": price(1.5), "raw": b"x", **{"n": None}} for _ in range(2)]
"""


def prints(project):
    loaded = load_pipeline(project.root / "pipeline.yml", project.root)
    assert not loaded.broken_names, loaded.problems
    return {asset.name: fingerprint(loaded.pipeline, asset, project.root) for asset in loaded.pipeline.assets}


def edit(project, file, old, new):
    text = (project.root / file).read_text()
    assert old in text
    (project.root / file).write_text(text.replace(old, new))


@pytest.fixture
def shop(duck):
    duck.pipeline(variables={"rate": {"default": 100}, "strict": {"default": True}, "spare": {"default": "kept"}})
    duck.write("macros/money.sql", MACROS)
    columns = [{"name": "id", "type": "integer", "primary_key": True}, {"name": "state", "update_on_merge": True}]
    duck.sql("s.sql", SQL, table("merge"), columns=columns, hooks={"pre": ["set threads = 1"]}, description="Words")
    duck.python("s.py", PYTHON, description="Words")
    duck.write("lib/prices.py", "def price(net):\n    return net * 2\n")
    duck.write("lib/other.py", "X = 1\n")
    duck.write("requirements.txt", "six==1.16.0\nidna\n")
    duck.seed("s.seed", "id,name\n1,a\n", columns=[{"name": "id", "type": "integer"}], description="Words")
    return duck


def test_the_method_has_not_changed(shop):
    """If this fails, every table that an earlier release built has become stale."""
    assert prints(shop) == {"s.py": "8b4d19a4d13152fa", "s.seed": "17eb2ea5aa85d472", "s.sql": "c4364e5431ea08c6"}


S, P, D, M = "assets/s.sql.sql", "assets/s_py.py", "assets/s.seed.asset.yml", "macros/money.sql"
EDITS = [
    *((file, "Words", "Other words\ntags: [a]\nowner: me\nretries: 3", "") for file in (S, P, D)),
    *((file, "columns:", "columns:\n- {name: more, checks: [not_null]}", "") for file in (S, D)),
    (S, "type: integer", "type: bigint", ""),
    (S, "select id,", "SELECT -- {{ var.spare }}\n  id /* a /* b */ */ {# c #},", ""),
    (S, "{{ money('amount') }}", '{{money( "amount" )}}', ""),
    (S, "{% endif %}", "{% endif %};", ""),
    (M, "round(", "/* why */ ROUND (", ""),
    (M, "{{ var.spare }}", "2", ""),
    ("pipeline.yml", "kept", "lost", ""),
    (P, "    width = 3", "    '''Why.'''\n\n    width = (3)  # why", ""),
    (P, '"price"', "'price'", ""),
    ("lib/other.py", "1", "2", ""),
    ("requirements.txt", "six==1.16.0\nidna", "# why\nidna\nsix == 1.16.0", ""),
    (S, "Paid  up", "Paid up", "s.sql"),
    (S, "Paid", "paid", "s.sql"),
    (S, '"Total"', '"total"', "s.sql"),
    (S, "'amount'", "'Amount'", "s.sql"),
    (S, "start_date", "end_date", "s.sql"),
    (S, "raw.orders", "raw.orders -- {% set places = 3 %}\n", "s.sql"),
    (S, "strategy: merge", "strategy: append", "s.sql"),
    (S, "threads = 1", "threads = 2", "s.sql"),
    (S, "update_on_merge", "primary_key", "s.sql"),
    (M, "places = 2", "places = 3", "s.sql"),
    (M, "round(", "trunc(", "s.sql"),
    (M, "North East", "North  East", "s.sql"),
    ("pipeline.yml", "100", "10", "s.sql"),
    ("pipeline.yml", "true", "false", "s.sql"),
    (P, "1.5", "1.6", "s.py"),
    (P, "!r", "!s", "s.py"),
    (P, "    return [", "return [", "s.py"),
    (P, "Words", "Words\nimage: python:3.12", "s.py"),
    ("lib/prices.py", "* 2", "* 3", "s.py"),
    ("requirements.txt", "1.16", "1.17", "s.py"),
    ("assets/s.seed.csv", "1,a", "1,A", "s.seed"),
    (D, "type: integer", "type: text", "s.seed"),
    (D, "parameters:", "parameters:\n  encoding: latin-1", "s.seed"),
]


def test_an_edit_changes_just_the_assets_whose_rows_it_can_change(shop):
    before = prints(shop)
    for file, old, new, changed in EDITS:
        original = (shop.root / file).read_bytes()
        edit(shop, file, old, new)
        assert [name for name, now in prints(shop).items() if now != before[name]] == changed.split(), (old, new)
        shop.write(file, original)


def test_line_ends_byte_order_marks_and_the_place_of_a_file_do_not_count(shop):
    before = prints(shop)
    for file in shop.root.rglob("*.*"):
        file.write_bytes(b"\xef\xbb\xbf" + file.read_bytes().replace(b"\n", b"\r\n"))
    (shop.root / "assets").rename(shop.root / "moved")
    (shop.root / "assets").mkdir()
    (shop.root / "moved").rename(shop.root / "assets/deeper")
    assert prints(shop) == before


@pytest.mark.parametrize(
    "use", ["{{ var | tojson }}", "{{ var.items() }}", "{{ var['sp' ~ 'are'] }}", "{{ unused() }}"]
)
def test_a_variable_counts_however_it_is_reached(shop, use):
    shop.sql("s.all", f"select '{use}'")
    shop.python("s.vars", "import os\nos.environ['BRUIN_VARS']")
    before = prints(shop)
    edit(shop, "pipeline.yml", "kept", "lost")
    assert {name for name, now in prints(shop).items() if now != before[name]} == {"s.all", "s.vars"}


@pytest.mark.parametrize(
    "sql",
    [
        "{{ quoted(region()) }}",
        "{{ region() == 'x' }}",
        "{{ region() | tojson }}",
        "{% set name %}North East{% endset %} '{{ name }}'",
        "{% call wrapped() %}North East{% endcall %}",
        "{% if a %}'South{% else %}'North East{% endif %}'",
    ],
)
def test_text_that_a_template_puts_in_quotes_keeps_its_spaces(shop, sql):
    own = shop.sql("s.text", f"select {sql}")
    before = prints(shop)["s.text"]
    edit(shop, own if "North" in sql else M, "North East", "North  East")
    assert prints(shop)["s.text"] != before


def test_what_is_broken_or_missing_has_a_fingerprint(shop):
    for number, text in enumerate(
        ["{{ a", "{% if %}", "{# a", "'a", "{% endmacro %}{{ }}{%%}", "\u01c29\u01c2 {{ x }}"]
    ):
        shop.sql(f"broken.n{number}", f"select {text}")
        shop.write(f"macros/broken{number}.sql", "{% macro x() %}" + text)
    shop.python("broken.py", "def (")
    shop.yaml("broken.seed", "seed", parameters={"path": "{{ nothing"})
    shop.yaml("broken.pathless", "seed")
    for file in ("assets/s.seed.csv", "requirements.txt"):
        (shop.root / file).unlink()
    shop.write("pyproject.toml", "[")
    found = prints(shop)
    assert len(set(found.values())) == len(found)


KEYWORDS = ["select", "from", "where", "and", "case", "when", "end", "is", "null", "order", "by"]
OTHERS = ["a", "b1", "12", ",", "(", ")", "+", "'x y'", "'X y'", "'x  y'", "'-- x'", "'/* x */'", '"a"', '"A"', '"a b"']
OTHERS += ["{{ var.rate }}", "{{ money('a') }}", "'{{ end_date }}'", "' {{ end_date }}'", "{% if a %}", "$$ x $$"]
GAPS = [" ", "\n", "\t  ", " -- it's\n", ' /* "a */ ', " {# it's #} ", "\r\n"]


@pytest.mark.parametrize("seed", range(3))
def test_random_sql_keeps_its_fingerprint_in_any_layout_and_loses_it_with_any_word(shop, seed):
    chance = random.Random(seed)
    pipeline = load_pipeline(shop.root / "pipeline.yml", shop.root).pipeline
    asset = pipeline.by_name["s.sql"]

    def written(words):
        cased = (chance.choice([str.upper, str.lower, str.title])(word) if word in KEYWORDS else word for word in words)
        origin = asset.origin.model_copy(update={"sql": "".join(word + chance.choice(GAPS) for word in cased)})
        return fingerprint(pipeline, asset.model_copy(update={"origin": origin}), shop.root)

    for _ in range(300):
        words = chance.choices(KEYWORDS + OTHERS, k=chance.randint(1, 25))
        at = chance.randrange(len(words))
        other = chance.choice([[], *([word] for word in KEYWORDS + OTHERS if word != words[at])])
        assert written(words) == written(words), words
        assert written(words) != written([*words[:at], *other, *words[at + 1 :]]), (words, at, other)
