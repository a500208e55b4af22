"""When a server runs a pipeline, as its pipeline.yml says."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from itertools import pairwise
from typing import Annotated, Self

from pydantic import BeforeValidator

from ursid.errors import Problem, ProjectError, UrsidError, as_warnings
from ursid.partitions import edges_from
from ursid.project.definition import Definition
from ursid.project.documents import Document
from ursid.project.pipeline import PipelineFile
from ursid.windows import TICK, Window, parse_time

_EPOCH = datetime.fromtimestamp(0, UTC)


@dataclass(frozen=True)
class Schedule:
    """Its intervals are those of a backfill in UTC."""

    period: str
    start: datetime | None
    catchup: bool

    @classmethod
    def of(cls, settings: PipelineFile, document: Document) -> Self | None:
        if not settings.period:
            return None
        start = parse_time(settings.start_date).astimezone(UTC) if settings.start_date else None
        schedule = cls(settings.period, start, _Catchup.read(document).catchup)
        try:
            schedule.next_interval(None, datetime.now(UTC))
        except (ValueError, OverflowError, StopIteration) as error:
            cause = f"`schedule`: {str(error) or 'That time never comes.'}"
            raise ProjectError(
                [document.problem(("schedule",), cause, "Until it is mended, nothing is scheduled.")]
            ) from None
        return schedule

    def intervals_after(self, moment: datetime) -> Iterator[Window]:
        """Those that end after it, oldest first."""
        edges = edges_from(max(moment, self.start or moment), self.period, self.start or _EPOCH)
        return (Window(max(start, self.start or start), stop) for start, stop in pairwise(edges))

    def last_edge(self, moment: datetime) -> datetime:
        return next(edges_from(moment, self.period, self.start or _EPOCH))

    def next_interval(self, fired_to: datetime | None, watched_since: datetime) -> Window:
        """The next to run once it has ended. Of those that ended while nobody watched, only `catchup` runs all."""
        resume_at = fired_to or self.start
        if not (self.catchup and resume_at):
            latest = self.last_edge(watched_since) - TICK
            resume_at = max(latest, resume_at or latest)
        interval = next(self.intervals_after(resume_at))
        # After a change of schedule, an interval can begin before the last one ended.
        return replace(interval, start=max(interval.start, fired_to or interval.start))


def schedule_warnings(settings: PipelineFile, document: Document) -> list[Problem]:
    try:
        Schedule.of(settings, document)
    except UrsidError as error:
        return as_warnings(error.problems)
    return []


class _Catchup(Definition):
    catchup: Annotated[bool, BeforeValidator(lambda value: value in ("active", "all") or value)] = False
