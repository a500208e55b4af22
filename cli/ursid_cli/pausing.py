"""Pauses and resumes a pipeline or a backfill, and says what that leaves going or stopped."""

from contextlib import suppress
from pathlib import Path

import typer

from ursid.errors import UrsidError, UsageError, did_you_mean
from ursid.project.layout import find_pipelines, find_root
from ursid.workspace import Workspace
from ursid_cli.identity import user_at_host
from ursid_cli.terminal.transcript import plain
from ursid_coordinator.store.activity import scopes_on_record
from ursid_coordinator.store.pauses import Pauses, Scope
from ursid_coordinator.store.runs import RunStore
from ursid_coordinator.store.series import runs_of_series
from ursid_coordinator.store.servers import live_offers
from ursid_coordinator.store.stored_runs import Status, StoredRun

# A shorter part of an id could as well be a misspelt name.
_SHORTEST_ID = 8


def scopes_here() -> set[Scope]:
    """Those of this project that can be read."""
    files, found = list[Path](), set[Scope]()
    with suppress(UrsidError):
        files = find_pipelines(find_root(Path.cwd()))
    for file in files:
        with suppress(UrsidError):
            workspace = Workspace.around(file, None)
            found |= {
                Scope(name, variant, environment)
                for variant in workspace.variants
                for name in workspace.pipeline_names(variant)
                for environment in ("", *workspace.config.environments)
            }
    return found


def meant_by(target: str, environment: str, here: set[Scope], store: RunStore) -> Scope | StoredRun:
    """A slip of the pen must not pass for a pause."""
    known = here | scopes_on_record(store.database)
    names = {str(scope := Scope(each.pipeline, variant)): scope for each in known for variant in ("", each.variant)}
    if whole := names.get(target):
        environments = {each.environment for each in known if each.pipeline == whole.pipeline} - {""}
        if environment and environment not in environments:
            raise UrsidError(f"`{target}` has no environment `{environment}`.", did_you_mean(environment, environments))
        return Scope(whole.pipeline, whole.variant, environment)
    run = None
    with suppress(UrsidError):
        run = store.find(target) if len(target) >= _SHORTEST_ID else None
    if not run:
        remedy = did_you_mean(target, names, "Give a pipeline's `name`, or a whole id from `ursid runs`.")
        raise UrsidError(f"There is no pipeline or backfill `{target}`.", remedy)
    if environment:
        raise UsageError("--environment is for a pipeline, not a backfill.", "Leave it out.")
    return run


def pause(store: RunStore, target: Scope | StoredRun, reason: str) -> None:
    if isinstance(target, StoredRun):
        is_new = store.set_paused(target, user_at_host(), reason, is_paused=True)
        if (run := store.find(target.id)).status is not Status.PAUSED:
            series = runs_of_series(store, run.request.series) if run.request.series else []
            going = (f"Its series goes on: `ursid pause {each.id}`." for each in series if each.alive and not each.halt)
            cause = f"The backfill {run.id} is over: {'cancelled' if run.alive else run.status}."
            raise UrsidError(cause, "" if run.alive else next(going, ""))
        ending = " Steps that are running will finish." if run.is_driven else ""
        _say(f"{run.id} is paused.{ending}" if is_new else f"{run.id} is {run.halt}")
        return
    if earlier := Pauses(store.database).pause(target, user_at_host(), reason):
        _say(f"{earlier.scope} is already {earlier}")
    else:
        _say(f"{target} is paused. Its schedule starts no run until you resume it.")
    for run in store.unfinished():
        if target.covers(run.scope) and run.alive and not (run.is_unbegun_tick or run.halt):
            verb = "pause" if run.request.is_backfill else "cancel"
            _say(f"The {run.noun} {run.id} goes on. `ursid {verb} {run.id}` stops it.")
    _remark_if_unserved(store, target)


def resume(store: RunStore, target: Scope | StoredRun) -> None:
    if isinstance(target, StoredRun):
        is_new = store.set_paused(target, user_at_host(), is_paused=False)
        _say(f"{target.id} is resumed." if is_new else f"{target.id} is not paused. Its status is {target.status}.")
        if (run := store.find(target.id)).status is Status.ABANDONED and not run.is_served:
            _say(f"Its command has gone. `ursid backfill --continue {run.id}` takes it up.")
        elif run.status in (Status.FAILED, Status.CANCELLED):
            _say(f"`ursid {run.noun} --continue {run.id}` runs what it left.")
        elif run.status in (Status.QUEUED, Status.ABANDONED):
            _remark_if_unserved(store, run.scope)
        return
    ended = Pauses(store.database).resume(target)
    for each in ended:
        _say(f"{each.scope} is resumed. It was {each}")
    _say(
        "With `catchup` each interval since is run, and without it the latest." if ended else f"{target} is not paused."
    )
    for run in store.latest(statuses=[Status.PAUSED], pipelines=[target.pipeline]):
        _say(f"The backfill {run.id} stays paused until `ursid resume {run.id}`.")
    _remark_if_unserved(store, target)


def _remark_if_unserved(store: RunStore, scope: Scope) -> None:
    if not live_offers(store.database, scope.pipeline):
        _say("No server of this run store has the pipeline now. If yours has another store, set URSID_STATE.")


def _say(text: str) -> None:
    typer.echo(plain(text))
