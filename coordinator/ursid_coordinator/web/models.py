"""What the API takes and gives. A window is named by its key, which is its start in UTC: 2024-01-31T00:00:00Z."""

from datetime import datetime
from typing import Any, Literal, Self

from pydantic import BaseModel, Field, NonNegativeInt, PositiveInt

from ursid.errors import Problem
from ursid.runs import OnFailure, SensorMode
from ursid_coordinator.states import State
from ursid_coordinator.store.actions import RunAction
from ursid_coordinator.store.pauses import Pause
from ursid_coordinator.store.stored_runs import Status, StoredRun, Trigger


class Model(BaseModel, frozen=True, extra="forbid", use_attribute_docstrings=True, from_attributes=True):
    pass


class Refusal(Model):
    """The body of every answer with a status of 400 or more."""

    problems: list[Problem]


class Run(Model):
    id: str
    pipeline: str
    variant: str
    environment: str
    kind: Literal["run", "backfill"]
    trigger: Trigger
    status: Status
    start: datetime
    end: datetime
    """The first moment that is left out."""
    partition: str
    timezone: str
    full_refresh: bool
    needed: bool
    """Whether it builds only what is missing, failed or stale."""
    began: datetime
    seconds: float
    started_by: str
    """Empty for a run of release 0.1.0."""
    actions: list[RunAction]
    """Who started, paused, resumed, cancelled or continued it, oldest first. `at` is in seconds since 1970."""

    @classmethod
    def of(cls, run: StoredRun, **more: object) -> Self:
        request = run.request
        return cls.model_validate(
            {name: getattr(run, name) for name in ("id", "pipeline", "trigger", "status", "started_by", "actions")}
            | {name: getattr(request, name) for name in ("variant", "environment", "partition", "timezone")}
            | {"full_refresh": request.full_refresh, "needed": request.needed}
            | {"kind": run.noun, "start": request.window.start, "end": request.window.stop}
            | {"began": run.begun_at, "seconds": run.seconds, **more}
        )


class Epoch(Model):
    epoch: int
    commit_hash: str
    """Empty outside a git repository."""
    is_dirty: bool | None
    """Whether the project had uncommitted changes; null if that is not known."""
    variables: dict[str, Any]
    """All of the pipeline's, after the variant and any overrides."""


class RunDetail(Run):
    counts: dict[State, int]
    """Its steps so far. A backfill's steps appear as their windows come into reach."""
    windows: int
    epoch: int
    """Goes up each time that the run is continued or adopted."""
    epochs: list[Epoch]
    """The code and the variables that each had, oldest first."""
    notice: str
    """Why the run as a whole waits, or why it could not start."""
    can_cancel: bool
    can_pause: bool
    can_continue: bool


class AssetNode(Model):
    name: str
    type: str
    file: str
    description: str
    strategy: str
    """`view`, a table's strategy, or nothing."""
    checks: int
    upstream: list[str]
    chosen: bool
    """False for an asset that a run leaves out."""


class Paused(Model):
    by: str
    reason: str
    at: datetime
    variant: str
    """Empty where it holds for all of them."""
    environment: str
    """The same."""

    @classmethod
    def of(cls, pause: Pause) -> Self:
        return cls.model_validate(vars(pause.scope) | vars(pause), extra="ignore")


class Reason(Model):
    reason: str = Field("", max_length=1000)


class PauseScope(Model):
    environment: str = ""
    """All of them, if left out."""
    all_variants: bool = False
    """Also the other variants that have the pipeline's name."""


class NewPause(Reason, PauseScope):
    pass


class Pipeline(Model):
    id: str
    """Its name, with `@VARIANT` if its variants share one. Its folder, while pipeline.yml cannot be read."""
    name: str
    """While pipeline.yml cannot be read, that of its last run."""
    variant: str
    file: str
    schedule: str
    next_tick: datetime | None
    paused: Paused | None
    """The pause that holds its schedule on this server."""
    pauses: list[Paused]
    """All that cover it in any environment, oldest first."""
    catchup: bool
    concurrency: int
    assets: int
    broken: bool
    problems: list[Problem]
    runs: list[Run]
    """The latest few, newest first."""


