"""One command over several pipelines."""

import json
import signal

import pytest

from support.pipelines import add_pipeline, on, split
from support.projects import table
from support.servers import eventually
from support.serving import served

BROKEN = "select n from nowhere"


def build_shop(project):
    """`a_mart` comes first by name, and last by its dependency."""
    mart, feed = split(project, "a_mart", "feed")
    feed.sql("s.orders", "select 1 as n", table("append"), uri="shop://orders", tags=["core"])
    feed.sql("s.other", "select 1 as n", table("append"))
    mart.sql("s.sales", "select n from s.orders", table("append"), depends=on("shop://orders"))
    mart.sql("s.board", "select n from s.sales", depends="s.sales", tags=["board"])
    mart.sql("s.apart", "select 1 as n", table("append"))
    return feed, mart


@pytest.fixture
def shop(duck):
    return build_shop(duck)


def as_json(project, arguments, status=0):
    output = project.ursid(f"{arguments} --output json", status)
    return json.loads(output[output.index("{\n") :])


def ran(document):
    return [(run["pipeline"], sorted(each["name"][2:] for each in run["assets"])) for run in document["runs"]]


def counts(project, *names):
    return [project.warehouse.column(f"select count(*) from s.{name}")[0] for name in names]


def test_a_project_runs_in_the_order_of_its_dependencies(either):
    build_shop(either)
    assert ran(as_json(either, "run")) == [("feed", ["orders", "other"]), ("a_mart", ["apart", "board", "sales"])]
    assert counts(either, "board") == [1]
    assert len(json.loads(either.ursid("runs -o json"))) == 2


@pytest.mark.parametrize(
    ("arguments", "expected"),
    {
        "feed/assets/s.orders.sql --downstream": [("feed", ["orders"]), ("a_mart", ["board", "sales"])],
        "feed --selector s.orders+1": [("feed", ["orders"]), ("a_mart", ["sales"])],
        "a_mart --selector +s.sales": [("feed", ["orders"]), ("a_mart", ["sales"])],
        "feed --tag core --downstream --exclude-tag board": [("feed", ["orders"]), ("a_mart", ["sales"])],
        "a_mart/assets/s.apart.sql feed": [("a_mart", ["apart"]), ("feed", ["orders", "other"])],
        "--tag core": [("feed", ["orders"])],
        "--selector s.apart": [("a_mart", ["apart"])],
    }.items(),
)
def test_a_selection_crosses_pipelines(duck, shop, arguments, expected):
    assert ran(as_json(duck, f"run {arguments}")) == expected


def test_a_selection_that_stays_in_one_pipeline_is_a_plain_run(duck, shop):
    assert as_json(duck, "run feed --selector 's.orders+,fqn:feed.*'")["pipeline"] == "feed"
    assert as_json(duck, "run feed/assets/s.other.sql --downstream")["pipeline"] == "feed"
    assert "another pipeline's" in duck.fails("feed --selector s.sales+")
    assert "Did you mean `core`" in duck.fails("--tag cor")


def test_a_pipeline_at_the_root_runs_alone_unless_others_are_named(duck):
    add_pipeline(duck, "feed").sql("s.orders", "select 1 as n", uri="shop://orders")
    duck.sql("s.report", "select 1 as n", depends=on("shop://orders"))
    assert as_json(duck, "run")["pipeline"] == "sample"
    assert ran(as_json(duck, "run . feed")) == [("feed", ["orders"]), ("sample", ["report"])]


def test_pipelines_that_depend_on_each_other_go_in_stages(duck):
    after, one, two = split(duck, "after", "one", "two")
    one.sql("s.a", "select 1 as n", uri="a")
    two.sql("s.b", "select n + 1 as n from s.a", uri="b", depends=on("a"))
    one.sql("s.c", "select n + 1 as n from s.b", uri="c", depends=on("b"))
    after.sql("s.d", "select n + 1 as n from s.c", depends=on("c"))
    after.sql("s.e", "select 1 as n")
    assert ran(as_json(duck, "run")) == [("one", ["a"]), ("two", ["b"]), ("one", ["c"]), ("after", ["d", "e"])]
    assert duck.warehouse.column("select n from s.d") == [4]


def test_nothing_starts_while_any_pipeline_has_an_error(duck, shop):
    shop[1].sql("s.bad", "select 1 as n", table("merge"))
    assert "needs a primary key" in duck.fails()
    assert not duck.warehouse.has("s.orders")


def test_a_failure_holds_back_its_downstream_and_continue_runs_the_rest_once(duck, shop):
    shop[0].sql("s.orders", BROKEN, table("append"), uri="shop://orders")
    output = duck.fails()
    assert "Held back in a_mart: s.board, s.sales" in output
    assert output.count("To run what is left") == 1 and output.endswith("ursid run --continue\n")
    assert counts(duck, "other", "apart") == [1, 1]
    assert as_json(duck, "run --continue", 1)["held_back"][0] == {"pipeline": "a_mart", "asset": "s.board"}
    shop[0].sql("s.orders", "select 1 as n", table("append"), uri="shop://orders")
    duck.run("--continue")
    assert counts(duck, "orders", "other", "apart", "sales", "board") == [1] * 5
    assert "nothing to continue" in duck.run("--continue")


