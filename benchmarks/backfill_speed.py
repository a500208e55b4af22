"""How much faster a backfill gets with more slots: a Python asset that waits, then a SQL asset, on Postgres."""

import time

import typer
from rig import backfill_of, rig, table

WAIT = 0.5
WORKERS = 4
SOURCE = f"""
    import datetime, os, time
    def materialize():
        time.sleep({WAIT})
        return [dict(day=datetime.date.fromisoformat(os.environ["BRUIN_START_DATE"]), n=n) for n in range(100)]
"""


def seconds_with(slots: int, days: int) -> float:
    with rig() as (project, cluster):
        by_day = table("delete+insert", incremental_key="day")
        project.python("raw.events", SOURCE, by_day)
        daily = "select day, count(*) as events from raw.events where day = '{{ start_date }}' group by day"
        project.sql("mart.daily", daily, by_day, depends=["raw.events"])
        cluster.start_workers(workers := min(WORKERS, slots), ["--concurrency", str(slots // workers)])
        # This builds the environment and warms the workers.
        project.ursid(backfill_of(min(days, 2 * slots)))
        project.warehouse.empty()
        began = time.monotonic()
        with project.started(backfill_of(days)) as backfill:
            backfill.ends(seconds=3600)
        seconds = time.monotonic() - began
        assert project.warehouse.sql("select count(*), sum(events) from mart.daily") == [(days, 100 * days)]
        return seconds


def main(days: int = 365, slots: str = "4,16,64") -> None:
    one_slot = seconds_with(1, days)
    print("| slots | time | speed-up | of the ideal |\n|---|---|---|---|")
    print(f"| 1 | {one_slot:.1f} s | | |", flush=True)
    for count in map(int, slots.split(",")):
        gain = one_slot / (seconds := seconds_with(count, days))
        print(f"| {count} | {seconds:.1f} s | {gain:.1f} | {gain / count:.0%} |", flush=True)


if __name__ == "__main__":
    typer.run(main)
