"""Where a coordinator has a project's steps carried out: on its own threads, or on the cluster."""

from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory

from ursid.config import Config
from ursid.errors import UrsidError, with_retries
from ursid.frozen import frozen
from ursid.messages import Origin
from ursid.origins import origin_of
from ursid.pinning import is_pinned
from ursid.runs import RunSpec, spec_key
from ursid.settings import Settings
from ursid.storage import Storage, open_storage
from ursid_coordinator.destinations import Destination
from ursid_coordinator.dispatch.dispatcher import Dispatcher, Workload
from ursid_coordinator.ledger.catalog import Catalog
from ursid_coordinator.planning.plan import Plan
from ursid_coordinator.planning.preflight import with_refills
from ursid_coordinator.store.database import Database
from ursid_coordinator.store.ledger import LedgerCopy
from ursid_coordinator.store.pinned_resources import KnownResources
from ursid_coordinator.store.stored_runs import Status, StoredRun
from ursid_coordinator.surveying import Surveyor

Threads = Callable[["Runtime", Workload, Config, Path], Dispatcher]


@frozen
class Runtime:
    # A server's may lead through a link. Each plan has the root of its own release.
    root: Path
    settings: Settings
    threads: Threads
    env_file: Path | None = None
    # Where `env_file` has led, in each release.
    env_files: Collection[Path] = ()
    follows_link: bool = False

    @cached_property
    def storage(self) -> Storage:
        return open_storage(self.settings, self.root)

    def working_folder(self) -> Path:
        """It belongs to the whole process, so it is an empty one where runs can be of different releases."""
        if not self.follows_link:
            return self.root
        (empty := self.settings.cache / "empty").mkdir(parents=True, exist_ok=True)
        return empty

    def destination(self, config: Config, environment: str, used: Collection[str] | None = None) -> Destination:
        return Destination.of(config.environment(environment), self.root.resolve(), self.settings, used)

    def origin(self, config: Config, run: RunSpec) -> Origin:
        names, environment = run.pipeline.connections, run.request.environment
        if config.backend and self.settings.broker:
            # Each worker says beforehand which of these it has, and it reads a secret only for a step.
            for connection in filter(is_pinned, config.environment(environment).among(names)):
                remedy = "Run without a broker, or keep the connections in a config file."
                raise connection.error("is a DuckDB file, which a cluster cannot take from a secrets backend", remedy)
        return origin_of(config, environment, names)

    def surveyor(self, catalog: Catalog, config: Config, database: Database) -> Surveyor:
        if config.backend:
            # Read later, a backend that is away would be waited for in silence, as the run store is.
            config.environment(catalog.run.request.environment).among(catalog.run.pipeline.connections)
        return Surveyor(
            catalog, LedgerCopy(database), lambda work: self._dispatcher(work, config, database, catalog.root)
        )

    def _dispatcher(self, work: Workload, config: Config, database: Database, root: Path) -> Dispatcher:
        if not self.settings.broker:
            return self.threads(self, work, config, root)
        from ursid_coordinator.dispatch.cluster import ClusterDispatcher

        origin = self.origin(config, work.run)
        return ClusterDispatcher(work, KnownResources(database, work.run), self.settings, origin)

    def dispatcher(self, plan: Plan, config: Config, database: Database) -> Dispatcher:
        """On a cluster, it uploads the project too."""
        dispatcher = self._dispatcher(plan, config, database, plan.catalog.root)
        if self.settings.broker:
            self.upload(plan, config)
        return dispatcher

    def upload(self, plan: Plan, config: Config) -> None:
        from ursid.snapshot import store_spec, upload_snapshot

        def once() -> None:
            if plan.run.snapshot:
                store_spec(plan.run, self.storage)
            else:
                private = filter(None, (self.env_file, *self.env_files))
                upload_snapshot(plan.run, plan.catalog.root, config, self.storage, private)

        with_retries(once, self.settings.lease_seconds)

    @contextmanager
    def plan_as_it_began(self, run: StoredRun, config: Config, *, is_uploaded: bool = False) -> Iterator[Plan | None]:
        """A run's next epoch on a cluster, on the code that the earlier ones had or that its command has uploaded."""
        from ursid.snapshot import stored_spec, unpack_snapshot

        last = max(run.epoch, run.asked_epoch) if is_uploaded else run.epoch
        epochs = range(last, run.asked_epoch - 1, -1) if self.settings.broker else ()
        if not (epoch := next((each for each in epochs if self.storage.exists(spec_key(run.id, each))), None)):
            yield None
            return
        spec, environment = stored_spec(run.id, epoch, self.storage), config.environment(run.request.environment)
        update: dict[str, object] = {"epoch": run.epoch + 1, "request": run.request}
        if is_uploaded:
            # The code is the command's, and what the environment allows is this config file's to say.
            is_restricted = spec.full_refresh_restricted or environment.full_refresh_restricted
            update |= {"schema_prefix": environment.schema_prefix, "full_refresh_restricted": is_restricted}
        spec = spec.model_copy(update=update)
        with TemporaryDirectory(prefix="ursid-") as folder:
            unpack_snapshot(spec.snapshot, self.storage, root := Path(folder).resolve())
            chosen = with_refills(spec.request.selection.apply(spec.pipeline), spec, root)
            yield Plan(spec, root, chosen, environment.connections, on_cluster=True, home=self.root.resolve())

    def clear_away(self, run: RunSpec, status: Status) -> None:
        # What cannot be removed now is left for a later clean-up.
        with suppress(UrsidError, OSError):
            if status is Status.SUCCEEDED:
                self.storage.delete_folder(f"runs/{run.id}")
            elif status is not Status.QUEUED:
                self.storage.delete(spec_key(run.id, run.epoch))
