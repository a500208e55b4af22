"""Edits to an asset's header, or to a YAML file, that change only their own lines.

A path may spell out what the file writes short, so `("materialization", "strategy")` can be set beside
`materialization: table`. Each function raises `UrsidError` unless its result reads back as asked.
"""

from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any

import yaml

from ursid.editing import comment_style
from ursid.editing.differences import edits_between
from ursid.editing.regions import Region, region_in
from ursid.editing.reshaping import Reshaping
from ursid.editing.values import ABSENT, Unsafe, is_same, read_header, value_at, with_value
from ursid.errors import UrsidError
from ursid.project.definition import as_list
from ursid.project.documents import KeyPath, key_of, line_of
from ursid.project.headers import Header
from ursid.ranges import Edit

Data = dict[str, Any]


def get_key(file: str, text: str, path: KeyPath) -> Any:
    """As the file has it, without the pipeline's defaults. None if it is not there."""
    return None if (value := value_at(read_header(file, text).document.data, path)) is ABSENT else value


def set_key(file: str, text: str, path: KeyPath, value: Any) -> list[Edit]:
    """Of a list or a map, only the parts that differ are written."""
    return set_keys(file, text, [(path, value)])


def set_keys(file: str, text: str, values: Iterable[tuple[KeyPath, Any]]) -> list[Edit]:
    values = list(values)

    def change(data: Data) -> Data:
        for path, value in values:
            data = with_value(data, path, value)
        return data

    return _changed(file, text, values[0][0], change) if values else []


def remove_key(file: str, text: str, path: KeyPath) -> list[Edit]:
    """Or an item. A map that is left empty goes too, and so does a list such as `depends`."""
    return _changed(file, text, path, lambda data: _without(data, path))


def append_item(file: str, text: str, path: KeyPath, value: Any) -> list[Edit]:
    def change(data: Data) -> Data:
        return with_value(data, (*path, len(_items(data, path))), value)  # type: ignore[no-any-return]

    return _changed(file, text, path, change)


def add_dependency(file: str, text: str, name: str, *, is_uri: bool = False) -> list[Edit]:
    """In the form of the others. One that is there as lineage only becomes a full one."""
    items = _items(read_header(file, text).document.data, ("depends",))
    found = [index for index, item in enumerate(items) if _names(item, name)]
    if any(not _is_symbolic(items[index]) for index in found):
        return []
    if found:
        return remove_key(file, text, ("depends", found[0], "mode"))
    is_long = bool(items) and all(isinstance(item, dict) and "asset" in item for item in items)
    return append_item(file, text, ("depends",), {"uri": name} if is_uri else {"asset": name} if is_long else name)


def remove_dependency(file: str, text: str, *names: str) -> list[Edit]:
    """By the asset's name, or by its `uri`."""

    def change(data: Data) -> Data:
        for index, item in reversed(list(enumerate(_items(data, ("depends",))))):
            data = _without(data, ("depends", index)) if any(_names(item, name) for name in names) else data
        return data

    return _changed(file, text, ("depends",), change)


def _items(data: Data, path: KeyPath) -> list[Any]:
    value = value_at(data, path)
    return [] if value is ABSENT else value if isinstance(value, list) else as_list(value)


def _names(dependency: Any, name: str) -> bool:
    if isinstance(dependency, dict):
        return name == str(dependency.get("asset") or dependency.get("uri"))
    return name == str(dependency)


def _is_symbolic(dependency: Any) -> bool:
    return isinstance(dependency, dict) and str(dependency.get("mode")).strip().lower() == "symbolic"


def _without(data: Data, path: KeyPath) -> Data:
    return data if value_at(data, path) is ABSENT else with_value(data, path, ABSENT)


def _changed(file: str, text: str, path: KeyPath, change: Callable[[Data], Data]) -> list[Edit]:
    header, region = read_header(file, text), region_in(file, text)
    assert region
    try:
        if not isinstance(wanted := change(header.document.data), dict):
            raise Unsafe("a header is a map of keys")
        new = (_in_comments if region.comments else _in_yaml)(file, region, header, wanted)
    except Unsafe as reason:
        remedy = "Change it in the file's text."
        if region.comments:
            remedy = "Write the header as YAML between `@bruin` markers, or change it in the file's text."
        line = line_of(header.document.lines, path)
        raise UrsidError(f"`{key_of(path)}` cannot be changed from here: {reason}.", remedy, file, line) from None
    return edits_between(file, text, new)


def _in_yaml(file: str, region: Region, header: Header, wanted: Data) -> str:
    for is_careful in (False, True):
        with suppress(UrsidError, yaml.YAMLError, UnicodeError):
            (reshaping := Reshaping(file, region.text, is_careful=is_careful)).become(wanted)
            result = read_header(file, reshaping.text)
            if is_same(result.document.data, wanted) and _has_same_body(header, result):
                return reshaping.text
    if region.root and any(node.kind == "alias" for node in region.root.walk()):
        raise Unsafe("another key shares the value, through an anchor")
    raise Unsafe("the file would not read back as asked")


def _in_comments(file: str, region: Region, header: Header, wanted: Data) -> str:
    lines = comment_style.flattened(wanted)
    text = comment_style.reshaped(file, region.text, comment_style.flattened(header.document.data), lines)
    with suppress(UrsidError):
        result = read_header(file, text)
        read = comment_style.flattened(result.document.data)
        if read == lines and _columns(read) == _columns(lines) and _has_same_body(header, result):
            return text
    raise Unsafe("a header of `@bruin.` comments cannot hold that")


def _columns(paths: Iterable[tuple[str, ...]]) -> list[tuple[str, ...]]:
    return list(dict.fromkeys(path[:2] for path in paths if path[0] == "columns"))


def _has_same_body(one: Header, other: Header) -> bool:
    # A header's lines are blank in the body.
    return one.body.split() == other.body.split()
