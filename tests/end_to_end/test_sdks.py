"""The `bruin-sdk` and `renart` packages, as PyPI has them, and `ursid preview`."""

import json

import pytest

from support.servers import PASSWORD

REFUSED = """
from renart import query
def refusal(sql, **options):
    try:
        query(sql, **options)
    except Exception as error:
        return str(error)
"""


@pytest.mark.needs("standard_sql")
def test_bruin_sdk_reads_the_warehouse_and_the_context_without_being_listed(anywhere, db):
    anywhere.pipeline(variables={"least": {"type": "integer", "default": 2}})
    anywhere.sql("s.base", "select 1 as n union all select 2")
    code = """
        from bruin import context, get_connection, query
        def materialize():
            frame = query(f"select n from s.base where n >= {context.vars['least']}")
            return frame.assign(year=context.start_date.year, key=len(get_connection("api-key").raw))
    """
    anywhere.python("s.t", code, depends="s.base", secrets=["api-key"])
    anywhere.run("--start-date 2024-01-01")
    assert db.sql("select * from s.t") == [(2, 2024, 17)]


def test_a_service_account_file_is_inlined_for_the_sdk_and_masked(duck):
    duck.write(
        "key.json", json.dumps({"client_email": "a@example.com", "private_key": "one-private-line-of-the-key\n"})
    )
    duck.configure(
        more={"google_cloud_platform": [{"name": "g", "project_id": "p", "service_account_file": "key.json"}]}
    )
    duck.script(
        "t",
        "import json, os\nprint(json.loads(json.loads(os.environ['g'])['service_account_json'])['private_key'])",
        connection="g",
    )
    assert "t | ***" in duck.run()


def test_renart_reads_through_the_runner_and_cannot_write(anywhere, db):
    anywhere.sql("s.base", "select 1 as n union all select 9007199254740993")
    writes = ["delete from s.base where true", "select 1; drop table s.base", "select * into s.made from s.base"]
    writes += ["with d as (delete from s.base returning n) select * from d", "copy s.base to '/dev/null'"]
    code = f"""{REFUSED}
import os
def materialize():
    assert all(map(refusal, {writes})) and os.environ["BRUIN_CONNECTION"] not in os.environ
    assert query("select n from s.base where n < 0").column_names == ["n"]
    return query("select n from s.base")
"""
    anywhere.python("s.t", code, depends="s.base")
    anywhere.run()
    assert db.column("select n from s.t order by n") == db.column("select n from s.base order by n") == [1, 2**53 + 1]


@pytest.mark.essential
def test_renart_reads_each_warehouse_and_is_refused_a_write(project, db):
    # A stand-in can give a UNION the type of its first branch.
    project.sql("s.base", "select 9007199254740993 as n union all select 1")
    code = f"""{REFUSED}
print("read", query("select n from s.base order by n").column(0).to_pylist())
print(refusal("delete from s.base where n = 1"))
"""
    project.script("reader", code, connection=db.name, depends="s.base")
    output = project.run()
    assert "read [1, 9007199254740993]" in output and "writes nothing" in output
    assert db.column("select n from s.base order by n") == [1, 2**53 + 1]


@pytest.mark.on("mysql")
def test_bruin_sdk_gets_the_driver_of_the_connection_that_it_queries(project, db):
    project.sql("s.base", "select 42 as n")
    code = "from bruin import query\nprint('read', query('select n from s.base').n[0])"
    project.script("reader", code, connection=db.name, depends="s.base")
    assert "read 42" in project.run()


def test_a_private_key_file_is_inlined_for_the_sdk_and_masked(duck):
    duck.write("keys/me.p8", "-----BEGIN PRIVATE KEY-----\none-private-line-of-the-key\n-----END PRIVATE KEY-----\n")
    duck.configure(more={"snowflake": [{"name": "sf", "account": "a", "private_key_path": "keys/me.p8"}]})
    code = "import json, os\nprint('line', json.loads(os.environ['sf'])['private_key'].splitlines()[1])"
    duck.script("t", code, connection="sf")
    assert "t | line ***" in duck.run()


def test_renart_reaches_other_connections_and_sees_no_credentials(duck, pg):
    pg.warehouse.sql("create sequence ids")
    duck.configure(more={"postgres": [pg.warehouse.connection | {"password": "${SECRET}"}]})
    duck.pipeline()
    duck.variables |= {"SECRET": PASSWORD, "http_proxy": "http://127.0.0.1:9"}
    code = f"""{REFUSED}
import os, urllib.request
print(query("select 6 * 7 as n", connection="postgres-default").to_pylist(), "SECRET" in os.environ)
print(refusal("select nextval('ids')", connection="postgres-default"))
print(refusal("select 1", connection="api-key"))
os.environ["RENART_API_TOKEN"] = "guessed"
print(refusal("select 1"))
"""
    duck.script("t", code)
    output = duck.run()
    for part in ("[{'n': 42}] False", "writes nothing", "no warehouse connection `api-key`", "token is not"):
        assert part in output


@pytest.mark.needs("concurrent_clients")
def test_renart_waits_for_what_is_being_written_and_refuses_what_has_not_begun(anywhere, tmp_path):
    flag = str(tmp_path / "asked")
    slow = f"""
        import os, time
        def materialize():
            while not os.path.exists({flag!r}):
                time.sleep(0.05)
            time.sleep(1)
            return [{{"n": 5}}]
    """
    anywhere.python("s.slow", slow)
    anywhere.sql("s.later", "select 1 as n", depends="reader")
    code = f"{REFUSED}\nprint(refusal('select * from s.later'))\nopen({flag!r}, 'w')"
    code += "\nprint(query('select n from s.slow').to_pylist())"
    anywhere.script("reader", code, connection=anywhere.warehouse.name)
    output = anywhere.run()
    assert "`s.later` is yet to run. Add it to this asset's `depends`" in output
    assert "reads `s.slow`, which is missing from `depends`" in output and "[{'n': 5}]" in output


@pytest.mark.parametrize("sdk", ["bruin", "renart"])
def test_validate_names_an_undeclared_read_in_a_query(duck, sdk):
    duck.sql("s.base", "select 1 as n")
    duck.python("s.t", f"from {sdk} import query\ndef materialize(): return query(f'select {{1}} from s.base')")
    assert "s_t.py:8: The SQL reads `s.base`" in (output := duck.ursid("validate")) and "1 warning" in output


def test_preview_shows_rows_and_types_and_writes_nothing(project, db):
    project.rows("s.code", "({'Full Name': f'row {n}', 'n': n} for n in range(50))")
    hooks = {"pre": ["create table s.made as select 1 as n"]}
    project.sql("s.query", "select date '{{ start_date }}' as day, 1 as n;", hooks=hooks)
    lines = project.ursid("preview s.code --limit 2").splitlines()
    assert [line.split() for line in lines[-6:-4]] == [["full_name", "n"], ["text", "integer"]]
    assert lines[-2:] == ["row 1            1", "(the first 2 rows)"]
    shown = json.loads(project.ursid("preview s.query --start-date 2024-01-02 -o json"))
    assert shown == {
        "columns": [{"name": "day", "type": "date"}, {"name": "n", "type": "integer"}],
        "rows": [["2024-01-02", 1]],
    }
    assert not any(map(db.has, ["s.code", "s.query", "s.made"]))
    assert "side effects do happen" in " ".join(project.ursid("preview --help").split())
