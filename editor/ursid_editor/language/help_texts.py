"""A line of help for each key, value and built-in name. The lines themselves are in help.yml."""

import re
from functools import cache
from pathlib import Path
from typing import Any

from ursid.project.documents import read_yaml


@cache
def _sections() -> dict[str, Any]:
    return read_yaml(file := Path(__file__).with_name("help.yml"), file.name).data


def _line(section: str, name: str) -> str:
    return str(_sections()[section].get(name, ""))


def of_key(key: str, is_settings: bool) -> str:
    if "notifications." in key:
        return _line("notifications", key.rpartition(".")[2])
    if is_settings and not key.startswith("default."):
        return _line("pipeline", re.sub(r"^(variables|default_connections)\.[^.]+", r"\1.*", key))
    key = key.removeprefix("default.")
    return _line("asset", key) or _line("asset", re.sub(r"^(custom_checks|columns\.checks)\.", "checks.", key))


def values_of(key: str) -> dict[str, str]:
    """Those that help.yml lists for an asset's key, each with its help."""
    return dict(_sections()["values"].get(key.removeprefix("default."), {}))


def of_value(key: str, value: str) -> str:
    return values_of(key).get(value, "")


def of_macro(name: str) -> str:
    return _line("macros", name)


def of_name(name: str) -> str:
    return _line("names", name) or _line("names", name.partition("_")[0])


def of_filter(name: str) -> tuple[str, str]:
    """Its signature too."""
    from jinja2.filters import FILTERS

    if name in FILTERS:
        first = " ".join((FILTERS[name].__doc__ or "").split("\n\n")[0].split())
        return name, re.sub(r":\w+:", "", first.replace("``", "`")).partition(". ")[0].rstrip(".:") + "."
    verb, _, unit = name.replace("date_add", "add_days").partition("_")
    arguments = {"add": "(n)", "date": "(pattern)"}.get(verb, "")
    return name + arguments, _line("filters", verb).format(unit)
