"""The editor's server, asked as a page or a stranger would ask it."""

import re
import signal
import socket
import sys

import yaml

from support import secret_stores
from support.certificates import Authority
from support.editors import Editor, editing
from support.projects import API_KEY, config_text
from support.servers import eventually, is_running
from ursid_editor.web.app import SUBJECTS


def with_production(project):
    config = yaml.safe_load(config_text(project.warehouse))
    config["environments"]["production"] = config["environments"]["default"]
    project.write(".bruin.yml", yaml.safe_dump(config))


def result_of(editor, file, id, *states):
    def reached():
        return next((each for each in editor.get("/jobs", file=file)["results"] if each["id"] == id), {})

    eventually(lambda: reached()["state"] in (*states, "succeeded", "failed", "cancelled"))
    found = reached()
    assert found["state"] in states, found
    return found


def typed(editor, file, more, writer="a"):
    buffer = editor.get("/buffer", file=file)
    return editor.post("/buffer", **buffer | {"text": buffer["text"] + more, "writer": writer})


def test_it_lets_in_only_its_own_page_and_gives_no_secret(duck, tmp_path):
    duck.sql("s.t", "select 1 as id", connection=duck.warehouse.name)
    duck.write("settings.txt", "PLAIN=1\n")
    (tmp_path / "outside.sql").write_text("select 2")
    (duck.root / "assets/linked.txt").symlink_to(duck.root / ".bruin.yml")
    (duck.root / "assets/out.txt").symlink_to(tmp_path / "outside.sql")
    duck.write("other/pipeline.yml", "name: other\n")
    keyed = {"google_cloud_platform": [{"name": "g", "project_id": "p", "service_account_file": "robot.txt"}]}
    duck.write("conf/mine.txt", config_text(duck.warehouse))
    duck.write(".bruin.yml", config_text(duck.warehouse, more=keyed))
    duck.write("robot.txt", API_KEY)
    # It stands in for a browser, and notes the address that it was given.
    opener = tmp_path / "opener"
    opener.write_text(f'#!/bin/sh\necho "$1" > {tmp_path}/part && mv {tmp_path}/part {tmp_path}/opened\n')
    opener.chmod(0o755)
    with duck.started(
        "edit --port 0 --env-file settings.txt --config-file conf/mine.txt", BROWSER=str(opener)
    ) as command:
        editor = Editor(command)
        own = {"Authorization": f"Bearer {editor.token}"}
        assert editor.url.startswith("http://127.0.0.1:")
        for path in ("/", "/?token=wrong", "/static/main.js", "/api/project", f"/api/project?token={editor.token}"):
            editor.ask("GET", path, 401, {})
        foreign = ({"Host": "rebound.example"}, {"Origin": "http://a.example"}, {"Sec-Fetch-Site": "same-site"})

        eventually((tmp_path / "opened").exists)
        visit = (tmp_path / "opened").read_text().strip().removeprefix(editor.url)
        assert editor.token not in visit
        page = editor.ask("GET", visit, 200, {})
        editor.ask("GET", visit, 401, {})
        policy = page.headers["Content-Security-Policy"]
        assert "default-src 'self'" in policy and "unsafe" not in policy
        editor.ask("GET", "/static/main.js", 200, {}, cookies=page.cookies)
        for route in (route for module in SUBJECTS for route in module.router.routes):
            (method,), path = route.methods, "/api" + re.sub(r"{\w+}", "1", route.path)
            editor.ask(method, f"{path}?token={editor.token}", 401, {}, cookies=page.cookies)
            for header in foreign:
                editor.ask(method, path, 403, own | header)

        assert editor.get("/project")["files"] == ["assets/s.t.sql", "other/pipeline.yml", "pipeline.yml"]
        hidden = (".bruin.yml", "settings.txt", "assets/linked.txt", "assets/out.txt", "../outside.sql")
        unmade = ("other/.bruin.yml", ".env", ".git/config", ".ursid/drafts/new.json")
        start = {"line": 1, "column": 1, "end_line": 1, "end_column": 1}
        for file in (*hidden, *unmade, "conf/mine.txt", "robot.txt", str(tmp_path / "outside.sql")):
            editor.get("/buffer", 403, file=file)
            editor.post("/buffer", 403, file=file, text="x", base="y", revision="", writer="a")
            editor.post("/buffer/save", 403, file=file)
            editor.ask("POST", "/api/buffer/edits", 403, json=[{"file": file, "range": start, "text": "x"}])
            editor.post("/fix", 403, file=file, line=1, title="")
            editor.post("/properties", 403, file=file, changes=[])
            editor.post("/graph/undo", 403, file=file, text="x", revision="")
            assert editor.get("/properties", file=file) is editor.get("/runnable", file=file) is None
            assert editor.get("/problems", file=file) == {}
            editor.post("/hover", 403, file=file, line=1, column=1)
            editor.post("/jobs", 403, file=file, action="inspect")

        lines = editor.get("/buffer", file="assets/s.t.sql")["text"].split("\n")
        at = {"file": "assets/s.t.sql", "line": lines.index(f"connection: {duck.warehouse.name}") + 1, "column": 14}
        assert not [each for each in editor.post("/places/definitions", **at) if each["excerpt"]]
        duck.write("conf/mine.txt", f"environments:\n  default: [{API_KEY}: : {{\n")
        eventually(lambda: "mine.txt" in str(editor.get("/problems")))
        assert API_KEY not in f"{editor.get('/problems')} {editor.get('/project')} {command.output}"


