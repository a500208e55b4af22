"""The part of a file that holds its keys: a header between markers, lines of comments, or a whole YAML file."""

import re
from functools import cached_property, lru_cache
from pathlib import PurePosixPath

from ursid.editing.nodes import Entry, Node, compose, scalar
from ursid.frozen import frozen
from ursid.project.documents import KeyPath
from ursid.project.headers import CLOSER, CODE_SUFFIXES, LIST_KEYS, header_form


@frozen
class CommentLine:
    """A line like `-- @bruin.materialization.type: table`."""

    whole: tuple[int, int]
    keys: tuple[Node, ...]
    value: Node

    @property
    def path(self) -> tuple[str, ...]:
        names = tuple(key.text for key in self.keys)
        return tuple(map(str.lower, names)) if names[0] == "materialization" else names

    @property
    def items(self) -> list[Node]:
        return list(_parts(self.value, ",")) if self.path[-1] in LIST_KEYS else []


@frozen
class Region:
    text: str
    start: int
    stop: int
    # Such as `/* @bruin`. A YAML file has none.
    opener: str = ""
    comments: tuple[CommentLine, ...] = ()

    @cached_property
    def root(self) -> Node | None:
        """Raises `yaml.YAMLError`."""
        return _tree_of(self.comments) if self.comments else compose(self.text, self.start, self.stop)

    def line_start(self, offset: int) -> int:
        return max(self.text.rfind("\n", 0, offset) + 1, self.start)

    def line_end(self, offset: int) -> int:
        return self.stop if (end := self.text.find("\n", offset, self.stop)) < 0 else end

    def column(self, offset: int) -> int:
        """From 0, as YAML sees it."""
        return offset - self.line_start(offset)

    def begins_line(self, offset: int) -> bool:
        return not self.text[self.text.rfind("\n", 0, offset) + 1 : offset].strip()

    def spliced(self, start: int, stop: int, new: str = "") -> str:
        return self.text[:start] + new + self.text[stop:]

    def path_of(self, line: CommentLine) -> KeyPath:
        """In this form, a column is a key of `columns`."""
        columns = self.root and self.root.own("columns")
        if not columns or line.path[0] != "columns" or len(line.path) < 2:
            return line.path
        names = [each.value.entries[0].value.text for each in columns.value.entries]
        return ("columns", names.index(line.path[1]), *line.path[2:])


def suffix_of(file: str) -> str:
    return PurePosixPath(file).suffix.lower()


@lru_cache(maxsize=32)
def region_in(file: str, text: str) -> Region | None:
    """A header that is not closed yet runs to the end."""
    if suffix_of(file) not in CODE_SUFFIXES:
        return Region(text, 0, len(text))
    syntax, opener = header_form(text, suffix_of(file))
    if opener:
        closer = CLOSER.search(text, opener.end())
        inner = text[opener.end() : closer.start() if closer else None]
        start = opener.end() + len(inner) - len(inner.lstrip(" \t"))
        return Region(
            text, start, start + len(inner.strip(" \t") if closer else inner.lstrip(" \t")), opener[0].strip()
        )
    lines = tuple(map(_comment_line, syntax.comment_line.finditer(text)))
    return Region(text, lines[0].whole[0], lines[-1].whole[1], comments=lines) if lines else None


def without_header(file: str, text: str) -> str:
    """Of the same length. A header is a comment, but one that may hold what looks like a comment's end."""
    if not (header := region_in(file, text)):
        return text
    spans = [line.whole for line in header.comments]
    if not spans:
        closer = CLOSER.search(text, header.stop)
        spans = [(text.rfind(header.opener, 0, header.start), closer.end() if closer else len(text))]
    for start, stop in spans:
        text = text[:start] + " " * (stop - start) + text[stop:]
    return text


def _comment_line(found: re.Match[str]) -> CommentLine:
    name = _trimmed(found.start(1), found[1])
    return CommentLine(found.span(), _parts(name, ".") or (name,), _trimmed(found.start(2), found[2]))


def _trimmed(start: int, text: str) -> Node:
    start += len(text) - len(text.lstrip())
    return scalar(start, start + len(text.strip()), text.strip())


def _parts(node: Node, separator: str) -> tuple[Node, ...]:
    parts = re.finditer(f"[^{separator}]+", node.text)
    return tuple(_trimmed(node.start + part.start(), part[0]) for part in parts if part[0].strip())


def _tree_of(lines: tuple[CommentLine, ...]) -> Node:
    root = Node("map", lines[0].whole[0], lines[-1].whole[1], lines[0].whole[0])
    for line in lines:
        node = root
        for name, key in zip(line.path, line.keys, strict=True):
            if not (entry := node.own(name)):
                inner = Node("map", line.value.start, line.value.stop, line.value.start)
                node.entries.append(entry := Entry(key.start, key.stop, inner, scalar(key.start, key.stop, name)))
            node = entry.value
        if line.path[-1] in LIST_KEYS:
            node.kind = "list"
            node.entries += [Entry(item.start, item.start, item) for item in line.items]
        else:
            node.kind, node.start, node.stop, node.text = "scalar", line.value.start, line.value.stop, line.value.text
    if columns := root.own("columns"):
        columns.value.kind = "list"
        for column in columns.value.entries:
            key, column.key, column.value.kind = column.key or column.value, None, "map"
            column.value.entries.insert(0, Entry(key.start, key.start, key, scalar(key.start, key.stop, "name")))
    return root
