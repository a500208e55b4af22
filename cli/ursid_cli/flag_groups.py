"""Lets a command take many flags as one dataclass, which Typer cannot do by itself."""

import inspect
from collections.abc import Callable
from dataclasses import fields, is_dataclass
from functools import wraps
from typing import Any


def with_flag_groups(command: Callable[..., None]) -> Callable[..., None]:
    """To Typer, a keyword-only parameter whose type is a dataclass shows as that class's fields, in its place."""
    own = inspect.signature(command).parameters
    groups: dict[str, Any] = {name: each.annotation for name, each in own.items() if is_dataclass(each.annotation)}
    shown: list[inspect.Parameter] = []
    for name, parameter in own.items():
        shown += inspect.signature(groups[name]).parameters.values() if name in groups else [parameter]

    @wraps(command)
    def flat(**given: Any) -> None:
        for name, group in groups.items():
            given[name] = group(**{each.name: given.pop(each.name) for each in fields(group)})
        command(**given)

    flat.__signature__ = inspect.Signature(shown)  # type: ignore[attr-defined]
    flat.__annotations__ = {each.name: each.annotation for each in shown}
    return flat