def test_actions_run_in_turn_ask_before_production_and_end_with_the_editor(duck, gate):
    with_production(duck)
    duck.pipeline(variables={"word": {"type": "string", "default": "plain"}})
    query = f"select '{{{{ var.word }}}}' as word, 9007199254740993 as big, '{API_KEY}' as key"
    duck.sql("s.t", query)
    duck.python("s.slow", f"def materialize():\n    {gate.code}", connection=duck.warehouse.name)
    sql, python, word = "assets/s.t.sql", "assets/s_slow.py", "--force; $(touch made)"

    with editing(duck, "--environment production") as editor:
        duck.write("typer.py", "raise SystemExit('This is not the library.')")
        for action, file in (("materialize", sql), ("inspect", python)):
            assert "looks like production" in str(editor.post("/jobs", 409, action=action, file=file))
        shown = editor.get("/project")["choices"]
        for wrong in ({"environment": "nowhere"}, {"start_date": "soon"}, {"variables": ["word=\0"]}):
            editor.post("/choices", 422, **wrong)
        editor.post("/choices", environment="production", variables=[f"word={word}"])
        assert "just changed" in str(editor.post("/jobs", 409, action="inspect", file=sql, choices=shown))

        first = editor.post("/jobs", action="inspect", file=python, confirmed="production")
        second = editor.post("/jobs", action="inspect", file=sql)
        gate.await_arrival()
        result_of(editor, sql, second, "queued")
        editor.post(f"/jobs/{first}/cancel")
        result_of(editor, python, first, "cancelled")
        eventually(lambda: not is_running(gate.arrivals[-1]))
        assert result_of(editor, sql, second, "succeeded")["data"]["rows"] == [[word, "9007199254740993", "***"]]

        typed(editor, sql, ", 1")
        assert "unsaved" in str(editor.post("/jobs", 409, action="inspect", file=sql))

        editor.post("/jobs", action="materialize", file=python, confirmed="production")
        gate.await_arrival(2)
        editor.command.process.send_signal(signal.SIGINT)
        editor.command.ends(0)
        eventually(lambda: not is_running(gate.arrivals[-1]))


def test_inspect_makes_no_database_masks_a_backends_secrets_and_dies_with_the_editor(duck, gate, tmp_path):
    (duck.root / ".bruin.yml").unlink()
    duck.sql("s.t", f"select '{API_KEY}' as key")
    duck.script("s.slow", gate.code, secrets=[{"key": "api-key"}])
    with secret_stores.Front(Authority(tmp_path)) as front:
        (store := secret_stores.Doppler(front)).keep(duck.warehouse.name, "duckdb", path="new/made.duckdb")
        store.keep("api-key", "generic", value=API_KEY)
        front.statuses += [503] * 100
        with editing(duck, **store.variables) as editor:
            # Rows that could not be masked are never asked for.
            id = editor.post("/jobs", action="inspect", file="assets/s.t.sql")
            assert not result_of(editor, "assets/s.t.sql", id, "failed")["started_at"]
            front.statuses.clear()

            id = editor.post("/jobs", action="inspect", file="assets/s.t.sql")
            assert result_of(editor, "assets/s.t.sql", id, "succeeded")["data"]["rows"] == [["***"]]
            assert not (duck.root / "new").exists()

            editor.post("/jobs", action="materialize", file="assets/s_slow.py")
            gate.await_arrival()
            editor.command.process.kill()
            eventually(lambda: not is_running(gate.arrivals[-1]))


def test_unsaved_text_is_private_and_outlives_its_file_and_its_editor(duck):
    duck.sql("s.up", "select 1 as id")
    path, file = duck.sql("s.t", "select 1 as id"), "assets/s.t.sql"
    saved = path.read_bytes()

    def undeclared(editor):
        return [each for node in editor.get("/graph", pipeline="pipeline.yml")["nodes"] for each in node["undeclared"]]

    with editing(duck) as first, editing(duck) as second:
        text = typed(first, file, " from s.up")["text"]
        second.post("/buffer", 409, file=file, text="mine", base=saved.decode(), revision="", writer="b")
        assert second.get("/project")["unsaved"] == [file] and undeclared(second) == ["assets/s.up.sql"]
        assert typed(first, "new.txt", "half \ud83d")["text"] == "half \ufffd"
        first.post("/buffer/save", file="new.txt")
        first.command.process.kill()

        path.write_bytes(b"caf\xe9")
        assert second.get("/project")["unsaved"] == [file]
        assert typed(second, file, " as u", writer="b")["text"] == f"{text} as u"
        assert "not UTF-8" in str(second.post("/buffer/save", 422, file=file))
        path.unlink()
        second.post("/properties", 404, file="assets/gone.asset.yml", changes=[{"do": "set", "path": ["owner"]}])
        second.post("/buffer/save", 409, file=file)
        path.write_bytes(saved.replace(b"\n", b"\r\n"))
        second.post("/buffer/save", file=file)
        assert path.read_bytes() == f"{text} as u".replace("\n", "\r\n").encode()

        # The fix is for the text that is there now.
        (problem,) = second.get("/problems", file=file)[file]
        path.write_text(f"{text} as u".replace("name: s.t\n", "name: s.t\ntags:\n  - a\n  - b\n  - c\n"))
        second.post("/fix", file=file, line=problem["line"], title=problem["fix"]["title"])
        assert second.get("/problems") == {} and not undeclared(second)
        assert [(duck.root / ".ursid" / each).stat().st_mode & 0o077 for each in ("drafts", "undo")] == [0, 0]


def test_it_says_why_it_cannot_start(duck, monkeypatch):
    assert "does not exist" in duck.ursid("edit nowhere", 2)
    assert "no environment `nope`" in duck.ursid("edit -e nope", 1)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "Give another --port" in duck.ursid(f"edit --port {taken.getsockname()[1]}", 1)
    monkeypatch.setitem(sys.modules, "watchfiles", None)
    assert "ursid[editor]" in duck.ursid("edit", 1)
