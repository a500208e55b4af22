"""From dates as people type them to the request for a run or a backfill."""

from datetime import UTC, datetime, timedelta

from ursid.errors import UsageError
from ursid.partitions import Period, partition, time_zone
from ursid.project.pipeline import PipelineFile
from ursid.runs import RunRequest
from ursid.windows import Window, is_bare_date, midnight_of, parse_time


def new_request(start_date: str = "", end_date: str = "", **flags: object) -> RunRequest:
    now = datetime.now(UTC)
    yesterday = Window.day_before(now)
    try:
        start = parse_time(start_date) if start_date else yesterday.start
        end = parse_time(end_date) if end_date else yesterday.end
        # What a full refresh rebuilds has a start of its own, so an end date alone is enough for it.
        if flags.get("full_refresh") and not start_date and end < start:
            start = midnight_of(end)
        window = Window.through(start, end)
        if start == end and is_bare_date(start_date) and is_bare_date(end_date):
            window = window.whole_days()
        window.start.astimezone(UTC)
    except (ValueError, OverflowError) as error:
        raise UsageError(str(error), "Check --start-date and --end-date, which both default to yesterday.") from None
    return RunRequest.model_validate(
        {"created_at": now, "window": window, "start_was_given": bool(start_date), **flags}
    )


def new_backfill(
    pipeline: PipelineFile, start_date: str, end_date: str, unit: str, zone_name: str, **flags: object
) -> RunRequest:
    if flags.get("full_refresh"):
        cause = "A backfill cannot be a full refresh: each window would throw away those before it."
        raise UsageError(cause, "Use `ursid run --full-refresh` for the first window, then backfill the rest.")
    if own_zone := Period.parse(unit or pipeline.period).zone_name:
        if zone_name not in ("UTC", own_zone):
            raise UsageError(f"These windows are cut in {own_zone}.", "Leave out --timezone, or give a --partition.")
        zone_name = own_zone
    span = _span(start_date, end_date, zone_name)
    source = (
        "--partition" if unit else f"The pipeline's schedule, `{pipeline.period}`" if pipeline.period else "--end-date"
    )
    unit = unit or pipeline.default_partition
    try:
        partition(span, unit, zone_name)
    except (ValueError, OverflowError) as error:
        raise UsageError(f"{source}: {error}", "Give another --partition.") from None
    cut = {"window": span, "partition": unit, "timezone": zone_name, "apply_interval_modifiers": True}
    return RunRequest.model_validate({"created_at": datetime.now(UTC), **cut, **flags})


def _span(start_date: str, end_date: str, zone_name: str) -> Window:
    if not (start_date and end_date):
        raise UsageError("A backfill needs its span.", "Give --start-date and --end-date, such as 2024-01-31.")
    try:
        zone = time_zone(zone_name)
        start, stop = parse_time(start_date, zone), parse_time(end_date, zone)
        start, stop = start.astimezone(UTC), (stop + timedelta(days=is_bare_date(end_date))).astimezone(UTC)
    except (ValueError, OverflowError) as error:
        raise UsageError(str(error), "Check --start-date, --end-date and --timezone.") from None
    if start >= stop:
        raise UsageError(f"There is no time from {start_date} to {end_date}.", "Give an end that follows the start.")
    return Window(start, stop)
