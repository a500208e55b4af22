"""How long a real client waits for `ursid lsp` after a keystroke, in a large pipeline."""

import random
import statistics
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import typer
from large_pipeline import write_pipeline

sys.path.append(str(Path(__file__).parents[1] / "tests"))

from support.language_client import CURSOR, Editor, editing

DIAGNOSTICS_MS, COMPLETION_MS = 100, 50
# The seconds between keystrokes. After the longer pauses, the server is busy with the other files.
PAUSES = (0.05, 0.5)
LATE_SECONDS = 0.015


def diagnostics(editor: Editor, file: str, text: str) -> object:
    editor.type(file, text)
    return editor.diagnostics(file)


def late_completion(editor: Editor, file: str, text: str) -> object:
    """Asked for a moment after the change, when its diagnostics have begun."""
    at = editor.type(file, text)
    time.sleep(LATE_SECONDS)
    return editor.complete_at(file, at)


def timed(ask: Callable[[str], object], text: str, after: str, keystrokes: int) -> tuple[float, float]:
    """The median and the 95th percentile, in milliseconds. Each keystroke gives a text that was never seen before."""
    assert after in text
    taken, chance = [], random.Random(after)
    for count in range(1, keystrokes + 1):
        typed = text.replace(after, f"{after}{'x' * count}{CURSOR}", 1)
        time.sleep(chance.uniform(*PAUSES))
        began = time.monotonic()
        found = ask(typed)
        taken.append((time.monotonic() - began) * 1000)
        assert found, f"There was no answer after `{after}`."
    return statistics.median(taken), statistics.quantiles(taken, n=20, method="inclusive")[-1]


def main(assets: int = 500, keystrokes: int = 60) -> None:
    with TemporaryDirectory(prefix="ursid-benchmark-") as name:
        files = write_pipeline(root := Path(name), assets)
        (root / "assets/last.sql").write_text("/* @bruin\ntype: duckdb.sql\ndepends: [nowhere]\n@bruin */\nselect 1")
        # One with five layers above it and four below.
        middle, began, is_met = files[assets // 2 + 1], time.monotonic(), True
        with editing(root) as editor:
            editor.diagnostics("assets/last.sql")
            print(f"From the start of the server to the problems of all files: {time.monotonic() - began:.1f} s\n")
            cases = [
                ("diagnostics in a query", diagnostics, middle, "    r.cust", DIAGNOSTICS_MS),
                ("diagnostics in a header", diagnostics, middle, "strategy: del", DIAGNOSTICS_MS),
                ("completion of a column", Editor.complete, middle, "    r.", COMPLETION_MS),
                ("the same, asked for 15 ms after the change", late_completion, middle, "    r.", COMPLETION_MS + 15),
                ("completion of a table", Editor.complete, middle, "    from ", COMPLETION_MS),
                ("completion in `depends`", Editor.complete, middle, "depends:\n- ", COMPLETION_MS),
                ("completion of a key", Editor.complete, middle, "materialization:\n  ", COMPLETION_MS),
                ("completion of a variable", Editor.complete, middle, "{{ var.", COMPLETION_MS),
                # Last, since jedi then takes a core to read pandas.
                ("diagnostics in Python", diagnostics, files[0], "pd.DataFrame(ord", DIAGNOSTICS_MS),
            ]
            print("| | median | 95th percentile | aim |\n|---|---|---|---|")
            for what, ask, file, after, aim in cases:
                diagnostics(editor, file, text := (root / file).read_text())
                median, slow = timed(partial(ask, editor, file), text, after, keystrokes)
                print(f"| {what} | {median:.0f} ms | {slow:.0f} ms | {aim} ms |", flush=True)
                is_met &= slow <= aim
                diagnostics(editor, file, text)
    raise typer.Exit(0 if is_met else 1)


if __name__ == "__main__":
    typer.run(main)
