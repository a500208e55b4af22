"""Assets, their checks and the commands that look at them, under a `schema_prefix`."""

import json

import pytest

from support.dumps import real_contents
from support.projects import table
from support.serving import served

in_standard_sql = pytest.mark.needs("standard_sql")
OPT_OUT = {"allow_unprefixed_writes": True}
RUNNER = "create function s.run(q text) returns int language plpgsql as $$ begin execute q; return 1; end $$"
DELETES = "select s.run('delete from s.real') as n"


def in_dev(project, real):
    project.warehouse.sql(real)
    project.configure(schema_prefix="dev_")
    return project.warehouse


def copy_schema(db):
    return {"duckdb": "dev_main", "pg": "dev_public"}[db.prefix]


@pytest.mark.parametrize("command", ["run", "run --no-validation", "validate"])
def test_a_refusal_names_file_line_and_statement_before_anything_runs(duck, command):
    duck.configure(schema_prefix="dev_")
    duck.sql("s.first", "select 1 as n")
    check = {"name": "c", "query": "call in_check(); select 0"}
    script = "{% if false %}\n\n{% endif %}select 1;\ncall tidy(\n1)"
    file = duck.sql(
        "second", script, False, depends="s.first", hooks={"post": ["call in_hook()"]}, custom_checks=[check]
    )
    sensor = duck.yaml("third", "sensor.query", parameters={"query": "call in_sensor(); select 1"})
    output = " ".join(duck.ursid(command, 1).split())
    for path, statement in [
        (file, "call tidy("),
        (file, "call in_hook"),
        (file, "call in_check"),
        (sensor, "call in_s"),
    ]:
        line = next(number for number, text in enumerate(path.read_text().split("\n"), 1) if statement in text)
        assert f"assets/{path.name}:{line}: `{statement}" in output
    assert "meta: {allow_unprefixed_writes: true}" in output
    assert not duck.warehouse.path.exists()


def test_a_later_window_that_renders_differently_is_refused_on_the_worker(pg):
    db = in_dev(pg, "create table real as select 1 as n")
    script = "{% if start_date == '2024-01-02' %}do $$ begin delete from real; end $${% else %}select 1{% endif %}"
    pg.sql("script", script, False)
    output = pg.ursid("backfill --start-date 2024-01-01 --end-date 2024-01-02", 1)
    assert "may write anywhere" in output and "1 failed" in output
    assert db.column("select n from real") == [1]


def test_an_asset_that_opts_out_runs_the_rest_as_written(pg):
    db = in_dev(pg, "create schema s; create table s.real as select 1 as n")
    pg.sql("script", "create table s.t as select 2 as n; do $$ begin delete from s.real; end $$", False, meta=OPT_OUT)
    pg.run()
    assert (db.column("table s.real"), db.column("table dev_s.t"), db.has("s.t")) == ([], [2], False)


def test_a_real_schema_that_begins_like_the_prefix_is_prefixed_once(project, db):
    db.sql("create schema dev_tools; create table dev_tools.t as select 1 as n")
    project.configure(schema_prefix="dev_")
    hooks = {"post": ["update dev_tools.t set n = n + 1 where true", "update {{ this }} set n = n * 10 where true"]}
    project.sql("dev_tools.t", "select n + 1 as n from dev_tools.t", hooks=hooks)
    project.sql("s.u", "select n from dev_tools.t", depends="dev_tools.t")
    project.run()
    assert [db.column(f"select n from {name}") for name in ("dev_tools.t", "dev_dev_tools.t", "dev_s.u")] == [
        [1],
        [30],
        [30],
    ]


def test_a_copy_that_would_be_one_of_the_pipelines_real_schemas_is_refused(duck):
    duck.configure(schema_prefix="dev_")
    duck.sql("dev_tools.t", "select 1 as n")
    duck.sql("tools.t", "select 2 as n")
    assert "would write to `dev_tools`" in duck.fails()


def test_a_post_hook_reads_the_table_that_was_just_built(project, db):
    in_dev(project, "create schema s; create table s.t as select 1 as n")
    project.sql("s.t", "select n + 1 as n from s.t", hooks={"post": ["create table s.seen as select n from s.t"]})
    project.run()
    assert db.column("select n from dev_s.seen") == [2]


@in_standard_sql
def test_the_expressions_of_a_merge_use_the_copies(project, db):
    in_dev(project, "create schema s; create sequence s.q; create table s.least as select 9 as id")
    before = real_contents(db, {"dev_s", copy_schema(db)})
    project.sql("s.least", "select 1 as id", hooks={"pre": ["create sequence if not exists s.q start 7"]})
    how = table("merge", incremental_predicate="target.id >= (select min(id) from s.least)")
    columns = [{"name": "id", "primary_key": True}, {"name": "n", "merge_sql": "nextval('s.q')"}]
    project.sql("s.t", "select 1 as id, 0 as n", how, columns=columns, depends="s.least")
    project.run()
    project.run()
    assert (db.sql("table dev_s.t"), real_contents(db, {"dev_s", copy_schema(db)})) == ([(1, 7)], before)


