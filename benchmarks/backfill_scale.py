"""What a large backfill costs its coordinator. The workers are simulated: each step succeeds at once."""

import os
import re
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import typer

SLOTS = 64


def write_project(root: Path, assets: int) -> None:
    """Layers of ten, each asset joining two of the layer above."""
    (root / "assets").mkdir()
    (root / "pipeline.yml").write_text("name: large\n")
    (root / ".bruin.yml").write_text(
        "environments: {default: {connections: {duckdb: [{name: duckdb-default, path: w.db}]}}}"
    )
    for number in range(assets):
        parents = [f"s.t{number - 10}", f"s.t{number // 10 * 10 - 10 + (number + 1) % 10}"] if number >= 10 else []
        reads = [f"select day from {each} where day = '{{{{ start_date }}}}'" for each in parents or ["source"]]
        how = "{type: table, strategy: delete+insert, incremental_key: day}"
        header = f"name: s.t{number}\ntype: duckdb.sql\ndepends: {parents}\nmaterialization: {how}"
        (root / f"assets/t{number}.sql").write_text(f"/* @bruin\n{header}\n@bruin */\n{' union all '.join(reads)}")


def coordinate(launched: float, arguments: list[str]) -> None:
    """The real command, with only the running of steps left out."""
    from ursid.messages import Started, Succeeded
    from ursid_cli.main import app
    from ursid_cli.threads import ThreadDispatcher

    first, steps = 0.0, 0

    def send(dispatcher, attempt, _node) -> None:
        nonlocal first, steps
        first, steps = first or time.time(), steps + 1
        dispatcher._deliver(Started(attempt.id, "simulated"))
        dispatcher._deliver(Succeeded(attempt.id, 1))

    ThreadDispatcher.send = send
    status = app(arguments, standalone_mode=False)
    megabytes = int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 1024
    each = (time.time() - first) / steps
    print(f"{steps:,} | {first - launched:.1f} s | {each * 1000:.2f} ms | {megabytes:.0f} MB |", file=sys.stderr)
    sys.exit(status)


def main(assets: int = 100, days: str = "365,3650") -> None:
    from rig import backfill_of

    print("| windows | steps | first step after | per step | peak memory |\n|---|---|---|---|---|")
    for count in map(int, days.split(",")):
        with TemporaryDirectory(prefix="ursid-benchmark-") as folder:
            write_project(Path(folder), assets)
            print(f"| {count:,} | ", end="", flush=True)
            arguments = [*backfill_of(count).split(), folder, "--workers", str(SLOTS), "--broker", "", "--no-log-file"]
            code = f"import backfill_scale; backfill_scale.coordinate({time.time()}, {arguments})"
            environment = {name: value for name, value in os.environ.items() if not name.startswith("URSID_")}
            subprocess.run(
                [sys.executable, "-c", code],
                cwd=Path(__file__).parent,
                env=environment,
                stdout=subprocess.DEVNULL,
                check=True,
            )


if __name__ == "__main__":
    typer.run(main)
