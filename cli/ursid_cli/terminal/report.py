"""Tells the user how a run is going, and at last how it went."""

import shlex
import textwrap
import time
from abc import ABC, abstractmethod
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Self

import typer

from ursid.errors import first_few
from ursid.messages import Step, StepKind
from ursid.settings import Settings, state_folder
from ursid_cli.terminal.decisions import decisions_as_json
from ursid_cli.terminal.progress import AssetProgress
from ursid_cli.terminal.transcript import Display, Transcript, plain
from ursid_cli.terminal.wording import counted, duration, run_span, size
from ursid_coordinator.commands import Moved
from ursid_coordinator.coordinator import Update
from ursid_coordinator.events import Output, Planned
from ursid_coordinator.planning.agenda import Action
from ursid_coordinator.planning.plan import Plan, Unfolded
from ursid_coordinator.states import State
from ursid_coordinator.store.stored_runs import Status

if TYPE_CHECKING:
    from ursid_cli.terminal.live import Picture

_STATUS_COLOURS = {Status.SUCCEEDED: "green", Status.FAILED: "red"}
_ROUTINE = {State.WAITING, State.READY, State.QUEUED}


def in_its_colour(status: Status, text: str) -> str:
    return typer.style(text, fg=_STATUS_COLOURS.get(status, "yellow"), bold=True)


