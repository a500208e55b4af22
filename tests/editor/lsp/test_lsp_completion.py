import pytest
from lsprotocol.types import CompletionItemKind as Kind

from support.shop import REPORT, SECRET, sql
from ursid.project.asset import Strategy
from ursid.project.checks import COLUMN_CHECKS
from ursid.project.keys import ASSET, NOTIFICATIONS

pytestmark = pytest.mark.xdist_group("lsp")
PEOPLE, ORDERS = {"id", "full_name"}, {"id", "cents", "Unit Count"}


def header(lines):
    return f"/* @bruin\ntype: duckdb.sql\n{lines}\n@bruin */\nselect id, full_name from s.clean"


def python(body):
    return f'"""@bruin\ndepends: [s.clean]\n@bruin"""\nfrom bruin import context, query\n{body}'


@pytest.mark.parametrize(
    ("body", "columns"),
    [
        ("select c.‸ from s.clean c join s.orders o using (id)", PEOPLE),
        ("select c.id, o.‸\nfrom s.clean as c, s.orders as o where (((", ORDERS),
        ("select s.orders.ce‸ from s.orders", ORDERS),
        ("select ‸ from s.clean join s.orders on", PEOPLE | ORDERS),
        ("select ‸", PEOPLE),
        ("select o.‸from s.orders o", ORDERS),
        ("with a as (select id, 1 as n_{{ var.days }} from s.orders) select ‸ from a", {"id"}),
        ("select id, 1 as n_{{ var.days }} from s.clean order by ‸", PEOPLE),
        ("select extract(year from ‸) from s.orders", ORDERS),
        ("select cents * 2 as twice from s.orders order by ‸", ORDERS | {"twice"}),
        ("with final as (select id n, sum(cents) as total from s.orders) select f.‸ from final f", {"n", "total"}),
        ("with a as (select * exclude (id) from s.clean), b as (select a.* from a) select ‸ from b", {"full_name"}),
        ("with a as (select ‸ from s.orders) select * from s.clean", ORDERS),
        ("with recursive r as (select *, 1 as n from r) select r.‸ from r", {"n"}),
        ("select t.‸ from (values (1, 2)) t(a, b)", {"a", "b"}),
        ("select 1 from s.clean c where exists (select 1 from s.orders where c.‸", PEOPLE),
        ("select id from s.clean union all select ‸ from s.orders", ORDERS),
        ("select x.‸ from (s.clean c join s.orders x on true)", ORDERS),
        ("create temp table t as select cents from s.orders; select ‸ from t", {"cents"}),
        ("{% if var.days %}select {{ euros('x') }} as e, o.‸ {% endif %} from {{ schema_prefix }}s.orders o", ORDERS),
        ("select '😀', o.‸ from S.Orders o", ORDERS),
        ("select 'a ‸' from s.orders", set()),
        ("select 1 -- ‸\nfrom s.orders", set()),
        ("select u.‸ from elsewhere.things u", set()),
    ],
)
def test_columns_in_scope(editor, body, columns):
    found = editor.complete(REPORT, sql(body))
    assert {name.lower() for name, each in found.items() if each.kind == Kind.Field} == set(map(str.lower, columns))


def test_a_name_is_quoted_where_the_warehouse_would_fold_it(editor):
    editor.type("assets/s/mixed.sql", sql('select 1 as "Kept", 2 as Folded').replace("duckdb.sql", "pg.sql"))
    found = editor.complete(REPORT, sql("select 1 as Own from s.mixed order by ‸").replace("duckdb.sql", "pg.sql"))
    assert {each.text_edit.new_text for each in found.values()} == {'"Kept"', "folded", "Own", "mixed"}


def test_a_column_comes_with_its_type_and_quotes(editor):
    found = editor.complete(REPORT, sql("select c.‸ from s.clean c"))["id"]
    assert ("int" in found.detail.lower(), found.documentation.value) == (True, "Given at sign-up.")
    texts = {
        each.text_edit.new_text.lower() for each in editor.complete(REPORT, sql("select o.‸ from s.orders o")).values()
    }
    assert texts == {"id", "cents", '"unit count"'}


def test_tables_replace_the_whole_name_and_upstreams_come_first(editor):
    found = editor.complete(REPORT, sql("with w as (select 1)\nselect '😀' from w join s.‸"))
    assert list(found)[:2] == ["w", "s.clean"]
    edit = found["s.orders"].text_edit
    assert (edit.range.start.character, edit.range.end.character, edit.new_text) == (24, 26, "s.orders")


