"""What is particular to Snowflake."""

import base64
import json
import shlex
import signal
import socket
import sys
from decimal import Decimal

import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from support.projects import Project, config_text, started, table
from support.servers import PASSWORD, eventually
from support.stand_ins.snowflake import FakeSnow, Snowflake
from ursid.config import Connection
from ursid.errors import TransientError, UrsidError
from ursid.names import TableName
from ursid.platforms.snowflake import SNOWFLAKE
from ursid.statements import statements_in
from ursid_worker.datatypes import DOUBLE, TEXT
from ursid_worker.warehouses.access import Access
from ursid_worker.warehouses.errors import QueryError
from ursid_worker.warehouses.opening import open_warehouse
from ursid_worker.warehouses.snowflake.dialect import DIALECT, column_type
from ursid_worker.warehouses.snowflake.login import arguments
from ursid_worker.warehouses.snowflake.warehouse import SnowflakeWarehouse
from ursid_worker.writing.protocols import stepwise

pytestmark = pytest.mark.on("snowflake")
ASKING = "query -c snowflake-default -o csv -q "
DAY = "--start-date 2024-01-01 --end-date 2024-01-01"
LANDING = '^CREATE OR REPLACE TABLE "DB"."S"."T"'


@pytest.fixture
def server(db):
    """These tests watch the stand-in, and so start one even where there is a real account."""
    if db.server:
        yield db
        return
    with FakeSnow() as own, (stand_in := Snowflake(own.fields, own)).client:
        yield stand_in


@pytest.fixture
def watched(tmp_path, server):
    return Project(tmp_path / "watched", server)


def sent(db, beginning):
    return [each for each in db.server.seen("statements") if each.startswith(beginning)]


def die(*_):
    raise UrsidError("The worker died.")


def logging_in(project, **fields):
    connection = {key: value for key, value in (project.warehouse.connection | fields).items() if value}
    project.write(".bruin.yml", config_text(more={"snowflake": [connection]}))


@pytest.mark.parametrize(
    "first",
    [
        "execute immediate $$ begin select 1; end; $$",
        "select 'it\\'s; fine', 1 // not; here\n + 1",
        "put file:///tmp/a.csv @stage",
        "begin",
        "begin name mine",
        "select 1 as begin, case when a then 1 end as declare",
        "begin select v:end, v:case from t; begin transaction; commit; end",
        "declare n int; c cursor for select 1; begin for r in c do if (n > 1) then break; end if; end for; end",
        "begin while (true) loop n := case when a then 1 else 2 end; end loop; exception when other then raise; end",
        "begin declare n int; begin repeat n := 1; until (n = 1) end repeat; end; drop table if exists t; end",
        "create or replace procedure p() returns int as declare n int; m int; begin return 1; end",
        "create task t as begin case (n) when 1 then select 1; else select 2; end case; end",
    ],
)
def test_a_script_is_split_around_its_blocks(warehouse_name, first):
    assert [each.text for each in statements_in(f"{first};\nselect 2;", SNOWFLAKE)] == [first, "select 2"]


@pytest.mark.parametrize(
    "sql", ["declare n int; begin drop table t; end", "select 1 ->> drop table t", "select system$abort_session(1)"]
)
def test_a_write_that_begins_like_a_query_or_a_setting_is_a_write(warehouse_name, sql):
    assert [each.may_write for each in statements_in(sql, SNOWFLAKE)] == [True]


def test_names_are_found_without_quotes_unless_they_are_of_mixed_case(watched, server):
    watched.seed("s.t", "id,TOTAL,FirstName,größe\n1,2,Ada,3\n", parameters={"schema_naming": "direct"})
    watched.run()
    assert [name for name, *_ in server.run("describe table s.t")] == ["ID", "TOTAL", "FirstName", "größe"]
    assert server.tables("s") == {"s.t", "s._ursid_commits"}


def test_a_new_schema_does_not_change_what_a_bare_name_means(project, db):
    db.sql("create table public.given as select 5 as n")
    project.sql("s.t", "select n from given")
    project.run()
    assert db.column("select n from s.t") == [5]


