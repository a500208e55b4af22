"""`--modified`: what differs from an earlier commit."""

import json
import re
import subprocess

import pytest

from support.projects import Project, table
from support.serving import served


def git(folder, *arguments):
    who = ["-c", "user.name=a", "-c", "user.email=a@example.com", "-c", "protocol.file.allow=always"]
    return subprocess.run(["git", *who, *arguments], cwd=folder, check=True, capture_output=True, text=True).stdout


def commit(folder):
    git(folder, "add", "-A")
    git(folder, "commit", "-qm", "work")


def branch_off(folder, main="main"):
    git(folder, "init", "-qb", main)
    commit(folder)
    git(folder, "checkout", "-qb", "work")


def modified(project, flags=""):
    output = project.ursid(f"backfill --start-date 2024-01-01 --end-date 2024-01-01 --dry-run --modified {flags}")
    found = re.search(r"Modified since .*: (.*?)\.(?: None.*)?\n", output)
    assert found or "No asset is modified" in output
    return found[1].split(", ") if found else []


def fill(project):
    project.pipeline(variables={"rate": {"default": 2}})
    project.write("macros/m.sql", "{% macro twice(x) %} 2 * {{ x }} {% endmacro %}")
    project.seed("raw.a", "n\n1\n")
    project.sql("raw.b", "select 10 as n")
    project.sql("mart.total", "select a.n + b.n as n from raw.a as a, raw.b as b", depends=["raw.a", "raw.b"])
    project.sql("mart.macro", "select {{ twice(1) }} as n", tags=["side"])
    project.sql("mart.rate", "select {{ var.rate }} as n")
    project.script("raw.py", "import helper")
    project.write("helper.py", "N = 1")
    return project


@pytest.fixture
def shop(duck):
    branch_off(fill(duck).root)
    return duck


def test_a_change_is_found_through_seeds_macros_variables_and_modules_whether_or_not_it_is_committed(shop):
    shop.sql("raw.b", "SELECT 10 AS n -- why", description="Words")
    assert modified(shop) == []
    shop.write("assets/raw.a.csv", "n\n2\n")
    commit(shop.root)
    shop.write("macros/m.sql", "{% macro twice(x) %} {{ x }} + {{ x }} {% endmacro %}")
    git(shop.root, "add", "macros")
    shop.write("helper.py", "N = 2")
    shop.pipeline(variables={"rate": {"default": 3}})
    shop.sql("mart.new", "select 1 as n")
    assert modified(shop) == ["mart.macro", "mart.new", "mart.rate", "raw.a", "raw.py"]
    assert modified(shop, "--since HEAD --var rate=5") == ["mart.macro", "mart.new", "raw.py"]


def test_what_the_main_branch_has_done_since_does_not_count(shop):
    git(shop.root, "checkout", "-q", "main")
    shop.sql("raw.b", "select 11 as n")
    commit(shop.root)
    git(shop.root, "checkout", "-q", "--detach", "work")
    assert modified(shop) == []
    assert modified(shop, "--since main") == ["raw.b"]


def test_an_asset_that_is_switched_on_or_goes_to_another_connection_is_modified(shop):
    shop.configure(more={"duckdb": [{"name": "other", "path": "other.duckdb"}]})
    shop.sql("mart.off", "select 1 as n", enabled=False)
    commit(shop.root)
    shop.sql("mart.off", "select 1 as n")
    shop.sql("raw.b", "select 10 as n", connection="other")
    assert modified(shop, "--since HEAD") == ["mart.off", "raw.b"]


def test_under_a_prefix_it_builds_what_a_change_touches_and_reads_the_rest_from_production(project):
    fill(project)
    (project.root / "assets/raw_py.py").unlink()
    project.run()
    branch_off(project.root)
    project.configure(schema_prefix="pr_1")
    project.write("assets/raw.a.csv", "n\n5\n")
    project.run("--modified --downstream")
    db = project.warehouse
    built = db.tables("pr_1_raw") | db.tables("pr_1_mart")
    assert {name for name in built if "_ursid" not in name} == {"pr_1_raw.a", "pr_1_mart.total"}
    assert (db.column("select n from pr_1_mart.total"), db.column("select n from mart.total")) == ([15], [11])


