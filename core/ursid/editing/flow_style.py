"""Single changes to a list or a map in brackets. Each gives the file's new text."""

import re
from typing import Any

from ursid.editing.nodes import GAP, Entry, Node
from ursid.editing.regions import Region
from ursid.editing.spelling import Spelling

_REST_OF_LINE = re.compile(r"[ \t]*,?[ \t]*(#.*)?")


def inserted(region: Region, spelling: Spelling, node: Node, index: int, key: str | None, value: Any) -> str:
    neighbour = node.entries[max(index - 1, 0)] if node.entries else None
    like = neighbour.value if neighbour else None
    new = spelling.inline(value, like, in_brackets=True) if key is None else spelling.pair(key, value)
    if not neighbour:
        return region.spliced(node.start + 1, node.start + 1, new)
    below, stop = "\n" + " " * region.column(neighbour.start), neighbour.value.stop
    if not index:
        gap = below if _has_own_lines(region, neighbour) else " "
        return region.spliced(neighbour.start, neighbour.start, f"{new},{gap}")
    comma, end = _comma_after(region, neighbour), region.line_end(stop)
    if not _has_own_lines(region, neighbour) or (comma or 0) > end:
        return region.spliced(stop, stop, f"{' ' * (neighbour.value.start == stop)}, {new}")
    if comma:
        return region.spliced(end, end, f"{below}{new},")
    return region.spliced(stop, end, f",{region.text[stop:end]}{below}{new}")


def removed(region: Region, node: Node, index: int) -> str:
    entry, text = node.entries[index], region.text
    start, stop, comma = entry.start, entry.value.stop, _comma_after(region, entry)
    if _has_own_lines(region, entry) and (comma or 0) <= region.line_end(stop):
        text = region.spliced(region.line_start(start), region.line_end(stop) + 1)
    elif comma:
        between, rest = text[stop:comma], text[comma + 1 :]
        if rest.lstrip(" ").startswith("\n"):
            start = len(text[:start].rstrip(" "))
        text = text[:start] + between.lstrip(" ") + (rest if rest.lstrip(" ").startswith("#") else rest.lstrip(" "))
    elif index and "#" not in text[node.entries[index - 1].value.stop : start]:
        return region.spliced(node.entries[index - 1].value.stop, stop)
    else:
        text = region.spliced(start, stop)
    if not comma and index and (before := _comma_after(region, node.entries[index - 1])):
        return text[:before] + text[before + 1 :]
    return text


def replaced(region: Region, spelling: Spelling, entry: Entry, value: Any, *, is_careful: bool) -> str:
    node = entry.value
    lead = "" if node.start < node.stop else " " if region.text[entry.inside - 1] == ":" else ": "
    new = lead + spelling.inline(value, node, in_brackets=True)
    return region.spliced(node.outer_start if is_careful else node.start, node.stop, new)


def wrapped(region: Region, spelling: Spelling, entry: Entry, key: str | None) -> str:
    """With the value, as it is written, under that key, or with `None` as the only item of a list."""
    start, stop = entry.value.outer_start, entry.value.stop
    written = region.text[start:stop]
    return region.spliced(start, stop, f"[{written}]" if key is None else f"{{{spelling.inline(key)}: {written}}}")


def _comma_after(region: Region, entry: Entry) -> int | None:
    gap = GAP.match(region.text, entry.value.stop)
    return gap.end() if gap and region.text.startswith(",", gap.end()) else None


def _has_own_lines(region: Region, entry: Entry) -> bool:
    rest = region.text[entry.value.stop : region.line_end(entry.value.stop)]
    return region.begins_line(entry.start) and bool(_REST_OF_LINE.fullmatch(rest))