@pytest.mark.parametrize(
    ("text", "offered", "left_out"),
    [
        (header("mat‸"), "materialization depends", "type materialized"),
        (header("materialization:\n  type: table\n  ‸"), "strategy incremental_key", "type depends table"),
        (header("materialization: {type: table, ‸}"), "strategy", "type"),
        (header("tags: [oops\nmaterialization:\n  type: ‸"), "table view", "strategy"),
        (header("depends: [s.clean, ‸"), "s.orders", "s.clean s.report"),
        (header("depends:\n- s.clean\n- s.‸"), "s.orders uri", "s.clean"),
        (header("depends:\n  - asset: '‸'"), "s.orders", "uri"),
        (header("connection: ‸"), "duckdb-default api-key", ""),
        (header("materialization:\n  incremental_key: ‸"), "id full_name", "cents"),
        (header("columns:\n  - name: id\n    type: int\n  - name: ‸"), "full_name", "cents"),
        (header("columns:\n  - name: id\n    ty‸\n  - name: x\n    checks: []"), "type checks", "name"),
        (header("columns:\n  - name: id\n    foreign_key: {table: s.orders, column: ‸}"), "cents", "full_name"),
        (header("custom_checks:\n  - name: a\n    query: |\n      select o.‸\n      from s.orders o"), "cents", "name"),
        (header("custom_checks:\n  - query: select ‸ from {{ this }}"), "full_name", "cents"),
        (header("unit_tests:\n  - inputs:\n    - asset: s.orders\n      rows: [{‸}]"), "cents", "full_name"),
        (header("unit_tests:\n  - name: a\n    ‸"), "inputs expected", "name"),
        (header("description: |\n  Some\n  ‸"), "", "name type"),
        ("/* @bruin\ntype: ‸", "duckdb.sql pg.sql", "python duckdb.seed"),
        ("-- @bruin.type: duckdb.sql\n-- @bruin.depends: s.clean, ‸\nselect 1", "s.orders", "s.clean"),
        ("-- @bruin.type: duckdb.sql\n-- @bruin.materialization.type: ‸\nselect 1", "view", ""),
        (sql("select {{ ‸"), "start_date var bruin euros this", "cents"),
        (sql("select {{ var.‸ from s.clean where x = {{ this }}"), "region days", "euros"),
        (sql("select '{{ var['‸'] }}'"), "region", "euros"),
        (sql("select '{{ start_date | ‸ }}'"), "add_days date_format upper", "_counted var"),
        (sql("select {{ bruin.‸ }}"), "safe_divide pivot", "_text"),
        (sql("{% set n = 1 %}{% for i, j in x %}{{ ‸ }}{% set later = 2 %}"), "n i j", "later"),
        (sql("{# {{ ‸ #}"), "", "var"),
    ],
)
def test_in_a_half_typed_asset(editor, text, offered, left_out):
    editor.complete(REPORT, header("‸"))
    found = editor.complete(REPORT, text)
    assert set(offered.split()) <= found.keys()
    assert not set(left_out.split()) & found.keys()
    assert SECRET not in str(found)


@pytest.mark.parametrize(
    ("file", "text", "offered"),
    [
        ("pipeline.yml", "name: shop\nsch‸", "schedule default_connections"),
        ("pipeline.yml", "name: shop\nschedule: ‸", "daily"),
        ("pipeline.yml", "name: shop\ndefault_connections:\n  duckdb: ‸", "duckdb-default"),
        ("pipeline.yml", "name: shop\ndefault:\n  materialization:\n    strategy: ‸", "merge"),
        ("assets/s/new.asset.yml", "type: duckdb.seed\nparameters:\n  ‸", "path encoding"),
        ("assets/s/new.asset.yml", "type: duckdb.seed\nparameters:\n  path: ‸", "people.csv"),
        ("assets/s/new.asset.yml", "{type: duckdb.sensor.table, parameters: {‸}}", "table poke_interval"),
        ("assets/never/saved.sql", "select o.‸ from s.orders o", "cents"),
        ("macros/money.sql", "{% macro a(x, y=[1, z]) %}{{ ‸ }}{% endmacro %}", "x y var"),
        ("assets/s/new.py", '"""@bruin\nsec‸\n@bruin"""', "secrets image"),
        ("assets/s/new.py", python('query("select o.‸ "\n  f"from s.orders o where id = {n}")'), "cents"),
        ("assets/s/new.py", python("query('select *\\nfrom ‸"), "s.orders"),
        ("assets/s/new.py", python('context.vars["‸"]'), "region"),
    ],
)
def test_in_other_files(editor, file, text, offered):
    assert set(offered.split()) <= editor.complete(file, text).keys()


def test_every_strategy_and_check_is_offered(editor):
    assert editor.complete(REPORT, header("materialization: {strategy: ‸}")).keys() == set(Strategy)
    assert editor.complete(REPORT, header("columns: [{checks: [{name: ‸}]}]")).keys() == set(COLUMN_CHECKS)


def test_everything_that_is_offered_has_help(editor):
    def without_help(file, text, depth=0):
        for name, each in editor.complete(file, f"{text}{'  ' * depth}‸").items():
            if each.kind == Kind.Property:
                yield from [] if each.documentation else [f"{text}{name}"]
                if any(f"{name}." in key for key in (*ASSET, *NOTIFICATIONS)) and not (
                    depth and name == "notifications"
                ):
                    yield from without_help(file, f"{text}{'  ' * depth}{name}:\n", depth + 1)

    assert not [*without_help("pipeline.yml", ""), *without_help("assets/s/new.asset.yml", "type: ingestr\n")]
    editor.close_all()
    for tag in ("{{ ‸ }}", "{{ bruin.‸ }}", "{{ x | ‸ }}"):
        assert not [name for name, each in editor.complete(REPORT, sql(tag)).items() if not each.documentation]
