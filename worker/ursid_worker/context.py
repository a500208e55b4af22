"""All that a step has at hand while it runs."""

import os
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import field
from functools import partial
from pathlib import Path

from ursid.asset_in_run import AssetInRun
from ursid.config import Config, Environment
from ursid.errors import UrsidError
from ursid.frozen import frozen
from ursid.messages import Attempt, StepKind
from ursid.names import TableName
from ursid.project.asset import Asset, Kind
from ursid.query_annotations import fields_for
from ursid.storage import Storage
from ursid_worker.lease import Lease
from ursid_worker.output import StepOutput
from ursid_worker.warehouses.access import Access, Findings
from ursid_worker.warehouses.opening import open_warehouse
from ursid_worker.warehouses.warehouse import Warehouse


@frozen
class WorkerContext:
    """What a process that runs steps brings of its own."""

    config: Config
    storage: Storage
    cache: Path
    on_cluster: bool = False
    # What assets inherit. A server's own change with its release, and those of a run that is going must not.
    variables: Mapping[str, str] = field(default_factory=lambda: os.environ, repr=False)


@frozen
class StepContext:
    attempt: Attempt
    asset_run: AssetInRun
    # The project folder itself, or on a cluster the run's copy of it.
    root: Path
    worker: WorkerContext
    environment: Environment
    lease: Lease
    output: StepOutput
    findings: Findings = field(default_factory=Findings)
    started_at: float = field(default_factory=time.time)
    only_looks: bool = False

    @property
    def may_follow_another(self) -> bool:
        """Whether an attempt can have come before it. A cluster can deliver even a first one twice."""
        return self.worker.on_cluster or self.attempt.epoch > 1 or self.attempt.number > 1

    @property
    def began(self) -> float:
        """When its rows began to be read: never before the coordinator heard of what they are made from."""
        staged, draft = self.attempt.staged, self.attempt.draft
        return (staged and staged.began) or max(self.started_at, draft.began if draft else 0)

    @property
    def asset(self) -> Asset:
        return self.asset_run.asset

    @property
    def access(self) -> Access:
        asset, run = self.asset, self.asset_run.run
        runs_scripts = bool(asset.hooks.pre or asset.hooks.post or not asset.is_materialized)
        return Access(
            folder=self.root,
            lease=self.lease,
            say=self.output.say,
            schema_prefix=self.environment.schema_prefix,
            alone=self.attempt.step.kind is StepKind.SQL and runs_scripts,
            only_looks=self.only_looks,
            expected_pinned_ids=self.attempt.pinned_ids,
            findings=self.findings,
            timeout=asset.timeout,
            view_assets=self._view_assets,
            options_for=asset.options_for,
            annotate=partial(fields_for, run.request.query_annotations, run.pipeline.name, asset),
        )

    def _view_assets(self) -> list[TableName]:
        assets = self.asset_run.run.pipeline.assets
        return [TableName.parse(each.name) for each in assets if each.materialization.type == "view"]

    @contextmanager
    def warehouse(self) -> Iterator[Warehouse]:
        """A session on the asset's connection, under the asset's timeout."""
        connection, platform = self.environment.connection(self.asset_run.connection), self.asset.platform
        fits = not platform or connection.type in (platform.connection_type, *platform.also_runs_on)
        if not fits and self.asset.kind is not Kind.INGESTR:
            cause = (
                f"An asset of type `{self.asset.type}` cannot use `{connection.name}`, a {connection.type} connection."
            )
            raise UrsidError(cause, "Change one of them.", self.asset.origin.file, self.asset.line("connection"))
        with open_warehouse(connection, self.access) as warehouse, self.lease.time_limit(self.asset.timeout):
            yield warehouse
