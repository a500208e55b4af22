"""Tells waiting requests that something has changed."""

import asyncio
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial

_LONGEST_WAIT_SECONDS = 25


class Signal:
    """Any thread may send it. A request that waits for it holds no thread."""

    def __init__(self) -> None:
        self.count, self._lock = 0, threading.Lock()
        self._waiting: set[Callable[[], object]] = set()

    def send(self) -> None:
        with self._lock:
            self.count += 1
            for wake in self._waiting:
                wake()

    async def after(self, count: int) -> int:
        """Returns the count once it is another, or when the wait has been long."""
        sent = asyncio.Event()
        wake = partial(asyncio.get_running_loop().call_soon_threadsafe, sent.set)
        with self._lock:
            self._waiting.add(wake)
        try:
            if self.count == count:
                with suppress(TimeoutError):
                    await asyncio.wait_for(sent.wait(), _LONGEST_WAIT_SECONDS)
        finally:
            with self._lock:
                self._waiting.discard(wake)
        return self.count
