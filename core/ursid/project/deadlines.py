"""By when an asset must be fresh. Bruin has no key for that, so it is said in `meta`, where any text may stand."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime, timedelta
from itertools import islice
from typing import Any, Literal, Self

from ursid.errors import Problem
from ursid.frozen import frozen
from ursid.partitions import Period, time_zone
from ursid.project.asset import WITHOUT_ROWS, Kind
from ursid.project.documents import Document
from ursid.project.key_checks import near_miss
from ursid.project.pipeline import Pipeline
from ursid.windows import TICK, Window, parse_duration

KEY = "fresh"
_FORM = re.compile(r"by ([01]?\d|2[0-3]):([0-5]\d)(?: (\S+))?|(within|every) (.*[a-z])")
_FORMS = "Write `by 07:00`, `by 07:00 Europe/Berlin`, `within 2h`, `every 6h` or `off`."
_LONGEST_SECONDS = 3660 * 86_400
_NEVER_BUILT = (*WITHOUT_ROWS, Kind.UNSUPPORTED)


@frozen
class Deadline:
    text: str
    kind: Literal["by", "within", "every"]
    seconds: float = 0
    # For `by`: the time of day as a cron expression, and the zone if it names one.
    clock: str = ""
    zone_name: str = ""

    @classmethod
    def parse(cls, given: object) -> Self | None:
        if (text := " ".join(str(given).split())).lower() in ("off", "false"):
            return None
        if not (found := _FORM.fullmatch(text)):
            raise ValueError(f"`{text}` is not a deadline.")
        hour, minute, zone_name, kind, length = found.groups("")
        if not kind:
            return cls(text, "by", 0, f"{int(minute)} {int(hour)} * * *", zone_name and time_zone(zone_name).key)
        if not 1 <= (seconds := parse_duration(length)) <= _LONGEST_SECONDS:
            raise ValueError(f"`{length}` is not between a second and ten years.")
        return cls(text, "within" if kind == "within" else "every", seconds)

    def last_due(self, schedule: Period, now: datetime) -> tuple[Window, datetime]:
        """The latest interval whose time is up, and when it was. `every` has no intervals."""
        zone = schedule.zone()
        if self.kind == "within":
            stop = schedule.last_edge(now - (allowed := timedelta(seconds=self.seconds)), zone)
            due = stop + allowed
        else:
            clock = Period(self.clock, self.zone_name or zone.key)
            # An interval that ends on the very stroke has until the next.
            stop = schedule.last_edge(clock.last_edge(now, clock.zone()) - TICK, zone)
            (due,) = islice(clock.edges_from(stop, clock.zone()), 1, 2)
        return Window(schedule.last_edge(stop - TICK, zone), stop), due


def deadlines_of(pipeline: Pipeline, meta: Any) -> dict[str, Deadline]:
    """By asset. `meta` is the pipeline's, which holds for an asset that says nothing readable itself."""
    shared, found = _stated(meta, None), {}
    for name, asset in pipeline.by_name.items():
        if asset.kind not in _NEVER_BUILT and asset.enabled is not False and (own := _stated(asset.meta, shared)):
            found[name] = own
    return found


def _stated(meta: Any, otherwise: Deadline | None) -> Deadline | None:
    with suppress(ValueError):
        return otherwise if (given := _given(meta)) is None else Deadline.parse(given)
    return otherwise


def _given(meta: Any) -> object:
    return meta.get(KEY) if isinstance(meta, dict) else None


def deadline_problems(pipeline: Pipeline, document: Document) -> Iterator[Problem]:
    """They fail `ursid validate`, and stop no run."""
    yield from _mistakes(document, document.data.get("meta"), "meta")
    yield from _mistakes(document, pipeline.settings.default.get("meta"), "default", "meta")
    for asset in pipeline.assets:
        lines = asset.origin.lines
        own = (
            {key: each for key, each in asset.meta.items() if f"meta.{key}" in lines}
            if isinstance(asset.meta, dict)
            else {}
        )
        yield from _mistakes(Document(asset.origin.file, {}, lines), own, "meta")
        if asset.kind in _NEVER_BUILT and _stated(own, None):
            cause = f"An asset of type `{asset.type}` builds nothing, so it cannot be late."
            yield asset.problem(("meta", KEY), cause, "Give the deadline to an asset that depends on it.")


def _mistakes(document: Document, meta: Any, *path: str) -> Iterator[Problem]:
    if (given := _given(meta)) is not None:
        try:
            Deadline.parse(given)
        except ValueError as error:
            yield document.problem((*path, KEY), f"`meta.{KEY}`: {error}", _FORMS)
    elif isinstance(meta, dict):
        for key in map(str, meta):
            if near_miss(key, (KEY, "fresh_by", "fresh_within", "fresh_every")) and key != "refresh":
                cause = f"`meta.{key}` sets no deadline."
                yield document.problem((*path, key), cause, f"Did you mean `{KEY}`? {_FORMS}", warning=True)
