"""A request to cancel a query. psycopg2's own holds the GIL, so a server that does not answer it stops every thread."""

import ctypes
import threading
from functools import cache
from typing import Any

import psycopg2._psycopg


@cache
def _libpq() -> Any:
    """The very copy that psycopg2 is linked with."""
    library = ctypes.CDLL(psycopg2._psycopg.__file__)
    library.PQgetCancel.restype = ctypes.c_void_p
    library.PQfreeCancel.restype = None
    return library


def request_cancel(pgconn: int) -> threading.Thread:
    """The connection must stay open during this call. The request goes on by itself, on the thread returned."""
    libpq = _libpq()
    request = ctypes.c_void_p(libpq.PQgetCancel(ctypes.c_void_p(pgconn)))

    def send() -> None:
        if request:
            libpq.PQcancel(request, ctypes.create_string_buffer(256), 256)
            libpq.PQfreeCancel(request)

    (thread := threading.Thread(target=send, name="cancel", daemon=True)).start()
    return thread