@in_standard_sql
def test_a_default_of_a_ddl_table_uses_the_copy_of_a_sequence(project, db):
    in_dev(project, "create schema s; create sequence s.q")
    before = real_contents(db, {"dev_s", copy_schema(db)})
    columns = [{"name": "id", "type": "bigint", "default": "nextval('s.q')"}]
    hooks = {"pre": ["create sequence s.q start 7"], "post": ["insert into s.t default values"]}
    project.sql("s.t", "", table("ddl"), columns=columns, hooks=hooks)
    project.run()
    assert (db.column("table dev_s.t"), real_contents(db, {"dev_s", copy_schema(db)})) == ([7], before)


@pytest.mark.parametrize("place", ["query", "hook", "hook outside", "check", "sensor", "backfill", "ursid query"])
def test_a_function_that_writes_to_a_real_table_is_rolled_back_wherever_it_is_called(pg, place):
    db = in_dev(pg, f"create schema s; create table s.real as select 1 as n; {RUNNER}")
    header = {
        "hook": {"hooks": {"post": [DELETES]}},
        "hook outside": {"hooks": {"pre": [DELETES, "vacuum"]}},
        "check": {"custom_checks": [{"name": "c", "query": f"select 1; commit; {DELETES}", "value": 1}]},
    }
    query = f"{DELETES}, date '{{{{ start_date }}}}' as day" if place in ("query", "backfill") else "select 1 as n"
    pg.sql("s.t", query, table("delete+insert", incremental_key="n"), **header.get(place, {}))
    if place == "sensor":
        pg.yaml("wait", "sensor.query", parameters={"query": DELETES})
    command = {
        "backfill": "backfill --start-date 2024-01-01 --end-date 2024-01-03",
        "ursid query": f'query --asset s.t -q "{DELETES}"',
    }
    assert 'It would change the real table s."real"' in " ".join(pg.ursid(command.get(place, "run"), 1).split())
    assert db.column("table s.real") == [1]


def test_a_query_that_calls_a_harmless_function_runs(pg):
    db = in_dev(pg, f"create schema s; create table s.real as select 1 as n; {RUNNER}")
    pg.sql("s.t", "select s.run('select * from s.real') as n")
    pg.run()
    assert db.column("table dev_s.t") == [1]


def test_a_trigger_on_the_copy_cannot_lead_a_load_into_a_real_table(pg):
    db = in_dev(
        pg,
        "create schema s; create table s.log (id serial); create schema dev_s; create table dev_s.t (n int);"
        " create function s.audit() returns trigger language plpgsql"
        " as $$ begin insert into s.log default values; return new; end $$;"
        " create trigger g before insert on dev_s.t for each row execute function s.audit()",
    )
    before = real_contents(db, {"dev_s"})
    pg.seed("s.t", "n\n1\n", materialization=table("append"))
    assert "changes the real `s.log`" in pg.fails()
    assert real_contents(db, {"dev_s"}) == before


@in_standard_sql
def test_this_of_an_asset_without_a_schema_is_its_copy_in_every_command(project, db):
    in_dev(project, "create table orders as select 'real' as name; create table shown as select 'real' as name")
    own = f"{copy_schema(db)}.orders"
    check = {"name": "c", "query": "select count(*) from {{ this }} where name = '{{ this }}'", "value": 1}
    columns = [{"name": "name", "checks": [{"name": "accepted_values", "value": [own]}]}]
    project.sql("orders", "select '{{ this }}' as name", custom_checks=[check], columns=columns, description="Ours")
    project.sql("s.after", "select name from orders", depends="orders")
    project.seed("shown", "name\nseeded\n")
    before = real_contents(db, {"dev_s", copy_schema(db)})
    project.run("--push-metadata")
    assert real_contents(db, {"dev_s", copy_schema(db)}) == before
    for command in ("preview s.after", "query --asset s.after", "query --asset orders -q 'table {{ this }}'"):
        assert json.loads(project.ursid(f"{command} -o json"))["rows"] == [[own]]
    assert json.loads(project.ursid("query --asset shown -o json"))["rows"] == [["seeded"]]
    assert f"orders is {own}" in project.ursid("render s.after")


