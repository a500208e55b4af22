"""Turns what happens to a run's steps into entries of the ledger."""

import time
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import cached_property

from ursid.ledger.entries import Entry, Mark
from ursid.ledger.spans import Span
from ursid.messages import Step, StepKind
from ursid.windows import Window
from ursid_coordinator.commands import Moved
from ursid_coordinator.events import Described, Entered
from ursid_coordinator.ledger.states import Ledger
from ursid_coordinator.ledger.tables import TrackedTable
from ursid_coordinator.ledger.traits import Shape
from ursid_coordinator.planning.plan import Plan, Unfolded
from ursid_coordinator.states import ENDED, State

_AFTER_THE_COMMIT = (StepKind.CHECK, StepKind.METADATA)


class Bookkeeper:
    def __init__(self, plan: Plan, read: Callable[[Collection[TrackedTable]], Ledger]) -> None:
        self._plan, self._tables, self._read = plan, plan.catalog.tables, read
        self._drafts: dict[str, Entry] = {}
        self._open_checks = Counter[tuple[str, Window]]()
        # Whose checks have all passed before the write is heard of, since that ran them.
        self._passed: set[tuple[str, Window]] = set()
        self._latest = plan.run.request.created_at.timestamp()
        # What the warehouses have yet to be told.
        self.verdicts = defaultdict[TrackedTable, list[Entry]](list)
        self.writes = Counter[TrackedTable]()
        self._sparing: set[TrackedTable] = set()

    def _now(self) -> float:
        """Never before a write that it has heard of, though the worker's clock may be ahead."""
        return max(time.time(), self._latest)

    def draft(self, step: Step) -> Entry | None:
        if step.kind in _AFTER_THE_COMMIT:
            return None
        draft = (table := self._tables[step.asset]).draft(step.window, self._now())
        if table.shape is Shape.ONE_WINDOW and self._plan.agenda:
            draft = draft._replace(is_refill=True)
        for source in self._outside_sources.get(table, ()):
            if self._outside.misleads(source, Span.of(step.window)):
                draft = draft._replace(misled_by=source.name)
        self._drafts[step.id] = draft
        return draft

    @cached_property
    def _outside_sources(self) -> dict[TrackedTable, list[TrackedTable]]:
        """For each table that uses the window: its sources that keep no windows apart, and are no part of the run."""
        catalog, inside = self._plan.catalog, set(self._plan.written_tables)
        if len(catalog.with_their_sources(self._plan.written_assets)) == len(inside):
            return {}
        readers = (each for each in inside if each.shape in (Shape.WINDOWS, Shape.ONE_WINDOW))
        return {
            table: [each for each in catalog.sources(table) if each not in inside and each.shape is not Shape.WINDOWS]
            for table in readers
        }

    @cached_property
    def _outside(self) -> Ledger:
        sources = {each for found in self._outside_sources.values() for each in found}
        return self._read(sources.union(*map(self._plan.catalog.sources, sources)))

    def with_new_leftovers(self) -> list[TrackedTable]:
        """The tables in which it has written over other code, and may have spared some of that."""
        if not self._sparing:
            return []
        request = self._plan.run.request
        ledger, since = self._read(self._sparing), 0 if request.needed else request.created_at.timestamp()
        return [
            table
            for table in self._sparing
            if any(each.may_have_leftovers and each.new_code_at >= since for each in ledger.record(table).writes)
        ]

    def look_again(self) -> None:
        """For when an asset has waited for another run."""
        vars(self).pop("_outside", None)

    def observe(self, decisions: Sequence[object]) -> list[Entered | Described]:
        entered = list[Entered | Described]()
        for each in decisions:
            if isinstance(each, Unfolded):
                self._open_checks.update((step.asset, step.window) for step in each.steps if self._is_blocking(step))
            elif isinstance(each, Moved) and each.state in ENDED:
                table = self._tables[each.step.asset]
                found = self._of_a_check(each, table) if self._is_blocking(each.step) else self._of_a_write(each, table)
                entered += (Entered(table.key, entry) for entry in found)
                if each.result and each.result.columns:
                    entered.append(Described(table.key, table.fingerprint, each.result.columns))
        return entered

    def _is_blocking(self, step: Step) -> bool:
        """The ledger's verdict is on all of a table's checks, so one that is run alone gives none."""
        is_check = step.kind is StepKind.CHECK and not self._plan.run.request.single_check
        return is_check and step.check in self._tables[step.asset].blocking_checks

    def _of_a_check(self, move: Moved, table: TrackedTable) -> Iterator[Entry]:
        subject = (table.name, move.step.window)
        if move.state is State.FAILED:
            yield self._verdict(table, move.step.window, passed=False)
        if move.state is not State.SUCCEEDED:
            self._open_checks.pop(subject, None)
        elif self._open_checks[subject] > 1:
            self._open_checks[subject] -= 1
        elif self._open_checks.pop(subject, None):
            if (kind := self._plan.commit_kind(table.name)) and Step(kind, *subject).id in self._drafts:
                self._passed.add(subject)
            else:
                yield self._verdict(table, move.step.window, passed=True)

    def _of_a_write(self, move: Moved, table: TrackedTable) -> Iterator[Entry]:
        step, now = move.step, self._now()
        draft = self._drafts.pop(step.id, None)
        if step.kind in _AFTER_THE_COMMIT:
            return
        if move.state is State.FAILED and table.shape is not Shape.NONE and draft:
            yield table.draft(step.window, now)._replace(mark=Mark.FAILED)
        if not (draft and move.result and step.kind is self._plan.commit_kind(table.name)):
            return
        # The entry of that commit has been merged with others, which the ledger has.
        if move.result.was_committed_earlier and not move.result.entry:
            return
        # A script has no receipt, and nor has an asset that returned nothing to load.
        entry = move.result.entry or draft.committed(
            draft.began, now, 0, is_checked=not table.blocking_checks
        )._replace(is_local=True)
        self._latest = max(self._latest, entry.written)
        self.writes[table] += 1
        if entry.spares_rows:
            self._sparing.add(table)
        yield entry._replace(rows=move.rows) if move.rows is not None else entry
        if (subject := (table.name, step.window)) in self._passed:
            self._passed.remove(subject)
            if entry.mark is not Mark.BUILT:
                yield self._verdict(table, step.window, passed=True)

    def _verdict(self, table: TrackedTable, window: Window, *, passed: bool) -> Entry:
        verdict, earlier = table.verdict(window, self._now(), passed=passed), self.verdicts[table]
        if earlier and earlier[-1].mark is verdict.mark and earlier[-1].start <= verdict.start <= earlier[-1].stop:
            earlier[-1] = verdict._replace(start=earlier[-1].start, stop=max(verdict.stop, earlier[-1].stop))
        else:
            earlier.append(verdict)
        return verdict
