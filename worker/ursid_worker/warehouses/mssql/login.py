"""From Bruin's connection, whose `options` are those of Go's driver, to a session of Microsoft's Python driver."""

from contextlib import suppress
from typing import Any
from urllib.parse import parse_qsl

import mssql_python

from ursid.config import Connection
from ursid.errors import TransientError, UrsidError, listing
from ursid_worker.lease import Lease
from ursid_worker.warehouses.mssql.errors import is_transient, message_of
from ursid_worker.warehouses.tls import is_loopback

_LOGIN_SECONDS = 30
_SWITCH = dict.fromkeys(("true", "yes", "t", "1"), "yes") | dict.fromkeys(("false", "no", "f", "0"), "no")
# Each option's keyword, and the values that it takes: those of a table, a number, or any text.
_OPTIONS: dict[str, tuple[str, dict[str, str] | type]] = {
    "encrypt": ("Encrypt", _SWITCH | {"mandatory": "yes", "optional": "no", "disable": "no", "strict": "strict"}),
    "trustservercertificate": ("TrustServerCertificate", _SWITCH),
    "hostnameincertificate": ("HostnameInCertificate", str),
    "servercertificate": ("ServerCertificate", str),
    "applicationintent": ("ApplicationIntent", {"readonly": "ReadOnly", "readwrite": "ReadWrite"}),
    "multisubnetfailover": ("MultiSubnetFailover", _SWITCH),
    "app name": ("APP", str),
    "packet size": ("PacketSize", int),
    "keepalive": ("KeepAlive", int),
    "connection timeout": ("login", int),
    "dial timeout": ("dial", int),
}
_TLS_REMEDY = (
    "Add the server's authority to this machine's trusted certificates, or name its file in SSL_CERT_FILE. "
    "In `options`, `TrustServerCertificate=true` encrypts without verifying, and `encrypt=disable` does not encrypt."
)


def keywords_of(connection: Connection) -> tuple[dict[str, str], int]:
    """The driver's keywords, and the seconds that a login may take."""
    fields, options = connection.fields, _options(connection)
    if lacking := [key for key in ("host", "username", "database") if not fields.get(key)]:
        raise connection.error(f"has no {listing(lacking)}")
    host, port = str(fields["host"]), str(fields.get("port") or "")
    if port and not port.isdigit():
        raise connection.error(f"has the `port` `{port}`", "Give a number.")
    seconds = int(options.pop("login", 0)) + int(options.pop("dial", 0)) or _LOGIN_SECONDS
    if path := options.get("ServerCertificate"):
        if options.get("Encrypt") != "strict":
            raise connection.error("has a `serverCertificate`, which counts only with `encrypt=strict`", _TLS_REMEDY)
        if not (file := connection.file_at(path)).is_file():
            raise connection.error(f"has a `serverCertificate` that is not a file: {file}")
        options["ServerCertificate"] = str(file)
    is_plain = is_loopback(host.partition("\\")[0]) and "HostnameInCertificate" not in options
    encrypts = options.setdefault("Encrypt", "no" if is_plain else "yes") != "no"
    keywords = {
        # A named instance tells its own port.
        "Server": host if "\\" in host and not port else f"tcp:{host},{port or 1433}",
        "Database": str(fields["database"]),
        "UID": str(fields["username"]),
        "PWD": str(fields.get("password") or ""),
        "TrustServerCertificate": "no" if encrypts else "yes",
        # A session that the driver made anew by itself would lack its staged rows.
        "ConnectRetryCount": "0",
    }
    return keywords | options, seconds


def _options(connection: Connection) -> dict[str, str]:
    found = {}
    for key, value in parse_qsl(str(connection.fields.get("options") or ""), keep_blank_values=True):
        if key.lower() not in _OPTIONS:
            raise connection.error(f"has `{key}` among its `options`", f"Ursid can honour {listing(_OPTIONS)}.")
        keyword, values = _OPTIONS[key.lower()]
        if isinstance(values, dict) and value.lower() not in values:
            raise connection.error(f"has the option `{key}={value}`", f"Use one of {listing(values)}.")
        if values is int and not value.isdigit():
            raise connection.error(f"has the option `{key}={value}`", "Give a number.")
        found[keyword] = values[value.lower()] if isinstance(values, dict) else value
    return found


def hang_up(session: Any) -> None:
    with suppress(mssql_python.Error, RuntimeError):
        session.close()


def log_in(connection: Connection, lease: Lease) -> Any:
    keywords, seconds = keywords_of(connection)
    text = ";".join(f"{key}={{{value.replace('}', '}}')}}}" for key, value in keywords.items())
    # A pool would keep a session open, and with it its global temporary tables.
    mssql_python.pooling(enabled=False)
    try:
        return lease.unless_cancelled(lambda: mssql_python.connect(text, autocommit=True, timeout=seconds))
    except (mssql_python.Error, RuntimeError) as error:
        said = message_of(error)
        cause = f"Cannot connect to `{connection.name}`: {said}"
        if "certificate" in said.lower() or "encryption" in said.lower():
            raise UrsidError(cause, _TLS_REMEDY) from None
        if "load" in said.lower() and "driver" in said.lower():
            raise UrsidError(
                cause, "On Linux it needs the packages libltdl7, libkrb5-3 and libgssapi-krb5-2."
            ) from None
        if is_transient(error):
            raise TransientError(cause) from None
        raise UrsidError(cause, "Check its `username`, `password` and `database`.") from None
