"""A digest of all that can change an asset's rows, and of nothing else.

Warehouses keep fingerprints for years, so a change to the method makes every table stale. That is why each part is
named here, and none comes from a library's own dump.
"""

import codecs
import hashlib
import json
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

from ursid.analysis.plain_python import plain_python
from ursid.analysis.plain_sql import Templates
from ursid.config import as_switch
from ursid.errors import UrsidError
from ursid.file_stamps import Stamp, stamp_of
from ursid.names import match_column
from ursid.platforms import DUCKDB
from ursid.project.asset import Asset, Column, Kind, Strategy
from ursid.project.layout import source_files
from ursid.project.pipeline import Pipeline
from ursid.project.python_code import PythonCode, read_module
from ursid.templating.renderer import Renderer

# These say how rows travel or how long to wait for them, or are read into `materialization` or `connection`.
_IDLE_PARAMETERS = frozenset(
    {"partition_by", "cluster_by", "incremental_strategy", "incremental_key", "destination_connection"}
    | {"sql_backend", "sql_reflection_level", "loader_file_format", "loader_file_size", "pipelines_dir", "page_size"}
    | {"extract_parallelism", "extract_partition_by", "extract_partition_interval"}
    | {"version", "staging_bucket", "staging_dataset", "poke_interval", "timeout"}
)
_BINARY_MARKS = (b"PAR1", b"Obj\x01", b"\x1f\x8b", b"PK\x03\x04")
_PIECE = 1 << 20
# Requirements that cannot be read fail the asset, with a better message than could be given here.
_UNREADABLE = (UrsidError, OSError, ValueError, TypeError, AttributeError)


def fingerprint(pipeline: Pipeline, asset: Asset, root: Path) -> str:
    """Sixteen hex digits. A broken template or a missing file has a fingerprint too."""
    templates = Templates(pipeline.macros, pipeline.platform_of(asset) or DUCKDB)
    parameters = _parameters(asset)
    parts: dict[str, Any] = {"type": asset.type}
    if asset.kind is Kind.SQL:
        parts["sql"] = templates.sql(asset.origin.sql)
        parts["pre"] = [templates.sql(hook.query) for hook in asset.hooks.pre]
        parts["post"] = [templates.sql(hook.query) for hook in asset.hooks.post]
    elif asset.kind is Kind.PYTHON:
        parts |= _python(pipeline, asset, root)
    elif asset.kind is Kind.SEED and (file := _seed_file(pipeline, asset, root)):
        parts["seed"] = file_digest(file)
        del parameters["path"]
    elif asset.kind is Kind.QUERY_SENSOR:
        parts["sql"] = templates.sql(str(parameters.pop("query", "")))
    if asset.is_materialized:
        parts |= _write(asset, templates) | {"columns": _columns(asset, templates)}
    parts["parameters"] = templates.value(parameters)
    parts["earlier"] = templates.value(asset.interval_modifiers.start)
    parts["later"] = templates.value(asset.interval_modifiers.end)
    parts["macros"] = templates.macros()
    parts["variables"] = templates.variables(pipeline.variables)
    given = {"pipeline": pipeline.name, "variant": pipeline.variant}
    parts["names"] = {name: value for name, value in given.items() if name in templates.names}
    # Leaving out what is empty lets a later release add a part without changing the assets that lack it.
    text = json.dumps(sorted((name, part) for name, part in parts.items() if part), default=str)
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def files_behind(pipeline: Pipeline, asset: Asset, root: Path) -> list[Path]:
    """The files that its fingerprint reads, besides those from which the pipeline was loaded."""
    if asset.kind is Kind.SEED and (file := _seed_file(pipeline, asset, root)):
        return [file]
    if asset.kind is Kind.PYTHON:
        with suppress(*_UNREADABLE):
            code, own = PythonCode(asset, root), root / asset.origin.code_file
            return [*code.modules, *_query_files(code), *code.requirements.files, *_package_files(code, own)]
    return []


def _parameters(asset: Asset) -> dict[str, Any]:
    given = {key: value for key, value in sorted(asset.parameters.items()) if value is not None}
    if asset.kind in (Kind.SQL, Kind.PYTHON) and not asset.is_staged:
        return {key: value for key, value in given.items() if key == "full_refresh"}
    return {key: value for key, value in given.items() if key not in _IDLE_PARAMETERS}


def _write(asset: Asset, templates: Templates) -> dict[str, Any]:
    how = asset.materialization
    if how.type == "view":
        return {"strategy": "view"}
    return {
        "strategy": how.strategy.value,
        "key": how.incremental_key,
        "granularity": how.time_granularity,
        "predicate": templates.sql(how.incremental_predicate),
        "primary_key": sorted(asset.primary_key) if how.strategy.matches_keys or how.strategy is Strategy.DDL else [],
    }


