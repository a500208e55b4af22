"""The files that a new asset begins with. They run as they are, on whichever warehouse the pipeline has."""

import posixpath
from collections import Counter
from typing import Any, Literal

from ursid.editing.header import get_key, set_keys
from ursid.errors import UrsidError
from ursid.frozen import frozen
from ursid.platforms import BY_CONNECTION_TYPE, DUCKDB, Platform
from ursid.project.asset import Asset, Kind
from ursid.ranges import edited
from ursid_editor.files.naming import in_sql
from ursid_editor.files.saved import SavedPipeline

NewKind = Literal["sql", "python", "seed", "sensor"]
SUFFIXES = {"sql": ".sql", "python": ".py", "seed": ".asset.yml", "sensor": ".asset.yml"}

_SQL = "/* @bruin\n@bruin */\n\n{}\n"
_SQL_ROWS = "select 1 as id, 'apple' as fruit\nunion all\nselect 2 as id, 'pear' as fruit"
_PYTHON_ROWS = '''"""@bruin
@bruin"""


def materialize():
    # Return a list of dicts, a pandas or Polars DataFrame, or an Arrow table.
    return [
        {"id": 1, "fruit": "apple"},
        {"id": 2, "fruit": "pear"},
    ]
'''
# This SDK reads through Ursid, so it needs no driver of its own on any warehouse.
_PYTHON_QUERY = '''"""@bruin
@bruin"""

from renart import query


def materialize():
    # An Arrow table. You can also return a list of dicts, or a pandas or Polars DataFrame.
    rows = query({})
    return rows
'''
_CSV = "id,fruit\n1,apple\n2,pear\n"


@frozen
class Warehouse:
    platform: Platform
    connection: str


def warehouse_for(saved: SavedPipeline, upstream: Asset | None) -> Warehouse:
    """The upstream's, or else the one that most of the pipeline uses, or the one that it is set up for."""
    pipeline, defaults = saved.pipeline, saved.pipeline.settings.default_connections
    configured = {name: BY_CONNECTION_TYPE.get(each.type) for name, each in saved.connections.items()}
    for assets in ([upstream] if upstream else [], pipeline.assets):
        used = Counter(
            Warehouse(platform, connection)
            for asset in assets
            if (connection := pipeline.connection_of(asset))
            and (platform := pipeline.platform_of(asset) or configured.get(connection))
        )
        if used:
            return used.most_common(1)[0][0]
    named = [(BY_CONNECTION_TYPE.get(kind), name) for kind, name in defaults.items()]
    named += [(platform, name) for name, platform in configured.items()]
    named.sort(key=lambda each: each[1] != pipeline.settings.default.get("connection"))
    usual = Warehouse(DUCKDB, DUCKDB.default_connection)
    return next((Warehouse(platform, name) for platform, name in named if platform), usual)


def template(
    saved: SavedPipeline, kind: NewKind, name: str, warehouse: Warehouse, upstream: Asset | None
) -> dict[str, str]:
    """The texts by file, the asset's own first."""
    if kind not in SUFFIXES:
        raise UrsidError(f"There is no template for `{kind}`.", "Use `sql`, `python`, `seed` or `sensor`.")
    stem = posixpath.join(saved.folder, *name.split("."))
    file, prefix, table = stem + SUFFIXES[kind], warehouse.platform.prefix, _table_of(saved, upstream, warehouse)
    query = table and f"select * from {in_sql(table, warehouse.platform)}"
    keys: dict[str, Any] = {"type": "python" if kind == "python" else f"{prefix}.{kind}"}
    text, others = "", {}
    if kind == "sql":
        text = _SQL.format(query.replace(" from ", "\nfrom ", 1) or _SQL_ROWS)
    elif kind == "python":
        text = _PYTHON_QUERY.format(repr(query) if '"' in query else f'"{query}"') if query else _PYTHON_ROWS
    elif kind == "seed":
        keys["parameters"], others[f"{stem}.csv"] = {"path": f"{posixpath.basename(stem)}.csv"}, _CSV
    else:
        keys["type"] += ".table" if table else ".query"
        keys["parameters"] = {"table": table} if table else {"query": "select 1 as is_ready"}
    # Bruin takes a name from a path only if that has a folder.
    if "." not in name or name.endswith(".asset") or "name" in saved.pipeline.settings.default:
        keys["name"] = name
    if upstream:
        is_read = kind in ("sql", "python") and table in saved.pipeline.by_name and table != upstream.name
        keys["depends"] = [upstream.name, table] if is_read else [upstream.name]
    keys |= _over_defaults(saved, kind, warehouse)
    return {file: edited(text, set_keys(file, text, (((key,), value) for key, value in keys.items()))), **others}


def _table_of(saved: SavedPipeline, upstream: Asset | None, warehouse: Warehouse) -> str:
    """The table that a new asset below that one can read, if any."""
    if not upstream or saved.pipeline.connection_of(upstream) != warehouse.connection:
        return ""
    if upstream.kind is Kind.TABLE_SENSOR and "{" not in (table := str(upstream.parameters.get("table", ""))):
        return table
    return upstream.name if upstream.is_materialized or upstream.type.endswith(".source") else ""


def _over_defaults(saved: SavedPipeline, kind: NewKind, warehouse: Warehouse) -> dict[str, Any]:
    """Its connection and materialization, as far as pipeline.yml would give it others."""
    settings, platform, keys = saved.pipeline.settings, warehouse.platform, dict[str, Any]()
    implied = settings.default_connections.get(platform.connection_type, platform.default_connection)
    if kind == "python" or warehouse.connection != settings.default.get("connection", implied):
        keys["connection"] = _as_written(saved, warehouse)
    how, parameters = settings.default.get("materialization"), settings.default.get("parameters")
    if kind in ("sql", "python") or (kind == "seed" and how):
        keys["materialization"] = {"type": "table"}
    # A strategy from the defaults would need keys that the new asset does not have.
    if kind != "sensor" and ("strategy" in str(how) or "incremental_strategy" in str(parameters)):
        keys["materialization"] = {"type": "table", "strategy": "create+replace"}
    return keys


def _as_written(saved: SavedPipeline, warehouse: Warehouse) -> str:
    """As a template, where the pipeline's variants each have their own."""
    pipeline, kind = saved.pipeline, warehouse.platform.connection_type
    if pipeline.settings.default_connections.get(kind) != warehouse.connection:
        return warehouse.connection
    return str(get_key(pipeline.file, saved.text_of(pipeline.file), ("default_connections", kind)))
