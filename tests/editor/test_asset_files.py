"""Adding, renaming and deleting assets."""

import pytest

from support.projects import table
from ursid.errors import UrsidError
from ursid.platforms import PLATFORMS
from ursid.statements import statements_in
from ursid_editor.files.assets import add_asset, delete_asset, rename_asset
from ursid_editor.files.project_files import Conflict, ProjectFiles
from ursid_editor.project.open_project import OpenProject


def plan(project, action, *arguments):
    return action(ProjectFiles(project.root), OpenProject(project.root).pipeline_of("pipeline.yml"), *arguments)


def do(project, action, *arguments):
    return ProjectFiles(project.root).commit(plan(project, action, *arguments))


def contents(project):
    files = ProjectFiles(project.root)
    return {file: (project.root / file).read_bytes().decode() for file in files.list()}


def sql(body, *keys):
    return "\n".join(["/* @bruin", "type: duckdb.sql", "materialization: table", *keys, "@bruin */", body])


@pytest.mark.parametrize("name", ["duck", "pg"])
def test_new_assets_run_and_run_again_under_new_names(request, name):
    project = request.getfixturevalue(name)
    project.pipeline(default={"materialization": table("merge")})
    do(project, add_asset, "seed", "s.fruit")
    do(project, add_asset, "sensor", "s.start")
    do(project, add_asset, "sql", "s.first", "s.start")
    do(project, add_asset, "sensor", "s.there", "s.fruit")
    do(project, add_asset, "sql", "s.copy", "assets/s/there.asset.yml")
    do(project, add_asset, "python", "s.rows")
    assert do(project, add_asset, "python", "s.last", "s.copy").file == "assets/s/last.py"
    do(project, rename_asset, "s.fruit", "raw.produce")
    do(project, rename_asset, "s.copy", "s.second")
    project.ursid("validate --strict")
    project.run()
    for built in ("raw.produce", "s.first", "s.second", "s.rows", "s.last"):
        assert project.warehouse.column(f"select fruit from {built} order by id") == ["apple", "pear"]


def test_templates_suit_each_warehouse(duck):
    for platform in PLATFORMS:
        duck.write("pipeline.yml", f"name: p\ndefault_connections: {{{platform.connection_type}: w}}")
        files, empty = ProjectFiles(duck.root), OpenProject(duck.root).pipeline_of("pipeline.yml")
        made = [
            files.commit(add_asset(files, empty, kind, f"s.{kind}_one")) for kind in ("sql", "seed", "sensor", "python")
        ]
        made.append(files.commit(add_asset(files, empty, "sql", "s.below", "s.seed_one")))
        (opened,) = OpenProject(duck.root).pipelines
        pipeline = opened.run.pipeline
        assert not opened.loaded.problems
        assert {(pipeline.platform_of(each), pipeline.connection_of(each)) for each in pipeline.assets} == {
            (platform, "w")
        }
        assert all(each.tree for asset in pipeline.assets for each in statements_in(asset.origin.sql, platform))
        for _ in made:
            files.undo()
        assert not any((duck.root / "assets").iterdir())


def test_a_name_is_checked(duck):
    duck.write("assets/s/a.sql", sql("select 1"))
    duck.write("assets/s/broken.sql", "/* @bruin\n[\n@bruin */")
    duck.write("assets/s/data.csv", "mine")
    before = contents(duck)
    refused = {
        "": "needs a name",
        "../x": "cannot be",
        "s.a b": "cannot be",
        "a.b.c.d": "cannot be",
        "s.1": "cannot be",
    }
    refused |= {"S.A": "already", "s.broken": "already", "s.order": "reserved", "s.data": "data.csv is there"}
    refused |= {"s." + "é" * 32: "63 bytes", "node_modules.x": "would not look"}
    for name, reason in refused.items():
        with pytest.raises(UrsidError, match=reason):
            do(duck, add_asset, "seed", name)
    assert contents(duck) == before


