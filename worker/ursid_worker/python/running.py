"""Runs a Python asset in a process of its own."""

import json
import os
import re
import signal
from contextlib import AbstractContextManager, ExitStack
from pathlib import Path
from typing import Any

from ursid.errors import UrsidError
from ursid.pinning import is_pinned
from ursid.project.python_code import PythonCode
from ursid_worker.context import StepContext
from ursid_worker.python.environments import PythonEnvironment, added_packages, environment_for
from ursid_worker.python.own_table import with_own_table
from ursid_worker.python.starting import run_runner
from ursid_worker.python.variables import bruin_variables, inherited_variables
from ursid_worker.warehouses.duckdb.files import close_idle_files, lent_to_a_child

DISK_REMEDY = "The table is unchanged. Make room in the temporary folder (TMPDIR) and in the storage."


def run_python(context: StepContext, scratch: Path, parts: Path) -> None:
    """If the asset is materialized, its rows are left in `parts`."""
    code = PythonCode(context.asset, context.root)
    injected = map(context.environment.connection, context.asset_run.injected.values())
    extras = added_packages(context.asset, code, injected)
    with environment_for(context, code.requirements, extras) as environment:
        _run_in(environment, with_own_table(context, code), code, scratch, parts)


def _run_in(environment: PythonEnvironment, context: StepContext, code: PythonCode, scratch: Path, parts: Path) -> None:
    asset = context.asset
    asks_runner = code.imports_any("renart")
    variables = inherited_variables(context, without_credentials=asks_runner)
    variables |= bruin_variables(context, code, environment.version, without_credentials=asks_runner)
    variables |= {
        "VIRTUAL_ENV": str(environment.folder),
        "PATH": os.pathsep.join([str(environment.python.parent), variables.get("PATH", os.defpath)]),
        "PYTHONUNBUFFERED": "1",
        "PYTHONIOENCODING": "utf-8",
    }
    report = scratch / "report.jsonl"
    arguments = [context.root / asset.origin.code_file, report, *([parts] if asset.is_staged else [])]
    with ExitStack() as stack:
        if asks_runner:
            from ursid_worker.python.query_service import serving_queries

            variables |= stack.enter_context(serving_queries(context, variables))
        else:
            stack.enter_context(_pinned_resources_lent(context, code))
        stack.enter_context(context.lease.time_limit(asset.timeout))
        status = run_runner(context, environment, code, arguments, variables)
    told = _last_report(report)
    if told and "error" in told:
        file = Path(told["file"])
        shown = (
            file.relative_to(context.root).as_posix() if file.is_relative_to(context.root) else asset.origin.code_file
        )
        raise UrsidError(told["error"], _remedy(told["error"]), shown, told["line"])
    if status:
        how = f"was killed by {_signal_name(-status)}" if status < 0 else f"exited with status {status}"
        remedy = "The machine may have run out of memory." if status == -signal.SIGKILL else ""
        raise UrsidError(f"The asset's process {how}.", remedy, asset.origin.code_file)
    if told:
        raise UrsidError("The asset's process exited before materialize() had finished.", file=asset.origin.code_file)


def _last_report(file: Path) -> dict[str, Any] | None:
    whole_lines = file.read_text(encoding="utf-8").split("\n")[:-1] if file.exists() else []
    return json.loads(whole_lines[-1]) if whole_lines else None


def _signal_name(number: int) -> str:
    return signal.Signals(number).name if number in signal.valid_signals() and number < 32 else f"signal {number}"


def _remedy(error: str) -> str:
    if re.search("No space left|File too large|quota exceeded", error):
        return DISK_REMEDY
    return "If that is a package, add it to the asset's requirements." if error.startswith("ModuleNotFound") else ""


def _pinned_resources_lent(context: StepContext, code: PythonCode) -> AbstractContextManager[None]:
    """Lets go of those that the code may open itself."""
    injected = set(context.asset_run.injected.values()) if code.imports_any("bruin") else set()
    pinned = filter(is_pinned, context.environment.connections.values())
    # A script may also get at a file through dlt, SQLAlchemy or the like.
    if not context.asset.is_staged:
        close_idle_files()
    return lent_to_a_child(
        [each for each in pinned if each.name in injected or code.imports_any("duckdb")], context.access
    )
