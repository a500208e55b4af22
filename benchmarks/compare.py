"""Runs Ursid, its peers and the floor side by side, and reports the medians against Ursid's targets."""

import os
import signal
from pathlib import Path
from typing import Annotated

import typer
from comparison.case import Case, Contender
from comparison.cases import CASES
from comparison.chart import svg
from comparison.environments import CACHE
from comparison.measuring import measure
from comparison.results import Results, this_machine
from comparison.tables import markdown
from rig import servers

# The caller's settings must neither lead a tool to a real service nor keep it from caching its bytecode.
_UNSET = ("URSID_", "BRUIN_", "PG", "DBT_", "SQLMESH", "AIRFLOW", "DAGSTER", "CELERY_", "INGESTR_", "PYTHONDONTWRITE")


def main(
    names: Annotated[list[str] | None, typer.Argument(metavar="[CASE]...", help=f"Of {', '.join(CASES)}.")] = None,
    repeats: Annotated[int | None, typer.Option(min=1, help="Samples of each: 3, or 1 in a smoke run.")] = None,
    smoke: Annotated[bool, typer.Option("--smoke", help="Tiny sizes, no warm-up, and nothing to install.")] = False,
    only: Annotated[list[str] | None, typer.Option(help="Only contenders whose name starts like this.")] = None,
    output: Annotated[Path | None, typer.Option(help="For results.json and chart.svg. Merges into them.")] = None,
    redraw: Annotated[bool, typer.Option("--redraw", help="Measure nothing: report what --output holds.")] = False,
) -> None:
    """Runs Ursid, its peers and the floor side by side, by default in every case."""
    if unknown := set(names or []) - CASES.keys():
        raise typer.BadParameter(f"There is no case {', '.join(sorted(unknown))}. There are {', '.join(CASES)}.")
    output = output or CACHE / ("smoke" if smoke else "results")
    file = output / "results.json"
    if redraw:
        if not file.exists():
            raise typer.BadParameter(f"There is no {file} to draw.")
        results = Results.model_validate_json(file.read_text())
        _save(results, output)
        print(markdown(_measured(results), results))
        return

    chosen = {name: found for name in names or CASES if (found := _contenders(CASES[name], only, smoke))}
    if not chosen:
        raise typer.BadParameter("None of these cases has such a contender.")
    results, has_failures = _to_merge_into(file, smoke), False
    _isolate()
    with servers.Postgres(["TimeZone=UTC", *["fsync=off"] * smoke]) as server:
        for name, contenders in chosen.items():
            entries = measure(CASES[name], contenders, server, repeats or (1 if smoke else 3), smoke)
            has_failures |= any(each.failure for each in entries.values())
            results.merge(name, entries)
            _save(results, output)
    print(markdown([CASES[name] for name in chosen], results))
    typer.echo(f"\nThe samples and the chart are in {output}", err=True)
    raise typer.Exit(int(has_failures))


def _contenders(case: Case, only: list[str] | None, is_smoke: bool) -> list[Contender]:
    starts = tuple(each.lower() for each in only or [""])
    return [
        each for each in case.contenders if each.name.lower().startswith(starts) and not (is_smoke and each.environment)
    ]


def _to_merge_into(file: Path, is_smoke: bool) -> Results:
    fresh = Results(machine=this_machine(), is_smoke=is_smoke)
    earlier = Results.model_validate_json(file.read_text()) if file.exists() else fresh
    if (earlier.machine, earlier.is_smoke) != (fresh.machine, is_smoke):
        raise typer.BadParameter(f"{file} is of another machine, other versions or other sizes. Remove it first.")
    return earlier


def _isolate() -> None:
    for name in [each for each in os.environ if each.startswith(_UNSET) and each != "URSID_CACHE"]:
        del os.environ[name]
    # The services have sessions of their own, so only unwinding stops them.
    for each in signal.SIGTERM, signal.SIGHUP:
        signal.signal(each, signal.default_int_handler)


def _measured(results: Results) -> list[Case]:
    return [case for name, case in CASES.items() if name in results.cases]


def _save(results: Results, output: Path) -> None:
    output.mkdir(parents=True, exist_ok=True)
    (output / "results.json").write_text(results.model_dump_json(indent=1, exclude_none=True) + "\n")
    (output / "chart.svg").write_text(svg(_measured(results), results))


if __name__ == "__main__":
    typer.run(main)
