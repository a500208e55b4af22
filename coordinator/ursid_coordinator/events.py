"""What happens to a run, besides what its workers report."""

from collections.abc import Mapping

from ursid.frozen import frozen
from ursid.ledger.entries import Entry
from ursid.messages import AttemptId, Step


@frozen
class Interrupted:
    reason: str
    # Who pressed Ctrl-C. Any other request is in the run store already.
    by: str = ""


@frozen
class Paused:
    """It is paused, or resumed. Once its running steps have ended, a later epoch must go on with it."""

    is_paused: bool
    words: str


@frozen
class Granted:
    """So many steps may begin in each line of those that wait for places which other runs share."""

    counts: Mapping[tuple[str, ...], int]


@frozen
class HandOver:
    """Another coordinator is to go on with the run. Running steps get that long to end."""

    seconds: float


@frozen
class Held:
    """No step of the asset is to begin, for a reason outside the run. Without a reason, they may, or else fail."""

    asset: str
    reason: str = ""
    failure: str = ""


@frozen
class Delayed:
    """Why an attempt that was launched has not begun. Without a reason, it is on its way to a worker."""

    attempt: AttemptId
    reason: str = ""


@frozen
class Entered:
    """For the ledger."""

    table: str
    entry: Entry


@frozen
class Described:
    """The columns that a table has, now that this code has written it."""

    table: str
    fingerprint: str
    columns: dict[str, str]


@frozen
class Planned:
    """The plan is final."""


@frozen
class Notice:
    """Something that the user should know about the run as a whole."""

    text: str


@frozen
class Capacity:
    """How many steps the workers can run at once."""

    slots: int


@frozen
class Output:
    """What a step has printed."""

    step: Step
    lines: list[str]
