"""The state of every served asset, by the run store's copy of the ledger. Only what has changed is worked out again."""

import threading
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from ursid.analysis.fingerprints import files_behind
from ursid.config import Config
from ursid.errors import Problem, UrsidError
from ursid.file_stamps import stamp_of
from ursid.ledger.entries import Entry
from ursid.ledger.spans import Span
from ursid.project.deadlines import Deadline, deadlines_of
from ursid.project.project_graph import AssetId, ProjectGraph, with_the_linked
from ursid.requesting import history_span, new_request
from ursid.runs import RunSpec, new_run_id
from ursid_coordinator.ledger.catalog import Catalog
from ursid_coordinator.ledger.lateness import Lateness, Punctuality
from ursid_coordinator.ledger.overview import Overview, from_the_first_entry, overview
from ursid_coordinator.ledger.states import Ledger
from ursid_coordinator.ledger.tables import TrackedTable
from ursid_coordinator.serving.served_pipelines import ServedPipeline, ServedPipelines
from ursid_coordinator.store.ledger import LedgerCopy

# A new file can change a fingerprint too, as a module does that an asset has been trying to import.
_RELISTING_SECONDS = 20


@dataclass(eq=False)
class PipelineInventory:
    # In the project's graph.
    id: str
    served: ServedPipeline
    config: Config
    catalog: Catalog
    # Its history, through the last window that has ended.
    span: Span | None = None
    overviews: dict[str, Overview] = field(default_factory=dict)
    punctuality: Punctuality = field(init=False)

    @cached_property
    def deadlines(self) -> dict[str, Deadline]:
        assert self.served.workspace
        return deadlines_of(self.catalog.run.pipeline, self.served.workspace.document.data.get("meta"))

    @cached_property
    def tables(self) -> list[TrackedTable]:
        return self.catalog.with_their_sources(self.catalog.tables)

    @cached_property
    def _bearing_on(self) -> dict[str, set[str]]:
        """For each asset, the keys of the entries that its state follows from."""
        catalog = self.catalog
        return {
            name: {each.key for each in (table, *catalog.sources(table), *catalog.upstream(table))}
            for name, table in catalog.tables.items()
        }

    def late(self) -> dict[str, Lateness]:
        return self.punctuality.late(self.deadlines, time.time())

    def update(self, entries: dict[str, list[Entry]], changed: set[str]) -> None:
        settings, tables = self.catalog.run.pipeline.settings, self.catalog.tables
        ledger, span = Ledger(self.catalog, entries), Span.of(history_span(settings, "", "", "UTC"))
        if not self.span:
            self.punctuality = Punctuality(ledger)
        elif touched := {tables[name] for name, keys in self._bearing_on.items() if not changed.isdisjoint(keys)}:
            self.punctuality = self.punctuality.after(ledger, touched)
        if not settings.start_date:
            is_same = self.span and not changed and self.span.stop == span.stop
            span = (is_same and self.span) or from_the_first_entry(span, ledger, tables.values())
        known = self.overviews if span == self.span else {}
        self.span, self.overviews = (
            span,
            {
                name: known[name]
                if name in known and changed.isdisjoint(self._bearing_on[name])
                else overview(ledger, table, span, from_its_start=True)
                for name, table in tables.items()
            },
        )


