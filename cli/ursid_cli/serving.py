"""Puts a server together from its parts, and runs it until it is told to stop."""

import ipaddress
import os
import secrets
import socket
from contextlib import ExitStack, closing
from typing import Self

from ursid.cluster import broker
from ursid.errors import UrsidError, UsageError, with_retries
from ursid.frozen import frozen
from ursid_cli.cleaning import clean
from ursid_cli.signals import stop_requests
from ursid_cli.terminal.streams import go_on_if_output_fails
from ursid_cli.terminal.transcript import Display
from ursid_coordinator.runtime import Runtime
from ursid_coordinator.serving.served_pipelines import ServedPipelines
from ursid_coordinator.serving.server import Server
from ursid_coordinator.store.database import Database
from ursid_coordinator.store.runs import RunStore
from ursid_coordinator.web.app import web_app
from ursid_coordinator.web.backend import Backend
from ursid_coordinator.web.fleet import Fleet
from ursid_coordinator.web.hosting import answering
from ursid_coordinator.web.oidc_settings import OidcSettings

LOOPBACK = "127.0.0.1"
_SHORTEST_TOKEN = 16


@frozen
class Front:
    """Where people reach a server."""

    listener: socket.socket
    url: str
    token: str
    # The address to print, which holds the token unless the user chose it and so has it.
    invitation: str
    oidc: OidcSettings | None

    @classmethod
    def on(cls, listener: socket.socket, token: str, public_url: str = "") -> Self:
        host, port = listener.getsockname()[:2]
        if not (address := ipaddress.ip_address(host)).is_loopback and 0 < len(token) < _SHORTEST_TOKEN:
            cause = "URSID_TOKEN is too easy to guess for a server that other machines can reach."
            raise UsageError(cause, f"Give it {_SHORTEST_TOKEN} characters or more.")
        name = "localhost" if address.is_unspecified else f"[{host}]" if ":" in host else host
        url, secret = public_url.rstrip("/") or f"http://{name}:{port}", token or secrets.token_urlsafe(24)
        invitation = f"{url}/ (the token is in URSID_TOKEN)" if token else f"{url}/?token={secret}"
        return cls(listener, url, secret, invitation, OidcSettings.read())


def serve(
    pipelines: ServedPipelines, runtime: Runtime, front: Front, flower_url: str, greeting: str, *, schedules: bool
) -> None:
    """Says the greeting once it answers."""
    go_on_if_output_fails()
    if runtime.settings.broker:
        broker.refuse_if_unusable(runtime.settings.broker)
    with ExitStack() as stack:

        def store() -> RunStore:
            database = with_retries(
                lambda: Database(runtime.settings.state, runtime.root), runtime.settings.lease_seconds
            )
            return RunStore(stack.enter_context(closing(database)))

        own, for_requests, storage = store(), store(), runtime.storage
        server = Server(pipelines, own, runtime, front.url, schedules=schedules)
        backend = Backend(server, for_requests, Fleet(runtime, for_requests.database, flower_url))
        stack.enter_context(stop_requests(server.stop, lambda: server.stop(0)))
        server.open()
        stack.enter_context(answering(web_app(backend, front.token, front.url, front.oidc), front.listener))
        Display().say(greeting)
        server.serve(lambda: clean(runtime.root, storage, own, runtime.settings))


def listen(host: str, port: int, flag: str) -> socket.socket:
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        reason = os.strerror(error.errno) if error.errno and error.errno > 0 else error.strerror
        raise UrsidError(f"Cannot listen on {host}:{port}: {reason}.", f"Give another {flag}.") from None
