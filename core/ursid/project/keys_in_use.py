"""Which tables of keys apply to an asset and to a pipeline's defaults, and what they find there."""

import re
from collections.abc import Iterator
from functools import cache

from ursid.errors import Problem, did_you_mean
from ursid.key_roles import Ignored, Keys
from ursid.platforms import BY_NAME, PLATFORMS
from ursid.project import keys
from ursid.project.asset import KINDS, SENSORS, Asset, Kind, Strategy, kind_of
from ursid.project.defaults import applicable_types
from ursid.project.documents import Document
from ursid.project.key_checks import misspelt_keys, near_miss, refused_keys
from ursid.project.pipeline import Pipeline


def asset_key_problems(asset: Asset, own: Document, filled: Document) -> Iterator[Problem]:
    """A default does not make up for a misspelt key of the asset's own, and what it brings is refused like the rest."""
    yield from misspelt_keys(own, table := _keys_of(asset))
    if asset.enabled is not False:
        yield from refused_keys(filled, table)


def default_problems(document: Document, pipeline: Pipeline) -> Iterator[Problem]:
    """What is wrong with `default` and `default_connections`, for the assets that the pipeline has."""
    table = keys.ASSET.copy()
    # Most assets share their table. Of those that differ, the last one's word stands.
    tables = map(_keys_of, reversed(pipeline.assets if pipeline.settings.default else []))
    for own in reversed({id(each): each for each in tables}.values()):
        table |= {name: role for name, role in own.items() if not isinstance(role, Ignored)}
    yield from misspelt_keys(document, table | {"unit_tests": Ignored()}, ("default",))
    if isinstance(hooks := pipeline.settings.default.get("hooks"), dict):
        for index, name in enumerate(applicable_types(hooks)):
            if not _is_asset_type(name):
                remedy = did_you_mean(name, [each for each, kind in KINDS.items() if kind is Kind.SQL])
                path = ("default", "hooks", "applicable_type", index)
                yield document.problem(path, f"`{name}` is not a type of asset, so it would get no hooks.", remedy)
    yield from _misnamed_connection_types(document, pipeline)


def _keys_of(asset: Asset) -> Keys:
    kind, how = asset.kind, asset.materialization
    is_table = asset.is_materialized and how.type != "view"
    is_enforced = str(asset.parameters.get("enforce_schema", kind is Kind.SEED)).lower() == "true"
    return keys_for(
        kind,
        how.strategy if is_table else None,
        asset.platform.name if asset.platform else "",
        is_staged=asset.is_staged,
        is_enforced=is_enforced,
    )


@cache
def keys_for(kind: Kind, strategy: Strategy | None, platform: str, *, is_staged: bool, is_enforced: bool) -> Keys:
    layers = (
        (keys.ASSET, True),
        (keys.NOT_SQL, kind not in (Kind.SQL, Kind.UNSUPPORTED)),
        (keys.MATCHING_KEYS, strategy and strategy.matches_keys),
        (keys.DDL, strategy is Strategy.DDL),
        (keys.SENSOR, kind in SENSORS),
        (keys.STAGED, is_staged),
        (keys.ENFORCED_SCHEMA, is_staged and is_enforced),
        (keys.SEED, kind is Kind.SEED),
        (keys.INGESTR, kind is Kind.INGESTR),
        (BY_NAME[platform].table_keys if platform else {}, strategy),
    )
    return {name: role for layer, applies in layers if applies for name, role in layer.items()}


def _is_asset_type(name: str) -> bool:
    is_other_sql = re.fullmatch(r"\w+\.(\w+_)?sql", name) and name.partition(".")[0] not in BY_NAME
    return kind_of(name) is not Kind.UNSUPPORTED or bool(is_other_sql)


def _misnamed_connection_types(document: Document, pipeline: Pipeline) -> Iterator[Problem]:
    given = pipeline.settings.default_connections
    for platform in (each for each in PLATFORMS if each.connection_type not in given):
        fallback = platform.default_connection
        spellings = (platform.connection_type, platform.name, platform.prefix, fallback.removesuffix("-default"))
        for key, name in given.items():
            unnamed = (each for each in pipeline.assets if each.platform is platform and not each.connection)
            if name != fallback and near_miss(key, spellings) and fallback in map(pipeline.connection_of, unnamed):
                cause = f"`{key}` is not a type of connection, so assets would use `{fallback}`."
                yield document.problem(("default_connections", key), cause, f"Write `{platform.connection_type}`.")
