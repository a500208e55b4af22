"""Whether each span of an asset is fresh, missing, failed or stale, and why."""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from enum import Enum, StrEnum
from typing import NamedTuple

from ursid.frozen import frozen
from ursid.ledger.entries import WRITES, Entry, Mark
from ursid.ledger.folding import lay_over
from ursid.ledger.spans import Span, joined, moment_of, overlap, places_touching
from ursid.partitions import Period, partition
from ursid.project.asset import Kind
from ursid_coordinator.ledger.catalog import Catalog
from ursid_coordinator.ledger.tables import TrackedTable
from ursid_coordinator.ledger.traits import Shape


class BuildState(StrEnum):
    """An asset as a whole is in the first of these that any of its spans is in."""

    FAILED = "failed"
    MISSING = "missing"
    STALE = "stale"
    FRESH = "fresh"


class Cause(Enum):
    """Why a span is in its state. Of several, the first counts. `{}` is an upstream's name."""

    STEP_FAILED = BuildState.FAILED, "its last build failed"
    UNKNOWN = BuildState.MISSING, "it may be among the rows that the table had before Ursid"
    DISABLED = BuildState.FRESH, "it is disabled"
    NOT_BUILT = BuildState.MISSING, ""
    CHECKS_FAILED = BuildState.FAILED, "its checks failed"
    NOT_ENDED = BuildState.MISSING, "it had not ended when it was built"
    CODE = BuildState.STALE, "the code changed"
    NEW_CODE = BuildState.STALE, "{} has new code"
    REBUILT = BuildState.STALE, "{} was rebuilt"
    NEW_ROWS = BuildState.STALE, "{} has new rows"
    MISLED = BuildState.STALE, "{} was not ready for it when it was built"
    OUT_OF_ORDER = BuildState.STALE, "an earlier window was built after it"
    OLDER_WINDOW = BuildState.STALE, "it holds an older window"
    UNCHECKED = BuildState.STALE, "its checks have not run"
    LEFTOVERS = BuildState.STALE, "it may still hold rows or values of earlier code"
    NONE = BuildState.FRESH, ""

    def about(self, upstream: str) -> str:
        return str(self.value[1]).format(upstream)


_RANKS = {cause: rank for rank, cause in enumerate(Cause)}
_BY_MARK = {Mark.BUILT: Cause.NONE, Mark.UNCHECKED: Cause.UNCHECKED, Mark.UNSOUND: Cause.CHECKS_FAILED}


class Stretch(NamedTuple):
    """A span that is in one state."""

    start: float
    stop: float
    cause: Cause
    upstream: str = ""
    # The write whose rows the table has there.
    entry: Entry | None = None
    # The run that failed there.
    failed_run: str = ""

    @property
    def state(self) -> BuildState:
        state: BuildState = self.cause.value[0]
        return state

    @property
    def reason(self) -> str:
        return self.cause.about(self.upstream)

    @property
    def run(self) -> str:
        return self.failed_run or (self.entry.run if self.entry else "")


@frozen
class Record:
    """What counts for one asset among its table's entries. Each list is in the order of time."""

    writes: list[Entry]
    failures: list[Entry]
    latest: Entry | None
    clearing: Entry | None


