"""Routes for the properties panel: an asset's header, changes to it, and where its columns come from."""

from contextlib import suppress
from graphlib import CycleError
from typing import Any

from fastapi import APIRouter
from pydantic import BaseModel
from sqlglot import exp

from ursid.analysis.lineage import ColumnId, ColumnLineage
from ursid.analysis.validation import NEEDS_INCREMENTAL_KEY, REQUIRED_PARAMETERS
from ursid.editing.differences import edits_between
from ursid.editing.values import read_header
from ursid.errors import Problem, UrsidError
from ursid.frozen import frozen
from ursid.project.asset import SENSORS, Asset, Kind, Strategy
from ursid.project.checks import CHECKS_WITH_VALUE, COLUMN_CHECKS
from ursid.project.columns import stored_name
from ursid.project.defaults import with_defaults
from ursid.project.graph import reach
from ursid.project.project_graph import AssetId, NamedGraph, ProjectGraph
from ursid.typecheck.inference import MOMENT, NUMBER, TEXT
from ursid_editor.web.header_changes import Change, changed, spelled_out
from ursid_editor.web.nodes import Assets
from ursid_editor.web.session import Session, TheProject, TheSession, pipeline_at

router = APIRouter(prefix="/properties")

# The page gets no other keys, since pipeline.yml may give its assets any.
_SHOWN = ("description", "owner", "tags", "materialization", "parameters", "columns", "custom_checks", "depends")
_SEED_PARAMETERS = ("file_type", "enforce_schema")
_SENSOR_PARAMETERS = ("poke_interval", "timeout")


@frozen
class Column:
    name: str
    type: str
    is_declared: bool


@frozen
class Properties:
    # The file with the header, which is another than the one asked for if that is only the asset's code.
    file: str
    name: str
    type: str
    kind: Kind
    # The header's own keys, the pipeline's defaults, and the two together.
    own: dict[str, Any]
    defaults: dict[str, Any]
    values: dict[str, Any]
    # Why the header cannot be read. The values are empty then.
    problems: list[Problem]
    # Those that the type check or the ledger knows.
    columns: list[Column]
    # The keys that each strategy needs, whether each parameter is required, and whether each check takes a value.
    strategies: dict[str, list[str]]
    parameters: dict[str, bool]
    checks: dict[str, bool]


@frozen
class Source:
    table: str
    column: str
    # Empty for a table that is no asset.
    file: str


@frozen
class TracedColumn:
    name: str
    sources: list[Source]


class Changes(BaseModel):
    file: str
    changes: list[Change]


@router.get("")
def read_properties(file: str, session: TheSession) -> Properties | None:
    """None for a file that holds no asset."""
    project = session.project
    with project.lock:
        if not (pipeline := project.pipeline_of(file)):
            return None
        if not (asset := project.asset_in(file)):
            name = Assets(project, pipeline).names.get(file)
            problems = list(map(session.masked, project.problems_in(file)))
            return Properties(file, name, "", Kind.UNSUPPORTED, {}, {}, {}, problems, [], {}, {}, {}) if name else None
        known = pipeline.types.schema_of(asset.name).columns if asset.name in pipeline.run.pipeline.by_name else ()
        own, problems = _header(session, asset.origin.file)
    declared = {spelling for each in asset.columns for spelling in (each.name.lower(), stored_name(asset, each.name))}
    defaults = _shown(pipeline.run.pipeline.settings.default)
    dialect = platform.dialect if (platform := pipeline.run.pipeline.platform_of(asset)) else ""
    optional = _SENSOR_PARAMETERS if asset.kind in SENSORS else _SEED_PARAMETERS if asset.kind is Kind.SEED else ()
    return Properties(
        asset.origin.file,
        asset.name,
        asset.type,
        asset.kind,
        own,
        defaults,
        with_defaults(own, defaults),
        problems,
        [Column(each.name, _declarable(each.type, dialect), each.name.lower() in declared) for each in known],
        _strategies(asset),
        dict.fromkeys(REQUIRED_PARAMETERS.get(asset.kind, []), True) | dict.fromkeys(optional, False),
        {name: name in CHECKS_WITH_VALUE for name in COLUMN_CHECKS},
    )


@router.post("")
def change_properties(asked: Changes, session: TheSession) -> Properties | None:
    """Makes all of the changes, or none."""
    with session.project.lock:
        text = (before := session.buffers.read(asked.file)).text
        for change in asked.changes:
            text = changed(asked.file, text, change)
        session.buffers.apply(edits_between(asked.file, before.text, text), before)
        return read_properties(asked.file, session)


@router.get("/sources")
def trace_columns(file: str, project: TheProject) -> list[TracedColumn]:
    with project.lock, project.overlaid(), suppress(CycleError):
        home, asset = pipeline_at(project, file), project.asset_in(file)
        whole = ProjectGraph([each.run.pipeline for each in project.pipelines])
        graph = NamedGraph(whole, whole.id_of(home.run.pipeline))
        if not (asset and asset.name in graph.ids):
            return []
        types = {whole.id_of(each.run.pipeline): each.types for each in project.pipelines}

        def columns(id: AssetId) -> list[str]:
            return [each.name.lower() for each in types[id.pipeline].schema_of(id.asset).columns]

        def source(found: ColumnId) -> Source:
            id = graph.ids.get(found.table)
            return Source(found.table, found.column, whole.asset(id).origin.file if id else "")

        known = {name: columns(graph.ids[name]) for name in reach(graph.upstream, [asset.name]) - {asset.name}}
        traced = ColumnLineage(home.run, {asset.name}, graph, known)
        return [
            TracedColumn(name, list(map(source, traced.upstream[ColumnId(asset.name, name)])))
            for name in traced.columns[asset.name]
        ]
    return []


def _header(session: Session, file: str) -> tuple[dict[str, Any], list[Problem]]:
    try:
        return _shown(read_header(file, session.buffers.read(file).text).document.data), []
    except UrsidError as error:
        return {}, list(map(session.masked, error.problems))


def _declarable(known: str, dialect: str) -> str:
    """Of some columns the type check knows only the family, which no warehouse would take for a type."""
    return exp.DataType.build(TEXT).sql(dialect) if known == TEXT else "" if known in (NUMBER, MOMENT) else known


def _shown(data: dict[str, Any]) -> dict[str, Any]:
    return {key: spelled_out(data[key], (key,)) for key in _SHOWN if data.get(key) is not None}


def _strategies(asset: Asset) -> dict[str, list[str]]:
    def needs(strategy: Strategy) -> list[str]:
        wanted = {
            "primary_key": strategy.matches_keys,
            "incremental_key": strategy in NEEDS_INCREMENTAL_KEY,
            "time_granularity": strategy is Strategy.TIME_INTERVAL,
        }
        return [key for key, is_needed in wanted.items() if is_needed]

    for_sql = () if asset.kind is Kind.SQL else (Strategy.TIME_INTERVAL, Strategy.DDL)
    return {strategy: needs(strategy) for strategy in Strategy if strategy not in for_sql}
