"""Parquet's INT96 timestamps, as Spark writes them, have nanoseconds and any year."""

import io
from datetime import datetime

import pyarrow as pa
import pyarrow.parquet

FAR = [datetime(9999, 12, 31, 23, 59, 59, 999999), datetime(1, 1, 1), None]


def seed(duck, *tables):
    options = {"use_deprecated_int96_timestamps": True, "store_schema": False}
    with pyarrow.parquet.ParquetWriter(sink := io.BytesIO(), tables[0].schema, **options) as writer:
        for each in tables:
            writer.write_table(each)
    duck.seed("s.t", sink.getvalue(), "parquet")


def test_far_dates_survive_at_any_depth_beside_real_nanoseconds(duck):
    nested = [{"spans": [each]} for each in FAR]
    fine = pa.array([1, -1, None], pa.timestamp("ns"))
    labels = pa.array([[("end", each)] for each in FAR], pa.map_(pa.string(), pa.timestamp("us")))
    seed(duck, pa.table({"until": FAR, "nested": nested, "fine": fine, "labels": labels}))
    duck.run()
    rows = duck.warehouse.sql("select until, nested, epoch_ns(fine), left(labels ->> 'end', 4) from s.t")
    assert rows == list(zip(FAR, nested, [1, -1, None], ["9999", "0001", None], strict=True))


def test_nanoseconds_in_a_later_row_group_are_not_cut(duck):
    seed(duck, *(pa.table({"seen": pa.array([each], pa.timestamp("ns"))}) for each in (1000, 1001)))
    duck.run()
    assert duck.warehouse.column("select epoch_ns(seen) from s.t") == [1000, 1001]


def test_a_value_that_needs_both_is_refused(duck):
    moment = (123_456_000).to_bytes(8, "little")
    options = {"use_deprecated_int96_timestamps": True, "compression": "none", "use_dictionary": False}
    pyarrow.parquet.write_table(
        pa.table({"seen": [datetime(9999, 1, 1, 0, 0, 0, 123456)]}), sink := io.BytesIO(), **options
    )
    duck.seed("s.t", sink.getvalue().replace(moment, (123_456_789).to_bytes(8, "little")), "parquet")
    assert "`seen` has both nanoseconds and a year outside" in duck.fails()
