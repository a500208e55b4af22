"""Who is asking."""

import asyncio
import hashlib
import hmac
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Annotated, TypeVar

from fastapi import Depends, Request, Response

from ursid.errors import TransientError, UrsidError
from ursid_coordinator.store.roles import Role
from ursid_coordinator.store.tokens import OWN_NAME, PREFIX, Caller, Tokens, key_of

T = TypeVar("T")

_OWNER = Caller(OWN_NAME, Role.ADMIN)
_COOKIE_SECONDS = 30 * 86_400
_LOOKUP_SECONDS = 10


class Sideline:
    """A few threads for what anybody can ask for, so that it can neither starve the API nor be starved by it."""

    def __init__(self, name: str, seconds: float) -> None:
        self._threads, self._seconds = ThreadPoolExecutor(4, name), seconds

    async def run(self, work: Callable[[], T]) -> T:
        """Raises `TimeoutError`."""
        return await asyncio.wait_for(asyncio.wrap_future(self._threads.submit(work)), self._seconds)


class Callers:
    """The run store is asked each time, so that a revoked token stops at once on every server."""

    def __init__(self, tokens: Tokens, own_token: str, url: str) -> None:
        self._tokens, self._own_token, self._sideline = tokens, own_token, Sideline("tokens", _LOOKUP_SECONDS)
        # A person may have chosen this token, so its key takes a slow hash.
        self._own_key = hashlib.scrypt(own_token.encode(), salt=b"ursid page", n=2**14, r=8, p=1, dklen=24).hex()
        # Named for the address, so that two servers on one host do not sign each other out.
        self._cookie = f"ursid-{hashlib.sha256(url.encode()).hexdigest()[:8]}"

    async def with_token(self, token: str) -> Caller | None:
        if is_same(token, self._own_token):
            return _OWNER
        return await self._stored(key_of(token)) if token.startswith(PREFIX) else None

    async def with_cookie(self, request: Request) -> Caller | None:
        if is_same(key := request.cookies.get(self._cookie, ""), self._own_key):
            return _OWNER
        return await self._stored(key) if key else None

    async def _stored(self, key: str) -> Caller | None:
        try:
            return await self._sideline.run(lambda: self._tokens.holder(key))
        except (UrsidError, TimeoutError):
            # The store's own error names its host, which is not for strangers.
            cause = "The token cannot be checked, because the run store does not answer."
            raise TransientError(cause, f"Try again. `{OWN_NAME}` works without it.") from None

    def set_cookie(self, request: Request, response: Response, token: str) -> None:
        key = self._own_key if is_same(token, self._own_token) else key_of(token)
        response.set_cookie(self._cookie, key, _COOKIE_SECONDS, secure=request.url.scheme == "https", httponly=True)

    def delete_cookie(self, response: Response) -> None:
        response.delete_cookie(self._cookie)


def bearer_of(request: Request) -> str:
    scheme, _, given = request.headers.get("authorization", "").partition(" ")
    return given.strip() if scheme.lower() == "bearer" else ""


def is_same(given: str, secret: str) -> bool:
    return hmac.compare_digest(given.encode(errors="replace"), secret.encode())


async def _caller(request: Request) -> Caller:
    caller: Caller = request.state.caller
    return caller


TheCaller = Annotated[Caller, Depends(_caller)]
