import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, nullcontext
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from ursid.errors import UrsidError, UsageError
from ursid_cli import options
from ursid_cli.flag_groups import with_flag_groups
from ursid_cli.run_flags import ProjectFlags

if TYPE_CHECKING:
    from ursid.asset_in_run import AssetInRun
    from ursid_worker.relations import Batch
    from ursid_worker.warehouses.warehouse import Warehouse


class RowFormat(StrEnum):
    PLAIN = "plain"
    JSON = "json"
    CSV = "csv"


@with_flag_groups
def query(
    *,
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
    project: ProjectFlags,
    output: Annotated[RowFormat, Option("--output", "-o", help="The form of the result.")] = RowFormat.PLAIN,
) -> None:
    """Run SQL on a connection, from this machine, and show the rows."""
    from ursid.config import Config
    from ursid.project.layout import find_config, find_root
    from ursid.workspace import load_env_file
    from ursid_cli.terminal.results import print_csv, print_json_rows, print_plain
    from ursid_cli.terminal.wording import counted
    from ursid_worker.handover import handed_over
    from ursid_worker.warehouses.access import Access
    from ursid_worker.warehouses.opening import open_warehouse

    if not asset and not (connection and sql):
        raise UsageError("There is nothing to run.", "Give --connection and --query, or --asset.")
    asset_run = None
    if asset:
        workspace, asset_run = project.one_asset(asset, start_date, end_date, validates=False)
        config, root, connection = workspace.config, workspace.root, connection or asset_run.connection
    else:
        load_env_file(project.env_file)
        config, root = Config.read(project.config_file or find_config(Path.cwd())), find_root(Path.cwd())
    chosen = config.environment(project.environment)
    prefix = chosen.schema_prefix if asset_run else ""
    access = Access(root, say=lambda text: print(text, file=sys.stderr), schema_prefix=prefix)

    def produce(give: "Callable[[Batch], None]") -> None:
        seen = 0
        with open_warehouse(chosen.connection(connection), access) as db:
            for batch in _ask_as_asset(asset_run, db, sql, limit) if asset_run else _ask(db, sql, limit, nullcontext):
                # The warehouse limits only a query, and not SHOW or RETURNING.
                give(batch if limit is None else batch.part(0, max(limit - seen, 0)))
                seen += len(batch)

    try:
        with closing(handed_over(produce, access.lease.cancel)) as batches:
            if output is RowFormat.JSON:
                print_json_rows(batches)
            elif output is RowFormat.CSV:
                print_csv(batches)
            elif (count := print_plain(batches)) is not None:
                print(f"({counted(count, 'row')})")
    except UrsidError as error:
        from ursid.masking import Mask, known_secrets
        from ursid.settings import Settings

        raise UrsidError(Mask(known_secrets(config, Settings.read(broker="")))(str(error))) from None


def _ask_as_asset(asset_run: "AssetInRun", db: "Warehouse", template: str, limit: int | None) -> "Iterator[Batch]":
    """Without a template, the asset's own rows are read, and nothing is written."""
    from ursid.project.asset import Kind, Strategy
    from ursid_worker.user_sql.choosing import user_sql

    sql = user_sql(asset_run, db, reading=not template, templates=[template])
    if template:
        return _ask(db, sql.asset_run.renderer.render(template, "--query"), limit, sql.querying)
    if asset_run.asset.kind is not Kind.SQL or asset_run.asset.materialization.strategy is Strategy.DDL:
        return _ask(db, f"SELECT * FROM {sql.asset_run.this}", limit, nullcontext)
    setup, own = sql.asset_run.for_reading()
    session = [sql.text(each.text) for each in setup]
    return db.read(sql.text(own.text), session, limit)


def _ask(
    db: "Warehouse", sql: str, limit: int | None, querying: "Callable[[str], AbstractContextManager[str]]"
) -> "Iterator[Batch]":
    """What a script writes is committed before a row is shown, so that a reader who leaves cannot undo it."""
    from ursid.statements import Effect

    if not (statements := db.dialect.statements(sql)):
        raise UrsidError("The query is empty.")
    writes = any(each.effect in (Effect.DML, Effect.OTHER_WRITE) for each in statements)
    held: list[Batch] = []
    with querying(";\n".join(each.text for each in statements)) as text:
        batches = db.first_batches(text, limit) if db.dialect.statements(text) else ()
        if writes:
            held += batches
        else:
            yield from batches
    yield from held
