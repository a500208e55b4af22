"""What `ursid validate` takes on a pipeline of wide SQL assets, and the type check after a change. In CPU time."""

import os
import random
import resource
import subprocess
import sys
import time
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import typer

from ursid.requesting import new_request
from ursid.typecheck.checking import TypeCheck
from ursid.workspace import Workspace

SEEDS = 10
ASSET = """/* @bruin
type: duckdb.sql
depends: [{first}, {second}]
materialization: {{type: table}}
columns:
  - {{name: id, type: integer, primary_key: true, checks: [{{name: not_null}}]}}
  - {{name: day, type: date}}
  - {{name: c0, type: double, description: The first measure.}}
@bruin */
with recent as (
    select * from {first} where day <= '{end}'
), totals as (
    select id, sum(c0) as total, count(*) as n from {second} where c1 > {number} group by id
)
select
    r.id,
    r.day,
{columns}
    t.total / nullif(t.n, 0) as mean
from recent r
left join totals t on t.id = r.id
"""
VALUES = [*["r.{0}"] * 7, "coalesce(r.{0}, 0) as {0}", "round(r.{0} * 1.2, 2) as {0}"]
VALUES += ["case when r.{0} > 0 then r.{0} end as {0}"]
LOOP = "    {% for size in [7, 30] %} r.c0 * {{ size }} as over_{{ size }}, {% endfor %}"


def write_project(root: Path, assets: int) -> None:
    """Each asset reads the one before it, so all are upstream of the last."""
    chance, folder = random.Random(0), root / "assets/s"
    folder.mkdir(parents=True)
    (root / "pipeline.yml").write_text("name: wide\n")
    for number in range(SEEDS):
        (folder / f"t{number}.csv").write_text("id,day," + ",".join(f"c{each}" for each in range(37)) + "\n")
        (folder / f"t{number}.asset.yml").write_text(f"type: duckdb.seed\nparameters: {{path: t{number}.csv}}\n")
    for number in range(SEEDS, assets):
        width, has_jinja = 37 - 20 * number // assets, number % 2
        lines = [f"    {chance.choice(VALUES).format(f'c{each}')}," for each in range(width)]
        text = ASSET.format(
            first=f"s.t{number - 1}",
            second=f"s.t{chance.randrange(number - 1)}",
            end="{{ end_date }}" if has_jinja else "2030-01-01",
            columns="\n".join(lines + [LOOP] * has_jinja),
            number=number,
        )
        (folder / f"t{number}.sql").write_text(text)


def validated(root: Path) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    command = [sys.executable, "-m", "ursid_cli", "validate", "--strict"]
    subprocess.run(command, cwd=root, check=True, stdout=subprocess.DEVNULL)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def checked(root: Path, name: str) -> float:
    """Without the reading of the files, which an editor keeps."""
    _, run = Workspace.around(root / "pipeline.yml", None).load(new_request())
    start = time.process_time()
    TypeCheck(run, root, {}).problems(name)
    return time.process_time() - start


def main(assets: int = 500, repeats: int = 3) -> None:
    with TemporaryDirectory() as folder:
        write_project(root := Path(folder), assets)
        os.chdir(root)
        print(f"validate, {assets} assets: {median(validated(root) for _ in range(repeats)):.2f} s")
        print(f"the type check alone: {checked(root, last := f's.t{assets - 1}'):.2f} s")
        file, times = root / f"assets/s/t{assets - 1}.sql", []
        for _ in range(repeats):
            file.write_text(file.read_text().replace("r.day", "r.dayy"))
            times.append(checked(root, last))
        print(f"the last asset again, after a change: {median(times) * 1000:.0f} ms")


if __name__ == "__main__":
    typer.run(main)
