"""What `ursid validate` takes on a large pipeline, and an editor's problems after a keystroke. In CPU time."""

import resource
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

import typer
from large_pipeline import write_pipeline

from ursid_editor.project.open_project import OpenProject


def spent() -> float:
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def median(work: Callable[[], object], rounds: int) -> float:
    seconds = []
    for _ in range(rounds):
        began = spent()
        work()
        seconds.append(spent() - began)
    return statistics.median(seconds)


def typing(project: OpenProject, file: str, after: str, *, asks_for_all: bool = False) -> Callable[[], object]:
    """Each keystroke gives a text that was never seen before."""
    text, lengths = project.text(file), count(1)
    assert after in text

    def keystroke() -> object:
        project.set_text(file, text.replace(after, after + "x" * next(lengths), 1))
        return project.problems() if asks_for_all else project.problems_in(file)

    return keystroke


def main(assets: int = 500, rounds: int = 7, extra_columns: int = 0) -> None:
    with TemporaryDirectory(prefix="ursid-benchmark-") as name:
        files = write_pipeline(root := Path(name), assets, extra_columns)
        command = [str(Path(sys.executable).with_name("ursid")), "validate", "--strict", name]
        seconds = median(lambda: subprocess.run(command, check=True, capture_output=True), rounds)
        print(f"| | measured | aim |\n|---|---|---|\n| `ursid validate`, the whole process | {seconds:.2f} s | 3 s |")
        project, middle = OpenProject(root), files[assets // 2 + 1]
        assert not project.problems()
        cases = {
            "a column in a query": (middle, "r.cust"),
            "an asset's name": (middle, "name: mart.orders"),
            "a Python asset": (files[0], "pd.Data"),
            "a module that all Python assets import": ("lib/orders.py", '"pa'),
            "a macro": ("macros/money.sql", "}round"),
            "pipeline.yml": ("pipeline.yml", "schedule: da"),
        }
        for what, (file, after) in cases.items():
            own = median(typing(project, file, after), rounds)
            whole = median(typing(project, file, f"{after}x", asks_for_all=True), rounds)
            print(f"| a keystroke in {what} | {own * 1000:.0f} ms, and {whole * 1000:.0f} ms for all files | 100 ms |")
            project.set_text(file, None)
            assert not project.problems()


if __name__ == "__main__":
    typer.run(main)
