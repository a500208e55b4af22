"""Each strategy, written once: the statements that apply a batch of rows to a table that exists."""

from collections.abc import Callable, Collection
from dataclasses import dataclass

from ursid.errors import ProjectError, did_you_mean, listing
from ursid.names import match_column
from ursid.project.asset import HISTORY_COLUMNS, Asset, Strategy
from ursid.windows import Window
from ursid_worker.datatypes import INSTANT
from ursid_worker.warehouses import Columns, Dialect

_FOR_EVER = "'9999-12-31 23:59:59+00:00'"


@dataclass(frozen=True)
class Batch:
    """Rows whose columns all exist in the target, under the same names and with the same types."""

    asset: Asset
    window: Window
    dialect: Dialect
    target: str
    source: str
    columns: Columns
    # The key columns in which the batch has a NULL. The others are compared with `=`, which can use an index.
    keys_with_nulls: Collection[str] = ()

    def column(self, declared: str, *path: str) -> str:
        if found := match_column(declared, self.columns):
            return found
        remedy = did_you_mean(declared, self.columns, f"It has {listing(self.columns)}.")
        raise ProjectError([self.asset.problem(path, f"The result has no column `{declared}`.", remedy)])

    @property
    def primary_key(self) -> list[str]:
        return [self.column(name, "columns") for name in self.asset.primary_key]

    @property
    def incremental_key(self) -> str:
        return self.column(self.asset.materialization.incremental_key, "materialization", "incremental_key")

    def names(self, columns: Collection[str], alias: str = "") -> str:
        return ", ".join(alias + self.dialect.name(column) for column in columns)

    def sides(self, column: str) -> tuple[str, str]:
        return f"target.{self.dialect.name(column)}", f"source.{self.dialect.name(column)}"

    @property
    def keys_match(self) -> str:
        return " AND ".join(
            self.dialect.same(*self.sides(key)) if key in self.keys_with_nulls else " = ".join(self.sides(key))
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
    old, new = batch.sides(batch.incremental_key)
    # Apart, because an OR would keep the warehouse from joining.
    conditions = [f"{old} IN (SELECT {new} FROM {batch.source} AS source)"]
    conditions += [f"{old} IS NULL"] if batch.incremental_key in batch.keys_with_nulls else []
    return [*(f"DELETE FROM {batch.target} AS target WHERE {condition}" for condition in conditions), *_append(batch)]


def in_window(batch: Batch, alias: str) -> str:
    key, by_date = batch.incremental_key, batch.asset.materialization.time_granularity == "date"
    start, end = (
        f"'{each.date()}'" if by_date else batch.dialect.moment(each, batch.columns[key])
        for each in (batch.window.start, batch.window.end)
    )
    return f"{alias}.{batch.dialect.name(key)} BETWEEN {start} AND {end}"


def _time_interval(batch: Batch) -> list[str]:
    return [f"DELETE FROM {batch.target} AS target WHERE {in_window(batch, 'target')}", *_append(batch)]


def _merge(batch: Batch) -> list[str]:
    predicate = batch.asset.materialization.incremental_predicate.strip().rstrip(";")
    updates = ", ".join(f"{batch.dialect.name(column)} = {value}" for column, value in _merge_updates(batch).items())
    lines = [
        f"MERGE INTO {batch.target} AS target USING {batch.source} AS source",
        f"ON {batch.keys_match}" + (f" AND ({predicate}\n)" if predicate else ""),
        f"WHEN MATCHED THEN UPDATE SET {updates}" if updates else "",
        f"WHEN NOT MATCHED THEN INSERT ({batch.names(batch.columns)}) VALUES ({batch.names(batch.columns, 'source.')})",
    ]
    return ["\n".join(filter(None, lines))]


def _merge_updates(batch: Batch) -> dict[str, str]:
    marked = [column for column in batch.asset.columns if column.update_on_merge or column.merge_sql]
    if batch.asset.is_staged and not marked:
        keys = batch.primary_key
        return {column: batch.sides(column)[1] for column in batch.columns if column not in keys}
    updates = {}
    for column in marked:
        # Rows from Python may leave a key out, and then there is nothing to update it with.
        if not batch.asset.is_staged or match_column(column.name, batch.columns):
            name = batch.column(column.name, "columns")
            updates[name] = f"({column.merge_sql}\n)" if column.merge_sql else batch.sides(name)[1]
    return updates


def _valid_from(batch: Batch) -> str:
    has_own_time = batch.asset.materialization.incremental_key
    return batch.instant(batch.sides(batch.incremental_key)[1]) if has_own_time else "CURRENT_TIMESTAMP"


def _new_versions(batch: Batch) -> str:
    history = zip((_valid_from(batch), batch.instant(_FOR_EVER), "true"), HISTORY_COLUMNS, strict=True)
    added = ", ".join(f"{value} AS {name}" for value, name in history)
    return f"SELECT {batch.names(batch.columns, 'source.')}, {added}\nFROM {batch.source} AS source"


def _keep_history(batch: Batch, changed: str) -> list[str]:
    close = f"UPDATE {batch.target} AS target SET _is_current = false, _valid_until ="
    current = f"target._is_current AND {batch.keys_match}"
    return [
        f"{close} CURRENT_TIMESTAMP\n"
        f"WHERE target._is_current AND NOT EXISTS (SELECT 1 FROM {batch.source} AS source WHERE {batch.keys_match})",
        f"{close} {_valid_from(batch)}\nFROM {batch.source} AS source WHERE {current} AND ({changed})",
        f"INSERT INTO {batch.target} ({batch.names([*batch.columns, *HISTORY_COLUMNS])})\n{_new_versions(batch)}\n"
        f"WHERE NOT EXISTS (SELECT 1 FROM {batch.target} AS target WHERE {current})",
    ]


def _scd2_by_column(batch: Batch) -> list[str]:
    keys = batch.primary_key
    differences = (
        batch.dialect.differs(*batch.sides(name), kind) for name, kind in batch.columns.items() if name not in keys
    )
    return _keep_history(batch, " OR ".join(differences) or "false")


def _scd2_by_time(batch: Batch) -> list[str]:
    return _keep_history(batch, f"target._valid_from < {_valid_from(batch)}")


_STRATEGIES: dict[Strategy, Callable[[Batch], list[str]]] = {
    Strategy.TRUNCATE_INSERT: _truncate_insert,
    Strategy.APPEND: _append,
    Strategy.DELETE_INSERT: _delete_insert,
    Strategy.MERGE: _merge,
    Strategy.TIME_INTERVAL: _time_interval,
    Strategy.SCD2_BY_COLUMN: _scd2_by_column,
    Strategy.SCD2_BY_TIME: _scd2_by_time,
}
