"""What the chaos run backfills: four tables, sources that give bad rows until they are mended, and the right rows."""

import shutil
import threading
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from datetime import timedelta

from psycopg2.errors import UndefinedTable
from rig import FIRST_DAY, Project, table

# Each with a column that a blocking check wants to be positive.
CHECKED = {"raw.events": "n", "raw.accounts": "balance", "mart.daily": "events", "mart.totals": "accounts"}
Rows = Counter[tuple[object, ...]]


class Workload:
    def __init__(self, project: Project, days: int) -> None:
        self._project, self._db = project, project.warehouse
        self._days = [FIRST_DAY + timedelta(number) for number in range(days)]
        self._flags = project.root.parent / "flags"
        self.bad_rows_seen: set[tuple[object, ...]] = set()
        self.looks = 0
        self._write_assets()

    def _write_assets(self) -> None:
        def source(rows: str, is_bad: str) -> str:
            return f"""
                import datetime, os, pathlib, time
                def materialize():
                    day = datetime.date.fromisoformat(os.environ["BRUIN_START_DATE"])
                    flags = pathlib.Path({str(self._flags)!r})
                    is_bad = {is_bad}
                    time.sleep(0.2)
                    return [{rows} for n in range(1, 101) for sign in [-1 if is_bad and n == 50 else 1]]
            """

        def columns(asset: str, key: str = "", *others: str) -> list[dict[str, object]]:
            checked = {"name": CHECKED[asset], "checks": [{"name": "positive"}]}
            if not key:
                return [checked]
            updated = [each | {"update_on_merge": True} for each in (checked, *({"name": name} for name in others))]
            return [{"name": key, "primary_key": True, "checks": [{"name": "unique"}]}, *updated]

        project, middle = self._project, self._days[len(self._days) // 2]
        # Every third day is bad when it is first asked for, and good on the retry.
        is_first = "day.day % 3 == 0 and not (flags / str(day)).exists() and not (flags / str(day)).touch()"
        events, appended = source("dict(day=day, n=sign * n)", is_first), table("append", incremental_key="day")
        project.python("raw.events", events, appended, columns=columns("raw.events"), retries=1)
        # In these two, the day in the middle is bad until it is mended. The later days wait for it.
        is_broken = f"day == {middle!r} and not (flags / 'mended').exists()"
        accounts = source("dict(id=day.toordinal() * 30 + n, seen=day, balance=sign * n)", is_broken)
        project.python("raw.accounts", accounts, table("merge"), columns=columns("raw.accounts", "id", "seen"))
        daily = f"""
            select day, n % 10 as digit,
                count(*) * (case when n % 10 = 0 and day = '{middle}' then min(sign) else 1 end) as events
            from raw.events, source.state, pg_sleep(0.03)
            where day = '{{{{ start_date }}}}' group by 1, 2
        """
        project.sql("mart.daily", daily, table("append"), columns=columns("mart.daily"), depends=["raw.events"])
        totals = "select date '{{ start_date }}' as day, count(*) as accounts from raw.accounts"
        project.sql(
            "mart.totals", totals, table("merge"), columns=columns("mart.totals", "day"), depends=["raw.accounts"]
        )

    def begin_with_bad_sources(self) -> None:
        self._db.empty()
        self._db.sql("create schema source; create table source.state as select -1 as sign")
        shutil.rmtree(self._flags, ignore_errors=True)
        self._flags.mkdir()

    def mend_the_sources(self) -> None:
        self._db.sql("update source.state set sign = 1")
        (self._flags / "mended").touch()

    def rows(self) -> Rows:
        return Counter((name, *row) for name in CHECKED for row in self._db.sql(f"select * from {name}"))

    def right_rows(self) -> Rows:
        """Worked out without Ursid, as if the days had run one by one."""
        rows, accounts = Rows(), {}
        for day in self._days:
            accounts |= {day.toordinal() * 30 + n: (day, n) for n in range(1, 101)}
            rows.update(("raw.events", day, n) for n in range(1, 101))
            rows.update(("mart.daily", day, digit, 10) for digit in range(10))
            rows["mart.totals", day, len(accounts)] = 1
        return rows + Counter(("raw.accounts", key, *values) for key, values in accounts.items())

    @contextmanager
    def watched(self) -> Iterator[None]:
        """Meanwhile a reader keeps looking for rows that a check must have refused."""
        is_over = threading.Event()

        def watch() -> None:
            with self._db.connect() as reader, reader.cursor() as cursor:
                reader.autocommit = True
                while not is_over.wait(0.05):
                    self.looks += 1
                    for name, column in CHECKED.items():
                        with suppress(UndefinedTable):
                            cursor.execute(f"select * from {name} where {column} <= 0")
                            self.bad_rows_seen.update((name, *row) for row in cursor)

        with ThreadPoolExecutor(1) as thread:
            watching = thread.submit(watch)
            try:
                yield
            finally:
                is_over.set()
            watching.result()
