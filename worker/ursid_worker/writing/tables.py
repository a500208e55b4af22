"""Writing a query's result or a staged file to an asset's table."""

import re
from dataclasses import replace
from datetime import UTC

from ursid.asset_in_run import AssetInRun
from ursid.errors import UrsidError, listing
from ursid.names import TableName, match_column
from ursid.project.asset import HISTORY_COLUMNS, Kind, Strategy
from ursid.project.columns import stored_name
from ursid.project.window_use import WindowUse
from ursid_worker.context import StepContext
from ursid_worker.datatypes import INSTANT, MOMENTS, Family
from ursid_worker.relations import Columns, Layout, Relation
from ursid_worker.warehouses.warehouse import Warehouse
from ursid_worker.writing import strategies
from ursid_worker.writing.fitting import ALIAS, Fitting
from ursid_worker.writing.spans import refuse_parts_of_days, with_span
from ursid_worker.writing.strategies import Batch

# Staged rows carry their place in the file under this name, where the last of several must win.
ROW_NUMBER = "_ursid_row"


class LeavesItsWindow(Exception):
    """Ends the transaction of a commit that must fit its window, and does not."""


def write_rows(
    context: StepContext,
    db: Warehouse,
    table: TableName,
    source: Relation,
    old: Relation | None,
    checked_rows: int | None = None,
) -> int | None:
    """Applies the asset's strategy, inside the caller's transaction. Returns the number of rows in the batch.

    `checked_rows` is that number, where the keys are known to have no NULL and no duplicate that matters.
    """
    strategy, use = context.asset.materialization.strategy, WindowUse(context.asset_run, context.root)
    replaces = old is None or old.is_view or context.asset_run.rebuilds or strategy is Strategy.CREATE_REPLACE
    if old and not old.is_view and context.asset_run.rebuilds and strategy.is_incremental:
        _guard_history(use, table)
    fitting = Fitting(db, context.asset, replace(source, columns=_data_columns(context, source)))
    if context.attempt.must_stay_in_window and (replaces or not old or not _fits(context, fitting, old)):
        raise LeavesItsWindow
    values = fitting.for_table(table, old) if old and not replaces else fitting.for_new_table(old)
    selected = [f"{value.sql} AS {db.dialect.name(name)}" for name, value in values.items()]
    selected += [ROW_NUMBER] if ROW_NUMBER in source.columns else []
    rows = f"(SELECT {', '.join(selected)} FROM {source.sql} AS {ALIAS})"
    columns = {name: value.kind for name, value in values.items()}
    batch = Batch(context.asset_run, db.dialect, db.dialect.table(table), rows, columns)
    if strategy.matches_keys and checked_rows is None:
        batch = _without_duplicates(batch, db)
    batch, size = _survey(batch, db) if checked_rows is None else (batch, checked_rows)
    if replaces:
        return db.replace_table(table, strategies.first_rows(batch), layout_of(context.asset_run), columns)
    if strategy.keeps_history and old and (lacking := [name for name in HISTORY_COLUMNS if name not in old.columns]):
        raise UrsidError(
            f"{table} has no {listing(lacking)}, so it holds no history.", "Rebuild it with --full-refresh."
        )
    if strategy is Strategy.TRUNCATE_INSERT:
        db.check_emptying(table)
    for statement in strategies.apply(_placed_in_time(batch, db, use, size)):
        db.execute(statement)
    return size


def _fits(context: StepContext, fitting: Fitting, old: Relation) -> bool:
    """Whether the batch touches only its own window's rows, and leaves the table's columns as they are."""
    db, source, how = fitting.db, fitting.source, context.asset.materialization
    key = match_column(how.incremental_key, source.columns)
    # Readers were spared for their bounds on a column of just this name.
    is_as_planned = (
        key and db.dialect.fold(key) == key and key.lower() == stored_name(context.asset, how.incremental_key)
    )
    if not (key and is_as_planned and fitting.changes_nothing_in(old)):
        return False
    instant, window = db.dialect.spell(INSTANT), context.asset_run.run_window
    is_date = source.columns[key].family is old.columns[key].family is Family.DATE
    # What `time_interval` deletes can reach beyond the window, whatever the batch holds.
    reaches_beyond = (
        context.asset_run.window != window or window.start.utcoffset() or (is_date and not window.is_whole_days)
    )
    if how.strategy is Strategy.TIME_INTERVAL and reaches_beyond:
        return False
    edges = (each.replace(tzinfo=UTC) if is_date else each for each in (window.start, window.stop))
    start, stop = (f"CAST({db.dialect.moment(each, INSTANT)} AS {instant})" for each in edges)
    value = f"CAST({ALIAS}.{db.dialect.name(key)} AS {instant})"
    is_time = source.columns[key].family in MOMENTS and old.columns[key].family in MOMENTS
    outside = f"NOT coalesce({value} >= {start} AND {value} < {stop}, false)" if is_time else "true"
    return not db.rows(f"SELECT 1 FROM {source.sql} AS {ALIAS} WHERE {outside} LIMIT 1")


