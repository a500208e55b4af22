"""Bringing a header of lines like `-- @bruin.materialization.type: table` to hold other data."""

import json
from collections.abc import Iterator
from typing import Any

from ursid.editing.regions import CommentLine, Region, region_in
from ursid.editing.short_forms import bare_key
from ursid.editing.values import Unsafe
from ursid.project.definition import as_list
from ursid.project.documents import key_of
from ursid.project.headers import LIST_KEYS

Keys = tuple[str, ...]


def flattened(data: dict[str, Any]) -> dict[Keys, list[str]]:
    """What its lines would say. In this form every value is text."""
    return dict(_flattened(data, ()))


def _flattened(value: Any, path: Keys) -> Iterator[tuple[Keys, list[str]]]:
    if path and path[-1] in LIST_KEYS:
        if items := [_item(each, path) for each in as_list(value)]:
            yield path, items
    elif path == ("columns",):
        for column in as_list(value):
            keys = dict(column) if isinstance(column, dict) else {"name": column}
            inner = (*path, _text(keys.pop("name", ""), path))
            yield from list(_flattened(keys, inner)) or [(inner, [""])]
    elif isinstance(value, dict):
        for key, each in value.items():
            yield from _flattened(each, (*path, key))
    else:
        yield path, [_text(value, path)]


def _item(item: Any, path: Keys) -> str:
    if isinstance(item, dict) and path == ("secrets",):
        return ":".join(filter(None, (item.get("key"), item.get("inject_as"))))
    key = bare_key((path[0], 0, *path[2:], 0) if path[0] == "columns" else (*path, 0))
    return _text(item[key] if isinstance(item, dict) and item.keys() == {key} else item, path)


def _text(value: Any, path: Keys) -> str:
    text = value if isinstance(value, str) else "" if value is None else json.dumps(value)
    if isinstance(value, dict | list) or len(f"{text}.".splitlines()) > 1:
        raise Unsafe(f"a header of `@bruin.` comments cannot hold such a value for `{key_of(path)}`")
    return text


def reshaped(file: str, text: str, current: dict[Keys, list[str]], wanted: dict[Keys, list[str]]) -> str:
    previous: Keys = ()
    for path, items in wanted.items():
        if items != current.get(path):
            text = _with_items(file, text, path, items, previous)
        previous = path
    for path in current.keys() - wanted.keys():
        for line in reversed(_lines(file, text, path)[1]):
            text = _without(text, line)
    return text


def _lines(file: str, text: str, path: Keys) -> tuple[Region, list[CommentLine]]:
    if not (region := region_in(file, text)):
        raise Unsafe("the header would be lost")
    return region, [line for line in region.comments if line.path == path]


def _with_items(file: str, text: str, path: Keys, items: list[str], previous: Keys) -> str:
    region, lines = _lines(file, text, path)
    if not lines:
        return _with_line(region, path, ", ".join(items), previous)
    if path[-1] not in LIST_KEYS:
        return _with_value(text, lines[-1], items[0])
    # A list can be spread over several lines. Each keeps the items that it still has.
    shares, left = list[list[str]](), list(items)
    for line in lines[:-1]:
        size = sum(item.text in items for item in line.items)
        size += len(line.items) - size if len(items) == sum(len(each.items) for each in lines) else 0
        shares.append(left[:size])
        del left[:size]
    for line, share in reversed(list(zip(lines, [*shares, left], strict=True))):
        if share != [item.text for item in line.items]:
            separator = "," if "," in line.value.text and ", " not in line.value.text else ", "
            text = _with_value(text, line, separator.join(share)) if share else _without(text, line)
    return text


def _with_line(region: Region, path: Keys, value: str, previous: Keys) -> str:
    related = [line for line in region.comments if line.path[0] == path[0]]
    model = next((line for line in reversed(related) if line.path == previous), None)
    like = model or (related[0] if related else region.comments[-1])
    new = f"{region.text[like.whole[0] : like.keys[0].start]}{'.'.join(path)}: {value}".rstrip()
    if related and not model:
        return region.spliced(like.whole[0], like.whole[0], f"{new}\n")
    return region.spliced(like.whole[1], like.whole[1], f"\n{new}")


def _with_value(text: str, line: CommentLine, value: str) -> str:
    start = line.value.start
    return text[:start] + " " * (text[start - 1] == ":" and not line.value.text) + value + text[line.value.stop :]


def _without(text: str, line: CommentLine) -> str:
    start, stop = line.whole
    return text[:start] + text[stop + 1 :] if stop < len(text) else text[:start].removesuffix("\n")
