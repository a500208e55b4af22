"""From a staged Arrow file to the asset's table."""

from collections import defaultdict
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from ursid.errors import UrsidError, listing
from ursid.messages import StagedFile, Succeeded
from ursid.names import TableName, match_column, snake_case, snake_case_without_marks, unquoted
from ursid.project.asset import HISTORY_COLUMNS, Strategy
from ursid_worker.changes import Load
from ursid_worker.context import StepContext
from ursid_worker.datatypes import NULL, Family
from ursid_worker.relations import Relation
from ursid_worker.staging.arrow_file import ArrowFile
from ursid_worker.staging.arrow_types import from_arrow
from ursid_worker.staging.keys import has_nulls, is_surely_unique
from ursid_worker.steps.discarding import discard_staged_file, discarding_on_failure, why_the_file_is_missing
from ursid_worker.user_sql.choosing import user_sql
from ursid_worker.user_sql.plain import UserSql
from ursid_worker.warehouses.warehouse import Warehouse
from ursid_worker.writing.fitting import ROW_NUMBER, text_columns
from ursid_worker.writing.layouts import layout_of
from ursid_worker.writing.preparing import prepare_rows
from ursid_worker.writing.publishing import publish
from ursid_worker.writing.receipt_table import RECEIPTS
from ursid_worker.writing.write import Prepared

_COMPARED_EXACTLY = (Family.INTEGER, Family.TEXT, Family.DATE, Family.TIMESTAMP)


def run(context: StepContext) -> Succeeded:
    if not isinstance(staged := context.attempt.staged, StagedFile):
        return Succeeded(context.attempt.id)
    with ExitStack() as stack:
        fetched: Path | UrsidError
        try:
            fetched = stack.enter_context(context.worker.storage.fetched(staged.key))
        except UrsidError as error:
            # An earlier attempt that committed has removed the file, and then its receipt is all that is needed.
            fetched = error
        db = stack.enter_context(context.warehouse())
        context = replace(context, asset_run=(sql := user_sql(context.asset_run, db)).asset_run)
        with discarding_on_failure(context):
            outcome = publish(context, sql, lambda table: _prepare(context, sql, table, staged, fetched))
    discard_staged_file(context)
    return outcome


def _prepare(
    context: StepContext, sql: UserSql, table: TableName, staged: StagedFile, fetched: Path | UrsidError
) -> Prepared:
    if isinstance(fetched, UrsidError):
        raise why_the_file_is_missing(context, fetched)
    if (size := fetched.stat().st_size) != staged.size:
        cause = f"The staged file {staged.key} has {size:,} bytes where {staged.size:,} were written."
        raise UrsidError(cause, "The table is unchanged. Check the storage; --continue extracts the rows again.")
    db, strategy = sql.db, context.asset.materialization.strategy
    file, old = ArrowFile(fetched), db.describe(table)
    if not file.schema.names:
        return _without_rows(context, sql, table, old)
    file = file.renamed(names := column_names(context, file.schema.names, old))
    as_text = _text_columns(context, db, table, old, file.with_texts) if old and not _is_replaced(context, old) else []
    file = file.renamed(names, as_text=as_text)
    if _needs_no_staging(context) and db.takes_as_it_is(table, file, old):
        replaces = strategy is Strategy.CREATE_REPLACE or not old
        return Prepared(Load(file, replaces, layout_of(context.asset_run)), old, rows=staged.rows)
    keys = [found for name in context.asset.matching_keys if (found := match_column(name, names))]
    is_filled = len(keys) == len(context.asset.matching_keys) and not has_nulls(file, keys)
    if strategy.matches_keys and not (
        is_filled and _stay_distinct(file, keys, old, db) and is_surely_unique(file, keys)
    ):
        file, is_filled = file.renamed(names, ROW_NUMBER, as_text), False
    return prepare_rows(context, sql, table, db.stage_arrow(file), old, staged.rows if is_filled else None)


