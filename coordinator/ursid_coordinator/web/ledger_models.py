"""What the API says of assets and of plans. An asset's id is `PIPELINE:ASSET`."""

from datetime import datetime
from typing import Literal, Self

from pydantic import Field

from ursid.errors import Problem
from ursid.ledger.spans import Spanning, moment_of
from ursid_coordinator.ledger.states import BuildState
from ursid_coordinator.ledger.traits import Shape
from ursid_coordinator.planning.agenda import Action
from ursid_coordinator.web.models import Model, Run


class TimeSpan(Model):
    start: datetime
    end: datetime
    """The first moment that is left out."""

    @classmethod
    def of(cls, span: Spanning, **more: object) -> Self:
        return cls.model_validate({"start": moment_of(span.start), "end": moment_of(span.stop), **more})


class SpanState(TimeSpan):
    state: BuildState
    reason: str


class Late(Model):
    due: datetime | None
    """Null if it must be built `every` so often, and has no good build."""
    window: TimeSpan | None
    """The interval that it lacks. Null for a deadline with `every`."""
    summary: str
    """Both in words, with times in the pipeline's zone. `/api/alerts` has the cause."""


class AssetState(Model):
    id: str
    pipeline: str
    name: str
    type: str
    strategy: str
    """`view`, a table's strategy, or nothing."""
    owner: str
    tags: list[str]
    upstream: list[str]
    shape: Shape
    """`windows` if each window leaves its own rows, `one window` if each replaces the last, `none` for a sensor."""
    enabled: bool
    state: BuildState | None
    """The first of failed, missing, stale and fresh that any of its windows is in. Null if it has nothing to build."""
    notes: list[str]
    """What is wrong with it, in words, with times in the pipeline's zone."""
    history: str
    """Its pipeline's history in 60 equal parts, each the worst state in it:
    `x` failed, `m` missing, `s` stale, `f` fresh, `.` before its start. Empty unless it has windows."""
    last_build: datetime | None
    rows: int | None
    """Those that its last build wrote."""
    running: str
    """The run that is at work on it now, if one is."""
    deadline: str
    """By when it must be fresh, as that is written, or nothing."""
    late: Late | None


class PipelineHistory(TimeSpan):
    id: str
    timezone: str
    broken: bool
    doubt: str
    """Why a warehouse did not confirm the ledger when it was last asked, if one did not."""


class Assets(Model):
    environment: str
    environments: list[str]
    pipelines: list[PipelineHistory]
    assets: list[AssetState]
    runs: list[Run]
    """Those that have not ended, or else the latest."""
    problems: list[Problem]
    """Why some assets may be missing here."""


class CheckState(Model):
    name: str
    column: str
    blocking: bool
    state: Literal["succeeded", "failed"] | None
    """In the asset's last build. Null if the run store does not know."""
    detail: str


class Failure(Model):
    run: str
    asset: str
    step: str
    window: str
    detail: str


class Calendar(Model):
    partition: str
    timezone: str
    windows: list[tuple[float, float, int]]
    """Series of equal windows: the first one's start in seconds since 1970, their length, and how many they are."""
    shift: float
    """The seconds by which its interval modifiers move a window."""
    spans: list[SpanState]
    running: list[str]
    """The windows that are being built now."""


class AssetDetail(AssetState):
    description: str
    file: str
    connection: str
    downstream: list[str]
    appends: bool
    run: str
    """That of its last build, if the run store has it."""
    failure: Failure | None
    checks: list[CheckState]
    calendar: Calendar | None


class ColumnLink(Model):
    asset: str
    """Empty for a table that is no asset."""
    table: str
    column: str


class TracedColumn(Model):
    name: str
    type: str
    description: str
    primary_key: bool
    upstream: list[ColumnLink]
    downstream: list[ColumnLink]


class PlannedAsset(Model):
    asset: str
    action: Action
    reason: str
    spans: list[TimeSpan]
    """Empty for an asset that keeps no windows apart, and in a run that does as it is told."""
    windows: int


class RunPlan(TimeSpan):
    digest: str = ""
    """For the header `Expected-Plan`."""
    pipeline: str
    environment: str
    timezone: str
    windows: int
    """Those in which anything runs."""
    decisions: list[PlannedAsset]
    has_work: bool
    after: list[str] = Field(default_factory=list)
    """The pipelines that it waits for. It decides when they have run, so it may build more than it says here."""
    warnings: list[Problem]
    needs_admin: str = ""
    """Why an operator may not start it, and on a second line what to do instead. Empty if one may."""


class NewBuild(Model):
    """A backfill of assets of any pipelines."""

    assets: list[str] | None = None
    """Their ids. By default, all of every pipeline that is not broken."""
    environment: str = ""
    start_date: str = ""
    end_date: str = ""
    needed: bool = True
    """Only what is missing, failed or stale. Without it, the dates must be given."""
    again: bool = False
    """Lets it append windows that an `append` asset has already."""
