"""A run's report, by asset."""

from collections import Counter
from typing import TYPE_CHECKING

from ursid.errors import first_few
from ursid_cli.terminal.progress import WindowProgress
from ursid_cli.terminal.report import Report
from ursid_coordinator.commands import Moved
from ursid_coordinator.planning.plan import Unfolded

if TYPE_CHECKING:
    from ursid_cli.terminal.live import Picture


class RunReport(Report):
    def _planned(self) -> None:
        self._progress = WindowProgress(self._plan.assets)

    def _picture(self) -> "Picture":
        from ursid_cli.terminal.live import AssetTable

        return AssetTable(self._progress, on_cluster=self._on_cluster)

    def _unfolded(self, unfolded: Unfolded) -> None:
        self._progress.expect(unfolded)
        for name, reason in unfolded.idle.items():
            self._transcript.write(f"{name}: ", [f"skipped: {reason}"], live=self._display.verbose)

    def _moved(self, move: Moved) -> None:
        if text := self._describe(move, self._progress.update(move)):
            self._transcript.write(f"{move.step.asset}: ", [text], live=self._display.verbose)

    def _tally(self) -> tuple[list[str], str]:
        assets = self._progress.assets.values()
        blocked = [each.name for each in assets if each.label == "blocked"]
        counts = Counter(each.label for each in assets)
        tally = ", ".join(f"{count:,} {label}" for label, count in counts.most_common()) or "no assets"
        return [f"Held back: {first_few(blocked)}"] if blocked else [], tally

    def _details(self) -> dict[str, object]:
        assets = [
            {"name": each.name, "state": each.label, "rows": each.rows, "seconds": each.seconds, "worker": each.worker}
            for each in self._progress.assets.values()
        ]
        return {"assets": assets}