def test_an_increment_holds_the_receipts_and_leaves_ddl_hooks_for_afterwards(watched, server):
    hooks = {"post": ["update s.t set n = n + 1", "create or replace table s.copy as select * from s.t"]}
    watched.sql("s.t", "select 1 as n", table("append"), hooks=hooks)
    watched.run()
    server.server.forget()
    watched.run("--start-date 2024-01-01")
    assert server.column("select n from s.copy order by n") == [2, 3]
    statements = server.server.seen("statements")
    inside = statements[statements.index("BEGIN TRANSACTION") + 1 : statements.index("COMMIT")]
    assert [each.split()[0].upper() for each in inside] == ["INSERT", "UPDATE", "INSERT", "INSERT", "DELETE", "INSERT"]


def test_a_statement_that_fails_in_the_transaction_is_followed_by_a_rollback(watched, server):
    watched.sql("s.t", "select 1 as n", table("append"))
    watched.run()
    watched.sql("s.t", "select 2 as n", table("append"), hooks={"post": ["delete from s.missing"]})
    assert "A post hook failed" in watched.fails(DAY)
    statements = server.server.seen("statements")
    assert statements[statements.index("delete from s.missing") + 1] == "ROLLBACK"
    assert server.column("select n from s.t") == [1]


def test_a_script_that_leaves_a_transaction_open_fails_and_writes_nothing(project, db):
    db.sql("create table public.t (n int)")
    project.sql("s.script", "begin; insert into public.t values (1)", False, as_written=True)
    assert "leaves a transaction open" in project.fails()
    assert db.column("select n from public.t") == []


def comment_of(db):
    return db.run("select comment from information_schema.tables where table_schema = 'S' and table_name = 'T'")[0][0]


def test_a_rebuild_keeps_descriptions_and_asks_for_grants_and_clustering(watched, server):
    how, columns = table(cluster_by=["N", "abs(n)"]), [{"name": "n", "description": "It's a number"}]
    watched.sql("s.t", "select 1 as n, 2 as m", how, description="It's a table", columns=columns)
    watched.run("--push-metadata")
    assert comment_of(server) == "It's a table"
    for _ in range(2):
        watched.run()
    assert comment_of(server).startswith("It's a table [ursid ") and comment_of(server).count("[") == 1
    assert [row[9] for row in server.run("describe table s.t")] == ["It's a number", None]
    assert ' CLUSTER BY ("N", abs(n)) COPY GRANTS ' in sent(server, LANDING[1:])[-1]


MASKING = "alter column n set masking policy p"


def guards_of(db):
    return db.run("""SELECT GET_DDL('TABLE', '"DB"."S"."T"')""")[0][0].count("#unknown_policy")


@pytest.fixture
def guarded(watched, server):
    server.sql("create schema s; create table s.t (n bigint, word varchar(1)); insert into s.t values (1, 'a')")
    server.run("alter table s.t add row access policy p on (n)")
    return watched


@pytest.mark.parametrize("guard", [MASKING, "set tag pii = 'yes'", "set aggregation policy p"])
def test_a_rebuild_keeps_policies_and_tags(watched, server, guard):
    for value in (1, 2):
        watched.sql("s.t", f"select {value} as n")
        watched.run()
        server.run(f"alter table s.t {guard}")
    assert guards_of(server) == 2 and server.column("select n from s.t") == [2]
    assert server.tables("s") == {"s.t", "s._ursid_commits"}


def test_a_table_with_a_policy_gets_new_and_longer_columns_in_place(guarded, server):
    guarded.rows("s.t", [{"more": 0.5, "word": "long", "n": 2}], table("append", cluster_by=["n"]))
    guarded.run("--full-refresh")
    assert guards_of(server) == 1 and server.sql("select * from s.t") == [(2, "long", 0.5)]


@pytest.mark.parametrize(
    ("query", "how", "reason"),
    [
        ("select 2 as n", table(), "the rows lack `word`"),
        ("select 'x' as n, 'b' as word", table(), "`n` is to be VARCHAR"),
        ("select 0.5 as n, 'b' as word", table("append"), "the rows need `n`"),
        ("select 2 as n, 'b' as word", {"type": "view"}, "it is to be a view"),
    ],
)
def test_what_would_lose_a_policy_is_refused(guarded, server, query, how, reason):
    guarded.sql("s.t", query, how)
    assert reason in (said := guarded.fails()) and "would lose its row access policy" in said
    assert guards_of(server) == 1 and server.sql("select * from s.t") == [(1, "a")]


