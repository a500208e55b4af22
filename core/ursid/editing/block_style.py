"""Single changes to a list or a map that is laid out by indentation. Each gives the file's new text."""

import re
from typing import Any

from ursid.editing.nodes import Entry, Node
from ursid.editing.regions import Region
from ursid.editing.spelling import Spelling

_COMMENT = re.compile(r"[ \t]+#.*")


def with_first(region: Region, spelling: Spelling, key: str, value: Any) -> str:
    """In a header that has no keys yet."""
    gap = "" if region.text[: region.stop].endswith("\n") or not region.stop else "\n"
    return region.spliced(region.stop, region.stop, f"{gap}{spelling.entry(key, value, 0)}\n")


def inserted(region: Region, spelling: Spelling, node: Node, index: int, key: str | None, value: Any) -> str:
    neighbour, column = node.entries[max(index - 1, 0)], region.column(node.entries[0].start)
    new, below = spelling.entry(key, value, column, neighbour.value if key is None else None), "\n" + " " * column
    if not index:
        return region.spliced(neighbour.start, neighbour.start, new + below)
    end = region.line_end(neighbour.value.stop)
    text = region.spliced(end, end, below + new)
    *_, last = neighbour.value.walk()
    if last.is_block_text and end == region.stop and text[last.start + 1] in " \n":
        # That text ended with the file, and must not gain the line break that now follows it.
        return f"{text[: last.start + 1]}-{text[last.start + 1 :]}"
    return text


def removed(region: Region, node: Node, index: int, *, is_careful: bool) -> str:
    entry, following = node.entries[index], node.entries[index + 1 : index + 2]
    end = region.line_end(entry.value.stop)
    kept = "" if is_careful else _comment_lines(region, entry)
    if not region.begins_line(entry.start):
        # After a dash, or after the header's opener, the next entry moves up.
        if following and not kept and region.line_start(following[0].start) == end + 1:
            return region.spliced(entry.start, following[0].start)
        return region.spliced(len(region.text[: entry.start].rstrip(" ")), end, kept)
    start = region.line_start(entry.start)
    if end < region.stop:
        return region.spliced(start, end + 1, (kept + "\n")[1:])
    return region.spliced(start, end) if is_careful or not start else region.spliced(start - 1, end, kept)


def replaced(region: Region, spelling: Spelling, entry: Entry, value: Any, *, is_careful: bool) -> str:
    node, text, column = entry.value, region.text, region.column(entry.start)
    new = spelling.after(value, column, node, is_item=not entry.key)
    if node.is_block_text and isinstance(value, str) and spelling.is_block_text(value, node):
        lines = [line for line in text[node.start : node.stop].split("\n")[1:] if line.strip()] or [" " * (column + 2)]
        indent = len(lines[0]) - len(lines[0].lstrip(" "))
        width = max(map(len, lines)) - indent if len(lines) > 1 else 100
        new = " " + spelling.block_text(value, indent, width if node.style == ">" else 0)
    is_one_piece = not (node.is_block or node.is_block_text)
    if is_one_piece and "\n" not in new and node.start < node.stop:
        return region.spliced(node.outer_start if is_careful else node.start, node.stop, new[1:])
    anchor = "" if is_careful else " ".join(text[node.outer_start : node.start].split("#")[0].split())
    first_line = text[node.stop if is_one_piece else entry.inside :].partition("\n")[0]
    is_inner = node.is_block and "\n" not in text[entry.inside : node.start]
    comment = None if is_inner else _COMMENT.search(first_line)
    head, newline, rest = new.partition("\n")
    kept = "" if is_careful else _comment_lines(region, entry)
    new = (anchor and f" {anchor}") + head + (comment[0] if comment else "") + newline + rest + kept
    return region.spliced(entry.inside, region.line_end(node.stop), new)


def wrapped(region: Region, spelling: Spelling, entry: Entry, key: str | None) -> str:
    """With the value, as it is written, under that key, or with `None` as the only item of a list."""
    node, lead = entry.value, "- " if key is None else f"{spelling.inline(key)}: "
    start, indent = node.outer_start, spelling.list_indent if key is None else spelling.map_indent
    if node.is_block:
        start, indent = node.start, 0
    elif entry.key and not region.begins_line(start):
        start, lead = entry.inside, "\n" + " " * (region.column(entry.start) + indent) + lead
    written = region.text[max(start, node.outer_start) : node.stop]
    return region.spliced(start, node.stop, lead + re.sub(r"\n(?=.)", "\n" + " " * (indent or 2), written))


def _comment_lines(region: Region, entry: Entry) -> str:
    """Those among the entry's lines, each after a line break. They may be about something else, so they stay."""
    texts = [each for each in entry.value.walk() if each.kind == "scalar"]
    found = re.compile(r"\n[ \t]*#.*").finditer(region.text, entry.start, entry.value.stop)
    return "".join(each[0] for each in found if not any(text.start <= each.start() < text.stop for text in texts))
