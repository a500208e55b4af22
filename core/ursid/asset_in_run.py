"""An asset within a run: the window that it sees, and its templates filled in."""

from collections.abc import Callable
from datetime import datetime, timedelta, tzinfo
from functools import cached_property, partial
from pathlib import Path
from textwrap import shorten
from typing import Any, TypeVar

from dateutil.relativedelta import relativedelta

from ursid.clock_changes import with_whole_repeats
from ursid.config import as_switch
from ursid.errors import ProjectError, UrsidError, listing
from ursid.frozen import frozen
from ursid.names import TableName, match_column
from ursid.partitions import local_window, time_zone
from ursid.platforms import DUCKDB, Platform
from ursid.project.asset import Asset, Column, Kind, Strategy
from ursid.project.documents import KeyPath
from ursid.runs import RunSpec
from ursid.sqltext import Syntax
from ursid.statements import Effect, Statement, statements_in
from ursid.templating.dates import window_variables
from ursid.templating.dialect_macros import macros_for
from ursid.templating.renderer import Renderer
from ursid.windows import Window, parse_duration, parse_shift, parse_time

T = TypeVar("T")
_SHORTEST_DAY = timedelta(hours=22)
_UNDERSCORES = str.maketrans("-T:", "___", "Z")
_FORMATS = {"csv": "csv", "tsv": "csv", "parquet": "parquet", "pq": "parquet", "avro": "avro"}
_FORMATS |= {"json": "json", "jsonl": "jsonl", "ndjson": "jsonl"}


def has_modifiers(asset: Asset) -> bool:
    return bool(asset.interval_modifiers.start or asset.interval_modifiers.end)


@frozen
class Body:
    """A materialized asset's SQL: its query, and any statements around it."""

    before: list[Statement]
    query: Statement
    after: list[Statement]


