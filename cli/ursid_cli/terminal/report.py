"""Tells the user how a run is going, and at last how it went."""

import json
import os
import re
import sys
import textwrap
import time
from collections import Counter
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Self, TextIO

import typer

from ursid.messages import StepKind
from ursid.runs import RunSpec
from ursid.settings import state_folder
from ursid_cli.terminal.progress import AssetProgress, RunProgress
from ursid_cli.terminal.wording import counted, duration, size
from ursid_coordinator.coordinator import Output, Update
from ursid_coordinator.machine import Moved, State
from ursid_coordinator.plan import Plan
from ursid_coordinator.store.runs import Status

if TYPE_CHECKING:
    from ursid_cli.terminal.live import LiveView

_ESCAPES = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]|[\x00-\x08\x0b-\x1f\x7f]")
_COLOURS = {Status.SUCCEEDED: "green", Status.FAILED: "red", Status.CANCELLED: "yellow"}
_MOST_NAMES = 10


@dataclass(frozen=True)
class Display:
    as_json: bool = False
    verbose: bool = False
    log_file: bool = True
    # The command that continues the run.
    again: str = "ursid run --continue"

    @property
    def stream(self) -> TextIO:
        """Where progress goes. JSON has standard output to itself."""
        return sys.stderr if self.as_json else sys.stdout

    def say(self, text: str) -> None:
        # A reader that goes away, as `head` does, must not stop the run.
        with suppress(OSError):
            typer.echo(text, self.stream, color=False if os.environ.get("NO_COLOR") else None)


class RunReport:
    def __init__(self, run: RunSpec, plan: Plan, display: Display, root: Path, broker: str) -> None:
        self._run, self._display, self._on_cluster = run, display, bool(broker)
        self._progress = RunProgress(plan)
        self._log_path = state_folder(root) / "logs" / f"{run.id}.log" if display.log_file else None
        self._log: TextIO | None = None
        self._live: LiveView | None = None
        self._last_wait: dict[str, str] = {}
        self._stack = ExitStack()

    def __enter__(self) -> Self:
        if self._log_path:
            self._log_path.parent.mkdir(exist_ok=True)
            self._log = self._stack.enter_context(self._log_path.open("a", encoding="utf-8", buffering=1))
        run, window = self._run, self._run.request.window
        facts = [
            f"{'continuing' if run.epoch > 1 else 'run'} {run.id}",
            f"{window.start:%F %T} to {window.end:%F %T %Z}",
            f"environment {run.request.environment}",
            "on the cluster" if self._on_cluster else "embedded",
        ]
        self._announce(f"{typer.style(run.pipeline.name, bold=True)}: {', '.join(facts)}")
        if self._display.stream.isatty() and os.environ.get("TERM") != "dumb":
            from rich.console import Console

            from ursid_cli.terminal.live import LiveView

            self._live = LiveView(Console(file=self._display.stream), self._progress, on_cluster=self._on_cluster)
            self._live.start()
            self._stack.callback(self._live.stop)
        for asset in self._progress.assets.values():
            if not asset.steps:
                self._event(asset.name, f"skipped: {asset.detail}")
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def show(self, update: Update) -> None:
        if isinstance(update, Moved):
            asset = self._progress.update(update)
            if text := self._describe(update, asset):
                self._event(asset.name, text)
        elif isinstance(update, Output):
            self._lines(f"{update.step.asset} | ", update.lines, "dim")
        else:
            self._lines("! ", [update.text], "yellow")

    def _describe(self, move: Moved, asset: AssetProgress) -> str:
        """What a move is worth in the plain log, if anything."""
        step, reason = move.step, move.detail.partition("\n")[0]
        where = f" on {move.worker}" if move.worker and self._on_cluster else ""
        if asset.is_over and asset.state is State.SUCCEEDED:
            facts = [counted(asset.rows, "row") if asset.rows is not None else "", asset.note]
            return ", ".join(filter(None, [f"succeeded in {duration(asset.seconds or 0)}", *facts]))
        if move.state is State.FAILED:
            return f"failed: {reason}"
        if move.state in (State.BLOCKED, State.CANCELLED):
            return f"{move.state}: {reason}" if asset.is_over and asset.state is move.state else ""
        if self._display.verbose:
            return f"{step.kind} {step.check}".strip() + f" {move.state}{where} {reason}".rstrip()
        if move.state is State.SLEEPING and self._last_wait.get(step.id) != reason:
            self._last_wait[step.id] = reason
            return reason
        is_news = step.kind not in (StepKind.CHECK, StepKind.METADATA) and (
            step.kind is not StepKind.POKE or move.attempt == 1
        )
        return f"{asset.doing}{where}" if move.state is State.RUNNING and is_news else ""

    def _event(self, asset: str, text: str) -> None:
        self._lines(f"{asset}: ", [text], "dim", on_terminal=self._display.verbose)

    def _lines(self, lead: str, lines: list[str], style: str, *, on_terminal: bool = True) -> None:
        clock = time.strftime("%H:%M:%S")
        plain = "\n".join(f"{clock} {lead}{_ESCAPES.sub('', line)}" for line in lines)
        if self._log:
            print(plain, file=self._log)
        if not self._live:
            self._display.say(plain)
        elif on_terminal:
            self._live.print(lead, lines, style)

    def _announce(self, text: str) -> None:
        self._display.say(text)
        if self._log_path:
            with self._log_path.open("a", encoding="utf-8") as log:
                print(_ESCAPES.sub("", text), file=log)

    def summarize(self, status: Status) -> None:
        """The cause of each failure comes first."""
        progress, lines = self._progress, [""]
        for failure in progress.failures:
            title = typer.style(f"✗ {failure.step.asset}", fg="red", bold=True)
            lines += [title, textwrap.indent(_ESCAPES.sub("", failure.detail), "  "), ""]
        if blocked := [each.name for each in progress.assets.values() if each.label == "blocked"]:
            more = f" and {len(blocked) - _MOST_NAMES:,} more" if len(blocked) > _MOST_NAMES else ""
            lines += [f"Held back: {', '.join(blocked[:_MOST_NAMES])}{more}", ""]
        counts = Counter(each.label for each in progress.assets.values())
        tally = ", ".join(f"{count:,} {label}" for label, count in counts.most_common()) or "no assets"
        verdict = typer.style(status.capitalize(), fg=_COLOURS[status], bold=True)
        why = f" ({progress.interruption})" if progress.interruption else ""
        lines.append(f"{verdict}{why} in {duration(progress.seconds)}: {tally}.")
        if progress.bytes_billed:
            lines.append(f"BigQuery billed {size(progress.bytes_billed)} for the steps that succeeded.")
        if status is not Status.SUCCEEDED:
            lines.append(f"To run what is left: {self._display.again}")
        self._announce("\n".join(lines))
        if self._display.as_json:
            print(json.dumps(self._as_data(status), indent=2))

    def _as_data(self, status: Status) -> dict[str, object]:
        run, progress = self._run, self._progress
        assets = [
            {"name": each.name, "state": each.label, "rows": each.rows, "seconds": each.seconds, "worker": each.worker}
            for each in progress.assets.values()
        ]
        failures = [
            {"asset": each.step.asset, "step": each.step.kind, "error": each.detail} for each in progress.failures
        ]
        facts = {"run": run.id, "pipeline": run.pipeline.name, "status": status, "seconds": progress.seconds}
        return {**facts, "bytes_billed": progress.bytes_billed, "failures": failures, "assets": assets}
