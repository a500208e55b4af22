"""A header's data: reading it, comparing it, and changing one place in it."""

from typing import Any

from ursid.editing.regions import suffix_of
from ursid.editing.short_forms import bare_key, holds_list
from ursid.errors import UrsidError
from ursid.project.documents import KeyPath, key_of, parse_yaml
from ursid.project.headers import CODE_SUFFIXES, Header, find_header

# Stands for a key or an item that is not there.
ABSENT: Any = object()


class Unsafe(Exception):
    """The change cannot be made as asked. Its text says why."""


def read_header(file: str, text: str) -> Header:
    if suffix_of(file) not in CODE_SUFFIXES:
        return Header(parse_yaml(text, file), "")
    if header := find_header(text, file, suffix_of(file)):
        return header
    raise UrsidError("This file has no `@bruin` header.", "Add one, to make it an asset.", file)


def is_same(one: Any, other: Any) -> bool:
    """To Python, `1`, `1.0` and `true` are equal."""
    if isinstance(one, dict) and isinstance(other, dict):
        return one.keys() == other.keys() and all(is_same(one[key], other[key]) for key in one)
    if isinstance(one, list) and isinstance(other, list):
        return len(one) == len(other) and all(map(is_same, one, other))
    return bool(one == other) and all(isinstance(one, kind) == isinstance(other, kind) for kind in (bool, float))


def value_at(data: Any, path: KeyPath) -> Any:
    """Or `ABSENT`. The path may spell out a short form."""
    for depth, key in enumerate(path):
        data = _spelled_out(data, path[:depth], key)
        if isinstance(data, list) and isinstance(key, int):
            data = data[key] if 0 <= key < len(data) else ABSENT
        else:
            data = data.get(key, ABSENT) if isinstance(data, dict) else ABSENT
    return data


def with_value(data: Any, path: KeyPath, value: Any, above: KeyPath = ()) -> Any:
    """A copy with that value at the path, or with none for `ABSENT`. A short form stays short if it can."""
    if not path:
        return value
    key, here = path[0], (*above, path[0])
    outer = _spelled_out(data, above, key)
    kind: type = list if isinstance(key, int) else dict
    if not issubclass(type(outer), kind):
        raise Unsafe(f"`{key_of(above)}` is not a {'list' if isinstance(key, int) else 'map'}")
    if isinstance(key, int) and not 0 <= key < len(outer) + (len(path) == 1):
        raise Unsafe(f"`{key_of(above)}` has no item {key + 1}")
    inner = with_value(value_at(outer, (key,)), path[1:], value, here)
    # What a removal leaves empty goes too, unless an empty list may mean something there.
    is_gone = inner is ABSENT or (value is ABSENT and (inner == {} or (inner == [] and holds_list(here))))
    if isinstance(key, int):
        outer = [*outer[:key], *([] if is_gone else [inner]), *outer[key + 1 :]]
    else:
        outer = {each: old for each, old in outer.items() if each != key} if is_gone else outer | {key: inner}
    was_short = data is not ABSENT and data is not None and not isinstance(data, type(outer))
    if was_short and len(outer) == 1 and not is_gone and key in (0, bare_key(above)):
        return inner if isinstance(inner, str) or (key == 0 and isinstance(inner, dict)) else outer
    return outer


def _spelled_out(data: Any, path: KeyPath, key: str | int) -> Any:
    if data is ABSENT or data is None:
        return [] if isinstance(key, int) else {}
    if isinstance(key, int):
        return [data] if holds_list(path) and not isinstance(data, list) else data
    return {bare_key(path): data} if bare_key(path) and not isinstance(data, dict | list) else data
