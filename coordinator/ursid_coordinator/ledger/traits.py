"""What an asset's code tells the ledger: its table, and how its rows lie in time."""

import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import cached_property
from pathlib import Path
from typing import Self
from zoneinfo import ZoneInfo

from ursid.analysis.fingerprints import fingerprint
from ursid.analysis.window_use import WINDOW_NAMES, WindowUse
from ursid.asset_in_run import AssetInRun
from ursid.config import Connection
from ursid.errors import UrsidError
from ursid.ledger.spans import BEGINNING
from ursid.platforms import BY_CONNECTION_TYPE
from ursid.project.asset import WITHOUT_ROWS, Asset, Kind, Strategy
from ursid.project.checks import checks_of
from ursid.project.pipeline import Pipeline
from ursid.runs import RunSpec
from ursid.windows import Window, parse_time
from ursid_coordinator.destinations import warehouse_of
from ursid_coordinator.ledger.scripts import Script

_WRITES = re.compile(r"\b(insert|update|delete|merge|truncate|call)\b", re.IGNORECASE)
_COUNTS_UP = re.compile(r"target\..*[+|]|[+|].*target\.", re.IGNORECASE | re.DOTALL)


class Shape(StrEnum):
    # Each window leaves its own rows.
    WINDOWS = "windows"
    # Each window replaces the one before.
    ONE_WINDOW = "one window"
    WHOLE = "whole"
    # A sensor, or an asset that stands for something outside.
    NONE = "none"


def writer_of(pipeline: Pipeline) -> str:
    return f"{pipeline.name}@{pipeline.variant}" if pipeline.variant else pipeline.name