class Inventory:
    """Of one environment, for as long as the project's files stay as they are."""

    def __init__(self, pipelines: Sequence[ServedPipeline], root: Path, environment: str) -> None:
        self._root, self._code = root, _code_of(pipelines)
        read = [each.pipeline for each in pipelines if each.pipeline]
        self.graph = ProjectGraph(with_the_linked(read, root))
        self.pipelines: dict[str, PipelineInventory] = {}
        self.problems: list[Problem] = []
        for served in pipelines:
            try:
                self._add(served, environment)
            except UrsidError as error:
                self.problems += [] if served.is_broken else error.problems
        self.ids = {str(id): id for id in self.graph.upstream if id.pipeline in self.pipelines}
        self._listed_at, self._stamps = time.monotonic(), {file: stamp_of(file) for file in self._files()}
        self._version = (0, 0)
        self._versions: dict[str, tuple[int, int]] | None = None
        self._entries: dict[str, list[Entry]] = {}
        self._lock = threading.Lock()

    def _add(self, served: ServedPipeline, environment: str) -> None:
        if not (served.pipeline and served.workspace):
            return
        config, id = served.workspace.config, self.graph.id_of(served.pipeline)
        chosen = config.environment(environment or served.environment)
        # A schedule that cannot be read is refused here, so that it hides no other pipeline.
        history_span(served.pipeline.settings, "", "", "UTC")
        zone = served.pipeline.settings.zone_name
        request = new_request(
            environment=chosen.name, variant=served.variant, apply_interval_modifiers=True, timezone=zone
        )
        run = RunSpec(
            id=new_run_id(request), request=request, pipeline=served.pipeline, schema_prefix=chosen.schema_prefix
        )
        catalog = Catalog(run, self._root, chosen.connections, self.graph)
        self.pipelines[id] = PipelineInventory(id, served, config, catalog)

    def _files(self) -> Iterator[Path]:
        for pipeline in (each.catalog.run.pipeline for each in self.pipelines.values()):
            for asset in pipeline.assets:
                yield from files_behind(pipeline, asset, self._root)

    def is_of(self, pipelines: Sequence[ServedPipeline]) -> bool:
        code = _code_of(pipelines)
        if code != self._code or any(stamp_of(file) != stamp for file, stamp in self._stamps.items()):
            return False
        # What is the very same object is quick to compare next time.
        self._code = code
        if time.monotonic() - self._listed_at > _RELISTING_SECONDS:
            if set(self._files()) != self._stamps.keys():
                return False
            self._listed_at = time.monotonic()
        return True

    def take(self, copy: LedgerCopy) -> dict[AssetId, Overview]:
        with self._lock:
            before, version = self._versions, copy.version()
            versions = before if before is not None and version == self._version else copy.versions()
            changed = [
                table
                for each in self.pipelines.values()
                for table in each.tables
                if before is None or any(before.get(key) != versions.get(key) for key in (table.key, table.former_key))
            ]
            # A new one, since others may still be reading the last.
            self._entries = self._entries | copy.read(changed) if changed else self._entries
            keys = {table.key for table in changed}
            for each in self.pipelines.values():
                each.update(self._entries, keys)
            self._version, self._versions = version, versions
            return {
                AssetId(id, name): found
                for id, each in self.pipelines.items()
                for name, found in each.overviews.items()
            }


def _code_of(pipelines: Sequence[ServedPipeline]) -> list[object]:
    return [(each.id, each.pipeline, each.workspace, each.is_broken) for each in pipelines]


class Inventories:
    def __init__(self, pipelines: ServedPipelines) -> None:
        self._pipelines, self._lock = pipelines, threading.Lock()
        self._kept: dict[str, Inventory] = {}

    @property
    def environments(self) -> list[str]:
        """The server's own comes first."""
        current = [each for each in self._pipelines.current if each.workspace]
        others = (name for each in current if each.workspace for name in each.workspace.config.environments)
        return list(dict.fromkeys([*(each.environment for each in current), *others]))

    def of(self, environment: str = "") -> Inventory:
        """By default, each pipeline is in the environment of its scheduled runs."""
        with self._lock:
            current = self._pipelines.current
            if all(each.environment == environment for each in current if each.workspace):
                environment = ""
            if not ((kept := self._kept.get(environment)) and kept.is_of(current)):
                kept = self._kept[environment] = Inventory(current, self._pipelines.root, environment)
            return kept

    def in_use(self) -> list[Inventory]:
        """The server's own, and those that somebody has asked for."""
        return [self.of(each) for each in dict.fromkeys(["", *self._kept])]
