"""What a write costs on BigQuery: its jobs, the partitions that it reads, and the limits on money."""

import pytest
from google.cloud import bigquery

from support.projects import table
from support.proxies import error
from support.watching import publishes, rows, scripts, without_its_receipt
from ursid_worker.warehouses.bigquery.jobs import pause_after

KEY = [{"name": "n", "primary_key": True}, {"name": "day", "type": "date"}]
DAY = "select date '{{ start_date }}' as day, 1 as n"
STRATEGIES = {
    "create+replace": {},
    "append": {},
    "truncate+insert": {},
    "delete+insert": {"incremental_key": "day", "partition_by": "day"},
    "time_interval": {"incremental_key": "day", "time_granularity": "date"},
    "merge": {},
    "scd2_by_column": {},
}


def on(day):
    return f"--start-date 2024-01-{day:02} --end-date 2024-01-{day:02}"


def test_a_sql_asset_takes_one_job_and_it_is_the_text_that_render_prints_with_a_receipt(watched, proxy, emulator):
    files = [
        watched.sql(f"{emulator.project}.s.t{at}", DAY, table(strategy, **more), columns=KEY)
        for at, (strategy, more) in enumerate(STRATEGIES.items())
    ]
    hooks = {
        "pre": ["delete from s.t where n = 5"],
        "post": ["insert into s.t (n) values (5)", "drop view if exists s.x"],
    }
    files.append(watched.sql(f"{emulator.project}.s.hooked", DAY, table("append"), hooks=hooks))
    files.append(watched.sql(f"{emulator.project}.s.v", DAY, {"type": "view"}))
    (watched.root / "assets/s.t.sql").unlink()
    watched.run(on(1))
    assert len(scripts(proxy)) == len(files)
    assert "1 row" in watched.run(on(2))
    sent, rendered = scripts(proxy), [watched.ursid(f"render {file} {on(2)}").strip() for file in files]
    assert sorted(map(without_its_receipt, sent)) == sorted(map(without_its_receipt, rendered))
    assert all(each.count("_ursid_commits") == 1 for each in sent) and "_ursid_commits" not in str(rendered)
    assert [len(rows(watched, f"s.t{at}")) for at in range(len(STRATEGIES))] == [1, 2, 1, 2, 2, 1, 2]


def test_staged_rows_take_two_jobs(watched, proxy):
    strategies = ["create+replace", "append", "merge", "delete+insert"]
    for at, strategy in enumerate(strategies):
        how = table(strategy, incremental_key="n")
        watched.seed(f"s.t{at}", "n,day\n1,2024-01-01\n", materialization=how, columns=KEY)
    (watched.root / "assets/s.t.sql").unlink()
    for _ in range(2):
        watched.run()
        assert len(scripts(proxy)) == 2 * len(strategies)
    assert watched.warehouse.tables("s") == {"s.t", "s.t0", "s.t1", "s.t2", "s.t3", "s._ursid_commits"}


def test_a_query_that_needs_a_variable_takes_two_jobs_and_runs_once_whatever_its_keys(watched, proxy):
    for value in ("1", "null"):
        body = f"declare k int64 default {value};\nselect k as n"
        watched.sql("s.t", body, table("delete+insert", incremental_key="n"), as_written=True)
        watched.run()
        jobs = scripts(proxy)
        assert sum("select k as n" in each for each in jobs) == 1 and (len(jobs) == 2) == (value == "1")
    assert set(rows(watched)) == {None, 0, 1}


def test_tables_views_seeds_and_checks_need_no_dml(bq, sandbox):
    checked = [{"name": "n", "checks": ["unique"]}]
    bq.seed("s.seed", "n\n1\n", columns=checked)
    bq.sql("s.t", "select n from s.seed", depends="s.seed", columns=checked)
    bq.sql("s.v", "select n from s.t", {"type": "view"}, depends="s.t", columns=checked)
    bq.run()
    bq.sql("s.t", "select n + 1 as n from s.seed", table("append"), depends="s.seed")
    assert "DML queries are not allowed" in bq.fails()
    bq.sql("s.t", "select n + 1 as n from s.seed", depends="s.seed")
    bq.run("--continue")
    assert rows(bq, "s.v") == [2]
    assert "3 fresh" in bq.ursid("assets")


