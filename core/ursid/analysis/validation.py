"""The mistakes that stop a run before anything starts."""

from collections.abc import Callable, Collection, Iterator, Sequence
from pathlib import Path

from ursid.analysis.suggestions import Suggestions
from ursid.asset_in_run import AssetInRun
from ursid.errors import Problem, ProjectError, UrsidError, did_you_mean, listing
from ursid.names import TableName, match_column
from ursid.platforms import BY_NAME, BY_PREFIX
from ursid.project.asset import HISTORY_COLUMNS, KINDS, SENSORS, Asset, CustomCheck, Kind, Strategy
from ursid.project.checks import CHECKS_WITH_VALUE, COLUMN_CHECKS, checks_of
from ursid.project.graph import Graph
from ursid.project.loading import LoadedPipeline
from ursid.project.pipeline import Pipeline
from ursid.runs import RunSpec

NEEDS_INCREMENTAL_KEY = (Strategy.DELETE_INSERT, Strategy.TIME_INTERVAL, Strategy.SCD2_BY_TIME)
REQUIRED_PARAMETERS = {
    Kind.SEED: ["path"],
    Kind.INGESTR: ["source_connection", "source_table"],
    Kind.TABLE_SENSOR: ["table"],
    Kind.QUERY_SENSOR: ["query"],
    Kind.KEY_SENSOR: ["bucket_name", "bucket_key"],
}


def graph_problems(pipeline: Pipeline) -> Iterator[Problem]:
    """What leaves the pipeline with no order to run in."""
    first: dict[str, Asset] = {}
    for asset in pipeline.assets:
        if (other := first.setdefault(asset.name, asset)) is not asset:
            cause = f"The name `{asset.name}` is taken by {other.origin.file}."
            yield asset.problem(("name",), cause, "Rename one of them.")
    for cycle in Graph(pipeline).cycles():
        yield cycle_problem(pipeline.by_name[cycle[0]], cycle)


def cycle_problem(asset: Asset, cycle: Sequence[object]) -> Problem:
    cause = f"These assets depend on one another in a circle: {' → '.join(map(str, cycle))}."
    closing = [index for index, each in enumerate(asset.depends) if each.asset == cycle[1]]
    return asset.problem(("depends", *closing[:1]), cause, "Remove one of the dependencies.")


def asset_problems(loaded: LoadedPipeline, run: RunSpec, names: Collection[str]) -> Iterator[Problem]:
    suggestions, window = Suggestions(loaded.pipeline.by_name), run.request.windows()[0]
    for asset in loaded.pipeline.assets:
        if asset.name not in names:
            continue
        yield from dependency_problems(asset, loaded, suggestions)
        yield from own_problems(AssetInRun(run, asset, window), loaded.root)


def own_problems(asset_run: AssetInRun, root: Path) -> Iterator[Problem]:
    if (asset := asset_run.asset).kind is not Kind.UNSUPPORTED:
        yield from _materialization_problems(asset, asset_run)
        yield from _check_problems(asset, asset_run)
        yield from _template_problems(asset_run, root)
        yield from prefix_problems(asset_run)


def prefix_problems(asset_run: AssetInRun) -> list[Problem]:
    """What a `schema_prefix` could not keep out of the real schemas. A template's own errors are reported apart."""
    if not asset_run.run.schema_prefix:
        return []
    from ursid.prefixing.assets import PrefixedAsset

    try:
        return list(PrefixedAsset(asset_run, asset_run.platform).problems()) if asset_run.enabled else []
    except UrsidError:
        return []


def unsupported_type(asset: Asset, *, warning: bool = False) -> Problem:
    if asset.type == "ingestr":
        cause = f"An ingestr asset cannot write to `{asset.parameters['destination']}`."
        return asset.problem(("parameters", "destination"), cause, f"Use {listing(BY_NAME)}.", warning=warning)
    remedy = did_you_mean(asset.type, KINDS) if "." not in asset.type else ""
    prefixes = listing([f"{prefix}." for prefix in BY_PREFIX])
    remedy = remedy or f"Ursid runs `python`, `ingestr`, and `sql`, `seed` or `sensor.*` after {prefixes}."
    return asset.problem(("type",), f"Assets of type `{asset.type}` cannot be run.", remedy, warning=warning)


