"""Each flag of Bruin's `run` works, or is refused with the reason."""

import json
import re
import shlex
from hashlib import sha256

import pytest

from support.projects import table
from support.servers import eventually
from support.serving import served

TAKEN = [
    "--downstream --workers 4 --start-date 2024-01-01 --end-date '2024-01-02 03:04:05.123456' --push-metadata",
    "--environment default --env default -e default --force -f --no-log-file --sensor-mode once --full-refresh -r",
    "--apply-interval-modifiers --tag t -t t --exclude-tag x -x x --only main --exp-use-winget-for-uv",
    "--config-file .bruin.yml --no-validation --no-timestamp --no-color --verbose --debug --minimal-logs",
    "--var n=2 --timeout 60 --query-annotations default --interactive -i --mask-credentials --selector s.a",
    "--single-check id:not_null --variant ''",
    "--modified=false --mask-credentials=true --use-pip=false --no-color=1",
]
REFUSED = {
    "--use-pip": "uv",
    "--use-gong": "read by Ursid",
    "--debug-ingestr-src ../ingestr": "no such folder",
    "--stream": "has a window",
    "--backfill-id a": "ursid backfill",
    "--backfill-total=3": "ursid backfill",
    "--mask-credentials=false": "always masked",
    "--secrets-backend nowhere": "vault",
    "--force=maybe": "=true or =false",
    "-i --detach": "returns at once",
    "--query-annotations '[1]'": "not a JSON object",
    "--query-annotations '{\"a\": NaN}'": "not JSON",
    "--single-check id:not_null --continue": "cannot go with --continue",
    "--single-check id:not_null --only main": "cannot go with --only",
    "--single-check id:not_null -r": "builds nothing",
    "--single-check id:notnull": "Did you mean `id:not_null`?",
}
ID = [{"name": "id", "checks": [{"name": "not_null"}, {"name": "unique"}]}]
AWKWARD = {"team": "a\n; drop table s.a; -- */ '\"%s ${x} {{ y }} é\\", "try": 2}


def annotated(fields):
    return f"--query-annotations {shlex.quote(json.dumps(fields))}"


def fields_in(sql):
    return json.loads(sql.partition("\n")[0].removeprefix("-- @bruin.config: "))


def test_each_flag_is_taken_or_refused_with_its_reason(duck):
    duck.pipeline(variables={"n": {"type": "integer", "default": 1}})
    duck.sql("s.a", "select 1 as id", tags=["t"], columns=ID)
    for flags in TAKEN:
        duck.run(f"{flags} --dry-run")
    for flags, reason in REFUSED.items():
        assert reason in duck.ursid(f"run {flags}", 2)
    assert "no earlier run" in duck.fails("--continue")
    # A flag's value is never taken for a flag.
    assert "No asset is left" in duck.fails("--tag --stream")
    span = "--start-date 2024-01-01 --end-date 2024-01-02"
    duck.ursid(f"backfill {span} --push-metadata --mask-credentials --no-timestamp -i -x x --dry-run")


def test_bruins_variables_stand_in_for_flags(duck):
    duck.pipeline(variables={"word": {"type": "string", "default": ""}})
    said = "{{ start_date }} {{ end_date }} {{ var.word }} {{ full_refresh }}"
    duck.sql("s.a", f"select lower('{said}') as said, current_query() as sent")
    duck.variables |= {"BRUIN_START_DATE": "2024-01-01", "BRUIN_END_DATE": "2024-01-03", "BRUIN_FULL_REFRESH": "1"}
    duck.variables |= {"BRUIN_VARS": '{"word": "a b"}', "BRUIN_QUERY_ANNOTATIONS": "default"}
    assert "Taking --full-refresh from BRUIN_FULL_REFRESH." in duck.run()
    ((said, sent),) = duck.warehouse.sql("select * from s.a")
    assert said == "2024-01-01 2024-01-03 a b true"
    assert fields_in(sent) == {"asset": "s.a", "pipeline": "sample", "type": "main"}
    assert all("2024-01-03 a b" in duck.ursid(f"{each} s.a") for each in ("render", "preview", "query --asset"))
    output = duck.run("--full-refresh=false --end-date 2024-01-02 --var word=c")
    assert re.findall(r"Taking (\S+)", output) == ["--start-date"]
    assert duck.warehouse.column("select said from s.a") == ["2024-01-01 2024-01-02 c false"]


def test_a_single_check_runs_alone_and_changes_nothing(duck):
    custom = [{"name": "has rows", "query": "select count(*) from s.a", "value": 2}]
    duck.sql("s.a", "select 1 as id union all select 2", columns=ID, custom_checks=custom)
    duck.sql("s.b", "select 1 as id", columns=ID, depends=["s.a"])
    duck.run()
    duck.warehouse.sql("update s.a set id = 1")
    duck.fails("assets/s.a.sql --only checks")

    def everything():
        states = json.loads(duck.ursid("assets --output json"))
        return states, duck.warehouse.sql("from s.a"), duck.warehouse.sql("from s._ursid_commits order by all")

    before = everything()
    assert "failed" in json.dumps(before[0])
    duck.run(f"assets/s.a.sql --single-check {sha256(b's.a-id-not_null').hexdigest()}")
    assert "unique" not in duck.ursid("status --sql --all")
    duck.run(f"--single-check {sha256(b's.a-has rows').hexdigest()}")
    assert "Several assets" in duck.ursid("run --single-check id:unique", 2)
    duck.fails("assets/s.a.sql --single-check id:unique")
    duck.fails("--continue")
    assert everything() == before


