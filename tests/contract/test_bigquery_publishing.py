"""BigQuery has no transaction around a write's hooks, DDL and checks. None of that may double or lose a row."""

import re

import pytest

from support.projects import table
from support.proxies import error
from support.releases import Release
from support.watching import publishes, rows, scripts
from ursid_worker.warehouses.bigquery.scripts import script

KEY = [{"name": "n", "primary_key": True}]
POSITIVE = [{"name": "n", "checks": ["positive"]}]


@pytest.fixture
def db(bq):
    bq.warehouse.sql("create schema s; create table s.log (n bigint)")
    return bq.warehouse


def test_a_retry_after_the_commit_runs_only_the_post_hooks_that_are_left_and_gives_them_their_variables(bq, db):
    hooks = {
        "pre": ["declare k int64 default 3", "insert into s.log values (1)"],
        "post": ["insert into s.log values (2)", "insert into s.audit values (k)", "insert into s.log values (4)"],
    }
    bq.sql("s.t", "select 1 as n", table("append"), hooks=hooks)
    assert "A post hook failed" in (output := bq.fails()) and "done:" not in output
    db.sql("create table s.audit (n bigint)")
    bq.run("--continue")
    assert (rows(bq), rows(bq, "s.log"), rows(bq, "s.audit")) == ([1], [1, 2, 4], [3])


def test_hooks_that_are_dml_commit_with_an_increment_or_not_at_all(bq, db):
    db.sql("create table s.t as select 5 as n")
    hooks = {"pre": ["delete from s.t where n = 5"], "post": ["insert into s.audit values (1)"]}
    bq.sql("s.t", "select count(*) as n from s.t", table("append"), hooks=hooks)
    bq.fails()
    assert rows(bq) == [5]
    db.sql("create table s.audit (n bigint)")
    bq.run("--continue")
    assert rows(bq) == [0]


@pytest.mark.parametrize("columns", [[], POSITIVE])
def test_temporary_tables_and_variables_reach_the_query_and_the_post_hooks(bq, db, columns):
    pre = [
        "create temp table picked (n int64)",
        "insert into s.log values (4)",
        "insert into picked select n from s.log",
    ]
    hooks = {"pre": pre, "post": ["insert into s.log select n + k from picked"]}
    body = "declare k default 3;\nselect sum(n) + k as n from picked"
    bq.sql("s.t", body, table("truncate+insert"), hooks=hooks, columns=columns, as_written=True)
    bq.run()
    assert (rows(bq), rows(bq, "s.log")) == ([7], [4, 7])


def test_a_post_hook_follows_the_write_at_once_if_it_asks_for_its_row_count(watched, proxy):
    watched.sql("s.t", "select 7 as n", table("append"), hooks={"post": ["insert into s.t values (@@row_count)"]})
    watched.run()
    assert "AS source;\ninsert into s.t" in scripts(proxy)[-1] and rows(watched) == [0, 1, 7]


def test_a_temporary_table_that_a_block_fills_is_filled_again_for_a_retry(bq, db):
    pre = ["create temp table picked (n int64)", "if true then insert into picked values (7); end if"]
    hooks = {"pre": [*pre, "insert into s.log values (1)"]}
    bq.sql("s.t", "select oops as n from picked", table("truncate+insert"), hooks=hooks)
    bq.fails()
    bq.sql("s.t", "select n from picked", table("truncate+insert"), hooks=hooks)
    bq.run("--continue")
    assert (rows(bq), rows(bq, "s.log")) == ([7], [1])


def test_a_declaration_moves_to_the_top_and_a_value_that_reads_a_table_stays_in_its_place():
    statements = ["select 1", "declare a int64 default 2", "declare b int64 default (select 3)", "declare c default b"]
    assert script(statements).split("\n") == [
        *("declare a int64 default 2;", "declare b int64;", "select 1;", "SET b = (select 3);"),
        *("BEGIN", "declare c default b;", "END;"),
    ]


def test_a_script_can_declare_after_its_pre_hooks(bq, db):
    body = "declare most default (select max(n) from s.log);\ncreate table s.t as select most as n; BEGIN; COMMIT"
    bq.sql("s.t", body, False, hooks={"pre": ["insert into s.log values (4)"]}, as_written=True)
    bq.run()
    assert rows(bq) == [4]


