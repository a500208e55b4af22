"""Groups of flags that commands share, and what they come to."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from typer import Exit

from ursid.errors import ProjectError, UsageError, errors_in
from ursid_cli import options
from ursid_cli.flag_values import check_since, given, repeated, seconds_of, words

if TYPE_CHECKING:
    from ursid.asset_in_run import AssetInRun
    from ursid.workspace import Workspace
    from ursid_cli.choosing import RequestFor
    from ursid_cli.project_launch import ProjectLauncher


@dataclass(frozen=True, kw_only=True)
class ProjectFlags:
    """Which connections and variables the pipeline has."""

    environment: options.EnvironmentName = ""
    config_file: options.ConfigFile = None
    secrets_backend: options.SecretsBackend = None
    env_file: options.EnvFile = None
    variables: options.Variables = None
    variant: options.Variant = ""

    def __post_init__(self) -> None:
        # Typer would split the variable's JSON at its spaces.
        if not self.variables and (inherited := os.environ.get("BRUIN_VARS")):
            object.__setattr__(self, "variables", [inherited])

    def workspaces(self, paths: list[Path]) -> list["Workspace"]:
        from ursid.workspace import Workspace, absolute, load_env_file

        load_env_file(self.env_file)
        return Workspace.all_at([absolute(path) for path in paths] or [Path.cwd()], self.config_file)

    def one_asset(
        self, given: str, start_date: str, end_date: str, *, validates: bool = True, **flags: object
    ) -> tuple["Workspace", "AssetInRun"]:
        """The asset with that path or name, as a run with these flags would see it."""
        from ursid.analysis.validation import asset_problems
        from ursid.asset_in_run import AssetInRun
        from ursid.workspace import Workspace, find_asset, load_env_file, place_of

        load_env_file(self.env_file)
        workspace, flags = (
            Workspace.around(place_of(given), self.config_file),
            flags | {"environment": self.environment},
        )
        loaded, run = workspace.load(
            workspace.request(start_date, end_date, self.variant, self.variables or [], **flags)
        )
        asset = find_asset(loaded, given)
        if validates and (errors := errors_in(asset_problems(loaded, run, [asset.name]))):
            raise ProjectError(dict.fromkeys(errors))
        return workspace, AssetInRun(run, asset, run.request.window)

    def request_fields(self) -> dict[str, object]:
        return {"environment": self.environment, "variant": self.variant, "overrides": self.variables or []}


@dataclass(frozen=True, kw_only=True)
class SelectionFlags:
    """Which assets run, and which of their steps."""

    downstream: options.Downstream = False
    tags: options.Tags = None
    excluded_tags: options.ExcludedTags = None
    selector: options.Selector = ""
    modified: options.Modified = False
    since: options.Since = None
    only: options.Only = None

    def __post_init__(self) -> None:
        check_since(self.since, self.modified)

    def narrow(self, launcher: "ProjectLauncher", request_for: "RequestFor") -> "RequestFor":
        """Names the modified assets now, so that --continue or a server takes the same. Exits if there are none."""
        if not self.modified:
            return request_for
        from ursid_cli.choosing import only_modified

        display = launcher.launcher.display
        found = only_modified(launcher.workspaces, launcher.variant, launcher.overrides, request_for, self.since)
        display.say(str(found))
        if not found.leaves_any:
            if display.as_json:
                display.print_json({"run": None, "status": "succeeded", "since": found.revision.commit})
            raise Exit
        return found.request_for

    def request_fields(
        self, workspace: "Workspace", paths: list[Path], *, push_metadata: bool = False
    ) -> dict[str, object]:
        from ursid.project.selection import Selection
        from ursid.workspace import absolute

        selection = Selection(
            paths=workspace.selected_paths([absolute(path) for path in paths]) if paths else [],
            tags=words(self.tags),
            excluded_tags=words(self.excluded_tags),
            selector=self.selector,
            downstream=self.downstream,
        )
        parts = words(self.only) or ["main", "checks"]
        if unknown := set(parts) - {"main", "checks", "push-metadata"}:
            raise UsageError(f"--only cannot be `{unknown.pop()}`.", "Use main, checks or push-metadata.")
        return {"selection": selection, "parts": [*parts, "push-metadata"] if push_metadata else parts}


@dataclass(frozen=True, kw_only=True)
class LaunchFlags:
    """Where and how the steps are carried out, and what is shown of them."""

    detach: options.Detach = False
    workers: options.Workers = None
    one_worker: options.OneWorker = False
    new_duckdb_file: options.NewDuckDBFile = False
    timeout: options.Timeout = ""
    force: options.Force = False
    no_validation: options.NoValidation = False
    query_annotations: options.QueryAnnotations = ""
    broker: options.Broker = None
    storage: options.StorageUrl = None
    state: options.StateUrl = None
    output: options.Output = options.Format.PLAIN
    no_color: options.NoColor = False
    no_log_file: options.NoLogFile = False
    no_timestamp: options.NoTimestamp = False
    minimal_logs: options.MinimalLogs = False
    interactive: options.Interactive = False
    verbose: options.Verbose = False

    def __post_init__(self) -> None:
        if self.interactive and self.detach:
            raise UsageError("--interactive shows the run here, and --detach returns at once.", "Give one of them.")

    def apply_no_color(self) -> None:
        if self.no_color:
            os.environ["NO_COLOR"] = "1"

    def request_fields(self) -> dict[str, object]:
        always = {"timeout": seconds_of("--timeout", self.timeout), "validates": not self.no_validation}
        return {
            **always,
            **given(workers=self.workers, one_worker=self.one_worker, query_annotations=self.query_annotations),
        }

    def launcher(
        self, paths: list[Path], project: ProjectFlags, again: tuple[str, ...], *, dry_run: bool
    ) -> "ProjectLauncher":
        """`again` are the flags that a command must repeat to continue the run."""
        from ursid.settings import Settings
        from ursid_cli.launch import Launcher
        from ursid_cli.project_launch import ProjectLauncher
        from ursid_cli.terminal.transcript import Display

        workspaces = project.workspaces(paths)
        folder = os.path.relpath(workspaces[0].pipeline_file.parent)
        again += repeated(no_timestamp=self.no_timestamp, interactive=self.interactive)
        display = Display(
            self.output is options.Format.JSON,
            self.verbose,
            not self.no_log_file,
            again,
            folder,
            timestamps=not self.no_timestamp,
            heading=not self.minimal_logs,
            insists_on_live=self.interactive,
        )
        settings = Settings.read(self.broker, self.storage, self.state)
        first = Launcher(
            workspaces[0],
            settings,
            display,
            self.detach,
            self.new_duckdb_file,
            project.env_file,
            project.config_file,
            dry_run,
        )
        return ProjectLauncher(
            first, workspaces, [str(path) for path in paths], project.variant, project.variables or []
        )
