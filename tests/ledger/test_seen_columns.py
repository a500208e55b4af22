"""The columns that the run store keeps for the type check."""

from support.projects import table
from ursid.requesting import new_request
from ursid.workspace import Workspace
from ursid_coordinator.seen_columns import seen_columns


def seen(project):
    workspace = Workspace.around(project.root, None)
    return {name: list(columns) for name, columns in seen_columns(workspace, workspace.load(new_request())[1]).items()}


def test_columns_that_no_code_shows_are_kept_until_the_code_changes(duck):
    duck.warehouse.sql("create table outside as select 1 as a, 2 as b")
    duck.rows("s.pulled", [{"id": 1, "FullName": "x"}], table("append"))
    duck.sql("s.copied", "select * from outside")
    duck.sql("s.plain", "select count(*) as n from outside")
    assert seen(duck) == {} and not (duck.root / ".ursid").exists()
    duck.run()
    assert seen(duck) == {"s.pulled": ["id", "full_name"], "s.copied": ["a", "b"]}
    duck.rows("s.pulled", [{"id": 1, "more": 2}], table("append"))
    assert seen(duck) == {"s.pulled": [], "s.copied": ["a", "b"]}
    duck.ursid("backfill --start-date 2024-01-01 --end-date 2024-01-02")
    assert seen(duck)["s.pulled"] == ["id", "full_name", "more"]


def test_a_kept_table_is_known_once_it_has_run(duck):
    duck.sql("s.kept", "select 1 as id, 2 as dropped", table("append"))
    duck.run()
    duck.sql("s.kept", "select 1 as id", table("append"))
    duck.sql("s.report", "select dropped, nope from s.kept", depends=["s.kept"])
    duck.ursid("validate --strict")
    duck.run("assets/s.kept.sql")
    said = duck.ursid("validate --strict", 1)
    assert "no column `nope`" in said and "no column `dropped`" not in said


def test_a_look_at_the_run_store_changes_nothing_there(duck):
    duck.sql("s.a", "select 1 as n")
    duck.write(".ursid/runs.sqlite", "")
    assert seen(duck) == {}
    assert [(each.name, each.stat().st_size) for each in (duck.root / ".ursid").iterdir()] == [("runs.sqlite", 0)]
