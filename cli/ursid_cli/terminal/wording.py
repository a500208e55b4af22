"""Numbers, times and lists, as a sentence has them."""

from collections.abc import Sequence
from datetime import time

from ursid.partitions import Period
from ursid.runs import RunRequest
from ursid.windows import Window, short_time


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def duration(seconds: float) -> str:
    if seconds < 60:
        return f"{seconds:.2f}s" if seconds < 10 else f"{seconds:.1f}s"
    minutes, seconds = divmod(int(seconds), 60)
    return f"{minutes}m{seconds:02}s" if minutes < 60 else f"{minutes // 60}h{minutes % 60:02}m"


def size(count: int) -> str:
    power = min(4, max(0, count.bit_length() - 1) // 10)
    return f"{count / 1024**power:,.1f} {' KMGT'[power]}iB" if power else counted(count, "byte")


def backfill_span(windows: Sequence[Window], request: RunRequest) -> str:
    first, last = short_time(windows[0].start), windows[-1]
    end = f"{last.end:%F}" if last.stop.time() == time() else short_time(last.stop)
    period = Period.parse(request.partition).unzoned
    return f"{counted(len(windows), 'window')} ({period}) from {first} to {end} {request.timezone}"


def run_span(request: RunRequest) -> str:
    if request.is_backfill:
        return backfill_span(request.windows(), request)
    return f"{request.window.start:%F %T} to {request.window.end:%F %T %Z}"
