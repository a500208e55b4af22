import os
import sys
from collections.abc import Callable
from contextlib import closing
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from ursid.errors import UrsidError
from ursid_cli import options
from ursid_cli.flag_groups import with_flag_groups
from ursid_cli.run_flags import ProjectFlags

if TYPE_CHECKING:
    from ursid_worker.relations import Batch


@with_flag_groups
def preview(
    *,
    asset: Annotated[str, Argument(metavar="ASSET", help="An asset that gives rows, by path or name.")],
    limit: Annotated[int, Option("--limit", "-l", min=0, metavar="N", help="At most this many rows.")] = 20,
    start_date: options.StartDate = "",
    end_date: options.EndDate = "",
    project: ProjectFlags,
    output: options.Output = options.Format.PLAIN,
) -> None:
    """Show an asset's rows and their types, without writing its table.

    A Python asset's code does run, on this machine, so its side effects do happen: files that it writes, services that
    it calls.
    """
    from ursid.masking import LiveMask
    from ursid.messages import Attempt, Step, StepKind
    from ursid.settings import Settings
    from ursid.storage import open_storage
    from ursid_cli.terminal.results import print_json_rows, print_plain
    from ursid_cli.terminal.wording import counted
    from ursid_worker.context import StepContext, WorkerContext
    from ursid_worker.handover import handed_over
    from ursid_worker.lease import Lease
    from ursid_worker.output import StepOutput
    from ursid_worker.preview import preview as first_rows

    workspace, asset_run = project.one_asset(asset, start_date, end_date)
    run, settings = asset_run.run, Settings.read(broker="")
    os.chdir(workspace.root)
    step = Step(StepKind.EXTRACT, asset_run.asset.name, run.request.window)
    chosen = workspace.config.environment(project.environment)
    attempt = Attempt(run.id, run.epoch, run.pipeline.name, step, 1, chosen.name, chosen.schema_prefix)
    printed = StepOutput(LiveMask(workspace.config, settings), lambda lines: print(*lines, sep="\n", file=sys.stderr))
    worker = WorkerContext(workspace.config, open_storage(settings, workspace.root), settings.cache)
    context = StepContext(attempt, asset_run, workspace.root, worker, chosen, Lease(), printed, only_looks=True)
    seen = 0

    def produce(give: "Callable[[Batch], None]") -> None:
        nonlocal seen
        try:
            # One row more shows whether there are others.
            for batch in first_rows(context, limit + 1):
                give(batch.part(0, max(limit - seen, 0)))
                seen += len(batch)
        finally:
            printed.close()

    try:
        with closing(handed_over(produce, context.lease.cancel)) as batches:
            if output is options.Format.JSON:
                print_json_rows(batches, with_types=True)
            elif (count := print_plain(batches, with_types=True)) is not None:
                print(f"({'the first ' if seen > limit else ''}{counted(count, 'row')})")
    except UrsidError as error:
        raise UrsidError(printed.mask(str(error))) from None
