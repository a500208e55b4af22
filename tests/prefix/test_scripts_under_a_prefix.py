"""Scripts under a `schema_prefix`, with a dump of the real schemas before and after."""

import pytest

from support.dumps import real_contents

pytestmark = pytest.mark.needs("standard_sql")

COPIES = {"dev_s", "dev_o", "dev_p", "dev_main", "dev_public", "dev_dev_tools"}
REAL = """
create schema s; create schema o; create schema dev_tools;
create table s.t (id int primary key, n int); insert into s.t values (1, 1), (2, 2);
create table o.t as select 9 as id; create table dev_tools.t as select 9 as id; create table bare as select 9 as id;
create view s.v as select * from s.t; create index i on o.t (id); create type s.mood as enum ('real');
create sequence s.q; create sequence bare_q;
"""
MORE_REAL = {
    "duckdb": """
        create macro s.f() as 1; create macro s.next() as nextval('s.q'); create macro s.indirect() as s.next();
        create view s.numbered as select nextval('s.q') as n""",
    "pg": """
        create function s.f() returns int language plpgsql as 'begin return 1; end';
        create function s.next() returns bigint language sql as $$ select nextval('s.q') $$;
        create function s.indirect() returns bigint stable language sql return s.next();
        create view s.numbered as select nextval('s.q') as n;
        create table s.log (id serial, n int); create materialized view s.m as select random();
        create table s.parts (id int) partition by list (id);
        create function s.archive() returns int language sql as $$ insert into s.log (n) values (1) returning n $$;
        create function s.run(q text) returns int language plpgsql as $$ begin execute q; return 1; end $$;
        create function s.audit() returns trigger language plpgsql
            as $$ begin insert into s.log (n) values (1); return new; end $$;
        create function s.late() returns trigger language plpgsql
            as $$ begin execute 'delete from o.t'; return new; end $$;
        create function s.scratch() returns int language plpgsql
            as $$ begin create temp table k (n int); insert into k values (1); return 1; end $$;
        create procedure s.wipe() language sql as 'delete from o.t'""",
}
OWN = "create table s.t (id int primary key, n int); insert into s.t values (5, 5);"
ROWS = "select id from dev_s.t order by id"

