"""The environment variables that a run gives an asset, where its code names one."""

import re

from ursid.asset_in_run import AssetInRun
from ursid.ranges import Range
from ursid_editor.answers import Completion, Hover

_NAMING = re.compile(r"""\b(?:environ\[|environ\.get\(|getenv\()\s*["']([\w-]*)$""")
_EDGES = {"START": "The start of the window", "END": "The end of the window", "EXECUTION": "When the run was created"}
_FORMS = {"DATE": "2026-01-31", "DATETIME": "2026-01-31T23:59:59", "TIMESTAMP": "2026-01-31T23:59:59.999999Z"}
MEANINGS = {
    **{
        f"BRUIN_{edge}_{form}": f"{what}, as in {like}"
        for edge, what in _EDGES.items()
        for form, like in _FORMS.items()
    },
    "BRUIN_VARS": "The pipeline's variables, as JSON",
    "BRUIN_VARS_SCHEMA": "The schemas of the pipeline's variables, as JSON",
    "BRUIN_FULL_REFRESH": "1 in a full refresh, or else empty",
    "BRUIN_RUN_ID": "The run's id",
    "BRUIN_PIPELINE": "The pipeline's name",
    "BRUIN_ASSET": "The asset's name, with any schema_prefix",
    "BRUIN_THIS": "The asset's table, with any schema_prefix",
    "BRUIN_COMMIT_HASH": "The project's git commit",
    "BRUIN_SCHEMA_PREFIX": "The environment's schema_prefix",
    "BRUIN_CONNECTION": "The name of the asset's connection, if it has one",
    "BRUIN_CONNECTION_TYPES": "The type of the connection in each injected variable, as JSON",
}


def variable_completions(asset_run: AssetInRun | None, text: str, line: int, column: int) -> list[Completion] | None:
    """`text` is the line's. None if no variable is being named."""
    if not (typed := _NAMING.search(text[: column - 1])):
        return None
    place = Range(line, typed.start(1) + 1, line, column)
    return [Completion(name, "variable", place, meaning) for name, meaning in _meanings(asset_run).items()]


def variable_hover(asset_run: AssetInRun | None, text: str, line: int, column: int) -> Hover | None:
    if not (typed := _NAMING.search(text[: column - 1])):
        return None
    name, start = re.split(r"[^\w-]", text[typed.start(1) :])[0], typed.start(1) + 1
    meaning = _meanings(asset_run).get(name)
    return Hover(f"`{name}`\n\n{meaning}.", Range(line, start, line, start + len(name))) if meaning else None


def _meanings(asset_run: AssetInRun | None) -> dict[str, str]:
    injected = asset_run.injected if asset_run else {}
    return MEANINGS | {variable: f"The connection or secret {name}" for variable, name in injected.items()}
