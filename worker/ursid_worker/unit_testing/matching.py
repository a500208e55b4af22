"""Gives each expected row an actual row of its own.

Each expected row comes as the ascending list of the actual rows that it fits. Equal rows share one list.
"""

from bisect import bisect_right
from collections import deque
from collections.abc import Sequence


def best_matching(candidates: Sequence[Sequence[int]]) -> dict[int, int]:
    """As many pairs as there can be.

    To take the first fit alone would let a partial row use up the only row that a fuller one fits.
    """
    holder: dict[int, int] = {}
    untried = {id(fitting): iter(fitting) for fitting in candidates}
    for expected, fitting in enumerate(candidates):
        if (free := next((each for each in untried[id(fitting)] if each not in holder), None)) is not None:
            holder[free] = expected
    partner = {expected: actual for actual, expected in holder.items()}
    # A list that led to no free row never will.
    dead_ends: set[int] = set()
    for start in [each for each in range(len(candidates)) if each not in partner]:
        reached_from, free = _path_to_a_free_row(start, candidates, holder, dead_ends)
        while free is not None:
            holder[free] = expected = reached_from[free]
            partner[expected], free = free, partner.get(expected)
    return partner


def _path_to_a_free_row(
    start: int, candidates: Sequence[Sequence[int]], holder: dict[int, int], dead_ends: set[int]
) -> tuple[dict[int, int], int | None]:
    reached_from, waiting, walked = dict[int, int](), deque([start]), set[int]()
    while waiting:
        fitting = candidates[expected := waiting.popleft()]
        if id(fitting) in walked or id(fitting) in dead_ends:
            continue
        walked.add(id(fitting))
        for actual in fitting:
            if actual not in reached_from:
                reached_from[actual] = expected
                if actual not in holder:
                    return reached_from, actual
                waiting.append(holder[actual])
    dead_ends |= walked
    return reached_from, None


def is_in_order(candidates: Sequence[Sequence[int]]) -> bool:
    """Whether each expected row fits an actual one that follows the one before it."""
    last = -1
    for fitting in candidates:
        if (at := bisect_right(fitting, last)) == len(fitting):
            return False
        last = fitting[at]
    return True
