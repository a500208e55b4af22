"""`ursid up`, and Flower as it starts it."""

import os
import re
import signal
import subprocess
from contextlib import contextmanager

import requests

from support.servers import eventually, is_running, listens, require
from support.serving import TOKEN, Served


def children(pid):
    listed = subprocess.run(
        [require("ps", "procps"), "-o", "pid=,args=", "--ppid", str(pid)], capture_output=True, text=True
    )
    return {int(line.split()[0]): line for line in listed.stdout.splitlines()}


@contextmanager
def up(project, tmp_path, arguments):
    require("redis-server", "redis-server")
    (temporary := tmp_path / "temporary").mkdir()
    variables = {"URSID_TOKEN": TOKEN, "TMPDIR": str(temporary), "URSID_LEASE_SECONDS": "3"}
    with project.started(f"up --port 0 --flower-port 0 {arguments}", **variables) as command:
        command.await_text("Ctrl-C stops it all", 120)
        yield Served(command), temporary


def test_up_runs_what_it_is_sent_as_it_says_and_ctrl_c_leaves_nothing(duck, tmp_path):
    duck.rows("s.t", [{"n": 1}], instance="gpu")
    with up(duck, tmp_path, "") as (server, temporary):
        output, started = server.command.output, children(server.command.process.pid)
        assert (len(started), len(server.get("/cluster")["workers"])) == (4, 2)
        assert "with the server" in duck.ursid(re.search(r"  ursid (run.*--detach)", output)[1])
        server.reaches(server.get("/runs")[0]["id"], "succeeded")
        duck.variables |= dict(each.split("=") for each in re.search(r"export (.*)", output)[1].split())
        assert "on the cluster" in duck.run()
        password = re.search(r"redis://:(\w+)@", output)[1]
        assert password not in str(started) + str(server.get("/cluster"))
        server.command.process.send_signal(signal.SIGINT)
        server.command.ends()
    assert not any(map(is_running, started)) and not list(temporary.iterdir())
    assert not any(listens(int(port)) for port in re.findall(r"127\.0\.0\.1:(\d+)", output))


def test_flower_shows_tasks_with_their_real_outcomes_workers_and_queues(pg, tmp_path, gate):
    for name in ("one", "two", "three"):
        pg.script(name, gate.code)
    pg.sql("s.bad", "select oops")
    with up(pg, tmp_path, "--workers 1 --concurrency 1") as (server, _):
        url, user, password = re.search(r"Flower +(\S+) \(user (\w+), password (\S+)\)", server.command.output).groups()
        assert requests.get(f"{url}api/tasks", timeout=30).status_code == 401

        def flower(path):
            return requests.get(f"{url}api/{path}", auth=(user, password), timeout=30).json()

        def lengths():
            flower("workers?refresh=1")
            return {each["name"]: each["messages"] for each in flower("queues/length")["active_queues"]}

        def steps():
            """The server's own look at the ledger is a task too, of which Flower may have missed a part."""
            seen = {(each["args"], each["state"]) for each in flower("tasks").values()}
            return {each for each in seen if each[0] not in (None, f"sample {pg.warehouse.name}")}

        (worker,) = server.get("/cluster")["workers"]
        eventually(lambda: f"ursid@{worker['name']}" in flower("workers?status=1"))
        id = server.start(start_date="2024-05-06", end_date="2024-05-07")
        gate.await_arrival()
        eventually(lambda: lengths().get("ursid.default", 0) >= 2)
        eventually(lambda: {"RECEIVED", "STARTED"} & {state for _, state in steps()})
        # The script that is running is lost with its worker, which `up` then replaces.
        os.kill(int(worker["name"].rpartition("-")[2]), signal.SIGKILL)
        eventually(lambda: not is_running(gate.arrivals[0]))
        gate.open()
        server.reaches(id, "failed")
        states = {
            each["asset"]: {"succeeded": "SUCCESS", "failed": "FAILURE"}[each["state"]]
            for each in server.get(f"/runs/{id}/steps")
        }
        assert sorted(states.values()) == ["FAILURE", "FAILURE", "SUCCESS", "SUCCESS"]
        expected = {(f"sample {asset}", state) for asset, state in states.items()}
        # A task that is out of the queue and not yet claimed can be sent again, and then its copy is revoked.
        eventually(lambda: {each for each in steps() if each[1] != "REVOKED"} == expected)
        bad = next(
            each for each in flower("tasks").values() if (each["args"], each["state"]) == ("sample s.bad", "FAILURE")
        )
        assert (bad["name"], "2024-05-06" in bad["kwargs"], "oops" in bad["exception"]) == ("ursid.sql", True, True)
        started = children(server.command.process.pid)
        server.command.process.kill()
        eventually(lambda: not any(map(is_running, started)))


def test_up_says_how_to_get_redis(duck, tmp_path):
    duck.variables["PATH"] = str(tmp_path)
    assert "apt install redis-server" in duck.ursid("up --port 0", 1)
