"""What passes between the coordinator and the workers. It is JSON, and holds names but never secrets."""

import hashlib
from dataclasses import field
from enum import StrEnum
from functools import cache, cached_property
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import Field, TypeAdapter

from ursid.frozen import frozen
from ursid.ledger.entries import Entry
from ursid.sent_sql import SentStatement
from ursid.windows import Window

PROTOCOL = 2


class StepKind(StrEnum):
    EXTRACT = "extract"
    LOAD = "load"
    SQL = "sql"
    CHECK = "check"
    POKE = "poke"
    METADATA = "metadata"
    # Reads a warehouse's ledger. It is no step of an asset.
    SURVEY = "survey"

    @property
    def task_name(self) -> str:
        return f"ursid.{self}"


@frozen
class Step:
    """One unit of work for one asset and window."""

    kind: StepKind
    asset: str
    window: Window
    check: str = ""

    @cached_property
    def id(self) -> str:
        """Unique within a run, and the same when the run is continued."""
        return f"{self.window.key}/{self.asset}/{self.kind}" + (f"/{self.check}" if self.check else "")


@frozen
class StagedFile:
    """An Arrow file in object storage."""

    key: str
    size: int
    rows: int
    # When its extract began.
    began: float = 0


@frozen
class StagedTable:
    """The result of a SELECT that ran ahead, in a table beside the asset's own."""

    name: str
    rows: int
    began: float = 0


# What an extract leaves for its commit.
Staged = StagedFile | StagedTable


@frozen
class Survey:
    """Asks what a connection's warehouse has recorded of these assets' tables."""

    connection: str
    assets: list[str]
    # For it to record first: what checks found after their writes had committed.
    verdicts: dict[str, list[Entry]] = field(default_factory=dict)
    # Whether it is to merge its entries too, as is worth while after a long backfill.
    compacts: bool = False
    # The assets whose rows it is to count: unless Ursid made their tables, and if earlier code may have left some.
    counted: list[str] = field(default_factory=list)
    recounted: list[str] = field(default_factory=list)


class Found(NamedTuple):
    """What a survey has found of one table."""

    exists: bool
    entries: list[Entry]
    # If it was counted, and has more rows than its receipts tell of.
    size: int = 0


class AttemptId(NamedTuple):
    step: str
    number: int

    def __str__(self) -> str:
        return f"{self.step}#{self.number}"


class Envelope(NamedTuple):
    """The part of a task that no protocol changes, so that any worker can say that it speaks another."""

    protocol: int
    run: str
    epoch: int
    step: str
    number: int


@frozen
class Origin:
    """Where a coordinator takes its connections from. Without a source it has none, and leaves them to the workers."""

    source: str = ""
    # For each connection from a secrets backend, a digest of where it leads.
    places: dict[str, str] = field(default_factory=dict)


@frozen
class Attempt:
    """One try at a step: the argument of a task."""

    run: str
    epoch: int
    pipeline: str
    step: Step
    number: int
    environment: str
    schema_prefix: str
    staged: Staged | None = None
    # Set where the commit runs ahead of something, which it may only if its batch lies within its window.
    must_stay_in_window: bool = False
    # For each pinned resource that the step may use, the id that it must carry. An empty one asks for its id.
    pinned_ids: dict[str, str] = field(default_factory=dict)
    # The fences of earlier commits to the same table, whose jobs may not have ended.
    earlier_fences: list[str] = field(default_factory=list)
    # What the ledger is to record of its write, as far as the coordinator knows it.
    draft: Entry | None = None
    # Set where the run has committed this step before, and is to do so again.
    is_redo: bool = False
    survey: Survey | None = None
    origin: Origin = field(default_factory=Origin)

    @property
    def id(self) -> AttemptId:
        return AttemptId(self.step.id, self.number)

    @property
    def commit(self) -> str:
        """Tells the asset's commits in this run apart. Unless it is a redo, it is the same in every epoch."""
        return f"{self.step.window} epoch {self.epoch}" if self.is_redo else str(self.step.window)

    @property
    def fence(self) -> str:
        """Names the step's commit, for every attempt at it."""
        return hashlib.sha256(f"{self.run} {self.step.asset} {self.commit}".encode()).hexdigest()[:32]