@dataclass(frozen=True, eq=False)
class Traits:
    """A script or a sensor has no table, and is tracked under its name."""

    run: RunSpec
    asset: Asset
    root: Path
    connections: Mapping[str, Connection]
    # Tells whether a table reads one that holds a window at a time, and so uses the window without naming it.
    is_fed_by_a_window: Callable[[Self], bool] = lambda _: False
    # Where the project lies, if `root` is only a copy of it.
    home: Path | None = None

    @property
    def name(self) -> str:
        return self.asset.name

    @cached_property
    def connection(self) -> str:
        return self.run.pipeline.connection_of(self.asset)

    @cached_property
    def writer(self) -> str:
        return writer_of(self.run.pipeline)

    @cached_property
    def key(self) -> str:
        """The same for every pipeline and environment that leads to the table."""
        names = [self.connection] if self.connection else self.run.pipeline.connections
        environment, table = self.run.request.environment, f"{self.run.schema_prefix}{self.name}"
        if self.asset.is_materialized:
            with suppress(UrsidError):
                named = self._any.table
                table = str(replace(named, schema=named.schema or self._any.platform.default_schema))
        home = self.home or self.root
        places = (warehouse_of(self.connections.get(name), home) or f"{environment} {name}" for name in names)
        return f"{'+'.join(sorted(set(places))) or environment}/{table.lower()}"

    @property
    def former_key(self) -> str:
        """Under which the run store has what release 0.1.0 built."""
        return f"0.1.0/{self.run.request.environment}/{self.run.schema_prefix}/{self.name}"

    @cached_property
    def fingerprint(self) -> str:
        return fingerprint(self.run.pipeline, self.asset, self.root)

    @cached_property
    def _any(self) -> AssetInRun:
        return AssetInRun(self.run, self.asset, self.run.request.window)

    @cached_property
    def _names(self) -> set[str]:
        """The names of the window, and `full_refresh`, that its code uses."""
        asset = self.asset
        if asset.kind is Kind.SQL and not ("{" in asset.origin.sql or asset.hooks.pre):
            return set()
        with suppress(UrsidError):
            # A hook can hand the window to the query.
            hooks = (self._any.renderer.names_used(each.query) for each in self.asset.hooks.pre)
            return WindowUse(self._any, self.root).names.union(*(each & WINDOW_NAMES for each in hooks))
        return set(WINDOW_NAMES)

    @property
    def _strategy(self) -> Strategy | None:
        is_table = self.asset.is_materialized and self.asset.materialization.type != "view"
        return self.asset.materialization.strategy if is_table else None

    @cached_property
    def _always_rebuilds(self) -> bool:
        return self._any.rebuilds and str(self.asset.parameters.get("full_refresh")).lower() == "true"

    @cached_property
    def shape(self) -> Shape:
        is_fed = (
            self.own_shape is Shape.WHOLE and (self.accumulates or self.is_script) and self.is_fed_by_a_window(self)
        )
        return Shape.WINDOWS if is_fed else self.own_shape

    @property
    def accumulates(self) -> bool:
        return bool(self._strategy and self._strategy.is_incremental) and not self._always_rebuilds

    @cached_property
    def own_shape(self) -> Shape:
        """By its own code alone."""
        if self.asset.kind in (*WITHOUT_ROWS, Kind.UNSUPPORTED):
            return Shape.NONE
        if self.grows_with_time or self.is_declared or not self._uses_window:
            return Shape.WHOLE
        return Shape.WINDOWS if self.is_script or self.accumulates else Shape.ONE_WINDOW

    @cached_property
    def grows_with_time(self) -> bool:
        """Whether each run rebuilds all of its history, up to the end of the window."""
        has_history = self.history_start > BEGINNING or self.asset.materialization.strategy.is_incremental
        return self._always_rebuilds and has_history and self._uses_window

    @property
    def is_declared(self) -> bool:
        return self._strategy is Strategy.DDL

    def is_enabled(self, window: Window) -> bool:
        with suppress(UrsidError):
            return self.asset.enabled is True or AssetInRun(self.run, self.asset, window).enabled
        # Its step fails with that error.
        return True

    @property
    def _uses_window(self) -> bool:
        asset = self.asset
        if asset.kind is Kind.INGESTR:
            source = self.connections.get(str(asset.parameters.get("source_connection")))
            # A source that is no database is handed the window, whatever the key.
            is_asked = source and source.type not in (*BY_CONNECTION_TYPE, "s3", "gcs")
            if asset.materialization.incremental_key or is_asked:
                return asset.materialization.strategy.is_incremental
        return self._strategy is Strategy.TIME_INTERVAL or not self._names.isdisjoint(WINDOW_NAMES)

    @property
    def is_script(self) -> bool:
        return self.asset.kind in (Kind.SQL, Kind.PYTHON) and not self.asset.is_materialized

    @cached_property
    def appends(self) -> bool:
        return self._strategy is Strategy.APPEND and not self._always_rebuilds

    @cached_property
    def only_adds(self) -> bool:
        """Whether a window that it builds twice is in its table twice, or may be."""
        asset = self.asset
        if self.is_script and asset.kind is Kind.PYTHON:
            return self.shape is Shape.WINDOWS
        if self.is_script:
            return not self.script.is_repeatable
        counts_up = self._strategy is Strategy.MERGE and any(
            _COUNTS_UP.search(each.merge_sql) for each in asset.columns
        )
        return self.appends or (counts_up and not self._always_rebuilds)

    @property
    def keeps_history(self) -> bool:
        return bool(self._strategy and self._strategy.keeps_history) and not self._always_rebuilds

    @cached_property
    def _words(self) -> str:
        tokens = self._any.syntax.tokens(self.asset.origin.sql)
        return "".join(f"{each.unquoted.lower()} " for each in tokens if each.kind != "string")

    @cached_property
    def script(self) -> Script:
        return Script(self._words)

    @cached_property
    def reads_itself(self) -> bool:
        """Then each of its windows is made from those before, unless the user says otherwise."""
        if self.asset.kind is not Kind.SQL or self.is_script or self.asset.parallel_windows:
            return False
        sql = self.asset.origin.sql.lower()
        if "this" not in sql and self.name.rpartition(".")[2].lower() not in sql:
            return False
        names = (self.name.lower().replace(".", " . "), "{ { this", "{ { - this")
        return any(f"{verb} {name} " in self._words for verb in ("from", "join") for name in names)

    @cached_property
    def blocking_checks(self) -> set[str]:
        return {label for label, each in checks_of(self.asset).items() if each.check.blocking}

    @property
    def has_writing_hooks(self) -> bool:
        return any(_WRITES.search(each.query) for each in (*self.asset.hooks.pre, *self.asset.hooks.post))

    @property
    def counts_each_run(self) -> bool:
        """Whether each window's run of it does something of its own, though it does not use the window."""
        return self.shape is Shape.WHOLE and (self.only_adds or self.is_script)

    @cached_property
    def is_refreshed(self) -> bool:
        """Whether this run's full refresh replaces all that its windows have left."""
        return self.run.request.full_refresh and self._any.rebuilds and self.accumulates

    @cached_property
    def zone(self) -> ZoneInfo:
        return self.run.pipeline.settings.zone

    @cached_property
    def history_start(self) -> float:
        """Where its own `start_date`, or its pipeline's, says that it begins."""
        settings = self.run.pipeline.settings
        with suppress(ValueError, OverflowError):
            written = (each for each in (self.asset.start_date, settings.start_date) if each)
            return max((parse_time(each, self.zone).timestamp() for each in written), default=BEGINNING)
        return BEGINNING
