"""From a connection's fields to libpq's options."""

import re
from typing import Any

from ursid.config import Connection
from ursid_worker.warehouses.postgres.dialect import DIALECT

_ALWAYS = {"application_name": "ursid", "client_encoding": "utf8"}
_FIELDS = {"host": "host", "port": "port", "user": "username", "password": "password", "sslmode": "ssl_mode"}
# Bruin has no names for these on Postgres. The second of each pair is its name on MySQL.
_FILES = {
    "sslrootcert": ("ssl_root_cert", "ssl_ca_path"),
    "sslcert": ("ssl_cert", "ssl_cert_path"),
    "sslkey": ("ssl_key", "ssl_key_path"),
}
_NAME_IN_A_PATH = re.compile(r'"((?:[^"]|"")*)"|([^,\s]+)')


def libpq_options(connection: Connection) -> dict[str, Any]:
    fields = connection.fields
    options = {option: fields[key] for option, key in _FIELDS.items() if fields.get(key) not in (None, "")}
    for option, keys in _FILES.items():
        if key := next((key for key in keys if fields.get(key)), None):
            is_system = (option, fields[key]) == ("sslrootcert", "system")
            options[option] = "system" if is_system else _file(connection, key)
    return options | {"dbname": connection.require("database"), **_ALWAYS}


def _file(connection: Connection, key: str) -> str:
    """libpq would pass over a missing one, and under `require` connect without verifying."""
    if "-----BEGIN" in (given := str(connection.fields[key])):
        raise connection.error(f"has a file's content as its `{key}`", "Give the file's path.")
    if not (file := connection.file_at(given)).is_file():
        raise connection.error(f"has the `{key}` {file}, which is missing", "The path is relative to the config file.")
    return str(file)


def schemas_in(search_path: str) -> list[str]:
    return [quoted.replace('""', '"') or DIALECT.fold(bare) for quoted, bare in _NAME_IN_A_PATH.findall(search_path)]