def test_a_view_with_a_policy_stays_as_it_is(watched, server):
    view = {"type": "view"}
    watched.sql("s.t", "with tag as (select 1 as n) select n from tag", view)
    watched.run()
    server.run(f"alter view s.t {MASKING}")
    watched.run()
    for how, reason in ((view, "its query has changed"), (table(), "it is to be a table")):
        watched.sql("s.t", "select 2 as n", how)
        assert reason in watched.fails()
    assert guards_of(server) == 1 and server.column("select n from s.t") == [1]


def test_a_secure_view_stays_secure(watched, server):
    server.sql("create schema s")
    server.run("CREATE OR REPLACE SECURE VIEW s.t AS\nselect 0 as n")
    for name in ("s.t", "s.plain"):
        watched.sql(name, "select 1 as n", {"type": "view"})
    for _ in range(2):
        watched.run()
    assert len(sent(server, 'CREATE OR REPLACE SECURE VIEW "DB"."S"."T" COPY GRANTS')) == 2
    assert len(sent(server, 'CREATE OR REPLACE VIEW "DB"."S"."PLAIN"')) == 2
    assert server.column("select n from s.t") == [1]


@pytest.mark.parametrize("strategy", ["create+replace", "append", "merge"])
@pytest.mark.parametrize("is_sql", [True, False])
def test_no_other_session_can_see_the_staged_rows_of_a_table_with_a_policy(guarded, server, strategy, is_sql):
    key = [{"name": "n", "primary_key": True, "checks": [{"name": "unique"}]}]
    add, rows = (guarded.sql, "select 2 as n, 'b' as word") if is_sql else (guarded.rows, [{"n": 2, "word": "b"}])
    add("s.t", rows, table(strategy), columns=key)
    guarded.run()
    assert sent(server, "CREATE TEMPORARY TABLE") and 2 in server.column("select n from s.t")
    assert all(each.endswith("SELECT FALSE AS has_landed") for each in sent(server, "CREATE TRANSIENT TABLE"))


def test_a_rebuild_in_place_is_found_to_have_landed(guarded, server, monkeypatch):
    guarded.sql("s.t", "select n + 1 as n, 'b' as word from s.t")
    with monkeypatch.context() as patch:
        patch.setattr(stepwise, "record", die)
        guarded.fails()
    guarded.ursid("run --continue")
    assert server.column("select n from s.t") == [2] and server.tables("s") == {"s.t", "s._ursid_commits"}


def test_a_rebuild_in_place_that_is_called_off_cannot_take_effect(guarded, server, monkeypatch):
    from ursid_worker.warehouses.snowflake.warehouse import SnowflakeWarehouse

    announce, seen = SnowflakeWarehouse.announce, []

    def announce_and_be_overtaken(session, intent):
        seen.append(server.column("select n from s.t"))
        announce(session, intent)
        if len(seen) == 1:
            session.call_off(intent.table, intent.witness)

    monkeypatch.setattr(SnowflakeWarehouse, "announce", announce_and_be_overtaken)
    guarded.sql("s.t", "select n + 1 as n, 'b' as word from s.t")
    assert "has called off this write" in guarded.run()
    assert seen == [[1], [1]] and server.column("select n from s.t") == [2]


def test_no_ddl_follows_a_rollback_that_failed(server, tmp_path, monkeypatch):
    with open_warehouse(Connection("sf", "snowflake", server.connection, tmp_path, 0), Access(tmp_path)) as session:
        with monkeypatch.context() as patch, pytest.raises(UrsidError), session.transaction(TableName("t")):
            patch.setattr(session, "fetch", die)
        with pytest.raises(TransientError, match="rolled back"):
            session.execute("drop table if exists t")


def test_partition_by_is_refused(project):
    project.sql("s.t", "select 1 as n", table(partition_by="n"))
    assert "Use `cluster_by`" in project.ursid("validate", 1)


