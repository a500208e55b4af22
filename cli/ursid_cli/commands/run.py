import os
import shlex
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from ursid.errors import UrsidError, UsageError
from ursid_cli import options


class SensorMode(StrEnum):
    WAIT = "wait"
    ONCE = "once"
    SKIP = "skip"


def run(
    paths: Annotated[
        list[Path] | None, Argument(metavar="[PATH]...", help="A pipeline's folder, or assets. [default: .]")
    ] = None,
    start_date: options.StartDate = "",
    end_date: options.EndDate = "",
    environment: options.EnvironmentName = "",
    config_file: options.ConfigFile = None,
    env_file: options.EnvFile = None,
    variables: options.Variables = None,
    variant: options.Variant = "",
    full_refresh: options.FullRefresh = False,
    apply_interval_modifiers: options.ApplyModifiers = False,
    downstream: options.Downstream = False,
    tags: options.Tags = None,
    excluded_tags: options.ExcludedTags = None,
    selector: options.Selector = "",
    only: Annotated[list[str] | None, Option(metavar="PART", help="main, checks or push-metadata.")] = None,
    push_metadata: Annotated[bool, Option("--push-metadata", help="Write descriptions as comments.")] = False,
    sensor_mode: Annotated[SensorMode, Option(help="Wait for sensors, look once, or skip them.")] = SensorMode.WAIT,
    resume: Annotated[
        bool, Option("--continue", help="Run what the last run left, with its window and flags.")
    ] = False,
    workers: Annotated[
        int | None, Option(min=1, metavar="N", help="Most steps at once. [default: 16 embedded, no cap on a cluster]")
    ] = None,
    one_worker: Annotated[bool, Option("--one-worker", help="Keep all steps on one worker, to share files.")] = False,
    new_duckdb_file: Annotated[
        bool, Option("--new-duckdb-file", help="Accept a worker's DuckDB file that earlier runs did not write to.")
    ] = False,
    timeout: Annotated[str, Option(metavar="DURATION", help="Stop the run after this long: 90, 90s, 1h30m.")] = "",
    force: options.Force = False,
    no_validation: Annotated[bool, Option("--no-validation", help="Start without checking the assets first.")] = False,
    broker: options.Broker = None,
    storage: options.StorageUrl = None,
    state: options.StateUrl = None,
    output: options.Output = options.Format.PLAIN,
    no_color: options.NoColor = False,
    no_log_file: Annotated[bool, Option("--no-log-file", help="Keep no log in .ursid/logs.")] = False,
    verbose: Annotated[bool, Option("--verbose", help="Show every move of every step.")] = False,
) -> None:
    """Run a pipeline, or some of its assets."""
    from ursid.project.selection import Selection
    from ursid.settings import Settings
    from ursid.windows import parse_duration
    from ursid_cli.launch import Launcher
    from ursid_cli.terminal.report import Display
    from ursid_cli.workspace import Workspace, absolute, load_env_file, new_request

    load_env_file(env_file)
    if no_color:
        os.environ["NO_COLOR"] = "1"
    places = [absolute(path) for path in paths or [Path()]]
    workspace = Workspace.around(places[0], config_file)
    selection = Selection(
        paths=workspace.selected_paths(places) if paths else [],
        tags=_split(tags),
        excluded_tags=_split(excluded_tags),
        selector=selector,
        downstream=downstream,
    )
    request = new_request(
        start_date,
        end_date,
        environment=environment,
        variant=variant,
        overrides=variables or [],
        selection=selection,
        parts=_parts(_split(only), push_metadata),
        full_refresh=full_refresh,
        apply_interval_modifiers=apply_interval_modifiers,
        sensor_mode=sensor_mode.value,
        workers=workers,
        one_worker=one_worker,
    )
    try:
        seconds = parse_duration(timeout) if timeout else None
    except ValueError as error:
        raise UsageError(f"--timeout: {error}") from None
    folder = os.path.relpath(workspace.pipeline_file.parent)
    kept = {"--environment": environment, "--variant": variant, "--config-file": config_file, "--env-file": env_file}
    again = ["ursid", "run", *([folder] * (folder != ".")), "--continue"]
    again += [str(word) for flag in kept.items() if flag[1] for word in flag]
    display = Display(output is options.Format.JSON, verbose, not no_log_file, shlex.join(again))
    settings = Settings.read(broker, storage, state)
    launcher = Launcher(workspace, settings, display, not no_validation, seconds, new_duckdb_file, env_file)
    if not force:
        confirm_production(environment)
    raise typer.Exit(launcher.resume(request) if resume else launcher.start(request))


def _split(given: list[str] | None) -> list[str]:
    return [word.strip() for each in given or [] for word in each.split(",") if word.strip()]


def _parts(only: list[str], push_metadata: bool) -> list[str]:
    if unknown := set(only) - {"main", "checks", "push-metadata"}:
        raise UsageError(f"--only cannot be `{unknown.pop()}`.", "Use main, checks or push-metadata.")
    return [*(only or ["main", "checks"]), *(["push-metadata"] * push_metadata)]


def confirm_production(environment: str) -> None:
    if "prod" in environment.lower():
        try:
            typer.confirm(f"`{environment}` looks like production. Run there?", abort=True, err=True)
        except typer.Abort:
            raise UrsidError(f"Nothing was run in `{environment}`.", "Answer y, or give --force.") from None
