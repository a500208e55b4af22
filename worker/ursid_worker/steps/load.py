"""From a staged Arrow file to the asset's table."""

from collections import defaultdict
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path

from ursid.errors import UrsidError, listing
from ursid.messages import StagedFile, Succeeded
from ursid.names import TableName, match_column, snake_case, snake_case_without_marks, unquoted
from ursid.project.asset import HISTORY_COLUMNS, Strategy
from ursid_worker.context import StepContext
from ursid_worker.datatypes import NULL, Family
from ursid_worker.relations import Relation
from ursid_worker.staging.arrow_file import ArrowFile
from ursid_worker.staging.arrow_types import from_arrow
from ursid_worker.staging.keys import has_nulls, is_surely_unique
from ursid_worker.warehouses.warehouse import Warehouse
from ursid_worker.writing.commit import RECEIPTS, commit_once
from ursid_worker.writing.fitting import text_columns
from ursid_worker.writing.tables import ROW_NUMBER, write_rows
from ursid_worker.writing.user_sql import user_sql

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
        rows = commit_once(context, sql, lambda table: _load(context, db, table, staged, fetched))
    _discard(context, staged)
    return Succeeded(context.attempt.id, rows)


def _discard(context: StepContext, staged: StagedFile) -> None:
    # Whatever cannot be removed now goes with the run's folder.
    with suppress(UrsidError, OSError):
        context.worker.storage.delete(staged.key)


def _load(
    context: StepContext, db: Warehouse, table: TableName, staged: StagedFile, fetched: Path | UrsidError
) -> int | None:
    if isinstance(fetched, UrsidError):
        raise fetched
    if (size := fetched.stat().st_size) != staged.size:
        _discard(context, staged)
        cause = f"The staged file {staged.key} has {size:,} bytes where {staged.size:,} were written."
        raise UrsidError(cause, "The table is unchanged. Check the storage; --continue extracts the rows again.")
    file, old = ArrowFile(fetched), db.describe(table)
    if not file.schema.names:
        return _load_no_rows(context, db, table, old)
    file, how = file.renamed(names := column_names(context, file.schema.names, old)), context.asset.materialization
    replaces = how.strategy is Strategy.CREATE_REPLACE
    as_text = _text_columns(context, db, table, old, file.with_texts) if old and not _is_replaced(context, old) else []
    file = file.renamed(names, as_text=as_text)
    is_plain = (
        replaces or (how.strategy is Strategy.APPEND and not context.asset_run.rebuilds)
    ) and not context.attempt.must_stay_in_window
    if is_plain and db.load_as_it_is(table, file, old, replace=replaces):
        return staged.rows
    keys = [found for name in context.asset.matching_keys if (found := match_column(name, names))]
    is_filled = len(keys) == len(context.asset.matching_keys) and not has_nulls(file, keys)
    if how.strategy.matches_keys and not (
        is_filled and _stay_distinct(file, keys, old) and is_surely_unique(file, keys)
    ):
        file, is_filled = file.renamed(names, ROW_NUMBER, as_text), False
    return write_rows(context, db, table, db.stage_arrow(file), old, staged.rows if is_filled else None)


def _is_replaced(context: StepContext, old: Relation) -> bool:
    return (
        old.is_view or context.asset_run.rebuilds or context.asset.materialization.strategy is Strategy.CREATE_REPLACE
    )


def _text_columns(context: StepContext, db: Warehouse, table: TableName, old: Relation, names: list[str]) -> list[str]:
    """Those of the columns that the table holds as text, and that will stay so."""
    stand_ins, texts = text_columns(db, context.asset, old, names)
    if not stand_ins or db.rows(f"SELECT 1 FROM {old.sql} LIMIT 1"):
        return texts
    # A table without rows has its text on purpose, unless all that this asset ever gave it was no rows.
    own = f"{db.dialect.table(replace(table, name=RECEIPTS))} WHERE asset = {db.dialect.text(context.asset.name)}"
    ((commits, most_rows),) = db.rows(f"SELECT count(*), max(row_count) FROM {own}")
    return texts if commits and not most_rows else texts + stand_ins


def _load_no_rows(context: StepContext, db: Warehouse, table: TableName, old: Relation | None) -> int | None:
    """A result without rows or columns is written as one without rows that has the table's, or the declared ones."""
    asset, how = context.asset, context.asset.materialization
    if old:
        names = [name for name in old.columns if not (how.strategy.keeps_history and name in HISTORY_COLUMNS)]
        if not (_is_replaced(context, old) or how.strategy.keeps_history):
            if how.strategy.is_incremental:
                return 0
            # Some columns cannot be written, such as generated ones.
            names = names[:1]
    elif asset.columns:
        declared = [unquoted(column.name) for column in asset.columns]
        key = unquoted(how.incremental_key)
        is_missing = (key != how.incremental_key or key.isidentifier()) and not match_column(key, declared)
        names = column_names(context, [*declared, key] if is_missing else declared, None)
    else:
        context.output.warn(f"There are no rows, and no `columns` to make {table} from, so there is no table yet.")
        return 0
    nulls = ", ".join(f"NULL AS {db.dialect.name(name)}" for name in names)
    return write_rows(context, db, table, Relation(f"(SELECT {nulls} LIMIT 0)", dict.fromkeys(names, NULL)), old, 0)


def _stay_distinct(file: ArrowFile, keys: list[str], old: Relation | None) -> bool:
    """Whether values that differ in the file differ in the table too, as `a` and `a ` need not."""
    for key in keys:
        kind = from_arrow(file.schema.field(key).type)
        there = old.columns.get(key) if old else kind
        if kind.family not in _COMPARED_EXACTLY or not there or there.family is not kind.family:
            return False
        if kind.family is Family.TEXT and (there.size or there.written == "bpchar"):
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