# Between « and » is the old text, and after the bar the new.
QUERIES = [
    "select «orders|sales».id, «orders|sales».*, «s.orders|m.sales».x from «s.orders|m.sales» -- from s.orders",
    'select orders.id from "«s|m»"."«orders|sales»" orders join «S.ORDERS|M.SALES» b on true',
    "select 's.orders', s.orders, orders from s.orders_old, t.orders as s, other.s.orders",
    "with orders as (select * from «s.orders|m.sales») select orders.id from orders",
    "select orders.id, sales.id from «s.orders|m.sales as orders» join x.sales using (id)",
    "with sales as (select «orders|sales».id from «s.orders|m.sales») select sales.id from sales",
    "select «orders|sales».a from «s.orders|m.sales» union select orders.a from t.orders",
    "from «s.orders|m.sales as orders» where exists (select 1 from x.sales where sales.id = orders.id)",
    "merge into «s.orders|m.sales» using x s on s.orders = «orders|sales».id when matched then delete",
    "select * from x, «s.orders|m.sales» where id in (select id from «s.orders|m.sales» o)",
    "select * from {% if a %} «s.orders|m.sales» {% else %} «s.orders|m.sales» {% endif %}, s.orders{{ x }}",
    "{# from s.orders #} select extract(day from s.orders) from x",
    "insert into «s.orders|m.sales» (id) select 1; update «s.orders|m.sales» set a = «orders|sales».b",
    "create index i on «s.orders|m.sales» (id); drop table if exists «s.orders|m.sales»",
]
FILES = {
    **{f"assets/q{number}.sql": sql(query) for number, query in enumerate(QUERIES)},
    "assets/keys.sql": sql(
        "select 1",
        "description: from s.orders",
        "depends: [{asset: «s.orders|m.sales»}, s.orders_old, {uri: s.orders}]  # why",
        "columns: [{name: id, foreign_key: {table: '«s.orders|m.sales»', column: orders}}]",
        "custom_checks:\n- name: s.orders\n  query: >\n    select count(*)\n    from «s.orders|m.sales»",
        "hooks: {pre: analyze «s.orders|m.sales»}",
        "unit_tests: [{name: t, inputs: [{asset: «s.orders|m.sales», rows: [{asset: s.orders}]}]}]",
    ).replace("\n", "\r\n"),
    "assets/comments.sql": "-- @bruin.type: duckdb.sql\n-- @bruin.depends: q0, «s.orders|m.sales»\nselect 1",
    "assets/elsewhere.sql": "/* @bruin\ntype: pg.sql\n@bruin */ select * from s.orders",
    "assets/wait.asset.yml": "type: duckdb.sensor.table\nparameters: {table: «s.orders|m.sales»}\n",
    "assets/code.py": '''"""@bruin\ndepends: «s.orders|m.sales»\n@bruin"""
from renart import query
import helper
print("from s.orders é", query("select *\\nfrom " '«s.orders|m.sales»'), query("from s.orders", connection="other"))
query(f"""select {s.orders} from \\"«s|m»\\".\\"«orders|sales»\\" """)
''',
    "helper.py": 'from renart import query\nquery(sql="from «s.orders|m.sales»")\n',
    "macros/m.sql": "{% macro m() %} select 1 from «s.orders|m.sales» {% endmacro %}",
    "second/pipeline.yml": "name: second\ndefault_connections: {duckdb: CONNECTION}\n",
    "second/assets/t.sql": sql("from «s.orders|m.sales»"),
    "pipeline.yml": "name: p\ndefault_connections: {duckdb: CONNECTION}\nfixtures: [{asset: «s.orders|m.sales»}]\n",
}


def side(marked, index):
    first, *rest = marked.split("«")
    return first + "".join(each.partition("»")[0].split("|")[index] + each.partition("»")[2] for each in rest)


def test_a_rename_changes_every_reference_and_nothing_else(duck):
    marked = {file: text.replace("CONNECTION", duck.warehouse.name) for file, text in FILES.items()}
    for file, text in marked.items():
        duck.write(file, side(text, 0).encode())
    duck.write("assets/s/orders.sql", sql("select 1"))
    before = contents(duck)

    change = plan(duck, rename_asset, "s.orders", "m.sales")
    assert contents(duck) == before
    assert "The table `s.orders` stays in the warehouse" in change.notes[0]
    assert "assets/code.py:6" in change.notes[1]
    (line,) = next(part for part in change.parts if part.file == "assets/comments.sql").lines
    assert (line.line, line.new) == (2, "-- @bruin.depends: q0, m.sales")

    files = ProjectFiles(duck.root)
    duck.write("helper.py", "# outside\n")
    with pytest.raises(Conflict, match="helper"):
        files.commit(change)
    duck.write("helper.py", before["helper.py"])
    files.commit(change)
    wanted = {file: side(text, 1) for file, text in marked.items()} | {"assets/m/sales.sql": sql("select 1")}
    assert contents(duck) == wanted
    files.undo()
    assert contents(duck) == before