def test_lines_go_without_the_time_and_a_pipe_is_told_that_it_is_no_terminal(duck):
    duck.sql("s.a", "select error('no') as id")
    assert re.search(r"(?m)^\d\d:\d\d:\d\d s.a", duck.fails())
    output = duck.fails("--no-timestamp -i")
    log = max((duck.root / ".ursid/logs").iterdir(), key=lambda each: each.stat().st_mtime_ns).read_text()
    assert all(re.search(r"(?m)^s.a: failed", each) for each in (output, log))
    assert "--interactive needs a terminal" in output
    assert output.rstrip().endswith("--no-timestamp --interactive")


def test_annotations_reach_the_database_and_last_through_continue(either):
    sent = "select current_query() as sent, 1 as id from s.source"
    either.sql("s.a", sent, table("append"), columns=ID)
    either.fails(annotated(AWKWARD))
    either.warehouse.sql("create schema if not exists s; create table s.source as select 1 as n")
    either.run("--continue")
    (sent,) = either.warehouse.column("select sent from s.a")
    assert fields_in(sent) == {"asset": "s.a", "pipeline": "sample", "type": "main", **AWKWARD}
    assert '"column_check_type":"not_null,unique"' in either.ursid("status --sql --all")
    assert "nothing is needed" in either.run("--needed --query-annotations default")


@pytest.mark.essential
def test_annotations_upset_no_warehouse(project):
    flags = annotated(AWKWARD)
    project.sql("s.a", "select 1 as id", table("append"), columns=[{"name": "id", "checks": [{"name": "not_null"}]}])
    project.sql("s.v", "select id from s.a", {"type": "view"}, depends=["s.a"])
    project.run(flags)
    project.run(flags)
    assert project.warehouse.column("select id from s.v") == [1, 1]


@pytest.mark.on("duckdb", "postgres")
def test_an_error_still_points_at_its_line(project):
    project.sql("s.a", "select 1 as a,\n  nowhere as b,\n  2 as c")
    place = re.search(r"assets/s.a.sql:\d+", project.fails())[0]
    assert place in project.fails("--query-annotations default")


@pytest.mark.on("snowflake")
def test_annotations_are_snowflakes_query_tag(project):
    project.sql("s.a", "select 1 as id")
    project.run(annotated(AWKWARD))
    tags = (each["SESSION_PARAMETERS"].get("QUERY_TAG") for each in project.warehouse.server.seen("logins"))
    assert {"asset": "s.a", "pipeline": "sample", "type": "main", **AWKWARD} in map(json.loads, filter(None, tags))
    assert "Snowflake takes 2,000" in project.fails(annotated({"long": "x" * 2000}))


@pytest.mark.on("databricks")
def test_annotations_are_databricks_query_tags(project):
    project.sql("s.a", "select 1 as id")
    project.run(annotated({"try": 2}))
    assert "asset:s.a,pipeline:sample,type:main,try:2" in project.warehouse.front.tags


def test_a_server_keeps_the_flags_and_the_zone(pg):
    pg.pipeline(schedule="daily", timezone="Asia/Tokyo")
    pg.sql("s.a", "select current_query() as sent, '{{ start_timestamp }}' as since")
    pg.sql("s.b", "select 1 as id", columns=ID)

    def detached(flags):
        return re.search(r"\d{8}_\d{6}_\w{8}", pg.run(f"--detach {flags}"))[0]

    with served(pg) as server:
        eventually(lambda: [each for each in server.get("/runs") if each["status"] == "succeeded"])
        assert pg.warehouse.column("select since from s.a")[0].endswith("T00:00:00.000000+09:00")
        eventually(lambda: re.search(r"began: \S+ 00:00 \S*\+09:00 to \S+ 00:00 \S*\+09:00", server.command.output))
        day = {"start_date": "2024-01-05", "end_date": "2024-01-05"}
        for kind in ("run", "backfill"):
            server.reaches(server.start(kind=kind, query_annotations=json.dumps({"by": kind}), **day), "succeeded")
            ((sent, since),) = pg.warehouse.sql("select sent, since from s.a")
            assert (fields_in(sent)["by"], since) == (kind, "2024-01-05T00:00:00.000000+09:00")
        assert "cut in Asia/Tokyo" in str(server.post("/runs", 422, pipeline="sample", timezone="UTC"))
        server.reaches(detached(annotated({"by": "hand"})), "succeeded")
        assert fields_in(pg.warehouse.column("select sent from s.a")[0])["by"] == "hand"
        pg.warehouse.sql("insert into s.b values (1)")
        server.reaches(detached("--single-check id:not_null"), "succeeded")
        server.reaches(server.start(single_check="id:unique"), "failed")
        assert pg.warehouse.column("select id from s.b") == [1, 1]
