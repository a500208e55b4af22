"""The API's pipelines, and the cluster that runs them."""

from collections.abc import Collection

from fastapi import APIRouter

from ursid.project import pipeline as project
from ursid.project.asset import Asset
from ursid.project.checks import checks_of
from ursid.project.graph import Graph
from ursid_coordinator.serving.catalog import Entry
from ursid_coordinator.web.backend import Backend, TheBackend
from ursid_coordinator.web.models import AssetNode, Cluster, Pipeline, PipelineDetail, Run

_RECENT_RUNS = 12

router = APIRouter(tags=["project"])


@router.get("/pipelines")
def list_pipelines(backend: TheBackend) -> list[Pipeline]:
    return [_summary(each, backend) for each in backend.server.catalog.entries]


@router.get("/pipelines/{id:path}")
def show_pipeline(id: str, backend: TheBackend) -> PipelineDetail:
    entry = backend.entry(id)
    environments = [entry.environment, *entry.workspace.config.environments] if entry.workspace else []
    return PipelineDetail(
        **dict(_summary(entry, backend)),
        graph=graph_of(entry.pipeline, entry.pipeline.by_name) if entry.pipeline else [],
        variables=entry.pipeline.variables if entry.pipeline else {},
        environments=list(dict.fromkeys(environments)),
    )


@router.get("/cluster")
def show_workers_and_queues(backend: TheBackend) -> Cluster:
    return backend.fleet.describe()


def _summary(entry: Entry, backend: Backend) -> Pipeline:
    recent = backend.store.latest(_RECENT_RUNS * (4 if entry.suffix else 1), [entry.name])
    return Pipeline(
        id=entry.id,
        name=entry.name,
        variant=entry.variant,
        file=entry.file,
        schedule=entry.settings.period if entry.settings else "",
        next_tick=backend.server.scheduler.next_tick(entry),
        catchup=bool(entry.schedule and entry.schedule.catchup),
        concurrency=entry.settings.concurrency if entry.settings else 1,
        assets=len(entry.pipeline.assets) if entry.pipeline else 0,
        broken=entry.is_broken,
        problems=entry.problems,
        runs=[Run.of(each) for each in recent if each.request.variant == entry.variant][:_RECENT_RUNS],
    )


def graph_of(pipeline: project.Pipeline, chosen: Collection[str]) -> list[AssetNode]:
    upstream = Graph(pipeline).upstream
    return [
        AssetNode(
            name=name,
            type=asset.type,
            file=asset.origin.file,
            description=asset.description,
            strategy=_strategy(asset),
            checks=len(checks_of(asset)),
            upstream=upstream[name],
            chosen=name in chosen,
        )
        for name, asset in pipeline.by_name.items()
    ]


def _strategy(asset: Asset) -> str:
    if asset.materialization.type == "view":
        return "view"
    return asset.materialization.strategy if asset.is_materialized else ""
