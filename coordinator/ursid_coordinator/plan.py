"""From the chosen assets to a graph of steps."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from ursid.config import Connection
from ursid.messages import Step, StepKind
from ursid.platforms import BY_CONNECTION_TYPE, Platform
from ursid.project.asset import SENSORS, Asset, Kind
from ursid.project.checks import checks_of
from ursid.project.graph import Graph
from ursid.project.python_code import PythonCode
from ursid.runs import RunSpec
from ursid.scope import Scope

DEFAULT_QUEUE = "default"
_WHOLE_RUN = "run"


@dataclass(frozen=True)
class Placement:
    """What decides which worker can take a step."""

    queue: str = DEFAULT_QUEUE
    connections: tuple[str, ...] = ()
    # Whether it may open any DuckDB file, even one that the pipeline does not name.
    opens_duckdb: bool = False


@dataclass(frozen=True)
class Patience:
    interval: float
    timeout: float


@dataclass(frozen=True)
class Node:
    id: str
    needs: tuple[str, ...] = ()
    # None for a gate, which does no work and opens as soon as its needs are met.
    step: Step | None = None
    retries: int = 0
    cooldown: float = 0
    # Whether it can simply be done again when nobody knows how an attempt ended.
    repeatable: bool = True
    pools: tuple[str, ...] = ()
    patience: Patience | None = None
    # The node whose staged file this one loads.
    loads: str = ""
    placement: Placement = Placement()
    # The table that it commits to, where the warehouse cannot lock that itself.
    turn_at: str = ""


@dataclass(frozen=True)
class Plan:
    nodes: list[Node]
    # How many steps each pool admits at once.
    limits: dict[str, int] = field(default_factory=dict)
    # The chosen assets, upstream first, and why any of them has nothing to do.
    assets: list[str] = field(default_factory=list)
    idle: dict[str, str] = field(default_factory=dict)

    @property
    def steps(self) -> list[Step]:
        return [node.step for node in self.nodes if node.step]


def plan_run(
    run: RunSpec,
    root: Path,
    chosen: Collection[str],
    *,
    max_in_flight: int | None = None,
    connections: Mapping[str, Connection],
    done: Collection[str] = (),
) -> Plan:
    """`done` holds the ids of the steps that an earlier epoch finished."""
    limits = {
        f"connection {name}": limit for name, each in connections.items() if (limit := each.max_concurrent_assets)
    }
    if caps := [cap for cap in (max_in_flight, run.pipeline.settings.max_active_steps) if cap]:
        limits[_WHOLE_RUN] = min(caps)
    graph, plan = Graph(run.pipeline), Plan([], limits)
    for name in graph.order():
        # Assets that do not run still get their gate, so order and failure pass through them.
        needs = tuple(_gate(other) for other in graph.upstream[name])
        if name in chosen:
            scope = Scope(run, run.pipeline.by_name[name], run.request.window)
            nodes, needs = (
                _AssetPlanner(scope, root, connections, limits, done).nodes(needs) if scope.enabled else ([], needs)
            )
            plan.nodes.extend(nodes)
            plan.assets.append(name)
            if not any(node.step for node in nodes):
                plan.idle[name] = "done earlier" if nodes else "nothing to run" if scope.enabled else "disabled"
        plan.nodes.append(Node(_gate(name), needs))
    return plan


def _gate(asset: str) -> str:
    return f"after {asset}"


@dataclass(frozen=True)
class _AssetPlanner:
    scope: Scope
    root: Path
    connections: Mapping[str, Connection]
    limits: Mapping[str, int]
    done: Collection[str]

    def nodes(self, needs: tuple[str, ...]) -> tuple[list[Node], tuple[str, ...]]:
        """The asset's nodes, and those of them that its downstream must wait for."""
        asset, parts = self.scope.asset, self.scope.run.request.parts
        nodes = list(self._main(needs)) if "main" in parts else []
        # A staged file does not outlive its epoch, so an extract counts as done only with its load.
        if nodes and nodes[-1].id in self.done:
            nodes = [replace(node, step=None) for node in nodes]
        blocking = written = (nodes[-1].id,) if nodes else needs
        later = []
        for label, placed in checks_of(asset).items() if "checks" in parts else ():
            node = self._node(StepKind.CHECK, written, label)
            later.append(node if placed.check.retries is None else replace(node, retries=placed.check.retries))
            blocking += (node.id,) if placed.check.blocking else ()
        pushed = self.scope.run.pipeline.settings.metadata_push
        always = "main" in parts and self._platform and pushed.get(self._platform.name)
        if ("push-metadata" in parts or always) and _has_metadata(asset) and self.scope.connection:
            later.append(self._node(StepKind.METADATA, written))
        return nodes + [replace(node, step=None) if node.id in self.done else node for node in later], blocking

    def _main(self, needs: tuple[str, ...]) -> Iterator[Node]:
        asset, request = self.scope.asset, self.scope.run.request
        if asset.kind is Kind.SQL:
            yield replace(self._node(StepKind.SQL, needs), repeatable=asset.is_materialized, turn_at=self._turn_at)
        elif asset.kind in (Kind.PYTHON, Kind.SEED, Kind.INGESTR):
            extract = self._node(StepKind.EXTRACT, needs)
            yield replace(extract, repeatable=asset.is_staged, placement=self._extract_placement())
            if asset.is_staged:
                yield replace(self._node(StepKind.LOAD, (extract.id,)), loads=extract.id, turn_at=self._turn_at)
        elif asset.kind in SENSORS and request.sensor_mode != "skip":
            timeout = self.scope.sensor_timeout if request.sensor_mode == "wait" else 0
            yield replace(self._node(StepKind.POKE, needs), patience=Patience(self.scope.poke_interval, timeout))

    def _node(self, kind: StepKind, needs: tuple[str, ...], check: str = "") -> Node:
        asset, settings = self.scope.asset, self.scope.run.pipeline.settings
        step = Step(kind, asset.name, self.scope.run_window, check)
        used = [self.scope.connection, *(secret.key for secret in asset.secrets if kind is StepKind.EXTRACT)]
        pools = dict.fromkeys([_WHOLE_RUN, *(f"connection {name}" for name in used)])
        return Node(
            step.id,
            needs,
            step,
            retries=settings.retries if asset.retries is None else asset.retries,
            cooldown=max(0, asset.rerun_cooldown or settings.rerun_cooldown),
            pools=tuple(pool for pool in pools if pool in self.limits),
            placement=Placement(_queue(asset), (self.scope.connection,)),
        )

    @property
    def _platform(self) -> Platform | None:
        configured = self.connections.get(self.scope.connection)
        named = self.scope.run.pipeline.platform_of(self.scope.asset)
        return BY_CONNECTION_TYPE.get(configured.type) if configured else named

    @property
    def _turn_at(self) -> str:
        if not self.scope.asset.is_materialized or (self._platform and self._platform.has_locks):
            return ""
        return ".".join(self.scope.table.parts[-2:]).lower()

    def _extract_placement(self) -> Placement:
        asset, pipeline = self.scope.asset, self.scope.run.pipeline
        queue = _queue(asset)
        if asset.kind is not Kind.PYTHON:
            return Placement(queue, (str(asset.parameters.get("source_connection")),) * (asset.kind is Kind.INGESTR))
        code = PythonCode(asset, self.root)
        if code.imports_any("renart"):
            named = (call.connection for call in code.sdk_queries())
            return Placement(queue, (self.scope.connection, *named, *pipeline.connections))
        if code.imports_any("duckdb"):
            return Placement(queue, pipeline.connections, opens_duckdb=True)
        return Placement(queue, tuple(self.scope.injected.values()) if code.imports_any("bruin") else ())


def _queue(asset: Asset) -> str:
    # `b1.nano` and the like are machine sizes of Bruin Cloud.
    return DEFAULT_QUEUE if not asset.instance or asset.instance.startswith("b1.") else asset.instance


def _has_metadata(asset: Asset) -> bool:
    is_table = asset.kind is Kind.SQL or asset.is_staged
    return is_table and bool(asset.description or any(column.description for column in asset.columns))