@pytest.fixture
def unrecorded(project, db, monkeypatch):
    """The first rows of `s.t` have landed, and their receipt has not."""

    project.sql("s.t", "select 1 as n", table("append"), description="Mine")
    with monkeypatch.context() as patch:
        patch.setattr(stepwise, "record", die)
        project.fails(DAY)
    assert db.column("select n from s.t") == [1]


def test_a_description_keeps_the_mark_of_a_write_without_a_receipt(project, db, unrecorded):
    project.run(f"{DAY} --only push-metadata")
    assert comment_of(db).startswith("Mine [ursid ")
    assert "only now come to light" in project.fails(DAY)
    assert db.column("select n from s.t") == [1]


def test_the_outcome_is_unknown_once_somebody_has_changed_the_comment(project, db, unrecorded):
    db.run("alter table s.t set comment = 'theirs'")
    assert "outcome is unknown" in project.fails("--continue")
    assert db.column("select n from s.t") == [1]


def test_the_landing_of_a_killed_run_is_cancelled_before_the_next_write(watched, server):
    watched.variables["URSID_LEASE_SECONDS"] = "3"
    watched.sql("s.t", "select 1 as n")
    with server.server.stalling(LANDING):
        with watched.started("run") as command:
            eventually(lambda: sent(server, LANDING[1:]))
            command.process.kill()
        watched.sql("s.t", "select 2 as n", {"type": "view"})
        watched.run()
        assert eventually(lambda: server.server.seen("cancelled")) == sent(server, LANDING[1:])
    assert server.column("select n from s.t") == [2]
    assert server.tables("s") == {"s.t", "s._ursid_commits"}


def test_a_landing_that_is_called_off_before_it_is_sent_cannot_take_effect(project, db, monkeypatch):
    from ursid_worker.warehouses.snowflake.warehouse import SnowflakeWarehouse

    announce = SnowflakeWarehouse.announce

    def announce_and_be_overtaken(session, intent):
        announce(session, intent)
        session.call_off(intent.table, intent.witness)

    monkeypatch.setattr(SnowflakeWarehouse, "announce", announce_and_be_overtaken)
    project.sql("s.t", "select 1 as n")
    assert "does not exist" in project.fails()
    assert db.tables("s") == {"s._ursid_commits"}


def test_ctrl_c_cancels_the_running_statement(watched, server):
    watched.sql("s.t", "select 'slow' as n")
    with server.server.stalling("'slow'"), watched.started("run") as command:
        eventually(lambda: sent(server, "CREATE TRANSIENT"))
        command.process.send_signal(signal.SIGINT)
        command.ends(130)
    assert server.server.seen("cancelled") == sent(server, "CREATE TRANSIENT")


def test_a_cancelled_statement_is_given_up_when_snowflake_does_not_answer(watched, server, monkeypatch):
    monkeypatch.setattr("ursid_worker.warehouses.snowflake.session._PATIENCE_SECONDS", 0.5)
    watched.sql("s.t", "select 'slow'", False, timeout="1s")
    with server.server.stalling("'slow'|CANCEL"):
        assert "Timed out" in watched.fails()


def test_columns_grow_in_place_or_by_a_copy_that_keeps_the_rest(watched, server):
    server.sql("create schema s; create table s.t (word varchar(2), n numeric(3, 0)); insert into s.t values ('a', 1)")
    server.run("alter table s.t alter column n comment 'kept'")
    for day, (word, n, copies) in enumerate([("long", 12345, 0), ("b", Decimal("0.5"), 1)], 1):
        watched.rows("s.t", [{"word": word, "n": n}], table("append"))
        watched.run(f"--start-date 2024-01-0{day} --end-date 2024-01-0{day}")
        assert len(sent(server, LANDING[1:])) == copies
    assert server.sql("select * from s.t order by n") == [("b", Decimal("0.5")), ("a", 1), ("long", 12345)]
    assert server.run("describe table s.t")[1][9] == "kept"


def test_a_copy_that_would_lose_a_default_is_refused(project, db):
    db.sql("create schema s; create table s.t (n bigint, kind text default 'usual')")
    project.rows("s.t", [{"n": 0.5}], table("append"))
    assert "would lose the default, expression or policy of `KIND`" in project.fails()


