"""The type check: what it finds, where it points, and above all when it keeps quiet."""

import gzip

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from support.projects import table
from support.type_checks import marked, type_check
from ursid.ranges import edited
from ursid.typecheck import reading

PEOPLE = "select 1 as id, 'Ada' as full_name, cast('2024-01-01' as date) as born, 2 as team_id"
TEAMS = "select 1 as id, 'red' as colour, 2 as team_id"
PREFIXES = ["duckdb", "pg", "bq", "my", "clickhouse", "sf", "trino", "athena", "databricks", "rs", "ms", "motherduck"]


@pytest.fixture
def shop(duck):
    duck.sql("s.people", PEOPLE)
    duck.sql("s.teams", TEAMS)
    return duck


def found_in(project, name="s.report", seen=None):
    """The text that each warning marks."""
    return [marked(project, each.file, each.range) for each in type_check(project, seen).problems(name)]


def found_for(project, queries, prefix="duckdb"):
    for name, sql in {"s.people": PEOPLE, "s.teams": TEAMS}.items():
        project.sql(name, sql, type=f"{prefix}.sql")
    for number, sql in enumerate(queries):
        project.sql(f"q.q{number}", sql, False, as_written=True, type=f"{prefix}.sql")
    types = type_check(project)
    readings = {sql: types._carrying.of(f"q.q{number}").reading for number, sql in enumerate(queries)}
    assert [sql for sql, each in readings.items() if not each.notes] == [], "not parsed"
    problems = {sql: types.problems(f"q.q{number}") for number, sql in enumerate(queries)}
    return {sql: " ".join(marked(project, each.file, each.range) for each in found) for sql, found in problems.items()}


MISTAKES = {
    "select fullname from s.people": "fullname",
    "select sum(idd) as idd from s.people": "idd",
    "select p.colour from s.people p join s.teams t on t.id = p.teamid": "colour teamid",
    "select p.nope, anything from s.people p join elsewhere.things e on e.id = p.id": "nope",
    "select x.id from s.people p": "x",
    "select id from s.people join s.teams using (team_id)": "id",
    "select colour from s.people join s.teams using (colour)": "colour",
    "with c as (select id as k from s.people) select id from c": "id",
    "with c(k) as (select id from s.people) select k, id from c": "id",
    "select born from (select * exclude (born) from s.people)": "born",
    "select id, k from (select * rename (id as k) from s.people)": "id",
    "select * exclude (nope) from s.people": "nope",
    "select 1 from s.people p where exists (select 1 from s.teams where colour = p.nope and born > gone)": "nope gone",
    "select id from s.people group by nope having max(gone) > 1 order by lost": "nope gone lost",
    "select row_number() over (partition by nope) as n from s.people qualify m = 1": "nope m",
    "select list_transform([1], x -> x + y) as l from s.people": "y",
    "select date_part('year', bornn) as y, month from s.people": "bornn month",
    "select colour from s.people semi join s.teams using (id)": "colour",
    "select r.nope, r.id_1 from (select p.id, p.* from s.people p) r": "nope",
    "select v from s.people p, unnest(p.nope) as u(v), lateral unnest(p.gone) as w(x)": "nope gone",
    "select * from s.people union all select * from s.teams": "union",
    "select 1, 2 union select 3, 4 EXCEPT select id from s.teams": "EXCEPT",
    "select id, born from s.people union all select born, id from s.people": "union",
    "create table x.y as select nope from s.people; insert into x.y select gone from s.teams": "nope gone",
}


def test_mistakes_are_found_at_their_place(duck):
    assert found_for(duck, list(MISTAKES)) == MISTAKES


@pytest.mark.parametrize("prefix", PREFIXES)
def test_each_dialect_is_checked(duck, prefix):
    sql = "select P.ID, Full_Name, colour, nope from s.people as p join s.teams as t on p.team_id = t.team_id"
    assert found_for(duck, [sql], prefix) == {sql: "nope"}


