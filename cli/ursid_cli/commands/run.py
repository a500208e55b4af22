import os
from functools import partial
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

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


def run(
    paths: options.Paths = None,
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
    only: options.Only = None,
    push_metadata: Annotated[bool, Option("--push-metadata", help="Write descriptions as comments.")] = False,
    sensor_mode: options.Sensors = options.SensorMode.WAIT,
    resume: Annotated[
        bool, Option("--continue", help="Run what the last run left, with its window and flags.")
    ] = False,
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
    """Run a pipeline, or some of its assets."""
    from ursid.requesting import new_request
    from ursid.settings import Settings
    from ursid.workspace import Workspace, absolute, load_env_file
    from ursid_cli.launch import Launcher
    from ursid_cli.terminal.transcript import Display

    load_env_file(env_file)
    if no_color:
        os.environ["NO_COLOR"] = "1"
    places = [absolute(path) for path in paths or []]
    workspace = Workspace.around(places[0] if places else Path.cwd(), config_file)
    request = new_request(
        start_date,
        end_date,
        environment=environment,
        variant=variant,
        overrides=variables or [],
        selection=selection_of(workspace, places, tags, excluded_tags, selector=selector, downstream=downstream),
        parts=parts_of(only, push_metadata),
        full_refresh=full_refresh,
        apply_interval_modifiers=apply_interval_modifiers,
        sensor_mode=sensor_mode.value,
        timeout=seconds_of("--timeout", timeout),
        validates=not no_validation,
        **given(workers=workers, one_worker=one_worker),
    )
    again = repeated(environment=environment, variant=variant, config_file=config_file, env_file=env_file)
    display = Display(output is options.Format.JSON, verbose, not no_log_file, again, folder_of(workspace))
    launcher = Launcher(
        workspace, Settings.read(broker, storage, state), display, detach, new_duckdb_file, env_file, config_file
    )
    (confirm := partial(confirm_production, force=force))(environment)
    raise typer.Exit(launcher.resume(request, confirm=confirm) if resume else launcher.start(request))
