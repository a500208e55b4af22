"""The editor's server, asked as a page or a stranger would ask it."""

import signal
import socket
import sys

import yaml

from support.editors import Editor, editing
from support.projects import API_KEY, config_text
from support.servers import eventually, is_running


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


def test_it_lets_in_only_its_own_page_and_gives_no_secret(duck, tmp_path):
    duck.sql("s.t", "select 1 as id", connection=duck.warehouse.name)
    duck.write("settings.txt", "PLAIN=1\n")
    (tmp_path / "outside.sql").write_text("select 2")
    (duck.root / "assets/linked.txt").symlink_to(duck.root / ".bruin.yml")
    (duck.root / "assets/out.txt").symlink_to(tmp_path / "outside.sql")
    # It stands in for a browser, and notes the address that it was given.
    opener = tmp_path / "opener"
    opener.write_text(f'#!/bin/sh\necho "$1" > {tmp_path}/part && mv {tmp_path}/part {tmp_path}/opened\n')
    opener.chmod(0o755)
    with duck.started("edit --port 0 --env-file settings.txt", BROWSER=str(opener)) as command:
        editor = Editor(command)
        own = {"Authorization": f"Bearer {editor.token}"}
        assert editor.url.startswith("http://127.0.0.1:")
        for path in ("/", "/?token=wrong", "/static/main.js", "/api/project", f"/api/project?token={editor.token}"):
            editor.ask("GET", path, 401, {})
        for header in ({"Host": "rebound.example"}, {"Origin": "http://a.example"}, {"Sec-Fetch-Site": "same-site"}):
            editor.ask("GET", "/api/project", 403, own | header)

        eventually((tmp_path / "opened").exists)
        visit = (tmp_path / "opened").read_text().strip().removeprefix(editor.url)
        assert editor.token not in visit
        page = editor.ask("GET", visit, 200, {})
        editor.ask("GET", visit, 401, {})
        policy = page.headers["Content-Security-Policy"]
        assert "default-src 'self'" in policy and "unsafe" not in policy
        editor.ask("GET", "/static/main.js", 200, {}, cookies=page.cookies)
        editor.ask("GET", "/api/project", 401, {}, cookies=page.cookies)

        assert editor.get("/project")["files"] == ["assets/s.t.sql", "pipeline.yml"]
        hidden = (".bruin.yml", "settings.txt", "assets/linked.txt", "assets/out.txt", "../outside.sql")
        for file in (*hidden, str(tmp_path / "outside.sql")):
            editor.get("/buffer", 403, file=file)
            editor.post("/buffer", 403, file=file, text="x", base=None, revision="", writer="a")
            editor.post("/hover", 403, file=file, line=1, column=1)
            editor.post("/jobs", 403, file=file, action="inspect")

        lines = editor.get("/buffer", file="assets/s.t.sql")["text"].split("\n")
        at = {"file": "assets/s.t.sql", "line": lines.index(f"connection: {duck.warehouse.name}") + 1, "column": 14}
        assert not [each for each in editor.post("/places/definitions", **at) if each["excerpt"]]
        duck.write(".bruin.yml", f"environments:\n  default: [{API_KEY}: : {{\n")
        eventually(lambda: ".bruin.yml" in str(editor.get("/problems")))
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
        for wrong in ({"environment": "nowhere"}, {"start_date": "soon"}):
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

        buffer = editor.get("/buffer", file=sql)
        editor.post("/buffer", **buffer | {"text": f"{buffer['text']}, 1", "writer": "a"})
        assert "unsaved" in str(editor.post("/jobs", 409, action="inspect", file=sql))

        editor.post("/jobs", action="materialize", file=python, confirmed="production")
        gate.await_arrival(2)
        editor.command.process.send_signal(signal.SIGINT)
        editor.command.ends(0)
        eventually(lambda: not is_running(gate.arrivals[-1]))


def test_it_says_why_it_cannot_start(duck, monkeypatch):
    assert "does not exist" in duck.ursid("edit nowhere", 2)
    assert "no environment `nope`" in duck.ursid("edit -e nope", 1)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "Give another --port" in duck.ursid(f"edit --port {taken.getsockname()[1]}", 1)
    monkeypatch.setitem(sys.modules, "watchfiles", None)
    assert "ursid[editor]" in duck.ursid("edit", 1)
