"""The commands that look at runs from another terminal, and stop them."""

import time
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from ursid.errors import UrsidError, UsageError, did_you_mean
from ursid_cli import options
from ursid_cli.run_store import opened_store

if TYPE_CHECKING:
    from ursid_coordinator.store.runs import RunStore
    from ursid_coordinator.store.stored_runs import StoredRun

_POLL_SECONDS = 0.25
_RUN_HELP = "A run's id, or a part of it that no other has."
AnyRun = Annotated[str, Argument(metavar="[RUN]", help=f"{_RUN_HELP} [default: the latest]", show_default=False)]


def _named_or_latest(store: "RunStore", given: str) -> "StoredRun":
    if found := [store.find(given)] if given else store.latest(1):
        return found[0]
    raise UrsidError("There are no runs yet.", "Start one with `ursid run`.")


def _require_part(asset: str, run: "StoredRun") -> None:
    if asset and asset not in run.assets:
        remedy = did_you_mean(asset, run.assets, "`ursid status` lists its assets.")
        raise UrsidError(f"`{asset}` has no part in the run {run.id}.", remedy)


def _window_at(time: str, run: "StoredRun") -> str:
    """The key of the run's window that holds that time."""
    from ursid.partitions import time_zone
    from ursid.windows import parse_time

    try:
        moment = parse_time(time, time_zone(run.request.timezone))
    except (ValueError, OverflowError) as error:
        raise UsageError(str(error), "Check --window.") from None
    if key := next((each.key for each in run.request.all_windows() if each.start <= moment < each.stop), None):
        return key
    raise UrsidError(f"The {run.noun} {run.id} has no window at {time}.", "`ursid runs` shows its span.")


def runs(
    limit: Annotated[int, Option("--limit", "-n", min=1, metavar="N", help="How many to list.")] = 20,
    pipeline: Annotated[str, Option(metavar="NAME", help="Only this pipeline's.")] = "",
    state: options.StateUrl = None,
    output: options.Output = options.Format.PLAIN,
) -> None:
    """List the latest runs and backfills."""
    from ursid_cli.terminal.history import show_pauses, show_runs

    with opened_store(state) as store:
        latest = store.latest(limit, pipelines=[pipeline] if pipeline else None)
        show_runs(latest, as_json=output is options.Format.JSON)
        show_pauses(store, pipeline)


def status(
    run: AnyRun = "",
    *,
    sql: Annotated[bool, Option("--sql", help="Print the SQL that each step sent.")] = False,
    asset: Annotated[str, Option(metavar="NAME", help="Only this asset's steps.")] = "",
    window: Annotated[str, Option(metavar="TIME", help="Only the window that holds this date or time.")] = "",
    every_step: Annotated[
        bool, Option("--all", help="List every step, however many there are. With --sql, every attempt.")
    ] = False,
    state: options.StateUrl = None,
    output: options.Output = options.Format.PLAIN,
) -> None:
    """Show a run's commit, variables and steps, and why each step that waits does."""
    from ursid_cli.terminal.history import show_pauses, show_status

    with opened_store(state) as store:
        if not run:
            show_pauses(store)
        found = _named_or_latest(store, run)
        if run:
            show_pauses(store, found.pipeline)
        _require_part(asset, found)
        key, as_json = window and _window_at(window, found), output is options.Format.JSON
        show_status(store, found, every_step=every_step, as_json=as_json, with_sql=sql, asset=asset, window=key)


def logs(
    run: AnyRun = "",
    asset: Annotated[str, Argument(metavar="[ASSET]", help="Only this asset's lines.", show_default=False)] = "",
    follow: Annotated[bool, Option("--follow", "-f", help="Keep printing until the run ends.")] = False,
    state: options.StateUrl = None,
    output: options.Output = options.Format.PLAIN,
) -> None:
    """Print what a run's assets printed, and its failures and retries."""
    from ursid_cli.terminal.history import show_log_entry

    with opened_store(state) as store:
        found, last = _named_or_latest(store, run), 0
        _require_part(asset, found)
        while True:
            # Asked first, so that a run which has just ended has its last lines read.
            more_will_come = follow and store.find(found.id).alive
            entries = store.log(found.id, last, asset=asset)
            for entry in entries:
                show_log_entry(entry, found, as_json=output is options.Format.JSON)
                last = entry.number
            if not entries and not more_will_come:
                return
            time.sleep(0 if entries else _POLL_SECONDS)


def cancel(run: Annotated[str, Argument(metavar="RUN", help=_RUN_HELP)], state: options.StateUrl = None) -> None:
    """Stop a run, wherever it was started. What it has committed stays, and `--continue` does the rest."""
    from ursid_cli.identity import user_at_host
    from ursid_coordinator.store.stored_runs import Status

    with opened_store(state) as store:
        found = store.find(run)
        if not found.alive and found.status is not Status.ABANDONED:
            typer.echo(f"{found.id} has ended already: {found.status}.")
            return
        while found.alive or found.status is Status.ABANDONED:
            store.cancel(found.id, user_at_host())
            time.sleep(_POLL_SECONDS)
            found = store.find(found.id)
        typer.echo(f"{found.id}: {found.status}.")
