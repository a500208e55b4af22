"""Runs as the run store has them."""

import json
from dataclasses import asdict
from datetime import UTC, datetime
from functools import partial

import typer

from ursid.runs import RECEIPT_DAYS
from ursid.windows import short_time
from ursid_cli.terminal.json_output import print_json
from ursid_cli.terminal.provenance import provenance_lines, show_sql, sql_as_data
from ursid_cli.terminal.report import in_its_colour
from ursid_cli.terminal.tables import print_table
from ursid_cli.terminal.transcript import Display, plain
from ursid_cli.terminal.wording import backfill_span, duration
from ursid_coordinator.states import State
from ursid_coordinator.store.activity import notice_of
from ursid_coordinator.store.epochs import epochs_of
from ursid_coordinator.store.pauses import Pauses
from ursid_coordinator.store.runs import RunStore
from ursid_coordinator.store.sent_sql import SqlReader
from ursid_coordinator.store.servers import Offer
from ursid_coordinator.store.stored_runs import LogEntry, Status, StoredRun, StoredStep

_MOST_STEPS = 100


def _as_data(run: StoredRun) -> dict[str, object]:
    from ursid_coordinator.web.models import Run

    return Run.of(run).model_dump(mode="json")


def _span(run: StoredRun) -> str:
    request, window = run.request, run.request.window
    if request.is_backfill:
        return backfill_span(request.windows(), request)
    start, end = short_time(window.start), short_time(window.end).removesuffix(" 23:59:59")
    return start if start == end else f"{start} to {end}"


def _local(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC).astimezone()


def _window(key: str, run: StoredRun) -> str:
    from ursid.partitions import time_zone

    return short_time(datetime.fromisoformat(key).astimezone(time_zone(run.request.timezone)))


def show_runs(runs: list[StoredRun], *, as_json: bool) -> None:
    if as_json:
        print_json([_as_data(run) for run in runs])
        return
    rows = [
        (run.id, run.pipeline, run.request.environment, run.status, run.started_by, duration(run.seconds), _span(run))
        for run in runs
    ]
    print_table(["run", "pipeline", "environment", "status", "by", "time", "window"], rows)


def show_pauses(store: RunStore, pipeline: str = "") -> None:
    """On standard error, so that it is seen beside any form of output."""
    for pause in Pauses(store.database).all():
        if pipeline in ("", pause.scope.pipeline):
            typer.secho(plain(f"Since {_local(pause.at):%F %T}, {pause.scope} is {pause}"), fg="yellow", err=True)


def show_hand_over(run: StoredRun, servers: list[Offer], display: Display) -> None:
    subject = f"{typer.style(run.pipeline, bold=True)}: the {run.noun} {run.id}"
    if servers:
        display.say(f"{subject} is with the server.")
        display.say(f"Watch it at {servers[0].url}/#/runs/{run.id}, or with `ursid logs -f {run.id}`.")
    else:
        display.say(f"{subject} is queued, and no server has this pipeline yet.")
        display.say(f"Start one with `ursid serve`, or take it back with `ursid cancel {run.id}`.")
    if display.as_json:
        display.print_json(_as_data(run))


def show_status(
    store: RunStore, run: StoredRun, *, every_step: bool, as_json: bool, with_sql: bool, asset: str, window: str
) -> None:
    steps_of = partial(store.steps, run.id, asset=asset, window=window)
    counts, epochs = store.step_counts(run.id), epochs_of(store.database, run.id)
    reader = SqlReader(store.database, run.id)
    if as_json:
        listed = [asdict(each) | (sql_as_data(reader, each) if with_sql else {}) for each in steps_of()]
        print_json({**_as_data(run), "epochs": [asdict(each) for each in epochs], "counts": counts, "steps": listed})
        return
    if with_sql:
        if not show_sql(reader, steps_of(), every_attempt=every_step):
            print(f"-- No SQL is on record. It is kept from the end of an attempt, for {RECEIPT_DAYS} days.")
        return
    steps = steps_of(limit=None if every_step else _MOST_STEPS + 1)
    if is_cut := len(steps) > _MOST_STEPS and not every_step:
        steps = steps_of(unsucceeded=True, limit=_MOST_STEPS)
    say, verdict = Display().say, in_its_colour(run.status, run.status)
    manner = f"environment {run.request.environment}" + (", full refresh" if run.request.full_refresh else "")
    say(f"{typer.style(run.pipeline, bold=True)}: {run.id}, {_span(run)}, {manner}")
    for line in provenance_lines(epochs):
        say(line)
    for action in run.actions:
        say(plain(f"{_local(action.at):%F %T} {action}"))
    tally = ", ".join(f"{counts[state]:,} {state}" for state in reversed(State) if state in counts) or "none"
    say(f"{verdict}, began {_local(run.begun_at):%F %T}, {duration(run.seconds)}. Steps: {tally}.")
    if notice := notice_of(store, run, counts):
        say(plain(notice))
    elif run.status is Status.ABANDONED:
        command = f"backfill --continue {run.id}" if run.request.is_backfill else "run --continue"
        say(f"Its coordinator was last heard of at {_local(run.seen_at):%F %T}. `ursid {command}` takes it up.")
    if steps:
        skip = 0 if run.request.is_backfill else 1
        say("")
        columns = ["window", "asset", "step", "state", "worker", "time", "rows", ""]
        print_table(columns[skip:], [_step_row(step, run)[skip:] for step in steps])
    if is_cut:
        say(f"\nAt most {_MOST_STEPS} steps are listed, and none that succeeded. --all lists every one.")


def _step_row(step: StoredStep, run: StoredRun) -> list[object]:
    name = f"{step.kind} {step.check}".strip()
    state = f"{step.state} (attempt {step.attempts})" if step.attempts > 1 else step.state
    time, rows = "" if step.seconds is None else duration(step.seconds), "" if step.rows is None else step.rows
    return [
        _window(step.window, run),
        step.asset,
        name,
        state,
        step.worker or "",
        time,
        rows,
        step.detail.partition("\n")[0],
    ]


def show_log_entry(entry: LogEntry, run: StoredRun, *, as_json: bool) -> None:
    window = f" {_window(entry.window, run)}" if entry.window and run.request.is_backfill else ""
    lead = f"{_local(entry.at):%T} " + (f"{entry.asset}{window} | " if entry.asset else "! ")
    facts = {"time": datetime.fromtimestamp(entry.at, UTC).isoformat(), "asset": entry.asset, "window": entry.window}
    lines = entry.text.split("\n")
    print(
        "\n".join(json.dumps({**facts, "line": each}) if as_json else lead + plain(each) for each in lines), flush=True
    )