@pytest.mark.parametrize(
    ("old", "new", "query"),
    [
        ("d.a", "e.b", "from `«d|e».«a|b»`, `own-project.«d|e».«a|b»`, `«d|e»`.`«a|b»`, `other.d.a`"),
        ("d.a", "x-y.d.a", "from `«|x-y.»d.a`"),
        ("p.d.a", "p.d.b", "from d.«a|b» x, p.d.«a|b» y, q.d.a z"),
        ("p.d.a", "d.a", "from `«p.|»d.a`"),
    ],
)
def test_a_reference_keeps_its_quotes_and_names_no_more_than_it_must(duck, old, new, query):
    duck.configure(more={"google_cloud_platform": [{"name": "gcp-default", "project_id": "own-project"}]})
    duck.write("assets/a.sql", sql("select 1", f"name: {old}").replace("duckdb", "bq"))
    reader = duck.write("assets/reader.sql", sql(side(query, 0)).replace("duckdb", "bq"))
    assert do(duck, rename_asset, old, new).file == "assets/a.sql"
    assert reader.read_text().endswith(side(query, 1))


def test_a_rename_moves_only_what_still_works_elsewhere(duck):
    seed = "type: duckdb.seed\nparameters:\n  path: {}\n"
    duck.write("assets/s/own.asset.yml", seed.format("./own.csv"))
    duck.write("assets/s/one.asset.yml", seed.format("shared.csv"))
    duck.write("assets/s/two.asset.yml", seed.format("shared.csv"))
    duck.write("assets/s/code.py", '"""@bruin\n@bruin"""\n')
    duck.write("assets/s.flat.sql", sql("from s.raw"))
    duck.write("assets/s/raw.asset.yml", "type: duckdb.source\n")
    duck.write("assets/templated.sql", sql("select 1", "name: \"{{ 's' }}.t\""))
    for file in ("own.csv", "shared.csv", "requirements.txt"):
        duck.write(f"assets/s/{file}", "id\n")
    notes = [
        note
        for each in ("own", "one", "code", "flat", "raw")
        for note in do(duck, rename_asset, f"s.{each}", f"m.{each}2").notes
    ]
    now = contents(duck)
    assert (now["assets/m/own2.asset.yml"], now["assets/m/own2.csv"]) == (seed.format("./own2.csv"), "id\n")
    assert now["assets/m/one2.asset.yml"] == seed.format("../s/shared.csv")
    assert "name: m.code2" in now["assets/s/code.py"]
    assert any("other requirements" in note for note in notes)
    # The table of a source is not Ursid's, and keeps its name.
    assert now["assets/m.flat2.sql"] == sql("from s.raw")
    duck.write("assets/by_template.sql", sql("select 1", "depends: \"{{ 'm' }}.own2\""))
    duck.write("assets/broken.sql", "/* @bruin\ndepends: [m.own2\n@bruin */")
    (duck.root / "assets/linked.sql").hardlink_to(duck.write("original", sql("select 1")))
    notes = " ".join(do(duck, rename_asset, "m.own2", "m.own3").notes)
    assert all(place in notes for place in ("by_template.sql:4", "broken.sql:2", "cannot open assets/linked.sql"))
    with pytest.raises(UrsidError, match="comes from a template"):
        do(duck, rename_asset, "s.t", "s.u")


@pytest.mark.parametrize("target", ["{{ this }}", "s.made"])
def test_a_script_that_builds_its_own_table_takes_its_readers_along(duck, target):
    duck.write("assets/s/made.sql", f"/* @bruin\ntype: duckdb.sql\n@bruin */ create table {target} as select 1")
    reader = duck.write("assets/reader.sql", sql("from s.made"))
    do(duck, rename_asset, "s.made", "s.built")
    assert reader.read_text() == sql("from s.built")
    assert "s.made" not in contents(duck)["assets/s/built.sql"]


def test_deleting_takes_an_assets_own_files_and_is_undone_as_one(duck):
    duck.seed("s.own", "id\n1\n", uri="x://own")
    duck.write("assets/s.a.asset.yml", "type: duckdb.seed\nparameters: {path: shared.csv}")
    duck.write("assets/shared.csv", "id\n1\n")
    duck.write("assets/reader.sql", sql("from s.own, 'assets/shared.csv'", "depends: [s.own, s.a, {uri: 'x://own'}]"))
    duck.write("assets/broken.sql", "/* @bruin\n[\n@bruin */")
    before = contents(duck)

    assert plan(duck, delete_asset, "s.a").files == ["assets/s.a.asset.yml", "assets/reader.sql"]
    change = do(duck, delete_asset, "s.own")
    assert change.files == ["assets/s.own.asset.yml", "assets/s.own.csv", "assets/reader.sql"]
    assert "assets/reader.sql:6" in change.notes[-1]
    assert "depends: [s.a]\n" in contents(duck)["assets/reader.sql"]
    do(duck, delete_asset, "assets/broken.sql")
    ProjectFiles(duck.root).undo(change.id)
    ProjectFiles(duck.root).undo()
    assert contents(duck) == before
