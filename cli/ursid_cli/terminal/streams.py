"""The standard streams, which may be closed, full, or a pipe that nobody reads any more."""

import io
import os
import select
import sys
from typing import Any


class _Output(io.FileIO):
    drops_failed_writes = False
    _has_failed = False

    def write(self, data: Any, /) -> int:
        try:
            # The parent may have made the descriptor non-blocking.
            while (written := super().write(data)) is None:
                select.select([], [self], [])
            return written
        except OSError as error:
            if not self.drops_failed_writes:
                raise
            if self.fileno() == 1 and not self._has_failed and not isinstance(error, BrokenPipeError):
                print(f"warning: Standard output cannot be written: {error.strerror}.", file=sys.stderr)
            self._has_failed = True
            return len(data)


def open_standard_streams() -> None:
    """Must come first: the next file to be opened would take a closed stream's number, and get its output."""
    while (descriptor := os.open(os.devnull, os.O_RDWR)) <= 2:
        os.set_inheritable(descriptor, True)
    os.close(descriptor)
    sys.stdin = sys.stdin or io.TextIOWrapper(io.FileIO(0, closefd=False), "utf-8")
    output, errors = _Output(1, "w", closefd=False), _Output(2, "w", closefd=False)
    errors.drops_failed_writes = True
    by_line = output.isatty() or bool(os.environ.get("PYTHONUNBUFFERED"))
    sys.stdout = io.TextIOWrapper(io.BufferedWriter(output), "utf-8", "backslashreplace", line_buffering=by_line)
    sys.stderr = io.TextIOWrapper(io.BufferedWriter(errors), "utf-8", "backslashreplace", line_buffering=True)


def go_on_if_output_fails() -> None:
    """For a command whose work is not its output. A reader that leaves, as `head` does, must not stop a run."""
    if isinstance(output := getattr(sys.stdout.buffer, "raw", None), _Output):
        output.drops_failed_writes = True


def log_to_terminal() -> None:
    import logging

    logging.basicConfig(format="%(asctime)s %(message)s", datefmt="%H:%M:%S", level=logging.WARNING)
    logging.getLogger("ursid").setLevel(logging.INFO)
