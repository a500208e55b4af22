"""Holding what a user wrote against a table of keys."""

import re
from collections.abc import Iterator
from difflib import get_close_matches
from functools import cache, lru_cache
from typing import Any

from ursid.errors import Problem, did_you_mean, listing
from ursid.key_roles import Deciding, Ignored, Keys, Mistaken, Refused
from ursid.project.documents import Document, KeyPath

# By difflib's measure, about one letter in six.
_NEAR = 0.82


def misspelt_keys(document: Document, keys: Keys, at: KeyPath = (), *, strict: bool = False) -> Iterator[Problem]:
    """A problem for each key below `at` that has no effect. If `strict`, all are errors; else only near misses."""
    top = _value_at(document.data, at)
    for path, section, written in _sections(top, keys, at):
        for key, value in written.items():
            role = keys.get(_within(section, re.sub(r"\..*", ".*", key) if "." in key else key))
            if isinstance(role, Ignored) and value is not None:
                yield document.problem((*path, key), f"The key `{key}` is ignored.", warning=True)
            elif (not role or isinstance(role, Mistaken)) and (strict or value is not None):
                roles = {name: keys[_within(section, name)] for name in _by_section(tuple(keys))[section]}
                is_grave, remedy = _judge(key, roles, written, top)
                if strict or is_grave:
                    known = listing(name for name, each in roles.items() if not isinstance(each, Mistaken))
                    yield document.problem((*path, key), f"The key `{key}` is unknown here.", remedy or f"Use {known}.")
                else:
                    yield document.problem(
                        (*path, key), f"The key `{key}` is unknown and ignored.", remedy, warning=True
                    )


def refused_keys(document: Document, keys: Keys, at: KeyPath = ()) -> Iterator[Problem]:
    top = _value_at(document.data, at)
    for path, section, written in _sections(top, keys, at):
        for key, value in written.items():
            role = keys.get(_within(section, key))
            if not isinstance(role, Refused) or _is_idle(value, role.idle_values):
                continue
            if not (role.may_repeat_name and value == top.get("name")):
                yield document.problem((*path, key), f"`{key}` is not supported: {role.consequence}.", role.remedy)


@lru_cache(1024)
def near_miss(key: str, names: tuple[str, ...]) -> str:
    """The name that the key is, but for its letter case, its punctuation or a slip of the pen; else empty."""
    by_letters, letters = {_letters(name): name for name in names}, _letters(key)
    swapped = [each for each in by_letters if sorted(each) == sorted(letters)]
    nearest = get_close_matches(letters, by_letters, n=1, cutoff=_NEAR) or swapped
    return by_letters[nearest[0]] if nearest else ""


def _judge(key: str, roles: Keys, written: dict[str, Any], top: Any) -> tuple[bool, str]:
    """Whether an unknown key stands where a deciding one is missing, and the remedy."""
    meant = near_miss(key, tuple(roles))
    if isinstance(role := roles.get(meant), Mistaken):
        meant, given = role.meant, _value_at(top, tuple(role.meant.split(".")))
    else:
        given = written.get(meant)
    decides = isinstance(role, Deciding | Refused | Mistaken) and not _is_idle(written[key], role.idle_values)
    known = (name for name, each in roles.items() if not isinstance(each, Mistaken))
    return decides and given is None, f"Did you mean `{meant}`?" if meant else did_you_mean(key, known)


def _sections(value: Any, keys: Keys, path: KeyPath) -> Iterator[tuple[KeyPath, str, dict[str, Any]]]:
    """Each map that the table has keys for: where it stands, what the table calls it, and what it holds."""
    described = _by_section(tuple(keys))
    found = [(path, "", value)]
    for place, section, content in found:
        if isinstance(content, list):
            found += [((*place, index), section, item) for index, item in enumerate(content)]
        elif isinstance(content, dict):
            written = {str(key): each for key, each in content.items()}
            yield place, section, written
            for key, each in written.items():
                if isinstance(each, (dict, list)) and (inner := _within(section, key)) in described:
                    found.append(((*place, key), inner, each))


@cache
def _by_section(paths: tuple[str, ...]) -> dict[str, list[str]]:
    sections: dict[str, list[str]] = {}
    for section, _, name in (path.rpartition(".") for path in paths):
        sections.setdefault(section, []).append(name)
    return sections


def _within(section: str, key: str) -> str:
    return f"{section}.{key}" if section else key


def _value_at(value: Any, path: KeyPath) -> Any:
    for part in path:
        if isinstance(value, dict):
            value = next((each for key, each in value.items() if str(key) == part), None)
        elif isinstance(value, list) and isinstance(part, int):
            value = value[part]
        else:
            return None
    return value


def _is_idle(value: Any, idle_values: tuple[str, ...]) -> bool:
    if isinstance(value, dict | list):
        return all(_is_idle(each, idle_values) for each in (value.values() if isinstance(value, dict) else value))
    return value is None or str(value).strip().lower() in idle_values


@lru_cache(1024)
def _letters(key: str) -> str:
    return re.sub(r"[\W_]", "", key.lower())