@pytest.mark.parametrize(
    ("how", "is_key", "pruning", "left"),
    [
        (table("delete+insert", incremental_key="day", partition_by="day"), False, "`day` IN UNNEST(", 2),
        (table("delete+insert", incremental_key="date(ts)", partition_by="date(ts)"), False, "`ts`) IN UNNEST(", 2),
        (
            table("time_interval", incremental_key="day", time_granularity="date", partition_by="day"),
            False,
            "BETWEEN",
            2,
        ),
        (table("merge", partition_by="date_trunc(day, month)"), True, "`day`, MONTH) IN UNNEST(", 2),
        (table("merge", partition_by="day"), False, "IS NULL OR", 1),
        (table("truncate+insert", partition_by="day"), False, "IS NULL OR", 1),
    ],
)
def test_writes_prune_partitions_and_they_and_checks_satisfy_a_required_filter(
    watched, proxy, how, is_key, pruning, left
):
    columns = [{"name": "n", "primary_key": True}, {"name": "day", "primary_key": is_key, "checks": ["unique"]}]
    columns.append({"name": "ts", "update_on_merge": not is_key})
    query = "select date '{{ start_date }}' as day, cast('{{ start_date }}' as timestamp) as ts, 1 as n"
    header = {"bigquery": {"require_partition_filter": True}, "description": "Days", "columns": columns}
    watched.sql("s.t", query, how, **header)
    watched.run(f"--full-refresh {on(1)}")
    watched.run(f"--push-metadata {on(2)}")
    assert pruning in next(filter(publishes, reversed(scripts(proxy))))
    found = watched.warehouse.table("s.t")
    assert (found.require_partition_filter, found.description) == (True, "Days")
    column = found.time_partitioning.field
    assert watched.warehouse.column(f"select count(*) from s.t where {column} is not null") == [left]


def test_the_checks_of_a_merge_read_only_the_partitions_that_it_can_match(watched, proxy):
    columns = [{"name": "day", "primary_key": True}, {"name": "n", "checks": ["positive"]}]
    watched.sql("s.t", DAY, table("merge", partition_by="day"), columns=columns)
    watched.run(f"--full-refresh {on(1)}")
    # The row is there, and a merge that updates nothing leaves it as it is.
    watched.sql("s.t", DAY.replace("1 as n", "-1 as n"), table("merge", partition_by="day"), columns=columns)
    watched.run(on(1))
    assert "Nothing was published" in watched.fails(on(2))
    assert "`day` BETWEEN CAST('2024-01-02' AS DATE)" in next(
        each for each in reversed(scripts(proxy)) if "bad0" in each
    )


def test_rows_that_turn_out_to_need_a_look_are_not_loaded_twice(watched, proxy):
    watched.seed("s.u", "n,day\n1,2024-01-01\n1,2024-01-02\n", materialization=table("merge"), columns=KEY)
    assert "1 row" in watched.run("assets/s.u.asset.yml")
    assert scripts(proxy).count("") == 1 and rows(watched, "s.u") == [1]


def test_a_merge_prunes_ranges_of_integers(watched, proxy, emulator):
    ranged = bigquery.Table(f"{emulator.project}.s.ranged", [bigquery.SchemaField("n", "INT64")])
    ranged.range_partitioning = bigquery.RangePartitioning(bigquery.PartitionRange(0, 9, 1), "n")
    watched.warehouse.client.create_table(ranged)
    file = watched.sql("s.ranged", "select 1 as n", table("merge"), columns=KEY[:1])
    watched.run(str(file))
    watched.run(str(file))
    assert "`n` BETWEEN _ursid" in scripts(proxy)[-1] and rows(watched, "s.ranged") == [1]


