"""Which windows to build of an asset whose windows each leave their own rows."""

import math
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from ursid.asset_in_run import has_modifiers
from ursid.ledger.entries import Entry, Mark
from ursid.ledger.spans import Span, places_touching
from ursid.options import option
from ursid_coordinator.deciding.situation import GONE, LEFTOVERS, PUT_BACK, SOUND, Places, Situation
from ursid_coordinator.ledger.states import BuildState, Cause, Stretch, has_other_code
from ursid_coordinator.ledger.tables import TrackedTable
from ursid_coordinator.ledger.traits import Shape
from ursid_coordinator.planning.agenda import Action
from ursid_coordinator.planning.plan import DONE_EARLIER

_LACKING = (Cause.NOT_BUILT, Cause.UNKNOWN, Cause.NOT_ENDED, Cause.STEP_FAILED)


class _Need(NamedTuple):
    reason: str
    places: Places
    # Whether rows are lacking there, as against being out of date.
    is_lack: bool = False


class BySpan:
    def __init__(self, table: TrackedTable, situation: Situation) -> None:
        self._table, self._situation, self._occasion = table, situation, situation.occasion
        self._writes, self._duties = situation.ledger.record(table).writes, situation.duties(table)
        self._obstacle = situation.why_not_again(table)

    def decide(self) -> None:
        table, situation = self._table, self._situation
        start = self._duties[0].start
        if situation.is_needed and not situation.request.start_was_given and situation.request.is_backfill:
            start = max(start, table.history_start)
        span = Span(start, self._duties[situation.asked[-1]].stop)
        stretches = situation.ledger.by_span(table, span) if span.start < span.stop else []
        self._refuse_to_jump_with_the_clock()
        self._leave_what_may_be_there(stretches)
        needs, forced = list(self._needs(stretches)), list(self._forced(span))
        if needs or forced:
            self._build([*(needs if forced else self._without_repeats(needs)), *forced])
        self._explain_the_rest(stretches)
        if situation.writes[table]:
            situation.note_new_code(table)

    def _refuse_to_jump_with_the_clock(self) -> None:
        """A window that goes on from the last instant of another zone does not go on from its last time."""
        table, situation = self._table, self._situation
        if not (last := situation.ledger.left_off_in_another_zone(table)):
            return
        reached = last.on_the_clock_of(table.zone.key).stop
        places = [each for each in situation.asked if self._duties[each].start <= last.stop < self._duties[each].stop]
        start = table.span(situation.windows[0], math.inf).start
        change = f"The time zone has changed from {last.clock} to {table.zone.key}"
        if table.uses("_timestamp") and reached != last.stop:
            hours = Span(*sorted((reached, last.stop))).in_words(table.zone)
            cause = f"{change}, so it has {hours} either by its datetimes or by its timestamps, and it uses both."
            situation.decide(table, Action.REFUSE, f"{cause}\nGive `ursid run` the times that it lacks.", places)
        elif reached < start:
            cause = f"{change}, so this window would pass over {Span(reached, start).in_words(table.zone)}."
            situation.decide(table, Action.REFUSE, f"{cause}\n`ursid backfill --needed` builds both.", places)

    def _leave_what_may_be_there(self, stretches: list[Stretch]) -> None:
        table, situation = self._table, self._situation
        places = situation.places(table, (each for each in stretches if each.cause is Cause.UNKNOWN))
        taken_over = situation.ledger.taken_over_at(table) if places else 0
        places = {each for each in places if self._duties[each].stop <= taken_over}
        # A history can take its newest window again.
        places -= {situation.asked[-1]} if table.keeps_history and situation.is_needed else set()
        cause = f"{Cause.UNKNOWN.about('')}. If it is not, backfill it without {option('needed')}"
        situation.decide(table, Action.LEAVE, cause, places)

    def _needs(self, stretches: list[Stretch]) -> Iterator[_Need]:
        wanted = defaultdict[tuple[str, bool], list[Stretch]](list)
        for stretch in filter(self._is_wanted, stretches):
            wanted[self._situation.why(self._table, stretch), stretch.cause in _LACKING].append(stretch)
        for (reason, is_lack), found in wanted.items():
            yield _Need(reason, self._situation.places(self._table, found), is_lack)

    def _is_wanted(self, stretch: Stretch) -> bool:
        situation, entry, cause = self._situation, stretch.entry, stretch.cause
        is_sound = cause in SOUND or (cause is Cause.CHECKS_FAILED and bool(self._obstacle))
        if cause is Cause.DISABLED:
            return False
        # It is a further pass of one command, and the window has still not ended.
        if cause is Cause.NOT_ENDED and entry and situation.is_needed and situation.is_since(entry):
            return False
        if not entry or situation.is_needed:
            return not is_sound
        if situation.is_own(entry):
            is_stale = stretch.state is BuildState.STALE and not is_sound
            return self._occasion.is_continued and (is_stale or has_other_code(self._table, entry))
        return not self._counts(entry) or (not self._table.only_adds and (not is_sound or self._misses_late_rows))

    def _counts(self, entry: Entry) -> bool:
        """A run by hand was asked for with no regard to what had been built by then."""
        request = self._situation.request
        is_guarded = self._occasion.is_tick or (request.is_backfill and self._table.appends)
        return request.needed or (is_guarded and not request.again) or self._situation.is_since(entry)

    @cached_property
    def _misses_late_rows(self) -> bool:
        """A tick looks back as its modifiers say, which a run by hand need not have done."""
        if not (self._occasion.is_tick and has_modifiers(self._table.asset)):
            return False
        duty, seen = self._duties[0], self._table.span(self._situation.windows[0], self._situation.now)
        start = max(min(seen.start, duty.start), self._table.history_start)
        back = self._situation.ledger.by_span(self._table, Span(start, duty.stop))
        return any(not each.entry or each.entry.written < duty.stop for each in back)

    def _without_repeats(self, needs: list[_Need]) -> list[_Need]:
        """An asset that takes whole days needs only the first of a day's windows."""
        situation = self._situation
        if not situation.is_needed or situation.windows[len(situation.asked) // 2].is_whole_days:
            return needs
        places = sorted(Places().union(*(each.places for each in needs)), reverse=True)
        firsts = {*{self._table.span(situation.windows[each], situation.now): each for each in places}.values()}
        return [each._replace(places=each.places & firsts) for each in needs]

    def _forced(self, span: Span) -> Iterator[_Need]:
        """What the run's own writes upstream are going to make stale."""
        table, situation = self._table, self._situation
        catalog = situation.ledger.catalog
        for source in catalog.sources(table) if situation.decisions or situation.recoded else ():
            if source in situation.recoded:
                yield _Need(Cause.NEW_CODE.about(source.name), situation.places(table, [span]))
            elif source.shape is Shape.WINDOWS and situation.writes[source]:
                yield _Need(f"{source.name} is built first", self._reached_by(source))
        for upstream in catalog.foreign_upstream(table) if self._occasion.is_tick else ():
            if situation.ledger.lacks(upstream, span):
                yield _Need(f"{upstream.name} is yet to be built", {0})

    def _reached_by(self, source: TrackedTable) -> Places:
        situation, written = self._situation, self._situation.writes[source]

        def span_at(place: int) -> Span:
            return source.span(situation.windows[place], math.inf)

        if (
            not (has_modifiers(source.asset) or source.is_shifted or self._table.is_shifted)
            and span_at(first := min(written)) == self._duties[first]
        ):
            return written
        found = Places()
        for place in written:
            for other in places_touching(self._duties, span_at(place)):
                # An earlier window would be built before the write that it is to read.
                if other >= place:
                    found.add(other)
                elif other not in written and not self._obstacle:
                    situation.needs_another_pass = True
        return found

    def _build(self, needs: list[_Need]) -> None:
        table, situation = self._table, self._situation
        own = situation.places(table, (each for each in self._writes if situation.is_own(each)))
        had = situation.places(table, (each for each in self._writes if self._counts(each)))
        wanted = Places().union(*(each.places for each in needs))
        if table.only_adds and situation.is_needed:
            unended = {each for each in wanted - had if self._duties[each].stop > situation.now}
            situation.decide(table, Action.LEAVE, "it has not ended, and its rows can be added only once", unended)
            self._leave_what_lacks_its_upstream(wanted - had)
        if table.keeps_history:
            self._keep_the_history_in_order(wanted)
        if wanted and situation.ledger.is_ordered(table):
            needs = [*needs, _Need("an earlier window is built, which may overwrite its rows", self._undone(wanted))]
        self._refuse_to_read_a_later_window(wanted - had if self._obstacle else wanted)
        is_gone = situation.was_cleared(table)
        for reason, places, is_lack in needs:
            places = {each for each in places if each in situation.asked or each in had}
            if not (self._occasion.is_continued or situation.is_needed):
                places -= own
            if is_lack and table.only_adds:
                situation.decide(table, Action.LEAVE, f"it has a part of it already. {self._obstacle}", places & had)
            elif self._obstacle and not is_lack:
                situation.decide(table, Action.LEAVE, f"{reason}. {self._obstacle}", places & had)
            situation.decide(table, Action.REDO, reason, places & own)
            situation.decide(
                table, Action.BUILD, GONE if is_gone and not self._writes else reason, places, afresh=is_gone
            )

    def _leave_what_lacks_its_upstream(self, wanted: Places) -> None:
        """The rows could not be added later. An upstream of which the ledger knows nothing may be built elsewhere."""
        table, situation, ledger = self._table, self._situation, self._situation.ledger
        span = Span(self._duties[0].start, self._duties[-1].stop)
        for source in ledger.catalog.sources(table) if wanted else ():
            if source.shape is Shape.WINDOWS and source not in situation.tables and ledger.record(source).writes:
                lacking = wanted & situation.places(table, ledger.lacks(source, span))
                situation.decide(table, Action.LEAVE, f"{source.name} lacks it, and is not part of the run", lacking)

    def _keep_the_history_in_order(self, wanted: Places) -> None:
        """An older window would make its versions the current ones."""
        situation = self._situation
        if newer := [each for each in self._writes if self._counts(each) and not situation.is_own(each)]:
            older = {each for each in wanted if self._duties[each].stop <= newer[-1].start}
            cause = "it has a later window, and keeps a history, so only a full refresh can add this one"
            situation.decide(self._table, Action.LEAVE, cause, older)

    def _refuse_to_read_a_later_window(self, wanted: Places) -> None:
        """A run cannot put an earlier window back into another pipeline's table that holds one at a time."""
        situation, catalog = self._situation, self._situation.ledger.catalog
        for source in catalog.sources(self._table) if situation.may_put_back or situation.request.series else ():
            if catalog.is_foreign(source) and source.shape is Shape.ONE_WINDOW:
                held = situation.ledger.record(source).latest
                if held and (earlier := {each for each in wanted if self._duties[each].stop <= held.start}):
                    now = held.span.in_words(source.zone)
                    cause = f"It reads {source.writer}:{source.name}, which holds one window, and now {now}."
                    remedy = f"Backfill these dates in both pipelines together, and without {option('needed')}."
                    situation.decide(self._table, Action.REFUSE, f"{cause}\n{remedy}", sorted(earlier))

    def _undone(self, wanted: Places) -> Places:
        """The later windows that must follow those again. Where they may not, those are refused."""
        table, situation, writes = self._table, self._situation, self._writes
        if not situation.may_put_back:
            if newer := [each for each in writes if situation.is_since(each) and not situation.is_own(each)]:
                refused = {each for each in wanted if self._duties[each].stop <= newer[-1].start}
                later = newer[-1].span.in_words(table.zone)
                cause = f"This may overwrite rows of {later}, which {newer[-1].run} has built since.\n{PUT_BACK}"
                situation.decide(table, Action.REFUSE, cause, refused)
            writes = list(filter(situation.is_own, writes))
        first = min(wanted)
        return {each for each in situation.places(table, writes) if each > first}

    def _explain_the_rest(self, stretches: list[Stretch]) -> None:
        table, situation = self._table, self._situation
        rest = defaultdict[tuple[Action, str], list[Stretch]](list)
        for stretch in stretches:
            if not (entry := stretch.entry):
                continue
            if situation.is_own(entry) and not situation.is_needed:
                rest[Action.KEEP, DONE_EARLIER].append(stretch)
            elif entry.mark is not Mark.BUILT:
                cause = Cause.CHECKS_FAILED if entry.mark is Mark.UNSOUND else Cause.UNCHECKED
                rest[Action.CHECK, cause.about("")].append(stretch)
            elif not situation.is_needed:
                rest[Action.SKIP, f"{entry.run} has built it"].append(stretch)
            elif stretch.cause is Cause.LEFTOVERS:
                rest[Action.LEAVE, LEFTOVERS].append(stretch)
        for (action, reason), found in rest.items():
            situation.decide(table, action, reason, situation.places(table, found))
