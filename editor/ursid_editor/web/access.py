"""Lets in only this machine's browser, and only with the token. The editor runs code and writes files.

As on the operations page, a cookie opens the page's own files, and the API takes the token in a header.
"""

import secrets

from fastapi import Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ursid.errors import Problem
from ursid_coordinator.web.access import POLICY, add_guarding_headers, is_cross_site, refusal
from ursid_coordinator.web.callers import bearer_of, is_same

_OWN_NAMES = ("127.0.0.1", "localhost")
_NO_TOKEN = Problem(
    "The token is missing, or is that of an earlier start.", "Open the address that `ursid edit` printed."
)
_LOCKED = """<!doctype html>
<html lang="en"><meta name="color-scheme" content="light dark"><title>Ursid</title>
<h1>This editor needs its token</h1>
<p>Open the address that <code>ursid edit</code> printed. It is new at each start. Your unsaved text is kept.</p>
"""


class Keys:
    """They are new at each start."""

    def __init__(self, port: int) -> None:
        self.port, self.token, self.cookie = port, secrets.token_urlsafe(24), secrets.token_urlsafe(24)
        self.cookie_name = f"ursid-editor-{port}"
        self._ticket: str | None = secrets.token_urlsafe(24)

    @property
    def address(self) -> str:
        return f"http://127.0.0.1:{self.port}/?token={self.token}"

    @property
    def address_for_one_visit(self) -> str:
        """For a browser's command line, which the machine's other users can read."""
        return f"http://127.0.0.1:{self.port}/?ticket={self._ticket}"

    def redeem(self, ticket: str) -> bool:
        if is_good := bool(self._ticket and is_same(ticket, self._ticket)):
            self._ticket = None
        return is_good


class Gate:
    def __init__(self, app: ASGIApp, keys: Keys) -> None:
        self._app, self._keys = app, keys

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                add_guarding_headers(message)
            await send(message)

        if scope["type"] == "http":
            await (self._admit(Request(scope)) or self._app)(scope, receive, send_guarded)

    def _admit(self, request: Request) -> Response | None:
        """Returns the answer for one that is not let in."""
        path, keys, query = request.scope["path"], self._keys, request.query_params
        # A site whose name is made to resolve to this machine counts as the same origin. Its name gives it away.
        if request.headers.get("host", "").partition(":")[0] not in _OWN_NAMES:
            return refusal(403, Problem("The editor answers only as 127.0.0.1 or localhost."))
        if "\0" in path + "".join(query.values()):
            return refusal(422, Problem("The address holds a NUL character."))
        # A terminal in a browser may link to the page itself, which holds nothing of the project.
        if path != "/" and is_cross_site(request):
            return refusal(403, Problem("Requests from other sites are refused."))
        if path == "/" and keys.redeem(query.get("ticket", "")):
            return RedirectResponse(f"/?token={keys.token}", 303)
        if is_same(bearer_of(request) or (query.get("token", "") if path == "/" else ""), keys.token):
            return None
        is_pages_own = (path == "/" and "token" not in query) or path.startswith(("/static/", "/shared/"))
        if is_pages_own and is_same(request.cookies.get(keys.cookie_name, ""), keys.cookie):
            return None
        return HTMLResponse(_LOCKED, 401) if path == "/" else refusal(401, _NO_TOKEN)


def page(template: str, keys: Keys) -> Response:
    """CodeMirror writes its styles into the page, for which it gets a nonce."""
    nonce = secrets.token_urlsafe(16)
    policy = f"{POLICY}; style-src 'self' 'nonce-{nonce}'; object-src 'none'"
    headers = {"Content-Security-Policy": policy, "Cache-Control": "no-store"}
    response = HTMLResponse(template.replace("$nonce", nonce), headers=headers)
    response.set_cookie(keys.cookie_name, keys.cookie, httponly=True)
    return response
