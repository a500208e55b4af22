"""Running the `ingestr` program, in an environment of its own, into a Parquet file."""

import json
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlencode

from ursid.config import Connection
from ursid.errors import UrsidError
from ursid.project.definition import as_list
from ursid.project.requirements import Requirements
from ursid.windows import timestamp
from ursid_worker.context import StepContext
from ursid_worker.python.environments import environment_for
from ursid_worker.python.processes import run_process
from ursid_worker.python.variables import inherited_variables
from ursid_worker.sources.files import read_file

# Later releases fetch their program when they are first run.
PACKAGE = "ingestr==1.1.22"
_SCHEMES = {"mongo": "mongodb", "mongo_atlas": "mongodb+srv", "google_sheets": "gsheets", "synapse": "mssql"}
_NOT_FOR_THE_SOURCE = ("name", "max_concurrent_assets")
_PASSED_ON = ("sql_limit", "sql_exclude_columns", "page_size", "extract_parallelism", "mask")


def run_ingestr(
    context: StepContext, source: Connection, table: str, interval: tuple[datetime, datetime] | None, scratch: Path
) -> Iterator[Any]:
    result, said = scratch / "ingested.parquet", bytearray()
    options = {"source-table": table, "dest-uri": f"parquet://{result}", "dest-table": "main.result"}
    options |= {
        "progress": "log",
        "schema-naming": "direct",
        "incremental-key": context.asset.materialization.incremental_key,
    }
    if interval:
        options |= {"interval-start": timestamp(interval[0]), "interval-end": timestamp(interval[1])}
    flags = [f"--{name}={value}" for name, value in options.items() if value]
    flags += [
        f"--{key.replace('_', '-')}={each}"
        for key in _PASSED_ON
        for each in as_list(context.asset_run.parameters.get(key))
    ]
    # Any user of the machine can read a command line, so the credentials go in a variable.
    variables = inherited_variables(context, without_credentials=True) | {
        "SOURCE_URI": source_uri(source),
        "INGESTR_DISABLE_TELEMETRY": "true",
    }

    def relay(data: bytes) -> None:
        said[:] = (said + data)[-4000:]
        context.output.write(data)

    with environment_for(context, Requirements(context.root, None), [PACKAGE]) as environment:
        command = [str(environment.python.with_name("ingestr")), "ingest", "--yes", "--no-load-timestamp", *flags]
        status = run_process(command, context.root, variables, context.lease, relay)
    if status:
        last_line = said.decode(errors="replace").strip().rpartition("\n")[2]
        raise UrsidError(f"ingestr failed: {last_line}", file=context.asset.origin.file)
    # With no rows, it writes no file.
    return read_file(context, result, result.name, "parquet") if result.exists() else iter(())


def source_uri(source: Connection) -> str:
    """The connection's own `uri`, or else its fields in the places where ingestr's sources expect them."""
    fields = {
        key: value for key, value in source.fields.items() if key not in _NOT_FOR_THE_SOURCE and value is not None
    }
    if "uri" in fields:
        return str(fields["uri"])
    if source.type == "sqlite":
        return f"sqlite:///{source.config_file.parent / Path(str(source.require('path'))).expanduser()}"
    place = ""
    if host := next((fields.pop(key) for key in ("host", "account", "url") if key in fields), None):
        login = ":".join(quote(str(fields.pop(key)), safe="") for key in ("username", "password") if key in fields)
        place = (f"{login}@" if login else "") + str(host) + (f":{fields.pop('port')}" if "port" in fields else "")
        place += f"/{quote(str(fields.pop('database')))}" if "database" in fields else ""
    query = urlencode({key: _as_parameter(value) for key, value in fields.items()})
    return f"{_SCHEMES.get(source.type, source.type)}://{place}" + (f"?{query}" if query else "")


def _as_parameter(value: Any) -> str:
    return (
        ",".join(map(str, value)) if isinstance(value, list) else value if isinstance(value, str) else json.dumps(value)
    )
