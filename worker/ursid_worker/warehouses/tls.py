"""How a connection is to be encrypted. Unless it says otherwise, a server on another machine must prove who it is."""

import ipaddress
import ssl
from contextlib import suppress
from typing import Self

import certifi

from ursid.config import Connection
from ursid.errors import listing
from ursid.frozen import frozen

_MODES = ("disable", "require", "verify-ca", "verify-full")
REMEDY = (
    "Name the server's certificate authority in `ssl_ca_path`. "
    "Or set `ssl_mode` to `require`, to encrypt without verifying, or to `disable`."
)


@frozen
class Tls:
    mode: str
    # Paths. Without an authority, the well-known ones are trusted.
    authority: str = ""
    certificate: str = ""
    key: str = ""

    @classmethod
    def of(cls, connection: Connection, host: str, *, is_asked_for: bool | None = None) -> Self:
        """`is_asked_for` is what a field of the platform's own says, if there is one."""
        paths = [_path(connection, key) for key in ("ssl_ca_path", "ssl_cert_path", "ssl_key_path")]
        is_on = (any(paths) or not is_loopback(host)) if is_asked_for is None else is_asked_for
        mode = str(connection.fields.get("ssl_mode") or ("verify-full" if is_on else "disable")).lower()
        if mode not in _MODES:
            raise connection.error(f"has the `ssl_mode` `{mode}`", f"Use one of {listing(_MODES)}.")
        return cls(mode, *paths)

    @property
    def is_on(self) -> bool:
        return self.mode != "disable"

    @property
    def verifies(self) -> bool:
        return self.mode.startswith("verify")

    def context(self) -> ssl.SSLContext:
        context = ssl.create_default_context(cafile=self.authority or None)
        if not self.authority:
            context.load_verify_locations(certifi.where())
        context.check_hostname = self.mode == "verify-full"
        context.verify_mode = ssl.CERT_REQUIRED if self.verifies else ssl.CERT_NONE
        if self.certificate:
            context.load_cert_chain(self.certificate, self.key or None)
        return context


def is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return host.lower() == "localhost"


def _path(connection: Connection, key: str) -> str:
    if not (given := connection.fields.get(key)):
        return ""
    if not (path := connection.file_at(given)).is_file():
        raise connection.error(f"has an `{key}` that is not a file: {path}")
    return str(path)
