"""One line of the ledger. Its JSON is stored in warehouses and run stores, so no field is ever renamed."""

import json
from enum import StrEnum
from typing import NamedTuple, Self

from pydantic_core import from_json

from ursid.ledger.spans import Span, same_on_the_clock


class Mark(StrEnum):
    # The span's rows are in the table, and its blocking checks have passed, are yet to, or have failed.
    BUILT = "built"
    UNCHECKED = "unchecked"
    UNSOUND = "unsound"
    # What the checks found afterwards, in rows that were there.
    CHECKS_PASSED = "checks passed"
    CHECKS_FAILED = "checks failed"
    # A step that was to build the span did not.
    FAILED = "failed"
    # Nothing that was written before this is in the table any more.
    CLEARED = "cleared"
    # A count of the table's rows has shown that none is left of earlier code.
    NO_LEFTOVERS = "no leftovers"


WRITES = frozenset({Mark.BUILT, Mark.UNCHECKED, Mark.UNSOUND})
VERDICTS = frozenset({Mark.CHECKS_PASSED, Mark.CHECKS_FAILED})


class Entry(NamedTuple):
    """Times are seconds since 1970."""

    mark: Mark
    start: float
    stop: float
    # When its step began to read, and when it committed. Of merged entries, the earliest and the latest.
    began: float
    written: float
    run: str = ""
    epoch: int = 0
    # The pipeline, with `@VARIANT` if it has one. Empty, as the fingerprint is, for what release 0.1.0 built.
    writer: str = ""
    fingerprint: str = ""
    rows: int | None = None
    # Where the span had not ended when the step began: from when it is incomplete.
    unended_from: float | None = None
    # When the table was first written by this code, if other code wrote it before.
    new_code_at: float = 0
    # When its checks last gave a verdict.
    judged: float = 0
    replaces: bool = False
    # Whether its rows are matched by a key that is no time, so that it can overwrite those of any other window.
    is_ordered: bool = False
    # Whether it leaves the span's rows whose keys it lacks, and whether it leaves values in those that it matches.
    spares_rows: bool = False
    spares_values: bool = False
    # Other code had built the span, and what that wrote may have been spared since.
    may_have_leftovers: bool = False
    # It filled a table that holds one window at a time again, which tells that table's readers nothing new.
    is_refill: bool = False
    # An upstream that was not part of the run, and held another window or was behind its own upstream.
    misled_by: str = ""
    # No warehouse holds it, so none can confirm it.
    is_local: bool = False
    # The table had this span, or a later one, when it was written.
    is_late: bool = False
    # It stands for the writes of several runs, each of which added to the table's end.
    is_settled: bool = False
    # The pipeline's zone, if the asset chose its rows by dates or times that have no offset.
    clock: str = ""

    @property
    def span(self) -> Span:
        return Span(self.start, self.stop)

    @property
    def is_complete(self) -> bool:
        return self.unended_from is None or self.unended_from >= self.stop

    def shares_a_run_with(self, other: "Entry") -> bool:
        return self.run == other.run and self.epoch == other.epoch

    def on_the_clock_of(self, zone: str) -> Self:
        """With the span in which that zone has the same dates and times."""
        if not (self.clock and zone) or self.clock == zone:
            return self
        start, stop, unended_from = (
            same_on_the_clock(each or 0, self.clock, zone) for each in (self.start, self.stop, self.unended_from)
        )
        unended = None if self.unended_from is None else unended_from
        return self._replace(start=start, stop=max(stop, start + 1e-3), unended_from=unended, clock=zone)

    def committed(self, began: float, now: float, rows: int | None, *, is_checked: bool) -> Self:
        """For a draft. Its own time is the coordinator's, which keeps a run's writes in order whatever the clocks."""
        return self._replace(
            mark=Mark.BUILT if is_checked else Mark.UNCHECKED,
            began=began,
            written=max(now, self.began + 1e-5),
            rows=rows,
            unended_from=began if began < self.stop else None,
        )

    def to_json(self) -> str:
        given = zip(self._fields, self, _DEFAULTS, strict=True)
        return _TIGHT.encode({name: value for name, value, default in given if value != default})

    @classmethod
    def from_json(cls, text: str) -> Self:
        fields = from_json(text)
        fields["mark"] = Mark(fields["mark"])
        return cls(**fields)


_DEFAULTS = [Entry._field_defaults.get(name, ()) for name in Entry._fields]
_TIGHT = json.JSONEncoder(separators=(",", ":"))
