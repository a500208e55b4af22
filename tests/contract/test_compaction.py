"""A schema's receipts stay few, and say the same as before."""

import json
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from support.calendars import calendars, days, entries, lose_the_run_store, midnight
from support.projects import table
from ursid.config import Config
from ursid.ledger.entries import Entry, Mark
from ursid.ledger.folding import fold
from ursid.names import TableName
from ursid_worker.warehouses.access import Access
from ursid_worker.warehouses.duckdb.files import close_idle_files
from ursid_worker.warehouses.opening import open_warehouse
from ursid_worker.writing import compaction
from ursid_worker.writing.receipt_table import ReceiptRow, ReceiptTable

DAY = "select 1 as id, date '{{ start_date }}' as day"
SECONDS = 86_400


@contextmanager
def receipts_of(project, schema="s"):
    connection = Config.read(project.root / ".bruin.yml").environment().connection(project.warehouse.name)
    with open_warehouse(connection, Access(project.root)) as db:
        (receipts := ReceiptTable.beside(db.locate(TableName("t", schema)), db)).ensure()
        yield receipts
    close_idle_files()


def merge_all(project, schema="s"):
    with receipts_of(project, schema) as receipts:
        compaction.merge_entries(receipts, lambda row: True)


def daily(day, asset="s.t"):
    """The receipt of a run on the morning after that day, which counts from 2014."""
    start = midnight(1) + (day - 3652) * SECONDS
    at = start + SECONDS + 60
    entry = Entry(Mark.BUILT, start, start + SECONDS, at, at + 1, f"run_{day}", 1, "sample", rows=1)
    return ReceiptRow(entry.run, asset, str(day), 1, entry)


def test_years_of_daily_runs_become_a_few_rows_at_the_next_write(project, db, monkeypatch):
    count = 3652 if "standard_sql" in db.abilities else 30
    db.sql("create schema s; create table s.t as select 1 as id, date '2020-01-01' as day")
    with receipts_of(project) as receipts:
        receipts.insert([daily(day) for day in range(3652 - count, 3652) if day != 3640])
        # So that it takes several statements.
        monkeypatch.setattr(receipts.db.dialect, "longest_statement", count * 300)
    db.sql("update s._ursid_commits set committed_at = cast('2024-01-01' as timestamptz) where true")
    monkeypatch.setattr(compaction, "_looked_on", {})
    project.sql("s.t", DAY, table("append"))
    project.run(days(1))
    assert db.column("select count(*) from s._ursid_commits")[0] < 10
    assert [each["rows"] for each in entries(db)] == [count - 12, 11, 1]
    lose_the_run_store(project)
    (asset,) = json.loads(project.ursid("assets --start-date 2023-12-05 --end-date 2024-01-01 -o json"))
    assert [(each["start"][:10], each["state"]) for each in asset["spans"]] == [
        ("2023-12-05", "fresh"),
        ("2023-12-20", "missing"),
        ("2023-12-21", "fresh"),
    ]


@pytest.mark.needs("standard_sql")
@pytest.mark.parametrize("age", [0, 40 * SECONDS])
def test_what_is_stale_stays_stale_and_what_is_fresh_stays_fresh(project, monkeypatch, age):
    how = table("time_interval", incremental_key="day", time_granularity="date")
    upstream = project.sql("s.a", DAY, how)
    project.sql("s.b", DAY, how, depends="s.a")
    recoded = project.sql("s.c", DAY, how)
    for day in range(1, 5):
        project.run(days(day))
    project.run(f"{upstream} {days(2)}")
    project.sql("s.c", DAY.replace("1", "2"), how)
    project.run(f"{recoded} {days(4)}")
    expected = {"s.a": "####", "s.b": "#s##", "s.c": "sss#"}
    assert calendars(project, 4) == expected
    with monkeypatch.context() as later:
        later.setattr(compaction, "fold", lambda found, now: fold(found, now + age))
        merge_all(project)
        merge_all(project)
    assert sum(each["mark"] == "built" for each in entries(project.warehouse, "s.b")) == (1 if age else 4)
    assert calendars(project, 4) == expected
    lose_the_run_store(project)
    assert calendars(project, 4) == expected


@pytest.mark.needs("standard_sql")
def test_a_retry_finds_its_receipt_after_the_entry_has_been_merged(project, db):
    project.sql("s.t", DAY, table("append"), hooks={"post": ["vacuum s.later"]})
    project.fails(days(1))
    assert db.has("s.t")
    merge_all(project)
    db.sql("create table s.later (n int)")
    project.run("--continue")
    assert db.column("select count(*) from s.t") == [1] and calendars(project, 2) == {"s.t": "#."}


@pytest.mark.needs("standard_sql")
def test_writers_and_other_mergers_at_the_same_time_lose_no_entry_and_double_none(project):
    def write(asset):
        with receipts_of(project) as receipts:
            for day in range(40):
                with receipts.db.transaction(TableName(asset, "s")):
                    receipts.insert([daily(day, f"s.{asset}")])

    def merge():
        with receipts_of(project) as receipts:
            while not all(each.done() for each in writers):
                compaction.merge_entries(receipts, lambda row: True)

    with receipts_of(project) as receipts, ThreadPoolExecutor(4) as threads:
        writers = [threads.submit(write, asset) for asset in "ab"]
        for each in (*writers, threads.submit(merge), threads.submit(merge)):
            each.result()
        compaction.merge_entries(receipts, lambda row: True)
        found = sorted((row.asset, row.rows, row.entry.stop - row.entry.start) for row in receipts.unmerged())
    assert found == [(asset, 40, 40 * SECONDS) for asset in ("s.a", "s.b")]


def test_an_entry_that_two_sessions_have_merged_counts_once():
    entry = daily(1).entry
    assert fold([entry, entry], time.time()) == [entry]


@pytest.mark.needs("standard_sql")
def test_a_real_table_that_a_prefix_has_written_too_is_still_not_cleaned_away(project, db):
    for name, prefix in (("s.t", "dev_"), ("dev_s.t", "")):
        file = project.sql(name, DAY, table("append"))
        project.configure(schema_prefix=prefix)
        project.run(days(1))
        file.unlink()
    merge_all(project, "dev_s")
    db.sql("delete from dev_s._ursid_commits where entry = ''")
    lose_the_run_store(project)
    project.ursid("clean --prefix dev_ --force")
    assert db.has("dev_s.t")
