"""From a table's entries to the few that still hold. Folding those again, with newer ones, gives the same."""

import math
from collections import defaultdict
from collections.abc import Iterable
from itertools import chain

from ursid.ledger.entries import VERDICTS, WRITES, Entry, Mark
from ursid.ledger.spans import Spanning, places_touching

# The exact times of writes are what tells that a reader is stale, so they are kept for this long.
_SETTLING_SECONDS = 30 * 86_400


def fold(entries: Iterable[Entry], now: float) -> list[Entry]:
    """The last clearing, if there was one, and then each writer's writes and failures, by their spans."""
    writes, failures = defaultdict[str, list[Entry]](list), defaultdict[str, list[Entry]](list)
    clearing: list[Entry] = []
    latest: dict[str, Entry] = {}
    verdicts = []
    for entry in _on_one_clock(
        sorted(dict.fromkeys(entries), key=lambda each: (each.written, each.mark is not Mark.CLEARED, each.start))
    ):
        if entry.mark in VERDICTS:
            verdicts.append(entry)
            continue
        if entry.mark is Mark.FAILED:
            lay_over(failures[entry.writer], entry)
            continue
        if entry.mark is Mark.NO_LEFTOVERS:
            for own in writes.values():
                own[:] = [each._replace(may_have_leftovers=False) for each in own]
            continue
        latest[entry.writer] = entry = _with_code_history(entry, latest.get(entry.writer))
        if entry.replaces or entry.mark is Mark.CLEARED:
            clearing = [(entry := entry._replace(replaces=False))._replace(mark=Mark.CLEARED)]
            writes.clear()
            failures.clear()
        if entry.mark in WRITES:
            own = writes[entry.writer]
            entry = _with_leftovers(entry, own) if entry.spares_rows else entry
            lay_over(own, entry._replace(is_late=True) if own and entry.stop <= own[-1].stop else entry)
            if entry.writer in failures:
                _cut_out(failures[entry.writer], entry)
    for verdict in verdicts:
        for writer in {verdict.writer, ""} & writes.keys():
            _judge(writes[writer], verdict)
    settled_before = now - _SETTLING_SECONDS
    return [*clearing, *chain(*(_merged(each, settled_before) for each in (*writes.values(), *failures.values())))]


def _on_one_clock(entries: list[Entry]) -> list[Entry]:
    """That of the last write, since spans on two clocks can overlap though their rows do not."""
    if len({each.clock for each in entries} - {""}) < 2:
        return entries
    clocks = {each.writer: each.clock for each in entries if each.clock and each.mark in WRITES}
    return [each.on_the_clock_of(clocks.get(each.writer, "")) for each in entries]


def _with_code_history(entry: Entry, before: Entry | None) -> Entry:
    if not before or entry.new_code_at:
        return entry
    is_new = entry.fingerprint and before.fingerprint and entry.fingerprint != before.fingerprint
    return entry._replace(new_code_at=at) if (at := entry.written if is_new else before.new_code_at) else entry


def _with_leftovers(entry: Entry, pieces: list[Entry]) -> Entry:
    under = (pieces[at] for at in places_touching(pieces, entry))
    is_mixed = any(each.may_have_leftovers or each.fingerprint != entry.fingerprint for each in under)
    return entry._replace(may_have_leftovers=True) if is_mixed else entry


def lay_over(pieces: list[Entry], entry: Entry) -> None:
    """The pieces are in order, and stay so."""
    pieces.insert(_cut_out(pieces, entry), entry)


def _cut_out(pieces: list[Entry], span: Spanning) -> int:
    """Returns the place of the gap."""
    if not pieces or pieces[-1].stop <= span.start:
        return len(pieces)
    _split_at(pieces, span)
    inside = places_touching(pieces, span)
    del pieces[inside.start : inside.stop]
    return inside.start


def _split_at(pieces: list[Entry], span: Spanning) -> None:
    """Nobody knows how many rows each part has. The first keeps them, so that the sum holds if they merge again."""
    for at in reversed(places_touching(pieces, span)):
        for edge in (span.stop, span.start):
            if (piece := pieces[at]).start < edge < piece.stop:
                pieces[at : at + 1] = piece._replace(stop=edge), piece._replace(start=edge, rows=piece.rows and 0)


def _judge(pieces: list[Entry], verdict: Entry) -> None:
    _split_at(pieces, verdict)
    mark = Mark.BUILT if verdict.mark is Mark.CHECKS_PASSED else Mark.UNSOUND
    for at in places_touching(pieces, verdict):
        if max((piece := pieces[at]).began, piece.judged) <= verdict.written:
            pieces[at] = piece._replace(mark=mark, judged=verdict.written)


def _merged(pieces: list[Entry], settled_before: float) -> list[Entry]:
    found = pieces[:1]
    for piece in pieces[1:]:
        last = found[-1]
        is_alike = last.stop == piece.start and last.is_complete and _traits(last) == _traits(piece)
        is_old = max(last.written, piece.written) < settled_before and not (last.is_late or piece.is_late)
        if not (is_alike and (is_old or last.shares_a_run_with(piece))):
            found.append(piece)
            continue
        found[-1] = last._replace(
            stop=piece.stop,
            began=min(last.began, piece.began),
            written=max(last.written, piece.written),
            judged=max(last.judged, piece.judged),
            rows=None if last.rows is None or piece.rows is None else last.rows + piece.rows,
            unended_from=max(piece.start, piece.unended_from or -math.inf) if not piece.is_complete else None,
            is_ordered=last.is_ordered or piece.is_ordered,
            spares_values=last.spares_values or piece.spares_values,
            is_late=last.is_late or piece.is_late,
            is_settled=last.is_settled or piece.is_settled or not last.shares_a_run_with(piece),
        )
    return found


def _traits(entry: Entry) -> tuple[object, ...]:
    code = entry.fingerprint, entry.new_code_at, entry.may_have_leftovers
    return entry.mark, code, entry.misled_by, entry.is_local, entry.clock


def last_write(entries: Iterable[Entry]) -> Entry | None:
    return max((each for each in entries if each.mark in WRITES), key=lambda each: each.written, default=None)


def cleared_after(write: Entry) -> Entry:
    """For a table that turns out to be gone. It spares whatever has been written since that was found."""
    return write._replace(mark=Mark.CLEARED, written=write.written + 1e-3, replaces=False)
