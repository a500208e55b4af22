"""A result against what a test expects of it."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import islice
from typing import Any

from ursid.errors import did_you_mean, listing
from ursid.names import unquoted
from ursid.project.unit_tests import Assertion
from ursid_worker.datatypes import DataType
from ursid_worker.relations import Batch
from ursid_worker.staging.value_texts import as_text
from ursid_worker.unit_testing.matching import best_matching, is_in_order
from ursid_worker.unit_testing.outcomes import Difference, ShownRow
from ursid_worker.unit_testing.values import is_same, readings, text_of

_MOST_SHOWN, _FEW_COLUMNS = 40, 6


class Comparison:
    """Rows and columns go by their places."""

    def __init__(self, assertion: Assertion, batches: Iterable[Batch]) -> None:
        self._assertion, self._wanted = assertion, assertion.expected.rows or []
        self._names: list[str] = []
        self._kinds: list[DataType] = []
        self._rows: list[tuple[str | None, ...]] = []
        self._indexes: dict[int, defaultdict[object, set[int]]] = {}
        self._looked_up: dict[tuple[int, frozenset[object]], set[int]] = {}
        for batch in batches:
            self._names, self._kinds = batch.names, batch.kinds
            texts = (as_text(column, kind).to_pylist() for column, kind in zip(batch.columns, batch.kinds, strict=True))
            self._rows += zip(*texts, strict=True)
        self._places = {name: self._places_of(name) for row in self._wanted for name in row}

    def _places_of(self, name: str) -> list[int]:
        exact = [at for at, each in enumerate(self._names) if each == name]
        return exact or [at for at, each in enumerate(self._names) if each.lower() == unquoted(name).lower()]

    def difference(self) -> Difference | None:
        expected, total = self._assertion.expected, len(self._rows)
        causes = list(self._column_faults())
        shown: Iterable[ShownRow] = map(self._got, range(total))
        count = total
        if not causes and expected.rows is not None:
            causes, pairs = self._row_faults()
            if causes:
                shown, count = self._side_by_side(pairs), sum(each is not None for pair in pairs for each in pair)
        if expected.count not in (None, total):
            causes.insert(0, f"Expected {_rows(expected.count or 0)}, and got {total:,}.")
        if not causes:
            return None
        rows = list(islice(shown, _MOST_SHOWN))
        place = self._assertion.place
        return Difference(self._assertion.cte, place.line, causes, self._shown_columns, rows, count - len(rows))

    def _column_faults(self) -> Iterator[str]:
        for name, places in self._places.items():
            if len(places) > 1:
                yield f"The result has {len(places)} columns called `{name}`. Give each a name of its own."
            elif not places:
                hint = did_you_mean(name.lower(), map(str.lower, self._names), f"It has {listing(self._names)}.")
                yield f"The result has no column `{name}`. {hint}"

    def _row_faults(self) -> tuple[list[str], list[tuple[int | None, int | None]]]:
        """What is wrong, and the pairs of an expected and an actual row that show it."""
        expected = self._assertion.expected
        # Equal rows share one list, which the matching then walks only once.
        texts = list(map(text_of, self._wanted))
        fitting = {text: self._fitting(row) for text, row in dict(zip(texts, self._wanted, strict=True)).items()}
        candidates = [fitting[text] for text in texts]
        partners = best_matching(candidates)
        missing = [at for at in range(len(self._wanted)) if at not in partners]
        spare = sorted(set(range(len(self._rows))) - set(partners.values()))
        causes = [f"{_rows(len(missing), 'expected ')} {_are(missing)} missing."] if missing else []
        causes += [f"{_rows(len(spare))} {_are(spare)} not expected."] if spare and expected.is_exact else []
        if causes:
            return causes, self._nearest(missing, spare)
        if expected.order == "strict" and not is_in_order(candidates):
            return ["The rows are in another order."], list(enumerate(sorted(partners.values())))
        return [], []

    def _fitting(self, wanted: dict[str, Any]) -> list[int]:
        """A value that can be looked up spares the comparison with every row."""
        looked_up = (self._rows_like(value, self._places[name][0]) for name, value in wanted.items())
        likely = sorted((each for each in looked_up if each is not None), key=len)
        rows = sorted(set.intersection(*likely)) if likely else range(len(self._rows))
        return [row for row in rows if next(self._differing(wanted, row), None) is None]

    def _rows_like(self, value: Any, column: int) -> set[int] | None:
        if (sought := readings(value, kind := self._kinds[column])) is None:
            return None
        if column not in self._indexes:
            self._indexes[column] = index = defaultdict[object, set[int]](set)
            for at, row in enumerate(self._rows):
                for each in readings(row[column], kind) or ():
                    index[each].add(at)
        if (column, sought) not in self._looked_up:
            self._looked_up[column, sought] = set[int]().union(*(self._indexes[column][each] for each in sought))
        return self._looked_up[column, sought]

    def _differing(self, wanted: dict[str, Any], got: int) -> Iterator[str]:
        places = ((self._places[name][0], value) for name, value in wanted.items())
        return (self._labels[at] for at, value in places if not is_same(value, self._rows[got][at], self._kinds[at]))

    def _nearest(self, missing: list[int], spare: list[int]) -> list[tuple[int | None, int | None]]:
        """Each missing row with the spare one that is most like it, the best pairs being made first."""
        distances = (
            (len([*self._differing(self._wanted[one], other)]), one, other)
            for one in missing[:_MOST_SHOWN]
            for other in spare
        )
        pairs: dict[int, int] = {}
        for distance, one, other in sorted(distances):
            is_alike = distance < len(self._wanted[one]) or len(missing) == len(spare) == 1
            if is_alike and one not in pairs and other not in pairs.values():
                pairs[one] = other
        # Where other rows are allowed, they still show what a missing one has become.
        are_of_interest = self._assertion.expected.is_exact or len(pairs) < len(missing)
        others = sorted(set(spare) - set(pairs.values())) if are_of_interest else []
        alone = ((one, None) for one in missing if one not in pairs)
        return [*sorted(pairs.items()), *alone, *((None, other) for other in others)]

    def _side_by_side(self, pairs: list[tuple[int | None, int | None]]) -> Iterator[ShownRow]:
        for wanted, got in pairs:
            differing = [] if wanted is None or got is None else [*self._differing(self._wanted[wanted], got)]
            if wanted is not None:
                row, line = self._wanted[wanted], self._assertion.place.at("rows", wanted).line
                values = {
                    self._labels[self._places[name][0]]: None if value is None else text_of(value)
                    for name, value in row.items()
                }
                yield ShownRow("expected", line, values, differing)
            if got is not None:
                yield self._got(got, differing)

    def _got(self, at: int, differing: Iterable[str] = ()) -> ShownRow:
        values = dict(zip(self._labels, self._rows[at], strict=True))
        return ShownRow("got", None, {name: values[name] for name in self._shown_columns}, list(differing))

    @cached_property
    def _labels(self) -> list[str]:
        names = self._names
        return [name if names.index(name) == at else f"{name} ({at + 1})" for at, name in enumerate(names)]

    @cached_property
    def _shown_columns(self) -> list[str]:
        """Of a wide result, those that the test is about."""
        asserted = {at for places in self._places.values() for at in places}
        is_narrow = len(self._names) <= _FEW_COLUMNS or not asserted or not all(self._places.values())
        return [name for at, name in enumerate(self._labels) if is_narrow or at in asserted]


def _rows(count: int, adjective: str = "") -> str:
    return f"{count:,} {adjective}row{'' if count == 1 else 's'}"


def _are(rows: list[int]) -> str:
    return "is" if len(rows) == 1 else "are"
