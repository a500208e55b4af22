"""What keeping the ledger adds to a run: today's code beside the last commit that had no ledger, in turns."""

import compileall
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import typer
from rig import Project, backfill_of, servers, table, warehouses

from support.releases import ROOTS

REPOSITORY = Path(__file__).parents[1]


def sources_at(commit: str, folder: Path) -> str:
    """As a value for PYTHONPATH."""
    folder.mkdir()
    archive = subprocess.check_output(["git", "archive", commit, *ROOTS], cwd=REPOSITORY)
    subprocess.run(["tar", "-xC", folder], input=archive, check=True)
    compileall.compile_dir(folder, quiet=1)
    return os.pathsep.join(str(folder / root) for root in ROOTS)


def before_the_ledger() -> str:
    added = ["git", "log", "--diff-filter=A", "--format=%H", "--", "core/ursid/ledger/entries.py"]
    return subprocess.check_output(added, cwd=REPOSITORY, text=True).split()[-1] + "^"


def tables(project: Project) -> tuple[str, str]:
    """Returns the command, and a query that counts to 100 after it."""
    for number in range(200):
        parents = [f"s.t{number // 20 * 20 - 20 + (number + step) % 20}" for step in (0, 1)] if number >= 20 else []
        joined = f"select a.id from {' as a join '.join(parents)} as b on a.id = b.id"
        first = "select id from generate_series(1, 100) as t (id)"
        project.sql(f"s.t{number}", joined if parents else first, depends=parents)
    return "run", "select count(*) from s.t199"


def windows(project: Project) -> tuple[str, str]:
    by_day = table("time_interval", incremental_key="day", time_granularity="date")
    project.sql("s.daily", "select date '{{ start_date }}' as day", by_day)
    return backfill_of(100), "select count(*) from s.daily"


def timings(project: Project, case: Callable[[Project], tuple[str, str]], sources: str) -> Iterator[float]:
    arguments, count = case(project)
    command, variables = [sys.executable, "-m", "ursid_cli", *arguments.split()], {**os.environ, "PYTHONPATH": sources}
    while True:
        began = time.monotonic()
        subprocess.run(command, cwd=project.root, env=variables, check=True, stdout=subprocess.DEVNULL)
        seconds = time.monotonic() - began
        assert project.warehouse.column(count) == [100]
        yield seconds


def main(rounds: int = 11) -> None:
    with TemporaryDirectory(prefix="ursid-benchmark-") as name, servers.Postgres() as server:
        folder = Path(name)
        versions = [sources_at(before_the_ledger(), folder / "before"), sources_at("HEAD", folder / "now")]
        print("| work | without | with the ledger | added |\n|---|---|---|---|")
        for kind in ("DuckDB", "Postgres"):
            for case, title in ((tables, "200 tables"), (windows, "100 windows")):
                samplers = []
                for at, sources in enumerate(versions):
                    (place := folder / f"{kind}-{case.__name__}-{at}").mkdir()
                    db = warehouses.DuckDB(place) if kind == "DuckDB" else warehouses.Postgres(server)
                    samplers.append(timings(Project(place / "project", db), case, sources))
                _, *pairs = ([next(each) for each in samplers] for _ in range(rounds + 1))
                before, now = map(statistics.median, zip(*pairs, strict=True))
                print(f"| {title}, {kind} | {before:.2f} s | {now:.2f} s | {now / before - 1:+.1%} |", flush=True)


if __name__ == "__main__":
    typer.run(main)
