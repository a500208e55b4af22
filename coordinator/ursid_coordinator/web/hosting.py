"""The HTTP server that runs a web application, and the errors that it turns into answers."""

import socket
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

import uvicorn
from fastapi import FastAPI
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException

from ursid.errors import Problem, UrsidError

REFUSED = (UrsidError, RequestValidationError, HTTPException)


def explained(error: Exception, statuses: Mapping[type, int]) -> tuple[int, list[Problem]]:
    """The status and the problems for one of `REFUSED`."""
    if isinstance(error, UrsidError):
        return statuses.get(type(error), 422), error.problems
    if isinstance(error, RequestValidationError):
        causes = (f"`{'.'.join(map(str, each['loc'][1:] or each['loc']))}`: {each['msg']}." for each in error.errors())
        return 422, list(map(Problem, causes))
    assert isinstance(error, HTTPException)
    return error.status_code, [Problem(f"{error.detail}.")]


@contextmanager
def answering(app: FastAPI, listener: socket.socket) -> Iterator[None]:
    # Connections inherit it. Without it, a short answer waits 40 ms for its headers to be acknowledged.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
    # No access log: the address that signs a browser in holds the token.
    server = uvicorn.Server(uvicorn.Config(app, log_config=None, access_log=False, server_header=False, lifespan="off"))
    (thread := threading.Thread(target=server.run, args=[[listener]], name="web", daemon=True)).start()
    try:
        yield
    finally:
        server.should_exit = True
        # A log stream ends with the process.
        thread.join(1)
