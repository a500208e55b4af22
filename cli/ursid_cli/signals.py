"""Being asked to stop."""

import signal
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

# A request also counts for the blocks around the one whose handler gets it.
_listening: list[list[float]] = []


@contextmanager
def stop_requests(stop: Callable[[], None], insist: Callable[[], None]) -> Iterator[list[float]]:
    """Calls `stop` on Ctrl-C and its like, and `insist` on a second. Yields the times at which they have come."""
    received: list[float] = []

    def on_signal(_number: int, _frame: object) -> None:
        for each in _listening:
            each.append(time.monotonic())
        # A wrapper may pass on the very signal that the terminal sent, which is no second request.
        (insist if received[-1] - received[0] > 1 else stop)()

    with ExitStack() as stack:
        _listening.append(received)
        stack.callback(_listening.pop)
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            # Under nohup, a hang-up must stay ignored.
            if number is not signal.SIGHUP or signal.getsignal(number) is not signal.SIG_IGN:
                stack.callback(signal.signal, number, signal.signal(number, on_signal))
        yield received
