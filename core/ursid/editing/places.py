"""Where a key of a header or of a YAML file stands, and which key a position is at.

A path may spell out what the file writes short: `("depends", 0, "asset")` finds the `a` of `depends: a`.
"""

import re
from collections.abc import Iterator
from contextlib import suppress

import yaml

from ursid.editing.nodes import Entry, Node, compose
from ursid.editing.regions import Region, region_in
from ursid.editing.short_forms import bare_key, holds_list
from ursid.frozen import frozen
from ursid.project.documents import KeyPath
from ursid.ranges import Range, offset_of

# A character that stands for the cursor, so that the parser says what it is a part of.
_CURSOR = "\ue000"


@frozen
class Place:
    """In a key, the path ends with that key, as far as it is typed."""

    path: KeyPath
    is_key: bool
    # The key or the value, without its quotes.
    text: str
    range: Range


def key_range(file: str, text: str, path: KeyPath) -> Range | None:
    """Of the key, or of the item in a list. None if the file does not have it, or cannot be read."""
    entry, is_exact = _nearest(file, text, path)
    return _range(text, entry.key or entry.value) if entry and is_exact else None


def value_range(file: str, text: str, path: KeyPath) -> Range | None:
    """Of the value, with any quotes. None if the file does not have it, or cannot be read."""
    entry, is_exact = _nearest(file, text, path)
    return _range(text, entry.value) if entry and is_exact else None


def nearest_range(file: str, text: str, path: KeyPath) -> Range | None:
    """What to underline: the value if it is short, and else its key, or the nearest key around it."""
    entry, is_exact = _nearest(file, text, path)
    if not entry:
        return None
    written = text[entry.value.start : entry.value.stop]
    if is_exact and written and "\n" not in written and not entry.value.is_block:
        return _range(text, entry.value)
    node = entry.key or entry.value
    return Range.between(text, node.start, node.start + len(text[node.start : node.stop].partition("\n")[0]))


def header_range(file: str, text: str) -> Range | None:
    """What lies between the markers, or all of a YAML file."""
    return Range.between(text, region.start, region.stop) if (region := region_in(file, text)) else None


def spelled_out(path: KeyPath) -> KeyPath:
    """The path that a bare value stands for: `("depends",)` gives `("depends", 0, "asset")`."""
    full: KeyPath = ()
    for key in path:
        full = (*full, 0, key) if holds_list(full) and isinstance(key, str) else (*full, key)
    full = (*full, 0) if holds_list(full) else full
    return (*full, key) if (key := bare_key(full)) else full


def entry_at(root: Node, path: KeyPath) -> tuple[Entry | None, bool]:
    """The entry at the path, or else the nearest around it, and whether it is the one asked for."""
    node, entry = root, None
    for depth, key in enumerate(path):
        kind = (node.target or node).kind
        if found := node.entry(key):
            node, entry = found.value, found
        elif entry and ((key == 0 and kind != "list") or (kind == "scalar" and key == bare_key(path[:depth]))):
            entry = Entry(node.start, node.start, node)
        else:
            return entry, False
    return entry, True


def _nearest(file: str, text: str, path: KeyPath) -> tuple[Entry | None, bool]:
    with suppress(yaml.YAMLError):
        if (region := region_in(file, text)) and region.root:
            return entry_at(region.root, path)
    return None, False


def _range(text: str, node: Node) -> Range:
    return Range.between(text, node.start, node.stop)


def place_at(file: str, text: str, line: int, column: int) -> Place | None:
    """None outside the header, and in a comment. The header may be half typed at the position, or broken after it."""
    offset = offset_of(text, line, column)
    if not (region := region_in(file, text)) or not region.start <= offset <= region.stop:
        return None
    if region.comments:
        return _place_in_comments(region, offset)
    for mended in _mended(region, offset):
        with suppress(yaml.YAMLError):
            if (root := compose(mended, region.start, len(mended))) and (found := _with_cursor(root, ())):
                return _place(text, mended, offset, *found)
    return None


def _mended(region: Region, offset: int) -> Iterator[str]:
    """The text with the cursor in it, and then with less of what follows, and with what is still open closed."""
    before, after = region.text[:offset] + _CURSOR, region.text[offset : region.stop]
    yield before + after
    for rest in (after.partition("\n")[0], re.split(r"[^\w.]", after)[0]):
        for quote in ("", '"', "'"):
            yield before + rest + quote + _closers(before[region.start :] + rest + quote)
        yield before + rest + ":"


def _closers(text: str) -> str:
    # Brackets in quotes and comments do not count.
    bare, awaited = re.sub(r"""(?<![^\s,\[{])("[^"]*"|'[^']*'|#.*)""", "", text), list[str]()
    for bracket in re.findall(r"[\[\]{}]", bare):
        awaited = [*awaited, "]" if bracket == "[" else "}"] if bracket in "[{" else awaited[:-1]
    return "".join(reversed(awaited))


def _with_cursor(node: Node, path: KeyPath) -> tuple[KeyPath, Entry, Node] | None:
    for index, entry in enumerate(node.entries):
        inner = (*path, entry.key.text.replace(_CURSOR, "") if entry.key else index)
        for part in filter(None, (entry.key, entry.value)):
            if _CURSOR in part.text:
                return inner, entry, part
        if found := _with_cursor(entry.value, inner):
            return found
    return None


def _place(text: str, mended: str, offset: int, path: KeyPath, entry: Entry, node: Node) -> Place:
    typed = node.text.replace(_CURSOR, "")
    quotes = node.style in ("'", '"')
    where = Range.between(text, node.start + quotes, max(offset, node.stop - 1 - quotes))
    # A lone word on the line below a key parses as its value, and is far more often a key without its colon yet.
    is_below = "\n" in mended[entry.inside : node.start] and bool(re.fullmatch(r"\w*", typed))
    if node is not entry.key and entry.key and is_below and not node.style:
        return Place((*path, typed), True, typed, where)
    return Place(path, node is entry.key, typed, where)


def _place_in_comments(region: Region, offset: int) -> Place | None:
    for line in (each for each in region.comments if each.whole[0] <= offset <= each.whole[1]):
        path = region.path_of(line)
        for size, key in enumerate(line.keys, 1):
            if key.start <= offset <= key.stop:
                is_column = isinstance(path[size - 1], int)
                return Place((*path[:size], *["name"] * is_column), not is_column, key.text, _range(region.text, key))
        if offset > line.keys[-1].stop:
            whole = entry_at(region.root, path)[0] if region.root else None
            for index, item in enumerate(each.value for each in (whole.value.entries if whole else ())):
                if item.start <= offset <= item.stop:
                    return Place((*path, index), False, item.text, _range(region.text, item))
            if whole and whole.value.kind == "list":
                return Place((*path, len(whole.value.entries)), False, "", Range.between(region.text, offset, offset))
            return Place(path, False, line.value.text, _range(region.text, line.value))
    return None
