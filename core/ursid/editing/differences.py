"""The edits that lead from one text to another."""

import re
from collections.abc import Callable, Iterator, Sequence
from difflib import SequenceMatcher
from itertools import accumulate
from operator import eq
from typing import Any

from ursid.ranges import Edit, Range


def lines_of(text: str) -> list[str]:
    """With their ends. Unlike to `splitlines`, a form feed ends none."""
    return re.findall(r"[^\n]*\n|[^\n]+", text)


def changed_runs(old: list[str], new: list[str]) -> Iterator[tuple[int, int, int, int]]:
    """Where each run of lines that differs begins and ends, among the old ones and among the new."""
    head, tail = common_ends(old, new)
    matcher = SequenceMatcher(None, old[head : len(old) - tail], new[head : len(new) - tail])
    for kind, start, stop, first, last in matcher.get_opcodes():
        if kind != "equal":
            yield head + start, head + stop, head + first, head + last


def edits_between(file: str, old: str, new: str) -> list[Edit]:
    """They are small, so that an editor keeps its cursor and its marks."""
    old_lines, new_lines, edits = lines_of(old), lines_of(new), []
    offsets = [0, *accumulate(map(len, old_lines))]
    for start, stop, first, last in changed_runs(old_lines, new_lines):
        before, after = "".join(old_lines[start:stop]), "".join(new_lines[first:last])
        head, tail = common_ends(before, after)
        where = Range.between(old, offsets[start] + head, offsets[stop] - tail)
        edits.append(Edit(file, where, after[head : len(after) - tail]))
    return edits


def common_ends(one: Sequence[Any], other: Sequence[Any], is_same: Callable[[Any, Any], bool] = eq) -> tuple[int, int]:
    """How many items the two share at their beginnings, and of the rest, at their ends."""
    shortest, head, tail = min(len(one), len(other)), 0, 0
    while head < shortest and is_same(one[head], other[head]):
        head += 1
    while head + tail < shortest and is_same(one[-1 - tail], other[-1 - tail]):
        tail += 1
    return head, tail
