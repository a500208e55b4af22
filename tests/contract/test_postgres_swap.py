"""A large table on Postgres is rebuilt beside the old one, and swapped in."""

import threading
import uuid
from concurrent.futures import ThreadPoolExecutor
from itertools import count

import pytest

from support.poolers import PgBouncer
from support.projects import table
from support.relays import reroute
from support.servers import eventually
from ursid.errors import UrsidError
from ursid_worker.warehouses.postgres import swappable, swapping
from ursid_worker.warehouses.postgres.warehouse import Postgres

OID = "select 's.t'::regclass::oid"
LEFT_OVER = "select relname from pg_class where relname ~ '^_ursid_(new|old|candidate|[0-9])'"
DEFINITION = """
    select array[relowner::regrole::text,
        array(select x::text from unnest(coalesce(relacl, acldefault('r', relowner))) x order by 1)::text,
        reloptions::text, obj_description(oid), (relrowsecurity, relforcerowsecurity, relreplident)::text,
        (select reloptions::text from pg_class toast where toast.oid = c.reltoastrelid),
        case relkind when 'v' then pg_get_viewdef(oid) end]
    || array(select (attname, attnotnull, attacl, attstorage = 'e', attstattarget, pg_get_expr(adbin, adrelid),
            'n_distinct=-1' = any(attoptions), col_description(c.oid, attnum))::text
        from pg_attribute left join pg_attrdef on adrelid = attrelid and adnum = attnum
        where attrelid = c.oid and attnum > 0 and not attisdropped and attname <> 'extra' order by attname)
    || array(select (pg_get_indexdef(indexrelid), indisclustered, indisreplident, obj_description(indexrelid))::text
        from pg_index where indrelid = c.oid order by 1)
    || array(select (conname, pg_get_constraintdef(oid), obj_description(oid))::text
        from pg_constraint where conrelid = c.oid order by 1)
    || array(select p::text from pg_policies p where tablename = relname order by 1)
    from pg_class c where relname in ('t', 'v', 'above') and relnamespace = 's'::regnamespace order by relname
"""


@pytest.fixture
def db(pg):
    return pg.warehouse


@pytest.fixture(autouse=True)
def every_table_is_large(monkeypatch):
    monkeypatch.setattr(swappable, "LARGE_BYTES", 0)


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(swapping, "LEAST_PATIENCE_SECONDS", 0.3)


@pytest.fixture
def built(pg, db):
    """The id of a table with one row and a view."""
    db.sql("create schema s; create table s.t as select 1::bigint as n; create view s.v as select n from s.t")
    pg.sql("s.t", "select 2::bigint as n")
    yield db.sql(OID)
    assert not db.sql(LEFT_OVER)


@pytest.fixture
def role(db):
    db.sql(f"create role {(name := f'r{uuid.uuid4().hex}')} login password 'role-pw'")
    return name


@pytest.mark.parametrize("is_large", [True, False])
@pytest.mark.parametrize("columns", ["2 as id, 'b' as label, 5 as n", "0 as extra, 5.5 as n, 'b' as label, 2 as id"])
def test_all_that_hangs_on_a_table_is_kept(pg, db, role, monkeypatch, is_large, columns):
    monkeypatch.setattr(swappable, "LARGE_BYTES", 0 if is_large else 10**9)
    db.sql(f"""
        create schema s;
        create table s.t (id int primary key with (fillfactor = 70), label text not null default 'it''s' unique,
            n int constraint "Is known" check (n is not null)) with (fillfactor = 80, toast.autovacuum_enabled = off);
        create index "odd USING name" on s.t (lower(label) desc) include (id) where id > 0;
        alter table s.t cluster on t_pkey, replica identity using index t_label_key, enable row level security,
            alter label set storage external, alter id set statistics 7,
            alter id set (n_distinct = -1), owner to {role};
        create policy few on s.t as restrictive for select to pg_monitor using (id > 1);
        comment on table s.t is 'rows'; comment on column s.t.label is 'a word';
        comment on index s."odd USING name" is 'fast'; comment on constraint t_pkey on s.t is 'the key';
        create view s.v with (security_barrier) as select id, label from s.t; create view s.above as table s.v;
        alter view s.v owner to {role}; comment on view s.above is 'top'; alter view s.v alter id set default 3;
        grant select on s.t, s.v to pg_monitor with grant option; grant update (label) on s.t, s.above to public;
        alter default privileges in schema s grant select on tables to pg_signal_backend
    """)
    oid, definition = db.sql(OID), db.sql(DEFINITION)
    pg.sql("s.t", f"select {columns}")
    pg.run()
    assert db.sql(DEFINITION) == definition and db.sql("table s.above") == [(2, "b")]
    assert (db.sql(OID) != oid) == is_large and not db.sql(LEFT_OVER)


