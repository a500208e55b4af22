from contextlib import closing

import psycopg2
import pytest

from support.poolers import PgBouncer
from support.projects import table
from support.relays import Relay, reroute

STATE = """
    select current_setting('search_path'), current_setting('TimeZone'), current_setting('DateStyle'), current_user,
        current_setting('extra_float_digits'), current_setting('standard_conforming_strings'),
        current_setting('work_mem'), coalesce(current_setting('app.tenant', true), ''),
        (select count(*) from pg_class where relnamespace = pg_my_temp_schema()),
        (select count(*) from pg_prepared_statements),
        (select count(*) from pg_locks where locktype = 'advisory' and pid = pg_backend_pid())
"""


@pytest.fixture(scope="module")
def single(postgres_server):
    """Every client gets the one server connection, and so sees whatever was left on it."""
    with PgBouncer(postgres_server, default_pool_size=1) as pooler:
        yield pooler


@pytest.fixture(scope="module")
def rotating(postgres_server):
    with PgBouncer(postgres_server, server_round_robin=1) as pooler:
        yield pooler


@pytest.fixture
def neighbour(pg, single):
    """Another client, which must find its session as it was."""
    with closing(psycopg2.connect(reroute(pg, single.port))) as connection:
        connection.autocommit = True

        def ask(sql=STATE):
            with connection.cursor() as cursor:
                cursor.execute(sql)
                return cursor.fetchall() if cursor.description else None

        before = ask()
        yield ask
        assert ask() == before


@pytest.fixture(params=["direct", "pooled"])
def port(request, pg, postgres_server):
    """Behind the pooler, each transaction gets another server connection than the last."""
    if request.param == "direct":
        return postgres_server.port
    url = reroute(pg, port := request.getfixturevalue("rotating").port)
    clients = [psycopg2.connect(url) for _ in range(5)]
    for client in clients:
        client.cursor().execute("select 1")
    for client in clients:
        client.commit()
        client.close()
    return port


def test_another_clients_insert_lands_in_the_real_table_during_and_after_a_dev_run(pg, single, neighbour):
    pg.warehouse.sql("create table events (n int); create schema dev_public; create table dev_public.events (n int)")
    with Relay(single.port) as relay:
        reroute(pg, relay.port, {"schema_prefix": "dev_"})
        pg.sql("s.t", "select 1 as n")
        # The run stands still between two of its transactions.
        relay.silence_at(b"pg_try_advisory_xact_lock", after=b"dev_s")
        with pg.started("run", URSID_LEASE_SECONDS="1"):
            assert relay.fell_silent.wait(60)
            neighbour("insert into events values (1)")
    reroute(pg, single.port, {"schema_prefix": "dev_"})
    pg.run()
    neighbour("insert into events values (2)")
    assert pg.warehouse.column("select n from public.events order by n") == [1, 2]


def test_a_step_does_not_reset_what_it_did_not_set(pg, single, neighbour):
    pg.sql("s.t", "select 1 as n")
    neighbour("set lock_timeout = '7s'")
    pg.run()
    assert neighbour("show lock_timeout") == [("7s",)]


@pytest.mark.parametrize(
    "statements",
    [
        "set search_path = s",
        "create temp view v as select 1; set app.tenant = 'x'",
        "do $$ begin set work_mem = '9MB'; end $$",
        "create temp table scratch as select 1 as n",
        "prepare one as select 1; do $$ begin perform pg_advisory_lock(1); end $$",
    ],
)
def test_the_users_own_state_reaches_no_other_client(pg, neighbour, statements):
    before = neighbour()
    pg.sql("s.hooked", "select 1 as n", hooks={"pre": [{"query": statements}]})
    pg.sql("s.before", f"{statements};\nselect 1 as n", as_written=True)
    pg.sql("s.script", statements, False, as_written=True)
    pg.sql("s.checked", "select 1 as n", custom_checks=[{"name": "c", "query": f"{statements}; select 1", "value": 1}])
    for name in ("hooked", "before", "script", "checked"):
        pg.run(f"assets/s.{name}.sql")
        assert neighbour() == before


def test_a_setting_that_a_query_changes_reaches_no_other_client(pg, neighbour):
    pg.sql("s.t", "select set_config('app.tenant', 'x', false) as tenant", as_written=True)
    pg.run()
    pg.ursid("query --connection postgres-default --query 'set search_path = s; select * from t'")


@pytest.mark.parametrize(
    "failure",
    [
        "select 1 / 0",
        "create table d (n int unique deferrable initially deferred); insert into d values (1), (1)",
        "begin",
    ],
)
def test_a_script_that_fails_after_its_own_commit_leaves_nothing_behind(pg, neighbour, failure):
    pg.sql("s.script", f"begin; set search_path = s, public; commit;\n{failure}", False, as_written=True)
    pg.fails()


