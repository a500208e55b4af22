"""What is said before, between and after the runs of one command over several pipelines."""

import shlex
import time
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace

from ursid.errors import UrsidError, first_few
from ursid.project.project_graph import AssetId
from ursid.runs import Series
from ursid_cli.terminal.json_output import print_json
from ursid_cli.terminal.report import in_its_colour
from ursid_cli.terminal.transcript import Display
from ursid_cli.terminal.wording import counted, duration
from ursid_coordinator.planning.stages import Leg
from ursid_coordinator.store.stored_runs import Status


class SeriesReport:
    def __init__(self, display: Display, paths: Sequence[str], series: Series) -> None:
        self._display, self._paths, self._series = display, paths, series
        self._documents: list[object] = []
        self.display_of_runs = replace(display, collected=self._documents)
        self.is_cancelled = False
        self._began = time.monotonic()
        self._succeeded = 0
        self._failed = Counter[str]()
        self._errors: list[dict[str, str]] = []
        self._held_back: set[AssetId] = set()
        self._not_started: list[str] = []

    def begin(self, ids: Sequence[str], legs: Sequence[Leg]) -> None:
        """`ids` has each stage's pipeline."""
        order = [ids[stage] for stage in dict.fromkeys(leg.stage for leg in legs)]
        self._display.say(f"{counted(len(set(ids)), 'pipeline')}, in this order: {', '.join(order)}.")
        groups = [stage.lockstep for stage in self._series.stages]
        for group in sorted({each for each in groups if each is not None}):
            names = dict.fromkeys(id for id, each in zip(ids, groups, strict=True) if each == group)
            if (runs := sum(groups[leg.stage] == group for leg in legs)) > groups.count(group):
                cause = "a later window could change what a reader sees"
                self._display.say(f"{' and '.join(names)} go window by window, in {counted(runs, 'run')}: {cause}.")

    def make_room(self) -> None:
        self._display.say("")

    def ran(self, pipeline: str, exit_status: int, *, is_cancelled: bool) -> None:
        self.is_cancelled |= is_cancelled
        if exit_status:
            self._failed[pipeline] += 1
        else:
            self._succeeded += 1

    def could_not_run(self, pipeline: str, error: UrsidError) -> None:
        self._failed[pipeline] += 1
        self._errors.append({"pipeline": pipeline, "error": str(error)})

    def held_back(self, assets: Collection[AssetId]) -> None:
        self._held_back.update(assets)

    def not_started(self, pipelines: Sequence[str]) -> None:
        self._not_started = list(dict.fromkeys(pipelines))

    def end_explaining(self) -> None:
        if self._series.stages[0].request.needed and any(each.needs for each in self._series.stages):
            self._display.say("\nEach plan is for the tables as they are now. What one run builds can change the next.")
        if self._display.as_json:
            print_json({"plans": self._documents})

    def end(self, *, is_interrupted: bool, is_detached: bool) -> int:
        """Returns the exit status."""
        status = Status.QUEUED if is_detached and self._succeeded else Status.SUCCEEDED
        if self._failed or self._held_back or self._not_started:
            status = Status.CANCELLED if is_interrupted or self.is_cancelled else Status.FAILED
        seconds, held_back = time.monotonic() - self._began, sorted(self._held_back)
        if status is Status.SUCCEEDED and not self._succeeded:
            self._display.say("The runs of these pipelines succeeded. There is nothing to continue.")
        else:
            self._display.say("\n".join(["", *self._summary(status, seconds, held_back)]))
        if self._display.as_json:
            facts = {"status": status, "seconds": seconds, "runs": self._documents, "errors": self._errors}
            print_json(facts | {"held_back": [each._asdict() for each in held_back], "not_started": self._not_started})
        return 0 if status in (Status.SUCCEEDED, Status.QUEUED) else 130 if is_interrupted else 1

    def _summary(self, status: Status, seconds: float, held_back: list[AssetId]) -> list[str]:
        if status is Status.QUEUED:
            return [
                f"{counted(self._succeeded, 'run')} queued. Each starts when those that it depends on have succeeded."
            ]
        lines = []
        for pipeline in dict.fromkeys(each.pipeline for each in held_back):
            lines.append(
                f"Held back in {pipeline}: {first_few([a.asset for a in held_back if a.pipeline == pipeline])}"
            )
        if self._not_started:
            lines.append(f"Not started: {first_few(self._not_started)}")
        tally = f"{self._succeeded:,} of {counted(self._succeeded + self._failed.total(), 'run')} succeeded"
        if self._failed:
            tally += f", and {first_few(list(self._failed))} did not"
        verdict = in_its_colour(status, status.capitalize())
        lines.append(f"{verdict} as a whole, in {duration(seconds)}: {tally}.")
        # With no run in the store, there is nothing for --continue to find.
        if status is not Status.SUCCEEDED and self._succeeded + self._failed.total() > len(self._errors):
            command = "backfill" if self._series.stages[0].request.is_backfill else "run"
            words = ["ursid", command, *self._paths, "--continue", *self._display.again]
            lines.append(f"To run what is left: {shlex.join(words)}")
        return lines