def dependency_problems(asset: Asset, loaded: LoadedPipeline, suggestions: Suggestions) -> Iterator[Problem]:
    known = loaded.pipeline.by_name
    for index, dependency in enumerate(asset.depends):
        if dependency.asset and dependency.asset not in known and dependency.asset not in loaded.broken_names:
            cause = f"`{asset.name}` depends on `{dependency.asset}`, which is not an asset of this pipeline."
            remedy = suggestions.instead_of(dependency.asset, but=asset.name) or "Add that asset, or remove the line."
            yield asset.problem(("depends", index), cause, remedy, warning=dependency.mode == "symbolic")


def _materialization_problems(asset: Asset, asset_run: AssetInRun) -> Iterator[Problem]:
    how, strategy = asset.materialization, asset.materialization.strategy

    def problem(cause: str, remedy: str, key: str = "strategy", *, warning: bool = False) -> Problem:
        return asset.problem(("materialization", key), cause, remedy, warning=warning)

    if not asset.is_materialized:
        if asset.kind in (Kind.SQL, Kind.PYTHON) and "strategy" in how.model_fields_set:
            cause = "`strategy` does nothing without `type: table`: the file runs as a script."
            yield problem(cause, "Add `type: table`.", warning=True)
        return
    if not asset_run.connection:
        remedy = "Add `connection: NAME`, or give pipeline.yml exactly one warehouse in `default_connections`."
        yield problem("It is not clear which connection this table goes to.", remedy, "type")
    if how.type == "view":
        if asset.is_staged:
            yield problem("Only a SQL asset can be a view.", "Use `type: table`.", "type")
        elif strategy.is_incremental:
            yield problem(f"A view cannot have the strategy `{strategy}`.", "Remove it, or use `type: table`.")
        return
    if asset_run.platform.has_partition_options:
        yield from _partition_problems(asset)
    if asset.is_staged and strategy in (Strategy.TIME_INTERVAL, Strategy.DDL):
        yield problem(f"`{strategy}` is for SQL assets only.", "Use `delete+insert` with an `incremental_key`.")
        return
    if strategy in NEEDS_INCREMENTAL_KEY and not how.incremental_key:
        yield problem(f"`{strategy}` needs an `incremental_key`.", "Name the column under `materialization`.")
    if strategy is Strategy.TIME_INTERVAL and not how.time_granularity:
        yield problem("`time_interval` needs a `time_granularity`.", "Add `time_granularity: date` or `timestamp`.")
    if strategy.matches_keys and not asset.primary_key:
        yield problem(f"`{strategy}` needs a primary key.", "Mark a column with `primary_key: true`.")
    if strategy is Strategy.DDL and not (asset.columns and all(column.type for column in asset.columns)):
        yield problem("`ddl` needs `columns`, each with a `type`.", "Declare them.")
    if strategy.keeps_history and any(match_column(name, asset.primary_key) for name in HISTORY_COLUMNS):
        yield problem(f"`{strategy}` fills {listing(HISTORY_COLUMNS)} itself.", "Leave them out of the primary key.")


