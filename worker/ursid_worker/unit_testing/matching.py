"""Gives each expected row an actual row of its own."""

from collections import deque
from collections.abc import Sequence


def best_matching(candidates: Sequence[Sequence[int]]) -> dict[int, int]:
    """As many pairs as there can be, given the actual rows that each expected one fits.

    To take the first fit would let a partial row use up the only row that a fuller one fits.
    """
    partner: dict[int, int] = {}
    holder: dict[int, int] = {}
    for start in range(len(candidates)):
        reached_from, free = _path_to_a_free_row(start, candidates, holder)
        while free is not None:
            holder[free] = expected = reached_from[free]
            partner[expected], free = free, partner.get(expected)
    return partner


def _path_to_a_free_row(
    start: int, candidates: Sequence[Sequence[int]], holder: dict[int, int]
) -> tuple[dict[int, int], int | None]:
    reached_from, waiting = dict[int, int](), deque([start])
    while waiting:
        for actual in candidates[expected := waiting.popleft()]:
            if actual not in reached_from:
                reached_from[actual] = expected
                if actual not in holder:
                    return reached_from, actual
                waiting.append(holder[actual])
    return reached_from, None


def is_in_order(candidates: Sequence[Sequence[int]]) -> bool:
    """Whether each expected row fits an actual one that follows the one before it."""
    last: int | None = -1
    for fitting in candidates:
        last = next((at for at in fitting if last is not None and at > last), None)
    return last is not None
