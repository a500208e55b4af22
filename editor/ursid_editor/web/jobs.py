"""Runs `ursid` commands as child processes, so that the editor itself never holds a DuckDB file."""

import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import IO, Literal

from ursid.errors import UrsidError
from ursid_editor.web.signals import Signal
from ursid_worker.python.processes import Lifeline

State = Literal["queued", "running", "succeeded", "failed", "cancelled"]

_LINES_KEPT = 2000
_LONGEST_LINE = 10_000
_GRACE_SECONDS = 10
# These stand for flags. What the page shows must be all that counts.
_FLAG_VARIABLES = ("BRUIN_START_DATE", "BRUIN_END_DATE", "BRUIN_VARS", "BRUIN_FULL_REFRESH")


class Job:
    def __init__(self, arguments: Sequence[str], *, gives_json: bool = False) -> None:
        self.arguments, self._gives_json = arguments, gives_json
        self.state: State = "queued"
        self.lines, self.line_count, self.json_text = deque[str](maxlen=_LINES_KEPT), 0, ""
        self.started_at = self.ended_at = 0.0
        self.is_cancelled, self._lock = False, threading.Lock()
        self._process: subprocess.Popen[bytes] | None = None

    @property
    def is_over(self) -> bool:
        return self.state not in ("queued", "running")

    def run(
        self, folder: Path, mask: Callable[[str], str], tell: Callable[[], None], first: Callable[[], object] = tuple
    ) -> None:
        status = 1
        try:
            if not self.is_cancelled:
                first()
            status = self._run(folder, mask, tell)
        except UrsidError as error:
            self.lines.append(mask(f"error: {error}"))
        # A command line cannot hold every character.
        except (OSError, ValueError) as error:
            self.lines.append(mask(f"error: The command could not be run: {error}."))
        finally:
            self.ended_at = time.time()
            self.state = "succeeded" if status == 0 else "cancelled" if self.is_cancelled else "failed"

    def _run(self, folder: Path, mask: Callable[[str], str], tell: Callable[[], None]) -> int:
        variables = {name: value for name, value in os.environ.items() if name not in _FLAG_VARIABLES}
        with tempfile.TemporaryFile() as result, Lifeline() as lifeline:
            with self._lock:
                if self.is_cancelled:
                    return 1
                self._process = process = subprocess.Popen(
                    # -P, or else a module of the project's could stand in for one of ours.
                    [sys.executable, "-P", "-m", "ursid_cli", *self.arguments],
                    cwd=folder,
                    env=variables | {"PYTHONUNBUFFERED": "1", "NO_COLOR": "1"},
                    stdin=subprocess.DEVNULL,
                    stdout=result if self._gives_json else subprocess.PIPE,
                    stderr=subprocess.PIPE if self._gives_json else subprocess.STDOUT,
                    start_new_session=True,
                    pass_fds=[lifeline.descriptor],
                )
                # Or else it would go on writing, unseen, if the editor were killed.
                lifeline.tie(process.pid)
                self.state, self.started_at = "running", time.time()
            tell()
            reader = threading.Thread(target=self._read, args=[process.stdout or process.stderr, mask, tell])
            reader.daemon = True
            reader.start()
            status = process.wait()
            # Something that the asset left running may hold the pipe open.
            reader.join(2)
            result.seek(0)
            self.json_text = result.read().decode(errors="replace")
            return status

    def _read(self, pipe: IO[bytes], mask: Callable[[str], str], tell: Callable[[], None]) -> None:
        with pipe:
            for line in pipe:
                self.lines.append(mask(line.decode(errors="replace")).rstrip("\n")[:_LONGEST_LINE])
                self.line_count += 1
                tell()

    def cancel(self) -> None:
        """As Ctrl-C does, and by force if that is not enough."""
        with self._lock:
            if self.is_over or self.is_cancelled:
                return
            self.is_cancelled = True
            if not self._process:
                self.state = "cancelled"
                return
        self._signal(signal.SIGINT)
        (timer := threading.Timer(_GRACE_SECONDS, self._signal, [signal.SIGKILL])).daemon = True
        timer.start()

    def _signal(self, number: int) -> None:
        if self._process and self._process.returncode is None:
            with suppress(ProcessLookupError):
                os.killpg(self._process.pid, number)


class Jobs:
    """One at a time and in order, since a DuckDB file has one owner."""

    def __init__(self, folder: Path, mask: Callable[[str], str]) -> None:
        self.changes, self._folder, self._mask = Signal(), folder, mask
        self._thread, self._open = ThreadPoolExecutor(1, "jobs"), set[Job]()

    def start(self, job: Job, first: Callable[[], None], then: Callable[[], None]) -> None:
        def work() -> None:
            try:
                job.run(self._folder, self._mask, self.changes.send, first)
                then()
            finally:
                self._open.discard(job)
                self.changes.send()

        self._open.add(job)
        self._thread.submit(work)
        self.changes.send()

    def close(self) -> None:
        """Returns when no child is left."""
        self._thread.shutdown(wait=False, cancel_futures=True)
        for job in list(self._open):
            job.cancel()
        self._thread.shutdown()