def test_a_table_of_many_megabytes_is_swapped_and_takes_no_more_room_than_before(pg, db, monkeypatch):
    monkeypatch.undo()
    pg.sql("s.t", "select n, repeat('x', 1000) as filler from generate_series(1, 20000) n")
    pg.run()
    size = db.sql("select pg_relation_size('s.t')")
    pg.run()
    assert db.sql("select pg_relation_size('s.t')") == size


@pytest.mark.parametrize(
    "hindrance",
    [
        "create trigger same before update on s.t for each row execute function suppress_redundant_updates_trigger()",
        "alter table s.t add unique (n); create table s.child (n bigint references s.t (n))",
        "create materialized view s.m as table s.t",
        "create table s.heir () inherits (s.t)",
        "create table s.whole (n bigint) partition by list (n); alter table s.whole attach partition s.t default",
        "create publication named for table s.t",
        "create publication named for all tables",
        "alter table s.t alter n set not null, alter n add generated always as identity",
        "create function s.f() returns bigint return (select max(n) from s.t)",
        "create function s.f(s.t) returns int language sql as 'select 1'",
        "create rule told as on update to s.t do also notify changed",
        "alter table s.t set unlogged",
    ],
)
def test_a_table_that_a_swap_would_take_something_from_is_rebuilt_in_place(pg, db, built, hindrance):
    db.sql(hindrance)
    try:
        pg.run()
    finally:
        db.sql("drop publication if exists named")
    assert db.sql(OID) == built and db.column("table s.v") == [2]


@pytest.mark.parametrize(
    ("header", "is_swapped"),
    [
        ({"hooks": {"pre": [{"query": "set work_mem = '9MB'"}]}}, True),
        ({"hooks": {"post": [{"query": "grant select on s.t to public"}]}}, True),
        ({"hooks": {"post": [{"query": "update s.t set n = n"}]}}, False),
        ({"custom_checks": [{"name": "two", "query": "select n from s.t", "value": 2}]}, True),
        ({"custom_checks": [{"name": "two", "query": "select n from s.v", "value": 2}]}, False),
    ],
)
def test_there_is_no_swap_before_work_that_readers_would_wait_for(pg, db, built, header, is_swapped):
    pg.sql("s.t", "select 2::bigint as n", **header)
    pg.run()
    assert (db.sql(OID) != built) == is_swapped and db.column("table s.v") == [2]


@pytest.mark.parametrize(
    "query", ["delete from s.inbox; select 2::bigint as n", "with x as (delete from s.inbox returning n) table x"]
)
def test_what_else_a_write_changes_is_undone_if_its_commit_fails(pg, db, built, query):
    db.sql("create table s.inbox as select 2::bigint as n")
    pg.sql("s.t", query, hooks={"post": [{"query": "grant select on s.t to nobody"}]})
    assert "nobody" in pg.fails()
    assert db.column("table s.v union all table s.inbox") == [1, 2]


def test_a_failure_after_the_swap_leaves_the_old_table(pg, db, built):
    pg.sql("s.t", "select 2::bigint as n", hooks={"post": [{"query": "grant select on s.t to nobody"}]})
    assert "nobody" in pg.fails()
    assert db.sql(OID) == built and db.column("table s.v") == [1]


