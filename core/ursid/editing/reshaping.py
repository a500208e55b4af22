"""Bringing YAML to hold other data, by changes that each touch one key or item."""

from difflib import SequenceMatcher
from typing import Any

from ursid.editing import block_style, flow_style
from ursid.editing.differences import common_ends
from ursid.editing.nodes import Entry, Node
from ursid.editing.regions import Region, region_in
from ursid.editing.short_forms import bare_key, holds_list
from ursid.editing.spelling import Spelling
from ursid.editing.values import Unsafe, is_same, read_header, value_at
from ursid.project.documents import KeyPath, key_of

# A new key goes after those that headers usually have before it. Any other goes last.
_ORDER = "name asset uri type description owner connection tags depends materialization strategy incremental_key"
_ORDER += " time_granularity parameters primary_key columns checks custom_checks unit_tests"
_RANKS = {key: rank for rank, key in enumerate(_ORDER.split())}


class Reshaping:
    """The text is read again after each change. A careful one does without block texts, anchors and inner comments."""

    def __init__(self, file: str, text: str, *, is_careful: bool) -> None:
        self.file, self.text, self._is_careful = file, text, is_careful
        self._spelling = Spelling.of(self._region, has_block_texts=not is_careful)

    def become(self, wanted: Any, path: KeyPath = ()) -> None:
        current = value_at(read_header(self.file, self.text).document.data, path)
        if is_same(current, wanted):
            return
        if not self._region.root:
            self.text = block_style.with_first(self._region, self._spelling, *next(iter(wanted.items())))
            self.become(wanted)
            return
        node = self._node(path)
        spelling = self._spelling.in_place_of(node, wanted)
        can_change = (wanted or not path or node.style == "flow") and not self._is_bare_pair(node)
        if node.kind == "map" and isinstance(wanted, dict) and can_change:
            self._become_map(current, wanted, path)
        elif node.kind == "list" and isinstance(wanted, list) and can_change:
            self._become_list(current, wanted, path)
        elif not self._is_careful and (text := spelling.reworded(self._region, node, wanted)):
            self.text = text
        elif wanted and current is not None and _is_short_for(current, wanted, path):
            style = block_style if self._node(path[:-1]).is_block else flow_style
            key = bare_key(path) or None
            self.text = style.wrapped(self._region, self._spelling, self._entry(path), key)
            self.become(wanted, path)
        else:
            style = block_style if self._node(path[:-1]).is_block else flow_style
            entry = self._entry(path)
            self.text = style.replaced(self._region, spelling, entry, wanted, is_careful=self._is_careful)

    def _become_map(self, current: dict[Any, Any], wanted: dict[Any, Any], path: KeyPath) -> None:
        for key, value in wanted.items():
            if key in current and is_same(current[key], value):
                continue
            if (node := self._node(path)).own(key):
                self.become(value, (*path, key))
            else:
                self._insert(node, _place_for(key, node), key, value)
        for key in (each for each in current if each not in wanted):
            if not (entry := (node := self._node(path)).own(key)):
                raise Unsafe(f"`{key_of((*path, key))}` comes from another map, by `<<`")
            self._remove(node, node.entries.index(entry))

    def _become_list(self, current: list[Any], wanted: list[Any], path: KeyPath) -> None:
        # From the front, so that each item's index is already its final one.
        for start, stop, new_start, new_stop in _aligned(current, wanted):
            paired = new_start + min(stop - start, new_stop - new_start)
            for index in range(new_start, paired):
                if not is_same(current[start + index - new_start], wanted[index]):
                    self.become(wanted[index], (*path, index))
            for index in range(paired, new_stop):
                self._insert(self._node(path), index, None, wanted[index])
            for _ in range(stop - start - (new_stop - new_start)):
                self._remove(self._node(path), paired)

    def _insert(self, node: Node, index: int, key: str | None, value: Any) -> None:
        style = block_style if node.is_block else flow_style
        self.text = style.inserted(self._region, self._spelling, node, index, key, value)

    def _remove(self, node: Node, index: int) -> None:
        if node.is_block:
            self.text = block_style.removed(self._region, node, index, is_careful=self._is_careful)
        else:
            self.text = flow_style.removed(self._region, node, index)

    def _is_bare_pair(self, node: Node) -> bool:
        return node.style == "flow" and self.text[node.start] not in "[{"

    @property
    def _region(self) -> Region:
        if not (region := region_in(self.file, self.text)):
            raise Unsafe("the header would be lost")
        return region

    def _node(self, path: KeyPath) -> Node:
        if not (node := self._entry(path).value if path else self._region.root):
            raise Unsafe("the header would be lost")
        return node

    def _entry(self, path: KeyPath) -> Entry:
        if not (entry := self._node(path[:-1]).own(path[-1])):
            raise Unsafe(f"`{key_of(path)}` is written in a way that Ursid cannot follow")
        return entry


def _is_short_for(current: Any, wanted: Any, path: KeyPath) -> bool:
    if isinstance(wanted, list):
        return holds_list(path) and not isinstance(current, list)
    return isinstance(wanted, dict) and bare_key(path) in wanted and not isinstance(current, dict | list)


def _place_for(key: str, node: Node) -> int:
    ranks = [_RANKS.get(each.key.text if each.key else "") for each in node.entries]
    if key not in _RANKS or not (later := [at for at, rank in enumerate(ranks) if (rank or 0) > _RANKS[key]]):
        return len(ranks)
    earlier = [at for at, rank in enumerate(ranks) if rank is not None and rank < _RANKS[key]]
    return max(later[0], earlier[-1] + 1 if earlier else 0)


def _aligned(current: list[Any], wanted: list[Any]) -> list[tuple[int, int, int, int]]:
    """Runs of old items, each with the new ones that take their place."""
    head, tail = common_ends(current, wanted, is_same)
    old, new = ([_identity(item) for item in items[head : len(items) - tail]] for items in (current, wanted))
    runs = SequenceMatcher(None, old, new, autojunk=False).get_opcodes()
    return [(head + start, head + stop, head + first, head + last) for _, start, stop, first, last in runs]


def _identity(item: Any) -> str:
    return repr(item.get("name", item.get("asset", item)) if isinstance(item, dict) else item)