# What DuckDB and Postgres accept is in test_type_check_oracle.py.
CORRECT = {
    "duckdb": [
        "with unread as (select nope from s.people) select id from s.people window unused as (order by nope)",
        "select id as k, alias.k + 1, unnamed_subquery.id from (select id from s.people)",
        "create macro m() as table select 1 from s.people where id = nope; select id from s.people",
        "select id, born from s.people union all select unnest({a: 1, b: null})",
    ],
    "bq": [
        "select _PARTITIONTIME, _TABLE_SUFFIX, date_trunc(born, isoweek), date_diff(born, born, day) from s.people",
        "declare since date default '2024-01-01'; select id from s.people where born > since",
        "select x, n, field from s.people p, unnest([struct(1 as field)]) x with offset n",
        "select p, to_json_string(p), net.host(full_name), safe.left(full_name, 1) from s.people p",
        "select a from (select as value struct(id as a) from s.people)",
        "select k from (select r.* from (select struct(id as k) as r from `s.people`))",
        "select other from `another-project.s.people`",
        "select other from s.people for system_time as of current_timestamp()",
        "select red from s.teams pivot (count(*) for colour in ('red'))",
        "select id, born from s.people union all select 1, '2024-01-01'",
        "select id, born from s.people full union all by name select id from s.teams",
        'select "text" from s.people',
    ],
    "sf": [
        "select metadata$action, $1, full_name:a.b::string, dateadd(dy, 1, born), seq.nextval from s.people",
        "select f.value, index from s.people p, lateral flatten(input => p.full_name) f",
        "select level, id, connect_by_root id from s.people start with id = 1 connect by prior id = team_id",
        "with r as (select id, 1 as n from s.people union all select id, n + 1 from r) select n from r",
        "select column1, id from s.people, (values (1, 2))",
        "select object_construct(*), id from (select * ilike '%id' from s.people)",
        "use database other; select other from s.people",
    ],
    "ms": [
        "select k = id, datepart(dw, born), datediff_big(ms, 0, 1), convert(char, @n) from s.people order by k",
        "select [full_name], value from s.people cross apply string_split(full_name, ',')",
        "select x.k from s.people p outer apply (select top 1 colour as k from s.teams t where t.id = p.id) x",
        "select id from s.people union all select (select id, colour from s.teams for json path)",
    ],
    "clickhouse": [
        "with 3 as k select (id + k as n) * 2, n, _part, arrayMap(x -> x + 1, [1]), full_name.size0 from s.people",
        "select id, item from s.people array join [1, 2] as item",
        "select id from s.people p join s.teams t on p.id = t.id",
        "select anything from (select * apply(sum) from s.people)",
    ],
    "my": [
        "select \"text\", @n, timestampdiff(day, born, now()), get_format(date, 'ISO'), utc_date from s.people",
        "select `count(*)` from (select count(*) from s.people) c",
        "select full_name collate utf8mb4_bin, convert(id, signed) from s.people union select 1, 'x'",
    ],
    "databricks": [
        "select _metadata.file_path, col, k from s.people lateral view explode(array(1)) e as k",
        "select key, value from (select explode(map(1, id)) from s.people)",
        "select a from (select inline(array(struct(id as a))) from s.people)",
        "select aggregate(array(1), 0, (acc, x) -> acc + x) from s.people",
    ],
    "trino": [
        'select "$path", n, _col0 from s.people cross join unnest(array[1]) as u(n)',
        "select transform(array[1], x -> x + id), current_catalog from s.people",
    ],
    "rs": ["select sysdate, user, dateadd(mon, 1, born), date_part(dow, born), id + 1 as n, n * 2 from s.people"],
}


@pytest.mark.parametrize("prefix", CORRECT)
def test_correct_sql_raises_no_alarm(duck, prefix):
    assert {sql: found for sql, found in found_for(duck, CORRECT[prefix], prefix).items() if found} == {}


def test_half_typed_sql_is_passed_over(shop):
    for sql in ("select id, from s.people where", "select nope from s.people, unnest([1]) as u(.)", "select {{ id"):
        shop.sql("s.report", sql, type="clickhouse.sql")
        assert found_in(shop) == []


def test_a_fix_mends_the_file(shop):
    shop.sql("s.odd", 'select 1 as "unit price", 2 as "order"')
    file = shop.sql("s.report", "select fullname, unit_price, ordr from s.people, s.odd")
    problems = type_check(shop).problems("s.report")
    assert problems[0].cause == "There is no column `fullname` in `s.people` or `s.odd`."
    assert {(each.severity, each.remedy[:12]) for each in problems} == {("warning", "Did you mean")}
    file.write_text(edited(file.read_text(), [edit for each in problems for edit in each.fix.edits]))
    assert file.read_text().endswith('select full_name, "unit price", "order" from s.people, s.odd')
    assert found_in(shop) == []


def test_places_are_those_of_the_template(shop):
    shop.write("macros/m.sql", "{% macro pick(name) %}\n  upper({{ name }})\n{% endmacro %}")
    body = """\
        {# one, two #}{% set names = ['id',
            'born'] -%}
        select 'é😀' as sign,
        {%- for name in names %}
            {{ name }} as c{{ loop.index }}, one as d{{ loop.index }},
        {%- endfor -%}
        {% if false %} two, {% else %}   two, {% endif %}
        {{- pick('three') }} as t, {% raw %} '{{' || four {% endraw %} as f, col_{{ 5 }}
        from s.people"""
    shop.sql("s.report", body)
    problems = type_check(shop).problems("s.report")
    assert found_in(shop) == ["one", "two", "{{- pick('three') }}", "four", "col_{{ 5 }}"]
    assert [(each.line, each.range.column) for each in problems[:2]] == [(12, 38), (14, 34)]


