import json
import re
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from functools import partial
from unittest.mock import MagicMock

import psycopg2
import requests
from fastapi.routing import APIRoute, iter_route_contexts

from support.projects import table
from support.servers import Postgres, free_port
from support.serving import TOKEN, served
from support.tokens import asking_with, bearing, new_token
from ursid_coordinator.store.database import Database
from ursid_coordinator.web.app import web_app
from ursid_coordinator.web.hosting import answering
from ursid_coordinator.web.permissions import ROLES

RANKS = ["viewer", "operator", "admin"]
OPEN = {"/healthz", "/auth/sign-out", "/auth/oidc/begin", "/auth/oidc/finish"}
DAY = "select date '{{ start_date }}' as day"


def routes():
    found = list(iter_route_contexts(web_app(MagicMock(), TOKEN, "", None).routes))
    # These two have no role of their own, so any token will do.
    others = [each.path for each in found if not isinstance(each.original_route, APIRoute)]
    assert others == ["/api/openapi.json", "/static"]
    return [(each.name, method, each.path) for each in found if each.path not in others for method in each.methods]


def role_of(method, path):
    if path.startswith("/api/tokens"):
        return "admin"
    return "viewer" if method == "GET" or path == "/auth/sign-in" else "operator"


def days(first, last=None):
    return {"start_date": f"2024-01-{first:02}", "end_date": f"2024-01-{last or first:02}"}


def test_every_route_states_its_role_and_refuses_the_others(duck):
    assert sorted(name for name, _, _ in routes()) == sorted(ROLES), "List each route in web/permissions.py."
    tokens = {role: new_token(duck, role, role) for role in RANKS}
    with served(duck, "--no-schedules") as server:
        cookies = server.ask("GET", f"/?token={tokens['admin']}", headers={}).cookies
        for _, method, path in (each for each in routes() if each[2] not in OPEN):
            address, needed = re.sub("{.*?}", "none", path), role_of(method, path)
            for headers in ({}, bearing(f"{tokens['admin']}0"), bearing(*cookies.values())):
                if path == "/":
                    server.ask(method, path, 401, headers)
                else:
                    server.ask(method, f"{address}?token={TOKEN}", 401, headers, cookies=cookies)
            for role, token in tokens.items():
                reply = requests.request(method, server.url + address, headers=bearing(token), timeout=60)
                if RANKS.index(role) < RANKS.index(needed):
                    assert (reply.status_code, f"needs the role {needed}" in reply.text) == (403, True), (path, role)
                else:
                    assert reply.status_code in (200, 204, 404, 422), (path, role, reply.text)
        assert server.get("/openapi.json")["paths"]["/api/runs"]["post"]["x-role"] == "operator"


def test_a_route_that_states_no_role_is_for_admins_alone(duck):
    operator, backend, port = new_token(duck, "ops", "operator"), MagicMock(), free_port()
    with closing(Database("", duck.root)) as backend.store.database, socket.create_server(("127.0.0.1", port)) as own:
        (app := web_app(backend, TOKEN, "", None)).get("/api/new")(lambda: "answered")
        with answering(app, own):
            ask = partial(requests.get, f"http://127.0.0.1:{port}/api/new", timeout=60)
            assert [ask(headers=bearing(each)).status_code for each in (operator, TOKEN)] == [403, 200]


def test_a_token_is_shown_once_and_ends_with_its_streams_when_revoked_or_when_the_store_is_away(duck, gate):
    def follow(token):
        reply = server.ask("GET", f"/api/runs/{id}/logs/stream", headers=bearing(token), stream=True)
        lines = reply.iter_lines(1)
        assert b"early" in next(lines)
        return lines

    duck.script("held", f"print('early')\n{gate.code}")
    with Postgres() as store:
        duck.variables["URSID_STATE"] = store.url("postgres")
        *_, first = said = duck.ursid("token create ci --role operator").splitlines()
        assert said[0].startswith("No server of this run store")
        assert "already" in duck.ursid("token create ci --role admin", 1)
        assert "no name" in duck.ursid("token create 'a b' --role admin", 1)
        with served(duck, "--no-schedules") as server:
            second = server.post("/tokens", 201, name="board", role="viewer")["token"]
            server.post("/tokens", 409, name="ci", role="viewer")
            server.post("/tokens", 422, name="URSID_TOKEN", role="viewer")
            listed = server.get("/tokens")
            assert [(each["name"], each["role"]) for each in listed] == [("board", "viewer"), ("ci", "operator")]
            assert json.loads(duck.ursid("token list -o json")) == listed
            with closing(psycopg2.connect(store.url("postgres"))) as db, db.cursor() as cursor:
                cursor.execute("SELECT * FROM ursid_tokens")
                kept = f"{cursor.fetchall()} {listed} {duck.ursid('token list')} {server.command.output}"
            assert not any(each[-32:] in kept for each in (first, second))

            id = asking_with(first, server).start()
            assert server.get(f"/runs/{id}")["started_by"] == "ci"
            cookies = server.ask("GET", f"/?token={first}", headers={}).cookies
            server.ask("GET", "/static/main.js", 200, {}, cookies=cookies)
            revoked, cut_off = follow(first), follow(second)
            duck.ursid("token revoke ci")
            assert "revoked" in server.ask("GET", "/api/me", 401, bearing(first)).text
            server.ask("GET", "/static/main.js", 401, {}, cookies=cookies)
            assert b"no longer holds" in b"".join(revoked)
            assert "no token" in duck.ursid("token revoke ci", 1)

            store.stop()
            with suppress(requests.exceptions.ChunkedEncodingError):
                list(cut_off)
            refused = server.ask("GET", "/api/me", 503, bearing(second)).text
            assert "cannot be checked" in refused and str(store.port) not in refused
            assert server.get("/me") == {"name": "URSID_TOKEN", "role": "admin"}
            store.start()
            assert asking_with(second, server).get("/me")["role"] == "viewer"
            server.ask("DELETE", "/api/tokens/board", 204)
            server.ask("GET", "/metrics", 401, bearing(second))
            gate.open()