class Ledger:
    def __init__(
        self, catalog: Catalog, entries: Mapping[str, Sequence[Entry]], sizes: Mapping[TrackedTable, int] | None = None
    ) -> None:
        """The `entries` are folded, and go by their tables' keys."""
        self.catalog, self._entries, self._sizes = catalog, entries, sizes or {}
        self._records: dict[TrackedTable, Record] = {}

    def record(self, table: TrackedTable) -> Record:
        if table not in self._records:
            self._records[table] = self._record(table)
        return self._records[table]

    def _record(self, table: TrackedTable) -> Record:
        writes: list[Entry] = []
        failures: list[Entry] = []
        latest = clearing = None
        undone_at = self._undone_at(table)
        for entry in sorted(self._entries.get(table.key, ()), key=lambda each: each.written):
            if entry.mark is Mark.CLEARED:
                clearing = entry
            elif entry.written < undone_at or self.catalog.is_rival(entry.writer, table):
                continue
            elif entry.mark not in WRITES:
                lay_over(failures, entry.on_the_clock_of(table.zone.key))
            elif built := table.as_built(entry):
                lay_over(writes, latest := built)
        return Record(writes, failures, latest, clearing)

    def _undone_at(self, table: TrackedTable) -> float:
        """For a script that adds rows to assets' tables alone: when all of those were last found gone."""
        targets = [self.catalog.named(each) for each in table.script.added_to] if table.is_script else []
        entries = [self._entries.get(each.key, ()) if each else () for each in targets]
        # A table that is found gone dates its clearing by its own last write, which the script's may have followed.
        is_gone = entries and all(found and all(each.mark is Mark.CLEARED for each in found) for found in entries)
        return math.inf if is_gone else -math.inf

    def left_off_in_another_zone(self, table: TrackedTable) -> Entry | None:
        """The write that reaches furthest, as it was entered, if the pipeline's zone has changed since."""
        own = (each for each in self._entries.get(table.key, ()) if each.mark in WRITES and each.writer == table.writer)
        last = max(own, key=lambda each: each.stop, default=None)
        return last if last and last.clock not in ("", table.zone.key) else None

    def has_rows_from_elsewhere(self, table: TrackedTable) -> bool:
        """Whether a survey has counted more rows in a table that Ursid did not make than the ledger accounts for."""
        record = self.record(table)
        return not record.clearing and self._sizes.get(table, 0) > sum(each.rows or 0 for each in record.writes)

    def taken_over_at(self, table: TrackedTable) -> float:
        return min((each.began for each in self.record(table).writes), default=math.inf)

    def is_ordered(self, table: TrackedTable) -> bool:
        """Whether building a window spoils those after it."""
        if table.shape is not Shape.WINDOWS or table.only_adds or table.keeps_history or table.asset.parallel_windows:
            return False
        return table.reads_itself or self._matches_across_windows(table)

    def _matches_across_windows(self, table: TrackedTable) -> bool:
        record = self.record(table)
        alike = (each for each in record.writes if record.latest and each.fingerprint == record.latest.fingerprint)
        return any(each.is_ordered for each in alike)

    def stretches(self, table: TrackedTable, span: Span) -> list[Stretch]:
        """They fill the span. An asset that keeps no windows apart has one."""
        if table.shape is Shape.NONE:
            return []
        if table.shape is not Shape.WINDOWS:
            if not table.is_enabled(span.window):
                return [Stretch(*span, Cause.DISABLED, "", self.record(table).latest)]
            return [min(self._faults_as_a_whole(table, span), key=lambda each: _RANKS[each.cause])]
        return self.by_span(table, span)

    def by_span(self, table: TrackedTable, span: Span) -> list[Stretch]:
        record = self.record(table)
        found = _with_gaps(record.writes, span)
        for fault in self._faults_by_span(table, [each.entry for each in found if each.entry]):
            _paint(found, fault)
        for gap in [each for each in found if not each.entry]:
            for fault in self._excuses(table, Span(gap.start, gap.stop)):
                _paint(found, fault)
        for failure in record.failures:
            # Rows that were added stay as good as they were.
            spared = -math.inf if table.only_adds else failure.written
            _paint(found, Stretch(*failure.span, Cause.STEP_FAILED, failed_run=failure.run), spared)
        return found

    def _excuses(self, table: TrackedTable, gap: Span) -> Iterator[Stretch]:
        if self.has_rows_from_elsewhere(table):
            yield Stretch(gap.start, min(gap.stop, self.taken_over_at(table)), Cause.UNKNOWN)
        if table.asset.enabled is not True:
            with suppress(ValueError):
                for window in partition(gap.window, table.run.pipeline.settings.default_partition, "UTC"):
                    yield from () if table.is_enabled(window) else [Stretch(*Span.of(window), Cause.DISABLED)]

    def _faults_as_a_whole(self, table: TrackedTable, span: Span) -> Iterator[Stretch]:
        record = self.record(table)
        latest = record.latest
        for failure in record.failures:
            if not latest or (failure.written > latest.written and not (table.only_adds and overlap(failure, latest))):
                yield Stretch(*span, Cause.STEP_FAILED, "", latest, failure.run)
        yield Stretch(*span, _BY_MARK[latest.mark] if latest else Cause.NOT_BUILT, "", latest)
        if not latest:
            return
        if has_other_code(table, latest):
            yield Stretch(*span, Cause.CODE, "", latest)
        if latest.may_have_leftovers:
            yield Stretch(*span, Cause.LEFTOVERS, "", latest)
        if latest.misled_by:
            yield Stretch(*span, Cause.MISLED, latest.misled_by, latest)
        if (table.shape is Shape.ONE_WINDOW or table.grows_with_time) and latest.stop < span.stop:
            yield Stretch(*span, Cause.OLDER_WINDOW, "", latest)
        if table.shape is Shape.ONE_WINDOW and not latest.is_complete:
            yield Stretch(*span, Cause.NOT_ENDED, "", latest)
        for upstream in self.catalog.upstream(table):
            if (theirs := self.record(upstream).latest) and theirs.written > latest.began:
                cause = Cause.NEW_CODE if theirs.new_code_at > latest.began else Cause.NEW_ROWS
                yield Stretch(*span, cause, upstream.name, latest)

    def _faults_by_span(self, table: TrackedTable, writes: list[Entry]) -> Iterator[Stretch]:
        for entry in writes:
            if entry.unended_from is not None:
                yield Stretch(max(entry.start, entry.unended_from), entry.stop, Cause.NOT_ENDED)
            if has_other_code(table, entry):
                yield Stretch(*entry.span, Cause.CODE)
            if entry.may_have_leftovers:
                yield Stretch(*entry.span, Cause.LEFTOVERS)
            if entry.misled_by:
                yield Stretch(*entry.span, Cause.MISLED, entry.misled_by)
        for source in self.catalog.sources(table) if writes else ():
            record = self.record(source)
            if source.shape is not Shape.WINDOWS and record.latest and (at := record.latest.new_code_at):
                older = (each for each in writes if each.began < at)
                yield from (Stretch(each.start, min(each.stop, at), Cause.NEW_CODE, source.name) for each in older)
            for theirs in record.writes if source.shape is not Shape.WHOLE else ():
                for entry in (writes[at] for at in places_touching(writes, theirs) if not theirs.is_refill):
                    if _comes_after(theirs, entry):
                        start, stop = max(entry.start, theirs.start), min(entry.stop, theirs.stop)
                        yield Stretch(start, stop, Cause.REBUILT, source.name)
        if self.is_ordered(table):
            yield from _overtaken(self.record(table).writes)

    def misleads(self, table: TrackedTable, span: Span) -> bool:
        """For one that keeps no windows apart: whether a reader of that span finds other rows in it than it should.

        Building the table later would not tell that the reader is stale, so its entry has to.
        """
        if not (latest := self.record(table).latest):
            return False
        # Another pipeline can have shorter windows, and then its last is all that there is to read.
        start = span.stop - 1e-3 if self.catalog.is_foreign(table) else span.start
        if table.shape is Shape.ONE_WINDOW and not (
            latest.start <= start < latest.stop and _reaches(latest, span.stop)
        ):
            return True
        for source in self.catalog.sources(table) if table.asset.materialization.type != "view" else ():
            record = self.record(source)
            writes = [each for each in record.writes if overlap(each, span)] if source.shape is not Shape.WHOLE else []
            changes = [each.written for each in writes]
            changes += [record.latest.new_code_at] if record.latest and source.shape is not Shape.WINDOWS else []
            if max(changes, default=0) > latest.began:
                return True
        return False

    def lacks(self, table: TrackedTable, span: Span) -> list[Span]:
        """What a reader of that span would not find in the table, built and checked."""
        settings, latest = table.run.pipeline.settings, self.record(table).latest
        if table.shape is Shape.WINDOWS:
            span = Span(max(span.start, table.history_start), span.stop)
            found = self.stretches(table, span) if span.start < span.stop else []
            return joined(
                each for each in found if not (_is_usable(each.entry, each.stop) or each.cause is Cause.DISABLED)
            )
        if table.asset.kind is Kind.MARKER or (table.shape is Shape.NONE and not settings.period):
            return []
        if table.shape is Shape.ONE_WINDOW:
            is_there = (
                latest and latest.start < span.stop and _is_usable(latest, span.stop) and latest.stop >= span.stop
            )
            return [] if is_there else [span]
        # It can be no newer than its own schedule makes it.
        needed_after = -math.inf
        with suppress(ValueError):
            period = Period.parse(settings.default_partition)
            needed_after = (
                period.last_edge(moment_of(span.stop), period.zone()).timestamp() if settings.period else needed_after
            )
        return [] if latest and latest.mark is Mark.BUILT and latest.began >= needed_after else [span]