def test_our_settings_hold_in_every_transaction(pg, port):
    pg.warehouse.sql("create schema home; create table home.source as select 7 as n")
    reroute(pg, port, schema="home")
    settings = "current_setting('TimeZone') || ' ' || date '2024-01-02' || ' ' || (select n from source)"
    check = {"name": "c", "query": f"select count(*) where {settings} = 'UTC 2024-01-02 7'", "value": 1}
    pg.sql("t", f"select {settings} as said", table("append"), as_written=True, custom_checks=[check])
    pg.seed("s.seed", "id\n1\n", materialization=table("merge"), columns=[{"name": "id", "primary_key": True}])
    pg.run()
    pg.run()
    assert pg.warehouse.column("select said from home.t") == ["UTC 2024-01-02 7"] * 2
    assert pg.warehouse.column("select id from s.seed") == [1]


@pytest.mark.parametrize(
    "script",
    ["insert into log values (1)", "commit; insert into log values (1)", "create index concurrently on public.log (n)"],
)
def test_a_read_only_connection_writes_nothing(pg, port, script):
    pg.warehouse.sql("create table log (n int)")
    reroute(pg, port, read_only=True)
    pg.sql("s.script", script, False, as_written=True)
    assert "read-only" in pg.fails()
    assert "read-only" in pg.ursid(f"query --connection postgres-default --query '{script}'", 1)


def test_a_backslash_stays_a_backslash_where_the_servers_default_is_otherwise(pg, postgres_server):
    database = pg.warehouse.connection["database"]
    pg.warehouse.sql(f"alter database {database} set standard_conforming_strings = off")
    try:
        with PgBouncer(postgres_server, default_pool_size=1) as pooler:
            url = reroute(pg, pooler.port)
            pg.sql("s.t", r"select 'a\nb' as text", as_written=True)
            pg.run()
            with closing(psycopg2.connect(url)) as other, other.cursor() as cursor:
                cursor.execute("show standard_conforming_strings")
                assert cursor.fetchall() == [("off",)]
    finally:
        pg.warehouse.sql(f"alter database {database} reset all")
    assert pg.warehouse.column("select text from s.t") == [r"a\nb"]


def test_a_script_keeps_its_state_across_its_own_transactions_and_a_vacuum(pg, port):
    reroute(pg, port)
    script = """
        create schema own; set search_path = own; set app.tenant = 'x';
        create temp table scratch as select 1 as n; commit;
        begin isolation level serializable; create table log as select n::text as said from scratch;
        insert into log values (current_setting('transaction_isolation')); commit;
        begin; insert into log values ('undone'); rollback;
        vacuum own.log;
        create index concurrently on own.log (said);
        insert into log values (current_setting('app.tenant') || current_setting('TimeZone'))
    """
    pg.sql("s.script", script, False, as_written=True, hooks={"post": [{"query": "insert into log values ('post')"}]})
    pg.run()
    assert sorted(pg.warehouse.column("select said from own.log")) == ["1", "post", "serializable", "xUTC"]


def test_a_failed_statement_undoes_those_sent_with_it_and_is_found_in_its_file(pg, port):
    reroute(pg, port)
    file = pg.sql(
        "s.script", "create table kept ();\ncommit;\ncreate table undone ();\nselect nope", False, as_written=True
    )
    assert f"s.script.sql:{len(file.read_text().splitlines())}" in pg.fails()
    assert pg.warehouse.column("select tablename::text from pg_tables where schemaname = 'public'") == ["kept"]


def test_a_procedure_commits_and_sees_utc(pg, port):
    reroute(pg, port)
    body = "insert into log values (current_setting('TimeZone')); commit; insert into log values ('undone'); rollback;"
    pg.warehouse.sql(f"create table log (said text); create procedure p() language plpgsql as $$ begin {body} end $$")
    pg.sql("s.script", "call p()", False, as_written=True)
    pg.run()
    assert pg.warehouse.column("select said from log") == ["UTC"]


def test_the_time_zone_of_a_procedure_that_commits_reaches_no_other_client(pg, neighbour):
    pg.sql("s.script", "do $$ begin commit; end $$", False, as_written=True)
    pg.run()


@pytest.mark.parametrize(
    ("script", "said"),
    [
        ("create index concurrently on log (n)", "Give each of its tables a schema"),
        ("do $$ begin commit; insert into log values (1); end $$", "without the session's search path"),
        ("create temp table log (n int); vacuum home.log; insert into log values (1)", "temporary table `log` ended"),
    ],
)
def test_a_statement_that_would_find_another_table_behind_the_pooler_is_refused(pg, single, script, said):
    pg.warehouse.sql("create schema home; create table home.log (n int); create table public.log (n int)")
    reroute(pg, single.port, schema="home")
    pg.sql("s.script", script, False, as_written=True)
    assert said in pg.fails()
    assert not pg.warehouse.sql("table public.log union all table home.log")
    assert not pg.warehouse.sql("select from pg_indexes where tablename = 'log'")


def test_the_run_store_works_behind_the_pooler_and_leaves_nothing_there(pg, single, neighbour):
    pg.variables["URSID_STATE"] = reroute(pg, single.port)
    limits = "select current_setting('lock_timeout'), current_setting('idle_in_transaction_session_timeout')"
    before = neighbour(limits)
    pg.sql("s.t", "select 1 as n")
    pg.run()
    assert "succeeded" in pg.ursid("status")
    assert neighbour(limits) == before
