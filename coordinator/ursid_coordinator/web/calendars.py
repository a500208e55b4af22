"""An asset's windows and their states, in the compact forms that the page draws."""

import math
from collections.abc import Iterable
from functools import lru_cache
from itertools import groupby, islice, pairwise, takewhile

from ursid.ledger.spans import Span
from ursid.partitions import MAX_WINDOWS, Period
from ursid_coordinator.ledger.overview import Overview
from ursid_coordinator.ledger.states import BuildState
from ursid_coordinator.web.ledger_models import Calendar, SpanState

_PARTS = 60
# The worst comes last, and is drawn over the others.
_LETTERS = {BuildState.FRESH: "f", BuildState.STALE: "s", BuildState.MISSING: "m", BuildState.FAILED: "x"}


def history_of(asset: Overview, span: Span | None) -> str:
    if not (span and asset.has_spans and asset.stretches):
        return ""
    letters, scale = ["."] * _PARTS, _PARTS / (span.stop - span.start)
    for state, letter in _LETTERS.items():
        for each in (each for each in asset.stretches if each.state is state):
            first = min(max(0, math.floor((each.start - span.start) * scale + 1e-9)), _PARTS - 1)
            stop = max(min(_PARTS, math.ceil((each.stop - span.start) * scale - 1e-9)), first + 1)
            letters[first:stop] = letter * (stop - first)
    return "".join(letters)


def calendar_of(asset: Overview, history: Span | None, running: Iterable[str]) -> Calendar | None:
    if not (history and asset.has_spans and asset.stretches):
        return None
    table, unit = asset.table, asset.table.run.pipeline.settings.default_partition
    span = Span(max(history.start, table.history_start), history.stop)
    zone = Period.parse(unit).zone_name or "UTC"
    # So many windows cannot be built at once either.
    unit, windows = next((each, found) for each in (unit, "daily", "yearly") if (found := _windows(span, each, zone)))
    return Calendar(
        partition=unit,
        timezone=zone,
        windows=windows,
        shift=asset.stretches[-1].stop - span.stop,
        spans=[SpanState.of(each, state=each.state, reason=each.reason) for each in asset.stretches],
        running=sorted(set(running)),
    )


@lru_cache(32)
def _windows(span: Span, unit: str, zone_name: str) -> list[tuple[float, float, int]]:
    """Empty if they are too many."""
    period = Period.parse(unit)
    edges = (each.timestamp() for each in period.edges_from(span.window.start, period.zone(zone_name)))
    inner = list(islice((each for each in takewhile(span.stop.__gt__, edges) if each > span.start), MAX_WINDOWS))
    if len(inner) == MAX_WINDOWS:
        return []
    alike = groupby(pairwise([span.start, *inner, span.stop]), key=lambda window: window[1] - window[0])
    return [(next(windows)[0], length, 1 + sum(1 for _ in windows)) for length, windows in alike]
