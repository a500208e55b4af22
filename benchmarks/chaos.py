"""Backfills while workers, the coordinator and Redis are killed and frozen, and checks every row.

In each round, a backfill meets bad rows, which its checks refuse. The sources are then mended, and `--needed` builds
the rest. Most of a storm is spent waiting for leases to run out, so several go side by side, each with its own
Postgres, Redis and workers.
"""

import math
import os
import random
import signal
import statistics
import threading
import time
from collections import Counter, defaultdict
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from functools import partial

import typer
from chaos_workload import Workload
from rig import Cluster, Project, backfill_of, rig, stored

LEASE = 2
WORKERS = 3
# Without cached bytecode, most of the work is compiling each process that was killed.
VARIABLES = {"URSID_LEASE_SECONDS": str(LEASE), "PYTHONDONTWRITEBYTECODE": ""}
STORMS = 2 * (os.cpu_count() or 1)
WRONG = ("rows lost", "rows doubled or wrong", "refused rows seen", "backfills that let bad rows pass")
Recoveries = defaultdict[str, list[float]]


class Storm(ExitStack):
    """Each fault returns when recovery can begin: at once, or when the one that nothing can replace is back."""

    def __init__(self, project: Project, cluster: Cluster, seed: int, faults: int) -> None:
        super().__init__()
        self._project, self._cluster, self._chance = project, cluster, random.Random(seed)
        self._workers = cluster.start_workers(WORKERS)
        self._chores: list[threading.Thread] = []
        # Until the first backfill has begun, there is no run store to ask.
        self._seed, self._faults, self._is_begun = seed, faults, False
        self.recoveries, self.counts = Recoveries(list), Counter[str]()

    def kill_a_worker(self) -> None:
        self._workers.pop(self._chance.randrange(len(self._workers))).process.kill()
        self._meanwhile(threading.Thread(target=lambda: self._workers.extend(self._cluster.start_workers())))

    def freeze_a_worker(self) -> None:
        (process := self._chance.choice(self._workers).process).send_signal(signal.SIGSTOP)
        self._meanwhile(threading.Timer(self._pause(), process.send_signal, [signal.SIGCONT]))

    def kill_the_coordinator(self) -> None:
        self._coordinator.process.kill()
        self._coordinate("backfill --continue")

    def freeze_the_coordinator(self) -> None:
        self._freeze(self._coordinator.process)

    def kill_redis(self) -> None:
        self._cluster.redis.stop()
        time.sleep(self._pause() / 2)
        self._cluster.redis.start()

    def freeze_redis(self) -> None:
        self._freeze(self._cluster.redis.process)

    def _freeze(self, process) -> None:
        process.send_signal(signal.SIGSTOP)
        time.sleep(self._pause())
        process.send_signal(signal.SIGCONT)

    def _pause(self) -> float:
        return self._chance.uniform(0, 2 * LEASE)

    def _meanwhile(self, chore: threading.Thread) -> None:
        self._chores.append(chore)
        chore.start()

    def _coordinate(self, command: str) -> None:
        self._coordinator, self._since = self.enter_context(self._project.started(command)), time.time()

    def _is_over(self) -> bool:
        return self._coordinator.process.poll() is not None

    def backfill(self, command: str) -> int:
        """Returns the exit status. A fault strikes only while steps are running."""
        self._coordinate(command)
        while not self._is_over():
            time.sleep(self._chance.uniform(0, 0.3))
            if self.counts["faults"] < self._faults and (running := self._running_steps()):
                self._strike(running)
        return self._coordinator.process.returncode

    def finish(self, command: str) -> None:
        for each in (command, *["backfill --continue"] * 5):
            if not self.backfill(each):
                return
            print(f"seed {self._seed}: `{each}` failed:\n{self._coordinator.output[-2000:]}", flush=True)
            self.counts["failed repairs"] += 1

    def _running_steps(self) -> list[tuple[str, str]]:
        self._is_begun = self._is_begun or "windows (daily)" in self._coordinator.output
        query = "select run, step from ursid_attempts where started_at > ? and outcome is null"
        return stored(self._project, query, self._since) if self._is_begun else []

    def _strike(self, running: list[tuple[str, str]]) -> None:
        kinds = [self.kill_a_worker, self.freeze_a_worker] * 2
        kinds += [self.kill_the_coordinator, self.freeze_the_coordinator, self.kill_redis, self.freeze_redis]
        faults, struck = self._chance.sample(kinds, self._chance.choice([1, 1, 2])), time.time()
        for fault in faults:
            fault()
        began = time.monotonic()
        while not self._has_recovered(running, struck) and not self._is_over():
            time.sleep(0.05)
        self.counts["faults"] += len(faults)
        name = "two at once" if faults[1:] else faults[0].__name__.replace("_", " ")
        self.recoveries[name].append(time.monotonic() - began)
        while self._chores:
            self._chores.pop().join()

    def _has_recovered(self, running: list[tuple[str, str]], struck: float) -> bool:
        """Whether a new step has started, and each that was running has ended or started again."""
        latest = "select started_at > ?, outcome from ursid_attempts where run = ? and step = ?"
        attempts = [stored(self._project, latest, struck, *step) for step in running]
        newer = "select 1 from ursid_attempts where run = ? and started_at > ? limit 1"
        is_moving = stored(self._project, newer, running[0][0], struck)
        return bool(is_moving) and all(
            any(again or outcome in ("succeeded", "failed") for again, outcome in each) for each in attempts
        )


