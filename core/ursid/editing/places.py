"""Where a key of a header or of a YAML file stands.

A path may spell out what the file writes short: `("depends", 0, "asset")` finds the `a` of `depends: a`.
"""

from contextlib import suppress

import yaml

from ursid.editing.nodes import Entry, Node
from ursid.editing.regions import region_in
from ursid.editing.short_forms import bare_key
from ursid.project.documents import KeyPath
from ursid.ranges import Range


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