def _columns(asset: Asset, templates: Templates) -> list[list[Any]]:
    """What the columns' entries decide. One that only describes or checks its column is left out."""
    how = asset.materialization
    if how.strategy is Strategy.DDL:
        return [[each.name, _type(each), each.nullable, _default(each)] for each in asset.columns]
    found: list[list[Any]] = []
    is_enforced = _enforces_types(asset)
    for column in sorted(asset.columns, key=lambda column: column.name):
        # A key that is declared a date makes the asset replace whole days.
        is_date_key = _type(column) == "date" and match_column(how.incremental_key, [column.name])
        if column.type and (is_enforced or is_date_key):
            found.append([column.name, _type(column)])
        if is_enforced and column.source_column not in ("", column.name):
            found.append([column.name, "from", column.source_column])
        if how.strategy.matches_keys and (column.update_on_merge or column.merge_sql):
            found.append([column.name, "updated", templates.sql(column.merge_sql)])
    return found


def _type(column: Column) -> str:
    return "".join(column.full_type.lower().split())


def _default(column: Column) -> Any:
    return getattr(column.default, "written", column.default)


def _enforces_types(asset: Asset) -> bool:
    with suppress(ValueError):
        return asset.is_staged and as_switch(asset.parameters.get("enforce_schema", asset.kind is Kind.SEED))
    # A template decides.
    return True


def _python(pipeline: Pipeline, asset: Asset, root: Path) -> dict[str, Any]:
    own = root / asset.origin.code_file
    parts: dict[str, Any] = {
        "python": plain_python(read_module(own)),
        "image": asset.image,
        "secrets": sorted([secret.key, secret.inject_as or secret.key] for secret in asset.secrets),
    }
    with suppress(*_UNREADABLE):
        code = PythonCode(asset, root)
        helpers = ([path.stem, plain_python(module)] for path, module in code.modules.items() if path != own)
        parts["modules"] = sorted(helper for helper in helpers if helper[1])
        parts["queries"] = sorted(map(file_digest, _query_files(code)))
        if code.mentions("BRUIN_VARS") or (code.imports_any("bruin", "renart") and code.mentions("vars")):
            parts["python_variables"] = dict(sorted(pipeline.variables.items()))
        parts["requirements"] = code.requirements.wanted
        parts["packages"] = sorted(
            [file.name, plain_python(read_module(file)) if file.suffix == ".py" else file_digest(file)]
            for file in _package_files(code, own)
        )
    return parts


def _query_files(code: PythonCode) -> set[Path]:
    """The .sql files that the code names, which it most likely reads and runs."""
    return {
        file
        for path, module in code.modules.items()
        if ".sql" in module.all_strings
        for text in module.strings
        if text.endswith(".sql") and len(text) < 200 and not Path(text).is_absolute()
        for file in (path.parent / text, code.requirements.working_folder / text)
        if file.is_file()
    }


def _package_files(code: PythonCode, own: Path) -> Iterator[Path]:
    for package in code.requirements.local_packages:
        if package.is_file():
            yield package
        # The modules of the asset's own package count as far as it imports them.
        elif not own.resolve().is_relative_to(package.resolve()):
            for file in source_files(package):
                # Installing a package can leave a copy of it in build/.
                if file.suffix == ".py" and file.relative_to(package).parts[0] != "build":
                    yield file


def _seed_file(pipeline: Pipeline, asset: Asset, root: Path) -> Path | None:
    """None for a URL, and for a path that names another file in each window."""
    values = {"var": pipeline.variables, "variant": pipeline.variant, "pipeline": pipeline.name}
    with suppress(UrsidError, OSError, KeyError):
        path = Renderer(values, pipeline.macros).render(str(asset.parameters["path"]), asset.origin.file)
        file = (root / asset.origin.file).parent / path.replace("\\", "/")
        return file if file.is_file() else None
    return None


def file_digest(file: Path) -> str:
    stamp = stamp_of(file)
    # A small file can be rewritten within a tick of the clock, and is quick to read again.
    read = _digest_of_bytes if stamp and stamp[1] > _PIECE else _digest_of_bytes.__wrapped__
    try:
        return read(file, stamp)
    except OSError:
        return "unreadable"


@lru_cache(maxsize=256)
def _digest_of_bytes(file: Path, _: Stamp) -> str:
    """Git gives a text file other line ends on Windows, so they do not count, nor does a byte order mark."""
    digest = hashlib.sha256()
    with file.open("rb") as opened:
        piece = opened.read(_PIECE).removeprefix(codecs.BOM_UTF8)
        is_text = not piece.startswith(_BINARY_MARKS)
        while piece:
            following = opened.read(_PIECE)
            if piece.endswith(b"\r") and following.startswith(b"\n"):
                piece, following = piece[:-1], b"\r" + following
            digest.update(piece.replace(b"\r\n", b"\n") if is_text and b"\r" in piece else piece)
            piece = following
    return digest.hexdigest()
