"""Where a header may give a bare value for a list or a map, as in `depends: orders`."""

from collections.abc import Iterator
from functools import cache
from typing import get_args, get_origin

from ursid.project.asset import Asset
from ursid.project.definition import Definition
from ursid.project.documents import KeyPath

# Keys that hold a list, and that `Asset` does not read itself.
_OTHER_LISTS = {("domains",), ("extends",), ("unit_tests",), ("columns", "tags"), ("columns", "domains")}


def holds_list(path: KeyPath) -> bool:
    if not path or isinstance(path[-1], int):
        return False
    return _keys(path) in _OTHER_LISTS or _forms().get(_keys(path), (False, ""))[0]


def bare_key(path: KeyPath) -> str:
    """The key that a bare value at this path stands for, if any."""
    return "" if holds_list(path) else _forms().get(_keys(path), (False, ""))[1]


def _keys(path: KeyPath) -> KeyPath:
    # The `default` of pipeline.yml holds an asset's keys.
    return tuple(key for key in path[path[:1] == ("default",) :] if isinstance(key, str))


@cache
def _forms() -> dict[KeyPath, tuple[bool, str]]:
    return dict(_forms_in(Asset, ()))


def _forms_in(model: type[Definition], above: KeyPath) -> Iterator[tuple[KeyPath, tuple[bool, str]]]:
    for name, field in model.model_fields.items():
        kinds = (field.annotation, *get_args(field.annotation))
        inner = next((kind for kind in kinds if isinstance(kind, type) and issubclass(kind, Definition)), None)
        yield (*above, name), (get_origin(field.annotation) is list, inner.short_form if inner else "")
        if inner:
            yield from _forms_in(inner, (*above, name))
