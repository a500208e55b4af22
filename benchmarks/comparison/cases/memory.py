"""The peak resident memory of each of Ursid's processes, while a generator yields dicts into a new Postgres table."""

import re
import time
from contextlib import suppress
from functools import cache, partial
from pathlib import Path

from comparison import orders
from comparison.bench import PATIENCE, Bench, Figures
from comparison.case import Case, Contender, Role, Sampler
from comparison.targets import Figure, Under
from comparison.tools import ursid

_COMMAND, _WORKER, _ASSET = "the command", "the worker", "the asset"
_expected = cache(orders.CHECKER.expected)


def _family(pid: int) -> list[int]:
    children: list[int] = []
    with suppress(OSError):
        for file in Path(f"/proc/{pid}/task").glob("*/children"):
            children += map(int, file.read_text().split())
    return [pid, *(each for child in children for each in _family(child))]


def _peaks(roots: list[int]) -> dict[int, float]:
    """In megabytes, for those processes and their descendants."""
    peaks = {}
    for pid in [each for root in roots for each in _family(root)]:
        # A process can end at any moment.
        with suppress(OSError):
            status = Path(f"/proc/{pid}/status").read_text()
            # uv runs only if the asset's environment has yet to be built.
            if (found := re.search(r"VmHWM:\s*(\d+)", status)) and not status.startswith("Name:\tuv"):
                peaks[pid] = int(found[1]) * 1024 / 1e6
    return peaks


def _ursid(bench: Bench, millions: int, on_cluster: bool) -> Sampler:
    tool, count = ursid.Ursid(bench, db := bench.postgres(), on_cluster), millions * bench.size(1_000_000, 100)
    tool.project.python(orders.TABLE, orders.generator(count))

    def sample(_round: int) -> Figures:
        command = bench.service(*tool.command("run"), variables=tool.project.variables)
        roots = {_COMMAND: command.process.pid} | ({_WORKER: tool.worker.process.pid} if tool.worker else {})
        peaks, deadline = {}, time.monotonic() + PATIENCE
        while command.process.poll() is None and time.monotonic() < deadline:
            # The kernel keeps the high-water mark, so only a process's last moments can be missed.
            peaks |= _peaks(list(roots.values()))
            time.sleep(0.02)
        command.ends(seconds=0)
        orders.CHECKER.check(db, f"select * from {orders.TABLE}", _expected(orders.select(0, count)))
        db.empty()
        return {name: peaks.pop(pid) for name, pid in roots.items()} | {_ASSET: max(peaks.values())}

    return sample


_CONTENDERS = [
    Contender(f"{name}, {millions} million", Role.URSID, partial(_ursid, millions=millions, on_cluster=on_cluster))
    for name, on_cluster in [(ursid.EMBEDDED, False), (ursid.CLUSTER, True)]
    for millions in (2, 20)
]
CASES = [
    Case(
        "memory",
        "Peak memory while a generator yields rows into Postgres",
        _CONTENDERS,
        [
            Under(Figure(each.name, process), 400)
            for each in _CONTENDERS[1::2]
            for process in (_COMMAND, _WORKER, _ASSET)
        ],
        unit="MB",
        is_repeated=False,
    )
]
