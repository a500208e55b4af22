import sys
from typing import Annotated

from typer import Argument, Option

from ursid_cli import options
from ursid_cli.flag_groups import with_flag_groups
from ursid_cli.run_flags import ProjectFlags


@with_flag_groups
def render(
    *,
    asset: Annotated[str, Argument(metavar="ASSET", help="A SQL asset or a query sensor, by path or name.")],
    start_date: options.StartDate = "",
    end_date: options.EndDate = "",
    project: ProjectFlags,
    full_refresh: options.FullRefresh = False,
    apply_interval_modifiers: options.ApplyModifiers = False,
    raw_query: Annotated[bool, Option("--raw-query", help="Only the query, without hooks and strategy.")] = False,
    output: options.Output = options.Format.PLAIN,
) -> None:
    """Show the SQL that an asset would run."""
    from ursid_cli.terminal.json_output import print_json
    from ursid_worker.writing.showing import shown_sql

    flags = {"full_refresh": full_refresh, "apply_interval_modifiers": apply_interval_modifiers}
    workspace, asset_run = project.one_asset(asset, start_date, end_date, validates=True, **flags)
    sql = shown_sql(asset_run, workspace.config.environment(project.environment), workspace.root, raw=raw_query)
    if output is options.Format.JSON:
        print_json({"asset": asset_run.asset.name, "query": sql})
    elif sys.stdout.isatty():
        from rich.console import Console
        from rich.syntax import Syntax

        Console().print(Syntax("", "sql", theme="ansi_dark").highlight(sql), soft_wrap=True, end="")
    else:
        print(sql)
