"""Keeps secret values out of messages, logs and the run store."""

import base64
import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any
from urllib.parse import quote, quote_plus, unquote, urlsplit

from ursid.config import Config, expand
from ursid.errors import UrsidError
from ursid.go_json import go_json
from ursid.settings import Settings

MASK = "***"
# Masking anything shorter would garble ordinary output, and would give the value away by doing so.
_SHORTEST = 4
_SECRET_KEY = re.compile(r"pass|secret|token|credential|(^|_)key($|_id)|apikey|_json$|_base64$|^value$|webhook", re.I)
_URL_PASSWORD = re.compile(r"://[^/:@\s]*:([^@\s]+)@")


class Mask:
    def __init__(self, secrets: Iterable[str]) -> None:
        forms = {form for secret in secrets for form in _forms(secret) if len(form) >= _SHORTEST}
        self.longest = max(map(len, forms), default=0)
        self._forms = sorted(forms, key=len, reverse=True)

    def __call__(self, text: str) -> str:
        # Most texts hold none, which this finds out much sooner than a pattern of them all.
        found = [form for form in self._forms if form in text]
        return re.sub("|".join(map(re.escape, found)), MASK, text) if found else text


def known_secrets(config: Config, settings: Settings) -> list[str]:
    found = [secret for each in config.connections for secret in _secrets_in(expand(each.written))]
    for connection in config.connections:
        # Whoever has a hook's address can post to it.
        if connection.type in ("slack", "discord", "ms_teams", "webhook"):
            found += _secrets_in(expand(connection.written.get("url")), "webhook")
        with suppress(UrsidError):
            found += _secrets_in(connection.service_account, "service_account_json")
    passwords = (urlsplit(url).password for url in (settings.broker, settings.state))
    return [*found, settings.storage_secret, settings.token, *(unquote(password) for password in passwords if password)]


def _secrets_in(value: Any, key: str = "") -> Iterator[str]:
    if isinstance(value, dict):
        for inner, each in value.items():
            yield from _secrets_in(each, str(inner))
    elif isinstance(value, list):
        for each in value:
            yield from _secrets_in(each, key)
    elif value is not None and str(value).lower() not in ("true", "false"):
        yield from map(unquote, _URL_PASSWORD.findall(text := str(value)))
        if _SECRET_KEY.search(key):
            yield text
            with suppress(ValueError):
                yield from _secrets_in(json.loads(text) if text.lstrip().startswith("{") else None)


def _forms(secret: str) -> Iterator[str]:
    """The ways that a program is likely to print a value. Output is masked line by line."""
    lines = [line.strip() for line in secret.splitlines()]
    yield from (line for line in lines if len(lines) == 1 or len(line) >= 16)
    if len(secret) < _SHORTEST:
        return
    yield from (secret, quote(secret), quote(secret, safe=""), quote_plus(secret))
    yield from (json.dumps(secret)[1:-1], go_json(secret)[1:-1], repr(secret)[1:-1])
    # Inside a string of SQL.
    yield from (secret.replace("'", "''"), secret.replace("\\", "\\\\").replace("'", "\\'"))
    # Inside longer base64, such as a Basic header, a value reads differently at each of three offsets.
    data = secret.encode(errors="replace")
    for encode in (base64.b64encode, base64.urlsafe_b64encode):
        yield encode(data).decode().rstrip("=")
        for offset in range(3):
            whole = data[offset : offset + (len(data) - offset) // 3 * 3]
            if len(whole) >= 6:
                yield encode(whole).decode()
