import os
from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from ursid.errors import UsageError
from ursid_cli import options
from ursid_cli.commands.launching import (
    confirm_production,
    folder_of,
    given,
    parts_of,
    repeated,
    seconds_of,
    selection_of,
)


class OnFailure(StrEnum):
    STOP = "stop"
    CONTINUE = "continue"
    FAIL_FAST = "fail-fast"


def backfill(
    paths: options.Paths = None,
    start_date: Annotated[str, Option(metavar="TIME", help="The first window's start: an ISO date or time.")] = "",
    end_date: Annotated[str, Option(metavar="TIME", help="The last day, or the first moment left out.")] = "",
    partition: Annotated[
        str,
        Option(
            metavar="UNIT",
            help="hourly, daily, weekly, monthly, yearly, or a length like 6h. [default: the schedule, else daily]",
        ),
    ] = "",
    timezone: Annotated[str, Option(metavar="ZONE", help="Where days begin and end.")] = "UTC",
    max_parallel: Annotated[
        int | None, Option(min=1, metavar="N", help="Most windows in flight. [default: enough to fill every slot]")
    ] = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Explain the plan, and run nothing.")] = False,
    resume: Annotated[
        bool, Option("--continue", help="Run what the last backfill left. An id after it names another.")
    ] = False,
    on_failure: Annotated[
        OnFailure | None, Option(help="What a failure does to later windows. [default: stop]")
    ] = None,
    retries: Annotated[
        int | None, Option(min=0, metavar="N", help="Retries for assets that set none. [default: the pipeline's]")
    ] = None,
    environment: options.EnvironmentName = "",
    config_file: options.ConfigFile = None,
    env_file: options.EnvFile = None,
    variables: options.Variables = None,
    variant: options.Variant = "",
    full_refresh: Annotated[bool, Option("--full-refresh", "-r", hidden=True)] = False,
    apply_interval_modifiers: options.ApplyModifiers = True,
    downstream: options.Downstream = False,
    tags: options.Tags = None,
    excluded_tags: options.ExcludedTags = None,
    selector: options.Selector = "",
    only: options.Only = None,
    sensor_mode: options.Sensors = options.SensorMode.WAIT,
    detach: options.Detach = False,
    workers: options.Workers = None,
    one_worker: options.OneWorker = False,
    new_duckdb_file: options.NewDuckDBFile = False,
    timeout: options.Timeout = "",
    force: options.Force = False,
    no_validation: options.NoValidation = False,
    broker: options.Broker = None,
    storage: options.StorageUrl = None,
    state: options.StateUrl = None,
    output: options.Output = options.Format.PLAIN,
    no_color: options.NoColor = False,
    no_log_file: options.NoLogFile = False,
    verbose: options.Verbose = False,
) -> None:
    """Run many windows in parallel, with the result of running them one by one."""
    from ursid.requesting import new_backfill, new_request
    from ursid.settings import Settings
    from ursid.workspace import Workspace, absolute, load_env_file
    from ursid_cli.launch import Launcher
    from ursid_cli.terminal.transcript import Display

    if resume and (dry_run or start_date or end_date or partition or full_refresh):
        raise UsageError(
            "--continue keeps the backfill's own windows, and runs them.",
            "Give it no dates, --partition, --full-refresh or --dry-run.",
        )
    load_env_file(env_file)
    if no_color:
        os.environ["NO_COLOR"] = "1"
    paths = paths or []
    id = str(paths.pop()) if resume and paths and not paths[-1].exists() else ""
    places = [absolute(path) for path in paths]
    workspace = Workspace.around(places[0] if places else Path.cwd(), config_file)
    flags = {
        "environment": environment,
        "variant": variant,
        "overrides": variables or [],
        "timeout": seconds_of("--timeout", timeout),
        "validates": not no_validation,
        "full_refresh": full_refresh,
        **given(workers=workers, one_worker=one_worker, retries=retries, max_parallel=max_parallel),
        **given(on_failure=on_failure and on_failure.value),
    }
    again = repeated(config_file=config_file, env_file=env_file)
    display = Display(output is options.Format.JSON, verbose, not no_log_file, again, folder_of(workspace))
    launcher = Launcher(
        workspace, Settings.read(broker, storage, state), display, detach, new_duckdb_file, env_file, config_file
    )
    (confirm := partial(confirm_production, force=force or dry_run))(environment)
    if resume:
        raise typer.Exit(launcher.resume(new_request("", "", **flags), id, backfill=True, confirm=confirm))
    flags |= {
        "selection": selection_of(workspace, places, tags, excluded_tags, selector=selector, downstream=downstream),
        "parts": parts_of(only),
        "apply_interval_modifiers": apply_interval_modifiers,
        "sensor_mode": sensor_mode.value,
    }
    request = new_backfill(workspace.settings(variant)[0], start_date, end_date, partition, timezone, **flags)
    if not dry_run:
        raise typer.Exit(launcher.start(request))
    from ursid_cli.terminal.plans import show_plan

    show_plan(launcher.plan(request), display)
