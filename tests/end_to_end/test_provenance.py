"""A run says what it was."""

import json
import sqlite3
import subprocess
import time
from contextlib import closing

from support import warehouses
from support.projects import API_KEY, Project, table
from ursid_coordinator.store.database import Database
from ursid_coordinator.store.deltas import delta_from, restored
from ursid_coordinator.store.runs import RunStore

DAYS = "--start-date 2024-01-01 --end-date 2024-01-30"


def commit(project):
    def git(*arguments):
        command = ["git", "-c", "user.name=A", "-c", "user.email=a@example.com", *arguments]
        return subprocess.check_output(command, cwd=project.root, text=True).strip()

    git("init", "-q")
    git("add", "assets", "pipeline.yml", ".bruin.yml")
    git("commit", "-qm", "Change")
    return git("rev-parse", "HEAD")


def status(project, flags=""):
    return json.loads(project.ursid(f"status -o json {flags}"))


def stored(project, query):
    with closing(sqlite3.connect(project.root / ".ursid/runs.sqlite")) as db:
        return db.execute(query).fetchone()[0]


def test_each_epoch_has_its_commit_and_says_whether_the_tree_was_dirty(duck):
    duck.sql("s.t", "select oops")
    first = commit(duck)
    duck.fails()
    duck.sql("s.t", "select oops_again")
    duck.fails("--continue")
    duck.sql("s.t", "select 1 as n")
    second = commit(duck)
    duck.run("--continue")
    epochs = [(each["commit_hash"], each["is_dirty"]) for each in status(duck)["epochs"]]
    assert epochs == [(first, False), (first, True), (second, False)]
    assert f"Commit in epoch 2: {first[:12]}, with uncommitted changes" in duck.ursid("status")
    assert "oops" not in duck.ursid("status --sql") and "oops_again" in duck.ursid("status --sql --all")


def test_what_runs_write_leaves_the_tree_clean_and_a_new_file_does_not(tmp_path):
    (folder := tmp_path / "project/data [1]").mkdir(parents=True)
    project = Project(tmp_path / "project", warehouses.DuckDB(folder), {"URSID_STORAGE": "staged"})
    project.write("assets/helper.py", "N = 1")
    project.python("s.t", "from assets.helper import N\ndef materialize():\n    return [{'n': N}]")
    commit(project)
    project.run()
    project.run()
    assert status(project)["epochs"][0]["is_dirty"] is False
    project.write("data [1]/new.csv", "n")
    project.run()
    assert status(project)["epochs"][0]["is_dirty"] is True


def test_variables_and_a_full_refresh_are_shown_with_secrets_masked(duck):
    duck.pipeline(variables={"key": {"type": "string", "default": ""}, "n": {"type": "integer", "default": 3}})
    duck.sql("s.t", "select '{{ var.key }}' as said")
    duck.run(f"""--full-refresh --var '{json.dumps({"key": API_KEY})}'""")
    shown = duck.ursid("status")
    assert 'Variables: key="***", n=3' in shown and "full refresh" in shown and "Commit" not in shown
    assert status(duck)["full_refresh"] is True


def test_long_sql_is_cut_with_a_note_and_keeps_the_statement_that_failed(duck):
    hooks = [{"query": f"select '{'x' * 3000}', {n}"} for n in range(120)]
    duck.sql("s.many", "select oops", hooks={"pre": hooks})
    duck.sql("s.long", f"select '{'y' * 500_000}' as first, 1 as last")
    duck.fails()
    many, long = (duck.ursid(f"status --sql --asset s.{name}") for name in ("many", "long"))
    assert "more left out of this record" in many and many.strip().endswith("select oops;")
    assert "characters left out of this record" in long and "1 as last" in long and len(long) < 210_000


def test_a_backfill_keeps_each_windows_sql_as_a_small_difference_until_the_logs_expire(duck):
    columns = ", ".join(f"{n * 7919} as column_{n}" for n in range(100))
    duck.sql("s.t", f"select date '{{{{ start_date }}}}' as day, {columns}", table("append"))
    duck.ursid(f"backfill {DAYS}")
    shown = duck.ursid("status --sql --window 2024-01-17")
    assert f"select date '2024-01-17' as day, {columns}" in shown and "2024-01-16" not in shown
    assert stored(duck, "select count(*) from ursid_attempts where length(sql) > 100") == 1
    assert stored(duck, "select count(*) from ursid_sql_samples") <= 2
    assert "has no window at 2025-01-01" in duck.ursid("status --window 2025-01-01", 1)
    assert "Did you mean `s.t`" in duck.ursid("status --sql --asset s.tt", 1)

    with closing(Database("", duck.root)) as database:
        RunStore(database).delete_logs(time.time() + 1)
    assert "No SQL is on record" in duck.ursid("status --sql")
    assert stored(duck, "select count(sql) + (select count(*) from ursid_sql_samples) from ursid_attempts") == 0


def test_a_difference_stays_small_beyond_what_deflate_can_look_back_on():
    sample = " ".join(str(n * n) for n in range(15_000)).encode()
    for text in (b"2024" + sample + b"end", sample[:16_384], sample.replace(b"1234", b"")):
        assert restored(sample, delta := delta_from(sample, text)) == text and len(delta) < len(sample) / 50
    assert restored(b"short", delta_from(b"short", sample)) == sample
