"""Lets a request in only if it is known who asks. Starting a run is running code.

Browsers send a cookie to every port of a host, and with requests that other sites cause. So the cookie opens only the
page's own files, and the API takes the token in a header, which no other site can set.
"""

import asyncio
import html
import json
from contextlib import suppress
from pathlib import Path
from string import Template

from fastapi import Request, Response
from fastapi.responses import HTMLResponse
from starlette.datastructures import MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ursid.errors import Problem, TransientError
from ursid_coordinator.web.callers import Callers, bearer_of

STATIC = Path(__file__).with_name("static")
POLICY = "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'; base-uri 'none'; form-action 'self'"
_HEADERS = {
    "Content-Security-Policy": POLICY,
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "private, no-cache",
}
# What it takes to sign in and out.
_OPEN = {
    *("/static/pages/sign-in.js", "/static/credentials.js"),
    *("/auth/sign-out", "/auth/oidc/begin", "/auth/oidc/finish"),
}
_LONGEST_OPEN_BODY = 16_384
_RECHECK_SECONDS = 0.5
_WRONG = "That token is wrong, or it has been revoked or has expired."


def refusal(status: int, *problems: Problem) -> Response:
    headers = {"WWW-Authenticate": "Bearer"} if status == 401 else None
    return Response(
        json.dumps({"problems": [each.as_json() for each in problems]}), status, headers, "application/json"
    )


def add_guarding_headers(start: Message) -> MutableHeaders:
    """To the first message of an answer, unless it has its own."""
    headers = MutableHeaders(scope=start)
    for name, value in _HEADERS.items():
        headers.setdefault(name, value)
    return headers


class Gate:
    def __init__(self, app: ASGIApp, callers: Callers, *, has_oidc: bool) -> None:
        self._app, self._callers, self._has_oidc = app, callers, has_oidc

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return None
        request, streaming = Request(scope), asyncio.Event()

        async def send_guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = add_guarding_headers(message)
                if headers.get("content-type", "").startswith("text/event-stream"):
                    streaming.set()
            await send(message)

        try:
            instead = await self._admit(request)
        except TransientError as error:
            is_page = scope["path"] == "/"
            instead = self._sign_in_page(503, error.problems[0].cause) if is_page else refusal(503, *error.problems)
        answering = asyncio.ensure_future((instead or self._app)(scope, receive, send_guarded))
        watching = asyncio.ensure_future(self._until_revoked(bearer_of(request), streaming))
        try:
            await asyncio.wait([answering, watching], return_when=asyncio.FIRST_COMPLETED)
            if answering.done():
                return answering.result()
            answering.cancel()
            last_words = b": The token no longer holds, or cannot be checked.\n\n"
            await send({"type": "http.response.body", "body": last_words})
        finally:
            answering.cancel()
            watching.cancel()

    async def _until_revoked(self, token: str, streaming: asyncio.Event) -> None:
        """A stream can outlast the token that opened it."""
        await streaming.wait()
        with suppress(TransientError):
            while await self._callers.with_token(token):
                await asyncio.sleep(_RECHECK_SECONDS)

    async def _admit(self, request: Request) -> Response | None:
        """Returns the answer for one that is not let in."""
        path, callers = request.scope["path"], self._callers
        if path == "/healthz":
            return None
        if "\0" in path + "".join(request.query_params.values()):
            return refusal(422, Problem("The address holds a NUL character."))
        # A link from a chat may lead to the page, and so does the identity provider.
        if path == "/sign-in":
            return self._sign_in_page(200)
        if path != "/" and is_cross_site(request):
            return refusal(403, Problem("Requests from other sites are refused."))
        if path in _OPEN:
            length = int(request.headers.get("content-length", 0))
            is_short = length <= _LONGEST_OPEN_BODY and "transfer-encoding" not in request.headers
            return None if is_short else refusal(413, Problem("The request is too long."))
        in_address = request.query_params.get("token", "").strip() if path == "/" else ""
        if token := in_address or bearer_of(request):
            caller = await callers.with_token(token)
        else:
            caller = await callers.with_cookie(request) if path == "/" or path.startswith("/static/") else None
        if caller:
            request.state.caller, request.state.token = caller, token
            return None
        if path == "/":
            return self._sign_in_page(401, _WRONG if token else "")
        if token:
            return refusal(401, Problem(_WRONG, "An admin can make one with `ursid token create`."))
        return refusal(401, Problem("The token is missing.", "Send `Authorization: Bearer TOKEN`."))

    def _sign_in_page(self, status: int, message: str = "") -> Response:
        template = Template((STATIC / "sign-in.html").read_text())
        page = template.substitute(message=html.escape(message), oidc="" if self._has_oidc else "hidden")
        headers = {"Content-Security-Policy": f"{POLICY}; style-src 'unsafe-inline'", "WWW-Authenticate": "Bearer"}
        return HTMLResponse(page, status, headers)


def is_cross_site(request: Request) -> bool:
    if site := request.headers.get("sec-fetch-site"):
        return site not in ("same-origin", "none")
    origin = request.headers.get("origin")
    return bool(origin) and str(origin).partition("://")[2] != request.headers.get("host")
