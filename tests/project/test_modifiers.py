"""The window that an asset sees."""

import pytest

from support.projects import table

SEEN = "select '{{ start_timestamp }} {{ end_timestamp }}' as seen"


def seen(duck, command, **modifiers):
    duck.warehouse.empty()
    duck.sql("s.t", SEEN, table("append"), interval_modifiers=modifiers)
    duck.ursid(command)
    return [
        each.replace(":00:00.000000", "").replace(":59:59.999999", "") for each in duck.warehouse.column("from s.t")
    ]


def test_one_bare_date_for_both_ends_is_that_day_and_any_other_is_its_midnight(duck):
    assert seen(duck, "run --start-date 2024-03-05 --end-date 2024-03-05") == ["2024-03-05T00Z 2024-03-05T23Z"]
    assert seen(duck, "run --start-date 2024-03-05 --end-date 2024-03-06") == ["2024-03-05T00Z 2024-03-06T00Z"]


def test_a_backfill_applies_modifiers_unless_told_not_to(duck):
    backfill = "backfill --start-date 2024-03-05 --end-date 2024-03-05"
    assert seen(duck, backfill, start="-2d") == ["2024-03-03T00Z 2024-03-05T23Z"]
    assert seen(duck, f"{backfill} --no-apply-interval-modifiers", start="-2d") == ["2024-03-05T00Z 2024-03-05T23Z"]


def test_a_plain_run_says_that_it_passes_over_modifiers(duck):
    duck.sql("s.t", SEEN, interval_modifiers={"start": "-2d"})
    assert "passes over the `interval_modifiers` of `s.t`" in duck.run()
    assert "passes over" not in duck.run("--apply-interval-modifiers")


def test_months_that_are_shifted_leave_no_day_out(duck):
    months = seen(
        duck, "backfill --start-date 2024-02-01 --end-date 2024-03-31 --partition monthly", start="-1M", end="-1M"
    )
    assert months == ["2024-01-01T00Z 2024-01-31T23Z", "2024-02-01T00Z 2024-02-29T23Z"]


def test_a_shift_by_days_ends_at_midnight_across_a_change_of_the_clocks(duck):
    backfill = "backfill --start-date 2024-03-12 --end-date 2024-03-12 --timezone America/New_York"
    assert seen(duck, backfill, start="-3d") == ["2024-03-09T00-05:00 2024-03-12T23-04:00"]


@pytest.mark.parametrize(("schedule", "status"), [("daily", 1), ("", 1), ("monthly", 0)])
def test_modifiers_that_turn_the_schedules_window_inside_out_are_an_error(duck, schedule, status):
    duck.pipeline(schedule=schedule)
    duck.sql("s.t", SEEN, interval_modifiers={"start": "5d", "end": "-5d"})
    for command in ("validate", "backfill --start-date 2024-01-01 --end-date 2024-02-29"):
        assert ("inside out" in duck.ursid(command, status)) == bool(status)
    assert duck.warehouse.has("s.t") != bool(status)