def test_a_merge_whose_keys_keep_their_partition_prunes_and_still_matches_rows_without_one(watched, proxy):
    query = "select 1 as n, cast(null as date) as day union all select 2, date '2024-01-01'"
    options = {"partition_key_immutable": True, "partition_expiration_days": 36500.5}
    watched.sql("s.t", query, table("merge", partition_by="day"), columns=KEY, bigquery=options)
    watched.run("--full-refresh")
    assert "OPTIONS (partition_expiration_days = 36500.5)" in scripts(proxy)[-1]
    watched.run()
    assert "`day` IN UNNEST(" in scripts(proxy)[-1] and rows(watched) == [1, 2]


@pytest.mark.parametrize(
    ("how", "options", "cause"),
    [
        (table(), {"require_partition_filter": True}, "needs a `partition_by`"),
        (table(), {"partition_expiration_days": 3}, "needs a `partition_by`"),
        (table(partition_by="range_bucket(n, [1])"), {"partition_expiration_days": 3}, "partitions of time"),
        (table(partition_by="day"), {"partition_expiration_days": -1}, "greater than or equal to 0"),
        (table("scd2_by_column", partition_by="day"), {"require_partition_filter": True}, "reads every partition"),
    ],
)
def test_partition_options_that_cannot_hold_are_refused_before_anything_runs(duck, how, options, cause):
    duck.sql("s.t", "select 1 as n", how, type="bq.sql", columns=KEY, bigquery=options)
    assert cause in duck.ursid("validate", 1)


@pytest.mark.parametrize(
    ("setting", "size"), [({"max_billable_bytes": 10**9}, 10**9), ({"max_query_cost": 12.5}, 2**41)]
)
def test_a_limit_on_money_goes_with_every_job_and_stops_one_whose_estimate_is_over_it(watched, proxy, setting, size):
    def estimating(path, sql, forward):
        status, body = forward()
        if sql and body.get("configuration", {}).get("dryRun"):
            body["statistics"]["query"]["totalBytesProcessed"] = str(estimate)
        return status, body

    watched.warehouse.connection |= {"max_billable_bytes": 10**15} | setting
    watched.configure()
    proxy.meddle, estimate = estimating, size
    watched.sql("s.t", "select 1 as n", table("append"), columns=[{"name": "n", "checks": ["not_null"]}])
    watched.run()
    assert {job["query"]["maximumBytesBilled"] for job in proxy.jobs} == {str(size)}
    proxy.jobs.clear()
    estimate += 1
    assert f"`{next(iter(setting))}: " in watched.fails() and not proxy.jobs


def test_a_limit_that_is_no_number_is_refused(watched):
    watched.warehouse.connection["max_billable_bytes"] = "10 GB"
    watched.configure()
    assert "without a unit" in watched.fails() and rows(watched) == [0]


def test_a_sensor_may_use_the_results_cache(watched, proxy):
    file = watched.yaml("s.ready", "sensor.query", parameters={"query": "select count(*) from s.t"})
    watched.run(f"{file} --sensor-mode once")
    assert [job["query"].get("useQueryCache", True) for job in proxy.jobs] == [True]


@pytest.mark.parametrize("duration", [0.3, 1, 2.5, 8, 600])
def test_polling_adds_a_tenth_to_a_job_and_never_more_than_a_second(duration):
    waited = 0
    while waited < duration:
        waited += pause_after(waited)
    assert waited - duration <= min(duration / 10, 1)


def test_under_a_prefix_a_dataset_that_may_not_be_seen_counts_as_missing(watched, proxy):
    denied = error(403, "accessDenied", "Access Denied: Dataset (or it may not exist)")
    watched.warehouse.sql("create schema raw; create table raw.shared as select 7 as n; create schema dev_s")
    # The account has rights to the tables of its own dataset, and none to the dataset.
    hidden = ("/datasets/dev_raw", "/datasets/dev_raw/tables/shared", "/datasets/dev_s", "/datasets")
    proxy.meddle = lambda path, sql, forward: denied if path.endswith(hidden) else forward()
    watched.configure(schema_prefix="dev_")
    watched.yaml("s.ready", "sensor.table", parameters={"table": "raw.shared"})
    watched.sql("s.t", "select n from raw.shared", depends="s.ready")
    watched.run("--sensor-mode once")
    assert rows(watched, "dev_s.t") == [7]
