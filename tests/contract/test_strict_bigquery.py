"""The proxy before the emulator refuses what BigQuery does, or the other tests would prove less than they seem to."""

import uuid

import pytest
from google.api_core.exceptions import BadRequest

GUARDED = "create table s.p partition by d options (require_partition_filter = true) as select current_date() as d"


@pytest.mark.parametrize(
    ("sql", "cause"),
    [
        ("begin transaction; create table s.b (n int64); commit transaction", "not supported in a transaction"),
        ("select 1; declare a int64", "only at the start"),
        ("create or replace table s.p as select current_date() as d", "different partitioning spec"),
        ("create or replace table s.p partition by d cluster by d as select current_date() as d", "different part"),
        ("create or replace view s.p as select 1 as n", "it is a TABLE"),
        ("delete from s.p where d in (select current_date())", "without a filter"),
        ("select count(*) from s.p", "without a filter"),
        ("create temp table t as select 1 as target; update t as target set target = 2 where true", "entire row"),
        ("select row_number() over (partition by 1.5 + x) from unnest([1]) as x", "Partitioning by"),
    ],
)
def test_what_bigquery_refuses_is_refused(bq, sql, cause):
    bq.warehouse.client.query(f"create schema s; {GUARDED}").result()
    with pytest.raises(BadRequest, match=cause):
        bq.warehouse.client.query(sql, job_id=f"ursid_{uuid.uuid4().hex}", job_retry=None).result()
