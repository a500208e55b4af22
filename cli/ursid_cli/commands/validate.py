from pathlib import Path
from typing import Annotated

import typer

from ursid.errors import errors_in
from ursid_cli import options
from ursid_cli.flag_values import check_since


def validate(
    path: Annotated[
        Path | None, typer.Argument(metavar="[PATH]", help="A project, a pipeline or an asset. [default: .]")
    ] = None,
    environment: options.EnvironmentName = "",
    config_file: options.ConfigFile = None,
    secrets_backend: options.SecretsBackend = None,
    variables: options.Variables = None,
    variant: options.Variant = "",
    excluded_tags: options.ExcludedTags = None,
    modified: options.Modified = False,
    since: options.Since = None,
    strict: Annotated[bool, typer.Option("--strict", help="Fail on any warning too.")] = False,
    output: options.Output = options.Format.PLAIN,
    # Bruin's flags for skipping the database and its question, which nothing here needs.
    fast: Annotated[bool, typer.Option("--fast", hidden=True)] = False,
    force: Annotated[bool, typer.Option("--force", "-f", hidden=True)] = False,
) -> None:
    """Find a project's mistakes, without a database."""
    from ursid.diagnostics.project_check import Flags
    from ursid.diagnostics.verdict import Scope, verdict_on
    from ursid.workspace import absolute
    from ursid_cli.terminal.json_output import print_json
    from ursid_cli.terminal.problems import show_problems
    from ursid_cli.terminal.wording import counted
    from ursid_coordinator.seen_columns import seen_columns

    check_since(since, modified)
    scope = Scope(absolute(path), excluded_tags or [], modified, since)
    verdict = verdict_on(scope, Flags(config_file, environment, variant, variables or []), seen_columns)
    problems, errors = verdict.problems, len(errors_in(verdict.problems))
    if output is options.Format.JSON:
        listed = [each.as_json() for each in problems]
        print_json({"pipelines": verdict.pipelines, "assets": verdict.assets, "problems": listed})
    else:
        show_problems(problems, source_lines=verdict.source_lines)
        found = f"{counted(errors, 'error')}, {counted(len(problems) - errors, 'warning')}"
        checked = f"{counted(verdict.assets, 'asset')} in {counted(verdict.pipelines, 'pipeline')}"
        if verdict.revisions:
            checked += f", changed since {' and '.join(verdict.revisions)}"
        print(f"\nChecked {checked}: {found}." if problems else f"Checked {checked}: all is well.")
        if strict and problems and not errors:
            print("With --strict, a warning fails the check.")
    raise typer.Exit(1 if errors or (strict and problems) else 0)