# A script, a question about the copies, and its answer.
BOTH = [
    (f"{OWN} update s.t set id = 6 where s.t.n = 5", ROWS, [6]),
    (f"{OWN} delete from s.t using o.t as real where real.id = 9", ROWS, []),
    (f'{OWN} truncate table /* s.t */ "s" . "t"', ROWS, []),
    (f"{OWN} with gone as (delete from s.t returning id) select * from gone", ROWS, []),
    (f"{OWN} with k as (select 6 as id) update s.t as x set id = k.id from k", ROWS, [6]),
    (f"{OWN} insert into s.t values (5, 0) on conflict (id) do update set n = 7", "select n from dev_s.t", [7]),
    (
        f"{OWN} merge into s.t as a using o.t as b on a.id = b.id when matched then update set n = 0"
        " when not matched then insert values (b.id, 0)",
        ROWS,
        [5, 9],
    ),
    (f"{OWN} explain analyze delete from s.t", ROWS, []),
    (f"begin; {OWN} commit; begin; delete from s.t; rollback; analyze s.t; vacuum", ROWS, [5]),
    ("create table s.नाम as select 3 as id; create table s.t as table s.नाम", ROWS, [3]),
    ("create table s.t as select * from s.t where id = 2", ROWS, [2]),
    (f"{OWN} create view s.v as select s.t.id from s.t", "select id from dev_s.v", [5]),
    (f"{OWN} create table o.u as select s.t from (select 3 as t) as s, s.t as x", "select t from dev_o.u", [3]),
    (f"{OWN} alter table s.t rename to u; create table s.t as select * from s.u", ROWS, [5]),
    (f"{OWN} alter table s.t add column c int; comment on column s.t.n is 'x'; comment on table s.t is 'y'", ROWS, [5]),
    (f"{OWN} create unique index j on s.t (n); drop index s.j; drop index if exists o.i", ROWS, [5]),
    (f"{OWN} create table s.c (id int references s.t (id)); insert into s.c values (5)", "table dev_s.c", [5]),
    (f"drop view if exists s.v; drop table if exists s.t cascade; drop schema if exists o cascade; {OWN}", ROWS, [5]),
    ("create sequence s.q start 7; create table s.t as select nextval('s.q') as id", ROWS, [7]),
    ("create sequence bare_q start 7; create table s.t as select nextval('bare_q') as id", ROWS, [7]),
    (
        "create sequence s.q start 7; create table s.t (id int default nextval('s.q'), n int);"
        " insert into s.t (n) values (0)",
        ROWS,
        [7],
    ),
    (
        "create type s.mood as enum ('dev'); create table s.t (id s.mood); insert into s.t values ('dev'::s.mood)",
        ROWS,
        ["dev"],
    ),
    ("drop sequence if exists s.q; drop type if exists s.mood; create table s.t as select s.f() as id", ROWS, [1]),
    ("set search_path = 's'; create table t as select id + 10 as id from v; delete from t where id = 11", ROWS, [12]),
    (
        f"{OWN} set search_path = 's'; reset search_path; create table bare as table s.t;"
        " insert into s.t select id + 1, n from bare",
        ROWS,
        [5, 6],
    ),
    ("drop table if exists bare; create table bare as select 7 as id; create table s.t as table bare", ROWS, [7]),
    ("create temp table bare as select 5 as id; update bare set id = 6; create table s.t as table bare", ROWS, [6]),
    (
        "create temp table a (id int); alter table a rename to bare; insert into bare values (1);"
        " create table s.t as table bare",
        ROWS,
        [1],
    ),
    ("create table dev_tools.t as select 3 as id; update dev_tools.t set id = 4", "table dev_dev_tools.t", [4]),
    ("create table {{ schema_prefix }}s.t as select 3 as id; update s.t set id = 4", ROWS, [4]),
    (
        "{% if schema_prefix == 'dev_' %}create table {{ schema_prefix ~ 's' }}.t as select 3 as id{% endif %}",
        ROWS,
        [3],
    ),
]
REWRITTEN = {
    "duckdb": [
        ("create or replace macro s.f() as 2; create table s.t as select s.f() as id", ROWS, [2]),
        (
            "create macro s.rows() as table select 2 as id; create table s.t as from s.rows(); drop macro s.rows",
            ROWS,
            [2],
        ),
        (f"{OWN} insert or replace into s.t values (5, 6)", "select n from dev_s.t", [6]),
        ("use s; create or replace table t as select 3 as id", ROWS, [3]),
        ("use warehouse.s; create or replace table t as select 3 as id", ROWS, [3]),
        ("set schema = 's'; create or replace table t as select 3 as id", ROWS, [3]),
        ("create or replace table warehouse.s.t as select 3 as id", ROWS, [3]),
        (
            "create or replace table warehouse.bare as select 3 as id; create table s.t as from warehouse.bare",
            ROWS,
            [3],
        ),
        (f"{OWN} copy s.t to 'out.csv'; delete from s.t; copy s.t from 'out.csv'", ROWS, [5]),
        (
            "attach ':memory:' as other; create table other.o.t as select 3 as id;"
            " create table s.t as from other.dev_o.t; detach other",
            ROWS,
            [3],
        ),
        ("create table s.t as unpivot (select 1 as a) on a into name k value id", ROWS, [1]),
        (
            f"{OWN} create table o.t (id int); create trigger g after insert on s.t for each statement"
            " insert into o.t values (3); insert into s.t values (6, 6)",
            "table dev_o.t",
            [3],
        ),
        (f"pragma threads = 2; set variable x = 1; load json; {OWN} checkpoint", ROWS, [5]),
    ],
    "pg": [
        ("select 3 as id into s.t", ROWS, [3]),
        ("select 3 as id into pg_temp.k; update k set id = 4; select * into s.t from k", ROWS, [4]),
        (f"{OWN} create table o.t (id int); truncate only o.t, s.t restart identity", ROWS, []),
        (f"drop table if exists o.t, s.t cascade; drop schema if exists p, o cascade; {OWN}", ROWS, [5]),
        (f"{OWN} alter schema s rename to p; create table o.t as table p.t", "select id from dev_o.t", [5]),
        (f"{OWN} alter table s.t set schema p; create table s.t as table p.t", ROWS, [5]),
        (f'set search_path to "$user", s, public; {OWN} delete from t', ROWS, []),
        (f"{OWN} set local search_path = o, s; delete from t", ROWS, []),
        (f"{OWN} select set_config('search_path', 's', false); delete from t", ROWS, []),
        (f"{OWN} set schema 's'; reset all; create table bare as select 1", ROWS, [5]),
        (
            f"{OWN} create or replace function s.f() returns int language sql as $$ select max(id) from s.t $$;"
            " insert into s.t select s.f() + 1, 0; alter function s.f() stable; drop function s.f()",
            ROWS,
            [5, 6],
        ),
        (
            f"{OWN} create function s.g() returns int language sql begin atomic delete from s.t; select 1; end;"
            " select s.g()",
            ROWS,
            [],
        ),
        (
            f"{OWN} create function s.bump() returns trigger as $$ declare k int; begin select 10 into k;"
            " new.id := new.id + k; return new; end $$ language plpgsql; drop trigger if exists g on s.t;"
            " create trigger g before insert or update of n on s.t for each row execute function s.bump();"
            " insert into s.t values (1, 1)",
            ROWS,
            [5, 11],
        ),
        (
            "create table s.t (id serial); select setval(pg_get_serial_sequence('s.t', 'id'), 6);"
            " select pg_catalog.nextval('s.t_id_seq'::regclass); insert into s.t default values",
            ROWS,
            [8],
        ),
        (f"{OWN} create sequence s.q owned by s.t.id; alter sequence s.q increment by 2", ROWS, [5]),
        ("create materialized view s.m as select 3; refresh materialized view s.m", "table dev_s.m", [3]),
        (
            f"{OWN} grant select, update (n) on s.t to public; grant usage on schema s, o to public;"
            " revoke all on all tables in schema s from public; comment on schema s is 'x';"
            " alter default privileges in schema s grant select on tables to public",
            ROWS,
            [5],
        ),
        (
            "create table s.parts (id int) partition by list (id);"
            " create table s.t partition of s.parts for values in (1); insert into s.parts values (1);"
            " alter table s.parts detach partition s.t; create table o.c () inherits (s.t)",
            ROWS,
            [1],
        ),
        (
            f"{OWN} alter table s.t enable row level security; create policy mine on s.t for update using (true)",
            ROWS,
            [5],
        ),
        (f"{OWN} lock table s.t; reindex table s.t; cluster s.t using t_pkey; vacuum (analyze) s.t", ROWS, [5]),
        (f"{OWN} create index concurrently on s.t (n); analyze; select * from s.t for update", ROWS, [5]),
        (f"{OWN} select s.scratch(), s.run('delete from dev_s.t')", ROWS, []),
        ("create extension if not exists plpgsql; create table s.t (like s.t including all)", ROWS, []),
    ],
}
# A script, and what its error says.
STOPPED_ON_BOTH = [
    ("delete from s.t", "does not exist"),
    ("delete from bare", "bare"),
    ("set search_path = 's'; delete from t", "exist"),
    ("begin; create temp table bare (id int); rollback; delete from bare", "bare"),
    ("create table s.c (id int references s.t (id))", "exist"),
    ("select nextval('s.q')", "exist"),
    ("select nextval('s.' || 'q')", "is not spelled out"),
    ("select s.indirect()", "leads to `s.next`, which changes the real `s.q`"),
    ("select * from s.numbered", "changes the real `s.q`"),
    ("prepare p as delete from o.t; execute p", "may write anywhere"),
]
STOPPED = {
    "duckdb": [
        ("delete from warehouse.bare", "bare"),
        ("use warehouse; delete from bare", "bare"),
        ("create schema s.nested", "not a database"),
        ("pragma create_fts_index('s.t', 'id', 'n')", "may write anywhere"),
        ("create macro m() as s.next(); select m()", "the real `s.q`"),
        ("import database 'folder'", "may write anywhere"),
        ("from query('select nextval(''s.q'')')", "from inside a string"),
    ],
    "pg": [
        ("do $$ begin delete from o.t; end $$", "may write anywhere"),
        ("call s.wipe()", "may write anywhere"),
        ("create role someone", "may write anywhere"),
        ("create schema p create table t (n int)", "may write anywhere"),
        ("alter default privileges grant select on tables to public", "may write anywhere"),
        ("create function s.g() returns void language sql as 'delete from o.t'", "has a body that writes"),
        ("create extension if not exists citext", "the real extension citext"),
        ("select s.archive()", "leads to `s.archive`, which changes the real `s.log`"),
        ("select s.run('delete from o.t')", "the real table o.t"),
        ("begin; select s.run('delete from o.t'); commit; select 1", "the real table o.t"),
        ("select s.run('delete from o.t'); vacuum", "the real table o.t"),
        ("select s.run('drop table o.t')", "It would change the real"),
        ("select s.run('drop function s.f')", "It would change the real"),
        ("select s.run('create table o.u (n int)')", "the real table o.u"),
        ("select s.run('grant select on o.t to public')", "the real table o.t"),
        ("select s.run('delete from dev_tools.t')", "the real table dev_tools.t"),
        ("create view s.w as select * from s.log; insert into s.w (n) values (1)", "the real `s.log`"),
        ("create view s.w as table o.t; delete from s.w", "the real table o.t"),
        ("create function s.g() returns bigint language sql as 'select s.next()'; select s.g()", "the real `s.q`"),
        (
            f"{OWN} create trigger g before delete on s.t for each row execute function s.audit(); delete from s.t",
            "s.log",
        ),
        (
            f"{OWN} create constraint trigger g after delete on s.t initially deferred for each row"
            " execute function s.late(); delete from s.t",
            "the real table o.t",
        ),
        ("create table s.u (like s.log including all); insert into s.u (n) values (1)", "the real `s.log_id_seq`"),
        ("create table s.u partition of s.parts for values in (1)", "exist"),
    ],
}


def run_each(project, db, cases, status):
    """Yields each case once it has run, on the same real schemas and no copies."""
    db.sql(REAL + MORE_REAL[db.prefix])
    project.configure(schema_prefix="dev_")
    before = real_contents(db, COPIES)
    for script, *expected in cases:
        project.sql("script", script, False)
        output = project.ursid("run", status)
        assert real_contents(db, COPIES) == before, script
        yield script, output, *expected
        db.sql("; ".join(f"drop schema if exists {schema} cascade" for schema in sorted(COPIES)))


def test_a_script_changes_the_copies_as_it_would_the_real_schemas(project, db):
    for script, _, question, answer in run_each(project, db, BOTH + REWRITTEN[db.prefix], 0):
        assert db.column(question) == answer, script


def test_a_script_that_would_change_a_real_schema_is_stopped_and_changes_nothing(project, db):
    for script, output, message in run_each(project, db, STOPPED_ON_BOTH + STOPPED[db.prefix], 1):
        assert message in " ".join(output.split()), script