def test_a_swap_that_is_stopped_after_any_statement_leaves_one_whole_table(pg, db, built, monkeypatch):
    pg.sql("s.t", "select n + 1 as n from s.t")
    send, sent = Postgres.send, []

    def stopping(session, sql):
        result = send(session, sql)
        sent.append(sql)
        if len(sent) == last:
            raise UrsidError("It was stopped.")
        return result

    monkeypatch.setattr(Postgres, "send", stopping)
    for last in count(1):
        sent.clear()
        pg.fails()
        assert len(sent) >= last and not db.sql(LEFT_OVER)
        if sent[last - 1] == "COMMIT":
            break
        assert db.column("table s.v") == [1]
    pg.run("--continue")
    assert db.sql(OID) != built and db.column("table s.v") == [2]


def test_rows_that_break_a_check_or_a_key_are_not_swapped_in(pg, db, built):
    db.sql("alter table s.t add primary key (n)")
    pg.sql("s.t", "select -2::bigint as n", columns=[{"name": "n", "checks": [{"name": "positive"}]}])
    assert "Nothing was published" in pg.fails()
    pg.sql("s.t", "select 2::bigint as n from generate_series(1, 2)")
    assert '"t_pkey"' in pg.fails()
    assert db.column("table s.v") == [1]


def test_a_query_can_read_its_own_table(pg, db, built):
    pg.sql("s.t", "select n + 10 as n from s.t union all table s.v")
    pg.run()
    assert db.sql(OID) != built and sorted(db.column("table s.v")) == [1, 11]


def test_a_table_whose_key_a_hook_adds_is_swapped_in_without_it(pg, db, built):
    pg.sql("s.t", "select 2::bigint as n", hooks={"post": [{"query": "alter table s.t add primary key (n)"}]})
    pg.run()
    pg.run()
    assert db.sql(OID) != built and db.column("table s.v") == [2]


def test_a_full_refresh_is_swapped_in(pg, db, built):
    pg.sql("s.t", "select 2::bigint as n", table("append"))
    pg.run("--full-refresh")
    assert db.sql(OID) != built and db.column("table s.v") == [2]


def test_a_swap_works_under_a_prefix(pg, db, built):
    pg.configure(schema_prefix="dev_")
    pg.run()
    oid = db.sql("select 'dev_s.t'::regclass::oid")
    pg.run()
    assert db.sql("select 'dev_s.t'::regclass::oid") != oid
    assert db.column("table s.t union all table dev_s.t") == [1, 2]


def test_a_swap_works_behind_a_pooler(pg, db, built, postgres_server):
    with PgBouncer(postgres_server, server_round_robin=1) as pooler:
        reroute(pg, pooler.port)
        pg.run()
        assert not db.sql("select 1 from pg_locks where locktype = 'advisory'")
    assert db.sql(OID) != built and db.column("table s.v") == [2]


@pytest.mark.parametrize("owns_the_view", [True, False])
def test_an_ordinary_role_swaps_unless_the_view_is_not_its_own(pg, db, built, role, owns_the_view):
    db.sql(f"alter schema s owner to {role}; alter table s.t owner to {role}")
    if owns_the_view:
        db.sql(f"alter view s.v owner to {role}")
    pg.configure(more={"postgres": [{**db.connection, "name": "own", "username": role, "password": "role-pw"}]})
    pg.sql("s.t", "select 2::bigint as n", connection="own")
    pg.run()
    assert (db.sql(OID) != built) == owns_the_view and db.column("table s.v") == [2]


@pytest.mark.parametrize(("source", "seen"), [("a query", 1), ("a file", 2)])
def test_an_old_snapshot_never_finds_the_table_empty(pg, db, built, impatient, source, seen):
    if source == "a file":
        (pg.root / "assets/s.t.sql").unlink()
        pg.seed("s.t", "n\n2\n")
    with db.connect() as reader:
        reader.set_session(isolation_level="repeatable read")
        (cursor := reader.cursor()).execute("select 1")
        pg.run()
        cursor.execute("table s.v")
        assert cursor.fetchall() == [(seen,)]
    assert db.column("table s.v") == [2] and (db.sql(OID) != built) == (source == "a file")


