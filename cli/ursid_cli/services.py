"""Processes that are kept running for as long as a block lasts."""

import logging
import os
import subprocess
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

from ursid.errors import UrsidError
from ursid_worker.python.processes import process_group

_START_SECONDS, _STOP_SECONDS, _RESTART_SECONDS = 120, 10, 2

log = logging.getLogger("ursid.up")


class Service:
    """A process that is started again if it ends."""

    def __init__(self, name: str, command: list[str], folder: Path, variables: Mapping[str, str], logs: Path) -> None:
        self.name, self.log_file = name, logs / f"{name}.log"
        self._start = partial(process_group, command, folder, {**os.environ, **variables})
        self._stopping, self.has_ended = threading.Event(), False
        self._thread = threading.Thread(target=self._keep_running, name=name, daemon=True)
        self._thread.start()

    def _keep_running(self) -> None:
        with self.log_file.open("wb") as output:
            while not self._stopping.is_set():
                with self._start(output) as child:
                    while child.poll() is None and not self._stopping.wait(0.2):
                        pass
                    if self._stopping.is_set():
                        child.terminate()
                        with suppress(subprocess.TimeoutExpired):
                            child.wait(_STOP_SECONDS)
                        return
                self.has_ended = True
                if not self._stopping.wait(_RESTART_SECONDS):
                    log.warning(
                        "%s ended with status %d, and starts again. See %s.", self.name, child.returncode, self.log_file
                    )

    def stop(self) -> None:
        self._stopping.set()

    def join(self) -> None:
        self._thread.join()


@contextmanager
def running(services: list[Service], is_ready: Callable[[], object]) -> Iterator[None]:
    try:
        deadline = time.monotonic() + _START_SECONDS
        while not is_ready():
            if (failed := next((each for each in services if each.has_ended), None)) or time.monotonic() > deadline:
                failed = failed or services[0]
                said = failed.log_file.read_text(errors="replace").splitlines()[-10:]
                raise UrsidError("\n".join([f"{failed.name} did not start:", *said]))
            time.sleep(0.05)
        yield
    finally:
        for service in services:
            service.stop()
        for service in services:
            service.join()
