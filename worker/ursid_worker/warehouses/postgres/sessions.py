"""Postgres sessions, kept for a moment between steps: a new one costs more than a small step's own work."""

import atexit
import select
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

import psycopg2

IDLE_SECONDS = 2
# So that a changed role or database setting takes effect soon.
_LIFE_SECONDS = 60


@dataclass(eq=False)
class _Kept:
    options: dict[str, Any]
    session: Any
    opened_at: float
    idle_since: float = 0


class Sessions:
    def __init__(self) -> None:
        self._idle: list[_Kept] = []
        self._lock = threading.Lock()
        self._is_watched = False

    @contextmanager
    def borrowed(self, options: dict[str, Any]) -> Iterator[Any]:
        """As good as new, and in autocommit. One that ends in an error is closed."""
        kept = self._take(options) or _Kept(options, psycopg2.connect(**options), time.monotonic())
        try:
            kept.session.autocommit = True
            yield kept.session
        except BaseException:
            kept.session.close()
            raise
        if not kept.session.closed and time.monotonic() - kept.opened_at < _LIFE_SECONDS:
            with suppress(psycopg2.Error):
                kept.session.cursor().execute("DISCARD ALL")
                self._put(kept)
                return
        kept.session.close()

    def _take(self, options: dict[str, Any]) -> _Kept | None:
        with self._lock:
            for kept in [each for each in reversed(self._idle) if each.options == options]:
                self._idle.remove(kept)
                (poll := select.poll()).register(kept.session, select.POLLIN)
                # The only thing that the server says to an idle session is goodbye.
                if not poll.poll(0):
                    return kept
                kept.session.close()
        return None

    def _put(self, kept: _Kept) -> None:
        with self._lock:
            kept.idle_since = time.monotonic()
            self._idle.append(kept)
            if not self._is_watched:
                self._is_watched = True
                threading.Thread(target=self._watch, name="sessions", daemon=True).start()

    def _watch(self) -> None:
        while True:
            time.sleep(IDLE_SECONDS / 4)
            self.close_idle(IDLE_SECONDS)

    def close_idle(self, seconds: float = 0) -> None:
        with self._lock:
            while self._idle and time.monotonic() - self._idle[0].idle_since >= seconds:
                self._idle.pop(0).session.close()


SESSIONS = Sessions()
# Postgres logs an error for a session that ends without a word.
atexit.register(SESSIONS.close_idle)
