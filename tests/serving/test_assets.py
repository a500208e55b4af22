"""The API's assets, plans and builds."""

import shutil

from support.histories import BY_DAY, EACH_DAY, ago, build, days_of
from support.pipelines import on, split
from support.projects import table
from support.servers import eventually
from support.serving import served


def states(server, **query):
    return {each["name"]: each["state"] for each in server.get("/assets", **query)["assets"]}


def test_a_new_run_store_learns_what_is_built_from_the_warehouse(duck):
    duck.pipeline(schedule="daily", start_date=ago(4))
    duck.sql("raw.days", EACH_DAY, BY_DAY, owner=["ann", "bo"])
    build(duck, 4, 3)
    shutil.rmtree(duck.root / ".ursid")
    with served(duck, "--no-schedules") as server:
        eventually(lambda: server.get("/assets/sample:raw.days")["last_build"])
        asset = server.get("/assets/sample:raw.days")
        spans = [(each["start"][:10], each["state"]) for each in asset["calendar"]["spans"]]
        assert spans == [(ago(4), "fresh"), (ago(2), "missing")]
        assert (asset["owner"], asset["run"], asset["history"]) == ("ann, bo", "", "f" * 30 + "m" * 30)
        assert "Did you mean `sample:raw.days`?" in str(server.get("/assets/sample:raw.day", 404))
        server.get("/assets", 404, environment="nowhere")


def test_a_deleted_duckdb_file_counts_as_never_built_and_is_not_made_again(duck, tmp_path):
    duck.sql("raw.one", "select 1 as n")
    duck.run()
    (file,) = tmp_path.rglob("*.duckdb")
    file.unlink()
    with served(duck, "--no-schedules") as server:
        eventually(lambda: states(server) == {"raw.one": "missing"})
    assert not file.exists()


def test_states_follow_seeds_helper_modules_and_upstream_builds(duck):
    duck.seed("raw.seeded", "n\n1\n")
    duck.write("assets/helper.py", "N = 1\n")
    duck.script("raw.script", "from . import helper")
    duck.sql("raw.source", "select 1 as n")
    duck.sql("mart.reader", "select * from raw.source", depends="raw.source")
    duck.run()
    with served(duck, "--no-schedules") as server:
        assert set(states(server).values()) == {"fresh"}
        duck.write("assets/raw.seeded.csv", "n\n12\n")
        eventually(lambda: states(server)["raw.seeded"] == "stale")
        duck.write("assets/helper.py", "N = 12\n")
        eventually(lambda: states(server)["raw.script"] == "stale")
        assert states(server)["mart.reader"] == "fresh"
        server.reaches(server.start(selector="raw.source"), "succeeded")
        assert server.get("/assets/sample:mart.reader")["notes"] == ["raw.source has new rows"]


def test_a_plan_says_what_the_same_request_would_do_and_runs_nothing(duck):
    duck.pipeline(schedule="daily", start_date=ago(3))
    duck.sql("raw.log", EACH_DAY, table("append"))
    build(duck, 3, 3)
    asked = {"pipeline": "sample", "kind": "backfill", "start_date": ago(3), "end_date": ago(1)}
    with served(duck, "--no-schedules") as server:
        assert "a second time" in server.post("/runs/plan", 422, **asked)["problems"][0]["cause"]
        again = server.post("/runs/plan", **asked, again=True)
        assert [(each["asset"], each["windows"]) for each in again["decisions"]] == [("raw.log", 3)]
        (decision,) = server.post("/runs/plan", **asked, needed=True)["decisions"]
        assert (decision["action"], decision["reason"], decision["windows"]) == ("build", "missing", 2)
        assert len(server.get("/runs")) == 1


def test_a_build_keeps_the_order_of_pipelines_and_leaves_out_those_without_work(duck):
    reports, sources, idle = split(duck, "reports", "sources", "idle")
    for each in (reports, sources):
        each.pipeline(name=each.root.name, schedule="daily", start_date=ago(3))
    sources.sql("raw.days", EACH_DAY, BY_DAY, uri="x://days")
    reports.sql("mart.days", days_of("raw.days"), BY_DAY, depends=on("x://days"))
    idle.sql("other.one", "select 1 as n")
    duck.run("idle")
    build(duck, 3, 2, "sources")
    build(duck, 3, 1, "reports")
    with served(duck, "--no-schedules") as server:
        plans = {each["pipeline"]: (each["has_work"], each["after"]) for each in server.post("/builds/plan")}
        assert plans == {"idle": (False, []), "sources": (True, []), "reports": (False, ["sources"])}
        runs = server.post("/builds", 201)
        assert [each["pipeline"] for each in runs] == ["sources", "reports"]
        server.reaches(runs[1]["id"], "succeeded")
        assert set(states(server).values()) == {"fresh"}
        assert server.post("/builds", 201) == []
    assert duck.warehouse.column("select count(*) from mart.days") == [3]


def test_a_build_takes_pipelines_in_turns_where_one_holds_a_single_window(duck):
    reports, sources = split(duck, "reports", "sources")
    for each in (reports, sources):
        each.pipeline(name=each.root.name, schedule="daily", start_date=ago(3))
    sources.sql("raw.day", EACH_DAY, uri="x://day")
    reports.sql("mart.days", "select * from raw.day where '{{ start_date }}' > ''", BY_DAY, depends=on("x://day"))
    with served(duck, "--no-schedules") as server:
        for run in server.post("/builds", 201):
            server.reaches(run["id"], "succeeded")
        assert set(states(server).values()) == {"fresh"}
    assert duck.warehouse.column("select day::text from mart.days order by 1") == [ago(3), ago(2), ago(1)]


def test_a_broken_pipeline_is_named_and_hides_no_other(duck):
    good, bad, unreadable = split(duck, "good", "bad", "unreadable")
    good.sql("s.good", "select 1 as n")
    bad.sql("s.a", "select 1 as n", depends="s.b")
    bad.sql("s.b", "select 1 as n", depends="s.a")
    unreadable.pipeline(name="unreadable", schedule="now and then")
    with served(duck, "--no-schedules") as server:
        found = server.get("/assets")
        assert [each["name"] for each in found["assets"]] == ["s.a", "s.b", "s.good"]
        assert [each["cause"].split()[0] for each in found["problems"]] == ["`bad`", "`unreadable`"]
        assert [each["pipeline"] for each in server.post("/builds/plan")] == ["good"]
        server.post("/builds", 422, assets=["bad:s.a"])
        server.get("/assets/bad:s.a/columns", 422)


def test_an_asset_says_which_run_is_building_which_window(duck, gate):
    duck.pipeline(schedule="daily", start_date=ago(2))
    duck.script("raw.slow", f"import os\nos.environ['BRUIN_START_DATE']\n{gate.code}")
    with served(duck, "--no-schedules") as server:
        (run,) = server.post("/builds", 201, assets=["sample:raw.slow"], start_date=ago(1), end_date=ago(1))
        gate.await_arrival()
        eventually(lambda: server.get("/assets")["assets"][0]["running"] == run["id"])
        assert server.get("/assets/sample:raw.slow")["calendar"]["running"] == [f"{ago(1)}T00:00:00Z"]
        gate.open()
        server.reaches(run["id"], "succeeded")
        assert server.get(f"/runs/{run['id']}/decisions") == [f"Will build raw.slow ({ago(1)}): missing."]
