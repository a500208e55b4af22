import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Option

from ursid.errors import UrsidError, UsageError
from ursid_cli import options


class RowFormat(StrEnum):
    PLAIN = "plain"
    JSON = "json"
    CSV = "csv"


def query(
    connection: Annotated[
        str, Option("--connection", "-c", metavar="NAME", help="A connection of the config file.")
    ] = "",
    asset: Annotated[
        str, Option(metavar="ASSET", help="Use this asset's connection and variables; with no --query, its query too.")
    ] = "",
    sql: Annotated[str, Option("--query", "-q", metavar="SQL", help="The SQL to run.")] = "",
    limit: Annotated[int | None, Option("--limit", "-l", min=0, metavar="N", help="At most this many rows.")] = None,
    start_date: options.StartDate = "",
    end_date: options.EndDate = "",
    environment: options.EnvironmentName = "",
    config_file: options.ConfigFile = None,
    env_file: options.EnvFile = None,
    variables: options.Variables = None,
    variant: options.Variant = "",
    output: Annotated[RowFormat, Option("--output", "-o", help="The form of the result.")] = RowFormat.PLAIN,
) -> None:
    """Run SQL on a connection, from this machine, and show the rows."""
    from ursid.config import Config
    from ursid.project.asset import Kind, Strategy
    from ursid.project.layout import find_config, find_root
    from ursid.requesting import new_request
    from ursid.scope import Scope
    from ursid.settings import Settings
    from ursid.workspace import Workspace, find_asset, load_env_file, place_of
    from ursid_cli.terminal.tables import print_csv, print_json, print_table
    from ursid_cli.terminal.wording import counted
    from ursid_worker.masking import Mask, known_secrets
    from ursid_worker.warehouses import Access, open_warehouse
    from ursid_worker.writing.prefixes import enter_prefix, with_prefix

    if not asset and not (connection and sql):
        raise UsageError("There is nothing to run.", "Give --connection and --query, or --asset.")
    load_env_file(env_file)
    # Set for an asset's own query, which is run read-only.
    setup = None
    if asset:
        request = new_request(start_date, end_date, environment=environment, variant=variant, overrides=variables or [])
        workspace = Workspace.around(place_of(asset), config_file)
        loaded, run = workspace.load(request)
        scope = Scope(run, find_asset(loaded, asset), request.window)
        config, root, connection = workspace.config, workspace.root, connection or scope.connection
        if sql:
            sql = scope.renderer.render(sql, "--query")
        elif scope.asset.kind is Kind.SQL and scope.asset.materialization.strategy is not Strategy.DDL:
            setup, own = scope.for_reading()
            sql = own.text
        else:
            sql = f"SELECT * FROM {scope.this}"
    else:
        config, root = Config.read(config_file or find_config(Path.cwd())), find_root(Path.cwd())
    chosen = config.environment(environment)
    access = Access(
        root, say=lambda text: print(text, file=sys.stderr), schema_prefix=chosen.schema_prefix * bool(asset)
    )
    try:
        with open_warehouse(chosen.connection(connection), access) as db:
            enter_prefix(db)
            if not (found := db.dialect.statements(sql)):
                raise UrsidError("The query is empty.")
            parts = [each.text for each in found]
            if limit is not None and found[-1].is_query:
                parts[-1] = f"SELECT * FROM (\n{parts[-1]}\n) AS answer LIMIT {limit}"
            if setup is None:
                result = db.query(with_prefix(";\n".join(parts), db))
            else:
                session = [with_prefix(each.text, db, reading=True) for each in setup]
                result = db.read(with_prefix(parts[-1], db, reading=True), session)
    except UrsidError as error:
        raise UrsidError(Mask(known_secrets(config, Settings.read(broker="")))(str(error))) from None
    if output is RowFormat.JSON:
        print_json({"columns": [{"name": name} for name in result.columns], "rows": result.rows})
    elif output is RowFormat.CSV:
        print_csv(result.columns, result.rows)
    elif result.columns:
        print_table(result.columns, result.rows)
        print(f"({counted(len(result.rows), 'row')})")
