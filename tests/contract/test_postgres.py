"""What only Postgres can get wrong."""

import random
from decimal import Decimal

import pytest

from support.projects import table

LONGEST = "n" * 63


@pytest.fixture
def db(pg):
    return pg.warehouse


def test_views_and_grants_survive_a_change_of_the_columns_under_them(pg, db):
    pg.sql("s.t", "select 1 as a, 2 as b, 3 as unused")
    pg.run()
    db.sql("""
        create view s.v with (security_barrier) as select a, b from s.t; comment on view s.v is 'kept';
        create materialized view s.m as select b from s.v; create index on s.m (b);
        grant select on s.t, s.v to pg_monitor; grant update (b) on s.t to pg_monitor
    """)
    pg.sql("s.t", "select 'new' as first, 2.5 as b, 7 as a")
    pg.run()
    assert db.sql("select * from s.v") == [(7, 2.5)] and db.sql("select * from s.m") == [(2.5,)]
    rights = "has_table_privilege('pg_monitor', 's.t', 'select'), has_table_privilege('pg_monitor', 's.v', 'select')"
    assert db.sql(f"select {rights}, has_column_privilege('pg_monitor', 's.t', 'b', 'update')") == [(True, True, True)]
    assert db.sql("select obj_description(oid), reloptions from pg_class where relname = 'v'") == [
        ("kept", ["security_barrier=true"])
    ]
    assert db.column("select count(*) from pg_indexes where tablename = 'm'") == [1]


def test_a_view_that_no_longer_fits_fails_the_step_by_name(pg, db):
    pg.sql("s.t", "select 1 as a, 2 as b")
    pg.run()
    db.sql("create view s.report as select b from s.t")
    pg.sql("s.t", "select 5 as a")
    assert "The view s.report" in pg.fails()
    assert db.sql("select * from s.t") == [(1, 2)] and db.sql("select * from s.report") == [(2,)]


def test_widening_goes_through_under_a_view(pg, db):
    db.sql("create schema s; create table s.t as select 1 as n; create view s.v as select n from s.t")
    pg.rows("s.t", [{"n": 1.5}], table("append"))
    pg.run()
    assert db.column("select n from s.v order by n") == [1, 1.5]


def test_a_reader_with_an_older_snapshot_still_sees_the_old_rows(pg, db):
    pg.sql("s.t", "select 1 as n")
    pg.run()
    with db.connect() as reader:
        reader.set_session(isolation_level="repeatable read")
        cursor = reader.cursor()
        cursor.execute("select 1")
        pg.sql("s.t", "select 2 as n")
        pg.run()
        cursor.execute("select n from s.t")
        assert cursor.fetchall() == [(1,)]


def test_names_of_63_bytes_work(pg, db):
    pg.sql(f"s.{LONGEST}", f"select 1 as {LONGEST}", table("merge"), columns=[{"name": LONGEST, "primary_key": True}])
    pg.run()
    pg.run()
    assert db.sql(f"select * from s.{LONGEST}") == [(1,)]


def test_longer_names_are_refused_and_not_cut(pg, db):
    pg.sql(f"s.{LONGEST}x", "select 1 as n")
    pg.sql("s.query", f"select 1 as {LONGEST}y")
    pg.rows("s.staged", [{"é" * 32: 1}])
    assert pg.fails().count("Shorten it.") == 3
    assert db.column("select tablename from pg_tables where schemaname = 's'") == ["_ursid_commits"]


def test_a_nul_character_is_refused(pg):
    pg.rows("s.t", [{"v": "a\0b"}])
    assert "`v` holds a NUL" in pg.fails()


def test_a_role_that_cannot_create_schemas_can_write_to_its_own(pg, db):
    role = f"writer_{db.connection['database']}"
    db.sql(f"create role {role} login password 'writer-pw'; create schema s authorization {role}")
    own = {**db.connection, "name": "own", "username": role, "password": "writer-pw", "schema": "s"}
    pg.configure(more={"postgres": [own]})
    pg.sql("bare", "select 1 as n", connection="own")
    pg.run()
    assert db.column("select n from s.bare") == [1]


def test_a_wrong_password_fails_at_once_and_is_not_shown(pg, db):
    pg.configure(more={"postgres": [{**db.connection, "name": "wrong", "password": "wrong-canary"}]})
    pg.sql("s.t", "select 1 as n", connection="wrong")
    output = pg.fails("--verbose")
    assert "authentication failed" in output and "sleeping" not in output and "wrong-canary" not in output


