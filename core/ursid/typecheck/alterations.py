"""The tables whose columns a script or a hook may change."""

import re
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from ursid.asset_in_run import AssetInRun
from ursid.errors import UrsidError
from ursid.file_stamps import Stamp, stamp_of
from ursid.project.asset import Asset, Kind

_VERB = re.compile(r"alter|create|rename|replace\s+table|exchange|swap|into", re.IGNORECASE)
_TARGET = re.compile(
    r"""(?: \b(?:alter|create|replace) (?:\s+\w+){0,4}? \s+(?:table|view) (?:\s+(?:if|not|exists|only)\b)*
          | \brename\s+to | \bswap\s+with | \bexchange\s+tables | \bsp_rename | \binto\s+temp\w*(?:\s+table)?
        ) \s+ N?'? ([^\s(;,']*)""",
    re.IGNORECASE | re.VERBOSE,
)
_QUOTES = str.maketrans("", "", '"`[]\\')


def altered_by(asset_run: AssetInRun, root: Path, macros_can_alter: bool) -> frozenset[str]:
    """The last part of each name, in lower case. To know less of a table too many does no harm."""
    asset = asset_run.asset
    if asset.kind is Kind.PYTHON:
        return _with_computed(_in_file(file := root / asset.origin.code_file, stamp_of(file)), asset)
    texts = [asset.origin.sql, *(each.query for each in (*asset.hooks.pre, *asset.hooks.post))]
    if asset.kind is Kind.SQL and (macros_can_alter or any(map(can_alter, texts))):
        with suppress(UrsidError):
            texts = [*asset_run.hook_texts("pre"), asset_run.sql, *asset_run.hook_texts("post")]
            return _with_computed(_targets("\n;".join(texts)), asset)
    return frozenset()


def _with_computed(names: frozenset[str], asset: Asset) -> frozenset[str]:
    """A name that the code puts together is most likely an upstream's."""
    is_computed = any(not re.fullmatch(r"\w+", each) or each == "identifier" for each in names)
    return names | {each.asset.lower().rpartition(".")[2] for each in asset.depends if is_computed}


def can_alter(text: str) -> bool:
    return bool(_VERB.search(text))


def _targets(text: str) -> frozenset[str]:
    """`sp_rename` has the column's name after the table's."""
    found = ((each[0].lower(), each[1].lower().translate(_QUOTES).split(".")) for each in _TARGET.finditer(text))
    return frozenset(part for whole, parts in found for part in parts[-2 if whole.startswith("sp_") else -1 :])


@lru_cache(maxsize=4096)
def _in_file(file: Path, _: Stamp) -> frozenset[str]:
    with suppress(OSError):
        return _targets(file.read_text(errors="replace"))
    return frozenset()