def test_a_collation_and_the_short_text_of_a_float_change_no_value(warehouse_name):
    blind = column_type("VARCHAR(16777216) COLLATE 'en-ci'")
    assert DIALECT.equal("a", "b", blind) == "a = b AND COLLATE(a, '') = COLLATE(b, '')"
    assert DIALECT.cast("a", DOUBLE, blind) == "CAST(a AS VARCHAR)"
    assert "CAST(CAST(a AS VARCHAR) AS FLOAT) = a" in DIALECT.trial_cast("a", DOUBLE, TEXT)


def test_a_large_result_goes_up_in_several_files_and_one_copy(watched, server, monkeypatch):
    monkeypatch.setattr("ursid_worker.warehouses.snowflake.loading.FILE_BYTES", 1)
    watched.rows("s.t", "(pa := __import__('pyarrow')).table({'n': pa.array(range(250_000))})")
    watched.run()
    assert server.sql("select count(*), count(distinct n) from s.t") == [(250_000, 250_000)]
    assert len(set(sent(server, "PUT 'file:///"))) == 3 and len(sent(server, "COPY")) == 1


def test_a_query_keeps_every_digit_and_far_dates(project):
    values = "12345678901234567890.12 a, '9999-12-31 23:59:59.5'::timestamp b, 10::number(38, 0) c"
    shown = project.ursid(ASKING + shlex.quote(f"select {values}"))
    assert shown.startswith("A,B,C\n12345678901234567890.12,9999-12-31") and shown.endswith(",10\n") and "59.5" in shown
    assert project.ursid(ASKING + "'select 1 as n limit 0'") == "N\n"


@pytest.mark.parametrize("kind", ["timestamp_ntz", "timestamp_tz"])
def test_nanoseconds_beside_far_dates_are_kept_or_refused(server, tmp_path, kind):
    """The stand-in adds 8 nanoseconds to this fraction."""
    fine, far = (f"'{year}-01-01 00:00:00.777007'::{kind}" for year in (1970, 9999))
    plain = f"'9999-01-01'::{kind}"
    with open_warehouse(Connection("sf", "snowflake", server.connection, tmp_path, 0), Access(tmp_path)) as session:
        (found,) = session.read_arrow(f"select {fine} a, {plain} b union all select null, null")
        assert found["A"].cast("int64").to_pylist() == [777_007_008, None] and found["B"][0].as_py().year == 9999
        for query in (f"select {fine} a union all select {plain}", f"select {far} a"):
            with pytest.raises(UrsidError, match="nanoseconds of `A` cannot be read"):
                list(session.read_arrow(query))


def test_a_schema_that_holds_a_stage_is_not_cleaned_away(project, db):
    project.configure(schema_prefix="dev_")
    project.sql("s.t", "select 1 as n")
    project.run()
    db.run("create stage dev_s.files")
    assert "the stage FILES" in project.ursid("clean --prefix dev_ --force", None)
    assert "DEV_S" in db.schemas() and not db.has("dev_s.t")


def test_a_session_is_in_utc_without_telemetry_on_the_assets_own_warehouse(watched, server):
    logging_in(watched, warehouse="small", role="loader", region="eu-west-1")
    watched.sql("s.t", "select 1", False, snowflake={"warehouse": "large"})
    watched.run()
    login = server.server.seen("logins")[-1]
    assert (login["warehouse"], login["roleName"], login["ACCOUNT_NAME"].lower()) == ("large", "loader", "sample")
    settings = {key: str(value).lower() for key, value in login["SESSION_PARAMETERS"].items()}
    assert (settings["TIMEZONE"], settings["CLIENT_TELEMETRY_ENABLED"]) == ("utc", "false")


def test_platform_detection_is_turned_off_before_the_driver_is_imported(warehouse_name, tmp_path):
    """A module that only looks at the variable stands in for the driver."""
    (tmp_path / "snowflake.py").write_text(
        "import os\nprint(os.getenv('SNOWFLAKE_DISABLE_PLATFORM_DETECTION'))\nexit()"
    )
    command = [sys.executable, "-c", "import ursid_worker.warehouses.snowflake.warehouse"]
    with started(command, tmp_path, {"SNOWFLAKE_DISABLE_PLATFORM_DETECTION": "", "PYTHONPATH": str(tmp_path)}) as child:
        assert child.ends() == "true\n"