@pytest.mark.parametrize("strategy", ["create+replace", "truncate+insert"])
def test_replacing_rows_never_cascades_into_another_table(pg, db, strategy):
    db.sql("create schema s; create table s.t (id int primary key); insert into s.t values (1)")
    db.sql("create table s.child (id int references s.t on delete cascade); insert into s.child values (1)")
    pg.sql("s.t", "select 1 as id", table(strategy))
    assert "would change s.child" in pg.fails()
    assert db.column("select id from s.child") == [1]


def test_scd2_compares_json(pg, db):
    pg.sql(
        "s.t",
        "select 1 as id, json_build_object('a', 1) as j",
        table("scd2_by_column"),
        columns=[{"name": "id", "primary_key": True}],
    )
    pg.run()
    pg.run()
    assert db.column("select count(*) from s.t") == [1]


@pytest.mark.parametrize(
    "columns",
    ["n bigint, doc json", "doc jsonb, n bigint", "n integer, doc jsonb", "n bigint, doc jsonb, id serial"],
)
def test_rows_are_appended_by_name_and_type_to_a_table_that_is_not_quite_like_them(pg, db, columns):
    db.sql(f"create schema s; create table s.t ({columns})")
    pg.rows("s.t", [{"n": 1, "doc": {"a": [1]}}], table("append"))
    pg.run()
    assert db.sql("select n, doc from s.t") == [(1, {"a": [1]})]


@pytest.mark.parametrize("seed", range(3))
def test_decimals_of_every_shape_keep_their_digits(pg, db, seed):
    chance, columns = random.Random(seed), {}
    for digits in chance.sample(range(1, 77), 12):
        scale = chance.randint(0, digits)
        wholes = [0, 10**digits - 1, *(chance.randrange(10 ** chance.randint(1, digits)) for _ in range(20))]
        columns[digits, scale] = [None, *(Decimal(f"{chance.choice('+-')}{each}e-{scale}") for each in wholes)]
    body = f"""
        from decimal import Decimal
        import pyarrow as pa
        def materialize():
            plain = [pa.array(values, pa.decimal256(*kind)) for kind, values in {columns}.items()]
            lists = pa.ListArray.from_arrays(range(len(plain[0]) + 1), plain[0])
            return pa.table([*plain, lists], names=[f"c{{number}}" for number in range(13)])
    """
    pg.python("s.t", body)
    pg.run()
    assert db.sql("select * from s.t") == [(*row, [row[0]]) for row in zip(*columns.values(), strict=True)]


def test_a_session_is_used_again_with_nothing_left_of_the_step_before(pg, db):
    pg.sql("s.a", "select pg_backend_pid() as pid, set_config('work_mem', '77MB', false) as memory")
    pg.sql("s.b", "select pg_backend_pid() as pid, current_setting('work_mem') as memory", depends="s.a")
    pg.run()
    assert db.sql("select a.pid = b.pid, a.memory = b.memory from s.a, s.b") == [(True, False)]
    db.sql("select pg_terminate_backend(pid, 5000) from s.a")
    assert "trying again" not in pg.run()


def test_a_session_that_is_used_again_writes_dates_as_a_new_one_does_and_knows_no_earlier_setting(pg, db):
    db.sql(f"alter database {db.connection['database']} set DateStyle = 'SQL, DMY'")
    seen = "select date '2024-01-02'::text as day, current_setting('app.tenant', true) as tenant"
    for name, before, depends in (("s.a", "", []), ("s.b", "set app.tenant = 'x';", "s.a"), ("s.c", "", "s.b")):
        pg.sql(name, before + seen, depends=depends)
    try:
        pg.run()
    finally:
        db.sql(f"alter database {db.connection['database']} reset DateStyle")
    assert db.sql("table s.b union all table s.c") == [("2024-01-02", "x"), ("2024-01-02", None)]


def test_json_within_a_struct_or_list_stays_json_and_infinity_stays_infinity(pg, db):
    body = """
        import pyarrow as pa
        def materialize():
            days = pa.array([2**31 - 1, 1 - 2**31, 1, None], pa.int32()).view(pa.date32())
            times = pa.array([2**63 - 1, 1 - 2**63, 0, None]).view(pa.timestamp("us"))
            return pa.table({"day": days, "at": times})
    """
    pg.python("s.ends", body)
    pg.rows("s.docs", [row := {"doc": {"a": [1, "x"], "e": {}}, "docs": [{}, {}]}])
    pg.run()
    assert db.sql("table s.docs") == [tuple(row.values())]
    assert db.sql("select day::text, at::text from s.ends") == [
        ("infinity",) * 2,
        ("-infinity",) * 2,
        ("1970-01-02", "1970-01-01 00:00:00"),
        (None, None),
    ]
