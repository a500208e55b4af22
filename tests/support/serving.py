"""A real `ursid serve`, and its API."""

import re
from contextlib import contextmanager

import requests

from support.servers import eventually

TOKEN = "token-canary-8Rk2-Zq71"


class Served:
    def __init__(self, command):
        command.await_text("http://")
        self.command, self.url = command, re.search(r"http://[\d.:]+", command.output)[0]

    def ask(self, method, path, status=200, headers=None, **options):
        headers = {"Authorization": f"Bearer {TOKEN}"} if headers is None else headers
        reply = requests.request(method, self.url + path, headers=headers, timeout=60, **options)
        assert reply.status_code == status, f"{reply.status_code} {reply.text}\n{self.command.output}"
        return reply

    def get(self, path, status=200, /, **query):
        return self.ask("GET", f"/api{path}", status, params=query).json()

    def post(self, path, status=200, /, **body):
        return self.ask("POST", f"/api{path}", status, json=body).json()

    def start(self, pipeline="sample", **flags):
        """Returns the run's id."""
        return self.post("/runs", 201, pipeline=pipeline, **flags)["id"]

    def reaches(self, id, status):
        """Waits for the run to have that status, or else to end, and returns it."""
        eventually(lambda: self.get(f"/runs/{id}")["status"] in (status, "succeeded", "failed", "cancelled"))
        run = self.get(f"/runs/{id}")
        assert run["status"] == status, (run, self.get(f"/runs/{id}/logs"), self.command.output)
        return run


@contextmanager
def served(project, arguments="", **variables):
    with project.started(f"serve --port 0 {arguments}", **{"URSID_TOKEN": TOKEN, **variables}) as command:
        yield Served(command)
