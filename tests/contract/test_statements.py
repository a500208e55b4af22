"""Each place that must know what a statement does."""

import pytest

from support.projects import table

pytestmark = pytest.mark.needs("standard_sql")
PURGE = "with gone as (select 1 as n) delete from log where n in (select n from gone)"


@pytest.mark.parametrize("command", ["query --asset s.purge", "preview s.purge"])
@pytest.mark.parametrize("materialization", [False, table()])
def test_a_look_at_an_asset_runs_no_write(project, db, command, materialization):
    db.sql("create table log as select 1 as n")
    project.sql("s.purge", PURGE, materialization)
    assert "is not a query that only reads" in project.ursid(command, 1)
    assert db.column("select n from log") == [1]


@pytest.mark.parametrize("command", ["query --asset s.next", "preview s.next"])
def test_a_look_at_an_asset_calls_no_function_that_writes(project, db, command):
    db.sql("create sequence numbers")
    project.sql("s.next", "select nextval('numbers') as n")
    project.ursid(command, 1)
    assert db.column("select nextval('numbers')") == [1]


@pytest.mark.parametrize("command", ["query --asset s.t", "preview s.t"])
def test_a_look_at_an_asset_sees_its_temporary_tables(project, command):
    fill = {"pre": ["create temp table given (n int)", "insert into given values (4711)", "delete from log"]}
    project.sql("s.t", "select n from given", hooks=fill)
    assert "4711" in project.ursid(command)


def test_a_write_that_begins_with_with_can_stand_before_the_query(project, db):
    db.sql("create table log as select 1 as n union all select 2")
    project.sql("s.t", f"{PURGE}; select n from log")
    project.run()
    assert db.column("select n from s.t") == [2]


def test_a_backfill_runs_such_a_hook_in_every_window(project, db):
    db.sql("create table log (n int)")
    project.sql("s.t", "select 1 as n", hooks={"post": ["with one as (select 1) insert into log select * from one"]})
    project.ursid("backfill --start-date 2024-01-01 --end-date 2024-01-03")
    assert db.column("select count(*) from log") == [3]


def test_a_script_can_hold_vacuum(project, db):
    db.sql("create table log as select 1 as n")
    project.sql("tidy", "delete from log; vacuum log; analyze log; insert into log values (2); vacuum log;", False)
    project.run()
    assert db.column("select n from log") == [2]


@pytest.mark.needs("begin_atomic")
def test_a_hook_can_make_a_function_whose_body_has_semicolons(project, db):
    make = "create function public.thrice(n int) returns int language sql begin atomic select 0; select 3 * n; end"
    project.sql("s.t", "select public.thrice(4) as n", hooks={"pre": [make]})
    project.run()
    assert db.column("select n from s.t") == [12]
