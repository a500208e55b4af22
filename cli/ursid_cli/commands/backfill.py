import os
from datetime import UTC, datetime, timedelta
from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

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

if TYPE_CHECKING:
    from ursid.windows import Window
    from ursid_cli.workspace import Workspace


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
    apply_interval_modifiers: options.ApplyModifiers = False,
    downstream: options.Downstream = False,
    tags: options.Tags = None,
    excluded_tags: options.ExcludedTags = None,
    selector: options.Selector = "",
    only: options.Only = None,
    sensor_mode: options.Sensors = options.SensorMode.WAIT,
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
    from ursid.runs import RunRequest
    from ursid.settings import Settings
    from ursid_cli.launch import Launcher
    from ursid_cli.terminal.transcript import Display
    from ursid_cli.workspace import Workspace, absolute, load_env_file, new_request

    if full_refresh:
        cause = "A backfill cannot be a full refresh: each window would throw away those before it."
        raise UsageError(cause, "Use `ursid run --full-refresh` for the first window, then backfill the rest.")
    if resume and (dry_run or start_date or end_date or partition):
        raise UsageError(
            "--continue keeps the backfill's own windows, and runs them.", "Give it no dates, --partition or --dry-run."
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
        **given(workers=workers, one_worker=one_worker, retries=retries, max_parallel=max_parallel),
        **given(on_failure=on_failure and on_failure.value),
    }
    again = repeated(config_file=config_file, env_file=env_file)
    display = Display(output is options.Format.JSON, verbose, not no_log_file, again, folder_of(workspace))
    settings, seconds = Settings.read(broker, storage, state), seconds_of("--timeout", timeout)
    launcher = Launcher(workspace, settings, display, not no_validation, seconds, new_duckdb_file, env_file)
    (confirm := partial(confirm_production, force=force or dry_run))(environment)
    if resume:
        raise typer.Exit(launcher.resume(new_request(**flags), id, backfill=True, confirm=confirm))  # type: ignore[arg-type]
    span = _span(start_date, end_date, timezone)
    flags |= {
        "created_at": datetime.now(UTC),
        "window": span,
        "start_was_given": True,
        "partition": _partition(partition, span, timezone, workspace, variant),
        "timezone": timezone,
        "selection": selection_of(workspace, places, tags, excluded_tags, selector=selector, downstream=downstream),
        "parts": parts_of(only),
        "apply_interval_modifiers": apply_interval_modifiers,
        "sensor_mode": sensor_mode.value,
    }
    request = RunRequest.model_validate(flags)
    if not dry_run:
        raise typer.Exit(launcher.start(request))
    from ursid_cli.terminal.plans import show_plan

    show_plan(launcher.plan(request), display)


def _span(start_date: str, end_date: str, zone_name: str) -> "Window":
    from ursid.partitions import time_zone
    from ursid.windows import Window, parse_time

    if not (start_date and end_date):
        raise UsageError("A backfill needs its span.", "Give --start-date and --end-date, such as 2024-01-31.")
    try:
        zone = time_zone(zone_name)
        start, stop = parse_time(start_date, zone), parse_time(end_date, zone)
        is_bare_date = len(end_date.strip()) <= len("2024-01-31")
        start, stop = start.astimezone(UTC), (stop + timedelta(days=is_bare_date)).astimezone(UTC)
    except (ValueError, OverflowError) as error:
        raise UsageError(str(error), "Check --start-date, --end-date and --timezone.") from None
    if start >= stop:
        raise UsageError(f"There is no time from {start_date} to {end_date}.", "Give an end that follows the start.")
    return Window(start, stop)


def _partition(asked: str, span: "Window", zone_name: str, workspace: "Workspace", variant: str) -> str:
    from ursid.partitions import partition

    schedule = workspace.settings(variant)[0].schedule.strip()
    unit = asked or (schedule if schedule.lower() not in ("", "continuous") else "daily")
    try:
        partition(span, unit, zone_name)
    except (ValueError, OverflowError) as error:
        source = "--partition" if asked else f"The pipeline's schedule, `{unit}`" if unit == schedule else "--end-date"
        raise UsageError(f"{source}: {error}", "Give another --partition.") from None
    return unit