def test_readers_that_keep_coming_always_find_rows_and_stop_no_swap(pg, db, built):
    is_over = threading.Event()

    def read(relation):
        counts = set()
        with db.connect() as reader:
            reader.set_session(isolation_level="repeatable read")
            while not is_over.is_set():
                (cursor := reader.cursor()).execute(f"select count(*) from {relation}")
                counts.add(cursor.fetchone()[0])
                reader.commit()
        return counts

    with ThreadPoolExecutor() as pool:
        readers = [pool.submit(read, relation) for relation in ("s.t", "s.v")]
        try:
            outputs = [pg.run() for _ in range(3)]
        finally:
            is_over.set()
    assert [each.result() for each in readers] == [{1}, {1}]
    assert "in place" not in "".join(outputs) and db.sql(OID) != built


def test_a_reader_that_stays_gets_the_table_rebuilt_in_place(pg, db, built, impatient):
    with db.connect() as reader:
        reader.cursor().execute("table s.v")
        assert "replaced in place" in pg.run()
    assert db.sql(OID) == built and db.column("table s.v") == [2]


def test_autovacuum_gives_way_to_a_swap(pg, db, built, impatient):
    slow = "autovacuum_vacuum_cost_delay = 100, autovacuum_vacuum_cost_limit = 1"
    db.sql(f"alter table s.t set ({slow}); insert into s.t select generate_series(1, 100000)")
    try:
        db.sql("alter system set autovacuum_naptime = 1")
        db.sql("select pg_reload_conf()")
        eventually(lambda: db.sql("select 1 from pg_stat_activity where query ~ '^autovacuum.* s.t$'"))
    finally:
        db.sql("alter system reset autovacuum_naptime")
        db.sql("select pg_reload_conf()")
    pg.run()
    assert db.sql(OID) != built


def test_other_readers_do_not_queue_behind_a_change_that_waits_for_one(pg, db, built):
    pg.sql("s.t", "select 2.5 as n")
    with db.connect() as reader:
        reader.cursor().execute("table s.t")
        with pg.started("run") as run:
            eventually(lambda: db.sql("select 1 from pg_locks where not granted"))
            assert db.column("set lock_timeout = '20s'; table s.v") == [1]
            # The view is what the change locks first, so this would be a deadlock.
            reader.cursor().execute("table s.v")
            reader.commit()
            assert "trying again" not in run.ends()
    assert db.column("table s.v") == [2.5]


@pytest.fixture
def waiting(pg, db, built):
    """A run whose candidate is committed, and that waits for an old snapshot, with the connection that holds it."""
    db.sql(
        "alter table s.t add filler text; insert into s.t select 1, repeat('x', 1000) from generate_series(2, 20000)"
    )
    pg.sql("s.t", "select 2::bigint as n, 'x' as filler from pg_sleep(1)")
    with db.connect() as reader:
        reader.set_session(isolation_level="repeatable read")
        reader.cursor().execute("select 1")
        with pg.started("run") as run:
            eventually(lambda: db.sql(f"{LEFT_OVER} and reloftype <> 0"))
            yield run, reader


def test_a_process_that_is_killed_leaves_no_candidate_and_loses_nothing(pg, db, built, waiting):
    run, reader = waiting
    run.process.kill()
    eventually(lambda: not db.sql(LEFT_OVER))
    assert db.sql("select n, count(*) from s.v group by n") == [(1, 20000)]
    reader.commit()
    pg.run()
    assert db.sql(OID) != built and db.column("table s.v") == [2]


def test_what_is_put_on_the_table_while_its_candidate_waits_is_kept(db, waiting):
    run, reader = waiting
    db.sql("create index late on s.t (n)")
    reader.commit()
    run.ends()
    assert db.column("select indexname from pg_indexes where tablename = 't'") == ["late"]
    assert db.column("table s.v") == [2]
