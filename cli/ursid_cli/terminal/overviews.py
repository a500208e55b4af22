"""What `ursid assets` prints."""

import shlex
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

import typer

from ursid.errors import first_few
from ursid.frozen import frozen
from ursid.ledger import spans
from ursid.ledger.spans import Span, moment_of
from ursid.project.deadlines import Deadline
from ursid.runs import RunSpec
from ursid_cli.terminal.json_output import print_json
from ursid_cli.terminal.problems import colour
from ursid_cli.terminal.transcript import plain
from ursid_coordinator.ledger.lateness import Lateness
from ursid_coordinator.ledger.overview import Overview
from ursid_coordinator.ledger.states import BuildState

_COLOURS = {BuildState.FRESH: "green", BuildState.STALE: "yellow", BuildState.MISSING: "blue", BuildState.FAILED: "red"}
_MOST_SPANS = 6


@frozen
class PipelineOverview:
    run: RunSpec
    span: Span
    assets: list[Overview]
    deadlines: dict[str, Deadline]
    # With the cause of each.
    late: dict[str, tuple[Lateness, str]]
    is_confirmed: bool


def show_overviews(pipelines: Sequence[PipelineOverview], flags: Sequence[str], *, as_json: bool) -> None:
    """`flags` are those that a command must repeat to mean the same assets and span."""
    if as_json:
        print_json([_described(each, pipeline) for pipeline in pipelines for each in pipeline.assets])
        return
    lines = [line for each in pipelines for line in _lines(each)]
    if any(asset.faults for each in pipelines for asset in each.assets):
        lines.append(f"To build what is needed: {shlex.join(['ursid', 'backfill', *flags, '--needed'])}")
    typer.echo("\n".join(lines).rstrip(), color=colour())


def _lines(pipeline: PipelineOverview) -> Iterator[str]:
    run = pipeline.run
    variant = f" ({run.pipeline.variant})" if run.pipeline.variant else ""
    name = typer.style(run.pipeline.name, bold=True)
    zone = run.pipeline.settings.zone
    span = pipeline.span.in_words(zone) + ("" if zone.key == "UTC" else f" in {zone.key}")
    yield f"{name}{variant}: {span}, environment {run.request.environment}"
    rows = [("asset", "state", "last build (UTC)", "rows"), *map(_cells, pipeline.assets)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    indent = " " * (sum(widths) + 2 * len(widths))
    yield ""
    for asset, (name, state, built, count) in zip((None, *pipeline.assets), rows, strict=True):
        shown = (
            typer.style(state.ljust(widths[1]), fg=_COLOURS[asset.state])
            if asset and asset.state
            else state.ljust(widths[1])
        )
        line = f"{name:{widths[0]}}  {shown}  {built:{widths[2]}}  {count:>{widths[3]}}"
        first, *more = (asset and list(asset.notes(_MOST_SPANS))) or [""]
        if asset and asset.table.name in pipeline.late:
            first = f"{typer.style('late', fg='red', bold=True)}{first and '; '}{first}"
        yield f"{line}  {first}".rstrip() if asset else typer.style(line, dim=True)
        yield from (indent + each for each in more)
    counts = Counter(each.state for each in pipeline.assets)
    total = ", ".join(f"{counts[each]:,} {each}" for each in reversed(BuildState) if counts[each]) or "Nothing to build"
    yield from ("", f"{total}; {len(pipeline.late):,} late" if pipeline.late else total, "")
    alike = defaultdict[tuple[str, str], list[str]](list)
    for name, (late, cause) in pipeline.late.items():
        alike[str(late), cause].append(name)
    for (summary, cause), names in alike.items():
        yield f"{typer.style('Late:', fg='red', bold=True)} {plain(first_few(names, 5))}: {summary}"
        yield from (*(f"  {plain(each)}" for each in cause.splitlines()), "")


def _cells(asset: Overview) -> tuple[str, str, str, str]:
    latest = asset.latest
    state = asset.state or ("disabled" if asset.table.asset.enabled is False else "-")
    built = f"{moment_of(latest.written):%F %R}" if latest else "never" if asset.state else ""
    return plain(asset.table.name), state, built, "" if asset.rows is None else f"{asset.rows:,}"


def _described(asset: Overview, pipeline: PipelineOverview) -> dict[str, object]:
    latest, stretches = asset.latest, asset.stretches if asset.has_spans else []
    return {
        "pipeline": pipeline.run.pipeline.name,
        "variant": pipeline.run.pipeline.variant,
        "name": asset.table.name,
        "state": asset.state,
        "reason": asset.reason,
        "shape": asset.table.shape,
        "last_build": latest and moment_of(latest.written).isoformat(timespec="seconds"),
        "run": latest and latest.run,
        "rows": asset.rows,
        "holds": asset.holds and spans.as_json(asset.holds),
        "spans": [{**spans.as_json(each), "state": each.state, "reason": each.reason} for each in stretches],
        "deadline": deadline.text if (deadline := pipeline.deadlines.get(asset.table.name)) else None,
        "late": _lateness(*late) if (late := pipeline.late.get(asset.table.name)) else None,
        "confirmed": pipeline.is_confirmed,
    }


def _lateness(late: Lateness, cause: str) -> dict[str, object]:
    return {
        "due": late.due and moment_of(late.due).isoformat(timespec="seconds"),
        "window": late.window and spans.as_json(late.window),
        "summary": str(late),
        "cause": cause,
    }