@pytest.mark.parametrize("strategy", ["merge", "delete+insert", "scd2_by_column"])
def test_columns_can_be_called_source_and_target(bq, db, strategy):
    columns = [
        {"name": "source", "primary_key": True, "checks": ["not_null"]},
        {"name": "target", "update_on_merge": True, "checks": ["positive"]},
    ]
    for value in (1, 2):
        query = f"select 'a' as source, {value} as target"
        bq.sql("s.t", query, table(strategy, incremental_key="" if "scd2" in strategy else "source"), columns=columns)
        bq.run()
    assert db.column("select t.target from s.t order by 1") == ([1, 2] if "scd2" in strategy else [2])


def test_staged_rows_can_repeat_a_key_that_is_a_float(bq, db):
    bq.seed("s.t", "n,v\n1.5,a\n1.5,b\n", materialization=table("merge"), columns=KEY)
    bq.run()
    assert db.sql("select n, v from s.t") == [(1.5, "b")]


def test_changing_only_the_clustering_does_not_drop_the_table(watched, proxy):
    for query, clusters in (("1 as n", ["n"]), ("2 as n, 3 as m", ["m", "n"]), ("4 as n", None)):
        watched.sql("s.t", f"select {query}", table(cluster_by=clusters))
        watched.run()
        assert (watched.warehouse.table("s.t").clustering_fields or None) == clusters
    assert rows(watched) == [4] and not any("DROP" in each for each in scripts(proxy))


def test_a_table_of_versions_that_bruin_built_carries_on_and_keeps_its_layout(watched, proxy):
    watched.warehouse.client.query(
        "create table s.h partition by date(_valid_from) cluster by _is_current, n as "
        "select timestamp('2024-01-01') as _valid_from, src.*, timestamp('9999-12-31') as _valid_until, "
        "true as _is_current from (select 1 as n, 'a' as v union all select 2, 'same') as src"
    ).result()
    watched.sql("s.h", "select 1 as n, 'b' as v union all select 2, 'same'", table("scd2_by_column"), columns=KEY)
    watched.run()
    versions = watched.warehouse.sql("select v, _is_current from s.h order by v")
    assert versions == [("a", False), ("b", True), ("same", True)]
    watched.run("--full-refresh")
    found = watched.warehouse.table("s.h")
    assert (found.time_partitioning.field, found.clustering_fields) == ("_valid_from", ["_is_current", "n"])
    assert not any("DROP" in each for each in scripts(proxy))


@pytest.mark.parametrize("how", [table(), table("append"), {"type": "view"}])
def test_a_post_hook_that_cannot_mend_the_rows_does_not_let_bad_ones_through(bq, db, how):
    db.sql("create table s.t as select 5 as n, 0 as m")
    post = ["insert into s.log select n from s.t", "update s.t set m = 1 where true"]
    bq.sql("s.t", "select -1 as n, 0 as m", how, columns=POSITIVE, hooks={"post": post})
    assert "Nothing was published" in bq.fails()
    assert (rows(bq), rows(bq, "s.log")) == ([5], [])


def test_rows_that_a_post_hook_mends_are_checked_afterwards(bq, db):
    hooks = {"post": ["delete from s.t where n < 0"]}
    bq.sql("s.t", "select -1 as n union all select 1", table("append"), columns=POSITIVE, hooks=hooks)
    bq.run()
    bq.run()
    assert rows(bq) == [1, 1]


def test_unique_is_judged_after_a_pre_hook_has_made_room(bq, db):
    db.sql("create table s.t as select 1 as n union all select 2")
    pre = ["delete from s.t where n = 1", "insert into s.log values (1)"]
    header = {"columns": [{"name": "n", "checks": ["unique"]}], "hooks": {"pre": pre}}
    bq.sql("s.t", "select 2 as n", table("append"), **header)
    assert "Nothing was published" in bq.fails() and rows(bq) == [1, 2]
    bq.sql("s.t", "select 1 as n", table("append"), **header)
    bq.run()
    assert rows(bq) == [1, 2]


@pytest.mark.parametrize("how", [table("append"), table("merge"), table("delete+insert", incremental_key="n")])
def test_a_custom_check_sees_the_table_as_an_increment_will_leave_it(bq, db, how):
    db.sql("create table s.t as select 5 as n")
    header = {"columns": KEY, "custom_checks": [{"name": "small", "query": "select sum(n) > 9 from s.t", "value": 0}]}
    bq.sql("s.t", "select 6 as n", how, **header)
    assert "Nothing was published" in bq.fails() and rows(bq) == [5]