class PipelineDetail(Pipeline):
    graph: list[AssetNode]
    variables: dict[str, Any]
    environments: list[str]
    """The one that the server uses by default comes first."""


class Step(Model):
    id: str
    window: str
    asset: str
    kind: str
    check: str
    refused_by: str
    """For a write that was not published because of a check, that check."""
    state: State
    detail: str
    """Why it waits, or why it failed."""
    rows: int | None
    attempts: int
    worker: str | None
    seconds: float | None


class Attempt(Model):
    step: str
    asset: str
    kind: str
    window: str
    epoch: int
    number: int
    worker: str | None
    outcome: str | None
    """succeeded, failed, unavailable, lost, withdrawn, cancelled, `outside its window`
    or `not ready`; null while it is in flight."""
    error: str | None
    queued_at: float
    """Seconds since 1970, as are the others."""
    started_at: float | None
    ended_at: float | None


class AttemptDetail(Attempt):
    sql: str = ""
    """What it sent, once it has ended."""


class Statement(Model):
    text: str
    checks: list[str]
    """The checks that it was sent for."""


class SentSql(Model):
    step: str
    """For a check, this can be the write that it ran in, or another check whose pass it shared."""
    epoch: int
    number: int
    statements: list[Statement]


class StepDetail(Model):
    step: Step
    attempts: list[AttemptDetail]
    sql: str
    """What its last attempt sent, or what settled a check. Empty if there is none yet, or it has expired."""
    sql_from: SentSql | None
    """The attempt that sent that, and the same statement by statement."""


class Timeline(Model):
    now: float
    total: int
    attempts: list[Attempt]
    """Those that have begun, oldest first. Past the limit, the latest."""


class Grid(Model):
    first: int
    """The number of the first window here, counted from 0."""
    windows: list[str]
    cells: dict[str, str]
    """For each asset, a letter a window: `s` succeeded, `f` failed, `r` running, `q` queued or ready, `z` sleeping,
    `w` waiting, `b` blocked, `c` cancelled, `p` succeeded but `--only` left out its write or its checks,
    `.` no step, or none yet."""
    settled: int
    """The windows before this one will not change in this epoch, so the next request can give it as `first`."""


class LogEntry(Model):
    number: int
    at: float
    asset: str
    """Empty for what is said of the run as a whole."""
    window: str
    step: str
    text: str
    """One or more lines."""


class Worker(Model):
    name: str
    queues: list[str]
    slots: int
    busy: int
    joined: float
    leaving: bool


class Queue(Model):
    name: str
    length: int
    workers: int


class Cluster(Model):
    version: str
    project: str
    broker: str
    """Without its password. Empty where steps run in the server's own process."""
    flower_url: str
    workers: list[Worker]
    queues: list[Queue]
    problem: str
    """Why Redis cannot be asked, if it cannot."""


class NewRun(Model):
    """The flags of `ursid run`, and of `ursid backfill` if `kind` says so."""

    pipeline: str
    """A pipeline's `id`."""
    kind: Literal["run", "backfill"] = "run"
    start_date: str = ""
    end_date: str = ""
    environment: str = ""
    variables: dict[str, Any] = Field(default_factory=dict)
    selector: str = ""
    downstream: bool = False
    needed: bool = False
    """Only what is missing, failed or stale. A backfill then needs no dates."""
    again: bool = False
    """Lets a backfill append windows that an `append` asset has already."""
    full_refresh: bool = False
    apply_interval_modifiers: bool = True
    single_check: str = ""
    """For a run: only this check, such as `id:not_null`, and no write."""
    query_annotations: str = ""
    """`default`, or the text of a JSON object, to send with each statement."""
    sensor_mode: SensorMode = "wait"
    one_worker: bool = False
    retries: NonNegativeInt | None = None
    partition: str = ""
    timezone: str = ""
    """Where days begin. By default in the pipeline's zone."""
    max_parallel: PositiveInt | None = None
    on_failure: OnFailure = "stop"


class Continuation(Model):
    run: str