@frozen
class AssetInRun:
    run: RunSpec
    asset: Asset
    run_window: Window
    # The connection's own, for one who has it open. Otherwise its platform's stands in.
    default_schema: str = ""
    # What a `schema_prefix` makes of an expression in the header, for the same.
    rewrite_expression: Callable[[str], str] = str

    @property
    def restricted(self) -> bool:
        return self.asset.full_refresh_restricted or self.run.full_refresh_restricted

    @property
    def full_refresh(self) -> bool:
        # A restricted asset keeps its strategy, so a template that selected all of history would double its rows.
        always = str(self.asset.parameters.get("full_refresh")).lower() == "true"
        return (self.run.request.full_refresh or always) and not self.restricted

    @property
    def rebuilds(self) -> bool:
        """Whether a full refresh replaces the asset's table."""
        asset = self.asset
        return self.full_refresh and asset.is_materialized and asset.materialization.strategy is not Strategy.DDL

    @cached_property
    def history_start(self) -> datetime | None:
        """Where a rebuild begins, if anything says. A backfill's dates are not about that."""
        if self.run.request.start_was_given and not self.run.request.is_backfill:
            return self.run_window.start
        own = self.asset.start_date if self.asset.kind in (Kind.PYTHON, Kind.INGESTR) else None
        written = own or self.run.pipeline.settings.start_date or self.asset.start_date
        return parse_time(written, time_zone(self.run.pipeline.settings.zone_name)) if written else None

    @property
    def rebuilds_in_backfill(self) -> bool:
        """Whether it is rebuilt with all of its history, which is the same in each of a backfill's windows."""
        has_history = self.history_start or self.asset.materialization.strategy.is_incremental
        return self.run.request.is_backfill and self.rebuilds and bool(has_history)

    @property
    def _replaces_by_key(self) -> bool:
        strategy = self.asset.materialization.strategy
        return self.asset.is_materialized and strategy in (Strategy.TIME_INTERVAL, Strategy.DELETE_INSERT)

    @cached_property
    def replaces_whole_days(self) -> bool:
        how = self.asset.materialization
        if not self._replaces_by_key:
            return False
        dates = [column.name for column in self.asset.columns if column.type.strip().lower() == "date"]
        return how.time_granularity == "date" or bool(match_column(how.incremental_key, dates))

    @cached_property
    def window(self) -> Window:
        """What the asset selects. One that replaces whole days gets whole days."""
        if self.replaces_whole_days:
            return self.asked_window.whole_days(self._zone)
        return with_whole_repeats(self.asked_window, self._zone) if self._replaces_by_key else self.asked_window

    @cached_property
    def asked_window(self) -> Window:
        request = self.run.request
        if self.rebuilds:
            span = self.run_window
            if self.rebuilds_in_backfill:
                # As far as a plain run goes, since the days after the backfill's are in the table too.
                span = Window(
                    request.window.start,
                    max(request.window.stop, Window.day_before(request.created_at, self._zone).stop),
                )
            return self._parsed(("start_date",), lambda: Window.through(self.history_start or span.start, span.end))
        if request.full_refresh or not request.apply_interval_modifiers or not has_modifiers(self.asset):
            return self.run_window
        return self.modified_window()

    @property
    def _zone(self) -> tzinfo | None:
        return self.run.request.zone

    @property
    def _shifts(self) -> list[relativedelta]:
        path, modifiers = ("interval_modifiers",), self.asset.interval_modifiers
        texts = self._renderer(self.run_window).render_all(
            [modifiers.start, modifiers.end], self.asset.origin.file, self.asset.line(*path)
        )
        return [self._parsed(path, partial(parse_shift, text)) for text in texts]

    def moved_window(self) -> Window:
        """The run's window, moved as a whole to where the modifiers put its end."""
        return self.run_window.shifted(late := self._shifts[1], late, self._zone)

    def modified_window(self) -> Window:
        early, late = self._shifts
        try:
            moved = self.run_window.shifted(early, late, zone := self._zone)
            # Hours are moved as elapsed time, and may land on the other side of a change of the clocks.
            is_hours = self.run_window.stop - self.run_window.start < _SHORTEST_DAY
            return local_window(moved.start, moved.stop, zone) if zone and is_hours else moved
        except (ValueError, OverflowError):
            cause = f"`interval_modifiers` turn the window {self.run_window} inside out: it would end before it starts."
            remedy = "Both are added, so a look back is written with a minus, as in `start: -5d`."
            raise ProjectError([self.asset.problem(("interval_modifiers",), cause, remedy)]) from None

    @cached_property
    def table(self) -> TableName:
        table = self._parsed(("name",), lambda: TableName.parse(self.asset.name))
        return table.built_under(self.run.schema_prefix, self.default_schema or self.platform.default_schema)

    @cached_property
    def this(self) -> str:
        is_table = self.asset.name.count(".") <= 2
        return str(self.table) if self.run.schema_prefix and is_table else self.asset.name

    @property
    def connection(self) -> str:
        return self.run.pipeline.connection_of(self.asset)

    @property
    def run_id(self) -> str:
        if not self.run.request.is_backfill:
            return self.run.id
        return f"{self.run.id}__{self.run_window.key.translate(_UNDERSCORES)}"

    @property
    def injected(self) -> dict[str, str]:
        """The connection that each of a Python asset's secret variables holds."""
        own = {self.connection: self.connection} if self.connection else {}
        return own | {secret.inject_as or secret.key: secret.key for secret in self.asset.secrets}

    @property
    def platform(self) -> Platform:
        """Whose SQL the asset is written in. Where only a config file could tell, the most lenient stands in."""
        return self.run.pipeline.platform_of(self.asset) or DUCKDB

    @property
    def syntax(self) -> Syntax:
        return self.platform.syntax

    def values(self, window: Window) -> dict[str, Any]:
        return {
            **window_variables(window, self.run.request.created_at, self._zone),
            "pipeline": self.run.pipeline.name,
            "run_id": self.run_id,
            "full_refresh": self.full_refresh,
            "this": self.this,
            "commit_hash": self.run.commit_hash,
            "schema_prefix": self.run.schema_prefix,
            "variant": self.run.pipeline.variant,
            "var": self.run.pipeline.variables,
            "bruin": macros_for(self.platform),
        }

    def _renderer(self, window: Window) -> Renderer:
        return Renderer(self.values(window), self.run.pipeline.macros)

    @cached_property
    def renderer(self) -> Renderer:
        return self._renderer(self.window)

    def render(self, value: Any, *path: str | int) -> Any:
        """Renders a value that stands at that key of the header."""
        return self.renderer.render_all(value, self.asset.origin.file, self.asset.line(*path))

    @cached_property
    def enabled(self) -> bool:
        if isinstance(self.asset.enabled, bool):
            return self.asset.enabled
        return self._parsed(("enabled",), lambda: as_switch(self.render(self.asset.enabled, "enabled")))

    @cached_property
    def sql(self) -> str:
        return self.renderer.render(self.asset.origin.sql, self.asset.origin.code_file)

    @property
    def statements(self) -> list[Statement]:
        """Those of the asset's own file."""
        return self._session["main"]

    @cached_property
    def _session(self) -> dict[str, list[Statement]]:
        """The asset's SQL, in the order in which one session runs it."""
        parts: dict[str, list[Statement]] = {"pre": [], "main": [], "post": []}
        last = None
        for part, found in parts.items():
            for text in [self.sql] if part == "main" else self.hook_texts(part):
                found += statements_in(text, self.platform, last)
                last = found[-1] if found else last
        return parts

    @cached_property
    def body(self) -> Body:
        found = self.statements
        queries = [0] if len(found) == 1 else [at for at, statement in enumerate(found) if statement.gives_rows]
        if len(queries) != 1:
            cause = f"A materialized asset needs exactly one query, and this one has {len(queries)}."
            remedy = "Write one SELECT, or remove `materialization` to run the file as a script."
            raise UrsidError(cause, remedy, self.asset.origin.file, self.asset.line("materialization"))
        (at,) = queries
        return Body(found[:at], found[at], found[at + 1 :])

    def hooks(self, moment: str) -> list[Statement]:
        """The statements of the `pre` or `post` hooks."""
        return self._session[moment]

    def for_reading(self) -> tuple[list[Statement], Statement]:
        """The asset's query, and the statements that set up its session, for a look that changes nothing.

        A materialized asset's other writes are left out. A script's would change the answer, so it must have none.
        """
        if self.asset.is_materialized and self.asset.materialization.strategy is not Strategy.DDL:
            query, earlier = self.body.query, [*self.hooks("pre"), *self.body.before]
            needed = [each for each in earlier if each.effect is Effect.SESSION]
        else:
            *needed, query = self.statements or [Statement("", self.platform)]
        for statement in (*needed, query):
            if not statement.is_query and (statement.may_write or statement is query):
                cause = f"`{shorten(statement.text, 60)}` is not a query that only reads, so it is not run here."
                raise UrsidError(cause, "Use `ursid run`.", self.asset.origin.code_file)
        return [each for each in needed if each.effect is Effect.SESSION], query

    def hook_texts(self, moment: str) -> list[str]:
        if self.asset.kind is not Kind.SQL:
            return []
        hooks = enumerate(getattr(self.asset.hooks, moment))
        return [self.render(hook.query, "hooks", moment, index) for index, hook in hooks]

    @cached_property
    def merge_predicate(self) -> str:
        written = self.asset.materialization.incremental_predicate
        rendered = str(self.render(written, "materialization", "incremental_predicate"))
        return self.rewrite_expression(rendered.strip().rstrip(";"))

    @cached_property
    def merge_sql(self) -> dict[str, str]:
        """For each column that a merge updates, its own expression, which may be empty."""
        return {
            column.name: self.rewrite_expression(self.render(column.merge_sql, "columns", index, "merge_sql"))
            for index, column in enumerate(self.asset.columns)
            if column.update_on_merge or column.merge_sql
        }

    @cached_property
    def parameters(self) -> dict[str, Any]:
        given = self.asset.parameters.items()
        return {key: self.render(value, "parameters", key) for key, value in given if value is not None}

    def parameter(self, key: str, parse: Callable[[Any], T], default: object = None) -> T:
        value = self.parameters.get(key, default)
        if value is None or value == "":
            cause = f"An asset of type `{self.asset.type}` needs `parameters.{key}`."
            raise ProjectError([self.asset.problem(("parameters",), cause, "Add it.")])
        return self._parsed(("parameters", key), lambda: parse(value))

    @property
    def enforced_columns(self) -> list[Column]:
        return self.asset.columns if self.parameter("enforce_schema", as_switch, self.asset.kind is Kind.SEED) else []

    @property
    def names_at_source(self) -> list[str]:
        """Of the declared columns. Only those that are enforced are renamed."""
        renamed = [each.source_column or each.name for each in self.enforced_columns]
        return renamed or [each.name for each in self.asset.columns]

    def name_at_source(self, name: str) -> str:
        renamed = {each.name: each.source_column for each in self.enforced_columns if each.source_column}
        return renamed[found] if name and (found := match_column(name, renamed)) else name

    @property
    def poke_interval(self) -> float:
        return max(0.1, self.parameter("poke_interval", parse_duration, 30))

    @property
    def sensor_timeout(self) -> float:
        return self.parameter("timeout", parse_duration, self.asset.timeout or "24h")

    def file_format(self, path: str) -> str:
        """From `file_type`, else from the file's name, else CSV."""

        def known(name: object) -> str:
            if (found := str(name).lower()) not in _FORMATS:
                raise ValueError(f"A `{name}` file cannot be read. Use {listing(dict.fromkeys(_FORMATS.values()))}.")
            return _FORMATS[found]

        suffix = path.partition("?")[0].lower().removesuffix(".gz").rpartition(".")[2]
        return self.parameter("file_type", known, suffix if suffix in (*_FORMATS, "xlsx", "xls", "ods") else "csv")

    def seed_file(self, root: Path) -> Path | None:
        """The seed's file, unless it is a URL."""
        path = self.parameter("path", str)
        if path.lower().startswith(("http://", "https://")):
            return None
        if moved := self.run.moved_seeds.get(self.asset.name):
            return root / moved
        return (root / self.asset.origin.file).parent / path.replace("\\", "/")

    def _parsed(self, path: KeyPath, parse: Callable[[], T]) -> T:
        try:
            return parse()
        except (ValueError, OverflowError) as error:
            raise ProjectError([self.asset.problem(path, f"`{path[-1]}`: {error}")]) from None