def test_what_a_tag_wrote_has_no_fix(shop):
    shop.sql("s.report", "select {{ 'fullname' }} as a, full{{ 'name' }} as b from s.people")
    assert [each.fix for each in type_check(shop).problems("s.report")] == [None, None]


def test_sql_on_the_last_line_of_the_header(shop):
    shop.write("assets/s/report.sql", "/* @bruin\ntype: duckdb.sql\n@bruin */ select nope from s.people")
    assert found_in(shop) == ["nope"]


def test_the_header_is_held_against_the_query(shop):
    columns = [
        {"name": "idd", "primary_key": True},
        {"name": "total", "checks": ["not_null"]},
        {"name": "full_name", "type": "integer"},
        {"name": "born", "type": "timestamp"},
        {"name": "only_described", "type": "integer"},
        {"name": "_is_current", "checks": ["not_null"]},
    ]
    how = table("scd2_by_time", incremental_key="bornn")
    file = shop.sql("s.report", "select id, full_name, born, sum(id) from s.people group by all", how, columns=columns)
    assert found_in(shop) == ["idd", "total", "integer", "bornn"]
    fixes = [each.fix for each in type_check(shop).problems("s.report") if each.fix]
    file.write_text(edited(file.read_text(), [edit for each in fixes for edit in each.edits]))
    assert found_in(shop) == ["total", "integer"]


def test_a_table_that_may_have_other_columns_is_left_alone(duck):
    duck.rows("s.pulled", [], columns=[{"name": "id"}])
    duck.sql("s.kept", "select 1 as id", table("append"), columns=[{"name": "older"}])
    duck.sql("s.hooked", "select 1 as id", hooks={"post": ["alter table {{ this }} add column more int"]})
    duck.sql("s.by_sql", "select 1 as id")
    duck.sql("s.script", 'ALTER TABLE IF EXISTS "s"."by_sql" ADD more int', False)
    duck.sql("s.by_python", "select 1 as id")
    duck.script("s.code", 'db.execute(f"alter table {name} add more int")', depends=["s.by_python"])
    duck.sql("s.by_block", "select 1 as id")
    duck.sql(
        "s.block", "do $$ begin execute format('alter table %I add more int', n); end $$", False, depends="s.by_block"
    )
    duck.sql("s.far", "select 1 as id", connection="other")
    duck.sql("s.off", "select 1 as id", enabled=False)
    duck.sql("s.starred", "select *, 1 as id from elsewhere.things")
    duck.sql("s.circle", "select * from s.report")
    duck.sql("main.shadowed", "select 1 as id")
    duck.seed("s.written", "id\n1\n", depends=["s.code"])
    duck.sql("s.plain", "select 1 as id")
    names = ["pulled", "kept", "hooked", "by_sql", "by_python", "far", "off", "starred", "circle", "written", "plain"]
    queries = [f"select {name}_more from s.{name}" for name in [*names, "by_block"]]
    queries += ["select more from {{ this }}", "select more from shadowed"]
    duck.sql("s.report", "create temp table shadowed as select 1 as more;\n" + "\nunion all ".join(queries))
    assert found_in(duck) == ["plain_more"]


def test_what_the_ledger_saw_completes_a_table(duck):
    duck.rows("s.pulled", [])
    duck.sql("s.copy", "select * from s.pulled")
    duck.sql("s.report", "select id, amont from s.copy", columns=[{"name": "id", "type": "date"}])
    assert found_in(duck) == []
    assert found_in(duck, seen={"s.pulled": {"id": "BIGINT", "amount": "DOUBLE"}}) == ["date", "amont"]
    # The Python asset has changed since, so its copy may have too.
    assert found_in(duck, seen={"s.copy": {"id": "DATE"}}) == []


def test_common_expressions_have_types(shop):
    values = ["'user1'", "'no' || 'x'", "concat('n', 'a', id)", "md5('a')", "extract(year from born)", "month(born)"]
    values += ["'2024-01-01'", "'Jan 5 2024'"]
    sql = ", ".join(f"{value} as c{at}" for at, value in enumerate(values))
    shop.sql("s.report", f"select {sql} from s.people")
    types = [each.type for each in type_check(shop).schema_of("s.report").columns]
    assert types == [*["text"] * 4, "number", "number", "", ""]