def layout_of(asset_run: AssetInRun) -> Layout:
    how, later = asset_run.asset.materialization, asset_run.hooks("post")
    if asset_run.asset.kind is Kind.SQL and how.strategy is not Strategy.DDL:
        later = [*later, *asset_run.body.after]
    return Layout(how.partition_by, how.cluster_by, bare=any(each.adds_to_a_table for each in later))


def _data_columns(context: StepContext, source: Relation) -> Columns:
    columns = {name: kind for name, kind in source.columns.items() if name != ROW_NUMBER}
    strategy = context.asset.materialization.strategy
    if strategy.keeps_history and (taken := [name for name in columns if name.lower() in HISTORY_COLUMNS]):
        raise UrsidError(f"`{strategy}` fills {listing(taken)} itself.", "Leave that out of the result.")
    return columns


def _survey(batch: Batch, db: Warehouse) -> tuple[Batch, int]:
    strategy = batch.asset.materialization.strategy
    if strategy is Strategy.CREATE_REPLACE:
        return batch, 0
    keys = {key: batch.sides(key)[1] for key in batch.primary_key} if strategy.matches_keys else {}
    if strategy is Strategy.DELETE_INSERT:
        keys = {batch.key_name: batch.key_in("source")}
    elif strategy is Strategy.TIME_INTERVAL:
        # Raises if there is no such column, also before the first write.
        batch.key_in("source")
    counts = "".join(f", count({value})" for value in keys.values())
    ((size, *filled),) = db.rows(f"SELECT count(*){counts} FROM {batch.source} AS source")
    return replace(batch, keys_with_nulls=[key for key, count in zip(keys, filled, strict=True) if count < size]), size


def _without_duplicates(batch: Batch, db: Warehouse) -> Batch:
    keys = batch.names(batch.primary_key, "source.")
    repeated = db.rows(f"SELECT {keys} FROM {batch.source} AS source GROUP BY {keys} HAVING count(*) > 1 LIMIT 1")
    if not repeated:
        return batch
    if not batch.asset.is_staged:
        pairs = zip(batch.primary_key, repeated[0], strict=True)
        example = ", ".join(f"{key} = {'NULL' if value is None else value}" for key, value in pairs)
        raise UrsidError(f"The result has a duplicate primary key: {example}.", "Return one row for each key.")
    latest = match_column(batch.asset.materialization.incremental_key or ROW_NUMBER, batch.columns)
    order = (f"{batch.sides(latest)[1]} DESC NULLS LAST, " if latest else "") + f"{ROW_NUMBER} DESC"
    ranked = f"SELECT *, row_number() OVER (PARTITION BY {keys} ORDER BY {order}) AS _ursid_rank"
    kept = f"SELECT {batch.names(batch.columns, 'ranked.')} FROM ({ranked} FROM {batch.source} AS source) AS ranked"
    return replace(batch, source=db.stage_query(f"{kept} WHERE _ursid_rank = 1").sql)


def _placed_in_time(batch: Batch, db: Warehouse, use: WindowUse, size: int) -> Batch:
    """Makes sure that the batch undoes nothing in the table which its asset did not select."""
    how = batch.asset.materialization
    if how.strategy.keeps_history and how.incremental_key and use.uses_window:
        return replace(batch, knows_until=batch.window.stop)
    if how.strategy not in (Strategy.TIME_INTERVAL, Strategy.DELETE_INSERT):
        return batch
    if batch.key_is_expression and "," not in re.sub(r"\w\(.*\)", "", batch.key_name):
        typed = db.stage_query(f"SELECT {batch.key_in('source')} AS k FROM {batch.source} AS source LIMIT 0")
        batch = replace(batch, expression_type=typed.columns["k"])
    refuse_parts_of_days(batch, db, use)
    return with_span(batch, db, use, size) if how.strategy is Strategy.TIME_INTERVAL else batch


def _guard_history(use: WindowUse, table: TableName) -> None:
    if use.keeps_only_the_window:
        raise UrsidError(
            f"A full refresh with no start date would replace all of {table} with the window {use.asset_run.window}.",
            "Give --start-date, or set `start_date` in pipeline.yml.",
        )
