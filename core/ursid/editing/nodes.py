"""YAML as it is written: each key and value with its place in the file."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Literal

import yaml

from ursid.project.documents import MAX_DEPTH

GAP = re.compile(r"(?:\s|#.*)*+")
_PROPERTIES = re.compile(r"(?:(?:\s|#.*)*+[&!][^\s,\[\]{}]*)*")
_COLON = re.compile(r"(?:\s|#.*)*+:")


@dataclass(eq=False)
class Node:
    """Its offsets leave out its anchor and its tag, and any comments and blank lines after it."""

    kind: Literal["scalar", "alias", "map", "list"]
    start: int
    stop: int
    # Where its anchor or its tag begins.
    outer_start: int
    # A scalar's quote, `|` or `>`. For a list or a map in brackets, `flow`.
    style: str = ""
    text: str = ""
    entries: list["Entry"] = field(default_factory=list)
    target: "Node | None" = None

    @property
    def is_block(self) -> bool:
        return self.kind in ("map", "list") and self.style != "flow"

    @property
    def is_block_text(self) -> bool:
        return self.style in ("|", ">")

    def own(self, key: str | int) -> "Entry | None":
        if isinstance(key, int):
            return self.entries[key] if self.kind == "list" and 0 <= key < len(self.entries) else None
        return next((each for each in self.entries if each.key and each.key.text == key), None)

    def entry(self, key: str | int) -> "Entry | None":
        """Its own, or one that it has by an alias or by `<<`."""
        if self.target:
            return self.target.entry(key)
        if (found := self.own(key)) or not (merge := self.own("<<")):
            return found
        others = [each.value for each in merge.value.entries] if merge.value.kind == "list" else [merge.value]
        return next(filter(None, (other.entry(key) for other in others)), None)

    def walk(self) -> Iterator["Node"]:
        yield self
        for each in self.entries:
            yield from each.value.walk()


@dataclass(eq=False)
class Entry:
    """A key with its value, or an item of a list."""

    # At the key or the dash.
    start: int
    # Just after the colon or the dash.
    inside: int
    value: Node
    key: Node | None = None


def scalar(start: int, stop: int, text: str) -> Node:
    return Node("scalar", start, stop, start, text=text)


def compose(text: str, start: int, stop: int) -> Node | None:
    """The YAML in that part of the text, if it holds any. Raises `yaml.YAMLError`."""
    return _Composer(text, start, stop).root()


def _without_blank_lines(written: str) -> str:
    """After `|+`, they are a part of the text."""
    return written.removesuffix("\n") if re.match(r".\d?\+", written) else re.sub(r"(\n *)+\Z", "", written)


class _Composer:
    def __init__(self, text: str, start: int, stop: int) -> None:
        self._text, self._shift = text, start
        self._events: Iterator[Any] = yaml.parse(text[start:stop], Loader=yaml.CSafeLoader)
        self._anchored: dict[str, Node] = {}

    def root(self) -> Node | None:
        nodes = [self._node(each, 0) for each in self._events if isinstance(each, yaml.NodeEvent)]
        return next((node for node in nodes if node.kind == "map"), None)

    def _node(self, event: Any, depth: int) -> Node:
        if depth > MAX_DEPTH:
            raise yaml.YAMLError("It is nested too deeply.")
        outer, stop = self._span(event)
        if isinstance(event, yaml.AliasEvent):
            return Node("alias", outer, stop, outer, target=self._anchored.get(str(event.anchor)))
        start = self._after(GAP, self._after(_PROPERTIES, outer)) if event.anchor or event.tag else outer
        if isinstance(event, yaml.ScalarEvent):
            start = min(start, stop)
            if event.style in ("|", ">"):
                stop = start + len(_without_blank_lines(self._text[start:stop]))
            node = Node("scalar", start, stop, outer, event.style or "", event.value)
        else:
            kind: Any = "map" if isinstance(event, yaml.MappingStartEvent) else "list"
            node = Node(kind, start, start, outer, "flow" if event.flow_style else "")
            self._fill(node, depth + 1)
        if event.anchor:
            self._anchored[event.anchor] = node
        return node

    def _fill(self, node: Node, depth: int) -> None:
        while not isinstance(event := next(self._events), yaml.CollectionEndEvent):
            first = self._node(event, depth)
            if node.kind == "map":
                colon = _COLON.match(self._text, first.stop)
                value = self._node(next(self._events), depth)
                entry = Entry(first.outer_start, colon.end() if colon else first.stop, value, first)
            elif node.is_block:
                entry = Entry(dash := self._after(GAP, node.stop), dash + 1, first)
            else:
                entry = Entry(first.outer_start, first.outer_start, first)
            if entry.value.outer_start == entry.value.stop:
                entry.value = scalar(entry.inside, entry.inside, "")
            node.entries.append(entry)
            node.stop = entry.value.stop
        # A pair in a list, as in `[asset: a]`, has no braces.
        start, stop = self._span(event)
        if node.style == "flow" and start < stop:
            node.stop = stop

    def _span(self, event: Any) -> tuple[int, int]:
        return self._shift + event.start_mark.index, self._shift + event.end_mark.index

    def _after(self, pattern: re.Pattern[str], offset: int) -> int:
        return found.end() if (found := pattern.match(self._text, offset)) else offset
