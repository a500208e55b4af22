"""The values that a key can have."""

from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from pathlib import PurePosixPath
from zoneinfo import available_timezones

from ursid.editing.regions import suffix_of
from ursid.platforms import BY_NAME
from ursid.project.asset import KINDS, Kind
from ursid.project.documents import KeyPath, key_of
from ursid.project.layout import is_source
from ursid.ranges import Range
from ursid_editor.answers import Completion
from ursid_editor.language import help_texts
from ursid_editor.language.columns import columns_of
from ursid_editor.language.completing.sql import asset_completions
from ursid_editor.language.describing import as_text, facts_of
from ursid_editor.language.documents import Document
from ursid_editor.language.header_roles import ASSET_KEYS, COLUMN_KEYS, table_meant

_SWITCHES = """enabled catchup blocking primary_key update_on_merge nullable success failure enforce_schema full_refresh
    full_refresh_restricted refresh_restricted require_partition_filter partition_key_immutable"""
_WORDS = {
    "columns.type": "integer bigint double decimal varchar text boolean date timestamp timestamptz time json uuid",
    "schedule": "hourly daily weekly monthly yearly",
    "image": "python:3.11 python:3.12 python:3.13",
    "depends.type": "asset uri",
    "parameters.destination": " ".join(BY_NAME),
    "parameters.file_type": "csv parquet json jsonl avro",
    "parameters.schema_naming": "default direct",
    "parameters.incremental_strategy": "replace append merge delete+insert truncate+insert scd2",
    "unit_tests.expected.match": "subset exact",
    "unit_tests.expected.order": "any strict",
}
_JSON_TYPES = "string integer number boolean array object"
_zones = cache(lambda: sorted(available_timezones()))


def values_for(document: Document, path: KeyPath, typed: Range) -> list[Completion]:
    key, model = key_of(path).removeprefix("default."), document.model
    last = key.rpartition(".")[2]

    def words(names: Iterable[str]) -> list[Completion]:
        return [Completion(each, "value", typed) for each in names]

    if listed := help_texts.values_of(key):
        return [Completion(name, "value", typed, documentation=line) for name, line in listed.items()]
    if key in ASSET_KEYS:
        taken = {each.text for each in document.parts.scalars if key_of(each.path) in ("depends", "depends.asset")}
        taken = {*taken, document.asset.name if document.asset else ""} if key.startswith("depends") else set()
        return asset_completions((each for each in model.assets if each.name not in taken), typed)
    if key in COLUMN_KEYS:
        table = table_meant(document, path)
        facts = map(facts_of, columns_of(table) if table else ())
        return [Completion(each.name, "column", typed, each.type, as_text(each.description)) for each in facts]
    if last.endswith("connection") or key in ("secrets", "secrets.key") or key.startswith("default_connections."):
        return _connections(document, last if key.startswith("default_connections.") else "", typed)
    if key in ("type", "hooks.applicable_type"):
        return words(_asset_types(document))
    if key in ("parameters.path", "run"):
        return _files(document, typed)
    if key == "depends.uri":
        pipelines = (each.run.pipeline for each in document.library.pipelines)
        return [
            Completion(asset.uri, "asset", typed, asset.name)
            for each in pipelines
            for asset in each.assets
            if asset.uri
        ]
    if key == "tags":
        return words(sorted({tag for asset in model.assets for tag in asset.tags if not tag.endswith("_")}))
    if key == "timezone":
        return words(_zones())
    if key.startswith("variables.") and last == "type":
        return words(_JSON_TYPES.split())
    return words(("true", "false") if last in _SWITCHES.split() else _WORDS.get(key, "").split())


def _asset_types(document: Document) -> list[str]:
    """Those that suit the file, with the pipeline's own warehouse first."""
    kind = {".sql": Kind.SQL, ".py": Kind.PYTHON}.get(suffix_of(document.file))
    suited = (name for name, each in KINDS.items() if kind in (None, each))
    return sorted(suited, key=lambda name: not name.startswith(f"{document.platform.prefix}."))


def _connections(document: Document, of_type: str, typed: Range) -> list[Completion]:
    """Names and types only. A secrets backend is never asked."""
    environments = document.pipeline.workspace.config.environments.values()
    types = {name: each.type for environment in environments for name, each in environment.connections.items()}
    types = {name: kind for kind, name in document.model.settings.default_connections.items() if not types} | types
    return [Completion(name, "value", typed, kind) for name, kind in types.items() if of_type in ("", kind)]


def _files(document: Document, typed: Range) -> list[Completion]:
    own = PurePosixPath(document.file)
    with suppress(OSError):
        beside = (each for each in (document.library.project.root / own.parent).iterdir() if each.is_file())
        names = (each.name for each in beside if is_source(each.name) and each.suffix not in (".yml", ".yaml"))
        return [Completion(name, "file", typed) for name in sorted(names)]
    return []
