"""Running the `ingestr` program, in an environment of its own, into a Parquet file."""

from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import Any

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
from ursid_worker.sources.ingestr_uris import source_uri

# Later releases fetch their program when they are first run.
PACKAGE = "ingestr==1.1.22"
_PASSED_ON = ("sql_limit", "sql_exclude_columns", "page_size", "extract_parallelism", "mask")


def run_ingestr(
    context: StepContext, source: Connection, table: str, interval: tuple[datetime, datetime] | None, scratch: Path
) -> Iterator[Any]:
    result, said = scratch / "ingested.parquet", bytearray()
    options = {"source-table": table, "dest-uri": f"parquet://{result}", "dest-table": "main.result"}
    options |= {
        "progress": "log",
        "schema-naming": "direct",
        "incremental-key": context.asset_run.name_at_source(context.asset.materialization.incremental_key),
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
