"""Each strategy, written once: the statements that apply a batch of rows to a table that exists."""

import re
from collections.abc import Callable, Collection
from dataclasses import dataclass
from datetime import datetime

from ursid.asset_in_run import AssetInRun
from ursid.errors import ProjectError, did_you_mean, listing
from ursid.names import match_column
from ursid.project.asset import HISTORY_COLUMNS, Asset, Strategy
from ursid.windows import Window, midnight_of
from ursid_worker.datatypes import INSTANT, DataType, Family
from ursid_worker.relations import Columns
from ursid_worker.warehouses.dialect import Dialect

_FOR_EVER = "'9999-12-31 23:59:59+00:00'"


@dataclass(frozen=True)
class Batch:
    """Rows whose columns all exist in the target, under the same names and with the same types."""

    asset_run: AssetInRun
    dialect: Dialect
    target: str
    source: str
    columns: Columns
    # The key columns in which the batch has a NULL. The others are compared with `=`, which can use an index.
    keys_with_nulls: Collection[str] = ()
    # The type of an `incremental_key` that is an expression.
    expression_type: DataType = INSTANT
    # What `time_interval` deletes, in the key's own terms, and whether the batch has rows outside of that.
    span: Window | None = None
    has_rows_outside: bool = False
    # Set where the batch cannot tell of what began after that time.
    knows_until: datetime | None = None

    @property
    def asset(self) -> Asset:
        return self.asset_run.asset

    @property
    def window(self) -> Window:
        return self.asset_run.window

    def column(self, declared: str, *path: str) -> str:
        if found := match_column(declared, self.columns):
            return found
        remedy = did_you_mean(declared, self.columns, f"It has {listing(self.columns)}.")
        raise ProjectError([self.asset.problem(path, f"The result has no column `{declared}`.", remedy)])

    @property
    def primary_key(self) -> list[str]:
        return [self.column(name, "columns") for name in self.asset.primary_key]

    @property
    def key_is_expression(self) -> bool:
        how = self.asset.materialization
        is_sql = how.strategy in (Strategy.TIME_INTERVAL, Strategy.DELETE_INSERT) and re.search(
            r"[(:,+|]", how.incremental_key
        )
        return bool(is_sql) and not match_column(how.incremental_key, self.columns)

    @property
    def key_name(self) -> str:
        """The `incremental_key`: its column, or the expression as it is written."""
        written = self.asset.materialization.incremental_key
        return written if self.key_is_expression else self.column(written, "materialization", "incremental_key")

    @property
    def key_type(self) -> DataType:
        return self.expression_type if self.key_is_expression else self.columns[self.key_name]

    def key_in(self, alias: str) -> str:
        """An expression names its columns bare, so that relation must be the nearest one with such columns."""
        return f"({self.key_name}\n)" if self.key_is_expression else f"{alias}.{self.dialect.name(self.key_name)}"

    def has_key_of(self, alias: str, relation: str) -> str:
        """Whether the relation has a row with the `incremental_key` of the row at hand."""
        keys = f"(SELECT {self.key_in('other')} AS _ursid_key FROM {relation} AS other) AS known"
        return f"EXISTS (SELECT 1 FROM {keys} WHERE {self.dialect.same('known._ursid_key', self.key_in(alias))})"

    def within(self, alias: str, span: Window) -> str:
        key, kind, text = self.key_in(alias), self.key_type, self.dialect.text
        if kind.family is Family.DATE:
            return f"{key} BETWEEN '{span.start.date()}' AND '{span.end.date()}'"
        if kind.family is Family.TEXT:
            # ISO dates and times sort as text, once they are cut to one length.
            first = f"{span.start:%F}" if span.start == midnight_of(span.start) else f"{span.start:%FT%T}"
            last = f"{span.end:%F}" if span.stop == midnight_of(span.stop) else f"{span.end:%FT%T}"
            key = f"replace({key}, ' ', 'T')"
            return f"{key} >= {text(first)} AND substr({key}, 1, {len(last)}) <= {text(last)}"
        # A column of whole seconds would round a stop that lies just past one.
        sign, last_moment = ("<", span.stop) if span.end.microsecond else ("<=", span.end)
        start, stop = (self.dialect.moment(each, kind) for each in (span.start, last_moment))
        return f"{key} >= {start} AND {key} {sign} {stop}"

    def names(self, columns: Collection[str], alias: str = "") -> str:
        return ", ".join(alias + self.dialect.name(column) for column in columns)

    def sides(self, column: str, old: str = "target") -> tuple[str, str]:
        return f"{old}.{self.dialect.name(column)}", f"source.{self.dialect.name(column)}"

    def keys_match(self, old: str = "target") -> str:
        return " AND ".join(
            self.dialect.same(*self.sides(key, old))
            if key in self.keys_with_nulls
            else " = ".join(self.sides(key, old))
            for key in self.primary_key
        )

    def instant(self, value: str) -> str:
        return f"CAST({value} AS {self.dialect.spell(INSTANT)})"


