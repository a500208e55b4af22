"""A connection as the URI that the `ingestr` program takes."""

import base64
import json
import re
from collections.abc import Iterator
from typing import Any
from urllib.parse import parse_qsl, quote, urlencode

from ursid.config import Connection, as_switch
from ursid.errors import did_you_mean
from ursid_worker.sources.ingestr_sources import ADDRESS, FILES, OTHER_SCHEMES, SOURCES, Source

_NOT_FOR_THE_SOURCE = ("name", "max_concurrent_assets")
_GOOGLE_KEY = ("service_account_file", "service_account_json", "use_application_default_credentials")
_ANY_HOST = "host account url"
_FILE_PARAMETERS = ("key_path", "cert_path", "key_file", "credentials_path")


def source_uri(connection: Connection) -> str:
    fields = {
        key: value
        for key, value in connection.fields.items()
        if key not in _NOT_FOR_THE_SOURCE and value not in (None, "")
    }
    if "uri" in fields:
        return str(fields["uri"])
    if connection.type == ADDRESS and "://" in str(fields.get("url")):
        return str(fields["url"])
    if connection.type in FILES and fields.keys().isdisjoint(_ANY_HOST.split()):
        return _file_uri(connection, fields)
    if connection.type not in (*SOURCES, *OTHER_SCHEMES):
        remedy = f"{did_you_mean(connection.type, SOURCES)} For any other source, give its URI as `uri`.".lstrip()
        raise connection.error(f"is of type `{connection.type}`, for which Ursid knows no ingestr source", remedy)
    source = SOURCES.get(connection.type, Source())
    scheme = _scheme(connection, source, fields)
    if source.has_google_key:
        fields = {key: value for key, value in fields.items() if key not in _GOOGLE_KEY}
        fields |= {"credentials_base64": _base64(key)} if (key := connection.service_account) else {}
    if source.has_seeds and "hosts" in fields:
        port = f":{fields['port']}" if "port" in fields else ""
        fields["hosts"] = [each if ":" in each else each + port for each in _text(fields["hosts"]).split(",")]
        fields.setdefault("host", fields["hosts"][0].rsplit(":", 1)[0])
    place = _place(connection, source, fields)
    return f"{scheme}://{place}" + _query(list(_parameters(connection, source, fields)))


def _file_uri(connection: Connection, fields: dict[str, Any]) -> str:
    path = str(connection.file_at(connection.require("path")))
    # ingestr decodes the path of a CSV file, and not that of a database.
    if connection.type == "sqlite":
        return f"sqlite:///{path}"
    return f"csv://{quote(path)}" + _query([("encoding", fields["encoding"])] if "encoding" in fields else [])


def _scheme(connection: Connection, source: Source, fields: dict[str, Any]) -> str:
    try:
        has_tls = source.tls_scheme and as_switch(fields.pop("tls", False))
    except ValueError as error:
        raise connection.error(f"has a bad `tls`: {error}".rstrip(".")) from None
    return source.tls_scheme if has_tls else source.scheme or connection.type


def _place(connection: Connection, source: Source, fields: dict[str, Any]) -> str:
    """The login, host, port and path, which it takes out of the fields."""
    if not (host := _take(fields, _ANY_HOST)):
        if not source.host:
            return ""
        host = source.host_form.format(_take(fields, source.host) or connection.require(source.host))
    host = re.sub(r"^https?://|/$", "", host)
    if re.fullmatch(r"[\da-fA-F.]*(:[\da-fA-F.]*){2,}", host):
        host = f"[{host}]"
    user, password = _take(fields, source.user), _take(fields, source.password)
    if source.decodes_login:
        user, password = quote(user, safe=""), quote(password, safe="")
    login, port = user + (password and f":{password}"), _take(fields, "port")
    # ingestr would take the first segment alone for the last.
    if len(named := source.path.split()) > 1 and named[0] in fields:
        connection.require(named[-1])
    segments = [_take(fields, key) for key in dict.fromkeys([*named, "database"])]
    path = "".join(f"/{quote(each, safe='')}" for each in segments if each)
    return (login and f"{login}@") + host + (port and f":{port}") + path


def _take(fields: dict[str, Any], names: str) -> str:
    return next((_text(fields.pop(name)) for name in names.split() if name in fields), "")


def _parameters(connection: Connection, source: Source, fields: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    for key, value in fields.items():
        name = source.renamed.get(key, key)
        if key == "query_params" and isinstance(value, dict):
            yield from value.items()
        elif key == "query_param_lists" and isinstance(value, dict):
            for inner, items in value.items():
                yield from ((inner, each) for each in (items if isinstance(items, list) else [items]))
        elif key == "options" and source.has_options:
            yield from parse_qsl(str(value))
        elif key in _FILE_PARAMETERS and (file := connection.file_at(value)).exists():
            yield name, str(file)
        else:
            yield name, _base64(_text(value)) if name != key and name.endswith("_base64") else value


def _query(parameters: list[tuple[str, Any]]) -> str:
    return f"?{urlencode([(name, _text(value)) for name, value in parameters])}" if parameters else ""


def _base64(text: str) -> str:
    return base64.b64encode(text.encode()).decode()


def _text(value: Any) -> str:
    if isinstance(value, list):
        return ",".join(map(str, value))
    return json.dumps(value) if isinstance(value, bool | dict) else str(value)
