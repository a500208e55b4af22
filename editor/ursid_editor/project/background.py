"""A slow answer that is worked out on a thread of its own, so that no keystroke waits for it."""

import threading
from collections.abc import Callable
from typing import Generic, TypeVar

T = TypeVar("T")


class Background(Generic[T]):
    """Its caller holds the project's lock. `prepare` is called under that, and the work that it gives is not."""

    def __init__(self, value: T) -> None:
        self.value = value
        # How often it was outdated, and how often that had happened when the work for `value` began.
        self._wanted, self._reached = 1, 0
        self._is_working = False

    def outdate(self) -> None:
        self._wanted += 1

    def so_far(self, prepare: Callable[[], Callable[[], T]]) -> T:
        """What is known now. If that is out of date, the work begins."""
        if not self._is_working and self._reached < self._wanted:
            work, self._is_working = prepare(), True
            threading.Thread(target=self._work, args=(work, self._wanted), name="ledger", daemon=True).start()
        return self.value

    def fresh(self, prepare: Callable[[], Callable[[], T]], lock: "threading.RLock") -> T:
        """Waits until it is up to date, and meanwhile lets others have the lock."""
        with (pause := threading.Condition(lock)):
            wanted = self._wanted
            while self._reached < wanted:
                self.so_far(prepare)
                pause.wait(0.005)
        return self.value

    def at_first(self, prepare: Callable[[], Callable[[], T]]) -> None:
        """Does the work here and now, if it has never been begun."""
        if not (self._reached or self._is_working):
            self._work(prepare(), self._wanted)

    def _work(self, work: Callable[[], T], wanted: int) -> None:
        try:
            self.value = work()
        finally:
            self._reached, self._is_working = wanted, False