def test_platform_detection_is_off_in_a_python_asset_too(warehouse_name, duck, monkeypatch):
    monkeypatch.delenv("SNOWFLAKE_DISABLE_PLATFORM_DETECTION")
    duck.script("t", "import os\nprint('it is', os.environ['SNOWFLAKE_DISABLE_PLATFORM_DETECTION'])")
    assert "it is true" in duck.run()


@pytest.mark.parametrize("field", ["private_key", "private_key_path", "token"])
def test_a_key_or_a_token_logs_in(watched, server, field):
    form = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    watched.write("key.p8", key := rsa.generate_private_key(65537, 2048).private_bytes(*form))
    values = {"private_key": key.decode(), "private_key_path": "key.p8", "token": "the-token"}
    logging_in(watched, password="", **{field: values[field]})
    watched.ursid(ASKING + "'select 1'")
    login = server.server.seen("logins")[-1]
    if field == "token":
        assert (login["AUTHENTICATOR"], login["TOKEN"]) == ("PROGRAMMATIC_ACCESS_TOKEN", "the-token")
    else:
        claims = json.loads(base64.urlsafe_b64decode(login["TOKEN"].split(".")[1] + "=="))
        assert (login["AUTHENTICATOR"], claims["sub"]) == ("SNOWFLAKE_JWT", "SAMPLE.URSID")


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"password": "wrong-" + PASSWORD}, "was refused: "),
        ({"password": ""}, "has no way to log in"),
        ({"private_key": "-----BEGIN ENCRYPTED PRIVATE KEY-----"}, "has an encrypted private key"),
        ({"private_key": "not a key"}, "was refused: "),
        ({"private_key_path": "missing.p8"}, "cannot be read"),
        ({"endpoint": "127.0.0.1"}, "Write https://HOST"),
    ],
)
def test_a_login_that_cannot_work_says_why(watched, fields, message):
    logging_in(watched, **fields)
    assert message in (output := watched.ursid(ASKING + "'select 1'", 1)) and PASSWORD not in output


@pytest.mark.parametrize(
    ("account", "region", "host"),
    [
        ("org-my_account", "", "org-my-account.snowflakecomputing.com"),
        ("xy1", "us-west-2", "xy1.snowflakecomputing.com"),
        ("xy1", "eu-west-1", "xy1.eu-west-1.snowflakecomputing.com"),
        ("xy1.us-east-2.aws", "us-east-2", "xy1.us-east-2.aws.snowflakecomputing.com"),
    ],
)
def test_an_account_and_its_region_give_the_address(warehouse_name, tmp_path, account, region, host):
    fields = {"account": account, "region": region, "username": "u", "password": "p"}
    assert arguments(Connection("sf", "snowflake", fields, tmp_path, 0))["host"] == host


def test_a_server_that_has_gone_is_a_passing_fault(warehouse_name, tmp_path):
    with FakeSnow() as own, socket.socket() as in_its_place:
        connection = Connection("sf", "snowflake", own.fields, tmp_path, 0)
        with open_warehouse(connection, Access(tmp_path)) as session:
            own.stop()
            in_its_place.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            in_its_place.bind(("127.0.0.1", own.port))
            with pytest.raises(TransientError):
                session.rows("select 1")
        with pytest.raises(TransientError), open_warehouse(connection, Access(tmp_path)):
            pass


@pytest.mark.parametrize(("asked", "status"), [("Scalar Function with name get_ddl", 0), ("Object 'S.T'", 1)])
def test_only_a_server_without_get_ddl_is_rebuilt_without_a_look_at_its_policies(
    project, db, monkeypatch, asked, status
):
    def rows(session, sql):
        if "GET_DDL" in sql:
            raise QueryError(f"{asked} does not exist!", sql)
        return answer(session, sql)

    db.sql("create schema s; create table s.t as select 0 as n")
    project.sql("s.t", "select 1 as n")
    answer = SnowflakeWarehouse.rows
    monkeypatch.setattr(SnowflakeWarehouse, "rows", rows)
    project.ursid("run", status)
    assert db.column("select n from s.t") == [1 - status]
