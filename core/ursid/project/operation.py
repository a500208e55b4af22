"""What pipeline.yml asks of a server: when to run, and whom to tell."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from itertools import pairwise
from typing import Annotated, Self

from pydantic import BeforeValidator, Field

from ursid.config import Connection, Environment
from ursid.errors import Problem, ProjectError, UrsidError, listing
from ursid.partitions import edges_from
from ursid.project.definition import Definition, OneOrMany
from ursid.project.documents import Document
from ursid.project.pipeline import PipelineFile
from ursid.windows import TICK, Window, parse_time

_EPOCH = datetime.fromtimestamp(0, UTC)
_ADDRESS_KEYS = ("webhook_url", "url", "value")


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
        return _as_warnings(error)
    return []


def _as_warnings(error: UrsidError) -> list[Problem]:
    return [replace(each, severity="warning") for each in error.problems]


class _Catchup(Definition):
    catchup: Annotated[bool, BeforeValidator(lambda value: value in ("active", "all") or value)] = False


class _Entry(Definition):
    channel: str = ""
    connection: str = ""
    success: bool = True
    failure: bool = True


_Entries = Annotated[list[_Entry], OneOrMany]


class _Services(Definition):
    slack: _Entries = []
    ms_teams: _Entries = []
    discord: _Entries = []
    webhook: _Entries = []


class _Notifications(Definition):
    notifications: _Services = Field(default_factory=_Services)


@dataclass(frozen=True)
class Recipient:
    service: str
    connection: Connection
    channel: str
    success: bool
    failure: bool

    @property
    def address(self) -> str:
        """Empty for a Slack app, which has a token instead."""
        fields = self.connection.fields
        address = str(next((fields[key] for key in _ADDRESS_KEYS if fields.get(key)), ""))
        if address.startswith(("http://", "https://")) or (
            not address and self.service == "slack" and fields.get("api_key")
        ):
            return address
        raise self.connection.error("has no address to send notifications to", "Give it `webhook_url: https://…`.")


def recipients_of(
    settings: PipelineFile, document: Document, environment: Environment
) -> tuple[list[Recipient], list[Problem]]:
    """Those that can be told, and a warning for each that cannot."""
    recipients, warnings = list[Recipient](), list[Problem]()
    try:
        services = _Notifications.read(document).notifications
    except UrsidError as error:
        return [], _as_warnings(error)
    warnings += services.unknown_keys(document, ("notifications",))
    for service in _Services.model_fields:
        for index, entry in enumerate(getattr(services, service)):
            try:
                named = entry.connection or settings.default_connections.get(service)
                connection = environment.connection(named) if named else _only_one(service, environment)
                recipient = Recipient(service, connection, entry.channel, entry.success, entry.failure)
                if recipient.address or recipient.channel:
                    recipients.append(recipient)
                else:
                    raise UrsidError("It has no `channel`.", "Add one.")
            except UrsidError as error:
                cause, remedy = f"This notification cannot be sent. {error.problems[0].cause}", error.problems[0].remedy
                warnings.append(document.problem(("notifications", service, index), cause, remedy, warning=True))
    return recipients, warnings


def _only_one(service: str, environment: Environment) -> Connection:
    found = [each for each in environment.connections.values() if each.type == service]
    if len(found) == 1:
        return found[0]
    if found:
        raise UrsidError(f"It could use {listing(each.name for each in found)}.", "Name one with `connection`.")
    cause = f"The environment `{environment.name}` has no `{service}` connection."
    raise UrsidError(cause, "Add one with a `webhook_url` to the config file.")