def test_this_follows_the_schema_of_the_connection(pg, monkeypatch):
    monkeypatch.setitem(pg.warehouse.connection, "schema", "home")
    db = in_dev(pg, "create schema home")
    pg.script("script", "import os; print('is', os.environ['BRUIN_THIS'])")
    assert "is dev_home.script" in pg.run()
    assert db.column("select 1 from pg_namespace where nspname = 'dev_home'") == [1]
    pg.sql("public.shared", "select 1 as n")
    pg.sql("orders", "select '{{ this }}' as name from shared", depends="public.shared")
    pg.run()
    assert db.column("table dev_home.orders") == ["dev_home.orders"]
    assert "'dev_home.orders'" in pg.ursid("render orders")


@in_standard_sql
def test_looking_at_an_asset_creates_no_schema(project, db):
    in_dev(project, "create schema s; create table s.real as select 1 as n")
    project.sql("s.t", "set search_path = 's'; select n from real")
    before = real_contents(db, set())
    for command in ("preview s.t", "query --asset s.t", "render s.t"):
        project.ursid(command)
    assert real_contents(db, set()) == before


@pytest.mark.parametrize("source", ["s.t", "query:select n from s.t"])
def test_an_ingestr_source_reads_the_copy_of_a_table(pg, source):
    db = in_dev(pg, "create schema s; create table s.t as select 1 as n")
    pg.sql("s.t", "select 2 as n")
    parameters = {"source_connection": db.name, "source_table": source, "destination": "postgres"}
    pg.yaml("s.u", "ingestr", parameters=parameters, depends="s.t")
    pg.run()
    assert db.column("select n from dev_s.u") == [2]


def test_a_script_reads_the_copy_in_a_database_that_it_attaches(duck, tmp_path):
    duck.configure(schema_prefix="dev_")
    attach = f"attach if not exists '{tmp_path}/other.duckdb' as other;"
    duck.warehouse.sql(f"{attach} create table other.t as select 1 as n")
    duck.sql("script", f"{attach} create or replace table other.t as select n + 1 as n from other.t", False)
    duck.run()
    duck.run()
    assert duck.warehouse.sql(f"{attach} select a.n, b.n from other.main.t a, other.dev_main.t b") == [(1, 3)]


@pytest.mark.parametrize("flag", ["", "--raw-query"])
def test_render_shows_the_tables_that_a_run_reads(project, db, flag):
    in_dev(project, "create schema s; create table s.u as select 1 as n; create table s.shared as select 1 as n")
    project.sql("s.u", "select 2 as n")
    project.sql("s.t", "select a.n from s.u as a, s.shared as b", depends="s.u", as_written=True)
    shown = project.ursid(f"render s.t {flag}")
    assert "from s.u as a, s.shared" in shown and "dev_s.u has not been built" in shown
    project.run()
    shown = project.ursid(f"render s.t {flag}")
    assert "from dev_s.u as a, s.shared" in shown and "--" not in shown


def test_render_without_a_database_shows_the_pipelines_tables_as_copies_and_says_so(duck):
    duck.configure(schema_prefix="dev_")
    duck.sql("s.u", "select 2 as n")
    duck.sql("s.t", "select * from s.u, s.shared", depends="s.u", hooks={"post": ["delete from log.t"]})
    shown = duck.ursid("render s.t")
    assert "from dev_s.u, s.shared" in shown and "delete from dev_log.t" in shown and "was not asked" in shown
    assert not duck.warehouse.path.exists()


def test_the_api_shows_a_steps_sql_with_its_prefixes(duck):
    duck.configure(schema_prefix="dev_")
    duck.sql("s.u", "select 2 as n")
    check = {"name": "c", "query": "select count(*) from s.u", "value": 1}
    duck.sql("s.t", "select * from s.u", depends="s.u", custom_checks=[check])
    with served(duck) as server:
        server.reaches(id := server.start(), "succeeded")
        steps = server.get(f"/runs/{id}/steps", asset="s.t")
        shown = [server.get(f"/runs/{id}/step", step=each["id"])["sql"] for each in steps]
    assert ["from dev_s.u" in each for each in shown] == [True, True]


def test_a_bigquery_block_changes_only_the_copies(bq):
    db = in_dev(bq, "create schema s; create table s.t as select 1 as n")
    project = db.connection["project_id"]
    script = f"""
        declare k int64 default 5;
        begin
          create or replace table `{project}.s.t` as select n + 1 as n from `{project}.s.t`;
          if (select max(n) from s.t) = 2 then insert `s`.`t` values (k); else truncate table s.t; end if;
          delete {project}.s.t where n = 2;
        end"""
    bq.sql("script", script, False, as_written=True)
    bq.run()
    assert (db.column("select n from s.t"), db.column("select n from dev_s.t")) == ([1], [5])
    bq.sql("script", "begin execute immediate 'truncate table s.t'; end", False, as_written=True)
    assert "may write anywhere" in bq.fails()
