"""A header as the properties panel shows it, and the panel's changes to it.

A list's items are picked by name, so a change finds its place in a text that has changed since the panel saw it.
"""

import re
from typing import Any, Literal

from pydantic import BaseModel, Field, NonNegativeInt

from ursid.editing.header import append_item, get_key, remove_key, set_key
from ursid.editing.short_forms import bare_key, holds_list
from ursid.errors import UrsidError
from ursid.project.definition import as_list
from ursid.project.documents import KeyPath, parse_yaml
from ursid.ranges import edited

_NUMBER_OR_TRUTH = re.compile(r"-?(0|[1-9]\d*)(\.\d*[1-9]|\.0)?|true|false")


class Item(BaseModel):
    name: str
    # Which of those with that name.
    nth: NonNegativeInt = 0


class Change(BaseModel):
    do: Literal["set", "remove", "add"]
    path: list[str | Item] = Field(min_length=1)
    value: Any = None
    # Whether text such as `3` or `true` is to be written without quotes.
    is_plain: bool = False


def spelled_out(data: Any, path: KeyPath = ()) -> Any:
    """Without short forms and empty keys. Numbers are text, since JavaScript would round them."""
    if holds_list(path):
        return [spelled_out(item, (*path, index)) for index, item in enumerate(as_list(data))]
    if bare_key(path) and not isinstance(data, dict | list):
        data = {bare_key(path): data}
    if isinstance(data, dict):
        return {str(key): spelled_out(each, (*path, str(key))) for key, each in data.items() if each is not None}
    if isinstance(data, list):
        return [spelled_out(item, (*path, index)) for index, item in enumerate(data)]
    return data if isinstance(data, bool) else str(getattr(data, "written", data))


def changed(file: str, text: str, change: Change) -> str:
    path: KeyPath = ()
    for step in change.path:
        if isinstance(step, str):
            path = (*path, step)
            continue
        if (index := _index(file, text, path, step)) is None:
            if change.do == "remove":
                return text
            # The asset has it from the pipeline's defaults or from its query, and now says something of it.
            index = len(as_list(get_key(file, text, path)))
            text = edited(text, append_item(file, text, path, {"name": step.name}))
        path = (*path, index)
    if change.do == "remove":
        return edited(text, remove_key(file, text, path))
    value = _plain(change.value) if change.is_plain else change.value
    if change.do == "add":
        if _index(file, text, path, Item(name=_name_of(value))) is None:
            return edited(text, append_item(file, text, path, value))
        if isinstance(value, dict) and "value" in value:
            raise UrsidError(f"The check `{_name_of(value)}` is there already.", "Change its value instead.")
        return text
    is_renaming = path[-1] == "name" and len(path) > 2
    if is_renaming and _index(file, text, path[:-2], Item(name=str(value))) not in (None, path[-2]):
        raise UrsidError(f"The name `{value}` is taken.", "Choose another.")
    return edited(text, set_key(file, text, path, value))


def _index(file: str, text: str, path: KeyPath, item: Item) -> int | None:
    spelling = str.lower if path == ("columns",) else str
    names = map(_name_of, as_list(get_key(file, text, path)))
    found = [index for index, name in enumerate(names) if spelling(name) == spelling(item.name)]
    return found[item.nth] if item.nth < len(found) else None


def _name_of(item: Any) -> str:
    name = spelled_out(item.get("name", "") if isinstance(item, dict) else item)
    return str(name).lower() if isinstance(name, bool) else str(name)


def _plain(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(_plain, value))
    if isinstance(value, dict):
        return value | {key: _plain(value[key]) for key in value.keys() & {"value", "count"}}
    if isinstance(value, str) and _NUMBER_OR_TRUTH.fullmatch(value):
        read = parse_yaml(f"value: {value}", "").data["value"]
        # What a float would round stays text.
        return read if str(read).lower() == value else value
    return value