@pytest.mark.parametrize("is_first", [True, False])
def test_what_the_first_release_wrote_before_a_post_hook_failed_is_not_written_again(bq, db, tmp_path, is_first):
    if not is_first:
        db.sql("create table s.t (n bigint)")
    post = ["insert into s.log values (2)"] if not is_first else []
    bq.sql(
        "s.t", "select 1 as n", table("append"), hooks={"post": [*post, "create table s.copy as select n from s.late"]}
    )
    Release("0.1.0", tmp_path).run(bq, "run", status=1)
    db.sql("create table s.late as select 3 as n")
    bq.run("--continue")
    assert (rows(bq), rows(bq, "s.log"), rows(bq, "s.copy")) == ([1], [] if is_first else [2], [3])


def test_a_script_that_fails_at_any_of_its_statements_lands_once_and_so_does_each_hook(watched, proxy):
    """The asset `s.t3` fails at the third statement that BigQuery runs as a job."""
    hooks = {"pre": ["insert into s.log values ('{{ this }}', 1)"]}
    hooks["post"] = ["insert into s.log values ('{{ this }}', 2)", "create table {{ this }}_made (n int64)"]
    names, failed = [f"s.t{at}" for at in range(1, 9)], set()
    db = watched.warehouse
    db.sql(
        "create table s.log (name text, n bigint);" + "".join(f"create table {each} as select 0 n;" for each in names)
    )
    for name in names:
        watched.sql(name, "select 1 as n", table("append"), hooks=hooks)

    def failing(job):
        query = job["configuration"]["query"]
        if (found := re.search(r"s\.t(\d)_made", query["query"])) and found[1] not in failed:
            failed.add(found[1])
            starts = list(re.finditer(r"(?im)^(?=begin trans|insert|create|commit|select count)", query["query"]))
            at = starts[min(int(found[1]), len(starts)) - 1].start()
            query["query"] = f"{query['query'][:at]}RAISE USING MESSAGE = 'Out of luck'; {query['query'][at:]}"

    proxy.vet = failing
    assert f"{len(names)} failed" in watched.fails() and len(failed) == len(names)
    watched.run("--continue")
    assert [rows(watched, name) for name in names] == [[0, 1]] * len(names)
    assert sorted(db.sql("select name, n from s.log")) == [(name, n) for name in names for n in (1, 2)]


def cut_short(proxy, statements):
    """The job that publishes is said to have been stopped. `statements` gives the jobs of its statements."""
    script = {}

    def meddle(path, sql, forward):
        status, body = forward()
        if publishes(sql):
            script.setdefault(body["jobReference"]["jobId"], sql)
        if body.get("jobReference", {}).get("jobId") in list(script)[:1] and "status" in body:
            body["status"] = {"state": "DONE", "errorResult": {"reason": "stopped", "message": "Cancelled"}}
        if body.get("kind") == "bigquery#jobList":
            return statements(body, next(iter(script.values())))
        return status, body

    proxy.meddle = meddle


def test_a_job_that_was_stopped_just_after_its_commit_is_not_repeated(watched, proxy):
    def statements(body, sql):
        # The last line only counts the rows.
        line = sql.count("\n")
        body["jobs"][0]["statistics"]["scriptStatistics"] = {"stackFrames": [{"startLine": line, "endLine": line}]}
        return 200, body | {"jobs": body["jobs"][:1]}

    cut_short(proxy, statements)
    watched.fails()
    watched.run("--continue")
    assert rows(watched) == [0, 1]


def test_the_entry_of_a_stopped_job_shows_that_it_has_committed(watched, proxy):
    cut_short(proxy, lambda body, sql: error(403, "accessDenied", "Access Denied"))
    watched.fails()
    watched.run("--continue")
    assert rows(watched) == [0, 1]


def test_a_stopped_job_that_does_not_tell_how_far_it_came_is_repeated_only_where_that_is_harmless(watched, proxy):
    cut_short(proxy, lambda body, sql: error(403, "accessDenied", "Access Denied"))
    watched.fails()
    watched.warehouse.remove_rows("s._ursid_commits")
    assert "outcome is unknown" in watched.fails("--continue") and rows(watched) == [0, 1]
    watched.sql("s.t", "select 1 as n", table("truncate+insert"))
    watched.run("--continue")
    assert rows(watched) == [1]


def test_an_attempt_that_is_still_on_its_way_cannot_publish_behind_a_later_write(watched, proxy):
    held = []

    def meddle(path, sql, forward):
        if publishes(sql) and not held:
            return held.append(forward) or error(400, "invalid", "It was lost on its way")
        return forward()

    proxy.meddle = meddle
    watched.fails()
    watched.sql("s.t", "select 2 as n", table("truncate+insert"))
    watched.run()
    assert held[0]()[0] == 409 and rows(watched) == [2]
