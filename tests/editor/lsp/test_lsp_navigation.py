import re
from pathlib import Path

import pytest

from support.servers import eventually
from support.shop import FILES, REPORT, sql

pytestmark = pytest.mark.xdist_group("lsp")
SCRIPT = '"""@bruin\ndepends: [s.named]\n@bruin"""\nfrom bruin import query\nquery("""\n  select who from s.named""")\n'


def places(editor, found, **texts):
    """Each as its file's name, its line and the words there."""
    shown = []
    for each in found:
        file, start, end = each.uri.removeprefix(f"{editor.root.as_uri()}/"), each.range.start, each.range.end
        text = texts.get(stem := Path(file).name.partition(".")[0]) or FILES[file]
        shown.append(
            f"{stem}:{start.line + 1}:{text.replace('‸', '').splitlines()[start.line][start.character : end.character]}"
        )
    return shown


@pytest.mark.parametrize(
    ("text", "place"),
    [
        (sql("select 1 from s.peo‸ple"), "people:1:s.people"),
        (sql("select 1", "depends: [s.‸clean]\n"), "clean:1:"),
        (sql("select c.full_name‸ from s.clean c"), "people:1:full_name"),
        (sql("select ‸who from s.named where ("), "named:6:who"),
        (sql("with a as (select *, 1 as one from s.orders)\nselect ‸cents from a"), "orders:5:cents"),
        (sql("with a as (select *, 1 as one from s.orders)\nselect ‸one from a"), "report:6:one"),
        (sql("with a as (select 1)\nselect * from ‸a"), "report:6:a"),
        (sql("select 1 as n", "columns: [{name: ‸n}]\n"), "report:6:n"),
        (sql("select {{ var.d‸ays }}"), "pipeline:4:days"),
        (sql("select {{ eu‸ros(1) }}"), "money:2:euros"),
        (sql("{% set n = 1 %}\nselect {{ ‸n }}"), "report:6:n"),
    ],
)
def test_definitions(editor, text, place):
    assert places(editor, editor.definitions(REPORT, text), report=text) == [place]


def test_a_column_is_followed_through_stars_new_names_and_python(editor):
    editor.type("assets/s/script.py", SCRIPT)
    text = sql("select full_‸name, 'full_name' from s.clean union select x.full_name from other.people x")
    found = places(editor, editor.references(REPORT, text), report=text, script=SCRIPT)
    assert found == [
        *("cards:6:who", "named:6:full_name", "named:6:who"),
        *("people:1:full_name", "report:6:full_name", "script:6:who"),
    ]
    assert "people:1:full_name" not in places(
        editor, editor.references(REPORT, text, False), report=text, script=SCRIPT
    )
    script = SCRIPT.replace("who", "w‸ho")
    assert places(editor, editor.definitions("assets/s/script.py", script)) == ["named:6:who"]


@pytest.mark.parametrize(
    ("text", "found"),
    [
        (sql("select 1 from s.‸people", ""), "clean:4:s.people clean:6:s.people people:1:s.people report:5:s.people"),
        (sql("select {{ var['d‸ays'] }}, days"), "orders:5:days report:6:days pipeline:4:days"),
        (sql("select {{ ‸euros(2) }}"), "named:6:euros report:6:euros money:2:euros"),
        (sql("select o.‸id from s.orders o join s.clean c on c.id = 1"), "orders:5:id report:6:id"),
    ],
)
def test_references(editor, text, found):
    assert places(editor, editor.references(REPORT, text), report=text) == found.split()


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (sql("select 1 from s.p‸eople"), r"missing.*Everyone \\<b\\>we.*`id` int\w*: Given at sign-up.*`full_name`"),
        (sql("select ‸id from s.clean"), r"`id` int.*Given at sign-up.*`s.clean.id`, from `s.people.id`"),
        (sql("select cast(id as double) as ‸n from s.clean"), r"`n` double"),
        (sql("select '{{ var.‸region }}'"), r'var.region = "eu".*Where we sell'),
        (sql("select {{ ‸euros(1) }}"), r"euros\(cents, digits=2\).*Cents as euros"),
        (sql("select {{ bruin.‸safe_divide(1, 2) }}"), r"bruin.safe_divide\(numerator, denominator\)"),
        (sql("select '{{ ‸start_date }}'"), r'start_date = "\d{4}-.*first moment'),
        (sql("select 1", "ti‸meout: 1h\n"), r"longest that one attempt"),
        (sql("select 1", "columns: [{name: a, checks: [uni‸que]}]\n"), r"occurs twice"),
        (sql("sel‸ect nothing from s.clean"), r"^$"),
        (sql("select no‸thing from s.clean"), r"^$"),
    ],
)
def test_hover(editor, text, said):
    assert re.search(said, found := editor.hover(REPORT, text), re.DOTALL | re.IGNORECASE), found


def test_what_a_template_prints_is_no_column(editor):
    assert not editor.definitions(REPORT, sql("select {{ start‸_date }} from s.clean"))
    text = sql("select id, {{ euros('id') }} from s.clean", "name: s.rep‸ort\ndepends: [s.clean]\n")
    assert re.findall(r"- `(.*)`", editor.hover(REPORT, text)) == ["id"]


def test_python_code_goes_to_jedi(editor):
    text = '"""@bruin\n@bruin"""\ndef helper():\n    pass\nhel‸per()\n'
    found = eventually(lambda: editor.definitions("assets/s/script.py", text))
    assert places(editor, found, script=text) == ["script:3:helper"]


def test_no_place_in_a_broken_text_is_a_fault(editor):
    whole = sql(
        "{% macro m(a %}with a(x) as (select distinct on (id) t.* rename (id as k), [1, 2] l from s.clean t\n"
        'union (select a::int, "b from {{ var.x | y }} join (a join',
        "depends:\n  - {asset: [s.clean}], 'x\n - - ? a\nhooks:\n\tpre: &a |\n",
    )
    for at in range(0, len(whole), 17):
        for text in (f"{whole[:at]}‸", f"{whole[:at]}‸{whole[at:]}"):
            editor.complete(REPORT, text)
            editor.references(REPORT, text)