def test_an_operator_builds_what_is_needed_and_nothing_that_is_built(pg):
    def runs(who, status="succeeded", **flags):
        return server.reaches(who.start(**flags), status)["id"]

    def is_refused(cause, **flags):
        (problem,) = operator.post("/runs", 403, pipeline="sample", **flags)["problems"]
        assert cause in problem["cause"] and "needs an admin" in problem["cause"], problem
        assert "`needed: true`" in problem["remedy"]
        return problem["remedy"]

    def needs_admin(**flags):
        return operator.post("/runs/plan", pipeline="sample", **flags)["needs_admin"]

    def report(divisor):
        by_day = table("delete+insert", incremental_key="day")
        query = f"{DAY}, '{{{{ var.word }}}}'::text as word, 1 / {divisor} as n"
        pg.sql("s.report", query, by_day, depends=["s.log", "s.names"])

    pg.pipeline(variables={"word": {"type": "string", "default": "old"}})
    pg.sql("s.names", "select 1 as n")
    pg.sql("s.log", DAY, table("append"))
    pg.sql("s.latest", DAY)
    report(1)
    token = new_token(pg, "ops", "operator")
    with served(pg, "--no-schedules") as server:
        operator = asking_with(token, server)
        runs(operator, **days(2))
        assert needs_admin(**days(3)) == ""
        runs(operator, **days(3))
        assert "`s.log` has 2024-01-03 already" in needs_admin(**days(3))
        is_refused("`s.log` has 2024-01-03 already", **days(3))
        is_refused("`s.report` has 2024-01-03 already", **days(3, 4), kind="backfill", selector="s.report")
        is_refused("`s.names` is built already", **days(3), selector="s.names")
        is_refused("`s.latest` holds 2024-01-03", **days(1))
        is_refused("again", **days(9), again=True)
        is_refused("full refresh", **days(9), full_refresh=True)
        assert "`variables`" in is_refused("s.report", **days(3), needed=True, variables={"word": "new"})
        assert "backfill" in is_refused("s.report", **days(2, 9), needed=True, selector="s.report")
        for body in ({"needed": False}, {"again": True}):
            assert "needs an admin" in str(operator.post("/builds", 403, **days(3), **body))
        (plan,) = operator.post("/builds/plan", **days(3), needed=False, assets=["sample:s.report"])
        assert "needs an admin" in plan["needs_admin"]
        assert len(server.get("/runs")) == 2

        report(0)
        failed = runs(operator, "failed", **days(4))
        refresh = runs(server, "failed", **days(4), selector="s.report", full_refresh=True)
        assert "full refresh" in str(operator.post(f"/runs/{refresh}/continue", 403))
        report(2)
        is_refused("`s.log` has 2024-01-04 already", **days(4))
        operator.post(f"/runs/{failed}/continue")
        server.reaches(failed, "succeeded")
        runs(operator, **days(2, 3), kind="backfill", selector="s.report")
        (build,) = operator.post("/builds", 201, **days(1, 4))
        server.reaches(build["id"], "succeeded")
        assert pg.warehouse.sql("select count(*), count(distinct day) from s.log") == [(4, 4)]

        def send(token, key, status, **flags):
            headers = bearing(token) | {"Idempotency-Key": key}
            return server.ask("POST", "/api/runs", status, headers, json={"pipeline": "sample", **flags})

        own = send(token, "own", 201, **days(5)).json()["id"]
        server.reaches(own, "succeeded")
        assert send(token, "own", 201, **days(5)).json()["id"] == own
        theirs = send(TOKEN, "theirs", 201, **days(5), again=True).json()["id"]
        assert theirs not in send(token, "theirs", 403, **days(5), again=True).text
        server.reaches(theirs, "succeeded")

        def twin(_):
            body = {"pipeline": "sample", **days(6)}
            return requests.post(f"{server.url}/api/runs", json=body, headers=bearing(token), timeout=60).status_code

        with ThreadPoolExecutor() as pool:
            assert sorted(pool.map(twin, range(3))) == [201, 403, 403]


def test_an_operator_cannot_finish_an_admins_rebuild_or_overwrite_later_rows(pg):
    columns = [
        {"name": "id", "type": "integer", "primary_key": True},
        {"name": "day", "type": "date", "update_on_merge": True},
    ]
    pg.sql("s.orders", f"{DAY}, 1 as id", table("merge"), columns=columns)
    pg.run("--start-date 2024-01-02 --end-date 2024-01-02")
    pg.run("--detach --start-date 2024-01-02 --end-date 2024-01-02")
    pg.ursid(f"cancel {(rebuild := json.loads(pg.ursid('runs -o json'))[0]['id'])}")
    with served(pg, "--no-schedules") as server:
        operator = asking_with(new_token(pg, "ops", "operator"), server)
        server.reaches(rebuild, "cancelled")
        assert "has 2024-01-02 already" in str(operator.post(f"/runs/{rebuild}/continue", 403))
        assert "may overwrite" in str(operator.post("/runs", 403, pipeline="sample", **days(1)))
        server.reaches(operator.start(**days(1), needed=True), "succeeded")
    assert [each.day for each in pg.warehouse.column("select day from s.orders")] == [2]
