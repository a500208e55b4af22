"""Keeps secret values out of messages, logs and the run store."""

import base64
import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any
from urllib.parse import quote, quote_plus, unquote, unquote_plus, urlsplit

from ursid.config import Config, Connection, expand
from ursid.errors import UrsidError
from ursid.go_json import go_json
from ursid.settings import Settings

MASK = "***"
# Masking anything shorter would garble ordinary output, and would give the value away by doing so.
_SHORTEST = 4
_SECRET_KEY = re.compile(
    r"pass|pwd|secret|token|credential|(^|_)key($|_id)|(api|access)key|_json$|_base64$|^value$|^cert$|webhook"
    r"|connection_string",
    re.I,
)
# The user can be an e-mail address, and the password can hold an `@` that nobody escaped.
_URL_PASSWORD = re.compile(r"://[^/:\s]*:([^@\s]+(?:@[^@/?\s]*)*)@")
_PARAMETER = re.compile(r"(?:^|[?&;])(\w+)=([^&;\s]+)")


class Mask:
    def __init__(self, secrets: Iterable[str]) -> None:
        forms = {form for secret in secrets for form in _forms(secret) if len(form) >= _SHORTEST}
        self._forms = sorted(forms, key=len, reverse=True)

    @property
    def longest(self) -> int:
        return len(self._forms[0]) if self._forms else 0

    def __call__(self, text: str) -> str:
        # Most texts hold none, which this finds out much sooner than a pattern of them all.
        found = [form for form in self._forms if form in text]
        return re.sub("|".join(map(re.escape, found)), MASK, text) if found else text


class LiveMask(Mask):
    """Also masks what is read from a secrets backend after it was made."""

    def __init__(self, config: Config, settings: Settings) -> None:
        self._config, self._settings, self._backend = config, settings, config.backend
        self._latest = self._count(), Mask(known_secrets(config, settings))

    def _count(self) -> int:
        return len(self._backend.fetched) + len(self._backend.credentials) if self._backend else 0

    def _current(self) -> Mask:
        if (latest := self._latest)[0] != (count := self._count()):
            self._latest = latest = count, Mask(known_secrets(self._config, self._settings))
        return latest[1]

    @property
    def longest(self) -> int:
        return self._current().longest

    def __call__(self, text: str) -> str:
        return self._current()(text)


def known_secrets(config: Config, settings: Settings) -> list[str]:
    found = list(config.backend.credentials) if config.backend else []
    for connection in config.connections:
        found += _secrets_in(expand(connection.written))
        # Whoever has a hook's address can post to it.
        if connection.type in ("slack", "discord", "ms_teams", "webhook"):
            found += _secrets_in(expand(connection.written.get("url")), "webhook")
        with suppress(UrsidError):
            found += _secrets_in(connection.service_account, "service_account_json")
        found.append(private_key_in(connection))
    passwords = (urlsplit(url).password for url in (settings.broker, settings.state))
    return [*found, settings.storage_secret, settings.token, *(unquote(password) for password in passwords if password)]


def private_key_in(connection: Connection) -> str:
    """The text of its `private_key_path`, unless it has the key itself. Empty if that cannot be read here."""
    if (path := expand(connection.written.get("private_key_path"))) and not connection.written.get("private_key"):
        with suppress(OSError, ValueError):
            return connection.file_at(path).read_text(encoding="utf-8-sig")
    return ""


def _secrets_in(value: Any, key: str = "") -> Iterator[str]:
    if isinstance(value, dict):
        for inner, each in value.items():
            yield from _secrets_in(each, str(inner))
    elif isinstance(value, list):
        for each in value:
            yield from _secrets_in(each, key)
    elif value is not None and str(value).lower() not in ("true", "false"):
        for password in _URL_PASSWORD.findall(text := str(value)):
            yield from {password, unquote(password)}
        for name, written in _PARAMETER.findall(text):
            for each in {written, unquote(written), unquote_plus(written)}:
                yield from _secrets_in(each, name)
        if _SECRET_KEY.search(key):
            yield text
            with suppress(ValueError):
                if key.endswith("_base64"):
                    yield (text := base64.b64decode(text).decode())
                yield from _secrets_in(json.loads(text) if text.lstrip().startswith("{") else None)


def _forms(secret: str) -> Iterator[str]:
    """The ways that a program is likely to print a value. Output is masked line by line."""
    lines = [line.strip() for line in secret.splitlines()]
    yield from (line for line in lines if len(lines) == 1 or len(line) >= 16)
    if "-----BEGIN" in secret:
        # A key that was pasted on one line is broken into lines again for its driver.
        yield from re.findall(r"[A-Za-z\d+/=]{32,}", secret.replace("\\n", " "))
    if len(secret) < _SHORTEST:
        return
    # Go escapes less in a URL's password than in its query.
    yield from (secret, quote_plus(secret), *(quote(secret, safe=safe) for safe in ("/", "", "$&+,;=")))
    yield json.dumps(secret, ensure_ascii=False)[1:-1]
    yield from (json.dumps(secret)[1:-1], go_json(secret)[1:-1], repr(secret)[1:-1])
    # Inside a string of SQL.
    yield from (secret.replace("'", "''"), secret.replace("\\", "\\\\").replace("'", "\\'"))
    # Inside longer base64, such as a Basic header, a value reads differently at each of three offsets.
    data = secret.encode(errors="replace")
    yield quote(base64.b64encode(data).rstrip(b"="), safe="")
    for encode in (base64.b64encode, base64.urlsafe_b64encode):
        yield encode(data).decode().rstrip("=")
        for offset in range(3):
            whole = data[offset : offset + (len(data) - offset) // 3 * 3]
            if len(whole) >= 6:
                yield encode(whole).decode()
