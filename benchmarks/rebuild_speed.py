"""What the rebuild of a large table on Postgres costs, beside CREATE TABLE AS and a rename. The two take turns."""

import statistics
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import typer
from rig import Project, servers, warehouses

SOURCE = """
    create schema raw; create schema mart;
    create table raw.orders as
    select n as id, n % 9973 as customer, (n % 100000 / 100.0)::numeric(10, 2) as amount,
        timestamp '2024-01-01' + n * interval '1 second' as placed_at, md5(n::text) as note
    from generate_series(1, {rows}) as n
"""
QUERY = "select * from raw.orders"
BY_HAND = f"create table mart.next as {QUERY}; drop table if exists mart.plain; alter table mart.next rename to plain"


@contextmanager
def reading(db: warehouses.Postgres, waits: list[float]) -> Iterator[None]:
    """Reads a row through the view twenty times a second, and notes how long each took."""
    is_over = threading.Event()

    def read() -> None:
        with db.connect() as connection:
            connection.autocommit, cursor = True, connection.cursor()
            while not is_over.wait(0.05):
                began = time.monotonic()
                cursor.execute("select id from mart.recent limit 1")
                waits.append(time.monotonic() - began)
                assert cursor.fetchall()

    with ThreadPoolExecutor() as pool:
        reader = pool.submit(read)
        try:
            yield
        finally:
            is_over.set()
        reader.result()


def main(rows: int = 3_000_000, rounds: int = 7) -> None:
    with TemporaryDirectory(prefix="ursid-benchmark-") as name, servers.Postgres(settings=()) as server:
        project = Project(Path(name), db := warehouses.Postgres(server))
        db.sql(SOURCE.format(rows=rows))
        db.sql("vacuum analyze raw.orders")
        project.sql("mart.orders", QUERY)
        project.run()
        db.sql(f"{BY_HAND}; create view mart.recent as table mart.orders; grant select on mart.orders to pg_monitor")

        def command() -> None:
            with project.started("run") as run:
                run.ends(seconds=3600)

        ways: dict[str, Callable[[], object]] = {
            "CREATE TABLE AS and a rename": lambda: db.sql(BY_HAND),
            "`ursid run`, once Python has started": project.run,
            "`ursid run`, the whole process": command,
        }
        times, waits = {way: list[float]() for way in ways}, list[float]()
        with reading(db, waits):
            for _ in range(rounds):
                for way, work in ways.items():
                    db.sql("checkpoint")
                    began = time.monotonic()
                    work()
                    times[way].append(time.monotonic() - began)
        assert db.sql(
            "select count(*), has_table_privilege('pg_monitor', 'mart.orders', 'select') from mart.recent"
        ) == [(rows, True)]
        ((size, fresh),) = db.sql("select pg_relation_size('mart.orders'), pg_relation_size('mart.plain')")
    floor = statistics.median(next(iter(times.values())))
    print("| | median | range | ratio |\n|---|---|---|---|")
    for way, seconds in times.items():
        median = statistics.median(seconds)
        print(f"| {way} | {median:.2f} s | {min(seconds):.2f} to {max(seconds):.2f} s | {median / floor:.2f} |")
    print(
        f"\nThe table takes {size / fresh:.2f} times the room of a new one. The slowest read took {max(waits):.3f} s."
    )


if __name__ == "__main__":
    typer.run(main)