def first_rows(batch: Batch) -> str:
    """The query that fills a table which is new, or is being replaced."""
    if batch.asset.materialization.strategy.keeps_history:
        return _new_versions(batch)
    return _all_rows(batch)


def apply(batch: Batch) -> list[str]:
    return _STRATEGIES[batch.asset.materialization.strategy](batch)


def _all_rows(batch: Batch) -> str:
    return f"SELECT {batch.names(batch.columns, 'source.')} FROM {batch.source} AS source"


def _append(batch: Batch) -> list[str]:
    return [f"INSERT INTO {batch.target} ({batch.names(batch.columns)})\n{_all_rows(batch)}"]


def _truncate_insert(batch: Batch) -> list[str]:
    return [f"DELETE FROM {batch.target} WHERE true", *_append(batch)]


def _delete_insert(batch: Batch) -> list[str]:
    old, new = batch.key_in("target"), f"{batch.key_name}\n" if batch.key_is_expression else batch.key_in("source")
    # Apart, because an OR would keep the warehouse from joining.
    conditions = [f"{old} IN (SELECT {new} FROM {batch.source} AS source)"]
    conditions += [f"{old} IS NULL"] if batch.key_name in batch.keys_with_nulls else []
    return [*(f"DELETE FROM {batch.target} AS target WHERE {condition}" for condition in conditions), *_append(batch)]


def _time_interval(batch: Batch) -> list[str]:
    span, (insert,) = batch.span or batch.window, _append(batch)
    delete = f"DELETE FROM {batch.target} AS target WHERE {batch.within('target', span)}"
    if not batch.has_rows_outside:
        return [delete, insert]
    # The window's keys are gone by now, so this leaves out just those outside it that the table has already.
    return [delete, f"{insert}\nWHERE NOT {batch.has_key_of('source', batch.target)}"]


def _merge(batch: Batch) -> list[str]:
    predicate = batch.asset_run.merge_predicate
    updates = ", ".join(f"{batch.dialect.name(column)} = {value}" for column, value in _merge_updates(batch).items())
    lines = [
        f"MERGE INTO {batch.target} AS target USING {batch.source} AS source",
        f"ON {batch.keys_match()}" + (f" AND ({predicate}\n)" if predicate else ""),
        f"WHEN MATCHED THEN UPDATE SET {updates}" if updates else "",
        f"WHEN NOT MATCHED THEN INSERT ({batch.names(batch.columns)}) VALUES ({batch.names(batch.columns, 'source.')})",
    ]
    return ["\n".join(filter(None, lines))]


def _merge_updates(batch: Batch) -> dict[str, str]:
    marked = batch.asset_run.merge_sql
    if batch.asset.is_staged and not marked:
        keys = batch.primary_key
        return {column: batch.sides(column)[1] for column in batch.columns if column not in keys}
    updates = {}
    for declared, expression in marked.items():
        # Rows from Python may leave a key out, and then there is nothing to update it with.
        if not batch.asset.is_staged or match_column(declared, batch.columns):
            name = batch.column(declared, "columns")
            updates[name] = f"({expression}\n)" if expression else batch.sides(name)[1]
    return updates


