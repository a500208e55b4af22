"""Child processes that end, with all that they started, when they are cancelled or when the worker dies."""

import fcntl
import os
import selectors
import signal
import subprocess
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from ursid_worker.lease import Lease

_CHUNK = 1 << 16
_EXIT_CHECK_SECONDS = 0.05


def run_process(
    command: Sequence[str | Path],
    folder: Path,
    variables: Mapping[str, str],
    lease: Lease,
    write: Callable[[bytes], None],
) -> int:
    """Returns the exit status. `write` gets its output and errors as they come."""
    with (
        process_group(command, folder, variables, subprocess.PIPE) as child,
        lease.stoppable(lambda: _kill_group(child.pid)),
    ):
        _relay(child, write)
        child.wait()
    lease.check()
    return child.returncode


@contextmanager
def process_group(
    command: Sequence[str | Path], folder: Path, variables: Mapping[str, str], output: int | IO[bytes]
) -> Iterator["subprocess.Popen[bytes]"]:
    lifeline, held = os.pipe()
    try:
        with subprocess.Popen(
            command,
            cwd=folder,
            env=variables,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=subprocess.STDOUT,
            start_new_session=True,
            pass_fds=[lifeline],
        ) as child:
            try:
                _kill_when_closed(lifeline, child.pid)
                yield child
            finally:
                _kill_group(child.pid)
    finally:
        os.close(lifeline)
        os.close(held)


def _relay(child: "subprocess.Popen[bytes]", write: Callable[[bytes], None]) -> None:
    assert child.stdout
    with selectors.DefaultSelector() as selector:
        selector.register(child.stdout, selectors.EVENT_READ)
        while True:
            # Something that the child left running may hold the pipe open.
            if has_ended := child.poll() is not None:
                _kill_group(child.pid)
            if selector.select(0 if has_ended else _EXIT_CHECK_SECONDS):
                if not (data := os.read(child.stdout.fileno(), _CHUNK)):
                    return
                write(data)
            elif has_ended:
                return


def _kill_group(leader: int) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(leader, signal.SIGKILL)


def _kill_when_closed(pipe: int, leader: int) -> None:
    """Has Linux kill the group as soon as the pipe's other end closes, which it does even if this process is killed."""
    if hasattr(fcntl, "F_SETSIG"):
        with suppress(ProcessLookupError):
            fcntl.fcntl(pipe, fcntl.F_SETOWN, -leader)
            fcntl.fcntl(pipe, fcntl.F_SETSIG, signal.SIGKILL)
            fcntl.fcntl(pipe, fcntl.F_SETFL, os.O_ASYNC)
