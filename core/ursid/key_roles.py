"""What Ursid can do about a key of Bruin's format.

A table maps a key's path, without list positions, to its role. A section that has no entries below it can hold
anything. `a.*` stands for the keys that are written as `a.b`. Tables are joined with `|`, and the later one wins.
"""

from ursid.frozen import frozen

_OFF = ("false", "0", "")


@frozen
class Harmless:
    """Honoured, or merely descriptive. To lose it to a slip of the pen gives no wrong table."""


@frozen
class Ignored:
    """Bruin knows it, Ursid does not use it, and the rows are the same without it."""


@frozen
class Deciding:
    """Honoured. It decides where rows land, what runs or what that costs, so a near miss of it is an error."""

    # The values that say no more than leaving it out does.
    idle_values: tuple[str, ...] = _OFF


@frozen
class Refused:
    """It decides such things too, and Ursid cannot honour it."""

    consequence: str
    remedy: str = "Remove it."
    idle_values: tuple[str, ...] = _OFF
    # Whether it says nothing when it repeats the `name` of its column or its asset.
    may_repeat_name: bool = False


@frozen
class Mistaken:
    """No key, but what people write for one that decides: another tool's word, or the right word in the wrong place."""

    # A path from the top of the same file, or else words that say where it belongs.
    meant: str
    idle_values: tuple[str, ...] = _OFF


Role = Harmless | Ignored | Deciding | Refused | Mistaken
Keys = dict[str, Role]


def all_as(role: Role, names: str, under: str = "") -> Keys:
    return {f"{under}.{name}".lstrip("."): role for name in names.split()}


def harmless(names: str, under: str = "") -> Keys:
    return all_as(Harmless(), names, under)


def deciding(names: str, under: str = "") -> Keys:
    return all_as(Deciding(), names, under)