def test_with_nothing_to_run_it_succeeds_and_says_so_but_a_misspelt_tag_is_an_error(shop):
    assert "No asset is modified since" in shop.run("--modified --downstream")
    assert '"run": null' in shop.run("--modified -o json")
    assert "Did you mean `side`" in shop.fails("--modified --tag sied")
    shop.sql("raw.b", "select 11 as n")
    assert "None of them is selected" in shop.run("--modified --tag side")
    assert not shop.warehouse.path.exists()


def test_a_file_that_can_no_longer_be_read_is_not_taken_for_unmodified(shop):
    shop.write("assets/raw.b.sql", "/* @bruin\nname: [\n@bruin */")
    assert "raw.b.sql" in shop.fails("--modified")
    assert "raw.b.sql" in shop.ursid("validate --modified", 1)


def test_strict_does_not_fail_on_a_warning_about_what_is_left_out(duck):
    duck.sql("s.old", "select 1 as n", descriptoin="x", tags=["old"])
    duck.sql("s.edited", "select 1 as n")
    branch_off(duck.root)
    duck.ursid("validate --strict", 1)
    duck.ursid("validate --strict --modified")
    duck.ursid("validate --strict --exclude-tag old")
    duck.sql("s.edited", "select 1 as n", descriptoin="x")
    said = duck.ursid("validate --strict --modified", 1)
    assert "s.edited" in said and "s.old" not in said


def test_continuing_keeps_the_assets_that_the_run_began_with(shop):
    shop.sql("raw.b", "select n from later")
    shop.fails("--modified")
    shop.sql("mart.new", "select 1 as n")
    commit(shop.root)
    git(shop.root, "branch", "-f", "main")
    shop.warehouse.sql("create table later as select 1 as n")
    shop.run("--continue --modified")
    assert shop.warehouse.has("raw.b")
    assert not shop.warehouse.tables("mart")


def test_a_server_runs_the_assets_that_were_modified_when_the_run_was_handed_over(pg):
    branch_off(fill(pg).root)
    pg.sql("raw.b", "select 11 as n")
    pg.run("--modified --detach")
    pg.sql("mart.new", "select 1 as n")
    with served(pg) as server:
        server.reaches(server.get("/runs")[0]["id"], "succeeded")
    assert pg.warehouse.has("raw.b")
    assert not pg.warehouse.tables("mart")


def test_the_work_tree_and_the_repository_are_left_as_they_were(shop):
    git(shop.root, "config", "core.splitIndex", "true")
    shop.sql("raw.b", "select 11 as n")
    (shop.root / "helper.py").touch()

    def state():
        return {file: (file.stat().st_ctime_ns, file.read_bytes()) for file in shop.root.rglob("*") if file.is_file()}

    before = state()
    shop.ursid("validate --modified")
    assert state() == before


def test_a_pipeline_in_a_subfolder_may_have_been_absent_broken_or_elsewhere(tmp_path, duck):
    repository = tmp_path / "repository"
    inner = Project(repository / "data/shop", duck.warehouse)
    inner.sql("s.a", "select 1 as n")
    inner.yaml("s.b", "seed", parameters={"path": "../../b.csv"})
    inner.write("../b.csv", "n\n1\n")
    git(repository, "init", "-qb", "master")
    git(repository, "commit", "-qm", "empty", "--allow-empty")
    assert modified(inner) == ["s.a", "s.b"]
    inner.write("pipeline.yml", "name: [")
    commit(repository)
    inner.pipeline()
    assert modified(inner) == ["s.a", "s.b"]
    commit(repository)
    inner.root = inner.root.rename(repository / "data/store")
    assert modified(inner) == []
    inner.write("../b.csv", "n\n2\n")
    assert modified(inner) == ["s.b"]


