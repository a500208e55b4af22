"""The API's assets: what is built of each, by the run store's copy of the ledger."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import lru_cache
from graphlib import CycleError

from fastapi import APIRouter

from ursid.errors import Problem, UrsidError, errors_in
from ursid.ledger.spans import moment_of
from ursid.messages import StepKind
from ursid.project.checks import checks_of
from ursid.project.columns import stored_name
from ursid.project.graph import reach
from ursid.project.project_graph import AssetId, NamedGraph
from ursid_coordinator.ledger.overview import Overview
from ursid_coordinator.ledger.states import BuildState
from ursid_coordinator.serving.inventory import Inventory
from ursid_coordinator.states import State
from ursid_coordinator.store.activity import running_steps
from ursid_coordinator.store.ledger import LedgerCopy
from ursid_coordinator.store.runs import RunStore
from ursid_coordinator.store.stored_runs import StoredRun, StoredStep
from ursid_coordinator.web.backend import Backend, TheBackend
from ursid_coordinator.web.calendars import calendar_of, history_of
from ursid_coordinator.web.ledger_models import (
    AssetDetail,
    Assets,
    AssetState,
    CheckState,
    ColumnLink,
    Failure,
    Late,
    PipelineHistory,
    TimeSpan,
    TracedColumn,
)
from ursid_coordinator.web.models import Run
from ursid_coordinator.web.pipelines import strategy_of

_MOST_SPANS = 2
_MOST_STEPS = 500

router = APIRouter(prefix="/assets", tags=["assets"])


@router.get("")
def list_assets(backend: TheBackend, environment: str = "") -> Assets:
    """Those of every pipeline, each with its state since its `start_date`. No warehouse is asked."""
    inventory, environments = backend.inventory(environment), backend.server.inventories.environments
    runs = _live_runs(inventory, backend.store)
    running, found = _running(runs, backend.store), inventory.take(LedgerCopy(backend.store.database))
    late = _late(inventory, inventory.pipelines)
    environment = environment or next(iter(environments), "")
    names = [each.served.name for each in inventory.pipelines.values()]
    return Assets(
        environment=environment,
        environments=environments,
        pipelines=[
            PipelineHistory.of(
                each.span,
                id=id,
                timezone=each.catalog.run.pipeline.settings.zone_name,
                broken=each.served.is_broken,
                doubt=backend.server.confirmer.doubt_about(each),
            )
            for id, each in inventory.pipelines.items()
            if each.span
        ],
        assets=[_state(id, found[id], inventory, running, late) for id in sorted(found)],
        runs=[Run.of(each) for each in runs or backend.store.latest(1, pipelines=names, environment=environment)],
        problems=list(dict.fromkeys([*_broken(backend), *inventory.problems])),
    )


@router.get("/{id:path}/columns")
def list_columns(id: str, backend: TheBackend) -> list[TracedColumn]:
    """Those that its header declares or its SQL shows, each with the columns that it comes from and goes to."""
    inventory = backend.inventory("")
    return _columns(inventory, backend.asset(inventory, id))


@router.get("/{id:path}")
def show_asset(id: str, backend: TheBackend, environment: str = "") -> AssetDetail:
    inventory, store = backend.inventory(environment), backend.store
    own = backend.asset(inventory, id)
    running = _running(_live_runs(inventory, store), store)
    found = inventory.take(LedgerCopy(store.database))[own]
    asset, built_by = found.table.asset, found.latest.run if found.latest else ""
    failed_in = next((each.run for each in reversed(found.stretches) if each.state is BuildState.FAILED), "")
    failures = store.steps(failed_in, asset=own.asset, state=State.FAILED, limit=_MOST_STEPS) if failed_in else []
    return AssetDetail(
        **dict(_state(own, found, inventory, running, _late(inventory, [own.pipeline]))),
        description=asset.description,
        file=asset.origin.file,
        connection=found.table.connection,
        downstream=_served(inventory.graph.downstream[own], inventory),
        appends=found.table.appends,
        run=built_by if store.get(built_by) else "",
        failure=next(
            (
                Failure(run=failed_in, asset=each.asset, step=each.id, window=each.window, detail=each.detail)
                for each in failures
            ),
            None,
        ),
        checks=list(_checks(found, failures, store)),
        calendar=calendar_of(found, inventory.pipelines[own.pipeline].span, running.get(_key(found), {})),
    )


# For a pipeline's name, variant and asset: the run that is at work in each window.
_Running = dict[tuple[str, str, str], dict[str, str]]


def _key(asset: Overview) -> tuple[str, str, str]:
    return asset.table.run.pipeline.name, asset.table.run.request.variant, asset.table.name


def _live_runs(inventory: Inventory, store: RunStore) -> list[StoredRun]:
    shown = {(each.served.name, each.catalog.run.request.environment) for each in inventory.pipelines.values()}
    return [
        run for run in reversed(store.unfinished()) if run.alive and (run.pipeline, run.request.environment) in shown
    ]


def _running(runs: list[StoredRun], store: RunStore) -> _Running:
    by_id = {run.id: run for run in runs}
    found: _Running = defaultdict(dict)
    for id, asset, window in running_steps(store.database, by_id.keys()):
        found[by_id[id].pipeline, by_id[id].request.variant, asset][window] = id
    return found


def _broken(backend: Backend) -> Iterator[Problem]:
    for served in backend.server.pipelines.current:
        for error in errors_in(served.problems)[:1]:
            cause = f"`{served.id}` is broken, and cannot be built as a whole: {error.cause}"
            yield Problem(cause, error.remedy, error.file, error.line)


def _served(ids: list[AssetId], inventory: Inventory) -> list[str]:
    return [str(each) for each in ids if each.pipeline in inventory.pipelines]


def _late(inventory: Inventory, pipelines: Iterable[str]) -> dict[AssetId, Late]:
    return {
        AssetId(id, name): Late(
            due=moment_of(each.due) if each.due else None,
            window=each.window and TimeSpan.of(each.window),
            summary=str(each),
        )
        for id in pipelines
        for name, each in inventory.pipelines[id].late().items()
    }


def _state(
    id: AssetId, found: Overview, inventory: Inventory, running: _Running, late: dict[AssetId, Late]
) -> AssetState:
    asset, deadline = found.table.asset, inventory.pipelines[id.pipeline].deadlines.get(id.asset)
    return AssetState(
        id=str(id),
        pipeline=id.pipeline,
        name=id.asset,
        type=asset.type,
        strategy=strategy_of(asset),
        owner=asset.owner,
        tags=asset.tags,
        upstream=_served(inventory.graph.upstream[id], inventory),
        shape=found.table.shape,
        enabled=asset.enabled is not False,
        state=found.state,
        notes=sorted(found.notes(_MOST_SPANS), key=lambda note: not note.startswith(str(found.state))),
        history=history_of(found, inventory.pipelines[id.pipeline].span),
        last_build=moment_of(found.latest.written) if found.latest else None,
        rows=found.rows,
        running=next(iter(running.get(_key(found), {}).values()), ""),
        deadline=deadline.text if deadline else "",
        late=late.get(id),
    )


def _checks(found: Overview, failures: list[StoredStep], store: RunStore) -> Iterator[CheckState]:
    """A failure that still stands comes before a later window's success."""
    table, steps = found.table, list[StoredStep]()
    for state in (State.SUCCEEDED, State.FAILED) if found.latest and table.asset.has_checks else ():
        assert found.latest
        steps += store.steps(found.latest.run, asset=table.name, kind=StepKind.CHECK, state=state, limit=_MOST_STEPS)
    by_label = {each.refused_by or each.check: each for each in (*steps, *failures)}
    for label, placed in checks_of(table.asset).items():
        step = by_label.get(label)
        yield CheckState(
            name=placed.check.name,
            column=placed.column.name if placed.column else "",
            blocking=placed.check.blocking,
            state=("failed" if step.state is State.FAILED else "succeeded") if step else None,
            detail=step.detail if step and step.state is State.FAILED else "",
        )