def _valid_from(batch: Batch) -> str:
    has_own_time = batch.asset.materialization.incremental_key
    return batch.instant(batch.key_in("source")) if has_own_time else "CURRENT_TIMESTAMP"


def _new_versions(batch: Batch) -> str:
    history = zip((_valid_from(batch), batch.instant(_FOR_EVER), "true"), HISTORY_COLUMNS, strict=True)
    added = ", ".join(f"{value} AS {name}" for value, name in history)
    return f"SELECT {batch.names(batch.columns, 'source.')}, {added}\nFROM {batch.source} AS source"


def _keep_history(batch: Batch, changed: str) -> list[str]:
    """A key's versions follow one another: none starts before the latest, and each ends where the next one starts."""
    start, has_own_time = _valid_from(batch), bool(batch.asset.materialization.incremental_key)
    update, same_key = f"UPDATE {batch.target} AS target SET", batch.keys_match()
    now = "CASE WHEN target._valid_from > CURRENT_TIMESTAMP THEN target._valid_from ELSE CURRENT_TIMESTAMP END"
    gone = f"NOT EXISTS (SELECT 1 FROM {batch.source} AS source WHERE {same_key})"
    if batch.knows_until:
        horizon = batch.instant(batch.dialect.moment(batch.knows_until, INSTANT))
        gone += f" AND coalesce(target._valid_from < {horizon}, true)"
    is_in_order = f"coalesce({start} >= target._valid_from, true)" if has_own_time else "true"
    in_the_way = f"other._is_current OR other._valid_from > {start}" if has_own_time else "other._is_current"
    is_next = f"NOT EXISTS (SELECT 1 FROM {batch.target} AS other WHERE {batch.keys_match('other')} AND ({in_the_way}))"
    # A key that was closed as gone comes back: as the version that it was, or as one that began in the meantime.
    is_same = f"coalesce(target._valid_from = {start} AND NOT ({changed}), false)"
    returns = (
        f"{update} _is_current = {is_same},\n"
        f"_valid_until = CASE WHEN {is_same} THEN {batch.instant(_FOR_EVER)} ELSE {start} END\n"
        f"FROM (SELECT * FROM {batch.source} AS source WHERE {is_next}) AS source\n"
        f"WHERE {same_key} AND target._valid_until > {start}"
    )
    return [
        f"{update} _is_current = false, _valid_until = {now}\nWHERE target._is_current AND {gone}",
        f"{update} _is_current = false, _valid_until = {f'coalesce({start}, {now})' if has_own_time else now}\n"
        f"FROM {batch.source} AS source WHERE target._is_current AND {same_key} AND {is_in_order} AND ({changed})",
        *([returns] if has_own_time else []),
        f"INSERT INTO {batch.target} ({batch.names([*batch.columns, *HISTORY_COLUMNS])})\n{_new_versions(batch)}\n"
        f"WHERE {is_next}",
    ]


def _scd2_by_column(batch: Batch) -> list[str]:
    keys = batch.primary_key
    differences = (
        batch.dialect.differs(*batch.sides(name), kind) for name, kind in batch.columns.items() if name not in keys
    )
    return _keep_history(batch, " OR ".join(differences) or "false")


def _scd2_by_time(batch: Batch) -> list[str]:
    return _keep_history(batch, f"coalesce(target._valid_from < {(start := _valid_from(batch))}, {start} IS NOT NULL)")


_STRATEGIES: dict[Strategy, Callable[[Batch], list[str]]] = {
    Strategy.TRUNCATE_INSERT: _truncate_insert,
    Strategy.APPEND: _append,
    Strategy.DELETE_INSERT: _delete_insert,
    Strategy.MERGE: _merge,
    Strategy.TIME_INTERVAL: _time_interval,
    Strategy.SCD2_BY_COLUMN: _scd2_by_column,
    Strategy.SCD2_BY_TIME: _scd2_by_time,
}
