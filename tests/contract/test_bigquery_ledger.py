"""The ledger on BigQuery, where DDL cannot share a transaction with its entry, and the sandbox takes no entry."""

import pytest

from support.calendars import calendars, days, entries, lose_the_run_store
from support.projects import table
from support.proxies import error
from support.watching import rows, scripts

DAY = "select 1 as n, date '{{ start_date }}' as day"
RECORDING = "INSERT INTO `test-project-1.s._ursid_commits`"


def failing_to_record(job):
    query = job["configuration"]["query"]
    query["query"] = query["query"].replace(RECORDING, f"RAISE USING MESSAGE = 'Out of luck'; {RECORDING}")


def test_an_increment_whose_entry_fails_is_rolled_back(watched, proxy):
    proxy.vet = failing_to_record
    watched.fails()
    assert rows(watched) == [0] and not entries(watched.warehouse)


def test_a_retry_gives_a_new_table_the_entry_that_it_was_written_with(watched, proxy):
    db, file = watched.warehouse, watched.sql("s.u", DAY, table("append"))
    proxy.vet = failing_to_record
    assert "its entry in the ledger is not" in watched.fails(f"{file} {days(1)}")
    assert rows(watched, "s.u") == [1] and not entries(db, "s.u")
    del proxy.vet
    watched.sql("s.u", DAY.replace("1", "2"), table("append"))
    watched.run("--continue")
    assert rows(watched, "s.u") == [1] and [each["replaces"] for each in entries(db, "s.u")] == [True]
    lose_the_run_store(watched)
    assert calendars(watched, 2)["s.u"] == "s."


@pytest.mark.parametrize("is_refused_whole", [False, True])
def test_in_the_sandbox_the_run_store_keeps_the_entry_and_hooks_run_once(watched, proxy, sandbox, is_refused_whole):
    refusal = error(403, "billingNotEnabled", "DML queries are not allowed in the free tier.")
    proxy.meddle = lambda path, sql, forward: refusal if is_refused_whole and RECORDING in sql else forward()
    hooks = {"pre": ["create table s.first (n int64)"], "post": ["create table s.last as select n from s.t"]}
    watched.sql("s.t", "select 7 as n", hooks=hooks)
    watched.run()
    assert rows(watched, "s.last") == [7] and calendars(watched, 1) == {"s.t": "#"}


def test_a_survey_asks_about_the_dataset_and_not_about_each_table(watched, proxy):
    names = ["s.t", *(f"s.t{at}" for at in range(7))]
    for name in names:
        watched.sql(name, "select 1 as n")
    watched.run()
    watched.warehouse.sql("drop table s.t0")
    for name in ("s.t1", "s.t2"):
        watched.warehouse.remove_rows(name)

    def streaming(path, sql, forward):
        status, body = forward()
        return status, body | ({"streamingBuffer": {"estimatedRows": "1"}} if path.endswith("/t2") else {})

    proxy.meddle = streaming
    scripts(proxy)
    proxy.requests.clear()
    assert calendars(watched, 1) == dict.fromkeys(names, "#") | {"s.t0": ".", "s.t1": "."}
    asked = {path.rpartition("/")[2] for path, _ in proxy.requests if "/tables/" in path}
    # The entries, the tables' sizes, and the entry for the one that was emptied.
    assert len(scripts(proxy)) == 3 and asked == {"_ursid_commits", "t1", "t2"}


def test_the_receipts_do_not_expire_with_the_datasets_default(watched):
    client = watched.warehouse.client
    (dataset := client.get_dataset("s")).default_table_expiration_ms = 86_400_000
    client.update_dataset(dataset, ["default_table_expiration_ms"])
    watched.sql("s.u", "select 1 as n")
    watched.run()
    assert client.get_table("s.u").expires and not client.get_table("s._ursid_commits").expires
