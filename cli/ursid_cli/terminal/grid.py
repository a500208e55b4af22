"""The picture of a backfill: assets down, windows across."""

from collections.abc import Collection, Mapping

from rich.console import Console, Group, RenderableType
from rich.table import Table
from rich.text import Text

from ursid.windows import short_time
from ursid_cli.terminal.live import LOOKS, MOST_ROWS_KEPT
from ursid_cli.terminal.progress import BackfillProgress
from ursid_cli.terminal.wording import duration
from ursid_coordinator.states import State, most_telling

_MARKS = {**LOOKS, State.RUNNING: ("▶", "cyan"), State.SUCCEEDED: ("■", "green")}
_PARTIAL_MARKS = {**_MARKS, State.SUCCEEDED: ("◧", "yellow")}
_ROWS_WIDTH = 13


class WindowGrid:
    def __init__(self, progress: BackfillProgress) -> None:
        self._progress = progress

    def frame(self, console: Console) -> RenderableType:
        footer = f"{self._progress.pace}  ({duration(self._progress.seconds)} so far)"
        return Group(self._grid(console.width, max(3, console.height - 7)), "", footer)

    def last_frame(self, console: Console) -> RenderableType:
        return self._grid(console.width, MOST_ROWS_KEPT)

    def _grid(self, width: int, most: int) -> RenderableType:
        progress, total = self._progress, len(self._progress.windows)
        names = list(progress.cells)
        if len(names) > most:
            urgent = sorted(names, key=lambda name: (not progress.has_failed[name], -progress.moved_at[name]))
            names = [name for name in names if name in urgent[:most]]
        name_width = min(max(map(len, names), default=0), width // 3)
        marks = min(total, max(10, width - name_width - _ROWS_WIDTH - 4))
        spans = [slice(total * at // marks, total * (at + 1) // marks) for at in range(marks)]
        first, last = short_time(progress.windows[0].start), short_time(progress.windows[-1].start)
        axis = first + last.rjust(marks - len(first)) if marks > len(first + last) else first
        table = Table(box=None, header_style="dim", pad_edge=False)
        table.add_column("asset", no_wrap=True, max_width=max(5, name_width))
        table.add_column(axis, no_wrap=True)
        table.add_column("rows", justify="right", no_wrap=True)
        for name in names:
            looks = _PARTIAL_MARKS if name in progress.partly_run else _MARKS
            row = Text.assemble(*(_mark(set(progress.cells[name][span]), looks) for span in spans))
            table.add_row(Text(name), row, f"{progress.rows[name]:,}" if progress.rows[name] else "")
        hidden = len(progress.cells) - len(names)
        more = [Text(f"and {hidden:,} more", "dim")] if hidden else []
        if not progress.partly_run.isdisjoint(names):
            more.append(Text("◧ succeeded, but --only left out its write or its checks", "dim"))
        return Group("", table, *more)


def _mark(states: Collection[State | None], looks: Mapping[State, tuple[str, str]]) -> tuple[str, str]:
    return looks[state] if (state := most_telling(states)) else (" ", "")