def _partition_problems(asset: Asset) -> Iterator[Problem]:
    how, options = asset.materialization, asset.bigquery

    def problem(key: str, cause: str, remedy: str) -> Problem:
        return asset.problem(("bigquery", key), f"`{key}` {cause}", remedy, warning=asset.is_staged)

    remedy = "Add it under `materialization`, or turn this off."
    if options.require_partition_filter and how.strategy.keeps_history:
        cause = f"cannot be used with `{how.strategy}`, which reads every partition."
        yield asset.problem(
            ("bigquery", "require_partition_filter"), f"`require_partition_filter` {cause}", "Turn it off."
        )
    elif options.require_partition_filter and not how.partition_by:
        yield problem("require_partition_filter", "needs a `partition_by`.", remedy)
    if options.partition_expiration_days and not (how.partition_by or how.strategy.keeps_history):
        yield problem("partition_expiration_days", "needs a `partition_by`.", remedy)
    elif options.partition_expiration_days and "range_bucket" in how.partition_by.lower():
        yield problem("partition_expiration_days", "needs partitions of time, not of integers.", "Set it to 0.")


def _check_problems(asset: Asset, asset_run: AssetInRun) -> Iterator[Problem]:
    for placed in checks_of(asset).values():
        check, column = placed.check, placed.column
        if not column:
            continue
        if check.name not in COLUMN_CHECKS:
            remedy = did_you_mean(check.name, COLUMN_CHECKS, f"Use {listing(COLUMN_CHECKS)}.")
            yield asset.problem(placed.path, f"`{check.name}` is not a check.", remedy)
        elif check.name in CHECKS_WITH_VALUE and check.value in (None, []):
            yield asset.problem(placed.path, f"The check `{check.name}` needs a `value`.", "Add it.")
        elif check.name == "relationships" and not column.foreign_key:
            remedy = "Add `foreign_key: {table: NAME, column: NAME}` to the column."
            yield asset.problem(placed.path, "The check `relationships` needs the column's `foreign_key`.", remedy)
    if asset.has_checks and not asset_run.connection and not asset.is_materialized:
        cause = "It is not clear which connection the checks run on."
        yield asset.problem(("columns",), cause, "Add `connection: NAME`.")


def _template_problems(asset_run: AssetInRun, root: Path) -> Iterator[Problem]:
    try:
        uses = list(_uses(asset_run, root)) if asset_run.enabled else []
    except UrsidError as error:
        yield from error.problems
        return
    for use in uses:
        try:
            use()
        except UrsidError as error:
            yield from error.problems


def _uses(asset_run: AssetInRun, root: Path) -> Iterator[Callable[[], object]]:
    """Everything that a worker will render or parse, so that each can fail here instead."""
    asset = asset_run.asset
    yield lambda: (asset_run.window, asset_run.parameters, asset_run.hook_texts("pre"), asset_run.hook_texts("post"))
    if asset.is_materialized:
        yield lambda: (asset_run.table, asset_run.merge_predicate, asset_run.merge_sql)
    if asset.kind is Kind.SQL:
        has_query = asset.is_materialized and asset.materialization.strategy is not Strategy.DDL
        yield lambda: asset_run.body if has_query else asset_run.sql
    yield lambda: [asset_run.parameter(key, str) for key in REQUIRED_PARAMETERS.get(asset.kind, [])]
    if asset.kind in SENSORS:
        yield lambda: (asset_run.poke_interval, asset_run.sensor_timeout)
    if asset.kind is Kind.TABLE_SENSOR:
        yield lambda: asset_run.parameter("table", lambda name: TableName.parse(str(name)))
    if asset.is_staged:
        yield lambda: asset_run.enforced_columns
    if asset.kind is Kind.SEED:
        yield lambda: _find_seed(asset_run, root)
    yield lambda: [
        asset_run.render(placed.check.query, *placed.path, "query")
        for placed in checks_of(asset).values()
        if isinstance(placed.check, CustomCheck)
    ]


def _find_seed(asset_run: AssetInRun, root: Path) -> None:
    asset_run.file_format(asset_run.parameter("path", str))
    file = asset_run.seed_file(root)
    # An upstream script may be what writes the file.
    if file and not file.is_file() and not asset_run.asset.depends:
        cause, remedy = f"There is no file {asset_run.parameters['path']}.", "The path is relative to the asset's file."
        raise ProjectError([asset_run.asset.problem(("parameters", "path"), cause, remedy)])
