"""Puts a server together from its parts, and runs it until it is told to stop."""

import ipaddress
import os
import secrets
import socket
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path

import typer

from ursid.errors import UrsidError, UsageError, patiently
from ursid.settings import Settings
from ursid_cli.cleaning import clean
from ursid_cli.launch import threads
from ursid_cli.signals import stop_requests
from ursid_cli.terminal.transcript import Display
from ursid_cli.terminal.wording import counted
from ursid_coordinator.serving.catalog import Catalog
from ursid_coordinator.serving.server import Server
from ursid_coordinator.store.database import Database
from ursid_coordinator.store.runs import RunStore
from ursid_coordinator.venue import Venue
from ursid_coordinator.web.app import answering, web_app
from ursid_coordinator.web.backend import Backend
from ursid_coordinator.web.fleet import Fleet
from ursid_worker.writing.rendering import rendered_sql

_SHORTEST_TOKEN = 16


@dataclass(frozen=True)
class Addresses:
    host: str
    port: int
    public: str
    flower: str


def serve(
    catalog: Catalog, settings: Settings, addresses: Addresses, env_file: Path | None, *, schedules: bool
) -> None:
    with ExitStack() as stack:
        listener = stack.enter_context(listen(addresses.host, addresses.port, "--port"))
        host, port = listener.getsockname()[:2]
        if not ipaddress.ip_address(host).is_loopback and 0 < len(settings.token) < _SHORTEST_TOKEN:
            cause = "URSID_TOKEN is too easy to guess for a server that other machines can reach."
            raise UsageError(cause, f"Give it {_SHORTEST_TOKEN} characters or more.")
        name = "localhost" if ipaddress.ip_address(host).is_unspecified else f"[{host}]" if ":" in host else host
        url, token = (
            addresses.public.rstrip("/") or f"http://{name}:{port}",
            settings.token or secrets.token_urlsafe(24),
        )
        own, for_requests = (
            RunStore(stack.enter_context(closing(patiently(lambda: Database(settings.state, catalog.root), 15))))
            for _ in range(2)
        )
        venue = Venue(catalog.root, settings, threads, env_file)
        server = Server(catalog, own, venue, url, schedules=schedules)
        backend = Backend(server, for_requests, Fleet(venue, for_requests.database, addresses.flower), rendered_sql)
        storage = venue.storage
        stack.enter_context(stop_requests(server.stop, lambda: server.stop(0)))
        server.open()
        stack.enter_context(answering(web_app(backend, token), listener))
        where = "on the cluster" if settings.broker else "embedded"
        page = f"{url}/, with the token in URSID_TOKEN" if settings.token else f"{url}/?token={token}"
        pipelines = counted(len(catalog.entries), "pipeline")
        Display().say(f"Serving {pipelines} of {catalog.root}, {where}, at {typer.style(page, bold=True)}")
        server.serve(lambda: clean(catalog.root, storage, own, settings))


def listen(host: str, port: int, flag: str) -> socket.socket:
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        reason = os.strerror(error.errno) if error.errno and error.errno > 0 else error.strerror
        raise UrsidError(f"Cannot listen on {host}:{port}: {reason}.", f"Give another {flag}.") from None