def _needs_no_staging(context: StepContext) -> bool:
    """Rows that are added must be told from the table's own, if they are to be looked at first."""
    asset_run, strategy = context.asset_run, context.asset.materialization.strategy
    is_checked = context.asset.has_checks and "checks" in asset_run.run.request.parts
    only_adds = strategy is Strategy.APPEND and not (asset_run.rebuilds or is_checked)
    return (strategy is Strategy.CREATE_REPLACE or only_adds) and not context.attempt.must_stay_in_window


def _is_replaced(context: StepContext, old: Relation) -> bool:
    return (
        old.is_view or context.asset_run.rebuilds or context.asset.materialization.strategy is Strategy.CREATE_REPLACE
    )


def _text_columns(context: StepContext, db: Warehouse, table: TableName, old: Relation, names: list[str]) -> list[str]:
    """Those of the columns that the table holds as text, and that will stay so."""
    stand_ins, texts = text_columns(db, context.asset, old, names)
    if not stand_ins or db.has_any(old.sql):
        return texts
    # A table without rows has its text on purpose, unless all that this asset ever gave it was no rows.
    if not db.has_receipt_rows:
        return texts if db.has_never_had_rows(table) else texts + stand_ins
    own = f"{db.dialect.table(replace(table, name=RECEIPTS))} WHERE asset = {db.dialect.text(context.asset.name)}"
    ((commits, most_rows),) = db.rows(f"SELECT count(*), max(row_count) FROM {own}")
    return texts if commits and not most_rows else texts + stand_ins


def _without_rows(context: StepContext, sql: UserSql, table: TableName, old: Relation | None) -> Prepared:
    """A result without rows or columns is written as one without rows that has the table's, or the declared ones."""
    asset, how = context.asset, context.asset.materialization
    if old:
        names = [name for name in old.columns if not (how.strategy.keeps_history and name in HISTORY_COLUMNS)]
        if not (_is_replaced(context, old) or how.strategy.keeps_history):
            if how.strategy.is_incremental:
                return Prepared(None)
            # Some columns cannot be written, such as generated ones.
            names = names[:1]
    elif asset.columns:
        declared = [unquoted(column.name) for column in asset.columns]
        key = unquoted(how.incremental_key)
        is_missing = (key != how.incremental_key or key.isidentifier()) and not match_column(key, declared)
        names = column_names(context, [*declared, key] if is_missing else declared, None)
    else:
        context.output.warn(f"There are no rows, and no `columns` to make {table} from, so there is no table yet.")
        return Prepared(None)
    nulls = ", ".join(f"NULL AS {sql.db.dialect.name(name)}" for name in names)
    no_rows = Relation(f"({sql.db.dialect.first(0, f'SELECT {nulls}')})", dict.fromkeys(names, NULL))
    return prepare_rows(context, sql, table, no_rows, old, 0)


def _stay_distinct(file: ArrowFile, keys: list[str], old: Relation | None, db: Warehouse) -> bool:
    """Whether values that differ in the file differ in the table too, as `a` and `a ` need not."""
    for key in keys:
        kind = from_arrow(file.schema.field(key).type)
        there = old.columns.get(key) if old else kind
        if kind.family not in _COMPARED_EXACTLY or not there or there.family is not kind.family:
            return False
        if kind.family is Family.TEXT and not db.dialect.compares_exactly(there):
            return False
    return bool(keys)


def column_names(context: StepContext, given: list[str], old: Relation | None) -> list[str]:
    existing = old.columns if old else {}
    is_direct = context.asset_run.parameters.get("schema_naming") == "direct"
    names = [name if is_direct or name in existing else snake_case(name) for name in given]
    if old and not is_direct and not _is_replaced(context, old):
        for at, earlier in enumerate(map(snake_case_without_marks, given)):
            if names[at] not in existing and earlier in existing:
                names[at] = earlier
    sources = defaultdict(list)
    for original, name in zip(given, names, strict=True):
        sources[name.lower()].append(original)
    if ROW_NUMBER in sources:
        raise UrsidError(
            f"A column cannot be called `{ROW_NUMBER}`, which Ursid uses.", "Rename it.", context.asset.origin.file
        )
    for name, originals in sources.items():
        if len(originals) > 1:
            cause = f"The columns {listing(originals)} would all be called `{name}`."
            raise UrsidError(cause, "Rename one of them.", context.asset.origin.file)
    return names
