"""jedi in a process of its own: it is not thread-safe, and it can keep an interpreter busy for seconds."""

import os
import subprocess
import sys
import threading
from contextlib import ExitStack, suppress
from multiprocessing.connection import Connection, Pipe
from pathlib import Path
from typing import Any

from ursid_editor.python.questions import Libraries, Question, WarmUp
from ursid_worker.python.processes import process_group

_ANSWER_SECONDS, _WARM_UP_SECONDS = 60, 300


class JediProcess:
    """It starts when it is first asked, and again after it has died or hung."""

    def __init__(self, libraries: Libraries) -> None:
        self._libraries, self._lock, self._running = libraries, threading.Lock(), ExitStack()
        self._connection: Connection | None = None
        self._is_closed = False

    def ask(self, question: Question | WarmUp) -> list[Any]:
        with self._lock:
            # A process that died while it was idle is found out only now.
            for _ in range(0 if self._is_closed else 2):
                with suppress(EOFError, OSError):
                    connection = self._connection = self._connection or self._start()
                    connection.send(question)
                    if connection.poll(_WARM_UP_SECONDS if isinstance(question, WarmUp) else _ANSWER_SECONDS):
                        return list(connection.recv())
                    self._stop()
                    break
                self._stop()
            return []

    def close(self) -> None:
        with self._lock:
            self._is_closed = True
            self._stop()

    def _start(self) -> Connection:
        ours, theirs = Pipe()
        self._running.enter_context(ours)
        # jedi imports what is on its interpreter's own path, so the project must never be. And asked for
        # `distutils`, setuptools' hook would import whichever `setuptools` the project has.
        variables = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
        variables["SETUPTOOLS_USE_DISTUTILS"] = "stdlib"
        command = [sys.executable, "-P", "-m", "ursid_editor.python.answering", str(theirs.fileno())]
        with theirs:
            started = process_group(command, Path("/"), variables, subprocess.DEVNULL, [theirs.fileno()])
            self._running.enter_context(started)
        ours.send(self._libraries)
        return ours

    def _stop(self) -> None:
        self._connection = None
        self._running.close()