@lru_cache(16)
def _columns(inventory: Inventory, id: AssetId) -> list[TracedColumn]:
    from ursid.analysis.lineage import ColumnId, ColumnLineage

    graph, asset = NamedGraph(inventory.graph), inventory.graph.asset(id)
    name, declared = graph.names[id], {stored_name(asset, each.name): each for each in asset.columns}
    needed = reach(graph.upstream, [name, *graph.downstream[name]])
    try:
        traced = ColumnLineage(inventory.pipelines[id.pipeline].catalog.run, needed, graph)
    except CycleError:
        raise UrsidError("Columns cannot be traced while assets depend on each other in a circle.") from None

    def links(columns: list[ColumnId]) -> list[ColumnLink]:
        found = ((graph.ids.get(each.table), each) for each in columns)
        return [
            ColumnLink(
                asset=each.table if other else "", table=other.asset if other else each.table, column=each.column
            )
            for other, each in found
        ]

    return [
        TracedColumn(
            name=column,
            type=declared[column].full_type if column in declared else "",
            description=declared[column].description if column in declared else "",
            primary_key=column in declared and declared[column].primary_key,
            upstream=links(traced.upstream[ColumnId(name, column)]),
            downstream=links(traced.downstream[ColumnId(name, column)]),
        )
        for column in traced.columns[name]
    ]
