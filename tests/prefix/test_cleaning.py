"""`clean --prefix` drops what Ursid built under the prefix, and nothing else."""

import json
import os
import pty
import shutil
import subprocess
import uuid

import pytest

from support.projects import URSID, table

VIEW = {"type": "view"}


def build(project, prefix):
    project.configure(schema_prefix=prefix)
    project.run()
    return project.warehouse


def schemas(db):
    if db.prefix == "bq":
        return {each.dataset_id for each in db.client.list_datasets() if not each.dataset_id.startswith("_")}
    found = db.column("select schema_name from information_schema.schemata")
    return {name for name in found if not name.startswith("pg_")} - {"information_schema", "main", "public"}


def create_schema(db, name):
    db.client.create_dataset(name) if db.prefix == "bq" else db.sql(f"create schema {name}")


@pytest.fixture
def shop(project):
    project.seed("raw.a", "n\n1\n")
    project.sql("mart.b", "select n from raw.a", table("append"), depends="raw.a")
    project.sql("mart.v", "select n from mart.b", VIEW, depends="mart.b")
    project.sql("mart.a_view", "select n from mart.v", VIEW, depends="mart.v")
    return project


def test_it_drops_tables_views_and_schemas_also_of_assets_that_are_gone_and_can_be_repeated(shop):
    db = build(shop, "")
    before = schemas(db)
    build(shop, "dev_")
    (shop.root / "assets/mart.a_view.sql").unlink()
    listed = shop.ursid("clean --prefix dev --dry-run")
    assert "drop view   dev_mart.a_view" in listed
    assert db.has("dev_mart.b")
    assert "Dropped 2 tables, 2 views" in shop.ursid("clean --prefix dev --force")
    assert schemas(db) == before
    assert db.column("select n from mart.a_view") == [1]
    assert "nothing to drop" in shop.ursid("clean --prefix dev")
    shop.run()
    assert db.column("select n from dev_mart.v") == [1]


def test_a_schema_that_only_begins_with_the_prefix_is_left_alone(project):
    project.sql("mart.a", "select 1 as n")
    db = build(project, "dev_alice_")
    project.sql("dev_tools.real", "select 1 as n")
    build(project, "")
    create_schema(db, "dev_empty")
    before = schemas(db)
    build(project, "dev_")
    project.ursid("clean --prefix dev_ --force")
    assert schemas(db) == before
    assert db.has("dev_alice_mart.a")
    assert db.has("dev_tools.real")


def test_a_schema_that_production_shares_loses_only_the_copies(project):
    for name in ("dev_tools.real", "dev_tools.both"):
        file = project.sql(name, "select 1 as n")
        db = build(project, "")
        file.unlink()
    project.sql("tools.copy", "select 1 as n")
    project.sql("tools.both", "select 1 as n")
    before = build(project, "dev_").tables("dev_tools")
    project.ursid("clean --prefix dev_ --force")
    assert db.tables("dev_tools") == before - {"dev_tools.copy"}
    db.sql("create table dev_tools.copy as select 1 as n")
    project.ursid("clean --prefix dev_ --force")
    assert db.has("dev_tools.copy")


def test_someone_elses_table_stays_and_so_does_its_schema(shop):
    db = build(shop, "dev_")
    db.sql("create table dev_mart.notes as select 1 as n")
    assert "keep table  dev_mart.notes" in shop.ursid("clean --prefix dev_ --force")
    assert (schemas(db), db.tables("dev_mart")) == ({"dev_mart"}, {"dev_mart.notes"})


def test_someone_elses_view_keeps_all_that_it_reads_until_it_is_gone(shop):
    db = build(shop, "dev_")
    create_schema(db, "theirs")
    db.sql("create view theirs.report as select n from dev_mart.v")
    output = shop.ursid("clean --prefix dev_ --force", 1)
    assert "dev_mart.v cannot be dropped: `theirs.report` depends on it" in output
    assert db.column("select n from theirs.report") == [1]
    assert not (db.has("dev_raw.a") or db.has("dev_mart.a_view"))
    db.sql("drop view theirs.report")
    shop.ursid("clean --prefix dev_ --force")
    assert schemas(db) == {"theirs"}


@pytest.mark.needs("standard_sql")
def test_odd_names_stay_names_and_a_sequence_keeps_its_schema(project):
    for name in ("bare", "Mart.Mixed", "mart.it's; drop"):
        project.sql(name, "select 1 as n")
    db = build(project, "dev_")
    db.sql("create sequence dev_mart.theirs")
    assert "nothing to drop" in project.ursid('clean --prefix "de%\' or 1=1 --" --force')
    assert "keep sequence dev_mart.theirs" in project.ursid("clean --prefix dev_ --force").lower()
    assert ({name.lower() for name in schemas(db)}, db.tables("dev_mart")) == ({"dev_mart"}, set())


def test_the_receipts_are_enough_when_the_run_store_is_gone(shop):
    db = build(shop, "dev_")
    shutil.rmtree(shop.root / ".ursid")
    shop.ursid("clean --prefix dev_ --force")
    assert not schemas(db)


def test_the_run_store_forgets_the_copies_and_not_the_real_tables(shop):
    def states():
        return {each["state"] for each in json.loads(shop.ursid("assets -o json"))}

    build(shop, "")
    build(shop, "dev_")
    assert states() == {"fresh"}
    shop.ursid("clean --prefix dev_ --force")
    assert states() == {"missing"}
    shop.configure()
    assert states() == {"fresh"}