def has_other_code(table: TrackedTable, entry: Entry) -> bool:
    return bool(entry.fingerprint) and entry.fingerprint != table.fingerprint


def _reaches(entry: Entry, moment: float) -> bool:
    """A window that had not ended is entered only up to when its step was launched."""
    return moment <= entry.stop or entry.began < moment


def _is_usable(entry: Entry | None, until: float) -> bool:
    return bool(entry and entry.mark is Mark.BUILT and (entry.unended_from is None or entry.unended_from >= until))


def _comes_after(write: Entry, reader: Entry) -> bool:
    """Settled entries have lost their exact times. But those were written in turn, as their spans came."""
    written = write.began if write.is_settled else write.written
    read = reader.written if reader.is_settled and not write.is_late else reader.began
    return written > read and not write.shares_a_run_with(reader)


def _overtaken(writes: list[Entry]) -> Iterator[Stretch]:
    newest = None
    for entry in writes:
        if newest and _comes_after(newest, entry):
            yield Stretch(*entry.span, Cause.OUT_OF_ORDER)
        if entry.is_late and not (newest and newest.written > entry.written):
            newest = entry


def _with_gaps(writes: list[Entry], span: Span) -> list[Stretch]:
    found, reached = [], span.start
    for entry in (writes[at] for at in places_touching(writes, span)):
        if reached < entry.start:
            found.append(Stretch(reached, entry.start, Cause.NOT_BUILT))
        reached = min(entry.stop, span.stop)
        found.append(Stretch(max(entry.start, span.start), reached, _BY_MARK[entry.mark], "", entry))
    return [*found, Stretch(reached, span.stop, Cause.NOT_BUILT)] if reached < span.stop else found


def _paint(found: list[Stretch], fault: Stretch, spared_from: float = math.inf) -> None:
    """Over all that has a lesser cause, except what was written from that time on."""
    for at in reversed(places_touching(found, fault)) if fault.start < fault.stop else ():
        under = found[at]
        if _RANKS[fault.cause] < _RANKS[under.cause] and not (under.entry and under.entry.written >= spared_from):
            start, stop = max(under.start, fault.start), min(under.stop, fault.stop)
            parts = (
                under._replace(stop=start),
                fault._replace(start=start, stop=stop, entry=under.entry),
                under._replace(start=stop),
            )
            found[at : at + 1] = [each for each in parts if each.start < each.stop]
