"""The view of a run on a terminal: a picture that keeps itself up to date, below the assets' output."""

from collections.abc import Sequence
from typing import Protocol, Self, TextIO

from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.spinner import Spinner
from rich.table import Table
from rich.text import Text

from ursid_cli.terminal.progress import AssetProgress, WindowProgress
from ursid_cli.terminal.wording import duration
from ursid_coordinator.states import State

LOOKS = {
    State.RUNNING: ("", "cyan"),
    State.FAILED: ("✗", "red"),
    State.SLEEPING: ("◷", "yellow"),
    State.QUEUED: ("○", "blue"),
    State.READY: ("○", "blue"),
    State.CANCELLED: ("□", "yellow"),
    State.WAITING: ("·", "dim"),
    State.BLOCKED: ("⊘", "dim"),
    State.SUCCEEDED: ("✓", "green"),
}
# Where not all assets fit, those in the earlier states above are shown.
_URGENCY = {state: place for place, state in enumerate(LOOKS)}
MOST_ROWS_KEPT = 200


class Picture(Protocol):
    def frame(self, console: Console) -> RenderableType: ...

    def last_frame(self, console: Console) -> RenderableType:
        """What stays on the screen."""


class LiveView:
    def __init__(self, stream: TextIO, picture: Picture) -> None:
        self._console, self._picture = (console := Console(file=stream)), picture
        self._live = Live(
            console=console, get_renderable=lambda: picture.frame(console), refresh_per_second=6, transient=True
        )

    def __enter__(self) -> Self:
        self._live.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._live.stop()
        self._console.print(self._picture.last_frame(self._console))

    def print(self, lead: str, lines: Sequence[str], style: str = "dim") -> None:
        texts = (Text.assemble((lead, style), Text.from_ansi(line)) for line in lines)
        self._console.print(Text("\n").join(texts), soft_wrap=True)


class AssetTable:
    def __init__(self, progress: WindowProgress, *, on_cluster: bool) -> None:
        self._progress, self._on_cluster = progress, on_cluster
        self._spinner = Spinner("dots", style="cyan")

    def last_frame(self, console: Console) -> RenderableType:
        return self._table(MOST_ROWS_KEPT)

    def frame(self, console: Console) -> RenderableType:
        progress, footer = self._progress, Table.grid(padding=(0, 2))
        bar = ProgressBar(progress.steps_total or 1, progress.steps_ended, width=30, complete_style="green")
        footer.add_row(bar, f"{progress.steps_ended:,}/{progress.steps_total:,} steps", duration(progress.seconds))
        return Group(self._table(max(3, console.height - 6)), footer)

    def _table(self, most: int) -> RenderableType:
        assets = list(self._progress.assets.values())
        urgent = {each.name for each in sorted(assets, key=lambda each: _URGENCY[each.state])[:most]}
        table = Table(box=None, header_style="dim", pad_edge=False, expand=True)
        table.add_column("", width=1)
        table.add_column("asset", no_wrap=True)
        table.add_column("state", no_wrap=True, min_width=9)
        if self._on_cluster:
            table.add_column("worker", no_wrap=True)
        table.add_column("time", justify="right", no_wrap=True, min_width=6)
        table.add_column("rows", justify="right", no_wrap=True)
        table.add_column("", no_wrap=True, ratio=1)
        for asset in assets:
            if asset.name in urgent:
                table.add_row(*self._cells(asset))
        more = [Text(f"   and {len(assets) - most:,} more", "dim")] if len(assets) > most else []
        return Group("", table, *more)

    def _cells(self, asset: AssetProgress) -> list[RenderableType]:
        mark, style = LOOKS[asset.state] if asset.steps else ("-", "dim")
        return [
            Text(mark, style) if mark else self._spinner,
            Text(asset.name),
            Text(asset.label, style),
            *([Text(asset.worker, "dim")] if self._on_cluster else []),
            "" if asset.seconds is None else duration(asset.seconds),
            "" if asset.rows is None else f"{asset.rows:,}",
            Text(asset.note, "dim"),
        ]