def test_continue_with_one_path_finishes_what_its_downstream_left(duck, shop):
    shop[1].sql("s.board", BROKEN, depends="s.sales")
    duck.fails("feed --downstream")
    shop[1].sql("s.board", "select 1 as n", depends="s.sales")
    duck.run("feed --continue")
    assert counts(duck, "orders", "sales", "board") == [1, 1, 1]


def test_a_check_that_does_not_block_holds_nothing_back(duck, shop):
    checks = [{"name": "n", "checks": [{"name": "negative", "blocking": False}]}]
    shop[0].sql("s.orders", "select 1 as n", uri="shop://orders", columns=checks)
    duck.ursid("run", None)
    assert counts(duck, "board") == [1]


def test_ctrl_c_starts_nothing_more(duck, shop, gate):
    shop[0].script("slow", gate.code)
    with duck.started("run") as run:
        gate.await_arrival()
        run.await_text("s.orders: succeeded")
        run.process.send_signal(signal.SIGINT)
        assert "Not started: a_mart" in run.ends(130)
    assert not duck.warehouse.has("s.apart")
    gate.open()
    duck.run("--continue")
    assert counts(duck, "orders", "sales", "apart") == [1, 1, 1]


def test_a_variable_goes_to_the_pipelines_that_declare_it(duck, shop):
    shop[0].pipeline(name="feed", variables={"n": {"type": "integer", "default": 1}})
    shop[0].sql("s.orders", "select {{ var.n }} as n", uri="shop://orders")
    shop[1].pipeline(name="a_mart", variables={"m": {"type": "integer", "default": 1}})
    shop[1].sql("s.board", "select n + {{ var.m }} as n from s.sales", depends="s.sales")
    duck.run("""--var '{"n": 5, "m": 10}'""")
    assert duck.warehouse.column("select n from s.board") == [15]
    assert "There is no variable `x`" in duck.fails("--var x=1")


def test_each_variant_runs_unless_one_is_named(duck):
    feed, mart = split(duck, "feed", "mart")
    feed.pipeline(name="feed", variables={"n": {"default": 0}}, variants={"eu": {"n": 1}, "us": {"n": 2}})
    feed.sql("s.orders", "select {{ var.n }} as n", table("append"), uri="orders")
    mart.sql("s.total", "select sum(n) as n from s.orders", depends=on("orders"))
    duck.run()
    duck.run("--variant us")
    assert duck.warehouse.column("select n from s.total") == [5]


def test_a_prefix_reads_the_copy_that_another_pipeline_has_just_built(duck, shop):
    duck.run()
    duck.configure(schema_prefix="dev_")
    shop[0].sql("s.orders", "select 7 as n", uri="shop://orders")
    shop[1].sql("s.sales", "select n from s.orders", depends=on("shop://orders"))
    duck.run("feed/assets/s.orders.sql --downstream")
    assert duck.warehouse.sql("select (select n from dev_s.board), n from s.board") == [(7, 1)]


def test_a_server_takes_detached_runs_in_order_and_holds_back_after_a_failure(pg):
    feed, _ = build_shop(pg)
    feed.sql("s.orders", BROKEN, table("append"), uri="shop://orders")
    first, second = (run["id"] for run in as_json(pg, "run --detach")["runs"])
    with served(pg) as server:
        server.reaches(first, "failed")
        server.reaches(second, "cancelled")
        assert first in pg.ursid(f"logs {second}")
        feed.sql("s.orders", "select 1 as n from pg_sleep(1)", table("append"), uri="shop://orders")
        pg.run("--continue --detach")
        eventually(lambda: server.get(f"/runs/{second}")["status"] != "queued")
        server.reaches(second, "succeeded")
    assert counts(pg, "orders", "other", "board") == [1, 1, 1]


def test_continue_does_not_append_what_was_held_back_and_has_been_built_since(duck, shop):
    shop[0].sql("s.orders", BROKEN, table("append"), uri="shop://orders")
    duck.fails()
    shop[0].sql("s.orders", "select 1 as n", table("append"), uri="shop://orders")
    duck.run("feed --continue")
    duck.run("a_mart/assets/s.sales.sql")
    duck.run("--continue")
    assert counts(duck, "orders", "sales", "board") == [1, 1, 1]


def test_continue_builds_a_fix_that_was_made_in_an_upstream_pipeline(duck, shop):
    shop[0].sql("s.orders", "select 1 as misnamed", uri="shop://orders")
    duck.fails()
    shop[0].sql("s.orders", "select 1 as n", uri="shop://orders")
    duck.run("--continue")
    assert counts(duck, "orders", "other", "apart", "board") == [1] * 4
