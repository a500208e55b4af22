"""How long the ledger takes to answer for a large project with a long history.

Running millions of steps would take hours. So one real run makes the tables and their entries, and those entries are
then repeated as the daily runs of the years before would have left them: merged, but for the last five weeks.
"""

import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

import pyarrow as pa
import pyarrow.parquet as pq
import typer
from backfill_scale import write_project
from rig import Project, warehouses

from support.serving import served
from ursid.ledger.entries import Entry
from ursid.ledger.folding import fold

DAY, UNMERGED_DAYS = 86_400, 38


def with_history(entry: Entry, days: int) -> list[Entry]:
    def earlier(count: int) -> Entry:
        times = {name: getattr(entry, name) - count * DAY for name in ("start", "stop", "began", "written")}
        return entry._replace(**times, run=f"run {count}", replaces=False)

    daily = [earlier(count) for count in range(days)]
    return [*fold(daily[UNMERGED_DAYS:], time.time()), *daily[:UNMERGED_DAYS]]


def large_project(folder: Path, assets: int, days: int) -> Project:
    db = warehouses.DuckDB(folder)
    (root := folder / "project").mkdir()
    write_project(root, assets)
    project = Project(root, db)
    project.pipeline(schedule="daily", start_date=str(datetime.now(UTC).date() - timedelta(days)))
    db.sql("create table source as select current_date - 1 as day")
    project.run()
    written = db.sql("select asset, entry from s._ursid_commits")
    rows = [
        {"run_id": each.run, "asset": asset, "entry": each.to_json()}
        for asset, text in written
        for each in with_history(Entry.from_json(text), days)
    ]
    pq.write_table(pa.Table.from_pylist(rows), file := folder / "history.parquet")
    history = f"select run_id, asset, uuid()::text, 1, now(), entry from '{file}'"
    db.sql(f"delete from s._ursid_commits; insert into s._ursid_commits {history}")
    return project


def median(work: Callable[[], object], rounds: int) -> float:
    work()
    seconds = []
    for _ in range(rounds):
        began = time.monotonic()
        work()
        seconds.append(time.monotonic() - began)
    return statistics.median(seconds)


def main(assets: int = 500, days: int = 3650, rounds: int = 3) -> None:
    with TemporaryDirectory(prefix="ursid-benchmark-") as folder:
        project = large_project(Path(folder), assets, days)

        def command(arguments: str, expected: str) -> None:
            words = [sys.executable, "-m", "ursid_cli", *arguments.split()]
            assert (
                expected in subprocess.run(words, cwd=project.root, capture_output=True, text=True, check=True).stdout
            )

        print(f"| {assets:,} assets, {days:,} daily windows | time | aim |\n|---|---|---|")
        print(f"| `ursid assets` | {median(lambda: command('assets', f'{assets:,} fresh'), rounds):.2f} s | 2 s |")
        idle = median(lambda: command("backfill --needed", "nothing is needed"), rounds)
        print(f"| `ursid backfill --needed`, with nothing to do | {idle:.2f} s | 3 s |")
        with served(project, "--no-schedules") as server:
            began = time.monotonic()
            server.get("/assets")
            print(f"| the data of the Assets view, first asked for | {time.monotonic() - began:.2f} s | 1 s |")


if __name__ == "__main__":
    typer.run(main)
