"""Connections, kept for a moment between steps: a new one costs more than a small step's own work."""

import atexit
import select
import threading
import time
from contextlib import suppress
from typing import Any

import psycopg2

from ursid.postgres.connection import WatchedConnection

IDLE_SECONDS = 2
# So that a changed role or database setting takes effect soon.
_LIFE_SECONDS = 60
_RESET_SECONDS = 3


class IdleConnections:
    def __init__(self) -> None:
        # Each with the time at which it was given back, the earliest first.
        self._idle: dict[WatchedConnection, float] = {}
        self._lock = threading.Lock()
        self._is_watched = False

    def take(self, options: dict[str, Any]) -> WatchedConnection | None:
        """One that is as good as new."""
        with self._lock:
            for connection in [each for each in reversed(self._idle) if each.options == options]:
                del self._idle[connection]
                (poll := select.poll()).register(connection, select.POLLIN)
                # The only thing that the server says to an idle session is goodbye.
                if not poll.poll(0):
                    return connection
                connection.close()
        return None

    def give_back(self, connection: WatchedConnection, reset: str = "") -> None:
        # A request to cancel may still be on its way, and would hit the next step's query.
        is_sound = not (connection.closed or connection.was_cancelled) and connection.is_idle
        if is_sound and time.monotonic() - connection.opened_at < _LIFE_SECONDS:
            with suppress(psycopg2.Error):
                if reset:
                    with connection.within(_RESET_SECONDS):
                        connection.cursor().execute(reset)
                self._keep(connection)
                return
        connection.close()

    def _keep(self, connection: WatchedConnection) -> None:
        with self._lock:
            self._idle[connection] = time.monotonic()
            if not self._is_watched:
                self._is_watched = True
                threading.Thread(target=self._watch, name="sessions", daemon=True).start()

    def _watch(self) -> None:
        while True:
            time.sleep(IDLE_SECONDS / 4)
            self.close_idle(IDLE_SECONDS)

    def close_idle(self, seconds: float = 0) -> None:
        with self._lock:
            for connection in [each for each, since in self._idle.items() if time.monotonic() - since >= seconds]:
                del self._idle[connection]
                connection.close()


IDLE = IdleConnections()
# Postgres logs an error for a session that ends without a word.
atexit.register(IDLE.close_idle)
