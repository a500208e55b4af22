"""Queries that find a row where a batch is not the ordinary case, which the defaults of `Batch` describe."""

from ursid.project.asset import Strategy
from ursid.windows import Window
from ursid_worker.warehouses.spelling import Spelling
from ursid_worker.writing.strategies import Batch


def matching_keys(batch: Batch, spelling: Spelling) -> dict[str, str]:
    """The value of each key by which the rows are matched with the table's."""
    strategy = batch.asset.materialization.strategy
    if strategy.matches_keys:
        return {name: spelling.sides(name)[1] for name in batch.primary_key.columns}
    has_key = strategy in (Strategy.DELETE_INSERT, Strategy.TIME_INTERVAL)
    return {batch.key.text: spelling.key(batch.key, "source")} if has_key else {}


def repeated_keys(batch: Batch, spelling: Spelling) -> str:
    names = batch.primary_key.columns
    keys, places = spelling.names(names, "source."), ", ".join(str(place + 1) for place in range(len(names)))
    return f"SELECT {keys} FROM {batch.rows.sql} AS source GROUP BY {places} HAVING count(*) > 1 LIMIT 1"


def odd_keys(batch: Batch, spelling: Spelling) -> list[str]:
    """NULLs and duplicates. A NULL lies outside any span, so `time_interval` needs no query for it."""
    strategy = batch.asset.materialization.strategy
    nulls = " OR ".join(f"{value} IS NULL" for value in matching_keys(batch, spelling).values())
    found = [f"SELECT 1 FROM {batch.rows.sql} AS source WHERE {nulls}"] if nulls else []
    if strategy is Strategy.TIME_INTERVAL:
        return []
    return [*found, repeated_keys(batch, spelling)] if strategy.matches_keys else found


def rows_outside(batch: Batch, spelling: Spelling, span: Window) -> str:
    within = spelling.within(batch.key, "source", span)
    return f"SELECT 1 FROM {batch.rows.sql} AS source WHERE NOT coalesce({within}, false) LIMIT 1"