@frozen
class Started:
    attempt: AttemptId
    worker: str
    type: Literal["started"] = "started"


@frozen
class Printed:
    attempt: AttemptId
    lines: list[str]
    type: Literal["printed"] = "printed"


class Readiness(StrEnum):
    """How far a run has got with writing an asset."""

    PENDING = "pending"
    QUEUED = "queued"
    WRITING = "writing"
    WRITTEN = "written"
    FAILED = "failed"


@frozen
class Asked:
    """A running asset wants to read these others. The answer is the `Readiness` of each."""

    attempt: AttemptId
    assets: list[str]
    type: Literal["asked"] = "asked"


# For each of the asset's checks that an attempt has settled, by label: what is wrong, or nothing if it passed.
Verdicts = dict[str, str]


@frozen
class Succeeded:
    attempt: AttemptId
    rows: int | None = None
    staged: Staged | None = None
    pinned_ids: dict[str, str] = field(default_factory=dict)
    bytes_billed: int = 0
    verdicts: Verdicts = field(default_factory=dict)
    sql: list[SentStatement] = field(default_factory=list)
    # What has committed with a write's rows.
    entry: Entry | None = None
    was_committed_earlier: bool = False
    # The table's columns and their types, where the asset's code cannot show them.
    columns: dict[str, str] = field(default_factory=dict)
    found: dict[str, Found] = field(default_factory=dict)
    type: Literal["succeeded"] = "succeeded"


@frozen
class NotReady:
    """A sensor's answer while what it waits for is not there."""

    attempt: AttemptId
    awaited: str
    sql: list[SentStatement] = field(default_factory=list)
    type: Literal["not ready"] = "not ready"


@frozen
class OutsideWindow:
    """The batch of a commit that `must_stay_in_window` does not, and nothing was written."""

    attempt: AttemptId
    sql: list[SentStatement] = field(default_factory=list)
    type: Literal["outside its window"] = "outside its window"


@frozen
class Failed:
    attempt: AttemptId
    error: str
    transient: bool = False
    verdicts: Verdicts = field(default_factory=dict)
    # Set where the staged rows may be to blame. They are gone, and another try must extract again.
    discarded_rows: bool = False
    # Set where a secret that the attempt used has been rotated since.
    had_old_secret: bool = False
    sql: list[SentStatement] = field(default_factory=list)
    type: Literal["failed"] = "failed"


@frozen
class Lost:
    """The attempt's lease ran out. Whether its work was done is unknown."""

    attempt: AttemptId
    type: Literal["lost"] = "lost"


@frozen
class Withdrawn:
    """The coordinator took the attempt back before any worker had it."""

    attempt: AttemptId
    type: Literal["withdrawn"] = "withdrawn"


Outcome = Succeeded | NotReady | OutsideWindow | Failed | Lost | Withdrawn
Event = Started | Printed | Asked | Outcome


@cache
def _adapter(kind: Any) -> TypeAdapter[Any]:
    return TypeAdapter(kind)


_ANY_EVENT = Annotated[Event, Field(discriminator="type")]


def encode_event(event: Event) -> bytes:
    return _adapter(_ANY_EVENT).dump_json(event)


def decode_event(data: bytes | str) -> Event:
    event: Event = _adapter(_ANY_EVENT).validate_json(data)
    return event


def encode_attempt(attempt: Attempt) -> bytes:
    return _adapter(Attempt).dump_json(attempt)


def decode_attempt(data: object) -> Attempt:
    attempt: Attempt = _adapter(Attempt).validate_python(data)
    return attempt
