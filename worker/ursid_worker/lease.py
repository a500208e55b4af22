"""An attempt's right to go on working."""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from typing import TypeVar

from ursid.errors import UrsidError
from ursid.messages import Readiness

T = TypeVar("T")
_REPEAT_SECONDS = 0.2


class Cancelled(UrsidError):
    pass


class Lease:
    def __init__(self, seconds: float | None = None) -> None:
        # The silence after which another worker may get the step. None where none can.
        self.seconds = seconds
        self.reason = ""
        self._cancelled = threading.Event()
        self._stoppers: list[Callable[[], object]] = []
        self._lock = threading.Lock()

    def cancel(self, reason: str = "It was cancelled.") -> None:
        if not self._cancelled.is_set():
            self.reason = reason
            self._cancelled.set()
            threading.Thread(target=self._stop_work, name="cancel", daemon=True).start()

    def _stop_work(self) -> None:
        # A database ignores a cancellation that arrives just before the query, so it is sent until the work ends.
        pause = threading.Event()
        while self._stoppers:
            with self._lock:
                for stop in self._stoppers:
                    with suppress(Exception):
                        stop()
            pause.wait(_REPEAT_SECONDS)

    def check(self) -> None:
        if self._cancelled.is_set():
            raise Cancelled(self.reason)

    def confirm(self) -> None:
        """Called last before a commit."""
        self.check()

    def ask(self, assets: list[str]) -> dict[str, Readiness]:
        """How far the run has got with those assets. Outside a run, nothing is being written."""
        return dict.fromkeys(assets, Readiness.WRITTEN)

    def sleep(self, seconds: float) -> None:
        self._cancelled.wait(seconds)
        self.check()

    @contextmanager
    def stoppable(self, stop: Callable[[], object]) -> Iterator[None]:
        """Calls `stop`, from another thread, if the lease is cancelled during the block."""
        with self._lock:
            self._stoppers.append(stop)
        try:
            self.check()
            yield
        finally:
            with self._lock:
                self._stoppers.remove(stop)

    def unless_cancelled(self, work: Callable[[], T]) -> T:
        """For a call that nothing can interrupt and that changes nothing. A cancel leaves it to end by itself."""
        result: Future[T] = Future()
        is_over = threading.Event()

        def call() -> None:
            try:
                result.set_result(work())
            except BaseException as error:
                result.set_exception(error)
            is_over.set()

        with self.stoppable(is_over.set):
            threading.Thread(target=call, name="call", daemon=True).start()
            is_over.wait()
        self.check()
        return result.result()

    @contextmanager
    def time_limit(self, seconds: float | None) -> Iterator[None]:
        if not seconds:
            yield
            return
        timer = threading.Timer(seconds, self.cancel, [f"Timed out after {seconds:g} s.\nRaise the asset's `timeout`."])
        timer.daemon = True
        timer.start()
        try:
            yield
        finally:
            timer.cancel()