@pytest.mark.needs("standard_sql")
def test_a_scripts_table_goes_only_if_the_script_surely_made_it(project):
    project.warehouse.sql("create schema dev_s; create table dev_s.found (n int); create table dev_s.checked (n int)")
    project.sql("s.made", "create table {{ this }} as select 1 as n", False)
    project.sql("s.found", "create table if not exists s.found (n int)", False)
    project.sql("s.other", "select 1 as n")
    db = build(project, "dev_")
    file = project.sql("s.checked", "select 1 as n", columns=[{"name": "n", "checks": ["not_null"]}])
    project.run(f"{file} --only checks")
    (project.root / "assets/s.made.sql").unlink()
    project.ursid("clean --prefix dev_ --force")
    assert db.tables("dev_s") == {"dev_s.found", "dev_s.checked"}
    db.sql("create table dev_s.made (n int)")
    assert "nothing to drop" in project.ursid("clean --prefix dev_ --force")


def test_nothing_is_dropped_while_a_run_builds_under_the_prefix(pg, gate):
    pg.sql("s.a", "select 1 as n")
    pg.script("held", gate.code, depends="s.a")
    pg.configure(schema_prefix="dev_")
    with pg.started("run") as run:
        gate.await_arrival()
        assert "still building" in pg.ursid("clean --prefix dev_ --force", 1)
        gate.open()
        run.ends()
    assert pg.warehouse.has("dev_s.a")


def test_on_postgres_partitions_and_foreign_keys_of_others_are_respected(pg):
    columns = [{"name": "n", "type": "serial", "primary_key": True}]
    for name in ("parted", "keyed", "used", "free"):
        pg.sql(f"s.{name}", "", table("ddl"), columns=columns)
    db = build(pg, "dev_")
    db.sql("drop table dev_s.parted; create table dev_s.parted (n int) partition by list (n)")
    db.sql("create table part partition of dev_s.parted default; create table child (n int references dev_s.keyed)")
    db.sql("create function f() returns setof dev_s.used language sql as 'select * from dev_s.used'")
    output = pg.ursid("clean --prefix dev_ --force", 1)
    assert output.count("cannot be dropped") == 3
    assert db.tables("dev_s") == {f"dev_s.{name}" for name in ("parted", "keyed", "used", "_ursid_commits")}
    db.sql("drop table part, child; drop function f")
    pg.ursid("clean --prefix dev_ --force")
    assert not schemas(db)


def test_a_schema_that_the_role_may_not_read_is_passed_over(pg):
    pg.sql("s.a", "select 1 as n")
    db, role = build(pg, "dev_alice_"), f"r{uuid.uuid4().hex}"
    db.sql(f"create role {role} login password '{db.connection['password']}'")
    db.sql(f"grant create on database {db.connection['database']} to {role}")
    pg.configure(schema_prefix="dev_", more={"postgres": [{**db.connection, "name": "mine", "username": role}]})
    pg.pipeline(default_connections={"postgres": "mine"})
    pg.run()
    assert "dev_alice_s is passed over" in pg.ursid("clean --prefix dev_ --force -c mine")
    assert (db.has("dev_s.a"), db.has("dev_alice_s.a")) == (False, True)


def test_a_connections_own_schema_is_never_taken_for_a_copy(pg):
    pg.sql("bare", "select 1 as n")
    pg.configure(more={"postgres": [{**pg.warehouse.connection, "name": "real", "schema": "dev_public"}]})
    pg.pipeline(default_connections={"postgres": "real"})
    pg.run()
    assert "nothing to drop" in pg.ursid("clean --prefix dev_ --force")
    assert pg.warehouse.has("dev_public.bare")


@pytest.mark.parametrize("flags", ["--prefix ''", "--prefix ' '", "--prefix dev --older-than 1d", "-e default"])
def test_an_empty_prefix_and_flags_that_do_not_fit_are_refused(duck, flags):
    duck.ursid(f"clean {flags} --force", 2)


def test_it_asks_on_a_terminal_and_refuses_without_one(duck):
    duck.sql("s.a", "select 1 as n")
    db = build(duck, "dev_")

    def clean(**stdin):
        command = [*URSID, "clean", "--prefix", "dev_", "-o", "json"]
        return subprocess.run(command, cwd=duck.root, capture_output=True, text=True, timeout=60, **stdin)

    def answering(text):
        keyboard, terminal = pty.openpty()
        try:
            os.write(keyboard, text)
            return clean(stdin=terminal)
        finally:
            os.close(keyboard)
            os.close(terminal)

    assert "no terminal" in clean(input="y\n").stderr
    assert answering(b"\n").returncode == 1
    assert db.has("dev_s.a")
    dropped = {"connection": db.name, "kind": "table", "name": "dev_s.a", "action": "drop"}
    assert dropped in json.loads(answering(b"y\n").stdout)["objects"]
    assert not db.has("dev_s.a")


def test_a_connection_that_fails_does_not_stop_the_others_and_no_file_is_made(duck):
    duck.sql("s.a", "select 1 as n")
    db = build(duck, "dev_")
    others = [{"name": "absent", "path": "absent.duckdb"}, {"name": "unset", "path": "${NOT_SET}"}]
    duck.configure(more={"duckdb": others})
    assert "`unset` was not cleaned" in duck.ursid("clean --prefix dev_ --force", 1)
    assert not (db.has("dev_s.a") or (duck.root / "absent.duckdb").exists())
    duck.ursid(f"clean --prefix dev_ -c {db.name}")
