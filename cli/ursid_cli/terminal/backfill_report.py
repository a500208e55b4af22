"""A backfill's report: by window where a run's is by asset."""

import time
from collections import Counter
from typing import TYPE_CHECKING

from ursid.errors import first_few
from ursid.messages import Step
from ursid.windows import Window, once_per_window, short_time
from ursid_cli.terminal.progress import BackfillProgress
from ursid_cli.terminal.report import Report
from ursid_cli.terminal.wording import counted
from ursid_coordinator.commands import Moved
from ursid_coordinator.planning.plan import Unfolded
from ursid_coordinator.states import State

if TYPE_CHECKING:
    from ursid_cli.terminal.live import Picture

_SECONDS_BETWEEN_LINES = 10


@once_per_window
def _start_of(window: Window) -> str:
    return short_time(window.start)


class BackfillReport(Report):
    def _planned(self) -> None:
        self._progress = BackfillProgress(self._plan)
        self._next_line = time.monotonic() + _SECONDS_BETWEEN_LINES / 5

    def _rows(self) -> Counter[str]:
        return self._earlier_rows + Counter(self._progress.rows)

    def _subject(self, step: Step) -> str:
        return f"{step.asset} {_start_of(step.window)}"

    def _picture(self) -> "Picture":
        from ursid_cli.terminal.grid import WindowGrid

        return WindowGrid(self._progress)

    def _unfolded(self, unfolded: Unfolded) -> None:
        self._progress.expect(unfolded)

    def _moved(self, move: Moved) -> None:
        if text := self._describe(move, self._progress.update(move)):
            is_shown = self._display.verbose or move.state in (State.FAILED, State.SLEEPING)
            self._transcript.write(f"{self._subject(move.step)}: ", [text], live=is_shown, piped=is_shown)
        if time.monotonic() >= self._next_line:
            self._next_line = time.monotonic() + _SECONDS_BETWEEN_LINES
            self._transcript.write("", [self._progress.pace], live=False)

    def _shown_failures(self) -> list[Moved]:
        """Each asset's earliest. An asset that fails in many windows mostly does so for one cause."""
        earliest: dict[str, Moved] = {}
        for failure in sorted(self._failures, key=lambda each: each.step.window.key):
            earliest.setdefault(failure.step.asset, failure)
        return list(earliest.values())

    def _tally(self) -> tuple[list[str], str]:
        progress = self._progress
        failed = [short_time(window.start) for window in progress.windows_that(State.FAILED)]
        succeeded, total = len(progress.windows_that(State.SUCCEEDED)), len(progress.windows)
        counts = [f"{succeeded:,} of {counted(total, 'window')} succeeded"]
        if failed:
            counts.append(f"{len(failed):,} failed")
        if left := total - succeeded - len(failed):
            counts.append(f"{left:,} left")
        counts.append(counted(self._rows().total(), "row") + " written")
        return [f"Failed windows: {first_few(failed, 20)}"] if failed else [], ", ".join(counts)

    def _details(self) -> dict[str, object]:
        progress = self._progress
        windows = [
            {"start": window.start.isoformat(), "end": window.stop.isoformat(), "state": state}
            for window, state in zip(progress.windows, progress.outcomes, strict=True)
        ]
        rows = self._rows()
        return {"assets": [{"name": name, "rows": rows[name]} for name in progress.cells], "windows": windows}
