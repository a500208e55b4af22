"""The broker's URL. Its TLS options are read here, once, because redis-py and Kombu read them differently."""

from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, urlencode, urlsplit

from ursid.errors import UsageError, did_you_mean, listing

_FILES = ("ssl_ca_certs", "ssl_ca_path", "ssl_certfile", "ssl_keyfile")
_TEXTS = ("ssl_ca_data", "ssl_password", "ssl_ciphers")
_CHOICES: dict[str, dict[str, object]] = {
    "ssl_cert_reqs": {prefix + word: word for prefix in ("", "cert_") for word in ("required", "optional", "none")},
    "ssl_check_hostname": {"true": True, "false": False},
}
_CHECK = "Check URSID_BROKER."


def checked_url(url: str) -> str:
    """With the paths of its files made absolute, since workers and runs change their working folder."""
    if not url.startswith(("redis://", "rediss://")):
        raise UsageError("The broker is not a Redis URL.", "Write it as redis://HOST:6379/0.")
    options = _options(url)
    for name in options.keys() & _FILES:
        if not (file := Path(options[name]).expanduser().absolute()).exists():
            raise UsageError(f"The broker's `{name}` is {file}, which does not exist.", _CHECK)
        options[name] = str(file)
    tls_options(url)
    return _with_options(url, options)


def tls_options(url: str) -> dict[str, Any]:
    """For redis-py. The certificate and the host's name are verified unless the URL says otherwise."""
    given = {name: value for name, value in _options(url).items() if name.startswith("ssl_")}
    if url.startswith("rediss://"):
        options = {"ssl_cert_reqs": "required"} | {name: _value(name, value) for name, value in given.items()}
        return {"ssl_check_hostname": options["ssl_cert_reqs"] != "none"} | options
    if given:
        raise UsageError(f"The broker's URL has {listing(given)}, but does not use TLS.", "Begin it with rediss://.")
    return {}


def without_tls_options(url: str) -> str:
    return _with_options(url, {name: value for name, value in _options(url).items() if not name.startswith("ssl_")})


def _value(name: str, value: str) -> Any:
    if name in _FILES or name in _TEXTS:
        return value
    if name not in _CHOICES:
        remedy = did_you_mean(name, known := (*_FILES, *_TEXTS, *_CHOICES), f"Use {listing(known)}.")
        raise UsageError(f"The broker's URL has the unknown option `{name}`.", remedy)
    if value.lower() not in _CHOICES[name]:
        raise UsageError(f"The broker's `{name}` cannot be `{value}`.", f"Use one of {listing(_CHOICES[name])}.")
    return _CHOICES[name][value.lower()]


def _options(url: str) -> dict[str, str]:
    try:
        return dict(parse_qsl(urlsplit(url).query))
    except ValueError:
        raise UsageError("The broker's URL cannot be read.", "Percent-encode the password in it.") from None


def _with_options(url: str, options: dict[str, str]) -> str:
    if options == _options(url):
        return url
    return url.partition("?")[0] + (f"?{urlencode(options, safe='/')}" if options else "")