def run_storm(seed: int, faults: int, days: int) -> tuple[Counter[str], Recoveries]:
    with rig(**VARIABLES) as (project, cluster), Storm(project, cluster, seed, faults) as storm:
        workload, counts = Workload(project, days), storm.counts
        right = workload.right_rows()
        while counts["faults"] < faults:
            workload.begin_with_bad_sources()
            with workload.watched():
                counts["backfills that let bad rows pass"] += not storm.backfill(
                    f"{backfill_of(days)} --on-failure continue"
                )
                workload.mend_the_sources()
                storm.finish(f"{backfill_of(days)} --needed")
            found = workload.rows()
            lost, extra = right - found, found - right
            counts.update({"rows": right.total(), "rows lost": lost.total(), "rows doubled or wrong": extra.total()})
            counts["refused rows seen"], counts["looks by a reader"] = len(workload.bad_rows_seen), workload.looks
            print(f"seed {seed}: {summary(counts, 'faults', 'rows', *WRONG)}", flush=True)
            for kind, rows in (("lost", lost), ("extra", extra), ("refused", workload.bad_rows_seen)):
                if rows:
                    print(f"seed {seed}: {kind}, such as {list(rows)[:5]}", flush=True)
        for (error,) in stored(project, "select error from ursid_attempts where outcome = 'failed'"):
            is_refusal = "The check `" in error
            counts["writes refused" if is_refusal else "other failed attempts"] += 1
            if not is_refusal:
                print(f"seed {seed}: an attempt failed: {error}", flush=True)
    return counts, storm.recoveries


def summary(counts: Counter[str], *names: str) -> str:
    return ", ".join(f"{counts[name]:,} {name}" for name in names)


def main(faults: int = 200, days: int = 60, seed: int = 1, storms: int = STORMS) -> None:
    """The storms share the faults, and have the seeds from --seed on. For recovery times, give --storms 1."""
    counts, recoveries, began = Counter[str](), Recoveries(list), time.monotonic()
    with ProcessPoolExecutor(storms) as pool:
        each_storm = partial(run_storm, faults=math.ceil(faults / storms), days=days)
        for counted, timed in pool.map(each_storm, range(seed, seed + storms)):
            counts.update(counted)
            for name, seconds in timed.items():
                recoveries[name] += seconds
    print(f"In {time.monotonic() - began:.0f} s, {storms} side by side: {summary(counts, 'faults', 'rows', *WRONG)}")
    print(summary(counts, "writes refused", "looks by a reader", "other failed attempts", "failed repairs"))
    print("| fault | times | median recovery | longest |\n|---|---|---|---|")
    for name, seconds in sorted(recoveries.items()):
        print(f"| {name} | {len(seconds)} | {statistics.median(seconds):.1f} s | {max(seconds):.1f} s |")
    raise typer.Exit(any(counts[name] for name in WRONG))


if __name__ == "__main__":
    typer.run(main)
