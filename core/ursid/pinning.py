"""A pinned resource is one that only one process can have open, such as a DuckDB file.

It goes by its connection's name. Each worker says where its own are, and every step that uses one goes to the same
worker. The resource carries an id, by which that worker knows that it has the one which earlier runs wrote to.
"""

import socket
from contextlib import suppress

from ursid.config import Config, Connection
from ursid.errors import UrsidError

# For each environment, the host and path of each pinned resource.
Locations = dict[str, dict[str, str]]


def is_pinned(connection: Connection) -> bool:
    return connection.type == "duckdb"


def locations_in(config: Config) -> Locations:
    found: Locations = {name: {} for name in config.environments}
    for name, environment in config.environments.items():
        for connection in filter(is_pinned, environment.connections.values()):
            # A connection that is broken matters only to those who use it.
            with suppress(UrsidError):
                found[name][connection.name] = f"{socket.gethostname()}:{connection.require('path')}"
    return found
