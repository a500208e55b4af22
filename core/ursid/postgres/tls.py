"""Which authorities vouch for a Postgres server."""

import os
from pathlib import Path
from typing import Any


def with_trusted_roots(options: dict[str, Any]) -> dict[str, Any]:
    """A root certificate asks for verification, and `verify-full` without one uses the system's."""
    root = options.get("sslrootcert")
    mode = options.get("sslmode") or os.environ.get("PGSSLMODE")
    if root and not mode:
        options = options | {"sslmode": (mode := "verify-full")}
    if mode != "verify-full":
        return options
    root = root or os.environ.get("PGSSLROOTCERT")
    if root == "system" or not (root or Path("~/.postgresql/root.crt").expanduser().exists()):
        return options | {"sslrootcert": _system_roots()}
    return options


def _system_roots() -> str:
    """libpq's own `system` is where the OpenSSL in psycopg2's wheel was built to look, which is seldom right."""
    import ssl

    import certifi

    return ssl.get_default_verify_paths().cafile or certifi.where()
