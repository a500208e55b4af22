"""Where what is said about a run goes: the terminal or a pipe, and the log file."""

import os
import re
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO, TextIO

import typer

from ursid.frozen import frozen
from ursid_cli.terminal.json_output import print_json
from ursid_cli.terminal.problems import colour

if TYPE_CHECKING:
    from ursid_cli.terminal.live import LiveView, Picture

_ESCAPES = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]|[\x00-\x08\x0b-\x1f\x7f]")


def plain(text: str) -> str:
    """Without the control characters that could steer a terminal."""
    return _ESCAPES.sub("", text)


@frozen
class Display:
    as_json: bool = False
    verbose: bool = False
    log_file: bool = True
    # The flags that a command must repeat to continue the run, and the pipeline's path.
    again: tuple[str, ...] = ()
    path: str = "."
    # Set for a run that is one of several: their JSON goes into one document, and one command continues them all.
    collected: list[object] | None = None
    timestamps: bool = True
    heading: bool = True
    # The user has asked for the live view, and so is told if there can be none.
    insists_on_live: bool = False

    @property
    def stream(self) -> TextIO:
        """Where progress goes. JSON has standard output to itself."""
        return sys.stderr if self.as_json else sys.stdout

    def say(self, text: str) -> None:
        typer.echo(text, self.stream, color=colour())

    def print_json(self, data: object) -> None:
        if self.collected is None:
            print_json(data)
        else:
            self.collected.append(data)


class Transcript:
    def __init__(self, display: Display, log_path: Path | None) -> None:
        self._display, self._log_path = display, log_path
        self._live: LiveView | None = None
        self._log: BinaryIO | None = None
        self._stack = ExitStack()

    def open(self, heading: str) -> None:
        self.announce(heading, shown=self._display.heading)
        if self._log_path:
            with self._log_errors():
                # With no buffer, closing it cannot fail.
                self._log = self._stack.enter_context(self._log_path.open("ab", buffering=0))

    def draw(self, picture: "Callable[[], Picture]") -> None:
        if self._display.stream.isatty() and os.environ.get("TERM") != "dumb":
            from ursid_cli.terminal.live import LiveView

            self._live = self._stack.enter_context(LiveView(self._display.stream, picture()))
        elif self._display.insists_on_live:
            self.write("! ", ["--interactive needs a terminal, so these are plain lines."], "yellow")

    def close(self) -> None:
        self._stack.close()

    def announce(self, text: str, *, shown: bool = True) -> None:
        if shown:
            self._display.say(text)
        if self._log_path:
            with self._log_errors():
                self._log_path.parent.mkdir(exist_ok=True)
                with self._log_path.open("a", encoding="utf-8") as log:
                    print(plain(text), file=log)

    @contextmanager
    def _log_errors(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            self._give_up_the_log(error)

    def _give_up_the_log(self, error: OSError) -> None:
        """A run goes on without it. The run store has the same lines."""
        path, self._log_path, self._log = self._log_path, None, None
        self.write("! ", [f"{path} cannot be written: {error.strerror}."], "yellow")

    def write(self, lead: str, lines: list[str], style: str = "dim", *, live: bool = True, piped: bool = True) -> None:
        """The log file gets everything. `live` and `piped` say whether a terminal and a pipe do."""
        clock = time.strftime("%H:%M:%S ") if self._display.timestamps else ""
        text = "\n".join([f"{clock}{lead}{plain(line)}" for line in lines])
        if self._log:
            try:
                self._log.write(f"{text}\n".encode(errors="backslashreplace"))
            except OSError as error:
                self._give_up_the_log(error)
        if self._live and live:
            self._live.print(lead, lines, style)
        elif piped and not self._live:
            self._display.say(text)