def test_a_kept_table_has_its_querys_columns_unless_other_code_wrote_it(duck):
    duck.sql("s.kept", "select 1 as id", table("scd2_by_column"), columns=[{"name": "id", "primary_key": True}])
    duck.sql("s.report", "select id, _is_current, older from s.kept")
    assert found_in(duck) == ["older"]
    assert found_in(duck, seen={"s.kept": {}}) == []
    duck.sql("s.report", "select 1 as id", table("append"), columns=[{"name": "older", "checks": ["unique"]}])
    assert (found_in(duck), found_in(duck, seen={"s.report": {}})) == (["older"], [])


def test_what_was_seen_gives_way_to_a_change_upstream(duck):
    duck.rows("s.pulled", [], columns=[{"name": "Gained"}])
    duck.sql("s.base", "select uuid() as id, 2 as gained")
    duck.sql("s.wide", "select id as k, columns('^g') from s.base")
    sql = "select k, w.gained, p.gained as g from s.wide w, s.pulled p"
    duck.sql("s.report", sql, columns=[{"name": "k", "type": "text"}])
    assert found_in(duck, seen={"s.pulled": {"id": "BIGINT"}, "s.wide": {"k": "BIGINT"}}) == []


def test_a_declared_type_counts_only_where_it_is_enforced(duck):
    loose = [{"name": "n", "type": "date"}]
    duck.rows("s.pulled", [], columns=loose)
    duck.rows("s.cast", [], columns=loose, parameters={"enforce_schema": True})
    duck.sql("s.query", "select n from elsewhere.things", columns=loose)
    duck.sql("s.made", "", table("ddl"), columns=loose)
    duck.seed("s.seed", "n\n2024-01-01\n", columns=loose)
    duck.seed("s.uncast", "n\n1\n", columns=loose, parameters={"enforce_schema": False})
    for name in ("pulled", "cast", "query", "made", "seed", "uncast"):
        duck.sql(f"q.{name}", f"select n from s.{name}", columns=[{"name": "n", "type": "integer"}])
    duck.sql("q.both", "select n from s.pulled union all select 1")
    duck.sql("q.shown", "select n as renamed from (select * from s.pulled)")
    types = type_check(duck)
    names = ("pulled", "cast", "query", "made", "seed", "uncast", "both")
    assert [name for name in names if types.problems(f"q.{name}")] == ["cast", "made", "seed"]
    assert types.schema_of("q.shown").columns[0].type == "date"


def test_seeds_have_the_columns_that_a_load_gives_them(duck):
    duck.seed("s.titled", "Our report\n\nFull Name;Größe;n\nAda;1,5;1\nBo;2,5;2\n".encode("cp1252"))
    duck.seed("s.direct", "Full Name,n\nAda,1\n", parameters={"schema_naming": "direct"})
    duck.seed("s.packed", gzip.compress(b"a,b\n1,2\n"), "csv.gz", columns=[{"name": "a", "type": "varchar"}])
    duck.seed("s.lines", '{"userId": 1}\n{"late": {"x": 2}}\n', "jsonl")
    duck.seed("s.columnar", b"", "parquet")
    pq.write_table(pa.table({"someId": [1]}), duck.root / "assets/s.columnar.parquet")
    duck.run()
    types = type_check(duck)
    for name in ("s.titled", "s.direct", "s.packed", "s.lines", "s.columnar"):
        stored = list(duck.warehouse.columns(name))
        assert ([each.name for each in types.schema_of(name).columns], types.schema_of(name).is_complete) == (
            stored,
            True,
        )
    first, _, last = types.schema_of("s.titled").columns
    assert (first.type, last.type, first.file, first.range.line) == ("text", "number", "assets/s.titled.csv", 3)
    duck.write("assets/s.columnar.parquet", b"damaged")
    assert not type_check(duck).schema_of("s.columnar").is_complete


def test_a_column_is_known_with_its_description_and_its_place(shop):
    shop.sql("s.people", PEOPLE, columns=[{"name": "born", "description": "The day."}])
    born = type_check(shop).schema_of("s.people").columns[2]
    assert (born.type, born.description, marked(shop, born.file, born.range)) == ("date", "The day.", "born")


def test_only_what_changed_is_checked_again(duck, monkeypatch):
    duck.seed("s.t0", "id,name\n1,a\n")
    for number in range(1, 400):
        duck.write(
            f"assets/s/t{number}.sql",
            f"/* @bruin\ntype: duckdb.sql\nmaterialization: view\n@bruin */\nselect * from s.t{number - 1}",
        )
    duck.sql("s.report", "select name from s.t399")
    assert found_in(duck) == []
    read, real = [], reading.Code.read
    monkeypatch.setattr(reading.Code, "read", lambda *given: read.append(1) or real(*given))
    duck.sql("s.report", "select name, nope from s.t399", depends=["s.t399"])
    assert (found_in(duck), len(read)) == (["nope"], 1)
    duck.write("assets/s.t0.csv", "id,nope,more\n1,a,b\n")
    assert found_in(duck) == ["name"]
