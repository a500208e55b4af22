"""Backfills while workers, the coordinator and Redis are killed and frozen, and compares the tables with a calm run."""

import random
import signal
import statistics
import threading
import time
from collections import Counter, defaultdict
from contextlib import ExitStack

import typer
from rig import Cluster, Project, backfill_of, rig, stored, table

LEASE = 2
WORKERS = 3
TABLES = ("raw.events", "raw.accounts", "mart.daily", "mart.totals")
Rows = Counter[tuple[object, ...]]


def write_workload(project: Project) -> None:
    def source(rows: str) -> str:
        return f"""
            import datetime, os, time
            def materialize():
                day = datetime.date.fromisoformat(os.environ["BRUIN_START_DATE"])
                time.sleep(0.2)
                return [{rows} for n in range(100)]
        """

    def key(name: str, value: str) -> list[dict[str, object]]:
        return [{"name": name, "primary_key": True}, {"name": value, "update_on_merge": True}]

    project.python("raw.events", source("dict(day=day, n=n)"), table("append", incremental_key="day"))
    accounts = source("dict(id=day.toordinal() * 30 + n, seen=day)")
    project.python("raw.accounts", accounts, table("merge"), columns=key("id", "seen"))
    daily = "select day, n % 10 as digit, count(*) as events from raw.events, pg_sleep(0.03)"
    project.sql(
        "mart.daily", daily + " where day = '{{ start_date }}' group by 1, 2", table("append"), depends=["raw.events"]
    )
    totals = "select date '{{ start_date }}' as day, count(*) as accounts from raw.accounts"
    project.sql("mart.totals", totals, table("merge"), columns=key("day", "accounts"), depends=["raw.accounts"])


def take_rows(project: Project) -> Rows:
    rows = Counter((name, *row) for name in TABLES for row in project.warehouse.sql(f"select * from {name}"))
    project.warehouse.empty()
    return rows


class Storm(ExitStack):
    """Each fault returns when recovery can begin: at once, or when the one that nothing can replace is back."""

    def __init__(self, project: Project, cluster: Cluster, seed: int) -> None:
        super().__init__()
        self._project, self._cluster, self._chance = project, cluster, random.Random(seed)
        self._workers = cluster.start_workers(WORKERS)
        self._chores: list[threading.Thread] = []
        self.recoveries: defaultdict[str, list[float]] = defaultdict(list)
        self.faults = self.failed_backfills = 0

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
        self._coordinator = self.enter_context(self._project.started(command))

    def _is_over(self) -> bool:
        if self._coordinator.process.poll():
            print(self._coordinator.output[-2000:])
            self.failed_backfills += 1
            self._coordinate("backfill --continue")
        return self._coordinator.process.poll() == 0

    def backfill(self, days: int) -> None:
        self._coordinate(backfill_of(days))
        self._coordinator.await_text("windows (daily)")
        while not self._is_over():
            time.sleep(self._chance.uniform(0, 0.5))
            if running := stored(
                self._project, "select run, step from ursid_attempts where started_at and outcome is null"
            ):
                self._strike(running)

    def _strike(self, running: list[tuple[str, str]]) -> None:
        kinds = [self.kill_a_worker, self.freeze_a_worker] * 2
        kinds += [self.kill_the_coordinator, self.freeze_the_coordinator, self.kill_redis, self.freeze_redis]
        faults, struck = self._chance.sample(kinds, self._chance.choice([1, 1, 2])), time.time()
        for fault in faults:
            fault()
        began = time.monotonic()
        while not self._has_recovered(running, struck) and not self._is_over():
            time.sleep(0.05)
        self.faults += len(faults)
        name = "two at once" if faults[1:] else faults[0].__name__.replace("_", " ")
        self.recoveries[name].append(time.monotonic() - began)
        while self._chores:
            self._chores.pop().join()

    def _has_recovered(self, running: list[tuple[str, str]], struck: float) -> bool:
        """Whether a new step has started, and each that was running has succeeded or started again."""
        latest = "select started_at > ?, outcome from ursid_attempts where run = ? and step = ?"
        attempts = [stored(self._project, latest, struck, *step) for step in running]
        is_moving = stored(self._project, "select 1 from ursid_attempts where started_at > ? limit 1", struck)
        return bool(is_moving) and all(
            any(again or outcome == "succeeded" for again, outcome in each) for each in attempts
        )


def main(faults: int = 200, days: int = 200, seed: int = 1) -> None:
    lost = doubled = compared = 0
    with rig(URSID_LEASE_SECONDS=str(LEASE)) as (project, cluster), Storm(project, cluster, seed) as storm:
        write_workload(project)
        with project.started(backfill_of(days)) as calm:
            calm.ends(seconds=3600)
        expected = take_rows(project)
        while storm.faults < faults:
            storm.backfill(days)
            found = take_rows(project)
            lost, doubled = lost + (expected - found).total(), doubled + (found - expected).total()
            compared += expected.total()
            print(f"{storm.faults} faults: of {compared:,} rows, {lost} lost and {doubled} doubled", flush=True)
    print(f"{storm.failed_backfills} backfills failed and had to be continued")
    print("| fault | times | median recovery | longest |\n|---|---|---|---|")
    for name, seconds in sorted(storm.recoveries.items()):
        print(f"| {name} | {len(seconds)} | {statistics.median(seconds):.1f} s | {max(seconds):.1f} s |")
    raise typer.Exit(bool(lost or doubled))


if __name__ == "__main__":
    typer.run(main)