class Report(ABC):
    def __init__(
        self, plan: Plan, display: Display, root: Path, settings: Settings, earlier: "Report | None" = None
    ) -> None:
        """The totals include those of the `earlier` one, which a pause has ended."""
        self._plan, self._run, self._display, self._on_cluster = plan, plan.run, display, bool(settings.broker)
        self._transcript = Transcript(
            display, state_folder(root) / "logs" / f"{plan.run.id}.log" if display.log_file else None
        )
        self._began: float = earlier._began if earlier else time.monotonic()
        self._bytes_billed: int = earlier._bytes_billed if earlier else 0
        self._earlier_rows: Counter[str] = earlier._rows() if earlier else Counter()
        self._failures: list[Moved] = []
        self._has_begun = False
        self._last_trouble: dict[str, str] = {}

    @abstractmethod
    def _planned(self) -> None: ...

    @abstractmethod
    def _picture(self) -> "Picture": ...

    @abstractmethod
    def _unfolded(self, unfolded: Unfolded) -> None: ...

    @abstractmethod
    def _moved(self, move: Moved) -> None: ...

    @abstractmethod
    def _tally(self) -> tuple[list[str], str]:
        """The paragraphs that come before the verdict, and the counts that end it."""

    @abstractmethod
    def _details(self) -> dict[str, object]: ...

    def _rows(self) -> Counter[str]:
        return self._earlier_rows

    def _subject(self, step: Step) -> str:
        return step.asset

    def _shown_failures(self) -> list[Moved]:
        """Checks that shared a pass which could not be run all have its error."""
        return list({(each.step.asset, each.detail): each for each in self._failures}.values())

    def __enter__(self) -> Self:
        return self

    def _begin(self) -> None:
        """Not before there is anything to say, since the run may yet be refused."""
        run, self._has_begun = self._run, True
        facts = [
            f"{'continuing' if run.epoch > 1 else 'backfill' if run.request.is_backfill else 'run'} {run.id}",
            run_span(run.request),
            f"environment {run.request.environment}",
            "on the cluster" if self._on_cluster else "embedded",
        ]
        self._transcript.open(f"{typer.style(run.pipeline.name, bold=True)}: {', '.join(facts)}")

    def __exit__(self, *_: object) -> None:
        self._transcript.close()

    def show(self, update: Update) -> None:
        if not self._has_begun:
            self._begin()
        if isinstance(update, Moved):
            self._bytes_billed += update.result.bytes_billed if update.result else 0
            if update.state is State.FAILED:
                self._failures.append(update)
            self._moved(update)
        elif isinstance(update, Planned):
            self._planned()
            if self._plan.windows:
                self._transcript.draw(self._picture)
        elif isinstance(update, Unfolded):
            self._unfolded(update)
        elif isinstance(update, Output):
            self._transcript.write(f"{self._subject(update.step)} | ", update.lines)
        else:
            self._transcript.write("! ", [update.text], "yellow")

    def _describe(self, move: Moved, asset: AssetProgress) -> str:
        """What a move is worth in the plain log, if anything."""
        if move.state in _ROUTINE and not self._display.verbose:
            return ""
        step, reason = move.step, move.detail.partition("\n")[0]
        where = f" on {move.worker}" if move.worker and self._on_cluster else ""
        if asset.is_over and asset.state is State.SUCCEEDED:
            facts = [counted(asset.rows, "row") if asset.rows is not None else "", asset.note]
            return ", ".join(filter(None, [f"succeeded in {duration(asset.seconds or 0)}", *facts]))
        if move.state is State.FAILED:
            return self._unless_repeated(step, f"failed: {reason}")
        if move.state in (State.BLOCKED, State.CANCELLED):
            return f"{move.state}: {reason}" if asset.is_over and asset.state is move.state else ""
        if self._display.verbose:
            return f"{step.kind} {step.check}".strip() + f" {move.state}{where} {reason}".rstrip()
        if move.state is State.SLEEPING:
            return self._unless_repeated(step, reason)
        is_news = step.kind not in (StepKind.CHECK, StepKind.METADATA) and (
            step.kind is not StepKind.POKE or move.attempt == 1
        )
        return f"{asset.doing}{where}" if move.state is State.RUNNING and is_news else ""

    def _unless_repeated(self, step: Step, trouble: str) -> str:
        """A sensor says the same at each poke, and so do all the checks of a pass that could not be run."""
        said, self._last_trouble[self._subject(step)] = self._last_trouble.get(self._subject(step)), trouble
        return "" if trouble == said else trouble

    def summarize(self, status: Status, interruption: str) -> None:
        """The cause of each failure comes first."""
        run, seconds, lines = self._run, time.monotonic() - self._began, [""]
        for failure in self._shown_failures():
            title = typer.style(f"✗ {self._subject(failure.step)}", fg="red", bold=True)
            lines += [title, textwrap.indent(plain(failure.detail), "  "), ""]
        paragraphs, tally = self._tally()
        if agenda := self._plan.agenda:
            left = [each for each in agenda.decisions if each.action is Action.LEAVE]
            names = first_few(list(dict.fromkeys(each.asset for each in left)))
            paragraphs += [typer.style(f"Not put right, for the reasons above: {names}", fg="yellow")] if left else []
            tally = tally if self._plan.windows else "nothing can be built" if left else "nothing is needed"
        lines += [line for paragraph in paragraphs for line in (paragraph, "")]
        verdict = in_its_colour(status, status.capitalize())
        lines.append(f"{verdict}{f' ({interruption})' if interruption else ''} in {duration(seconds)}: {tally}.")
        if self._bytes_billed:
            lines.append(f"BigQuery billed {size(self._bytes_billed)} for the steps that succeeded.")
        if status is not Status.SUCCEEDED and self._display.collected is None:
            lines.append(f"To run what is left: {self._command_to_continue()}")
        self._transcript.announce("\n".join(lines))
        if self._display.as_json:
            failures = [
                {"asset": each.step.asset, "step": each.step.kind, "window": each.step.window.key, "error": each.detail}
                for each in self._failures
            ]
            facts = {"run": run.id, "pipeline": run.pipeline.name, "status": status, "seconds": seconds}
            facts |= {"bytes_billed": self._bytes_billed, "failures": failures, **self._details()}
            facts |= {"decisions": decisions_as_json(self._plan)}
            self._display.print_json(facts)

    def _command_to_continue(self) -> str:
        display, is_backfill = self._display, self._run.request.is_backfill
        path = [] if display.path == "." else [display.path]
        words = ["backfill" if is_backfill else "run", *path, "--continue", self._run.id]
        return shlex.join(["ursid", *words, *display.again])