def test_files_that_git_ignores_converts_links_or_leaves_out_of_archives_are_compared_rightly(duck):
    duck.write(".gitattributes", "assets export-ignore\n*.csv text eol=crlf\n")
    duck.write(".gitignore", "*ignored.csv\n")
    duck.seed("s.ignored", "n\n1\n")
    duck.seed("s.converted", "n\n1\n")
    duck.yaml("s.outside", "seed", parameters={"path": "../../outside.csv"})
    duck.write("../outside.csv", "n\n1\n")
    duck.yaml("s.linked", "seed", parameters={"path": "link.csv"})
    duck.write("data/real.csv", "n\n1\n")
    (duck.root / "assets/link.csv").symlink_to("../data/real.csv")
    branch_off(duck.root)
    (duck.root / "assets/s.converted.csv").touch()
    assert modified(duck) == []
    duck.write("data/real.csv", "n\n2\n")
    assert modified(duck) == ["s.linked"]


def test_a_clone_compares_with_the_main_branch_of_its_origin_or_says_what_to_fetch(shop, tmp_path):
    shop.sql("raw.b", "select 11 as n")
    commit(shop.root)
    origin = shop.root

    def clone(name, *flags):
        git(tmp_path, "clone", "-q", *flags, origin.as_uri(), name)
        shop.root = tmp_path / name

    clone("whole")
    assert modified(shop) == ["raw.b"]
    clone("shallow", "--depth=1", "--no-single-branch")
    assert "fetch-depth: 0" in shop.fails("--modified")
    assert modified(shop, "--since origin/main") == ["raw.b"]
    clone("single", "--depth=1")
    assert "fetch-depth: 0" in shop.fails("--modified")


@pytest.mark.parametrize("ref", ["nowhere", "--output=made", "$(touch made)", "", "HEAD:assets", "main..work", "^main"])
def test_a_ref_that_is_no_commit_is_refused(shop, ref):
    assert "there is no commit" in shop.ursid(f"run --modified '--since={ref}'", 2)
    assert not (shop.root / "made").exists()


def test_it_needs_a_repository_and_since_needs_it(duck):
    duck.sql("s.a", "select 1 as n")
    assert "not a git repository" in duck.ursid("validate --modified", 2)
    assert "Give --modified too" in duck.ursid("run --since main", 2)
    branch_off(duck.root, "trunk")
    assert "Give --since REF" in duck.fails("--modified")


def test_downstream_leads_from_a_modified_asset_into_another_pipeline(tmp_path, duck):
    first, second = (Project(tmp_path / "both" / name, duck.warehouse) for name in ("first", "second"))
    first.pipeline(name="first")
    first.sql("s.a", "select 1 as n", uri="made://a")
    second.sql("s.b", "select n from s.a", depends=[{"uri": "made://a"}])
    second.sql("s.c", "select 1 as n")
    branch_off(tmp_path / "both")
    first.sql("s.a", "select 2 as n", table(), uri="made://a")
    for path in (".", ".."):
        first.run(f"{path} --modified --downstream")
        assert duck.warehouse.column("select n from s.b") == [2]
        assert not duck.warehouse.has("s.c")
        duck.warehouse.sql("drop table s.b")


def test_validate_takes_every_asset_in_which_the_change_can_have_made_a_mistake(shop):
    def problems():
        found = json.loads(shop.ursid("validate --modified -o json", None))
        git(shop.root, "checkout", "-q", ".")
        return found["assets"], {each["file"] for each in found["problems"]}

    shop.sql("mart.old", "select {{ long_broken }}")
    shop.sql("mart.checked", "select 1 as n", custom_checks=[{"name": "c", "query": "select {{ zero() }}"}])
    shop.write("macros/zero.sql", "{% macro zero() %}0{% endmacro %}")
    commit(shop.root)
    git(shop.root, "branch", "-f", "main")
    assert problems() == (0, set())
    shop.sql("raw.b", "select 10 as n", columns=[{"name": "n", "checks": ["not_nul"]}])
    assert problems() == (1, {"assets/raw.b.sql"})
    shop.write("macros/zero.sql", "")
    assert problems() == (1, {"assets/mart.checked.sql"})
    (shop.root / "assets/raw.b.sql").unlink()
    assert problems() == (1, {"assets/mart.total.sql"})
    shop.write("macros/zero.sql", "{% macro zero() %}0{% endmacro %}{% if %}")
    assert "macros/zero.sql" in problems()[1]
